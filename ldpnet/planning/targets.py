"""Applying a config's privacy targets and budgets to its plans."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

from ldpnet.accounting.assessment import likeness
from ldpnet.accounting.calibration import Target, calibrate, last_affordable_round
from ldpnet.accounting.loss import Loss
from ldpnet.accounting.tally import Tally
from ldpnet.accounting.terms import Terms, Uncovered
from ldpnet.agents.mechanisms import Targets
from ldpnet.agents.noise import ApproximateEpsilon, Gaussian
from ldpnet.agents.plan import Plan
from ldpnet.data.followed import Followed
from ldpnet.errors import InputError, SettingError
from ldpnet.options import per_agent
from ldpnet.planning.setup import Setup


def mechanism_option(setup: Setup, name: str) -> list[Any]:
    """Each agent's value of an option, and None where it has none."""
    value = getattr(setup.config.mechanism, name, None)
    return per_agent(value, setup.network.names, f"mechanism.{name}", required=False)


def _covered(setup: Setup, plan: Plan, key: str) -> Terms:
    terms = setup.terms[plan.index]
    if isinstance(terms, Uncovered):
        raise SettingError(key, f"cannot be met: {terms.reason}")
    return terms


def _must_last(plan: Plan) -> Plan:
    """A stream that ended early would weigh its records more than the target or budget allowed for."""
    return (
        replace(plan, shard=replace(plan.shard, must_last=True)) if isinstance(plan.shard, Followed) else plan
    )


def with_targets(setup: Setup) -> Setup:
    """The setup with each agent's grid or noise solved for, in its plans and in its config."""
    mechanism = setup.config.mechanism
    deltas, epsilons = mechanism_option(setup, "target_delta"), mechanism_option(setup, "target_epsilon")
    if (
        not isinstance(mechanism, Targets)
        or not any(deltas + epsilons)
        or getattr(setup.terms[0], "proof", None) == "silence"
    ):
        return setup
    name = "noise" if setup.plans[0].noise else "grid"
    solved: dict[Hashable, tuple[float, Tally]] = {}
    plans, tallies = [], {}
    for plan, delta, epsilon in zip(setup.plans, deltas, epsilons, strict=True):
        if (delta or epsilon) and not plan.hostility:
            key = "mechanism.target_epsilon" if epsilon else "mechanism.target_delta"
            terms = _covered(setup, plan, key)
            target = Target(
                terms.epsilon_delta if epsilon else delta, epsilon or 0, mechanism.horizon == "unlimited"
            )
            alike = likeness(plan, terms), target
            try:
                solved[alike] = solved.get(alike) or calibrate(plan, terms, target)
            except InputError as error:
                raise SettingError(key, f"cannot be met for agent {plan.name}: {error}") from None
            initial, tallies[plan.index] = solved[alike]
            changed: dict[str, Any] = {name: replace(getattr(plan, name), initial=initial)}
            plan = _must_last(replace(plan, **changed))
        plans.append(plan)
    initials = [getattr(plan, name).initial for plan in plans]
    config = replace(setup.config, mechanism=mechanism.with_scales(initials))
    return replace(setup, plans=plans, config=config, tallies=tallies)


def with_frozen_targets(setup: Setup) -> Setup:
    """For more rounds on the grids or noise of an earlier calibration, which must still meet its targets."""
    plans = []
    for plan, delta, epsilon in zip(
        setup.plans, *(mechanism_option(setup, f"target_{n}") for n in ("delta", "epsilon")), strict=True
    ):
        if (delta or epsilon) and not plan.hostility:
            terms, plan = _covered(setup, plan, "mechanism"), _must_last(plan)
            last = last_affordable_round(
                plan, terms, partial(_within, None if epsilon else delta, epsilon, margin=-1e-12)
            )
            if last is not None:
                target = f"ε = {epsilon:g}" if epsilon else f"δ = {delta:g}"
                raise InputError(f"agent {plan.name} would pass its target of {target} after {last:,} rounds")
        plans.append(plan)
    return replace(setup, plans=plans)


def _within(delta: float | None, epsilon: float | None, loss: Loss, margin: float = 1e-10) -> bool:
    # The margin keeps float error between two ways of adding up from passing a budget.
    fits_delta = delta is None or loss.delta <= delta * (1 - margin)
    return fits_delta and (
        epsilon is None or (loss.epsilon is not None and loss.epsilon <= epsilon * (1 - margin))
    )


def with_budgets(setup: Setup) -> Setup:
    """The setup in which each agent with a budget knows its last round."""
    deltas, epsilons = mechanism_option(setup, "budget"), mechanism_option(setup, "epsilon_budget")
    plans = []
    for plan, delta, epsilon in zip(setup.plans, deltas, epsilons, strict=True):
        if (delta or epsilon) and not plan.hostility:
            terms = _covered(setup, plan, "mechanism.budget" if delta else "mechanism.epsilon_budget")
            plan = replace(
                plan, stops_at=None
            )  # A resumed plan has one, past which nothing would be counted.
            plan = replace(
                _must_last(plan),
                stops_at=last_affordable_round(plan, terms, partial(_within, delta, epsilon)),
            )
        plans.append(plan)
    return replace(
        setup, plans=plans, tallies={i: t for i, t in setup.tallies.items() if plans[i].stops_at is None}
    )


def refuse_contradictions(setup: Setup) -> None:
    config, terms = setup.config, setup.terms[0]
    mechanism, poisson = config.mechanism, config.data.stream.mode == "poisson"
    if getattr(mechanism, "bound", None) == "tight" and isinstance(terms, Terms) and not terms.tight:
        raise SettingError(
            "mechanism.bound", "the tight bound needs algorithm.gradient_at: broadcast, under `tracking`"
        )
    if not config.algorithm.bears_stale and any(
        mechanism_option(setup, "budget") + mechanism_option(setup, "epsilon_budget")
    ):
        raise SettingError(
            "mechanism.budget", "this algorithm cannot go on once an agent falls silent; use a target"
        )
    if (
        getattr(mechanism, "target_epsilon", None)
        and getattr(mechanism, "target_delta", None)
        and not isinstance(mechanism, ApproximateEpsilon)
    ):
        raise SettingError(
            "mechanism.target_delta", "this mechanism's ε is pure, so give one target, not both"
        )
    if getattr(config.algorithm, "eigenvector", None) == "online" and any(
        p.outgoing or p.presence for p in setup.plans
    ):
        raise SettingError(
            "algorithm.eigenvector",
            "`online` cannot run with faults or a changing graph: a stale z changes the gain, and δ with it, "
            "by orders of magnitude. Use `none` or `exact`",
        )
    if poisson and config.algorithm.gradient != "batch":
        raise SettingError("data.stream.mode", "`poisson` draws batches; set algorithm.gradient: batch")
    if isinstance(mechanism, Gaussian):
        if mechanism.adjacency == "add_remove" and not poisson:
            raise SettingError("mechanism.adjacency", "`add_remove` needs a `poisson` stream")
        if mechanism.noise_multiplier and (mechanism.target_delta or mechanism.target_epsilon):
            raise SettingError(
                "mechanism.noise_multiplier", "a target sets the noise already; drop one of them"
            )
