"""The first message in which two traces of one agent differ. How a frame is packed makes no difference."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest

import numpy as np

from ldpnet.arrays import AgentName
from ldpnet.experiments.diff.findings import Difference, Number
from ldpnet.store.traces import AgentTrace, Edge, Exchange
from ldpnet.transport.prefix import equal_exchanges
from ldpnet.transport.wire import Part

Channels = dict[str, Part]


@dataclass
class Parting:
    """The `first` difference of any kind, and the first round in which the frames themselves differ."""

    first: Difference | None = None
    round: int | None = None


def channels_of(trace: AgentTrace, exchange: Exchange, audience: int) -> Channels | None:
    """None for a malformed frame."""
    frame = trace.frame(exchange.frames[audience])
    if frame is None or (frame.sender, frame.round) != (trace.header.index, exchange.tick):
        return None
    channels = {trace.header.channels[part.channel]: part for part in frame.parts}
    return channels if len(channels) == len(frame.parts) else None


class Pair:
    """An agent's trace in A and in B. Agents go by name, so their order in the graph may differ."""

    def __init__(self, a: AgentTrace, b: AgentTrace) -> None:
        self.a, self.b, self.name = a, b, a.header.name
        theirs = {str(name): edge for name, edge in b.edges.items()}
        self._edges: dict[AgentName, tuple[Edge, Edge]] = {
            name: (edge, theirs[str(name)]) for name, edge in a.edges.items() if str(name) in theirs
        }
        self._audiences: dict[tuple[int, int], list[AgentName]] = {}
        for name, (one, other) in self._edges.items():
            self._audiences.setdefault((one.audience, other.audience), []).append(name)
        self._same_channels = a.header.channels == b.header.channels

    def parting(self) -> Parting:
        """Afterwards, a trace's `flaw` says if it kept the comparison from going on."""
        per_round, theirs = self.a.header.exchanges, self.b.header.exchanges
        if per_round != theirs:
            return Parting(Difference(what="exchanges", sender=self.name, a=per_round, b=theirs), 0)
        parting = Parting(next(self._lone_edges(), None))
        for one, other in self._unequal_exchanges():
            if one and other:
                content = self._content(one, other)
                found = content or (None if parting.first else self._fate(one, other))
            else:
                content, found = None, self._end(one, other)
            round_, exchange = divmod(max(own.tick for own in (one, other) if own), per_round)
            if found and not parting.first:
                parting.first = replace(found, round=round_, exchange=exchange)
            if content:
                parting.round = round_
            if content or not (one and other):
                break
        return parting

    def _lone_edges(self) -> Iterator[Difference]:
        shared = set(map(str, self._edges))
        for trace in (self.a, self.b):
            if lone := [name for name in trace.edges if str(name) not in shared]:
                in_a = trace is self.a
                yield Difference(what="edge", sender=self.name, receivers=lone, a=in_a, b=not in_a)

    def _unequal_exchanges(self) -> Iterator[tuple[Exchange | None, Exchange | None]]:
        """Those whose bytes do not prove them the same. None is past the end of a trace."""
        alike = self._same_channels and all(one == other for one, other in self._edges.values())
        rest = [range(equal_exchanges(self.a.path, self.b.path) if alike else 0, sys.maxsize)]
        for one, other in zip_longest(self.a.exchanges(rest), self.b.exchanges(rest)):
            if not alike or one != other:
                yield one, other

    def _end(self, one: Exchange | None, other: Exchange | None) -> Difference | None:
        """What a flaw hides is unknown, and so no difference."""
        shorter, longer = (self.b, self.a) if one else (self.a, self.b)
        if shorter.flaw or not longer.edges:
            return None
        return Difference(
            what="end", sender=self.name, receivers=list(longer.edges), a=bool(one), b=bool(other)
        )

    def _fate(self, one: Exchange, other: Exchange) -> Difference | None:
        for name, (ours, theirs) in self._edges.items() if one.fates or other.fates else ():
            if (a := one.delays(ours.place)) != (b := other.delays(theirs.place)):
                return Difference(what="fate", sender=self.name, receivers=[name], a=a, b=b)
        return None

    def _content(self, one: Exchange, other: Exchange) -> Difference | None:
        for (ours, theirs), receivers in self._audiences.items():
            if self._same_channels and one.frames[ours] == other.frames[theirs]:
                continue
            a, b = channels_of(self.a, one, ours), channels_of(self.b, other, theirs)
            if found := _between(self.name, a, b):
                return replace(found, receivers=receivers)
        return None


def _between(sender: AgentName, a: Channels | None, b: Channels | None) -> Difference | None:
    """Of two frames whose bytes differ."""
    difference = partial(Difference, sender=sender)
    if a is None or b is None:
        return difference(what="malformed", a=a is None, b=b is None)
    for name in a | b:
        if name not in a or name not in b:
            return difference(what="channel", channel=name, a=name in a, b=name in b)
        one, other = a[name], b[name]
        if len(one.numbers) != len(other.numbers):
            return difference(what="length", channel=name, a=len(one.numbers), b=len(other.numbers))
        if (unequal := (one.numbers != other.numbers) | (one.grid != other.grid)).any():
            place = int(unequal.argmax())
            return difference(
                what="value",
                channel=name,
                coordinate=place,
                differing=int(unequal.sum()),
                a=_number(one, place),
                b=_number(other, place),
            )
    return None


def _number(part: Part, place: int) -> Number:
    number = part.numbers[place].item()
    if part.grid is None:
        return Number(number, None, None)
    grid = float(np.broadcast_to(part.grid, part.numbers.shape)[place])
    return Number(number * grid, number, grid)
