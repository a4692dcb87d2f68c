"""One agent as an OS process."""

import pickle
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np

from ldpnet.agents.stack import Stack
from ldpnet.errors import AgentError, Cancelled
from ldpnet.runtime.control import ChildStart, Control
from ldpnet.runtime.job import AgentJob
from ldpnet.runtime.journal import connected
from ldpnet.runtime.telemetry import Reporter
from ldpnet.transport.inbox import Inbox
from ldpnet.transport.sockets import Sockets
from ldpnet.transport.trace import TraceWriter
from ldpnet.transport.wire import Outbox

TELEMETRY_QUEUE = 8


def agent_main(start: ChildStart) -> None:
    control = Control(start)
    try:
        job: AgentJob = pickle.loads(start.pickled_job)  # From our own launcher, through a pipe.
        with np.errstate(all="ignore"):
            agent = _Agent(job, start, control)
            control.say("ready", address=agent.sockets.address)
            if order := control.wait_for("start"):
                agent.run(order)
    except Exception as error:
        _report_failure(control, error)
    control.phase = "finished"
    control.wait_for("exit")


def _report_failure(control: Control, error: Exception) -> None:
    traceback.print_exception(error)
    cause = error.cause if isinstance(error, AgentError) else f"{type(error).__name__}: {error}"
    control.say("failed", round=control.round, cause=cause, revealing=getattr(error, "revealing", False))


class _Agent:
    def __init__(self, job: AgentJob, start: ChildStart, control: Control) -> None:
        plan = job.plan
        self._job = job
        self._control = control
        self._stack = Stack([connected(plan, job.folder, lambda: control.aborted)])
        self._inbox = Inbox(plan)
        self._outbox = Outbox(plan)
        self._trace = TraceWriter(job.folder.trace, job.trace_header) if job.trace_header else None
        self._released = 0
        # No agent leads another by `agents` rounds, so queues of this length never fill.
        self._queue = 2 * plan.agents + 16
        edges = sum(len(audience.receivers) for audience in self._outbox.audiences)
        self.sockets = Sockets(start.ipc_folder, str(plan.index), self._queue, edges)

    def run(self, order: dict[str, Any]) -> None:
        addresses = dict(order["peers"])
        self._links = [
            [self.sockets.connect(addresses[receiver], self._queue) for receiver in audience.receivers]
            for audience in self._outbox.audiences
        ]
        to_monitor = self.sockets.connect(order["monitor"], TELEMETRY_QUEUE)
        reporter = Reporter(self._stack, [self._outbox], self._job.evaluations)
        try:
            while self._stack.round < self._job.plan.rounds and self._exchange():
                if not self._stack.exchange and reporter.after_round():
                    self._send(to_monitor, reporter.reports(self._inbox.malformed)[0].encode())
            if self._trace:
                self._trace.close()
        except Exception as error:
            _report_failure(self._control, error)
        self._send(to_monitor, reporter.reports(self._inbox.malformed, self._released)[0].encode())
        self._control.say("done", rounds=self._stack.round)

    def _exchange(self) -> bool:
        """False if the run was stopped instead."""
        control, stack, inbox = self._control, self._stack, self._inbox
        if not stack.exchange and not control.may_begin(stack.round):
            return False
        control.phase = "computing"
        frames = self._outbox.frames(stack.tick, stack.release())
        self._released = stack.round + 1
        if self._trace:
            self._trace.append(frames)
        for frame, links in zip(frames, self._links, strict=True):
            for link in links:
                if not link(frame):
                    self._send(link, frame)
        control.phase = "waiting"
        while not inbox.is_complete():
            if not self._receive() and control.aborted:
                return False
        control.phase = "computing"
        try:
            stack.advance(inbox.mix())
        except Cancelled:
            return False
        return True

    def _receive(self) -> bool:
        data = self.sockets.receive()
        if data is None:
            self._control.waiting_for = self._inbox.missing()
        else:
            self._inbox.accept(data)
        return data is not None

    def _send(self, link: Callable[[bytes], bool], data: bytes) -> None:
        """While the queue is full, keep receiving. The supervisor ends a run whose receiver is stalled."""
        self._control.phase = "sending"
        while not link(data):
            self._receive()
