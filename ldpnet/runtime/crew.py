"""A stack of agents with their outboxes, traces and reports: all that the engines have in common."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ldpnet.agents.algorithm import State
from ldpnet.agents.stack import Release, Stack
from ldpnet.arrays import Floats
from ldpnet.records import Records
from ldpnet.runtime.job import AgentJob
from ldpnet.runtime.telemetry import Report, Snapshot
from ldpnet.store.journal import connected
from ldpnet.transport.inbox import Inbox
from ldpnet.transport.outbox import Outbox
from ldpnet.transport.packing import entropy
from ldpnet.transport.trace import TraceParcels, TraceWriter

REPORT_SECONDS = 0.2
REPORT_SECONDS_PER_AGENT = 0.01
REPORT_ROUNDS = 1024


class Crew:
    """Each exchange, call `release` and then `advance`. It starts from the jobs' checkpoint, if they have
    one."""

    def __init__(
        self,
        jobs: Sequence[AgentJob],
        cancelled: Callable[[], bool],
        inboxes: bool = True,
        trace_buffer: int = 0,
    ) -> None:
        self._first = first = jobs[0]
        plans = [connected(job.plan, job.folder, cancelled) for job in jobs]
        self.stack = Stack(plans)
        self.outbox = Outbox(plans)
        self.inboxes = [Inbox(plan, first.restartable) for plan in plans] if inboxes else []
        self._sum, self._summed = np.zeros_like(self.stack.state["theta"]), 0
        self._earlier_seconds = 0.0
        # Each report costs the monitor the same, however few rounds it has.
        self._report_seconds = max(REPORT_SECONDS, REPORT_SECONDS_PER_AGENT * first.plan.agents)
        if saved := [job.saved for job in jobs if job.saved]:
            self._restore(saved)
        self.released = self._reported_round = self.stack.round
        self._traces = [
            TraceParcels(job.sent_before)
            if job.remote
            else TraceWriter(job.folder.trace, job.trace_header, trace_buffer, self.stack.tick)
            for job in jobs
            if job.trace_header
        ]
        # The wire view must not show a Q(ψ) that is never sent, as δ does not count that.
        self._shows_psi = [not plan.wire_view or len(plan.links["psi"].receivers) > 0 for plan in plans]
        self._snapshots: list[list[Snapshot]] = [[] for _ in plans]
        self._snapshot_round = -1
        self._started = self._reported_at = time.monotonic()

    def begin(self) -> None:
        self._started = self._reported_at = time.monotonic()
        if self.stack.round in self._first.evaluations:
            self._snapshot()

    def release(self) -> tuple[list[Release], list[list[bytes]]]:
        """The releases, and each agent's frames, which are in its trace by now."""
        self.released = self.stack.round + 1  # First, as a draw that overflows says something too.
        tick, releases = self.stack.tick, self.stack.release()
        frames = self.outbox.frames(tick, releases, bool(self._traces or self.inboxes))
        for row, trace in enumerate(self._traces):
            trace.append(frames[row], self.outbox.fates(row, tick) if self._first.faulty else None)
        return releases, frames

    def advance(self, mixed: State) -> bool:
        """True if it is time for `reports`."""
        stack, evaluations = self.stack, self._first.evaluations
        stack.advance(mixed)
        if stack.exchange:
            return False
        if evaluations.averaged_from is not None and stack.round > evaluations.averaged_from:
            self._sum, self._summed = self._sum + self._shown("theta"), self._summed + 1
        if stack.round in evaluations:
            self._snapshot()
        return (
            stack.round % self._first.checkpoint_every == 0
            or stack.round - self._reported_round >= REPORT_ROUNDS
            or time.monotonic() - self._reported_at >= self._report_seconds
        )

    def _shown(self, name: str) -> Floats:
        return self.stack.sent(name) if self._first.plan.wire_view else self.stack.state[name]

    def _seconds(self) -> float:
        return self._earlier_seconds + time.monotonic() - self._started

    def _snapshot(self) -> None:
        stack, seconds = self.stack, self._seconds()
        theta = self._sum / self._summed if self._summed else self._shown("theta")
        psi = self._shown("psi") if self._first.evaluations.history and "psi" in stack.state else None
        broadcast = stack.sent("theta") if self._first.plan.grid else None
        coded = [r for r in stack.releases.values() if r.grid is not None] if self._first.plan.packed else []
        self._snapshot_round = stack.round
        for row in range(len(stack.plans)):
            faults = (
                (self.inboxes[row].lost, self.inboxes[row].late, stack.skipped.item(row))
                if self._first.faulty
                else None
            )
            self._snapshots[row].append(
                Snapshot(
                    stack.round,
                    theta[row],
                    None
                    if psi is None
                    else psi[row]
                    if self._shows_psi[row]
                    else np.full_like(psi[row], np.nan),
                    *self.outbox.traffic(row),
                    seconds,
                    None if broadcast is None else broadcast[row],
                    faults,
                    float(np.mean([entropy(r.numbers[row]) for r in coded])) if coded else None,
                )
            )

    def reports(self, final: bool = False) -> list[Report]:
        stack, start = self.stack, self._reported_round
        if final and self._snapshot_round != stack.round:
            self._snapshot()
        due = final or stack.round % self._first.checkpoint_every == 0
        if keep := due and self.released == stack.round:
            for trace in self._traces * (not final):
                trace.flush()
        snapshots, self._snapshots = self._snapshots, [[] for _ in stack.plans]
        self._reported_round, self._reported_at = stack.round, time.monotonic()
        return [
            Report(
                plan.index,
                start,
                ledger,
                snapshots[row],
                self._save(row) if keep else None,
                self.inboxes[row].malformed if self.inboxes else 0,
                self.released if final else None,
                trace.take()
                if self._traces and isinstance(trace := self._traces[row], TraceParcels)
                else None,
                self._personal(row) if final and stack.round == plan.rounds else None,
            )
            for row, (plan, ledger) in enumerate(zip(stack.plans, stack.take_ledgers(), strict=True))
        ]

    def _personal(self, row: int) -> dict[str, float] | None:
        plan = self.stack.plans[row]
        if plan.personal is None or plan.hostility or not isinstance(plan.shard, Records):
            return None
        return plan.personal.assess(plan.model, self.stack.state["theta"][row], plan.shard)

    def close(self) -> None:
        for trace in self._traces:
            trace.close()

    def _save(self, row: int) -> dict[str, Any]:
        return self.stack.save(row) | {
            "inbox": self.inboxes[row].save() if self.inboxes else None,
            "traffic": self.outbox.traffic(row),
            "average": (self._first.evaluations.averaged_from, self._summed, self._sum[row])
            if self._summed
            else None,
            "seconds": self._seconds(),
        }

    def _restore(self, saved: list[dict[str, Any]]) -> None:
        self.stack.restore(saved)
        self._earlier_seconds = saved[0]["seconds"]
        self.outbox.restore([own["traffic"] for own in saved])
        for inbox, own in zip(self.inboxes, saved, strict=False):
            inbox.restore(self.stack.tick, own["inbox"])
        if (average := saved[0]["average"]) and average[0] == self._first.evaluations.averaged_from:
            self._summed, self._sum = average[1], np.array([own["average"][2] for own in saved])
