"""Telling a run that diverged from one that is only noisy, by its first and last evaluation."""

import sys

import numpy as np

from ldpnet.arrays import Floats
from ldpnet.planning.monitoring import MonitorPlan
from ldpnet.store.divergence import Divergence, Measure
from ldpnet.store.metrics import Evaluation
from ldpnet.store.recorder import Recorder

BEYOND_NOISE = 10
LOSS_GROWTH = 100
# Without a loss, nothing shows that a large θ is a bad one, so it must be far larger.
THETA_GROWTH = 10_000
LOSSES: tuple[Measure, ...] = ("gap", "test_loss")


def find_divergence(
    plan: MonitorPlan, theta: Floats, last: Evaluation, recorder: Recorder
) -> Divergence | None:
    """`theta` has a row for each agent, at the `last` evaluation."""
    honest, start, sound = [agent.is_honest for agent in plan.agents], plan.agents[0].start, plan.magnitudes
    theta = theta[honest]
    moved = np.sqrt(np.square(theta - start).mean(axis=1)).max()
    if moved <= BEYOND_NOISE * sound.noise:
        return None
    for measure in LOSSES:
        if np.isnan(end := float(last[measure][honest].mean())):
            continue
        if end <= LOSS_GROWTH * sound.loss:
            return None
        # The recorder also has the rounds from before a resumption.
        first = float(recorder.evaluations(len(honest))[0][measure][honest].mean())
        return _finding(measure, first, end, last.round) if end > LOSS_GROWTH * first else None
    if (largest := float(np.abs(theta).max())) > THETA_GROWTH * sound.theta:
        return _finding("theta", float(np.abs(start).max()), largest, last.round)
    return None


def _finding(measure: Measure, start: float, end: float, round_: int) -> Divergence:
    """JSON has no infinity."""
    return Divergence(measure=measure, start=start, end=min(end, sys.float_info.max), round=round_)
