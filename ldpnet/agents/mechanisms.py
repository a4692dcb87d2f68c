"""Mechanisms: how a private vector becomes the integers on the wire."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np

from ldpnet.agents.schedules import ScheduleOptions
from ldpnet.arrays import Floats
from ldpnet.options import Options, Positive

Proof = Literal["rounding", "smooth"]


@dataclass(frozen=True, kw_only=True)
class Mechanism(Options):
    """`proof` names the bound that covers a mechanism; None means no guarantee."""

    proof: ClassVar[Proof | None] = None


@dataclass(frozen=True, kw_only=True)
class NoMechanism(Mechanism):
    """θ and ψ travel exactly, as floats."""


@dataclass(frozen=True, kw_only=True)
class Quantizer(Mechanism):
    """Random rounding to a grid: d_t for θ, and `psi_scale` · d_t for ψ."""

    grid: ScheduleOptions = field(default_factory=lambda: ScheduleOptions(1.0, 0.6))
    psi_scale: Positive = 1.0

    uniforms: ClassVar[int] = 1

    def dither(self, uniform: Floats) -> Floats:
        """What `quantize` adds, from `uniforms` arrays of draws on [0, 1)."""
        return np.asarray(uniform[0])

    def quantize(self, scaled: Floats, dither: Floats) -> Floats:
        """Whole numbers for `scaled` = y/d."""
        return np.floor(scaled + dither)

    def probability(self, scaled: Floats, integers: Floats) -> Floats:
        """The chance, per coordinate, that `quantize` gives `integers`."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Rounding(Quantizer):
    """The paper's quantizer, Q(y) = d floor(y/d + U): unbiased, with variance at most d²/4.

    >>> Rounding().quantize(np.array([0.3, 0.3]), np.array([0.6, 0.8])).tolist()
    [0.0, 1.0]
    """

    proof: ClassVar[Proof | None] = "rounding"

    def probability(self, scaled: Floats, integers: Floats) -> Floats:
        return np.asarray(np.maximum(0, 1 - np.abs(scaled - integers)))


MECHANISMS: dict[str, type[Mechanism]] = {"none": NoMechanism, "rounding": Rounding}
