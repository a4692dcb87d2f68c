"""Mechanisms that add noise to each message."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, Self

import numpy as np
from scipy import special

from ldpnet.accounting.proof import Proof
from ldpnet.accounting.proofs.shifts import GaussianBound, LaplaceBound
from ldpnet.agents.mechanisms.base import ApproximateEpsilon, EpsilonTargets, OnMessages
from ldpnet.agents.plan import AgentPlan
from ldpnet.arrays import AgentName, Floats
from ldpnet.schedules import Schedule, ScheduleOptions

# The grid is half the noise's scale. Rounding to it adds at most 2 % to the variance.
STEPS_PER_SCALE = 2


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

    def deviation(self, plan: AgentPlan) -> float:
        return plan.timetable.scale.initial * STEPS_PER_SCALE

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

    proof: ClassVar[Proof] = LaplaceBound(scale=STEPS_PER_SCALE)

    def tail(self, distance: Floats) -> Floats:
        return np.exp(-distance) / 2

    def distance(self, tail: Floats) -> Floats:
        return -np.log(2 * tail)


@dataclass(frozen=True, kw_only=True)
class GaussianMessages(MessageNoise, ApproximateEpsilon):
    """Gaussian noise on the messages."""

    proof: ClassVar[Proof] = GaussianBound(deviation=STEPS_PER_SCALE)

    def tail(self, distance: Floats) -> Floats:
        return np.asarray(special.ndtr(-distance))

    def distance(self, tail: Floats) -> Floats:
        return np.asarray(-special.ndtri(tail))
