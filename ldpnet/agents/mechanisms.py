"""Mechanisms: where the randomness enters, and how a vector becomes the integers on the wire."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

import numpy as np

from ldpnet.agents.schedules import ScheduleOptions
from ldpnet.arrays import AgentName, Floats
from ldpnet.options import Options, PerAgent, Positive, Probability, per_agent


@dataclass(frozen=True, kw_only=True)
class Mechanism(Options):
    pass


@dataclass(frozen=True, kw_only=True)
class NoMechanism(Mechanism):
    """θ and ψ travel exactly, as floats."""


@dataclass(frozen=True, kw_only=True)
class Quantizer(Mechanism):
    """Random rounding to a grid: d_t for θ, and `psi_scale` · d_t for ψ.

    `target_delta` solves for the `initial` of the schedule named by `calibrated`, so that δ over the
    `horizon` meets it. An agent with a `budget` stops releasing before its δ would pass that.
    """

    grid: ScheduleOptions = field(default_factory=lambda: ScheduleOptions(1.0, 0.6))
    psi_scale: Positive = 1.0
    target_delta: PerAgent[Probability] | None = None
    horizon: Literal["run", "unlimited"] = "run"
    budget: PerAgent[Probability] | None = None

    uniforms: ClassVar[int] = 1
    calibrated: ClassVar[str] = "grid"

    def dither(self, uniform: Floats) -> Floats:
        """What `quantize` adds, from `uniforms` arrays of draws on [0, 1)."""
        return np.asarray(uniform[0])

    def quantize(self, scaled: Floats, dither: Floats) -> Floats:
        """Whole numbers for `scaled` = y/d."""
        return np.floor(scaled + dither)


@dataclass(frozen=True, kw_only=True)
class PrivateQuantizer(Quantizer):
    """A quantizer whose rounding is itself the privacy. `bound: auto` is the tight one where it applies."""

    bound: Literal["auto", "recursion", "tight"] = "auto"

    def probability(self, scaled: Floats, integers: Floats) -> Floats:
        """The chance, per coordinate, that `quantize` gives `integers`."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Rounding(PrivateQuantizer):
    """The paper's quantizer, Q(y) = d floor(y/d + U): unbiased, with variance at most d²/4.

    >>> Rounding().quantize(np.array([0.3, 0.3]), np.array([0.6, 0.8])).tolist()
    [0.0, 1.0]
    """

    def probability(self, scaled: Floats, integers: Floats) -> Floats:
        return np.asarray(np.maximum(0, 1 - np.abs(scaled - integers)))


@dataclass(frozen=True, kw_only=True)
class Smooth(PrivateQuantizer):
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


@dataclass(frozen=True, kw_only=True)
class Gaussian(Quantizer):
    """Gaussian noise of deviation `noise` on each round's averaged gradient. The grid only saves bits.

    With Poisson sampling, `noise_multiplier` gives the deviation as DP-SGD does: in units of the clip,
    on the sum. ε is stated at `epsilon_delta`, or at `target_delta` if that comes with a `target_epsilon`.
    """

    protect: Literal["gradient"] = "gradient"
    grid: ScheduleOptions = field(default_factory=lambda: ScheduleOptions(0.01))
    noise: ScheduleOptions = field(default_factory=ScheduleOptions)
    noise_multiplier: Positive | None = None
    target_epsilon: PerAgent[Positive] | None = None
    epsilon_budget: PerAgent[Positive] | None = None
    epsilon_delta: Probability = 1e-5
    adjacency: Literal["replace", "add_remove"] = "replace"

    calibrated: ClassVar[str] = "noise"

    def epsilon_levels(self, names: list[AgentName]) -> list[float]:
        """The δ at which each agent's ε is stated."""
        deltas = per_agent(self.target_delta, names, "mechanism.target_delta", required=False)
        epsilons = per_agent(self.target_epsilon, names, "mechanism.target_epsilon", required=False)
        return [
            d if d and epsilon else self.epsilon_delta for d, epsilon in zip(deltas, epsilons, strict=True)
        ]


MECHANISMS: dict[str, type[Mechanism]] = {
    "none": NoMechanism,
    "rounding": Rounding,
    "smooth": Smooth,
    "gaussian": Gaussian,
}
