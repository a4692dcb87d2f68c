"""Following the worst record of a stream through blocks of rounds.

Each account is a value: `after` gives the account one block later and leaves this one as it was.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import ClassVar, Protocol, Self

import numpy as np

from ldpnet.accounting.ledger import Ledger
from ldpnet.arrays import Floats, Ints

RECENT_BATCHES = 2048


@dataclass(frozen=True, kw_only=True)
class Usage:
    """How a record enters the gradients: those of its `batch`, or all later ones, `calls` times a round.

    `repeats` is the shard's size if the stream can draw a record again, and `rate` that of Poisson batches.
    """

    batch: bool
    per_round: int
    repeats: int | None = None
    calls: int = 1
    records_per_person: int = 1
    rate: float | None = None
    expected_batch: float = 0.0


class Response(Protocol):
    """What differences in the gradient cost over one block. `carried` is the x that a record starts with."""

    def price_sequence(self, carried: Floats, weights: Floats) -> tuple[float, Floats]:
        """The cost and the final x of one record that has a weight in every round."""

    def price_records(
        self, carried: Floats, records: Ints, rounds: Ints, weights: Floats
    ) -> tuple[Floats, Floats]:
        """The same for many records, each with a weight in a few rounds.

        `records` index the rows of `carried`. The pairs (record, round) are distinct and ascending.
        """


@dataclass(frozen=True, kw_only=True)
class Account:
    """`costs` and `states` have one row for each record, or for an envelope of several.

    This base `counts` nothing. An agent has `strayed` if it used another step or gain than the planned one.
    """

    costs: Floats = field(default_factory=lambda: np.zeros(1))
    states: Floats = field(default_factory=lambda: np.zeros((1, 2)))
    strayed: bool = False

    counts: ClassVar[bool] = False
    rounds_at_once: ClassVar[int | None] = None

    @property
    def cumulative(self) -> bool:
        """Whether a record that comes while the agent stands still is used later."""
        return False

    def after(self, ledger: Ledger) -> Self:
        return self

    @property
    def cost(self) -> float:
        worst = float(self.costs.max())
        return np.inf if np.isnan(worst) else worst  # An overflow can turn into NaN on the way.


@dataclass(frozen=True, kw_only=True)
class Priced(Account):
    respond: Callable[[Ledger], Response]

    counts: ClassVar[bool] = True

    def _strayed_by(self, ledger: Ledger) -> bool:
        return self.strayed or bool(np.isnan(ledger.gain[-1]))


@dataclass(frozen=True, kw_only=True)
class History(Priced):
    """w_t = (the most draws of any one record so far)/n_t, which no record exceeds."""

    received: int = 0
    times_drawn: Ints | None = None

    @property
    def cumulative(self) -> bool:
        return True

    def _weigh(self, ledger: Ledger) -> tuple[Floats, Self]:
        """w_t for these rounds, and the account that has counted their records."""
        received = self.received + np.cumsum(ledger.arrived)
        most, times_drawn = np.minimum(received, 1), self.times_drawn
        if times_drawn is not None:
            most = np.maximum.accumulate(
                np.append(times_drawn.max(), _draw_numbers(ledger.draws, times_drawn))
            )
            most = most[received - self.received]
            times_drawn = times_drawn + np.bincount(ledger.draws, minlength=len(times_drawn))
        return most / np.maximum(received, 1), replace(
            self, received=int(received[-1]), times_drawn=times_drawn
        )

    def after(self, ledger: Ledger) -> Self:
        weights, counted = self._weigh(ledger)
        cost, state = self.respond(ledger).price_sequence(self.states[0], weights)
        return replace(counted, costs=self.costs + cost, states=state[None], strayed=self._strayed_by(ledger))


def _draw_numbers(draws: Ints, times_drawn: Ints) -> Ints:
    """For each draw, how often its record has been drawn up to and including it."""
    order = np.argsort(draws.astype(np.min_scalar_type(len(times_drawn))), kind="stable")
    ranked = draws[order]
    counts = np.bincount(draws, minlength=len(times_drawn))
    numbers = np.empty_like(draws)
    numbers[order] = np.arange(1, len(draws) + 1) + (times_drawn + counts - np.cumsum(counts))[ranked]
    return numbers


@dataclass(frozen=True, kw_only=True)
class ResampledBatches(Priced):
    """Every record of the shard on its own: w_t = (its draws in round t)/(that batch's size)."""

    rounds_at_once: ClassVar[int] = 2048

    def after(self, ledger: Ledger) -> Self:
        draw_rounds = np.repeat(np.arange(len(ledger)), ledger.arrived)
        pairs, times = np.unique(ledger.draws * len(ledger) + draw_rounds, return_counts=True)
        records, rounds = np.divmod(pairs, len(ledger))
        weights = times / ledger.arrived[rounds]
        costs, states = self.respond(ledger).price_records(self.states, records, rounds, weights)
        return replace(self, costs=self.costs + costs, states=states, strayed=self._strayed_by(ledger))


@dataclass(frozen=True, kw_only=True)
class SingleUseBatches(Priced):
    """One row for each recent batch, whose records all weigh 1/size once. Row 0 envelops the older ones."""

    def after(self, ledger: Ledger) -> Self:
        rounds = np.flatnonzero(ledger.arrived)
        weights = 1 / ledger.arrived[rounds]
        carried = np.vstack([self.states, np.zeros((len(rounds), 2))])
        rows = len(self.costs) + np.arange(len(rounds))
        costs, states = self.respond(ledger).price_records(carried, rows, rounds, weights)
        costs[: len(self.costs)] += self.costs
        old = max(1, len(costs) - RECENT_BATCHES)
        return replace(
            self,
            costs=np.append(costs[:old].max(), costs[old:]),
            states=np.vstack([states[:old].max(axis=0), states[old:]]),
            strayed=self._strayed_by(ledger),
        )


def follow_worst_record(usage: Usage, respond: Callable[[Ledger], Response]) -> Account:
    records = usage.repeats
    if not usage.batch:
        return History(respond=respond, times_drawn=np.zeros(records, np.int64) if records else None)
    if records:
        return ResampledBatches(respond=respond, costs=np.zeros(records), states=np.zeros((records, 2)))
    return SingleUseBatches(respond=respond)
