"""Following the worst record of a stream through blocks of rounds.

Each class is a value: `after` gives the account one block later and leaves this one as it was.
"""

from dataclasses import dataclass, field

import numpy as np

from ldpnet.accounting.loss import Loss, loss_from_cost, loss_from_moments, loss_from_uses
from ldpnet.accounting.moments import ORDERS, moments
from ldpnet.accounting.response import respond
from ldpnet.accounting.terms import Terms
from ldpnet.agents.ledger import Ledger
from ldpnet.arrays import Floats, Ints

RECENT_BATCHES = 2048


@dataclass(frozen=True)
class Account:
    """`costs` and `states` have one row for each record, or for an envelope of several."""

    terms: Terms
    costs: Floats = field(default_factory=lambda: np.zeros(1))
    states: Floats = field(default_factory=lambda: np.zeros((1, 2)))

    def after(self, ledger: Ledger) -> "Account":
        raise NotImplementedError

    @property
    def cost(self) -> float:
        worst = float(self.costs.max())
        return np.inf if np.isnan(worst) else worst  # An overflow can turn into NaN on the way.

    def loss(self) -> Loss:
        return loss_from_cost(self.terms, self.cost)


@dataclass(frozen=True)
class History(Account):
    """w_t = (the most draws of any one record so far)/n_t, which no record exceeds."""

    received: int = 0
    times_drawn: Ints | None = None

    def after(self, ledger: Ledger) -> "History":
        received = self.received + np.cumsum(ledger.arrived)
        most, times_drawn = np.minimum(received, 1), self.times_drawn
        if times_drawn is not None:
            most = np.maximum.accumulate(
                np.append(times_drawn.max(), _draw_numbers(ledger.draws, times_drawn))
            )
            most = most[received - self.received]
            times_drawn = times_drawn + np.bincount(ledger.draws, minlength=len(times_drawn))
        weights = most / np.maximum(received, 1)
        cost, state = respond(self.terms, ledger).price_sequence(self.states[0], weights)
        return History(self.terms, self.costs + cost, state[None], int(received[-1]), times_drawn)


def _draw_numbers(draws: Ints, times_drawn: Ints) -> Ints:
    """For each draw, how often its record has been drawn up to and including it."""
    order = np.argsort(draws.astype(np.min_scalar_type(len(times_drawn))), kind="stable")
    ranked = draws[order]
    counts = np.bincount(draws, minlength=len(times_drawn))
    numbers = np.empty_like(draws)
    numbers[order] = np.arange(1, len(draws) + 1) + (times_drawn + counts - np.cumsum(counts))[ranked]
    return numbers


@dataclass(frozen=True)
class ResampledBatches(Account):
    """Every record of the shard on its own: w_t = (its draws in round t)/(that batch's size)."""

    def after(self, ledger: Ledger) -> "ResampledBatches":
        draw_rounds = np.repeat(np.arange(len(ledger)), ledger.arrived)
        pairs, times = np.unique(ledger.draws * len(ledger) + draw_rounds, return_counts=True)
        records, rounds = np.divmod(pairs, len(ledger))
        weights = times / ledger.arrived[rounds]
        costs, states = respond(self.terms, ledger).price_records(self.states, records, rounds, weights)
        return ResampledBatches(self.terms, self.costs + costs, states)


@dataclass(frozen=True)
class SingleUseBatches(Account):
    """One row for each recent batch, whose records all weigh 1/size once. Row 0 envelops the older ones."""

    def after(self, ledger: Ledger) -> "SingleUseBatches":
        rounds = np.flatnonzero(ledger.arrived)
        weights = 1 / ledger.arrived[rounds]
        carried = np.vstack([self.states, np.zeros((len(rounds), 2))])
        rows = len(self.costs) + np.arange(len(rounds))
        costs, states = respond(self.terms, ledger).price_records(carried, rows, rounds, weights)
        costs[: len(self.costs)] += self.costs
        old = max(1, len(costs) - RECENT_BATCHES)
        return SingleUseBatches(
            self.terms,
            np.append(costs[:old].max(), costs[old:]),
            np.vstack([states[:old].max(axis=0), states[old:]]),
        )


@dataclass(frozen=True)
class PoissonBatches(Account):
    """All records fare alike, and `costs` holds the moments."""

    def after(self, ledger: Ledger) -> "PoissonBatches":
        assert self.terms.rate is not None
        return PoissonBatches(
            self.terms, self.costs + moments(self.terms.rate, ledger.noise / self.terms.expected_clip)
        )

    def loss(self) -> Loss:
        return loss_from_moments(self.terms, self.costs)


@dataclass(frozen=True)
class Uses(Account):
    """Under a local mechanism, `costs` counts the rounds or batches that each record was in."""

    epsilon: float = 0.0

    def after(self, ledger: Ledger) -> "Uses":
        if not self.terms.batch:
            uses = self.costs + len(ledger)
        elif self.terms.repeats:
            uses = self.costs + np.bincount(ledger.draws, minlength=self.terms.repeats)
        else:
            uses = np.maximum(self.costs, ledger.arrived.any())
        return Uses(self.terms, uses, epsilon=max(self.epsilon, 1 / ledger.noise.min()))

    def loss(self) -> Loss:
        return loss_from_uses(int(self.cost) * self.terms.calls * self.terms.records_per_person, self.epsilon)


@dataclass(frozen=True)
class Silence(Account):
    def after(self, ledger: Ledger) -> "Silence":
        return self


def open_account(terms: Terms) -> Account:
    if terms.proof in ("local", "silence"):
        return Uses(terms) if terms.proof == "local" else Silence(terms)
    if terms.rate is not None:
        return PoissonBatches(terms, np.zeros(len(ORDERS)))
    if not terms.batch:
        return History(terms, times_drawn=np.zeros(terms.repeats, np.int64) if terms.repeats else None)
    if terms.repeats:
        return ResampledBatches(terms, np.zeros(terms.repeats), np.zeros((terms.repeats, 2)))
    return SingleUseBatches(terms)
