"""What agents tell the monitor. This is the simulator's private view, apart from the wire."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ldpnet.agents.ledger import Ledger
from ldpnet.agents.stack import Stack
from ldpnet.arrays import Floats
from ldpnet.transport.records import pack, unpack
from ldpnet.transport.wire import Outbox

REPORT_SECONDS = 0.1
REPORT_ROUNDS = 1024


@dataclass(frozen=True)
class Evaluations:
    """The rounds at which agents show the monitor their θ, fixed in advance, and with `history` ψ too.

    From round `averaged_from` on, they show the mean of θ since then.
    """

    every: int
    early: frozenset[int]
    history: bool
    averaged_from: int | None = None

    @classmethod
    def spread(cls, rounds: int, count: int, history: bool) -> Self:
        """About `count` rounds: evenly spaced, plus a fifth in geometric steps for log-log plots."""
        every = max(1, -(-rounds * 5 // (4 * count)))
        early = np.geomspace(1, min(rounds, 10 * every), count // 5).round().astype(int)
        return cls(every, frozenset(early.tolist()), history)

    def __contains__(self, round_: int) -> bool:
        return round_ % self.every == 0 or round_ in self.early


@dataclass(frozen=True)
class Snapshot:
    round: int
    theta: Floats
    psi: Floats | None
    bytes_sent: int
    coordinates_sent: int
    seconds: float
    broadcast: Floats | None = None


@dataclass(frozen=True)
class Report:
    """The rounds since an agent's last report. Its final one says how many it `released` in all."""

    agent: int
    ledger: Ledger
    snapshots: list[Snapshot]
    malformed: int = 0
    released: int | None = None

    def encode(self) -> bytes:
        snapshots = [list(vars(snapshot).values()) for snapshot in self.snapshots]
        return pack((self.agent, list(vars(self.ledger).values()), snapshots, self.malformed, self.released))

    @classmethod
    def decode(cls, data: bytes) -> Self:
        agent, ledger, snapshots, malformed, released = unpack(data)
        return cls(int(agent), Ledger(*ledger), [Snapshot(*s) for s in snapshots], int(malformed), released)


class Reporter:
    """Gathers a stack's snapshots and ledgers into batches."""

    def __init__(self, stack: Stack, outboxes: Sequence[Outbox], evaluations: Evaluations) -> None:
        self._stack = stack
        self._outboxes = outboxes
        self._evaluations = evaluations
        self._started = self._reported_at = time.monotonic()
        self._reported_round = 0
        self._snapshots: list[list[Snapshot]] = [[] for _ in stack.plans]
        # The wire view must not show a Q(ψ) that is never sent, as δ does not count that.
        self._shows_psi = [not plan.wire_view or len(plan.links["psi"].receivers) > 0 for plan in stack.plans]
        self._sum, self._summed = np.zeros_like(stack.state["theta"]), 0
        self._snapshot()

    def _shown(self, name: str) -> Floats:
        return self._stack.sent(name) if self._stack.plans[0].wire_view else self._stack.state[name]

    def _snapshot(self) -> None:
        seconds = time.monotonic() - self._started
        theta = self._sum / self._summed if self._summed else self._shown("theta")
        psi = self._shown("psi") if self._evaluations.history and "psi" in self._stack.state else None
        broadcast = self._stack.sent("theta") if self._stack.plans[0].grid else None
        self._snapshot_round = self._stack.round
        for row, outbox in enumerate(self._outboxes):
            traffic = outbox.bytes_sent, outbox.coordinates_sent
            self._snapshots[row].append(
                Snapshot(
                    self._stack.round,
                    theta[row],
                    None
                    if psi is None
                    else psi[row]
                    if self._shows_psi[row]
                    else np.full_like(psi[row], np.nan),
                    *traffic,
                    seconds,
                    None if broadcast is None else broadcast[row],
                )
            )

    def after_round(self) -> bool:
        """Note a finished round. True if it is time for `reports`."""
        first = self._evaluations.averaged_from
        if first is not None and self._stack.round > first:
            self._sum, self._summed = self._sum + self._shown("theta"), self._summed + 1
        if self._stack.round in self._evaluations:
            self._snapshot()
        return (
            self._stack.round - self._reported_round >= REPORT_ROUNDS
            or time.monotonic() - self._reported_at >= REPORT_SECONDS
        )

    def reports(self, malformed: int = 0, released: int | None = None) -> list[Report]:
        if released is not None and self._snapshot_round != self._stack.round:
            self._snapshot()
        snapshots, self._snapshots = self._snapshots, [[] for _ in self._outboxes]
        self._reported_round, self._reported_at = self._stack.round, time.monotonic()
        return [
            Report(plan.index, ledger, own, malformed, released)
            for plan, ledger, own in zip(
                self._stack.plans, self._stack.take_ledgers(), snapshots, strict=True
            )
        ]
