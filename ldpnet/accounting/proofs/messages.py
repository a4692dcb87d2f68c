"""Proofs for randomness on each message.

Each says how far the law of one coordinate's integer moves when its input moves, in grid steps. The
algorithm's dynamics say how far the inputs move. The cost is Σ_t (P_t/d_t)^p + (Θ_t/d_t)^p.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from ldpnet.accounting.dynamics import Dynamics
from ldpnet.accounting.guarantee import Adjacency, Curve, Loss, Target, no_guarantee
from ldpnet.accounting.ledger import Ledger
from ldpnet.accounting.proof import (
    UNLIMITED_GRADIENT,
    UNPROVED_SAMPLING,
    Certificate,
    Facts,
    Proof,
    Uncovered,
)
from ldpnet.accounting.proofs.additive import Additive
from ldpnet.accounting.response import MessageResponse
from ldpnet.accounting.tally import Tally
from ldpnet.accounting.timetable import Timetable
from ldpnet.accounting.unlimited import LATEST_TAIL, Tail, Unbounded, power_laws, tail_start
from ldpnet.accounting.worst_record import Account
from ldpnet.arrays import Floats
from ldpnet.assumptions import Assumption
from ldpnet.errors import InputError, SettingError
from ldpnet.schedules import PowerLaw

TIGHT_BLOCK_ROUNDS = 2048
TIGHT_BLOCK_DRAWS = 8192


@dataclass(frozen=True)
class MessageBound(Proof):
    observed: ClassVar[Literal["messages"]] = "messages"

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 < value < math.inf:
                raise InputError(f"the {name} of a {type(self).__name__} must be positive, not {value}")

    def loss_at(self, cost: float, epsilon_delta: float) -> Loss:
        raise NotImplementedError

    def cost_for(self, target: Target, epsilon_delta: float) -> float:
        raise NotImplementedError

    def curve_at(self, cost: float) -> Curve | None:
        """None if the proof gives δ(0) alone."""
        return None

    def needs(self, facts: Facts) -> frozenset[Assumption]:
        return super().needs(facts) | (facts.dynamics.needs if facts.dynamics else frozenset())

    def certify(self, facts: Facts) -> Certificate:
        dynamics, usage = facts.dynamics, facts.usage
        if dynamics is None:
            return Uncovered(f"no proof covers {facts.pairing}")
        if sorted(facts.channels) != sorted(dynamics.channels) or max(usage.calls, facts.exchanges) > 1:
            holds_for = f"one exchange of {' and '.join(dynamics.channels)} a round, and then one gradient"
            return Uncovered(f"no proof covers {facts.pairing}: {type(dynamics).__name__} is for {holds_for}")
        if usage.rate is not None:
            return Uncovered(UNPROVED_SAMPLING)
        if (sensitivity := facts.limits.sensitivity[self.norm]) == math.inf:
            return Uncovered(UNLIMITED_GRADIENT)
        if (lipschitz := 0.0 if dynamics.at_broadcast else facts.limits.lipschitz[self.norm]) == math.inf:
            remedy = "set gradient_at: broadcast, or for a built-in convex model data.bound"
            return Uncovered(f"nothing limits how fast the gradient changes with θ; {remedy}")
        if facts.bound == "tight" and not dynamics.cancels:
            needed = "the tight bound needs algorithm.gradient_at: broadcast, under `tracking`"
            raise SettingError("mechanism.bound", needed)
        return MessageCertificate(
            usage=usage,
            norm=self.norm,
            sensitivity=sensitivity * usage.records_per_person,
            epsilon_delta=facts.epsilon_delta,
            bound=self,
            dynamics=dynamics,
            lipschitz=lipschitz,
            r=facts.r,
            c=facts.c,
            tight=dynamics.cancels and facts.bound != "recursion",
        )


@dataclass(frozen=True)
class MessageCertificate(Additive):
    """`lipschitz` is L, and `r` and `c` are r_i and c_i."""

    bound: MessageBound
    dynamics: Dynamics
    lipschitz: float
    r: float
    c: float
    tight: bool

    @property
    def method(self) -> str:
        return "tight bound" if self.tight else "recursion"

    @property
    def block_rounds(self) -> int:
        if not self.tight:
            return 0
        draws = self.usage.per_round if self.usage.batch and self.usage.repeats else 1
        return max(64, min(TIGHT_BLOCK_ROUNDS, TIGHT_BLOCK_DRAWS // max(1, draws)))

    def _transitions(self, step: Floats, gain: Floats) -> Floats:
        return self.dynamics.transitions(self.r, self.c, self.lipschitz, step, gain)

    def respond(self, ledger: Ledger) -> MessageResponse:
        return MessageResponse(
            self.norm,
            ledger.step * self.sensitivity,
            self._transitions(ledger.step, ledger.gain),
            self.dynamics.impulses(ledger.gain),
            1 / np.column_stack([ledger.psi_grid, ledger.theta_grid]),
            self.dynamics.cancellation(self.r, self.c, ledger.gain) if self.tight else None,
        )

    def loss(self, account: Account) -> Loss:
        if account.strayed:
            return no_guarantee("its step or gain was not the planned one, and only that is public")
        return super().loss(account)

    def loss_at(self, cost: float) -> Loss:
        return self.bound.loss_at(cost, self.epsilon_delta)

    def curves(self, account: Account) -> dict[Adjacency, Curve]:
        curve = None if account.strayed else self.bound.curve_at(account.cost)
        return {"replace": curve} if curve else {}

    def cost_for(self, target: Target) -> float:
        return self.bound.cost_for(target, self.epsilon_delta)

    def unlimited_cost(self, timetable: Timetable, tally: Tally) -> float:
        """The tally up to a round T from which κ is constant, plus a bound on all that follows.

        With η = d_T/d_{T+1}, and Γ the ℓp norm of (γ_t/d_t) over t ≥ T,

            N = (I - η A_T)⁻¹ (x_T/d_T + η Γ b)

        bounds the ℓp norms of P_t/d_t and Θ_t/d_t over t ≥ T, if η A_T has spectral radius below 1.
        """
        step, grid = power_laws(timetable.step, timetable.scale)
        tail = Tail(self.usage, timetable.arrivals, self.norm, self.sensitivity, step, grid, "the grid")
        start = max(tail_start(timetable, tally.rounds), _settled_round(timetable))
        tail.forcing(start)  # Fails early, before any long tally.
        start = self._contracting_round(timetable, grid, start)
        costs, states, forcings = tail.beginnings(tally.until(timetable, start).account, start)
        matrix, stretch = self._stretched(timetable, grid, start)
        ledger, scale = timetable.expected(start, start + 1), grid.values(start, start + 1).item()
        pushes = states / scale + stretch * forcings[:, None] * self.dynamics.impulses(ledger.gain)
        norms = np.linalg.solve(np.eye(2) - matrix, pushes.T).T
        relative = scale / np.array([ledger.psi_grid.item(), ledger.theta_grid.item()])
        return float((costs + ((norms * relative) ** self.norm).sum(axis=1)).max())

    def _stretched(self, timetable: Timetable, grid: PowerLaw, t: int) -> tuple[Floats, float]:
        """η A_t, and η."""
        stretch = (1 + 1 / (t + grid.offset)) ** grid.decay
        step, gain = timetable.step.values(t, t + 1), timetable.gain.values(t, t + 1)
        matrix = stretch * self._transitions(step, gain)[0]
        if self.c == 0:
            matrix[0] = 0  # This ψ is never sent and never reaches θ, so P does not matter.
        return matrix, stretch

    def _contracting_round(self, timetable: Timetable, grid: PowerLaw, start: int) -> int:
        """A round from which η A is a contraction, and by a fair margin if waiting can bring that."""

        def radius(t: int) -> float:
            matrix = self._stretched(timetable, grid, t)[0]
            return float(np.abs(np.linalg.eigvals(matrix)).max()) if np.isfinite(matrix).all() else math.inf

        last = radius(max(start, LATEST_TAIL))
        if last >= 1 - 1e-9:
            if self.r == 0:
                raise Unbounded("this agent receives no θ, so a difference in its own never fades")
            raise Unbounded(
                f"the step does not get small enough for differences to fade (spectral radius {last:.3g}); "
                "lower it, or use gradient_at: broadcast"
            )
        while start < LATEST_TAIL and radius(start) > (1 + last) / 2:
            start *= 2
        return start


def _settled_round(timetable: Timetable) -> int:
    """From when on the gain is constant, and the agent takes part in every round."""
    if (settled := timetable.gain.constant_from) is None:
        raise Unbounded("the coupling fades, so a difference fades ever more slowly")
    if presence := timetable.presence:
        settled = max([settled, *(stop for _, stop in presence.absences)])
        if presence.skips or settled > LATEST_TAIL:
            raise Unbounded("this agent goes on missing rounds, in which a difference does not fade")
    return settled
