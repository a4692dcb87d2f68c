"""Whether a run that completed went wrong at all. In doubt, it did not."""

import numpy as np

from ldpnet.planning.monitoring import MonitorPlan
from ldpnet.runtime.diagnosis.course import Course
from ldpnet.store.diagnosis import Measure
from ldpnet.store.metrics import Evaluation

# Shares of the start. A loss or an error rate has a floor that nobody knows, so it must hardly have moved.
POOR: dict[Measure, float] = {"gap": 0.25, "test_loss": 0.9, "error_rate": 0.9}
# A gap this large counts only if something other than noise is surely to blame.
BIASED = 0.05
WORSE = 1.5
# A classifier whose loss has grown this much must be more accurate to pass as useful.
WILD = 10
# A run may start near its optimum, so the start counts as at least this share of a loss that suits the data.
LEAST_START = 0.01


def yardstick(plan: MonitorPlan, course: Course) -> float:
    """The measure of a model that has learned nothing."""
    if course.measure == "error_rate":
        return max(course.start, _error_of_guessing(plan))
    return max(course.start, LEAST_START * plan.magnitudes.loss)


def poor_above(plan: MonitorPlan, course: Course) -> float:
    poor = POOR[course.measure] * yardstick(plan, course)
    return min(poor, plan.target_gap) if plan.target_gap and course.measure == "gap" else poor


def notable_above(plan: MonitorPlan, course: Course) -> float:
    poor = poor_above(plan, course)
    return min(poor, BIASED * yardstick(plan, course)) if course.measure == "gap" else poor


def is_useful(plan: MonitorPlan, course: Course, last: Evaluation) -> bool:
    """Whether the last model will do. Noise can give a classifier a large loss and leave it accurate."""
    if min(course.end, course.level) <= poor_above(plan, course):
        return True
    error = 1 - float(last["accuracy"][course.agents].mean())
    if np.isnan(error) or (plan.target_gap and course.measure == "gap"):
        return False
    is_wild = course.end > WILD * yardstick(plan, course)
    return error <= _error_of_guessing(plan) / (5 if is_wild else 2)


def has_worsened(plan: MonitorPlan, course: Course) -> bool:
    return min(course.end, course.level) > WORSE * yardstick(plan, course)


def has_stalled(plan: MonitorPlan, course: Course) -> bool:
    """Agents that send nothing are not meant to reach the network's optimum."""
    return bool(plan.agents[0].channels) and course.level > notable_above(plan, course) and course.has_settled


def _error_of_guessing(plan: MonitorPlan) -> float:
    """Of always naming the commonest class."""
    assert plan.test is not None  # There is an accuracy.
    return float(1 - np.unique(plan.test.labels, return_counts=True)[1].max() / len(plan.test))
