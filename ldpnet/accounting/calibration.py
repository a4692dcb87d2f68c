"""Solving for the grid or noise that meets a target, and for the round at which a budget runs out."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from scipy import optimize

from ldpnet.accounting.loss import Loss, cost_for
from ldpnet.accounting.tally import Tally, expected_tally, predict
from ldpnet.accounting.terms import Terms
from ldpnet.accounting.unlimited import unlimited_loss
from ldpnet.agents.plan import Plan
from ldpnet.errors import InputError

LARGEST_SCALE = 1e30
DIGITS = 6
SEARCH_ROUNDS = 8192


@dataclass(frozen=True)
class Target:
    """(`epsilon`, `delta`) over the run, or over `unlimited` rounds. ε = 0 is the plain δ."""

    delta: float
    epsilon: float = 0.0
    unlimited: bool = False


def _rounded_up(value: float) -> float:
    """To a few digits, so that the resolved config is readable and float error cannot pass a target."""
    unit = 10.0 ** (math.floor(math.log10(value)) - DIGITS + 1)
    return float(f"{math.ceil(value * (1 + 1e-9) / unit) * unit:.{DIGITS}g}")


def calibrate(plan: Plan, terms: Terms, target: Target) -> tuple[float, Tally]:
    """The `initial` of the grid, or of the noise, at which the agent just meets the target, and its tally."""
    schedule = plan.noise or plan.grid
    assert schedule is not None

    def scaled(initial: float) -> Plan:
        changed = replace(schedule, initial=initial)
        return replace(plan, noise=changed) if plan.noise else replace(plan, grid=changed)

    if terms.proof == "local" and target.unlimited and (terms.repeats or not terms.batch):
        raise InputError("over unlimited rounds a record is used again and again, and each use costs ε")
    if terms.proof == "local" or (terms.rate is not None and not target.unlimited):
        found = _search(
            lambda initial: predict(scaled(initial), terms, plan.rounds), target, terms.expected_clip or 1.0
        )
        return _rounded_up(found), expected_tally(scaled(_rounded_up(found)), terms, plan.rounds)
    tally = expected_tally(scaled(1.0), terms, plan.rounds)
    unit = unlimited_loss(scaled(1.0), tally) if target.unlimited else tally.loss()
    if unit.cost == 0:
        return schedule.initial, tally.rescaled(schedule.initial)  # Nothing released depends on the data.
    # The cost is proportional to (1/initial)^p.
    allowed = cost_for(terms, target.delta, target.epsilon)
    initial = (unit.cost / allowed) ** (1 / terms.norm) if allowed > 0 else math.inf
    if not initial < LARGEST_SCALE:
        endless = target.unlimited and "the bound on δ" not in (unit.reason or "the bound on δ")
        raise InputError(
            f"over unlimited rounds {unit.reason}"
            if endless
            else f"it takes a scale above {LARGEST_SCALE:g}; lower the step, or use gradient_at: broadcast"
        )
    return _rounded_up(initial), tally.rescaled(_rounded_up(initial))


def _search(loss_at: Callable[[float], Loss], target: Target, unit: float) -> float:
    def excess(log_multiplier: float) -> float:
        loss = loss_at(unit * math.exp(log_multiplier))
        ratio = (loss.epsilon or 0) / target.epsilon if target.epsilon else loss.bound / target.delta
        return math.log(min(max(ratio, 1e-9), 1e9))

    low, high = math.log(0.01), math.log(1e6)
    if excess(high) > 0:
        raise InputError("it is smaller than the accountant can certify with any noise")
    found = low if excess(low) <= 0 else float(optimize.brentq(excess, low, high, xtol=1e-7))
    while excess(found) > 0:  # The root may lie a hair on the wrong side, or on a rung of the ladder.
        found += 1e-5
    return unit * math.exp(found)


def last_affordable_round(plan: Plan, terms: Terms, affordable: Callable[[Loss], bool]) -> int | None:
    """How many rounds the agent can release within its budget; None if that is the whole run."""
    paid = Tally(terms)
    stride = SEARCH_ROUNDS
    while paid.rounds < plan.rounds:
        trial = paid.copy()
        trial.add_expected(plan, min(plan.rounds, paid.rounds + stride))
        if affordable(trial.loss()):
            paid = trial
        elif stride == 1:
            return paid.rounds
        else:
            stride //= 2
    return None
