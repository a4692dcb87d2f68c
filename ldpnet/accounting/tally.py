"""One agent's δ from its ledger. The monitor feeds it reports; a prediction feeds it the plan."""

import copy
from dataclasses import replace
from typing import Self

import numpy as np

from ldpnet.accounting.loss import Loss, no_guarantee
from ldpnet.accounting.terms import Terms, Uncovered
from ldpnet.accounting.worst_record import Account, open_account
from ldpnet.agents.ledger import Ledger
from ldpnet.agents.plan import Plan

BLOCK_ROUNDS = 2048
EXPECTED_ROUNDS = 16 * BLOCK_ROUNDS
EXPECTED_DRAWS = 1 << 17
TIGHT_BLOCK_DRAWS = 8192


class Tally:
    """The recursion is exact however the rounds are cut up. The tight bound gives up a little at each
    cut, so it is settled in fixed blocks, and is then the same for a monitor and for a prediction."""

    def __init__(self, terms: Terms | Uncovered) -> None:
        self.terms = terms
        self.rounds = 0
        self._settled = open_account(terms) if isinstance(terms, Terms) else None
        self._open: Ledger | None = None
        self._idle: Ledger | None = None
        self._block = 0
        if isinstance(terms, Terms) and terms.tight:
            draws = terms.per_round if terms.batch and terms.repeats else 1
            self._block = max(64, min(BLOCK_ROUNDS, TIGHT_BLOCK_DRAWS // max(1, draws)))

    def copy(self) -> Self:
        return copy.copy(self)  # Accounts and ledgers are never changed in place.

    def rescaled(self, factor: float) -> Self:
        """The tally had every grid and noise been `factor` times as large. Not for Poisson batches."""
        assert isinstance(self.terms, Terms) and self.terms.rate is None and self._settled is not None
        scaled = self.copy()
        scaled._settled = replace(self._settled, costs=self._settled.costs / factor**self.terms.norm)
        if self._open:
            scales = {
                name: factor * getattr(self._open, name) for name in ("noise", "theta_grid", "psi_grid")
            }
            scaled._open = replace(self._open, **scales)
        return scaled

    def add(self, ledger: Ledger) -> None:
        self.rounds += len(ledger)
        if self._settled is None or not len(ledger):
            return
        ledger = Ledger.join([self._idle, ledger]) if self._idle else ledger
        ledger, self._idle = ledger.while_active(cumulative=not self._settled.terms.batch)
        rest = Ledger.join([self._open, ledger]) if self._open else ledger
        with np.errstate(all="ignore"):
            while len(rest) >= max(1, self._block):
                block, rest = rest.split(self._block or len(rest))
                self._settled = self._settled.after(block)
        self._open = rest

    def add_expected(self, plan: Plan, until: int) -> None:
        """Count the rounds up to `until` as the plan foresees them."""
        draws = plan.arrivals.per_round if plan.arrivals.mode == "resample" else 1
        most = (
            BLOCK_ROUNDS
            if plan.algorithm.gradient == "batch" and plan.arrivals.mode == "resample"
            else EXPECTED_ROUNDS
        )
        length = max(1, min(most, EXPECTED_DRAWS // max(1, draws)))
        last = 0 if self._settled is None else min(until, until if plan.stops_at is None else plan.stops_at)
        while self.rounds < last:
            self.add(plan.expected_ledger(self.rounds, min(last, self.rounds + length)))
        self.rounds = max(self.rounds, until)

    @property
    def account(self) -> Account:
        assert self._settled is not None
        with np.errstate(all="ignore"):
            return self._settled.after(self._open) if self._open else self._settled

    def loss(self) -> Loss:
        return no_guarantee(self.terms.reason) if isinstance(self.terms, Uncovered) else self.account.loss()


def expected_tally(plan: Plan, terms: Terms | Uncovered, rounds: int) -> Tally:
    tally = Tally(terms)
    tally.add_expected(plan, rounds)
    return tally


def predict(plan: Plan, terms: Terms | Uncovered, rounds: int) -> Loss:
    return expected_tally(plan, terms, rounds).loss()
