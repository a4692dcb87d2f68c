"""The finding that a run diverged. It is the simulator's private view, and δ does not cover it."""

from dataclasses import dataclass
from typing import Literal

Measure = Literal["gap", "test_loss", "theta"]
NAMES: dict[Measure, str] = {"gap": "gap", "test_loss": "test loss", "theta": "largest coordinate of θ"}


@dataclass(frozen=True, kw_only=True)
class Divergence:
    """The honest agents' `measure` was `start` before the first round, and `end` after `round` rounds."""

    measure: Measure
    start: float
    end: float
    round: int

    def __str__(self) -> str:
        return (
            f"the run diverged: its {NAMES[self.measure]} grew from {self.start:.3g} to {self.end:.3g} "
            f"by round {self.round:,}, so its model is of no use. A shorter algorithm.step is the usual cure"
        )
