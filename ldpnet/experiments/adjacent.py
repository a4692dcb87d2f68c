"""Worst-case adjacent streams for the audit, built from the bounds alone."""

import math

import numpy as np

from ldpnet.agents.plan import Plan
from ldpnet.arrays import Floats
from ldpnet.models.base import LeastSquares, Mean
from ldpnet.records import Records, RowBounds

FAR = 1e3


def extreme_records(plan: Plan, bounds: RowBounds, norm: int) -> Records:
    """Two allowed records whose gradients lie as far apart as we know how to put them."""
    model, limits = plan.model, bounds.tightened()
    # As few coordinates as reach the limit: that is longest in both norms.
    size = min(limits.box, FAR)
    reach = min(bounds.features, limits.l1 / size, bounds.features if norm == 1 else (limits.l2 / size) ** 2)
    row = np.zeros(bounds.features)
    row[: math.ceil(reach - 1e-9)] = size
    row = bounds.enforce(row[None])[0]
    if isinstance(model, Mean):
        return Records(np.array([row, -row]), np.zeros(2))
    labels = np.array([FAR, -FAR] if isinstance(model, LeastSquares) else [0, 1])
    return Records(model.prepare(np.array([row, row])), labels)


def replaced_weights(plan: Plan, rounds: int, records: int) -> Floats:
    """The share that the most exposed `records` have in each round's gradient, given the actual draws."""
    arrivals, batch = plan.arrivals, plan.algorithm.gradient == "batch"
    if arrivals.mode == "poisson":
        return np.full(rounds, 1 / arrivals.expected_batch)
    counts = arrivals.counts(0, rounds)
    sizes = np.maximum(counts if batch else counts.cumsum(), 1)
    schedule = plan.noise or plan.grid
    assert schedule is not None
    exposure = (1 if plan.noise else plan.step.values(0, rounds)) / (sizes * schedule.values(0, rounds))
    if not plan.noise:
        exposure[max(1, rounds - 4) :] = 0  # The last gradients have hardly reached the wire.
    exposure = exposure if batch else exposure[::-1].cumsum()[::-1]
    if arrivals.mode == "resample":
        draws, when = arrivals.draws(0, rounds), np.repeat(np.arange(rounds), counts)
        chosen = np.argsort(-np.bincount(draws, exposure[when]))[:records]
        drawn = np.bincount(when[np.isin(draws, chosen)], minlength=rounds)
    else:
        order = np.argsort(-exposure, kind="stable")
        drawn = np.zeros(rounds, np.int64)
        drawn[order] = np.diff(np.minimum(counts[order].cumsum(), records), prepend=0)
    return np.asarray((drawn if batch else drawn.cumsum()) / sizes)


class AdjacentGradient:
    """An agent's gradient when the replaced records equal `pair`[`side`].

    All other records are the two of the pair in equal shares, which keeps θ where they differ most.
    With noise on the gradient, each call adds to `parts` the gradient without the replaced records, and what
    one unit of them adds on either side. Under Poisson sampling each run draws how many units are in its
    batch.
    """

    def __init__(
        self, plan: Plan, pair: Records, weights: Floats, side: int, people: int, rng: np.random.Generator
    ) -> None:
        self._plan = plan
        self._records = pair[:1], pair[1:]
        self._weights = weights
        self.parts: list[tuple[Floats, Floats, Floats]] = []
        self._side = side
        self._people = people
        self._rng = rng

    def __call__(self, theta: Floats, t: int) -> Floats:
        model, weight, arrivals = self._plan.model, self._weights[t], self._plan.arrivals
        first, second = (model.gradient(theta, record, np.ones(1)) for record in self._records)
        options = weight * first, weight * second
        common = (1 - weight) / 2 * (first + second) + model.l2 * theta
        if self._plan.noise:
            self.parts.append((common, *options))
        units = (
            self._rng.binomial(self._people, arrivals.rate, (len(theta), 1))
            if arrivals.mode == "poisson"
            else 1
        )
        return np.asarray(common + units * options[self._side])
