"""The monitor as an OS process."""

import pickle
import time

import msgpack

from ldpnet.runtime.engines.control import Control, Lifeline
from ldpnet.runtime.engines.messages import Checkpointed, Done, Exit, Ready
from ldpnet.runtime.session import Ending
from ldpnet.runtime.telemetry import Report
from ldpnet.transport.sockets import Sockets

QUEUE = 8
LOST_REPORT_SECONDS = 3.0


def monitor_main(lifeline: Lifeline) -> None:
    control = Control(lifeline)
    try:
        sockets = Sockets(lifeline.site, "monitor", QUEUE)
        # Ready at once: agents need not wait for the imports and the central solver.
        control.say(Ready(sockets.address))
        _monitor(lifeline, control, sockets)
        control.say(Done(0))
    except Exception as error:
        control.fail(error)
    control.wait_for(Exit)


def _monitor(lifeline: Lifeline, control: Control, sockets: Sockets) -> None:
    from ldpnet.runtime.monitor import Monitor

    control.phase = "computing"
    monitor = Monitor(pickle.loads(lifeline.pickled_work))  # From our own launcher, through a pipe.
    ending, heard_at = None, time.monotonic()
    while True:
        control.phase = "waiting"
        if data := sockets.receive():
            control.phase = "computing"
            control.round += 1
            if (report := _decode(data, len(monitor.released))) is not None:
                checkpointed = monitor.checkpointed
                monitor.accept(report)
                if monitor.checkpointed != checkpointed:
                    control.say(Checkpointed(monitor.checkpointed))
            heard_at = time.monotonic()
        if ending is None and not control.orders.empty():
            ending, heard_at = control.wait_for(Ending), time.monotonic()
        if ending is not None:
            drained = all(monitor.released[agent] is not None for agent in ending.reporting)
            if drained or time.monotonic() - heard_at > LOST_REPORT_SECONDS:
                control.phase = "computing"
                monitor.finish(ending)
                return


def _decode(data: bytes, agents: int) -> Report | None:
    try:
        report = Report.decode(data)
    except (ValueError, TypeError, AttributeError, msgpack.UnpackException):
        return None
    return report if 0 <= report.agent < agents and len(report.ledgers) == 1 else None
