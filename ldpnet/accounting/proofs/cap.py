"""The cap: however far apart two runs are, their gradients differ by no more than two gradients can."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ldpnet.accounting.ledger import Ledger
from ldpnet.accounting.proofs.recursion import Recursion
from ldpnet.accounting.recurrence import apply, run_forward
from ldpnet.accounting.worst_record import Account, History
from ldpnet.arrays import Flags, Floats

# Every choice of rounds gives a valid bound, so the search for the best may stop anywhere.
MOST_PASSES = 64


@dataclass(frozen=True, kw_only=True)
class Capped(Recursion):
    """The gradients also differ by μ Δθ + e with ‖e‖ ≤ S̄, where μ is `l2` and S̄ the `span`.

    In each round, each of P and Θ takes the lesser of that step and the uncapped one.
    """

    span: float
    l2: float

    def method_for(self, account: Account) -> str:
        assert isinstance(account, CappedAccount)
        return f"{self.method} with the cap" if account.is_capped else self.method

    def open_account(self) -> "CappedAccount":
        records = None if self.usage.batch else self.usage.repeats
        times_drawn = np.zeros(records, np.int64) if records else None
        return CappedAccount(certificate=self, respond=self.respond, times_drawn=times_drawn)

    def lengths(self, ledger: Ledger, first: Floats, weights: Floats) -> tuple[Floats, Flags]:
        """(P, Θ) before each round and after the last, and where the cap gave them."""
        steps, impulses = self.steps(ledger), self.dynamics.impulses(ledger.gain)
        free_matrices, free_inputs = (
            self.envelope(ledger),
            impulses * (steps * self.sensitivity * weights)[:, None],
        )
        pull = steps * self.l2
        cap_matrices = self.dynamics.envelope(self.r, self.c, pull, pull, ledger.gain)
        cap_inputs = impulses * (steps * self.span)[:, None]
        states, is_capped = run_forward(free_matrices, first, free_inputs), np.zeros((len(ledger), 2), bool)
        # Solve with the choices fixed, choose again, and repeat: far faster than a loop over the rounds.
        for _ in range(MOST_PASSES):
            free = apply(free_matrices, states[:-1]) + free_inputs
            capped = apply(cap_matrices, states[:-1]) + cap_inputs
            chosen = ~(np.isfinite(free) & (free <= capped))
            if np.array_equal(chosen, is_capped):
                break
            is_capped = chosen
            matrices = np.where(is_capped[..., None], cap_matrices, free_matrices)
            states = run_forward(matrices, first, np.where(is_capped, cap_inputs, free_inputs))
        return states, is_capped


@dataclass(frozen=True, kw_only=True)
class CappedAccount(History):
    """One sequence stands for all records. For batches its weight is 1, which no record exceeds."""

    certificate: Capped
    is_capped: bool = False

    @property
    def cumulative(self) -> bool:
        return not self.certificate.usage.batch

    def after(self, ledger: Ledger) -> Self:
        weights, counted = self._weigh(ledger) if self.cumulative else (np.ones(len(ledger)), self)
        states, is_capped = self.certificate.lengths(ledger, self.states[0], weights)
        return replace(
            counted,
            costs=self.costs + ((states[:-1] * ledger.precision) ** self.certificate.norm).sum(),
            states=states[-1:],
            strayed=self._strayed_by(ledger),
            is_capped=self.is_capped or bool(is_capped.any()),
        )
