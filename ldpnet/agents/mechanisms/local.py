"""Local ε-private mechanisms for numbers in [-1, 1], applied to each record's gradient.

The formulas are those of Wang et al., "Collecting and Analyzing Multidimensional Data with Local
Differential Privacy" (ICDE 2019). Below, t is the input, h = exp(ε/2) and b = exp(-ε).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from annotated_types import Gt, Le

from ldpnet.accounting.proof import Proof
from ldpnet.accounting.proofs.records import PrivateRecords
from ldpnet.agents.mechanisms.base import EpsilonTargets, Quantizer
from ldpnet.agents.plan import AgentPlan
from ldpnet.arrays import AgentName, Floats, Ints
from ldpnet.data.gradients import Combine
from ldpnet.data.streams import Arrivals
from ldpnet.models.base import Model
from ldpnet.options import PerAgent, Positive, per_agent
from ldpnet.records import Records
from ldpnet.schedules import PowerLaw, Schedule, ScheduleOptions

EPSILON_PER_COORDINATE = 2.5
LARGEST_EPSILON = 100.0
HYBRID_THRESHOLD = math.log(
    (-5 + 2 * math.cbrt(6353 - 405 * math.sqrt(241)) + 2 * math.cbrt(6353 + 405 * math.sqrt(241))) / 27
)
UNIFORMS = 3


def sampled_coordinates(epsilon: float, dimension: int) -> int:
    return max(1, min(dimension, int(epsilon / EPSILON_PER_COORDINATE)))


def _distinct(uniform: Floats, dimension: int) -> Ints:
    """As many different coordinates as each row has draws, by Floyd's method."""
    chosen = np.empty(uniform.shape, np.int64)
    for place, last in enumerate(range(dimension - uniform.shape[1], dimension)):
        pick = (uniform[:, place] * (last + 1)).astype(np.int64)
        chosen[:, place] = np.where((chosen[:, :place] == pick[:, None]).any(axis=1), last, pick)
    return chosen


@dataclass(frozen=True, kw_only=True)
class LocalMechanism(Quantizer, EpsilonTargets):
    """Each use of a record costs `epsilon`. Its gradient is cut to ±`limit` in every coordinate; then
    k = max(1, ⌊ε/2.5⌋) random coordinates are perturbed with ε/k each. The grid only saves bits."""

    protect: Literal["gradient"] = "gradient"
    epsilon: PerAgent[Annotated[float, Gt(0), Le(LARGEST_EPSILON)]] = 1.0
    limit: Positive = 1.0
    grid: ScheduleOptions = field(default_factory=lambda: ScheduleOptions(0.01))

    limits_records: ClassVar[bool] = True

    def noises(self, names: list[AgentName], model: Model, arrivals: Sequence[Arrivals]) -> list[Schedule]:
        return [PowerLaw(1 / epsilon) for epsilon in per_agent(self.epsilon, names, "mechanism.epsilon")]

    def with_scales(self, initials: list[float]) -> Self:
        return replace(self, epsilon=[1 / initial for initial in initials])

    def epsilon_per_use(self, plan: AgentPlan) -> float:
        return 1 / plan.timetable.scale.initial

    def combiner(self, plan: AgentPlan) -> Combine:
        epsilon = self.epsilon_per_use(plan)
        coordinates = sampled_coordinates(epsilon, len(plan.start))
        current, calls = -1, count()

        def combine(theta: Floats, records: Records, weights: Floats, t: int) -> Floats:
            nonlocal current, calls
            if t != current:
                current, calls = t, count()
            shape = 1 + UNIFORMS, len(records), coordinates
            uniform = plan.key.uniform(plan.index, f"local {next(calls)}", t, shape)
            return self.weighted_sum(plan.model.clipped_gradients(theta, records), weights, epsilon, uniform)

        return combine

    def perturb(self, t: Floats, epsilon: float, uniform: Floats) -> Floats:
        """An unbiased estimate of t, from three arrays of draws on [0, 1)."""
        raise NotImplementedError

    def likelihood(self, t: Floats, epsilon: float, output: Floats) -> Floats:
        """The density of `perturb` at `output`, or its mass there."""
        raise NotImplementedError

    def weighted_sum(self, gradients: Floats, weights: Floats, epsilon: float, uniform: Floats) -> Floats:
        """Of the records' perturbed `gradients`. `uniform` is [1 + UNIFORMS, record, k]."""
        dimension, k = gradients.shape[1], uniform.shape[2]
        chosen = _distinct(uniform[0], dimension)
        t = np.clip(np.nan_to_num(np.take_along_axis(gradients, chosen, axis=1) / self.limit), -1, 1)
        outputs = self.perturb(t, epsilon / k, uniform[1:]) * weights[:, None]
        return np.asarray(
            np.bincount(chosen.ravel(), outputs.ravel(), dimension) * (self.limit * dimension / k)
        )


