"""A curve δ(ε) as a short list of certified points, and all that follows from such a list."""

import math
from collections.abc import Callable, Iterable
from decimal import ROUND_CEILING, Context
from itertools import pairwise
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le, Lt, MaxLen

from ldpnet.arrays import Floats

Point = tuple[Annotated[float, Ge(0), Lt(math.inf)], Annotated[float, Ge(0), Le(1)]]
# (ε, δ), with ε rising and δ never rising.
Points = Annotated[tuple[Point, ...], MaxLen(1000)]

STEPS = 64
# Powers of two, so that a narrow curve has a point wherever a wider one does. e^512 is still a float.
REACHES = np.array([2.0**power for power in range(-12, 10)])
FLOAT_ERROR = 1e-6
UPWARDS = Context(prec=4, rounding=ROUND_CEILING)


def _rounded_up(epsilons: Floats, deltas: Floats) -> Points:
    rounded = (float(UPWARDS.create_decimal(repr(delta))) for delta in deltas.tolist())
    return in_order(zip(epsilons.tolist(), rounded, strict=True))


def in_order(points: Iterable[Point]) -> Points:
    """A δ also holds at every larger ε. The list ends at its least δ, and is empty if that is 1."""
    kept: list[Point] = []
    for epsilon, delta in sorted(points):
        if epsilon < math.inf and (not kept or epsilon > kept[-1][0]):
            kept.append((float(epsilon), min(float(delta), kept[-1][1] if kept else 1.0)))
    while len(kept) > 1 and kept[-1][1] == kept[-2][1]:
        kept.pop()
    return tuple(kept) if kept and kept[-1][1] < 1 else ()


def is_in_order(points: Points) -> bool:
    return all(left[0] < right[0] and left[1] >= right[1] for left, right in pairwise(points))


def sampled(curve: Callable[[Floats], Floats], least: float) -> Points:
    """At even steps, until δ levels off or falls to `least`. Below that, a δ may be mere underflow."""

    def bounded(epsilons: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.clip(np.nan_to_num(curve(epsilons) * (1 + FLOAT_ERROR), nan=1.0), least, 1.0)

    coarse = bounded(REACHES)
    epsilons = np.linspace(0, REACHES[np.argmax(coarse <= 1.01 * coarse.min())], STEPS + 1)
    return _rounded_up(epsilons, bounded(epsilons))


def delta_at(points: Points, epsilons: Floats) -> Floats:
    """The true δ is convex in e^ε, so it lies under the chords in e^ε. It need not lie under those in ε.

    Before the first point (ε₁, δ₁), δ ≤ 1 - (1 - δ₁)(1 + e^ε)/(1 + e^ε₁), as for randomized response.
    """
    knots, deltas = np.array(points).T
    left = np.maximum(np.searchsorted(knots, epsilons, side="right") - 1, 0)
    right, inside = np.minimum(left + 1, len(knots) - 1), np.clip(epsilons, knots[0], knots[-1])
    span = np.expm1(knots[left] - knots[right])
    share = np.divide(np.expm1(inside - knots[right]), span, out=np.ones(len(span)), where=span < 0)
    chords = share * deltas[left] + (1 - share) * deltas[right]
    lost = -np.expm1(np.minimum(np.logaddexp(0, epsilons) - np.logaddexp(0, knots[0]), 0))
    return np.asarray(chords + lost * (1 - deltas[0]))


def worst(curves: Iterable[Points]) -> Points:
    """What holds for each of these, at the ε of the one that reaches furthest."""
    distinct = list(dict.fromkeys(curves))
    if not all(distinct):
        return ()
    if len(distinct) == 1:
        return distinct[0]
    epsilons = np.array(max(distinct, key=lambda points: points[-1][0]))[:, 0]
    return _rounded_up(epsilons, np.max([delta_at(points, epsilons) for points in distinct], axis=0))


def most_true_positives(points: Points, false_positives: Floats) -> Floats:
    """Each point gives TPR ≤ e^ε FPR + δ, and with the two guesses swapped 1 - FPR ≤ e^ε (1 - TPR) + δ."""
    most = np.ones(len(false_positives))
    with np.errstate(divide="ignore", over="ignore"):
        for epsilon, delta in points:
            most = np.minimum(most, np.exp(epsilon + np.log(false_positives)) + delta)
            most = np.minimum(most, 1 - math.exp(-epsilon) * (1 - false_positives - delta))
    return most


def least_delta(guesses: Iterable[tuple[float, float]], epsilons: Floats) -> Floats:
    """The δ(ε) that is needed to allow these guesses, each of which is a pair (FPR, TPR)."""
    least = np.zeros(len(epsilons))
    with np.errstate(divide="ignore", over="ignore"):
        for false, true in guesses:
            for wrong, right in ((false, true), (1 - true, 1 - false)):
                least = np.maximum(least, right - np.exp(epsilons + np.log(wrong)))
    return least
