"""Mechanisms: where the randomness enters, and how a vector becomes the integers on the wire."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from annotated_types import Ge, Le

from ldpnet.arrays import AgentName, Floats
from ldpnet.errors import SettingError
from ldpnet.options import Options, PerAgent, Positive, PositiveCount, Probability
from ldpnet.schedules import Schedule, ScheduleOptions


@dataclass(frozen=True, kw_only=True)
class Mechanism(Options):
    def grids(self, names: list[AgentName], table: Floats | None) -> list[Schedule] | None:
        """Each agent's grid. A `table` from Python takes the place of the configured schedule."""
        return None

    def noises(self, names: list[AgentName]) -> list[Schedule] | None:
        """For a mechanism on the gradient, each agent's amount of noise: more is more private."""
        return None

    def with_scales(self, initials: list[float]) -> Self:
        """The mechanism whose `noises`, or else `grids`, start at these values."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class NoMechanism(Mechanism):
    """Messages travel exactly, as floats."""


@dataclass(frozen=True, kw_only=True)
class Encoder(Mechanism):
    """A mechanism that puts whole numbers on the wire."""

    uniforms: ClassVar[int] = 1

    def dither(self, uniform: Floats) -> Floats:
        """What `encode` gets, from `uniforms` arrays of draws on [0, 1)."""
        return np.asarray(uniform[0])

    def quantize(self, scaled: Floats, dither: Floats) -> Floats:
        """Whole numbers for `scaled` = y/d."""
        return np.floor(scaled + dither)

    def encode(self, values: Floats, grid: Floats, dither: Floats) -> tuple[Floats, Floats]:
        """Whole numbers for each vector along the last axis, and the grid that they are on."""
        return self.quantize(values / grid, dither), grid


@dataclass(frozen=True, kw_only=True)
class Targets(Encoder):
    """`target_delta` solves for the grid or noise at which δ over the `horizon` just meets it. An agent
    with a `budget` stops releasing before its δ would pass that. ψ's grid is `psi_scale` times θ's."""

    psi_scale: Positive = 1.0
    target_delta: PerAgent[Probability] | None = None
    horizon: Literal["run", "unlimited"] = "run"
    budget: PerAgent[Probability] | None = None

    def _with_initial(self, name: str, initials: list[float]) -> Self:
        changed: dict[str, Any] = {name: replace(getattr(self, name), initial=initials)}
        return replace(self, **changed)


@dataclass(frozen=True)
class Precision(Options):
    """Learn `layer_scales` in so many `steps` on public rows, for a mean of `bits` a parameter."""

    bits: Annotated[float, Ge(2), Le(8)]
    steps: PositiveCount = 150


@dataclass(frozen=True, kw_only=True)
class Quantizer(Targets):
    """Random rounding to the grid d_t. With `layer_scales`, each layer's grid is d_t times its scale."""

    grid: ScheduleOptions = field(default_factory=lambda: ScheduleOptions(1.0, 0.6))
    layer_scales: list[Positive] | None = None
    precision: Precision | None = None

    def grids(self, names: list[AgentName], table: Floats | None) -> list[Schedule]:
        return self.grid.for_agents(names, "mechanism.grid", table)

    def with_scales(self, initials: list[float]) -> Self:
        return self._with_initial("grid", initials)


@dataclass(frozen=True, kw_only=True)
class OnMessages(Targets):
    """The randomness of each message is the privacy. `bound: auto` is the tight one where it applies."""

    bound: Literal["auto", "recursion", "tight"] = "auto"

    def probability(self, scaled: Floats, integers: Floats) -> Floats:
        """The chance, per coordinate, that `quantize` gives `integers`."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Rounding(Quantizer, OnMessages):
    """The paper's quantizer, Q(y) = d floor(y/d + U): unbiased, with variance at most d²/4.

    >>> Rounding().quantize(np.array([0.3, 0.3]), np.array([0.6, 0.8])).tolist()
    [0.0, 1.0]
    """

    def probability(self, scaled: Floats, integers: Floats) -> Floats:
        return np.asarray(np.maximum(0, 1 - np.abs(scaled - integers)))


@dataclass(frozen=True, kw_only=True)
class Static(Rounding):
    """`rounding` on a grid that never shrinks."""

    grid: ScheduleOptions = field(default_factory=ScheduleOptions)

    def grids(self, names: list[AgentName], table: Floats | None) -> list[Schedule]:
        if table is not None or self.grid.decay:
            raise SettingError("mechanism.grid", "a `static` grid does not change; use `rounding`")
        return super().grids(names, None)


@dataclass(frozen=True, kw_only=True)
class Ternary(Rounding):
    """Wang and Başar (arXiv 2208.04845): d·sign(y) with probability |y|/d, else 0. y is cut to ±d first."""

    grid: ScheduleOptions = field(default_factory=lambda: ScheduleOptions(10.0))

    def quantize(self, scaled: Floats, dither: Floats) -> Floats:
        return np.minimum(np.floor(np.clip(scaled, -1, 1) + dither), 1)

    def probability(self, scaled: Floats, integers: Floats) -> Floats:
        return super().probability(np.clip(scaled, -1, 1), integers)


@dataclass(frozen=True, kw_only=True)
class Smooth(Quantizer, OnMessages):
    """Q(y) = d floor(y/d + U + U' - 1/2): three grid points with quadratic B-spline weights.

    It is unbiased with variance exactly d²/4, and its privacy loss adds up in squares.

    >>> Smooth().probability(np.array(0.3), np.array([-1, 0, 1])).round(9).tolist()
    [0.02, 0.66, 0.32]
    """

    uniforms: ClassVar[int] = 2

    def dither(self, uniform: Floats) -> Floats:
        return np.asarray(uniform[0] + uniform[1] - 0.5)

    def probability(self, scaled: Floats, integers: Floats) -> Floats:
        apart = np.abs(scaled - integers)
        return np.asarray(np.where(apart < 0.5, 0.75 - apart**2, np.maximum(0, 1.5 - apart) ** 2 / 2))
