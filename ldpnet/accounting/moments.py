"""The moments accountant for Gaussian noise on Poisson batches (Abadi et al. 2016, arXiv 1607.00133).

Its adjacency is adding or removing one record, and its moments α(l) add up over rounds.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from ldpnet.arrays import Array, Floats

ORDERS = np.array([*range(1, 256), 383, 511, 767, 1023])
LADDER = 1.002


@lru_cache(maxsize=4096)
def step_moments(rate: float, multiplier: float) -> Floats:
    """α(l) = ln Σ_k C(a, k) (1 - q)^(a - k) q^k exp(k (k - 1)/(2σ²)), with a = l + 1.

    q is the sampling `rate` and σ the noise `multiplier`.
    """
    starts, draws, log_chances = _binomials(rate)
    exponents = log_chances + draws * (draws - 1) / (2 * min(multiplier, 1e100) ** 2)
    largest = np.maximum.reduceat(exponents, starts)
    sums = np.add.reduceat(np.exp(exponents - np.repeat(largest, ORDERS + 2)), starts)
    # The margin covers rounding in the logarithm, which would otherwise add up over millions of rounds.
    return np.asarray(np.maximum(largest + np.log(sums), 0) + 1e-15 * ORDERS)


@lru_cache(maxsize=8)
def _binomials(rate: float) -> tuple[np.ndarray, Floats, Floats]:
    sizes = np.repeat(ORDERS + 1, ORDERS + 2)
    starts = np.cumsum(ORDERS + 2) - (ORDERS + 2)
    draws = np.arange(len(sizes)) - np.repeat(starts, ORDERS + 2).astype(float)
    log_ways = np.log(special.comb(sizes, draws))
    return starts, draws, log_ways + special.xlog1py(sizes - draws, -rate) + special.xlogy(draws, rate)


def moments(rate: float, multiplier: float, rounds: int, others: Floats) -> Floats:
    """The moments of `rounds` at one `multiplier` and of the `others`, which are rounded down to a ladder."""
    if not others.min(initial=multiplier) > 1e-100:
        return np.full(len(ORDERS), np.inf)
    alpha = rounds * step_moments(rate, multiplier)
    if not len(others):
        return alpha
    rungs, counts = np.unique(np.floor(np.log(others) / math.log(LADDER) - 1e-9), return_counts=True)
    return np.asarray(alpha + counts @ [step_moments(rate, LADDER**rung) for rung in rungs.tolist()])


def log_tail(alpha: Floats, orders: Array = ORDERS) -> Floats:
    """δ(ε) ≤ exp(this - l ε) for every order l."""
    return np.asarray(alpha + orders * np.log(orders / (orders + 1)) - np.log(orders + 1))


def moments_epsilon(alpha: Floats, delta: float, changes: int = 1) -> float:
    """ε at `delta` for data sets that are `changes` additions or removals apart.

    By group privacy, (e, d) for one change gives (n e, n exp((n - 1) e) d) for n.
    """
    usable = changes <= ORDERS
    each = (log_tail(alpha)[usable] + math.log(changes / delta)) / (ORDERS[usable] - changes + 1)
    return changes * max(0.0, float(each.min(initial=math.inf)))


def moments_delta(alpha: Floats, changes: int = 1) -> float:
    """An uncapped bound on total variation: the tail bound at ε = 0, or Pinsker's with KL ≤ α(1)."""
    return changes * min(float(np.exp(min(700.0, log_tail(alpha).min()))), math.sqrt(alpha[0] / 2))


def moments_curve(alpha: Floats, epsilons: Floats, changes: int) -> Floats:
    """δ at each ε: the inverse of `moments_epsilon`."""
    usable = changes <= ORDERS
    exponents = log_tail(alpha)[usable] - np.multiply.outer(epsilons / changes, ORDERS[usable] - changes + 1)
    return np.asarray(changes * np.exp(exponents.min(axis=-1, initial=0)))
