"""Confidence limits on a guess between two streams, and what they imply for δ and ε.

A point is an upper limit on a guess's false positives and a lower limit on its true positives. Under
(ε, δ), every guess has true positives ≤ e^ε × false positives + δ. Each limit fails with probability `level`.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from ldpnet.accounting.guarantee import Adjacency
from ldpnet.accounting.tally import Tally
from ldpnet.arrays import Flags, Floats
from ldpnet.store.studies import Claim

Point = tuple[float, float]
CURVE_EPSILONS = np.geomspace(0.01, 16, 65)


def bernstein_margin(samples: Floats, level: float, span: float = 1.0) -> float:
    """The empirical Bernstein margin for the mean of values in a range of length `span`."""
    n, log_odds = len(samples), math.log(2 / level)
    return math.sqrt(2 * samples.var(ddof=1) * log_odds / n) + 7 * span * log_odds / (3 * (n - 1))


def lower_limit(samples: Floats, level: float, span: float = 1.0) -> float:
    return max(0.0, float(samples.mean()) - bernstein_margin(samples, level, span))


def least_chance(hits: Flags, level: float) -> float:
    """The Clopper-Pearson lower limit."""
    count = int(hits.sum())
    return float(special.betaincinv(count, len(hits) - count + 1, level)) if count else 0.0


def point_of(wrong: Flags, right: Flags, level: float) -> Point:
    """From the runs in which the guess named a stream: on the other one, and on that one. Two limits."""
    return 1 - least_chance(~wrong, level), least_chance(right, level)


def least_delta(points: Sequence[Point], epsilon: float = 0.0) -> float:
    odds = math.exp(min(epsilon, 700))
    return max([0.0, *(true - odds * false for false, true in _with_opposites(points))])


def least_epsilon(points: Sequence[Point], delta: float) -> float:
    return math.log(max([1.0, *((true - delta) / false for false, true in _with_opposites(points))]))


def _with_opposites(points: Sequence[Point]) -> list[Point]:
    """The opposite guess names the other stream, and rests on the same two limits."""
    return [*points, *((1 - true, 1 - false) for false, true in points)]


def crossed_claims(lower: float, points: Sequence[Point], tally: Tally, adjacency: Adjacency) -> list[Claim]:
    """What the points, and a `lower` limit on δ, contradict. The streams differ by a replacement, so they do
    not test what is stated for adding or removing."""
    crossed: list[Claim] = []
    loss = tally.loss()
    if lower > loss.delta:
        crossed.append("delta")
    states_epsilon = adjacency == "replace" and loss.epsilon is not None
    if states_epsilon and least_epsilon(points, loss.epsilon_delta or 0.0) > (loss.epsilon or 0.0):
        crossed.append("epsilon")
    if curve := tally.curves().get("replace"):
        measured = np.array([least_delta(points, epsilon) for epsilon in CURVE_EPSILONS])
        if (measured > curve(CURVE_EPSILONS)).any():
            crossed.append("curve")
    return crossed
