"""Where a stack's gradients come from."""

from collections.abc import Callable, Sequence
from itertools import count

import numpy as np

from ldpnet.agents.local import UNIFORMS, LocalMechanism, sampled_coordinates
from ldpnet.agents.plan import Plan
from ldpnet.arrays import Floats
from ldpnet.data.gradients import Combine, LocalGradient
from ldpnet.data.sensor import Sensor
from ldpnet.models.base import LeastSquares, LinearModel, Logistic, Mean
from ldpnet.records import Records, shrink_factors

# Stacking copies the shards, and pays only where each is small.
STACKED_NUMBERS = 50_000_000
GradientSource = Callable[[Floats, int], Floats]


def gradient_source(plan: Plan) -> LocalGradient:
    combine = _perturbing(plan, plan.mechanism) if isinstance(plan.mechanism, LocalMechanism) else None
    return LocalGradient(plan.model, plan.shard, plan.arrivals, plan.algorithm.gradient, combine)


def _perturbing(plan: Plan, mechanism: LocalMechanism) -> Combine:
    epsilon = 1 / plan.deviations(0, 1).item()
    coordinates = sampled_coordinates(epsilon, len(plan.start))
    current, calls = -1, count()

    def combine(theta: Floats, records: Records, weights: Floats, t: int) -> Floats:
        nonlocal current, calls
        if t != current:
            current, calls = t, count()
        uniform = plan.key.uniform(
            plan.index, f"local {next(calls)}", t, (1 + UNIFORMS, len(records), coordinates)
        )
        return mechanism.weighted_sum(plan.model.clipped_gradients(theta, records), weights, epsilon, uniform)

    return combine


class Together:
    """The gradients of many agents in a few array operations, with the very sums that each has alone."""

    def __call__(self, points: Floats, t: int) -> Floats:
        raise NotImplementedError


class _WholeShards(Together):
    """A linear model on shards that are there from the start. A stacked `matmul` makes each agent's own
    call."""

    def __init__(self, model: LinearModel, shards: list[Records]) -> None:
        self._model = model
        sizes = np.array([len(shard) for shard in shards])
        self._groups = []
        for size in np.unique(sizes).tolist():
            rows = np.flatnonzero(sizes == size)
            features = np.array([shards[row].features for row in rows])
            targets = np.array([[shards[row].targets] for row in rows])
            norms = np.array([[shards[row].row_norms(model.clip_norm)] for row in rows])
            self._groups.append(
                (slice(None) if len(rows) == len(shards) else rows, features, targets, norms, 1 / size)
            )

    def __call__(self, points: Floats, t: int) -> Floats:
        model, gradients = self._model, np.empty_like(points)
        for rows, features, targets, norms, weight in self._groups:
            residuals = model.residuals(points[rows, None] @ features.swapaxes(1, 2), targets)
            if model.clip is not None:
                residuals *= shrink_factors(np.abs(residuals) * norms, model.clip)
            residuals *= weight
            gradients[rows] = (residuals @ features)[:, 0]
        return gradients + model.l2 * points if model.l2 else gradients


class _SensorMeans(Together):
    """The mean model's gradient is θ less the running mean of the readings."""

    def __init__(self, plans: Sequence[Plan]) -> None:
        self._l2, self._arrivals = plans[0].model.l2, plans[0].arrivals
        self._blocks = [
            plan.shard.block_sums(plan.arrivals) for plan in plans if isinstance(plan.shard, Sensor)
        ]
        self._totals = np.zeros((1, len(plans), len(plans[0].start)))
        self._next = 0

    def __call__(self, points: Floats, t: int) -> Floats:
        while t >= self._next:
            sums = np.stack([next(blocks) for blocks in self._blocks], axis=1)
            sums[0] += self._totals[-1]
            self._totals, self._next = sums.cumsum(axis=0), self._next + len(sums)
        gradients: Floats = points - self._totals[t - self._next] / self._arrivals.received(t + 1)
        return gradients + self._l2 * points if self._l2 else gradients


def together(plans: Sequence[Plan]) -> Together | None:
    """None unless the agents' gradients have one of the simple forms."""
    first = plans[0]
    if first.algorithm.reveals_losses:
        return None
    model, shards = first.model, [plan.shard for plan in plans if isinstance(plan.shard, Records)]
    if (
        first.algorithm.gradient != "history"
        or first.arrivals.mode != "once"
        or isinstance(first.mechanism, LocalMechanism)
    ):
        return None
    if type(model) is Mean and model.clip is None and isinstance(first.shard, Sensor):
        return _SensorMeans(plans) if len(plans) > 1 and first.arrivals.per_round else None
    whole = len(shards) == len(plans) > 1 and all(
        plan.arrivals.received(1) == plan.arrivals.size for plan in plans
    )
    if whole and isinstance(model, LinearModel) and type(model) in (Logistic, LeastSquares):
        return (
            _WholeShards(model, shards)
            if sum(shard.features.size for shard in shards) < STACKED_NUMBERS
            else None
        )
    return None
