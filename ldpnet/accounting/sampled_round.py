"""The privacy loss of one round of Gaussian noise on a Poisson batch, as atoms that overstate it.

In units of the noise, M± is a standard normal shifted by ±j/multiplier, where j ~ Binomial(records, rate).
The worst pairs are (M+, M-) for replacing the records, (M+, N) for removing and (N, M-) for adding them.
Arrays have a row for each of these, in that order. docs/privacy.md has the proof.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy import special

from ldpnet.arrays import Floats

ORDERS = 2 ** np.arange(-4, 20.1, 0.25)
CELLS = 1024
# More than float error takes from a chance, relative to itself, or from a loss of about 1.
SLACK = 2e-12


@dataclass(frozen=True)
class Sampling:
    """Each of a person's `records` is in a batch at `rate`. Tails of chance `tail` count as exposing them."""

    rate: float
    records: int
    tail: float

    @property
    def exposed(self) -> float:
        """The most that a round's atoms leave out: the unlikely counts, and the top of the noise."""
        return (self.records + 2) * self.tail

    @cached_property
    def likely_counts(self) -> tuple[Floats, Floats]:
        """How many of the records may be in a batch, and the log of each count's chance."""
        counts = np.arange(self.records + 1.0)
        ways = [math.log(math.comb(self.records, count)) for count in range(self.records + 1)]
        logs = ways + special.xlogy(counts, self.rate) + special.xlog1py(self.records - counts, -self.rate)
        likely = logs > math.log(self.tail)
        return counts[likely], logs[likely]


@dataclass(frozen=True, eq=False)
class Atoms:
    losses: Floats
    chances: Floats

    @cached_property
    def moments(self) -> Floats:
        """[pair, order]: ln E exp(order × loss)."""
        with np.errstate(divide="ignore"):
            exponents = np.log(self.chances)[:, None] + ORDERS[:, None] * self.losses[:, None]
        largest = exponents.max(axis=-1, keepdims=True)
        terms = np.exp(np.maximum(exponents - largest, -100))  # Terms that underflow are slow.
        return np.asarray(largest[..., 0] + np.log(terms.sum(axis=-1)))

    @cached_property
    def deviation(self) -> float:
        """That of the loss of removing, which is about the narrowest."""
        losses, chances = self.losses[1], self.chances[1]
        return math.sqrt(chances @ (losses - chances @ losses) ** 2)

    def on_circle(self, spacing: float, points: int) -> Floats:
        """[pair, point]: the chances of multiples of `spacing`, counted modulo `points`."""
        below = np.floor(self.losses / spacing)
        raised = self.chances * np.expm1(below * spacing - self.losses) / math.expm1(-spacing)
        places = (np.hstack([below, below + 1]) % points).astype(int)
        shares = np.hstack([self.chances - raised, raised])
        return np.array([np.bincount(*row, minlength=points) for row in zip(places, shares, strict=True)])


@lru_cache(maxsize=1500)
def atoms_of(sampling: Sampling, multiplier: float) -> Atoms:
    """The outputs are cut into cells, and each cell's chance is shared between the losses at its edges.

    The shares keep its chance under both laws, so merging them again gives the real pair: this one is at
    least as easy to tell apart (Doroshenko et al. 2022, "Connect the dots").
    """
    counts, log_chances = sampling.likely_counts
    shifts = counts[:, None] / multiplier
    edges = (shifts.max() - special.ndtri(sampling.tail)) / (CELLS // 2) * (np.arange(CELLS + 1) - CELLS // 2)
    removing = np.logaddexp.reduce(log_chances[:, None] + shifts * (edges - shifts / 2))
    losses = np.array([removing - removing[::-1], removing, -removing[::-1]])
    shifted, normal = np.exp(log_chances) @ _normal_cells(edges - shifts), _normal_cells(edges)
    first, second = np.array([shifted, shifted, normal]), np.array([shifted[::-1], normal, shifted[::-1]])
    inner, rival = first[:, 1:-1], np.where(second > 1e-300, second, 0)[:, 1:-1]
    with np.errstate(all="ignore"):
        share = np.expm1(losses[:, :-1] + np.log(rival) - np.log(inner)) / np.expm1(-np.diff(losses))
    raised = inner * np.clip(np.nan_to_num(share, nan=1), 0, 1)
    chances = np.hstack([first[:, :1], raised])
    chances[:, :-1] += inner - raised
    return Atoms(losses + SLACK * (1 + shifts.max() ** 2), chances * (1 + SLACK))


def _normal_cells(edges: Floats) -> Floats:
    """The chances below, between and above the edges. Each is taken from the nearer tail, for precision."""
    below = np.diff(special.ndtr(edges), prepend=0, append=1)
    above = -np.diff(special.ndtr(-edges), prepend=1, append=0)
    return np.asarray(np.where(np.insert(edges, 0, -1, axis=-1) < 0, below, above))
