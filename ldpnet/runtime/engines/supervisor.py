"""The parent of all agent processes and the monitor, started as `python -m` so that no script is re-run.

Its standard input carries the commission, and then stays open as a lifeline: when the launcher closes
it, or dies, the run is stopped.
"""

import gc
import importlib
import os
import pickle
import signal
import sys
import threading
from dataclasses import replace
from functools import partial
from typing import Any

from ldpnet.errors import RunError
from ldpnet.runtime.engines.children import Children
from ldpnet.runtime.engines.commission import EXPLAINED, Commission
from ldpnet.runtime.engines.control import signal_when_orphaned
from ldpnet.runtime.engines.limits import raise_descriptor_limit
from ldpnet.runtime.engines.supervision import Supervision
from ldpnet.runtime.scratch import scratch_folder, sweep_scratch

# Each forked agent would otherwise load these for itself.
PRELOADED = (
    "ldpnet.agents.algorithms.catalogue",
    "ldpnet.agents.mechanisms.catalogue",
    "ldpnet.agents.overlays.faults",
    "ldpnet.models.catalogue",
    "numpy.random",
)


def main() -> None:
    signal_when_orphaned("SIGCONT")  # With no launcher to end it, it must not stay stopped.
    try:
        _carry_out(pickle.load(sys.stdin.buffer))
    finally:
        sweep_scratch()  # The launcher's, if that was killed.


def _carry_out(commission: Commission) -> None:
    raise_descriptor_limit()
    # The lifeline leaves standard input. Children would inherit it, and on Windows whatever touches a pipe
    # waits while another thread reads from it.
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    if commission.ipc_parent:
        # Made here, as the agents may outlive the launcher but never this process.
        with scratch_folder(commission.ipc_parent) as folder:
            return _supervise(replace(commission, site=replace(commission.site, ipc_folder=folder)), lifeline)
    if commission.cluster is None:
        return _supervise(commission, lifeline)
    from ldpnet.runtime.engines.cluster import connected_to_ray, site_for

    try:
        with connected_to_ray(commission.cluster.address, partial(commission.folder.log, "warning")) as ray:
            commission = replace(commission, site=site_for(ray, commission.cluster, commission.site))
            _supervise(commission, lifeline, ray)
    except RunError as error:
        _exit_saying(str(error))


def _exit_saying(cause: str) -> None:
    print(cause, file=sys.stderr, flush=True)  # The launcher then writes the summary.
    sys.exit(EXPLAINED)


def _supervise(commission: Commission, lifeline: int, ray: Any = None) -> None:
    def request_stop(*_: object) -> None:
        supervision.stop_requested = True

    def follow_lifeline() -> None:
        os.read(lifeline, 1)
        request_stop()

    for module in PRELOADED:
        importlib.import_module(module)
    gc.freeze()  # A collection in a forked child would copy every page of these objects.
    children = Children(commission, ray)
    try:
        children.start()
        supervision = Supervision(commission, children)
        # Only now, as a fork must not happen while another thread runs.
        threading.Thread(target=follow_lifeline, daemon=True).start()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, request_stop)
        supervision.supervise()
    finally:
        children.reap()
    if supervision.monitor_failure:
        _exit_saying(supervision.monitor_failure)


if __name__ == "__main__":
    main()
