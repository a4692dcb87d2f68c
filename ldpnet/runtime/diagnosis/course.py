"""How a run went, by the best measure of its model that the evaluations hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ldpnet.arrays import Floats, Ints
from ldpnet.planning.monitoring import MonitorPlan
from ldpnet.store.diagnosis import Change, Measure
from ldpnet.store.metrics import Evaluation

# So that sums of figures that overflowed stay finite, and JSON can hold them.
HUGE = 1e300
# In this order. Each is better when lower.
MEASURES: tuple[Measure, ...] = ("gap", "test_loss", "error_rate")
FEWEST_ROUNDS = 20


def _values(evaluation: Evaluation, measure: Measure) -> Floats:
    return np.asarray(1 - evaluation["accuracy"] if measure == "error_rate" else evaluation[measure])


@dataclass(frozen=True)
class Onset:
    """Where trouble first shows: in `round`, and not yet `after` an earlier one. `agent` is an index."""

    round: int
    agent: int | None
    after: int | None = None


@dataclass(frozen=True)
class Course:
    """`values` has a row for each of the `rounds`, and a column for each of the honest `agents`."""

    measure: Measure
    rounds: Ints
    agents: Ints
    values: Floats

    @classmethod
    def of(cls, plan: MonitorPlan, evaluations: Sequence[Evaluation]) -> Self | None:
        honest = np.flatnonzero([agent.is_honest for agent in plan.agents])
        for measure in MEASURES if evaluations else ():
            if np.isfinite(_values(evaluations[0], measure)[honest]).all():
                values = np.array([_values(own, measure)[honest] for own in evaluations])
                rounds = np.array([own.round for own in evaluations])
                return cls(measure, rounds, honest, np.fmin(values, HUGE))
        return None

    @cached_property
    def means(self) -> Floats:
        return np.asarray(self.values.mean(axis=1))

    @property
    def start(self) -> float:
        return float(self.means[0])

    @property
    def end(self) -> float:
        return float(self.means[-1])

    @property
    def change(self) -> Change:
        return Change(measure=self.measure, start=self.start, end=self.end, round=int(self.rounds[-1]))

    def between(self, first: float, last: float) -> Floats:
        """The means of the rounds above `first` and up to `last`."""
        return self.means[(self.rounds > first) & (self.rounds <= last)]

    @cached_property
    def level(self) -> float:
        """Where it is in the last quarter, so that one unlucky evaluation does not count."""
        return float(np.median(self.between(0.75 * self.rounds[-1] - 1, self.rounds[-1])))

    @cached_property
    def has_settled(self) -> bool:
        """False if it is still falling, and also if there is too little to tell."""
        last = self.rounds[-1]
        before = self.between(last / 4, 2 * last / 3)
        if last < FEWEST_ROUNDS or not len(before):
            return False
        earlier = float(np.median(before))
        fall, bends = earlier - self.level, np.diff(self.between(last / 4, last), 2)
        if fall > 0.3 * earlier:
            return False
        jitter = float(np.median(np.abs(bends))) if len(bends) else 0.0
        # A slow run is not stalled if it goes on at something like the pace that it began with.
        return fall <= jitter or fall < min(0.03 * earlier, 0.2 * (self.start - float(self.means.min())))

    def rise(self, for_good: bool) -> Onset:
        """Of the climb that first, or `for_good`, took it past its start."""
        above = self.means > min(2 * self.start, (self.start + self.end) / 2)
        above[0], above[-1] = False, True
        place = int(np.flatnonzero(~above)[-1] + 1 if for_good else above.argmax())
        foot = place - 1
        while foot and self.means[foot - 1] < self.means[foot]:
            foot -= 1
        # A sound run drifts too, so the climb counts from where it has doubled.
        place = next((own for own in range(foot + 1, place) if self.means[own] > 2 * self.means[foot]), place)
        return self._onset(place, self.values[place])

    def standstill(self) -> Onset:
        """Of its present level, whether it came from above or has fallen back to it."""
        place = int((self.means <= 1.1 * self.level).argmax())
        if len(better := np.flatnonzero(self.means < self.level / 10)):
            place = min(int(better[-1]) + 1, len(self.means) - 1)
        return self._onset(place, self.values[place:].mean(axis=0))

    def _onset(self, place: int, values: Floats) -> Onset:
        worst = int(self.agents[values.argmax()]) if values.max() > 1.01 * values.min() else None
        return Onset(int(self.rounds[place]), worst, int(self.rounds[place - 1]) if place else None)

    def first_hit(self, candidates: Sequence[int]) -> int:
        """Of these honest agents, the one that is worst off at the first evaluation after the start."""
        values = dict(zip(self.agents.tolist(), self.values[:2][-1].tolist(), strict=True))
        return max(candidates, key=values.__getitem__)
