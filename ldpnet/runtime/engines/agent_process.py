"""One agent as an OS process."""

import contextlib
import pickle
from collections import deque
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ldpnet.errors import Cancelled
from ldpnet.runtime.engines.control import Control, Lifeline
from ldpnet.runtime.engines.messages import Checkpointed, Done, Exit, Go, Message, Ready, Resend
from ldpnet.runtime.loop import RoundLoop
from ldpnet.runtime.session import Start
from ldpnet.runtime.telemetry import Report
from ldpnet.store.checkpoint import read_checkpoint
from ldpnet.transport.site import Site
from ldpnet.transport.sockets import Sockets

TELEMETRY_QUEUE = 8


def agent_main(lifeline: Lifeline) -> None:
    control, running = Control(lifeline), None
    try:
        start: Start = pickle.loads(lifeline.pickled_work)  # From our own launcher, through a pipe.
        if lifeline.restarts and start.folder and (saved := read_checkpoint(start.folder)):
            start = replace(start, saved=saved[start.plan.index])
        with np.errstate(all="ignore"):
            agent = _Agent(start, lifeline.site, control)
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
    def __init__(self, start: Start, site: Site, control: Control) -> None:
        plan, self._restartable = start.plan, start.reporting.restartable
        self._control = control
        self._loop = RoundLoop([start], lambda: control.aborted)
        self._mailbox = self._loop.mailbox
        # For each out-neighbour, which of an exchange's frames it gets.
        audiences = enumerate(self._loop.outbox.audiences[0])
        self._places = {receiver: place for place, audience in audiences for receiver in audience.receivers}
        self._links: dict[int, tuple[int, Callable[[bytes], bool]]] = {}
        # What a neighbour would need again, were it to restart from the last checkpoint.
        self._retained: deque[tuple[int, list[bytes]]] = deque()
        # No agent leads another by `agents` exchanges, so queues of this length never fill.
        self._queue = 0 if self._restartable else 2 * plan.agents + 16
        patience_ms = min(1000, max(100, plan.agents))
        self.sockets = Sockets(site, str(plan.index), self._queue, len(self._places), patience_ms)

    def _connect(self, receiver: int, address: str) -> None:
        self._links[receiver] = self._places[receiver], self.sockets.connect(receiver, address, self._queue)

    def run(self, order: Go) -> None:
        for receiver, address in order.peers:
            self._connect(receiver, address)
        self._to_monitor = self.sockets.connect("monitor", order.monitor, TELEMETRY_QUEUE)
        try:
            with contextlib.suppress(Cancelled):
                self._carry_frames()
            self._loop.close()
        except Exception as error:
            self._control.fail(error)
        self._report(self._loop.final_report())
        self._control.say(Done(self._loop.group.round))

    def _carry_frames(self) -> None:
        control, mailbox, receive, links = (
            self._control,
            self._mailbox,
            self.sockets.receive,
            self._links.values(),
        )
        for _, (frames,) in self._loop.exchanges(control.may_begin, self._report):
            if self._restartable:
                self._take_orders()
                self._retained.append((self._loop.group.round, frames))
            for place, link in links:
                if not link(frames[place]):
                    self._send(link, frames[place])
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
        self._control.waiting_for = self._mailbox.missing()
        self._take_orders()
        return self._control.aborted

    def _report(self, report: Report) -> None:
        self._send(self._to_monitor, report.encode())

    def _send(self, link: Callable[[bytes], bool], data: bytes) -> None:
        """While the queue is full, keep receiving. The supervisor ends a run whose receiver is stalled."""
        self._control.phase = "sending"
        while not link(data):
            if (received := self.sockets.receive()) is None:
                self._stand_by()
            else:
                self._mailbox.accept(received)

    def _take_orders(self) -> None:
        while not self._control.orders.empty():
            self.obey(self._control.orders.get())

    def obey(self, order: Message) -> None:
        match order:
            case Exit():
                raise SystemExit
            case Checkpointed(round_):
                while self._retained and self._retained[0][0] < round_:
                    self._retained.popleft()
            case Resend(receiver, address):
                self._connect(receiver, address)
                place, link = self._links[receiver]
                for _, frames in self._retained:
                    link(frames[place])
