"""Every privacy figure of one agent, by the names they have in `check --json` and summary.json."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from ldpnet.accounting.loss import Loss
from ldpnet.accounting.tally import Tally, expected_tally, predict
from ldpnet.accounting.terms import Terms, Uncovered
from ldpnet.accounting.unlimited import unlimited_loss
from ldpnet.agents.plan import Plan
from ldpnet.schedules import Schedule, Tabulated


def loss_figures(loss: Loss) -> dict[str, Any]:
    return {
        "delta": loss.delta,
        "delta_bound": loss.bound,
        "delta_reason": loss.reason,
        "epsilon": loss.epsilon,
        "epsilon_add_remove": loss.epsilon_add_remove,
    }


def per_draw_delta(plan: Plan, terms: Terms | Uncovered, rounds: int) -> float | None:
    """Under `resample`, the paper's figure: it covers one draw, not a record with all its draws."""
    if isinstance(terms, Uncovered) or not terms.repeats:
        return None
    endless = replace(plan.arrivals, mode="once", size=None)
    return predict(replace(plan, arrivals=endless), replace(terms, repeats=None), rounds).delta


def assess(plan: Plan, terms: Terms | Uncovered, budget: float | None, tally: Tally | None) -> dict[str, Any]:
    """`tally` is the whole run's, if that is known already."""
    tally = tally or expected_tally(plan, terms, plan.rounds)
    loss, unlimited = tally.loss(), unlimited_loss(plan, tally)
    if isinstance(terms, Terms) and budget is not None and budget < unlimited.delta:
        unlimited = Loss(budget, budget)  # However long the run, the agent stops before passing it.
    return {
        **loss_figures(loss),
        "delta_unlimited": unlimited.delta,
        "delta_unlimited_reason": unlimited.reason,
        "delta_per_draw": per_draw_delta(plan, terms, plan.rounds),
        "epsilon_delta": terms.epsilon_delta
        if isinstance(terms, Terms) and loss.epsilon is not None
        else None,
        "accountant": terms.method if isinstance(terms, Terms) else None,
        "stops_at": plan.stops_at,
    }


def likeness(plan: Plan, terms: Terms | Uncovered) -> Hashable:
    """Agents of one run that are equal in this have the same figures, so one can stand for all."""

    def spelled(schedule: Schedule | None) -> Hashable:
        return (schedule.initial, schedule.table.tobytes()) if isinstance(schedule, Tabulated) else schedule

    arrivals = plan.arrivals
    stream = (
        arrivals if arrivals.mode == "resample" else (arrivals.size, arrivals.initial, arrivals.per_round)
    )
    disclosed = tuple(plan.discloses(channel) for channel in plan.channels)
    return (
        terms,
        stream,
        disclosed,
        plan.stops_at,
        plan.presence,
        spelled(plan.gain),
        spelled(plan.grid),
        spelled(plan.noise),
    )
