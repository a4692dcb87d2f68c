"""One agent as an OS process."""

import contextlib
import pickle
import traceback
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ldpnet.errors import AgentError, Cancelled, RunError
from ldpnet.runtime.crew import Crew
from ldpnet.runtime.engines.control import ChildStart, Control
from ldpnet.runtime.job import AgentJob
from ldpnet.store.checkpoint import read_checkpoint
from ldpnet.transport.sockets import Sockets

TELEMETRY_QUEUE = 8


def agent_main(start: ChildStart) -> None:
    control = Control(start)
    running = None
    try:
        job: AgentJob = pickle.loads(start.pickled_job)  # From our own launcher, through a pipe.
        if start.restarted and (saved := read_checkpoint(job.folder)):
            job = replace(job, saved=saved[job.plan.index])
        with np.errstate(all="ignore"):
            agent = _Agent(job, start, control)
            control.say("ready", address=agent.sockets.address)
            if order := control.wait_for("start"):
                running = agent
                agent.run(order)
    except Exception as error:
        _report_failure(control, error)
    control.phase = "finished"
    while (order := control.orders.get())["kind"] != "exit":
        if running:
            running.obey(order)


def _report_failure(control: Control, error: Exception) -> None:
    traceback.print_exception(error)
    cause = str(error) if isinstance(error, RunError | OSError) else f"{type(error).__name__}: {error}"
    revealing = isinstance(error, AgentError) and error.revealing
    control.say("failed", round=control.round, cause=getattr(error, "cause", cause), revealing=revealing)


class _Agent:
    def __init__(self, job: AgentJob, start: ChildStart, control: Control) -> None:
        self._job = job
        self._control = control
        self._crew = Crew([job], lambda: control.aborted)
        self._inbox, self._audiences = self._crew.inboxes[0], self._crew.outbox.audiences[0]
        # What a neighbour would need again, were it to restart from the last checkpoint.
        self._retained: deque[tuple[int, list[bytes]]] = deque()
        # No agent leads another by `agents` exchanges, so queues of this length never fill.
        self._queue = 0 if job.restartable else 2 * job.plan.agents + 16
        edges = sum(len(audience.receivers) for audience in self._audiences)
        self.sockets = Sockets(
            start.site, str(job.plan.index), self._queue, edges, min(1000, max(100, job.plan.agents))
        )

    def run(self, order: dict[str, Any]) -> None:
        addresses, crew = dict(order["peers"]), self._crew
        self._links = [
            [
                self.sockets.connect(receiver, addresses[receiver], self._queue)
                for receiver in audience.receivers
            ]
            for audience in self._audiences
        ]
        self._to_monitor = self.sockets.connect("monitor", order["monitor"], TELEMETRY_QUEUE)
        try:
            crew.begin()
            with contextlib.suppress(Cancelled):
                while crew.stack.round < self._job.plan.rounds:
                    self._exchange()
            crew.close()
        except Exception as error:
            _report_failure(self._control, error)
        self._send(self._to_monitor, crew.reports(final=True)[0].encode())
        self._control.say("done", rounds=crew.stack.round)

    def _exchange(self) -> None:
        control, crew, inbox = self._control, self._crew, self._inbox
        if not crew.stack.exchange and not control.may_begin(crew.stack.round):
            raise Cancelled
        control.phase = "computing"
        frames = crew.release()[1][0]
        if self._job.restartable:
            self._take_orders()
            self._retained.append((crew.stack.round, frames))
        for frame, links in zip(frames, self._links, strict=True):
            for link in links:
                if not link(frame):
                    self._send(link, frame)
        control.phase = "waiting"
        while not inbox.is_complete():
            if not self._receive() and control.aborted:
                raise Cancelled
        control.phase = "computing"
        if crew.advance(inbox.mix()):
            self._send(self._to_monitor, crew.reports()[0].encode())

    def _receive(self) -> bool:
        data = self.sockets.receive()
        if data is None:
            self._control.waiting_for = self._inbox.missing()
            self._take_orders()
        else:
            self._inbox.accept(data)
        return data is not None

    def _send(self, link: Callable[[bytes], bool], data: bytes) -> None:
        """While the queue is full, keep receiving. The supervisor ends a run whose receiver is stalled."""
        self._control.phase = "sending"
        while not link(data):
            self._receive()

    def _take_orders(self) -> None:
        while not self._control.orders.empty():
            if (order := self._control.orders.get())["kind"] == "exit":
                raise SystemExit
            self.obey(order)

    def obey(self, order: dict[str, Any]) -> None:
        if order["kind"] == "checkpointed":
            while self._retained and self._retained[0][0] < order["round"]:
                self._retained.popleft()
        for number, audience in enumerate(self._audiences if order["kind"] == "resend" else ()):
            if order["receiver"] in audience.receivers:
                link = self.sockets.connect(order["receiver"], order["address"], self._queue)
                self._links[number][audience.receivers.index(order["receiver"])] = link
                for _, frames in self._retained:
                    link(frames[number])
