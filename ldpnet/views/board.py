"""What a view shows: the state of a run or a replay at one moment."""

import math
import statistics
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from ldpnet.arrays import AgentName
from ldpnet.store.follow import Update
from ldpnet.store.metrics import Metric

CURVE_POINTS = 256


@dataclass
class Board:
    """A replay of a trace alone has no private figures; `wire` then describes each agent's last message."""

    title: str
    names: list[AgentName]
    total_rounds: int
    status: str = "running"
    unlimited: list[float] | None = None
    round: int = 0
    rate: float | None = None
    latest: list[Metric] = field(default_factory=list)
    curves: list[list[Metric]] = field(default_factory=list)
    wire: list[str] | None = None
    log: deque[dict[str, Any]] = field(default_factory=lambda: deque(maxlen=5))
    _paces: deque[tuple[int, float]] = field(default_factory=lambda: deque(maxlen=50))

    def apply(self, update: Update) -> None:
        self.log.extend(update.log)
        for metrics in update.rounds:
            self.latest, self.round = metrics, metrics[0].round
            self._paces.append((self.round, max(metric.seconds for metric in metrics)))
            # Evenly spaced points only, thinned as the run grows.
            if not self.curves or self.round - self.curves[-1][0].round >= self.round / CURVE_POINTS:
                self.curves.append(metrics)
        if len(self._paces) > 1:
            (first, began), (last, ended) = self._paces[0], self._paces[-1]
            self.rate = (last - first) / (ended - began) if ended > began else None

    def curve(self, index: int, name: str, points: int) -> list[float]:
        """One agent's figure at evenly spaced rounds up to now."""
        values, position = [], 0
        for point in range(min(points, len(self.curves))):
            wanted = self.curves[-1][0].round * point / max(1, min(points, len(self.curves)) - 1)
            while self.curves[position][0].round < wanted:
                position += 1
            values.append(getattr(self.curves[position][index], name))
        return values

    def seconds_left(self) -> float | None:
        return (self.total_rounds - self.round) / self.rate if self.rate else None

    def has(self, name: str) -> bool:
        return any(not math.isnan(getattr(metric, name)) for metric in self.latest)

    def mean(self, name: str) -> float:
        return statistics.fmean(self.known(name))

    def known(self, name: str) -> list[float]:
        """Hostile agents have no figures."""
        return [value for metric in self.latest if not math.isnan(value := getattr(metric, name))]
