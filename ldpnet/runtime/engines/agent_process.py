"""One agent as an OS process."""

import contextlib
import pickle
import queue
from dataclasses import replace

import numpy as np

from ldpnet.errors import AgentError, Cancelled
from ldpnet.runtime.engines.control import Control, Lifeline
from ldpnet.runtime.engines.exposure import note_exposure
from ldpnet.runtime.engines.messages import Done, Exit, Forget, Go, Message, Ready, Resend, ResendReports
from ldpnet.runtime.loop import RoundLoop
from ldpnet.runtime.session import Start
from ldpnet.runtime.telemetry import Report
from ldpnet.store.checkpoint import read_checkpoint
from ldpnet.transport.resending import FrameSender, NumberedSender
from ldpnet.transport.sockets import POLL_MS, Sockets


def agent_main(lifeline: Lifeline) -> None:
    control, running = Control(lifeline), None
    try:
        start: Start = pickle.loads(lifeline.pickled_work)  # From our own launcher, through a pipe.
        if lifeline.restarts and start.folder and (checkpoint := read_checkpoint(start.folder)):
            start = replace(start, saved=checkpoint.agents[start.plan.index])
        with np.errstate(all="ignore"):
            agent = _Agent(start, lifeline, control)
            control.say(Ready(agent.sockets.address))
            if order := control.wait_for(Go):
                running = agent
                agent.run(order)
    except Exception as error:
        control.fail(error)
    control.phase = "finished"
    while (later := control.orders.get()) != Exit():
        if running:
            running.obey(later)


class _Agent:
    def __init__(self, start: Start, lifeline: Lifeline, control: Control) -> None:
        plan, restartable = start.plan, start.reporting.restartable
        self._control = control
        self._source = plan.index, lifeline.restarts
        self._folder = None if start.reporting.remote else start.folder
        self._loop = RoundLoop([start], lambda: control.aborted)
        self._mailbox = self._loop.mailbox
        self._mailbox.expects_repeats = True
        # For each out-neighbour, which of an exchange's frames it gets.
        audiences = enumerate(self._loop.outbox.audiences[0])
        self._places = {receiver: place for place, audience in audiences for receiver in audience.receivers}
        # No agent leads another by `agents` exchanges, so no older frame is missed, and queues never fill.
        # A neighbour that restarts goes back further: to the last checkpoint.
        self._depth = None if restartable else plan.agents
        self._queue = 0 if restartable else 2 * plan.agents + 16
        patience_ms = min(1000, max(100, plan.agents))
        self.sockets = Sockets(lifeline.site, str(plan.index), self._queue, len(self._places), patience_ms)

    def run(self, order: Go) -> None:
        connect = self.sockets.connect
        links = {peer: (self._places[peer], connect(address, self._queue)) for peer, address in order.peers}
        self._frames = FrameSender(links, self._depth)
        self._reports = NumberedSender(connect(order.monitor, 0), self._source)
        try:
            with contextlib.suppress(Cancelled):
                self._carry_frames()
            self._loop.close()
        except Exception as error:
            if isinstance(error, AgentError) and error.revealing and self._folder:
                note_exposure(self._folder, self._source[0])
            self._control.fail(error)
        self._reports.send(self._loop.final_report().encode())
        self._control.say(Done(self._loop.group.round, self._reports.sent))

    def _carry_frames(self) -> None:
        control, mailbox, group = self._control, self._mailbox, self._loop.group
        send, receive = self._frames.send, self.sockets.receive
        for _, (frames,) in self._loop.exchanges(control.may_begin, self._report):
            control.exchange = exchange = group.tick
            send(exchange, frames)
            control.phase = "waiting"
            while not mailbox.is_complete():
                if (data := receive()) is not None:
                    mailbox.accept(data)
                elif self._stand_by():
                    raise Cancelled
            control.phase = "computing"
            mailbox.deliver()

    def _stand_by(self) -> bool:
        """After a moment without a frame. True if the run is given up."""
        self._control.missing = self._control.exchange, self._mailbox.missing()
        self._take_orders()
        return self._control.aborted

    def _report(self, report: Report) -> None:
        """It waits while the monitor is far behind. The supervisor ends a run whose monitor is stalled."""
        control = self._control
        control.phase = "sending"
        self._reports.send(report.encode())
        control.reports = self._reports.sent
        self._take_orders()
        while self._reports.is_full and not control.aborted:
            with contextlib.suppress(queue.Empty):
                self.obey(control.orders.get(timeout=POLL_MS / 1000))

    def _take_orders(self) -> None:
        while not self._control.orders.empty():
            self.obey(self._control.orders.get())

    def obey(self, order: Message) -> None:
        match order:
            case Exit():
                raise SystemExit
            case Forget(reports, rounds):
                self._reports.forget(reports)
                self._frames.forget(rounds * self._loop.group.exchanges)
            case Resend(receiver, exchange, address):
                self._frames.resend(receiver, exchange, address)
            case ResendReports(address):
                self._reports.resend(address)
