"""Finding the next event of a replay. Losses and silences are in the trace alone, so that is scanned."""

from collections.abc import Generator, Iterator, Sequence
from typing import TYPE_CHECKING

from ldpnet.views.terminal.scene import Event, Kind

if TYPE_CHECKING:
    from ldpnet.views.terminal.playhead import Playhead

MOST_ROUNDS_AT_ONCE = 4096
# It yields the round that it has reached, so that its caller can draw and take keys in between.
Search = Generator[int, None, Event | None]


def find_event(head: "Playhead", kinds: Sequence[Kind], forwards: bool) -> Search:
    """The nearest event of these kinds in another round than the present one."""
    nearest = min if forwards else max
    for start, stop in _spans(head, forwards):
        found = [event for event in head.events if event.kind in kinds and start <= event.round < stop]
        scanned = [kind for kind in kinds if _may_have(head, kind, start, stop)]
        for sender in head.agents if scanned else ():
            found += _traced(head, sender, scanned, start, stop)
            yield start
        if found:
            return nearest(found, key=lambda event: event.round)
        yield start
    return None


def _spans(head: "Playhead", forwards: bool) -> Iterator[tuple[int, int]]:
    """They grow, so that a near event is found at once and a far one in few steps."""
    edge, length = head.round + 1 if forwards else head.round, 1
    while edge <= head.last if forwards else edge > head.first:
        far = min(head.last + 1, edge + length) if forwards else max(head.first, edge - length)
        yield min(edge, far), max(edge, far)
        edge, length = far, min(4 * length, MOST_ROUNDS_AT_ONCE)


def _may_have(head: "Playhead", kind: Kind, start: int, stop: int) -> bool:
    """A run's counters rule out most of its trace."""
    if kind not in ("loss", "outage"):
        return False
    if not head.has_metrics or head.evaluations[-1].round < stop:
        return True
    counter = "lost" if kind == "loss" else "skipped"
    before, after = head.evaluation_before(start - 1), head.evaluation_at(stop)
    return bool((after[counter] > before[counter]).any())


def _traced(head: "Playhead", sender: int, kinds: Sequence[Kind], start: int, stop: int) -> Iterator[Event]:
    name = head.names[sender]
    for round_, route in head.timeline.losses(sender, start, stop) if "loss" in kinds else ():
        yield Event(round_, "loss", f"the frame {name} → {head.names[route.receiver]} is lost", sender)
    for round_, is_silent in head.timeline.silences(sender, start, stop) if "outage" in kinds else ():
        yield Event(round_, "outage", f"agent {name} {'falls silent' if is_silent else 'is back'}", sender)
