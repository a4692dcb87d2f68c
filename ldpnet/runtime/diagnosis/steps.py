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

UNSTABLE_GROWTH = 30.0
# The gain that a balanced graph needs is 1.
LARGE_GAIN = 10
# A message that is late by this share of the run crosses its link too few times to bring agreement.
LONG_LAG = 0.05
FADED_SHARE = 0.1
SHORT_REACH, AMPLE_REACH = 3.0, 100.0


def _is_unstable(trial: "Parabolas") -> bool:
    return trial.growth(UNSTABLE_GROWTH) > UNSTABLE_GROWTH


def _is_exact(case: Case) -> bool:
    """Whether parabolas are what the run had. Any other loss is seldom as steep as it can be."""
    first = case.first
    return first.model.quadratic and first.model.clip is None and not first.mechanism.limits_records


def large_gain(case: Case) -> Finding | None:
    worst, trial = max(case.plan.agents, key=lambda agent: agent.gain.largest), trial_of(case)
    if not case.first.algorithm.plain_gain or worst.gain.largest <= LARGE_GAIN:
        return None
    spreads = message_spread, gradient_spread
    is_enough = any(
        explains(case, own(case, True)) and not explains(case, own(case, False)) for own in spreads
    )
    if trial and _is_unstable(trial):
        is_enough = not _is_unstable(replace(trial, gains=(PowerLaw(1.0),) * len(trial.gains)))
    figures = {"gain": worst.gain.largest, "step": case.first.step.largest}
    return Finding("gain", "algorithm.eigenvector", figures, is_enough, peer=worst.index)


def long_step(case: Case) -> Finding | None:
    if case.curvatures is None:
        return None
    step, curvature, trial = case.first.step.largest, float(case.curvatures.max()), trial_of(case)
    # Without a trial: past 2, plain gradient descent is unstable.
    if not (_is_unstable(trial) if trial else step * curvature > 2):
        return None
    gain = max(agent.gain.largest for agent in case.plan.agents)
    suggested = trial.bearable_step() if trial else float(f"{0.5 / curvature:.2g}")
    if suggested and suggested * curvature * gain > 1:  # At the edge of stability, errors hardly shrink.
        suggested /= 2
    return Finding(
        "step",
        case.step_key("initial"),
        {"step": step, "gain": gain, "curvature": curvature},
        sure=_is_exact(case),
        suggested=None if case.first.algorithm.phases else suggested,
    )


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


def delay(case: Case) -> Finding | None:
    late = [link for link in case.faulty_links if _lag(link)]
    if not late or not case.first.algorithm.bears_stale:
        return None
    worst, prompt = max(late, key=_lag), trial_of(case)
    lags = tuple((link.sender, link.receiver, min(_lag(link), case.rounds)) for link in late)
    unsettles = bool(prompt and _is_unstable(replace(prompt, lags=lags)) and not _is_unstable(prompt))
    starves = case.symptom == "stalled" and _lag(worst) >= LONG_LAG * case.rounds
    if not unsettles and not starves:
        return None
    figures = {"lag": _lag(worst), "step": case.first.step.largest, "rounds": case.rounds}
    return Finding("delay", _lag_key(case, worst), figures, unsettles and _is_exact(case), peer=worst.sender)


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
