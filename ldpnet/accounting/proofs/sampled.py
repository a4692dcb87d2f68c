"""Gaussian noise on Poisson batches. Each figure is the lesser of two accountants'."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import ClassVar, NamedTuple

import numpy as np

from ldpnet.accounting.calibration import search_scale
from ldpnet.accounting.distribution import ADDING, REMOVING, REPLACING, Distribution, Rounds, compose
from ldpnet.accounting.guarantee import Adjacency, Curve, Loss, Target, capped, no_guarantee
from ldpnet.accounting.ledger import Ledger
from ldpnet.accounting.moments import ORDERS, moments, moments_curve, moments_delta, moments_epsilon
from ldpnet.accounting.proof import Certificate
from ldpnet.accounting.sampled_round import Sampling
from ldpnet.accounting.tally import Tally
from ldpnet.accounting.timetable import Timetable
from ldpnet.accounting.worst_record import Account
from ldpnet.arrays import Floats
from ldpnet.errors import InputError

SAME_RECORDS = "every Poisson batch draws on the same records again"
# Multipliers are rounded down to rungs, in their logarithm. The first has fine ones, which lets agents that
# are nearly alike share their work. Any others have coarse ones, as each rung takes a transform.
FINE_RUNG, COARSE_RUNG = 1e-4, 0.02
# Beyond these the moments accountant answers alone.
LEAST_MULTIPLIER, MOST_RECORDS = 1e-3, 1000
AMPLE_MULTIPLIER = 1e9


class Figures(NamedTuple):
    """δ and ε for replacing, and ε for adding or removing."""

    delta: float
    replacing: float
    adding: float


@dataclass(frozen=True, kw_only=True)
class Batches(Account):
    """All records fare alike. `costs` holds the moments, and `rounds` descends by multiplier.

    The `first` multiplier is set apart wherever it recurs, so that no cut of the ledger matters.
    """

    rate: float
    shift: float
    first: float | None = None
    rounds: Rounds = ()

    counts: ClassVar[bool] = True

    def after(self, ledger: Ledger) -> "Batches":
        multipliers = ledger.noise / self.shift
        first = float(multipliers[0]) if self.first is None else self.first
        others = multipliers[multipliers != first]
        steady, rounds = len(multipliers) - len(others), Counter(dict(self.rounds))
        if steady:
            rounds[float(_rounded_down(np.array([first]), FINE_RUNG)[0])] += steady
        if len(others):
            rungs, counts = np.unique(_rounded_down(others, COARSE_RUNG), return_counts=True)
            rounds.update(dict(zip(rungs.tolist(), counts.tolist(), strict=True)))
        costs = self.costs + moments(self.rate, first, steady, others)
        return replace(self, costs=costs, first=first, rounds=tuple(sorted(rounds.items(), reverse=True)))


def _rounded_down(multipliers: Floats, rung: float) -> Floats:
    logs = np.log(np.minimum(np.nan_to_num(multipliers), AMPLE_MULTIPLIER))
    return np.asarray(np.exp(rung * np.floor(logs / rung - 1e-6)))


@dataclass(frozen=True)
class SampledGaussian(Certificate):
    """Poisson batches at `rate`. A record moves the gradient by `shift`, the clip over the mean batch."""

    rate: float
    shift: float
    records_per_person: int
    epsilon_delta: float
    adjacency: Adjacency

    covers_state: ClassVar[bool] = True

    @property
    def method(self) -> str:
        return "loss distribution"

    def method_for(self, account: Account) -> str:
        """Both are named if one gives δ and the other ε."""
        distribution, moments = (self._stated(own) for own in self._figures(account))
        if distribution.bound <= moments.bound and (distribution.epsilon or 0) <= (moments.epsilon or 0):
            return self.method
        if moments.bound <= distribution.bound and (moments.epsilon or 0) <= (distribution.epsilon or 0):
            return "moments accountant"
        return "loss distribution and moments accountant"

    def open_account(self) -> Batches:
        return Batches(costs=np.zeros(len(ORDERS)), rate=self.rate, shift=self.shift)

    def loss(self, account: Account) -> Loss:
        return self._stated(Figures(*map(min, *self._figures(account))))

    def _stated(self, figures: Figures) -> Loss:
        epsilon = figures.adding if self.adjacency == "add_remove" else figures.replacing
        return replace(capped(figures.delta, epsilon, self.epsilon_delta), epsilon_add_remove=figures.adding)

    def _figures(self, account: Account) -> tuple[Figures, Figures]:
        """By the loss distribution, and by the moments. To these, replacing a record is two changes."""
        assert isinstance(account, Batches)
        if not account.rounds:
            return Figures(0.0, 0.0, 0.0), Figures(0.0, 0.0, 0.0)
        alpha, people, level = account.costs, self.records_per_person, self.epsilon_delta
        replacing, adding = (moments_epsilon(alpha, level, changes) for changes in (2 * people, people))
        by_moments = Figures(moments_delta(alpha, 2 * people), replacing, adding)
        return _distribution_figures(self.rate, people, level, account.rounds), by_moments

    def curves(self, account: Account) -> dict[Adjacency, Curve]:
        assert isinstance(account, Batches)
        people, at_zero = self.records_per_person, self.loss(account).delta
        distribution = _distribution(self.rate, people, self.epsilon_delta, account.rounds)

        def curve(changes: int, *pairs: int) -> Curve:
            def deltas(epsilons: Floats) -> Floats:
                least: Floats = np.minimum(at_zero, moments_curve(account.costs, epsilons, changes))
                if distribution is None:
                    return least
                worst = np.max([distribution.delta(own, epsilons) for own in pairs], axis=0)
                return np.asarray(np.minimum(least, worst))

            return deltas

        return {"replace": curve(2 * people, REPLACING), "add_remove": curve(people, REMOVING, ADDING)}

    def unlimited(self, timetable: Timetable, tally: Tally) -> Loss:
        return no_guarantee(SAME_RECORDS)

    def scale_for(self, timetable: Timetable, target: Target) -> float:
        if target.unlimited:
            raise InputError(f"over unlimited rounds {SAME_RECORDS}")
        if target.epsilon and self.adjacency == "replace" and self.records_per_person > MOST_RECORDS:
            raise InputError(f"replacing has no ε where data.records_per_person passes {MOST_RECORDS:,}")
        return search_scale(self, timetable, target, self.shift)


def _distribution(rate: float, people: int, level: float, rounds: Rounds) -> Distribution | None:
    """What it cuts off is small beside the δ of `level`."""
    if not rounds or rounds[-1][0] < LEAST_MULTIPLIER or people > MOST_RECORDS:
        return None
    return compose(Sampling(rate, people, max(1e-15 * level, 1e-280)), rounds, max(1e-6 * level, 1e-15))


@lru_cache(maxsize=8192)
def _distribution_figures(rate: float, people: int, level: float, rounds: Rounds) -> Figures:
    if (distribution := _distribution(rate, people, level, rounds)) is None:
        return Figures(math.inf, math.inf, math.inf)
    replacing, removing, adding = (distribution.epsilon(own, level) for own in (REPLACING, REMOVING, ADDING))
    return Figures(
        min(1.0, distribution.delta(REPLACING, np.zeros(1)).item()), replacing, max(removing, adding)
    )
