"""Mechanisms that add noise, to the gradient or to each message."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, Self

import numpy as np
from scipy import special

from ldpnet.agents.mechanisms import OnMessages, Quantizer, Targets
from ldpnet.arrays import AgentName, Floats
from ldpnet.options import PerAgent, Positive, Probability, per_agent
from ldpnet.schedules import Schedule, ScheduleOptions

# The grid is half the noise's scale. Rounding to it adds at most 2 % to the variance.
STEPS_PER_SCALE = 2


@dataclass(frozen=True, kw_only=True)
class EpsilonTargets(Targets):
    """As `target_delta` and `budget`, for ε."""

    target_epsilon: PerAgent[Positive] | None = None
    epsilon_budget: PerAgent[Positive] | None = None

    def epsilon_levels(self, names: list[AgentName]) -> list[float]:
        """The δ at which each agent's ε is stated."""
        return [0.0] * len(names)


@dataclass(frozen=True, kw_only=True)
class ApproximateEpsilon(EpsilonTargets):
    """ε is stated at `epsilon_delta`, or at `target_delta` if that comes with a `target_epsilon`."""

    epsilon_delta: Probability = 1e-5

    def epsilon_levels(self, names: list[AgentName]) -> list[float]:
        deltas = per_agent(self.target_delta, names, "mechanism.target_delta", required=False)
        epsilons = per_agent(self.target_epsilon, names, "mechanism.target_epsilon", required=False)
        return [
            d if d and epsilon else self.epsilon_delta for d, epsilon in zip(deltas, epsilons, strict=True)
        ]


@dataclass(frozen=True, kw_only=True)
class Gaussian(Quantizer, ApproximateEpsilon):
    """Gaussian noise of deviation `noise` on each round's averaged gradient. The grid only saves bits.

    With Poisson sampling, `noise_multiplier` gives the deviation as DP-SGD does: in units of the clip,
    on the sum. `protect: messages` chooses `gaussian_messages` instead.
    """

    protect: Literal["gradient"] = "gradient"
    grid: ScheduleOptions = field(default_factory=lambda: ScheduleOptions(0.01))
    noise: ScheduleOptions = field(default_factory=ScheduleOptions)
    noise_multiplier: Positive | None = None
    adjacency: Literal["replace", "add_remove"] = "replace"

    def noises(self, names: list[AgentName]) -> list[Schedule]:
        return self.noise.for_agents(names, "mechanism.noise")

    def with_scales(self, initials: list[float]) -> Self:
        return self._with_initial("noise", initials)


@dataclass(frozen=True, kw_only=True)
class MessageNoise(OnMessages):
    """Noise of scale `noise` on each message, which is then rounded to the nearest half of that scale."""

    protect: Literal["messages"] = "messages"
    noise: ScheduleOptions = field(default_factory=ScheduleOptions)

    uniforms: ClassVar[int] = 2

    def tail(self, distance: Floats) -> Floats:
        """The chance that the noise exceeds `distance` ≥ 0 scales."""
        raise NotImplementedError

    def distance(self, tail: Floats) -> Floats:
        """The inverse of `tail`."""
        raise NotImplementedError

    def grids(self, names: list[AgentName], table: Floats | None) -> list[Schedule]:
        noises = self.noise.for_agents(names, "mechanism.noise", table)
        return [replace(noise, initial=noise.initial / STEPS_PER_SCALE) for noise in noises]

    def with_scales(self, initials: list[float]) -> Self:
        return self._with_initial("noise", [initial * STEPS_PER_SCALE for initial in initials])

    def dither(self, uniform: Floats) -> Floats:
        noise = np.copysign(self.distance((1 - uniform[0]) / 2), uniform[1] - 0.5)
        return np.asarray(STEPS_PER_SCALE * noise + 0.5)

    def probability(self, scaled: Floats, integers: Floats) -> Floats:
        apart = np.abs(integers - scaled)
        near, far = (self.tail(np.abs(apart + edge) / STEPS_PER_SCALE) for edge in (-0.5, 0.5))
        return np.asarray(np.where(apart < 0.5, 1 - near, near) - far)


@dataclass(frozen=True, kw_only=True)
class Laplace(MessageNoise, EpsilonTargets):
    """Laplace noise on the messages, for a pure ε. With `tracking`, this is Chen and Wang's method."""

    def tail(self, distance: Floats) -> Floats:
        return np.exp(-distance) / 2

    def distance(self, tail: Floats) -> Floats:
        return -np.log(2 * tail)


@dataclass(frozen=True, kw_only=True)
class GaussianMessages(MessageNoise, ApproximateEpsilon):
    """Gaussian noise on the messages."""

    def tail(self, distance: Floats) -> Floats:
        return np.asarray(special.ndtr(-distance))

    def distance(self, tail: Floats) -> Floats:
        return np.asarray(-special.ndtri(tail))
