"""What agents tell the monitor. This is the simulator's private view, apart from the wire."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ldpnet.agents.ledger import Ledger
from ldpnet.arrays import Floats
from ldpnet.transport.records import pack, unpack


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
    """`faults` counts the frames that were lost or late on their way to the agent, and the rounds it
    skipped."""

    round: int
    theta: Floats
    psi: Floats | None
    bytes_sent: int
    coordinates_sent: int
    seconds: float
    broadcast: Floats | None
    faults: Sequence[int] | None
    entropy: float | None


@dataclass(frozen=True)
class Report:
    """An agent's rounds from `start` on. Its final one says how many it `released` in all.

    An agent on another machine also sends what goes into its `trace`.
    """

    agent: int
    start: int
    ledger: Ledger
    snapshots: list[Snapshot]
    checkpoint: dict[str, Any] | None = None
    malformed: int = 0
    released: int | None = None
    trace: list[Any] | None = None
    personal: dict[str, float] | None = None

    def encode(self) -> bytes:
        ledger, snapshots = list(vars(self.ledger).values()), [list(vars(s).values()) for s in self.snapshots]
        return pack(
            (
                self.agent,
                self.start,
                ledger,
                snapshots,
                self.checkpoint,
                self.malformed,
                self.released,
                self.trace,
                self.personal,
            )
        )

    @classmethod
    def decode(cls, data: bytes) -> Self:
        agent, start, ledger, snapshots, checkpoint, malformed, released, trace, personal = unpack(data)
        shots = [Snapshot(*fields) for fields in snapshots]
        return cls(
            int(agent),
            int(start),
            Ledger(*ledger),
            shots,
            checkpoint,
            int(malformed),
            released,
            trace,
            personal,
        )