def _duchi(t: Floats, epsilon: float, uniform: Floats) -> Floats:
    bias = math.tanh(epsilon / 2)
    return np.where(uniform[0] < (1 + t * bias) / 2, 1 / bias, -1 / bias)


@dataclass(frozen=True, kw_only=True)
class Duchi(LocalMechanism):
    """±B with B = (e^ε + 1)/(e^ε - 1), positive with probability 1/2 + t/(2B)."""

    proof: ClassVar[Proof] = PrivateRecords()

    def perturb(self, t: Floats, epsilon: float, uniform: Floats) -> Floats:
        return _duchi(t, epsilon, uniform)

    def likelihood(self, t: Floats, epsilon: float, output: Floats) -> Floats:
        return np.asarray((1 + np.sign(output) * t * math.tanh(epsilon / 2)) / 2)


@dataclass(frozen=True, kw_only=True)
class Piecewise(LocalMechanism):
    """On [-C, C] with C = (h + 1)/(h - 1); a piece of length C - 1 around t is e^ε times as likely."""

    proof: ClassVar[Proof] = PrivateRecords()

    def _piece(self, t: Floats, epsilon: float) -> tuple[float, Floats, float]:
        """C, where the likely piece starts, and its probability."""
        reach = 1 / math.tanh(epsilon / 4)
        return reach, (reach + 1) * t / 2 - (reach - 1) / 2, 1 / (1 + math.exp(-epsilon / 2))

    def perturb(self, t: Floats, epsilon: float, uniform: Floats) -> Floats:
        reach, low, chance = self._piece(t, epsilon)
        outside = uniform[1] * (reach + 1) - reach
        outside += (outside >= low) * (reach - 1)
        return np.asarray(np.where(uniform[0] < chance, low + uniform[1] * (reach - 1), outside))

    def likelihood(self, t: Floats, epsilon: float, output: Floats) -> Floats:
        reach, low, chance = self._piece(t, epsilon)
        inside = (output >= low) & (output < low + reach - 1)
        return np.where(inside, chance / (reach - 1), (1 - chance) / (reach + 1))


@dataclass(frozen=True, kw_only=True)
class Hybrid(Piecewise):
    """`piecewise` with probability 1 - 1/h if ε > 0.61, and `duchi` otherwise."""

    proof: ClassVar[Proof] = PrivateRecords()

    def _share(self, epsilon: float) -> float:
        return -math.expm1(-epsilon / 2) if epsilon > HYBRID_THRESHOLD else 0.0

    def perturb(self, t: Floats, epsilon: float, uniform: Floats) -> Floats:
        both = super().perturb(t, epsilon, uniform), _duchi(t, epsilon, uniform)
        return np.where(uniform[2] < self._share(epsilon), *both)

    def likelihood(self, t: Floats, epsilon: float, output: Floats) -> Floats:
        share, atom = self._share(epsilon), np.abs(output) == 1 / math.tanh(epsilon / 2)
        masses = (1 - share) * Duchi().likelihood(t, epsilon, output)
        return np.where(atom, masses, share * super().likelihood(t, epsilon, output))


@dataclass(frozen=True, kw_only=True)
class Staircase(LocalMechanism):
    """Additive noise, flat on [-m, m] with m = 2/(1 + h), that falls by b at every further step of 2."""

    proof: ClassVar[Proof] = PrivateRecords()

    def _middle(self, epsilon: float) -> float:
        return 2 / (1 + math.exp(epsilon / 2))

    def _height(self, epsilon: float) -> float:
        return 1 / (2 * self._middle(epsilon) + 4 / math.expm1(epsilon))

    def perturb(self, t: Floats, epsilon: float, uniform: Floats) -> Floats:
        middle, place = self._middle(epsilon), 2 * uniform[1] - 1
        steps = np.floor(-np.log1p(-uniform[2]) / epsilon)
        far = np.copysign(middle + 2 * steps + 2 * np.abs(place), place)
        return np.asarray(t + np.where(uniform[0] < 2 * middle * self._height(epsilon), middle * place, far))

    def likelihood(self, t: Floats, epsilon: float, output: Floats) -> Floats:
        steps = np.maximum(0, np.ceil((np.abs(output - t) - self._middle(epsilon)) / 2))
        return np.asarray(self._height(epsilon) * np.exp(-epsilon * steps))


@dataclass(frozen=True, kw_only=True)
class Scdf(Staircase):
    """Soria-Comas and Domingo-Ferrer: the same stairs, with m = 2 (1 - b - ε b)/(ε (1 - b))."""

    proof: ClassVar[Proof] = PrivateRecords()

    def _middle(self, epsilon: float) -> float:
        return 2 / epsilon - 2 / math.expm1(epsilon)
