"""Finding the agent that holds the others up, from their heartbeats."""

import statistics
from collections.abc import Sequence

from ldpnet.runtime.engines.health import Vitals
from ldpnet.store.holdup import Holdup

SILENT_SECONDS = 1.0
# The weight of the latest look in an agent's share of looks at which it was at work.
FRESHNESS = 0.15
BUSY, IDLE = 0.7, 0.3


class Workloads:
    def __init__(self, agents: int) -> None:
        self._busy = [0.5] * agents

    def holdup(self, agents: Sequence[Vitals], now: float, slack: float) -> Holdup | None:
        """An agent that is awaited and silent, or that is nearly always at work while most others wait."""
        for index, agent in enumerate(agents):
            self._busy[index] += FRESHNESS * ((agent.phase == "computing") - self._busy[index])
        for index in sorted({sender for agent in agents for sender in agent.waiting_for}):
            if now - agents[index].heard_at > SILENT_SECONDS * slack:
                return Holdup(index, "silent")
        busiest = max(range(len(agents)), key=self._busy.__getitem__)
        if self._busy[busiest] > BUSY and statistics.median_low(self._busy) < IDLE:
            return Holdup(busiest, "busy")
        return None
