"""δ over unlimited rounds: the tally up to a round T, plus a bound on all that follows.

From a T on which κ is constant, with η = d_T/d_{T+1}, A = A_T and Γ the ℓp norm of (γ_t/d_t) over t ≥ T,

    N = (I - ηA)⁻¹ (x_T/d_T + η Γ (1, κ))

bounds the ℓp norms of P_t/d_t and Θ_t/d_t over t ≥ T, provided that ηA has spectral radius below 1.
"""

import math

import numpy as np
from scipy import special

from ldpnet.accounting.loss import Loss, loss_from_cost, loss_from_uses, no_guarantee
from ldpnet.accounting.response import transitions
from ldpnet.accounting.tally import Tally
from ldpnet.accounting.terms import Terms
from ldpnet.agents.plan import Plan
from ldpnet.arrays import Floats
from ldpnet.data.followed import Followed
from ldpnet.schedules import PowerLaw, Tabulated

# The tail is the looser part, so it starts no earlier than this.
EARLIEST_TAIL = 2000
LATEST_TAIL = 1 << 21


class _Unbounded(Exception):
    """Names the condition that fails."""


def unlimited_loss(plan: Plan, tally: Tally) -> Loss:
    """`tally` holds the plan's first rounds, and is left as it is."""
    terms = tally.terms
    if (
        not isinstance(terms, Terms)
        or terms.proof == "silence"
        or (plan.stops_at is not None and plan.stops_at <= tally.rounds)
    ):
        return tally.loss()
    if plan.presence and plan.presence.leaves_at is not None and plan.presence.leaves_at <= tally.rounds:
        return tally.loss()
    if terms.proof == "local":
        once = terms.batch and not terms.repeats
        single = loss_from_uses(terms.calls * terms.records_per_person, 1 / plan.deviations(0, 1).item())
        return single if once else no_guarantee("a record is used again and again, and each use costs ε")
    try:
        with np.errstate(all="ignore"):
            cost = _total_cost(plan, terms, tally.copy())
    except _Unbounded as condition:
        return no_guarantee(str(condition))
    return loss_from_cost(terms, math.inf if math.isnan(cost) else cost)


def _total_cost(plan: Plan, terms: Terms, tally: Tally) -> float:
    on_gradient = terms.proof == "gaussian"
    if isinstance(plan.shard, Followed):
        raise _Unbounded("a followed stream may end, and its records would then be reused for ever")
    if terms.rate is not None:
        raise _Unbounded("every Poisson batch draws on the same records again")
    step, scale = (PowerLaw(1.0), plan.noise) if on_gradient else (plan.step, plan.grid)
    if not isinstance(step, PowerLaw) or not isinstance(scale, PowerLaw):
        raise _Unbounded("a schedule from Python says nothing about later rounds")
    if isinstance(plan.gain, PowerLaw) and plan.gain.decay and not on_gradient:
        raise _Unbounded("the coupling fades, so a difference fades ever more slowly")
    settled = len(plan.gain.table) if isinstance(plan.gain, Tabulated) else 0
    if plan.presence and not on_gradient:
        settled = max([settled, *(stop for _, stop in plan.presence.absences)])
        if plan.presence.skips or settled > LATEST_TAIL:
            raise _Unbounded("this agent goes on missing rounds, in which a difference does not fade")
    start = max(tally.rounds, EARLIEST_TAIL, settled, _rounds_until_whole(plan))
    _forcing(plan, terms, step, scale, start)  # Fails early, before any long tally.
    if not on_gradient:
        start = _contracting_round(plan, terms, step, scale, start)
    forcing = _forcing(plan, terms, step, scale, start)
    tally.add_expected(plan, start)
    costs, states = tally.account.costs, tally.account.states
    forcings = np.full(len(costs), forcing)
    if terms.batch and not terms.repeats:  # Past records are done with, and future ones start from zero.
        costs, states, forcings = (
            np.append(costs, 0),
            np.vstack([states, [0, 0]]),
            np.append(0 * forcings, forcing),
        )
    if on_gradient:
        return float((costs + terms.calls * forcings**2).max())
    ledger = plan.expected_ledger(start, start + 1)
    matrix, stretch = _stretched(plan, terms, step, scale, start)
    grid = scale.values(start, start + 1).item()
    pushes = states / grid + stretch * forcings[:, None] * [1, 1 if terms.gossip else ledger.gain.item()]
    norms = np.linalg.solve(np.eye(2) - matrix, pushes.T).T
    relative = grid / np.array([ledger.psi_grid.item(), ledger.theta_grid.item()])
    return float((costs + ((norms * relative) ** terms.norm).sum(axis=1)).max())


