"""Causes in the update rule: its step, its gain, and messages too late for them."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from ldpnet.runtime.diagnosis.case import Case, Finding
from ldpnet.runtime.diagnosis.noise import explains, gradient_spread, message_spread
from ldpnet.runtime.diagnosis.trial import trial_of
from ldpnet.schedules import PowerLaw
from ldpnet.topology.faults import Link

if TYPE_CHECKING:
    from ldpnet.planning.stability import Parabolas

# Errors that grow so much in the trial make its step a suspect, and the likely cause.
RESTLESS_GROWTH, UNSTABLE_GROWTH = 3.0, 30.0
LINGERING = 0.03
# The gain that a balanced graph needs is 1.
LARGE_GAIN = 10
# A message that is late by this share of the run crosses its link too few times to bring agreement.
LONG_LAG = 0.05
# The trial keeps every message for this long.
LONGEST_LAG = 1000
FADED_SHARE = 0.1
SHORT_REACH, AMPLE_REACH = 3.0, 100.0


def _is_unstable(trial: "Parabolas", growth: float = UNSTABLE_GROWTH) -> bool:
    return trial.growth(UNSTABLE_GROWTH) > growth


def _lingers(case: Case, trial: "Parabolas", calmer: "Parabolas") -> bool:
    """Whether errors stay in this trial that die away in a calmer one. That cannot explain a great growth."""
    if case.course is None or case.course.level > RESTLESS_GROWTH**2 * case.course.start:
        return False
    return trial.remnant(UNSTABLE_GROWTH) > max(LINGERING, 3 * calmer.remnant(UNSTABLE_GROWTH))


def _is_restless(case: Case, trial: "Parabolas") -> bool:
    halved = replace(trial, step=replace(trial.step, initial=trial.step.initial / 2))
    return _is_unstable(trial, RESTLESS_GROWTH) or _lingers(case, trial, halved)


def _is_exact(case: Case) -> bool:
    """Whether parabolas are what the run had. Any other loss is seldom as steep as it can be."""
    first = case.first
    return first.model.quadratic and first.model.clip is None and not first.mechanism.limits_records


def _has_large_gain(case: Case) -> bool:
    """One that a setting can take away."""
    largest = max(agent.gain.largest for agent in case.plan.agents)
    return case.first.algorithm.plain_gain is not None and largest > LARGE_GAIN


def large_gain(case: Case) -> Finding | None:
    if not _has_large_gain(case):
        return None
    worst, trial = max(case.plan.agents, key=lambda agent: agent.gain.largest), trial_of(case)
    swamps = any(
        explains(case, spread(case, gained=True)) and not explains(case, spread(case, gained=False))
        for spread in (message_spread, gradient_spread)
    )
    figures = {"gain": worst.gain.largest, "step": case.first.step.largest}
    is_enough = swamps or (trial is not None and _is_unstable(trial))
    return Finding("gain", "algorithm.eigenvector", figures, is_enough, peer=worst.index)


def long_step(case: Case) -> Finding | None:
    if case.curvatures is None:
        return None
    step, curvature, trial = case.first.step.largest, float(case.curvatures.max()), trial_of(case)
    gain = max(agent.gain.largest for agent in case.plan.agents)
    if trial and _has_large_gain(case):  # That is a cause of its own, so the step is judged without it.
        trial, gain = replace(trial, gains=(PowerLaw(1.0),) * len(trial.gains)), 1.0
    # Without a trial: past 2, plain gradient descent is unstable.
    if not (_is_restless(case, trial) if trial else step * curvature > 2):
        return None
    edge = replace(trial, lags=_lags(case)).bearable_step() if trial else 1 / curvature
    # At the edge of stability errors hardly shrink, so half of it is advised.
    suggested = float(f"{edge / 2:.2g}") if edge and not case.first.algorithm.phases else None
    figures = {"step": step, "gain": gain, "curvature": curvature}
    is_enough = _is_exact(case) and (trial is None or _is_unstable(trial))
    return Finding("step", case.step_key("initial"), figures, is_enough, suggested)


def _lag(link: Link) -> int:
    """The usual age of the newest value that has come along a link."""
    waiting = (link.burst or 1 / (1 - link.loss)) * link.loss if link.loss < 1 else 0
    return round(link.delay + math.sqrt(link.jitter) + link.reorder + waiting)


def _lag_key(case: Case, link: Link) -> str:
    shares = {
        "delay": link.delay,
        "jitter": math.sqrt(link.jitter),
        "loss": _lag(replace(link, delay=0, jitter=0)),
    }
    option = max(shares, key=shares.__getitem__)
    return case.fault_key(link, option)


def _lags(case: Case) -> tuple[tuple[int, int, int], ...]:
    late = (link for link in case.faulty_links if _lag(link))
    return tuple((link.sender, link.receiver, min(_lag(link), case.rounds, LONGEST_LAG)) for link in late)


def delay(case: Case) -> Finding | None:
    lags = _lags(case)
    if not lags or not case.first.algorithm.bears_stale:
        return None
    worst, prompt = max(case.faulty_links, key=_lag), trial_of(case)
    # If errors grow even without delay, the step is to blame.
    growth = replace(prompt, lags=lags).growth(UNSTABLE_GROWTH) if prompt and not _is_unstable(prompt) else 1
    starves = case.symptom == "stalled" and _lag(worst) >= LONG_LAG * case.rounds
    lingers = prompt is not None and _lingers(case, replace(prompt, lags=lags), prompt)
    if growth <= RESTLESS_GROWTH and not starves and not lingers:
        return None
    figures = {"lag": _lag(worst), "step": case.first.step.largest, "rounds": case.rounds}
    is_enough = growth > UNSTABLE_GROWTH and _is_exact(case)
    return Finding("delay", _lag_key(case, worst), figures, is_enough, peer=worst.sender)


def _late_share(case: Case) -> float:
    """Of the sum of all steps, that of the run's second half."""
    steps = case.first.step.values(0, case.rounds)
    return float(steps[len(steps) // 2 :].sum() / steps.sum())


def _reach(case: Case) -> float | None:
    """Σ λ times the curvature: without noise, an error shrinks at most by about e to that power."""
    if case.curvatures is None:
        return None
    steps = float(case.first.step.values(0, case.rounds).sum()) * case.first.algorithm.gradient_calls
    return steps * float(case.curvatures.mean())


def is_merely_short(case: Case) -> bool:
    """Whether its steps have not had the time to get anywhere, and more rounds would give them that."""
    reach = _reach(case)
    return reach is not None and reach < SHORT_REACH and _late_share(case) > FADED_SHARE


def fading_step(case: Case) -> Finding | None:
    if case.symptom != "stalled" or (share := _late_share(case)) > FADED_SHARE:
        return None
    reach, steps = _reach(case), case.first.step.values(0, case.rounds)
    if reach is not None and reach > AMPLE_REACH:
        return None
    figures = {"step": float(steps[0]), "last": float(steps[-1]), "share": share}
    return Finding("fading_step", case.step_key("decay"), figures, reach is not None and reach < SHORT_REACH)
