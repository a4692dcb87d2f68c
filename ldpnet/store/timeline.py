"""A trace at any round. Only what is asked for is read, so a seek costs the same in a trace of any size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from ldpnet.store.replay import Replay
from ldpnet.store.traces import AgentTrace, Exchange
from ldpnet.transport.wire import Frame


@dataclass(frozen=True)
class Route:
    """An edge by its agents' indices, with its places in the sender's trace."""

    sender: int
    receiver: int
    audience: int
    place: int


@dataclass(frozen=True)
class Crossing:
    """One frame on one edge. `delays` are those of the copies that arrived. A malformed `frame` is None."""

    route: Route
    size: int
    frame: Frame | None
    channels: Sequence[str]
    delays: Sequence[int]

    @property
    def is_empty(self) -> bool:
        return self.frame is not None and not self.frame.parts

    @property
    def is_lost(self) -> bool:
        return not self.delays and not self.is_empty


class Timeline:
    """Of the edges that the `replay` selects."""

    def __init__(self, replay: Replay) -> None:
        self._traces = {trace.header.index: trace for trace in replay.traces.agents()}
        self.headers = {index: trace.header for index, trace in self._traces.items()}
        self.names = {index: str(header.name) for index, header in self.headers.items()}
        self.outgoing: dict[int, list[Route]] = {index: [] for index in self.headers}
        for sender, trace in self._traces.items():
            receivers = [receiver for audience in trace.header.audiences for receiver in audience.receivers]
            for receiver, (name, edge) in zip(receivers, trace.edges.items(), strict=False):
                self.names.setdefault(receiver, str(name))
                if (self.names[sender], str(name)) in replay.links:
                    self.outgoing[sender].append(Route(sender, receiver, *edge))
        self.routes = [route for routes in self.outgoing.values() for route in routes]
        self.exchanges = max((header.exchanges for header in replay.headers), default=1)
        self._round = -1
        self._at_hand: dict[int, list[Exchange]] = {}
        self._decoded: dict[bytes, Frame | None] = {}

    @cached_property
    def rounds(self) -> int:
        """Those of the longest file that has a selected edge."""
        senders = [index for index, routes in self.outgoing.items() if routes or not self.routes]
        longest = max((self._traces[index].length() for index in senders), default=0)
        return -(-longest // self.exchanges)

    def _read(self, sender: int, start: int, stop: int) -> Iterator[tuple[int, list[Exchange]]]:
        """The sender's rounds in this range, as far as its file goes."""
        exchanges = self._traces[sender].exchanges([range(start * self.exchanges, stop * self.exchanges)])
        for round_, own in groupby(exchanges, key=lambda exchange: exchange.tick // self.exchanges):
            yield round_, list(own)

    def crossings(self, route: Route, round_: int) -> list[Crossing]:
        """One for each exchange of the round that the sender's file holds."""
        if round_ != self._round:
            self._round, self._at_hand, self._decoded = round_, {}, {}
        if route.sender not in self._at_hand:
            self._at_hand[route.sender] = dict(self._read(route.sender, round_, round_ + 1)).get(round_, [])
        return [self._crossing(route, exchange) for exchange in self._at_hand[route.sender]]

    def _crossing(self, route: Route, exchange: Exchange) -> Crossing:
        data, trace = exchange.frames[route.audience], self._traces[route.sender]
        if data not in self._decoded:
            self._decoded[data] = trace.frame(data)
        return Crossing(
            route, len(data), self._decoded[data], trace.header.channels, exchange.delays(route.place)
        )

    def losses(self, sender: int, start: int, stop: int) -> Iterator[tuple[int, Route]]:
        """The rounds in this range in which a frame of the sender was lost, and where."""
        for round_, exchanges in self._read(sender, start, stop):
            for exchange in exchanges:
                for route in self.outgoing[sender] if exchange.fates else ():
                    frame = exchange.frames[route.audience]
                    if not exchange.delays(route.place) and not _is_empty(frame, self._traces[sender]):
                        yield round_, route

    def silences(self, sender: int, start: int, stop: int) -> Iterator[tuple[int, bool]]:
        """The rounds in this range in which the sender fell silent (True), or spoke again."""
        was_silent = False
        for round_, exchanges in self._read(sender, max(0, start - 1), stop):
            empty = [_is_empty(frame, self._traces[sender]) for own in exchanges for frame in own.frames]
            is_silent = bool(empty) and len(exchanges) == self.exchanges and all(empty)
            if is_silent != was_silent and round_ >= start:
                yield round_, is_silent
            was_silent = is_silent


def _is_empty(data: bytes, trace: AgentTrace) -> bool:
    """Only a frame that ends in msgpack's empty list can be one."""
    return data.endswith(b"\x90") and (frame := trace.frame(data)) is not None and not frame.parts
