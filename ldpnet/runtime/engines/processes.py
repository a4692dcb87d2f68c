"""The process engine, seen from the launcher: commission a supervisor and wait for it."""

import contextlib
import os
import pickle
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from typing import IO

import cloudpickle

from ldpnet.config.schema import RuntimeOptions
from ldpnet.errors import RunError
from ldpnet.runtime.engines.commission import EXPLAINED, Cluster, Commission
from ldpnet.runtime.engines.family import process_family
from ldpnet.runtime.engines.health import TICK_SECONDS, Stillness, WakingClock
from ldpnet.runtime.scratch import sweep_scratch
from ldpnet.runtime.session import Ending, Session
from ldpnet.runtime.signals import StopRequest
from ldpnet.store.folder import RunFolder
from ldpnet.store.follow import exposed_agents
from ldpnet.transport.outbox import audiences
from ldpnet.transport.site import Site
from ldpnet.transport.sockets import ipc_parent, new_keys


def run_processes(session: Session, options: RuntimeOptions, stop: StopRequest, lock: int) -> Ending:
    """How the run ended, in case the monitor has not written a summary."""
    assert session.folder is not None
    wants_ipc = options.transport != "tcp" and options.engine != "ray"
    parent = ipc_parent() if wants_ipc else None
    if options.transport == "ipc" and parent is None:
        raise RunError("this system has no ipc transport; use runtime.transport: tcp")
    try:
        cause = _supervise(_commission(session, session.folder, options, parent), stop, lock)
    finally:
        sweep_scratch(ipc_parent())  # The supervisor's, if that was killed.
    return Ending("failed", cause, resumable=not exposed_agents(session.folder))


def _last_words(folder: RunFolder, status: int) -> str:
    if shutil.disk_usage(folder.path).free < 1 << 20:
        return "the disk is full"
    lines = folder.output.read_text(encoding="utf-8", errors="replace").splitlines()
    if status == EXPLAINED and lines:
        return lines[-1]
    return f"the supervisor process ended unexpectedly{': ' + lines[-1] if lines else ''}"


def _commission(
    session: Session, folder: RunFolder, options: RuntimeOptions, parent: Path | None
) -> Commission:
    try:
        pickled = [cloudpickle.dumps(part) for part in (session.for_monitor(), *session.starts())]
    except Exception as error:
        raise RunError(
            f"the model cannot be sent to other processes ({error}); use the inline engine"
        ) from error
    automatic = "fork" if sys.platform == "linux" else "spawn"
    return Commission(
        pickled_session=pickled[0],
        pickled_starts=pickled[1:],
        names=[plan.name for plan in session.plan.agents],
        receivers=[
            [i for audience in audiences(plan) for i in audience.receivers] for plan in session.plan.agents
        ],
        rounds=session.plan.agents[0].rounds,
        folder=folder,
        site=Site(keys=new_keys() if options.curve == "always" else None),
        ipc_parent=parent,
        cluster=Cluster(options.ray_address, options.curve) if options.engine == "ray" else None,
        import_path=[os.path.abspath(entry) for entry in sys.path],
        python_path=os.environ.get("PYTHONPATH", ""),
        launcher_pid=os.getpid(),
        start_method=automatic if options.start_method == "auto" else options.start_method,
        stall_timeout=options.stall_timeout,
        round_timeout=options.round_timeout,
        restartable=options.on_crash == "restart",
    )


def _supervise(commission: Commission, stop: StopRequest, lock: int) -> str:
    """Returns once every process has ended, so that no frame goes out after δ is counted. It gives the
    cause, in case there is no summary."""
    with process_family("ldpnet.runtime.engines.supervisor", commission.folder.output, lock) as supervisor:
        assert supervisor.stdin is not None
        over, clock = threading.Event(), WakingClock()
        stillness = Stillness(supervisor.pid, commission.stall_timeout)
        # In a thread, as a stopped supervisor reads nothing.
        threading.Thread(
            target=_hold_lifeline, args=(supervisor.stdin, commission, over), daemon=True
        ).start()
        try:
            while supervisor.poll() is None:
                if stop.requested:
                    over.set()
                if cause := stillness.stall(clock.advance()):
                    return f"the supervisor stalled: {cause}"
                with contextlib.suppress(subprocess.TimeoutExpired):
                    supervisor.wait(TICK_SECONDS)
        finally:
            over.set()
    return _last_words(commission.folder, supervisor.returncode)


def _hold_lifeline(lifeline: IO[bytes], commission: Commission, over: threading.Event) -> None:
    with contextlib.suppress(OSError), lifeline:  # The supervisor's end shows in its exit status.
        pickle.dump(commission, lifeline)
        lifeline.flush()
        over.wait()
