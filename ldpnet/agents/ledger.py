"""An agent's account of what it released, from which δ is computed."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from ldpnet.arrays import Floats, Ints


@dataclass(frozen=True)
class Ledger:
    """Consecutive rounds, one entry each.

    `noise` is the deviation of what was added to the gradient. It and the grids are infinite in a
    round where that was not released. `arrived` counts the new
    records, and `draws` lists their rows, round after round, where a stream can repeat one.
    """

    step: Floats
    gain: Floats
    noise: Floats
    theta_grid: Floats
    psi_grid: Floats
    arrived: Ints
    draws: Ints

    def __len__(self) -> int:
        return len(self.step)

    def split(self, rounds: int) -> tuple["Ledger", "Ledger"]:
        """The first `rounds` rounds, and the rest."""
        drawn = int(self.arrived[:rounds].sum())
        cuts = [(getattr(self, f.name), drawn if f.name == "draws" else rounds) for f in fields(self)]
        return Ledger(*(v[:cut] for v, cut in cuts)), Ledger(*(v[cut:] for v, cut in cuts))

    def while_active(self, cumulative: bool) -> tuple["Ledger", "Ledger | None"]:
        """Without the rounds in which the agent stood still, and so revealed nothing.

        Their records are never used, unless the gradient is `cumulative`: then they count for the next active
        round. If that is yet to come, the second result is one idle round that holds them.
        """
        active = ~np.isinf(self.noise)
        if active.all():
            return self, None
        rounds = np.flatnonzero(active)
        kept = {name: values[rounds] for name, values in vars(self).items() if name != "draws"}
        if not cumulative:
            draws = self.draws[np.repeat(active, self.arrived)] if len(self.draws) else self.draws
            return Ledger(**kept, draws=draws), None
        arrived = np.diff(self.arrived.cumsum()[rounds], prepend=0)
        used, idle = int(arrived.sum()), np.array([np.inf])
        waiting = Ledger(
            idle, idle, idle, idle, idle, np.array([self.arrived.sum() - used]), self.draws[used:]
        )
        return Ledger(**kept | {"arrived": arrived}, draws=self.draws[:used]), waiting

    @staticmethod
    def join(parts: Sequence["Ledger"]) -> "Ledger":
        if len(parts) == 1:
            return parts[0]
        return Ledger(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(Ledger)))
