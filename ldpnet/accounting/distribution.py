"""The privacy loss distribution of many rounds on Poisson batches (Koskela et al., arXiv 1906.03049).

The rounds' losses add up, and δ(ε) = E max(0, 1 - exp(ε - loss)). An FFT gives that nearly exactly.
Chernoff's bound on the same atoms takes over where the FFT's round-off or its grid would be too coarse.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ldpnet.accounting.moments import log_tail
from ldpnet.accounting.sampled_round import ORDERS, Atoms, Sampling, atoms_of
from ldpnet.arrays import Array, Floats

# Pairs of a noise multiplier and its number of rounds.
Rounds = tuple[tuple[float, int], ...]

REPLACING, REMOVING, ADDING = range(3)
MOST_POINTS = 1 << 15
WIDEST_LOSS = 512
# What each round's transform can add to δ: 15 passes of 4 ulps in a frequency, and the weights of all
# frequencies in δ sum to less than 12.
ROUND_OFF = 1e-13


@dataclass(frozen=True, eq=False)
class Distribution:
    """For each pair, the `moments` of the total loss, and δ at the `epsilons` of the FFT, if it applies.

    The moments leave out an infinite loss, whose chance is at most `exposed`.
    """

    moments: Floats
    exposed: float
    epsilons: Floats
    deltas: Floats

    def delta(self, pair: int, epsilons: Floats) -> Floats:
        exponents = log_tail(self.moments[pair], ORDERS) - np.multiply.outer(epsilons, ORDERS)
        chernoff = np.exp(np.minimum(exponents.min(axis=-1), 0)) + self.exposed
        # δ is convex in exp(ε), so its chords lie above it.
        odds = np.expm1(np.minimum(epsilons, self.epsilons[-1]))
        return np.asarray(np.minimum(chernoff, np.interp(odds, np.expm1(self.epsilons), self.deltas[pair])))

    def epsilon(self, pair: int, delta: float) -> float:
        if delta <= self.exposed:
            return math.inf
        each = (log_tail(self.moments[pair], ORDERS) - math.log(delta - self.exposed)) / ORDERS
        chernoff, deltas = max(0.0, float(each.min())), self.deltas[pair]
        if deltas[-1] > delta:
            return chernoff
        if deltas[0] <= delta:
            return 0.0
        met = int(np.argmax(deltas <= delta))
        around = [met, met - 1]
        return min(chernoff, math.log1p(np.interp(delta, deltas[around], np.expm1(self.epsilons[around]))))


def compose(sampling: Sampling, rounds: Rounds, overflow: float) -> Distribution:
    """The FFT's window is so wide that the total loss passes it with a chance of at most `overflow`."""
    atoms = [atoms_of(sampling, multiplier) for multiplier, _ in rounds]
    moments = np.sum([count * own.moments for own, (_, count) in zip(atoms, rounds, strict=True)], axis=0)
    total = sum(count for _, count in rounds)
    exposed = total * sampling.exposed
    if (grid := _grid(atoms[-1], moments, total, overflow)) is None:
        return Distribution(moments, exposed, np.zeros(1), np.ones((3, 1)))
    spacing, points = grid
    logs = _log_spectrum(sampling, rounds, spacing, points)
    chances = np.fft.irfft(np.exp(logs, out=np.zeros_like(logs), where=logs.real > -60))
    # From the top down, in sums of positive terms: the chance of each loss or more, and then δ.
    epsilons: Floats = spacing * np.arange(points // 2, dtype=float)
    tails = np.maximum(chances[:, points // 2 : 0 : -1], 0).cumsum(axis=1)
    odds = np.exp(epsilons)
    deltas = (tails / odds[::-1]).cumsum(axis=1)[:, ::-1] * (odds * -math.expm1(-spacing) * (1 + 1e-10))
    return Distribution(moments, exposed, epsilons, deltas + (exposed + overflow + (total + 1) * ROUND_OFF))


def _grid(loudest: Atoms, moments: Floats, rounds: int, overflow: float) -> tuple[float, int] | None:
    """The spacing and the number of points, or None if there are too few for these rounds.

    The spacing is a power of two that more rounds never make finer, so they never lower δ.
    """

    def reach(moments: Floats) -> float:
        return float(((moments - math.log(overflow)) / ORDERS).min(axis=1).max())

    spacing = 2.0 ** math.floor(math.log2(max(loudest.deviation / 6, reach(loudest.moments) / 2048)))
    while spacing <= 1:
        # By Hoeffding's lemma, moving each round's atoms onto the grid adds at most this to the moments.
        needed = reach(moments + rounds * spacing**2 / 8 * ORDERS * (ORDERS + 1))
        points = 2 ** math.ceil(math.log2(max(2, 2 * needed / spacing)))
        if points <= MOST_POINTS:
            return (spacing, points) if spacing * points <= 2 * WIDEST_LOSS else None
        spacing *= 2
    return None


@lru_cache(maxsize=64)
def _log_spectrum(sampling: Sampling, rounds: Rounds, spacing: float, points: int) -> Array:
    """Split at powers of two, so that under decaying noise the earlier rounds' sums are found again."""
    if len(rounds) > 1:
        cut = 2 ** math.floor(math.log2(len(rounds) - 1))
        earlier, later = (
            _log_spectrum(sampling, own, spacing, points) for own in (rounds[:cut], rounds[cut:])
        )
        return np.asarray(earlier + later)
    ((multiplier, count),) = rounds
    return count * _round_log_spectrum(sampling, multiplier, spacing, points)


@lru_cache(maxsize=32)
def _round_log_spectrum(sampling: Sampling, multiplier: float, spacing: float, points: int) -> Array:
    spectrum = np.fft.rfft(atoms_of(sampling, multiplier).on_circle(spacing, points))
    return np.asarray(np.log(np.abs(spectrum) + 1e-300) + 1j * np.angle(spectrum))
