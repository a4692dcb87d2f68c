"""The proof for a mechanism that is ε-private each time that it is given a record's gradient."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import numpy as np
from scipy import special

from ldpnet.accounting.calibration import search_scale
from ldpnet.accounting.guarantee import Adjacency, Curve, Loss, Target, capped, no_guarantee
from ldpnet.accounting.ledger import Ledger
from ldpnet.accounting.proof import UNPROVED_SAMPLING, Certificate, Facts, Proof, Uncovered
from ldpnet.accounting.tally import Tally
from ldpnet.accounting.timetable import Timetable
from ldpnet.accounting.worst_record import Account, Usage
from ldpnet.arrays import Floats
from ldpnet.errors import InputError

REUSED = "a record is used again and again, and each use costs ε"


def loss_from_uses(uses: int, epsilon: float) -> Loss:
    """Of n uses of an ε-private mechanism, randomized response is the worst (Kairouz, Oh and Viswanath).

    Its total variation is that between Binomial(n, p) and Binomial(n, 1 - p), with p = e^ε/(1 + e^ε).
    """
    if not uses:
        return capped(0.0, 0.0, 0.0)
    half = (uses + 1) // 2  # An even number of uses tells no more than one use fewer.
    return capped(float(special.betainc(0.5, half, math.tanh(epsilon / 2) ** 2)), uses * epsilon, 0.0)


def curve_from_uses(uses: int, epsilon: float) -> Curve:
    """The exact curve of n randomized responses, each of which is `epsilon`-private.

    With k true answers the loss is (2k - n) `epsilon`. δ(ε) is P - e^ε Q for the k whose loss is above ε.
    """

    def curve(epsilons: Floats) -> Floats:
        if not uses or not epsilon:
            return np.zeros(len(epsilons))
        fewest = np.minimum(np.floor((uses + epsilons / epsilon) / 2) + 1, uses)
        p, q = (special.betainc(fewest, uses - fewest + 1, special.expit(e)) for e in (epsilon, -epsilon))
        # The margin is for the digits that the difference cancels.
        return np.asarray(np.maximum(p * (1 + 1e-9) - np.exp(epsilons) * q, 0))

    return curve


@dataclass(frozen=True)
class PrivateRecords(Proof):
    """Each use costs ε = 1/noise, whatever the record's gradient is."""

    norm: ClassVar[int] = 1
    observed: ClassVar[Literal["records"]] = "records"

    def certify(self, facts: Facts) -> Certificate:
        return Composition(facts.usage) if facts.usage.rate is None else Uncovered(UNPROVED_SAMPLING)


@dataclass(frozen=True, kw_only=True)
class Uses(Account):
    """`costs` counts the rounds or batches that each record was in."""

    usage: Usage
    epsilon: float = 0.0

    counts: ClassVar[bool] = True

    @property
    def cumulative(self) -> bool:
        return not self.usage.batch

    def after(self, ledger: Ledger) -> "Uses":
        if not self.usage.batch:
            uses = self.costs + len(ledger)
        elif self.usage.repeats:
            uses = self.costs + np.bincount(ledger.draws, minlength=self.usage.repeats)
        else:
            uses = np.maximum(self.costs, ledger.arrived.any())
        return replace(self, costs=uses, epsilon=max(self.epsilon, 1 / ledger.noise.min()))


@dataclass(frozen=True)
class Composition(Certificate):
    usage: Usage

    covers_state: ClassVar[bool] = True

    @property
    def method(self) -> str:
        return "optimal composition"

    @property
    def _reuses_records(self) -> bool:
        return not self.usage.batch or bool(self.usage.repeats)

    def open_account(self) -> Uses:
        return Uses(usage=self.usage)

    def _uses_in(self, rounds: int) -> int:
        return rounds * self.usage.calls * self.usage.records_per_person

    def loss(self, account: Account) -> Loss:
        assert isinstance(account, Uses)
        return loss_from_uses(self._uses_in(int(account.cost)), account.epsilon)

    def curves(self, account: Account) -> dict[Adjacency, Curve]:
        assert isinstance(account, Uses)
        return {"replace": curve_from_uses(self._uses_in(int(account.cost)), account.epsilon)}

    def unlimited(self, timetable: Timetable, tally: Tally) -> Loss:
        if self._reuses_records:
            return no_guarantee(REUSED)
        return loss_from_uses(self._uses_in(1), 1 / timetable.scale.initial)

    def scale_for(self, timetable: Timetable, target: Target) -> float:
        if target.unlimited and self._reuses_records:
            raise InputError(f"over unlimited rounds {REUSED}")
        return search_scale(self, timetable, target, 1.0)

    def for_one_draw(self) -> Self | None:
        return replace(self, usage=replace(self.usage, repeats=None)) if self.usage.repeats else None