def _rounds_until_whole(plan: Plan) -> int:
    """When a shard that arrives once has all arrived."""
    arrivals = plan.arrivals
    if arrivals.mode != "once" or arrivals.size is None or not arrivals.per_round:
        return 0
    rounds = -(-(arrivals.size - arrivals.initial) // arrivals.per_round)
    if rounds > LATEST_TAIL:
        raise _Unbounded(f"the shard takes more than {LATEST_TAIL:,} rounds to arrive, too long to follow")
    return rounds


def _forcing(plan: Plan, terms: Terms, step: PowerLaw, scale: PowerLaw, start: int) -> float:
    """Γ for the worst record, from λ_t/d_t ≤ K (t + offset)^-(ν - ς) and an upper limit on w_t."""
    arrivals, p = plan.arrivals, terms.norm
    endless = arrivals.size is None and arrivals.per_round > 0
    if terms.batch and not endless and not (terms.repeats and arrivals.per_round):
        return 0.0  # No record is used from here on.
    offsets = [law.offset for law in (step, scale) if law.decay]
    if endless and not terms.batch:
        offsets.append(1 + arrivals.initial / arrivals.per_round)  # n_t = b (t + this)
    offset, lead = min(offsets, default=1.0), step.decay - scale.decay
    constant = (
        terms.sensitivity
        * step.initial
        * step.offset**step.decay
        / (scale.initial * scale.offset**scale.decay)
    )
    constant *= ((start + scale.offset) / (start + offset)) ** scale.decay
    what = "the noise" if terms.proof == "gaussian" else "the grid"
    if endless and terms.batch:
        if lead < 0:
            raise _Unbounded(f"{what} shrinks too fast: later records are ever less protected")
        return float(constant / arrivals.per_round * (start + offset) ** -lead)
    exponent = p * (lead + endless)
    if exponent <= 1 + 1e-12:
        if not endless:
            raise _Unbounded(
                "a finite shard is reused for ever, so a record's weight never falls; it takes fresh records"
            )
        limit = f"{1 - 1 / p + step.decay:g}"
        raise _Unbounded(f"{what} shrinks too fast: its decay is {scale.decay:g} and must be below {limit}")
    weight = 1 / arrivals.per_round if endless else 1.0 if terms.repeats else 1 / arrivals.received(start)
    return float(constant * weight * special.zeta(exponent, start + offset) ** (1 / p))


def _stretched(plan: Plan, terms: Terms, step: PowerLaw, scale: PowerLaw, t: int) -> tuple[Floats, float]:
    """ηA at round t, and η."""
    stretch = (1 + 1 / (t + scale.offset)) ** scale.decay
    matrix = stretch * transitions(terms, step.values(t, t + 1), plan.gain.values(t, t + 1))[0]
    if terms.c == 0:
        matrix[0] = 0  # This ψ is never sent and never reaches θ, so P does not matter.
    return matrix, stretch


def _contracting_round(plan: Plan, terms: Terms, step: PowerLaw, scale: PowerLaw, start: int) -> int:
    """A round from which ηA is a contraction, and by a fair margin if waiting can bring that."""

    def radius(t: int) -> float:
        matrix = _stretched(plan, terms, step, scale, t)[0]
        return float(np.abs(np.linalg.eigvals(matrix)).max()) if np.isfinite(matrix).all() else math.inf

    last = radius(max(start, LATEST_TAIL))
    if last >= 1 - 1e-9:
        if terms.r == 0:
            raise _Unbounded("this agent receives no θ, so a difference in its own never fades")
        raise _Unbounded(
            f"the step does not get small enough for differences to fade (spectral radius {last:.3g}); "
            "lower it, or use gradient_at: broadcast"
        )
    while start < LATEST_TAIL and radius(start) > (1 + last) / 2:
        start *= 2
    return start
