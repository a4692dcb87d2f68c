"""One agent's δ from its ledger. The monitor feeds it reports; a prediction feeds it the plan."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ldpnet.accounting.terms import Terms, Uncovered
from ldpnet.accounting.worst_record import open_account
from ldpnet.agents.ledger import Ledger
from ldpnet.agents.plan import Plan

BLOCK_ROUNDS = 2048
BLOCK_DRAWS = 1 << 20


@dataclass(frozen=True)
class Loss:
    """`delta` is at most 1, and 1 means no guarantee, with the `reason`. `bound` is uncapped."""

    delta: float
    bound: float
    reason: str | None = None


def loss_from_cost(terms: Terms, cost: float) -> Loss:
    """For `rounding` the cost is the bound on δ itself."""
    if cost < 1:
        return Loss(cost, cost)
    size = f"is {cost:.3g}" if cost < math.inf else "overflows"
    return Loss(1.0, cost, f"the bound on δ {size}, and only a bound below 1 says anything")


class Tally:
    def __init__(self, terms: Terms | Uncovered) -> None:
        self.terms = terms
        self.rounds = 0
        self.account = open_account(terms) if isinstance(terms, Terms) else None

    def add(self, ledger: Ledger) -> None:
        self.rounds += len(ledger)
        if self.account is not None and len(ledger):
            with np.errstate(all="ignore"):
                self.account = self.account.after(ledger)

    def add_expected(self, plan: Plan, until: int) -> None:
        """Count the rounds up to `until` as the plan foresees them."""
        if self.account is None:
            self.rounds = max(self.rounds, until)
        draws = plan.arrivals.per_round if plan.arrivals.mode == "resample" else 1
        length = max(1, min(BLOCK_ROUNDS, BLOCK_DRAWS // max(1, draws)))
        while self.rounds < until:
            self.add(plan.expected_ledger(self.rounds, min(until, self.rounds + length)))

    def loss(self) -> Loss:
        if isinstance(self.terms, Uncovered):
            return Loss(1.0, math.inf, self.terms.reason)
        assert self.account is not None
        return loss_from_cost(self.terms, self.account.cost)


def predict(plan: Plan, terms: Terms | Uncovered, rounds: int) -> Loss:
    tally = Tally(terms)
    tally.add_expected(plan, rounds)
    return tally.loss()


def predict_per_draw(plan: Plan, terms: Terms | Uncovered, rounds: int) -> Loss | None:
    """Under `resample`, the paper's figure: it covers one draw, not a record with all its draws."""
    if isinstance(terms, Uncovered) or not terms.repeats:
        return None
    endless = replace(plan.arrivals, mode="once", size=None)
    return predict(replace(plan, arrivals=endless), replace(terms, repeats=None), rounds)
