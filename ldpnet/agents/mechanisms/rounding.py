"""The paper's quantizer, and two variations on it."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from ldpnet.accounting.proof import Proof
from ldpnet.accounting.proofs.shifts import VariationBound
from ldpnet.agents.mechanisms.base import OnMessages, Quantizer
from ldpnet.arrays import AgentName, Floats
from ldpnet.errors import SettingError
from ldpnet.schedules import Schedule, ScheduleOptions


@dataclass(frozen=True, kw_only=True)
class Rounding(Quantizer, OnMessages):
    """The paper's quantizer, Q(y) = d floor(y/d + U): unbiased, with variance at most d²/4.

    >>> Rounding().quantize(np.array([0.3, 0.3]), np.array([0.6, 0.8])).tolist()
    [0.0, 1.0]
    """

    proof: ClassVar[Proof] = VariationBound(slope=1)
    as_published: ClassVar[bool] = True

    def probability(self, scaled: Floats, integers: Floats) -> Floats:
        return np.asarray(np.maximum(0, 1 - np.abs(scaled - integers)))


@dataclass(frozen=True, kw_only=True)
class Static(Rounding):
    """`rounding` on a grid that never shrinks."""

    grid: ScheduleOptions = field(default_factory=ScheduleOptions)

    proof: ClassVar[Proof] = VariationBound(slope=1)

    def grids(self, names: list[AgentName], table: Floats | None) -> list[Schedule]:
        if table is not None or self.grid.decay:
            raise SettingError("mechanism.grid", "a `static` grid does not change; use `rounding`")
        return super().grids(names, None)


@dataclass(frozen=True, kw_only=True)
class Ternary(Rounding):
    """Wang and Başar (arXiv 2208.04845): d·sign(y) with probability |y|/d, else 0. y is cut to ±d first."""

    grid: ScheduleOptions = field(default_factory=lambda: ScheduleOptions(10.0))

    # A cut never lengthens a difference.
    proof: ClassVar[Proof] = VariationBound(slope=1)

    def quantize(self, scaled: Floats, dither: Floats) -> Floats:
        return np.minimum(np.floor(np.clip(scaled, -1, 1) + dither), 1)

    def probability(self, scaled: Floats, integers: Floats) -> Floats:
        return super().probability(np.clip(scaled, -1, 1), integers)
