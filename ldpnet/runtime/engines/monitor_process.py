"""The monitor as an OS process."""

import pickle
import time
import traceback

import msgpack

from ldpnet.runtime.engines.control import ChildStart, Control
from ldpnet.runtime.job import Ending
from ldpnet.runtime.telemetry import Report
from ldpnet.transport.sockets import Sockets

QUEUE = 8
LOST_REPORT_SECONDS = 3.0


def monitor_main(start: ChildStart) -> None:
    control = Control(start)
    try:
        sockets = Sockets(start.site, "monitor", QUEUE)
        # Ready at once: agents need not wait for the imports and the central solver.
        control.say("ready", address=sockets.address)
        _monitor(start, control, sockets)
        control.say("done", rounds=0)
    except Exception as error:
        traceback.print_exc()
        control.say(
            "failed",
            round=0,
            cause=str(error) if isinstance(error, OSError) else f"{type(error).__name__}: {error}",
        )
    control.wait_for("exit")


def _monitor(start: ChildStart, control: Control, sockets: Sockets) -> None:
    from ldpnet.runtime.monitor import Monitor

    control.phase = "computing"
    monitor = Monitor(pickle.loads(start.pickled_job))  # From our own launcher, through a pipe.
    order = None
    heard_at = time.monotonic()
    while True:
        control.phase = "waiting"
        if data := sockets.receive():
            control.phase = "computing"
            control.round += 1
            if (report := _decode(data, len(monitor.released))) is not None:
                checkpointed = monitor.checkpointed
                monitor.accept([report])
                if monitor.checkpointed != checkpointed:
                    control.say("checkpointed", round=monitor.checkpointed)
            heard_at = time.monotonic()
        if order is None and not control.orders.empty():
            order, heard_at = control.orders.get(), time.monotonic()
        if order is not None:
            drained = all(monitor.released[agent] is not None for agent in order["reporting"])
            if drained or time.monotonic() - heard_at > LOST_REPORT_SECONDS:
                control.phase = "computing"
                monitor.finish(Ending(**order["ending"]))
                return


def _decode(data: bytes, agents: int) -> Report | None:
    try:
        report = Report.decode(data)
    except (ValueError, TypeError, msgpack.UnpackException):
        return None
    return report if 0 <= report.agent < agents else None
