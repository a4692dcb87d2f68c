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
        for sender in _suspects(head, "lost", start, stop) if "loss" in kinds else ():
            found += _losses(head, sender, start, stop)
            yield start
        for sender in _suspects(head, "skipped", start, stop) if "outage" in kinds else ():
            found += _silences(head, sender, start, stop)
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


def _suspects(head: "Playhead", counter: str, start: int, stop: int) -> list[int]:
    """The senders whose traces may have added to this counter in these rounds. It rules out most."""
    if not head.has_metrics or head.evaluations[-1].round < stop:
        return head.agents
    has_risen = head.evaluation_at(stop)[counter] > head.evaluation_before(start - 1)[counter]
    if counter == "skipped":
        return [agent for agent in head.agents if has_risen[agent]]
    return sorted({route.sender for route in head.timeline.routes if has_risen[route.receiver]})


def _losses(head: "Playhead", sender: int, start: int, stop: int) -> Iterator[Event]:
    for round_, route in head.timeline.losses(sender, start, stop):
        edge = f"{head.names[sender]} → {head.names[route.receiver]}"
        yield Event(round_, "loss", f"the frame {edge} is lost", sender)


def _silences(head: "Playhead", sender: int, start: int, stop: int) -> Iterator[Event]:
    for round_, is_silent in head.timeline.silences(sender, start, stop):
        change = "falls silent" if is_silent else "is back"
        yield Event(round_, "outage", f"agent {head.names[sender]} {change}", sender)
