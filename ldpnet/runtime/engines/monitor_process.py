"""The monitor as an OS process."""

import pickle

import msgpack

from ldpnet.runtime.engines.control import Control, Lifeline
from ldpnet.runtime.engines.messages import Done, Exit, Ready, Received
from ldpnet.runtime.session import Ending
from ldpnet.runtime.telemetry import Report
from ldpnet.transport.resending import InOrder
from ldpnet.transport.sockets import Sockets

QUEUE = 8


def monitor_main(lifeline: Lifeline) -> None:
    control = Control(lifeline)
    try:
        sockets = Sockets(lifeline.site, "monitor", QUEUE)
        # Ready at once: agents need not wait for the imports and the central solver.
        control.say(Ready(sockets.address))
        _monitor(lifeline, control, sockets)
        control.say(Done(0, 0))
    except Exception as error:
        control.fail(error)
    control.wait_for(Exit)


def _monitor(lifeline: Lifeline, control: Control, sockets: Sockets) -> None:
    from ldpnet.runtime.monitor import Monitor

    control.phase = "computing"
    monitor = Monitor(pickle.loads(lifeline.pickled_work))  # From our own launcher, through a pipe.
    reports = InOrder()
    # The ending comes once every living agent's reports are in. A dead one's may still be queued.
    while (is_busy := sockets.has_message()) or control.orders.empty():
        control.phase = "computing" if is_busy else "waiting"
        if not (found := reports.next_in(sockets.receive() or b"")):
            continue
        control.phase = "computing"
        control.round += 1
        source, data = found
        if (report := _decode(data, len(monitor.released))) and report.agent == source[0]:
            monitor.accept(report)
            control.say(Received(*source, reports.confirm(source), monitor.checkpointed))
    if ending := control.wait_for(Ending):
        control.phase = "computing"
        monitor.finish(ending)


def _decode(data: bytes, agents: int) -> Report | None:
    try:
        report = Report.decode(data)
    except (ValueError, TypeError, AttributeError, msgpack.UnpackException):
        return None
    return report if 0 <= report.agent < agents and len(report.ledgers) == 1 else None
