"""Worst-case adjacent streams for the audit, built from the bounds alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ldpnet.agents.plan import AgentPlan
from ldpnet.agents.sources import Sources
from ldpnet.arrays import Flags, Floats
from ldpnet.records import Records, RowBounds

FAR = 1e3
CANDIDATES = 32


def extreme_records(plan: AgentPlan, bounds: RowBounds, norm: int) -> Records:
    """Two allowed records whose gradients lie as far apart as we know how to put them."""
    model, limits = plan.model, bounds.tightened()
    # As few coordinates as reach the limit: that is longest in both norms.
    size = min(limits.box, FAR)
    reach = min(bounds.features, limits.l1 / size, bounds.features if norm == 1 else (limits.l2 / size) ** 2)
    row = np.zeros(bounds.features)
    row[: math.ceil(reach - 1e-9)] = size
    row = bounds.enforce(row[None])[0]
    if model.task == "unlabelled":
        return Records(np.array([row, -row]), np.zeros(2))
    labels = np.array([FAR, -FAR] if model.task == "regression" else [0, 1])
    return Records(model.prepare(np.array([row, row])), labels)


def replaced_weights(plan: AgentPlan, rounds: int, records: int) -> Floats:
    """[round, candidate]: the share that so many `records` have in each gradient, given the actual draws.

    The first candidate has the largest steps for its grid or noise. The others are in other places of the
    stream: signs can cancel, so that on the messages only a trial shows which is worst.
    """
    arrivals, batch = plan.arrivals, plan.algorithm.gradient == "batch"
    if arrivals.mode == "poisson":
        return np.full((rounds, CANDIDATES), 1 / arrivals.expected_batch)
    counts = arrivals.counts(0, rounds)
    sizes = np.maximum(counts if batch else counts.cumsum(), 1)
    schedule = plan.timetable.scale
    exposure = (1 if plan.noise else plan.step.values(0, rounds)) / (sizes * schedule.values(0, rounds))
    if not plan.noise:
        exposure[max(1, rounds - 4) :] = 0  # The last gradients have hardly reached the wire.
    exposure = exposure if batch else exposure[::-1].cumsum()[::-1]
    drawn = np.zeros((rounds, CANDIDATES), np.int64)
    if arrivals.mode == "resample":
        draws, when = arrivals.draws(0, rounds), np.repeat(np.arange(rounds), counts)
        ranked = np.argsort(-np.bincount(draws, exposure[when]))
        for candidate, rank in enumerate(_ranks(len(ranked))):
            chosen = np.roll(ranked, -rank)[:records]
            drawn[:, candidate] = np.bincount(when[np.isin(draws, chosen)], minlength=rounds)
    else:
        ranked = np.argsort(-exposure, kind="stable")
        for candidate, rank in enumerate(_ranks(rounds)):
            order = np.roll(ranked, -rank)
            drawn[order, candidate] = np.diff(np.minimum(counts[order].cumsum(), records), prepend=0)
    return np.asarray((drawn if batch else drawn.cumsum(axis=0)) / sizes[:, None])


def _ranks(count: int) -> list[int]:
    """Of the candidates: all of the first few, and then ever fewer."""
    spread = np.geomspace(1, count, CANDIDATES).astype(int) - 1
    return [min(count - 1, max(place, rank)) for place, rank in enumerate(spread.tolist())]


@dataclass(frozen=True)
class Mixture:
    """The first stream has the first record of a pair in the share `balance`, and otherwise the second.
    `weights` are the shares of those that are replaced, by agent and round. Each has a last axis of runs,
    or of 1.

    Equal shares keep θ where the two differ most, and for `mean` on a grid point, where rounding hides least.
    """

    weights: Sequence[Floats]
    balance: Floats


class AdjacentSources(Sources):
    """The agents' gradients when the replaced records equal `pair`[`side`].

    After a call, `parts` has for each busy agent its gradient without the replaced records, and what one unit
    of them adds on either side. Under Poisson sampling each run draws how many units are in its batch.
    """

    def __init__(
        self, plans: Sequence[AgentPlan], pair: Records, side: int, mixture: Mixture, people: int
    ) -> None:
        super().__init__(plans)
        self.parts: dict[int, tuple[Floats, Floats, Floats]] = {}
        self._records = pair[:1], pair[1:]
        self._mixture = mixture
        self._side = side
        self._people = people
        self._rng = plans[0].key.generator(0, "batches")

    def __call__(self, points: Floats, t: int, idle: Flags | None, l2: float) -> Floats:
        gradients, self.parts = np.zeros(points.shape), {}
        for row in self._busy(idle):
            plan, theta, weight = self._plans[row], points[:, row], self._mixture.weights[row][t, :, None]
            first, second = (plan.model.gradient(theta, record, np.ones(1)) for record in self._records)
            share = np.maximum(self._mixture.balance[:, None] - weight, 0)
            common = share * first + (1 - weight - share) * second + l2 * theta
            self.parts[row] = common, weight * first, weight * second
            units = 1
            if plan.arrivals.mode == "poisson":
                units = self._rng.binomial(self._people, plan.arrivals.rate, (len(theta), 1))  # type: ignore[assignment]
            gradients[:, row] = common + units * self.parts[row][1 + self._side]
        return gradients

    def read(self, row: int, t: int) -> bool:
        return True
