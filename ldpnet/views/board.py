"""What a view shows: the state of a run or a replay at one moment."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from ldpnet.arrays import AgentName, Floats
from ldpnet.store.follow import LogEntry, Update
from ldpnet.store.metrics import Evaluation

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
    latest: Evaluation = field(default_factory=lambda: Evaluation(0, 0, {}))
    curves: list[Evaluation] = field(default_factory=list)
    wire: list[str] | None = None
    log: deque[LogEntry] = field(default_factory=lambda: deque(maxlen=5))
    _paces: deque[tuple[int, float]] = field(default_factory=lambda: deque(maxlen=50))

    def apply(self, update: Update) -> None:
        self.log.extend(update.log)
        for evaluation in update.rounds:
            self.latest, self.round = evaluation, evaluation.round
            self._paces.append((self.round, float(evaluation["seconds"].max())))
            # Evenly spaced points only, thinned as the run grows.
            if not self.curves or self.round - self.curves[-1].round >= self.round / CURVE_POINTS:
                self.curves.append(evaluation)
        if len(self._paces) > 1:
            (first, began), (last, ended) = self._paces[0], self._paces[-1]
            self.rate = (last - first) / (ended - began) if ended > began else None

    def curve(self, row: int, name: str, points: int) -> list[float]:
        """One agent's figure at evenly spaced rounds up to now."""
        values, position = [], 0
        for point in range(min(points, len(self.curves))):
            wanted = self.curves[-1].round * point / max(1, min(points, len(self.curves)) - 1)
            while self.curves[position].round < wanted:
                position += 1
            values.append(self.curves[position][name].item(row))
        return values

    def seconds_left(self) -> float | None:
        return (self.total_rounds - self.round) / self.rate if self.rate else None

    def value(self, row: int, name: str) -> float:
        return float(self.latest[name][row])

    def has(self, name: str) -> bool:
        return len(self.known(name)) > 0

    def known(self, name: str) -> Floats:
        """Hostile agents have no figures."""
        return np.asarray(self.latest[name][~np.isnan(self.latest[name])])
