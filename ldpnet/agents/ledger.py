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

    def until_silent(self) -> "Ledger":
        """Without the rounds after the agent has stopped releasing."""
        silent = np.isinf(self.noise)
        return self.split(int(silent.argmax()))[0] if silent.any() else self

    @staticmethod
    def join(parts: Sequence["Ledger"]) -> "Ledger":
        if len(parts) == 1:
            return parts[0]
        return Ledger(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(Ledger)))
