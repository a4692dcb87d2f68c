"""Finding what a dropped connection lost: one end says that it was sent, and the other goes on waiting."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from ldpnet.runtime.engines.health import Vitals

# Before each request. They grow, as a large frame on a slow network looks just like a lost one.
PAUSES = (0.2, 1.0, 2.0, 4.0)
# A sender, and its receiver or None for the monitor.
Edge = tuple[int, int | None]


@dataclass
class Gap:
    """`progress` is how far the receiver has come. It has `waited` so long in vain for a willing sender."""

    sender: int
    receiver: int | None
    progress: Hashable
    asked_at: float
    requests: int = 0
    waited: float = 0.0

    @property
    def wants_new_connection(self) -> bool:
        """ZeroMQ notices no connection that has gone silent, and gives one up after a protocol error."""
        return self.requests % 2 == 0


class Repairs:
    def __init__(self, slack: float) -> None:
        self._slack = slack
        self._gaps: dict[Edge, Gap] = {}

    def due(self, agents: Sequence[Vitals], monitor: Vitals, now: float) -> list[Gap]:
        """The gaps whose senders should be asked now."""
        known, self._gaps, due = self._gaps, {}, []
        for edge, progress in _outstanding(agents):
            gap = known.get(edge)
            if gap is None or gap.progress != progress:
                gap = Gap(*edge, progress, asked_at=now)
            self._gaps[edge] = gap
            sender, receiver = agents[gap.sender], monitor if gap.receiver is None else agents[gap.receiver]
            pause = PAUSES[min(gap.requests, len(PAUSES) - 1)] * self._slack
            still_waits = receiver.phase == "waiting" and receiver.heard_at > gap.asked_at + pause
            # An agent reads its orders between rounds.
            has_one_unread = gap.requests and sender.phase == "computing" and sender.moved_at <= gap.asked_at
            if still_waits and sender.heard_at > gap.asked_at and not has_one_unread:
                gap.asked_at, gap.requests, gap.waited = now, gap.requests + 1, gap.waited + pause
                due.append(gap)
        return due


def _outstanding(agents: Sequence[Vitals]) -> Iterator[tuple[Edge, Hashable]]:
    for index, agent in enumerate(agents):
        if agent.reports > agent.reports_received:
            yield (index, None), (agent.pid, agent.reports_received)
        for sender in agent.waiting_for:
            if agents[sender].exchange >= agent.exchange:
                yield (sender, index), (agent.exchange, len(agent.waiting_for))
