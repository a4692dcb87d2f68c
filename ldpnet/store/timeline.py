"""A trace at any round. Only what is asked for is read, so a seek costs the same in a trace of any size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice
from pathlib import Path

from ldpnet.store.folder import trace_files
from ldpnet.store.replay import Replay
from ldpnet.transport.header import TraceHeader
from ldpnet.transport.trace import TraceReader
from ldpnet.transport.wire import Frame, MalformedFrame, decode

BEYOND_ANY_ROUND = 1 << 62
# An exchange of one sender: its frame for each audience, and on faulty links the delays for each receiver.
Exchange = tuple[list[bytes], list[list[int]] | None]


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


def routes_from(header: TraceHeader) -> Iterator[tuple[Route, str]]:
    """Each with its receiver's name."""
    ends = [
        (number, receiver, name)
        for number, audience in enumerate(header.audiences)
        for receiver, name in zip(audience.receivers, audience.names, strict=False)
    ]
    for place, (number, receiver, name) in enumerate(ends):
        yield Route(header.index, receiver, number, place), str(name)


class Timeline:
    """Of the edges that the `replay` of that `path` selects."""

    def __init__(self, replay: Replay, path: Path) -> None:
        readers = [TraceReader(file) for file in trace_files(path)]
        self._readers = {reader.header.index: reader for reader in readers if reader.header}
        self.headers = {header.index: header for header in replay.headers}
        self.names = {index: str(header.name) for index, header in self.headers.items()}
        self.routes: list[Route] = []
        self.outgoing: dict[int, list[Route]] = {index: [] for index in self.headers}
        for header in replay.headers:
            for route, name in routes_from(header):
                self.names.setdefault(route.receiver, name)
                if (str(header.name), name) in replay.links:
                    self.routes.append(route)
                    self.outgoing[header.index].append(route)
        self.exchanges = max((header.exchanges for header in replay.headers), default=1)
        self._round = -1
        self._at_hand: dict[int, list[Exchange]] = {}
        self._decoded: dict[bytes, Frame | None] = {}

    @cached_property
    def rounds(self) -> int:
        """Those of the longest file that has a selected edge."""
        readers = [self._readers[index] for index, own in self.outgoing.items() if own or not self.routes]
        for reader in readers:
            reader.seek(BEYOND_ANY_ROUND)
        longest = max((reader.rounds for reader in readers), default=0)
        return -(-longest // self.exchanges)

    def _read(self, sender: int, start: int, stop: int) -> Iterator[tuple[int, list[Exchange]]]:
        """The sender's rounds in this range, as far as its file goes."""
        reader, first = self._readers[sender], start * self.exchanges
        if reader.rounds > first:
            reader = self._readers[sender] = TraceReader(reader.path)
        if reader.rounds < first:
            reader.seek(first)
        ticks = islice(reader, (stop - start) * self.exchanges if reader.rounds == first else 0)
        entries = (((reader.rounds - 1) // self.exchanges, (frames, reader.fates)) for frames in ticks)
        for round_, own in groupby(entries, key=lambda entry: entry[0]):
            yield round_, [exchange for _, exchange in own]

    def crossings(self, route: Route, round_: int) -> list[Crossing]:
        """One for each exchange of the round that the sender's file holds."""
        if round_ != self._round:
            self._round, self._at_hand, self._decoded = round_, {}, {}
        if route.sender not in self._at_hand:
            self._at_hand[route.sender] = dict(self._read(route.sender, round_, round_ + 1)).get(round_, [])
        return [self._crossing(route, exchange) for exchange in self._at_hand[route.sender]]

    def _crossing(self, route: Route, exchange: Exchange) -> Crossing:
        data, channels = exchange[0][route.audience], self.headers[route.sender].channels
        if data not in self._decoded:
            self._decoded[data] = _decoded(data, len(channels))
        return Crossing(route, len(data), self._decoded[data], channels, _delays(route, exchange))

    def losses(self, sender: int, start: int, stop: int) -> Iterator[tuple[int, Route]]:
        """The rounds in this range in which a frame of the sender was lost, and where."""
        for round_, exchanges in self._read(sender, start, stop):
            for exchange in exchanges:
                for route in self.outgoing[sender] if exchange[1] else ():
                    if not _delays(route, exchange) and not _is_empty(exchange[0][route.audience]):
                        yield round_, route

    def silences(self, sender: int, start: int, stop: int) -> Iterator[tuple[int, bool]]:
        """The rounds in this range in which the sender fell silent (True), or spoke again."""
        was_silent = False
        for round_, exchanges in self._read(sender, max(0, start - 1), stop):
            frames = [frame for own, _ in exchanges for frame in own]
            is_silent = bool(frames) and len(exchanges) == self.exchanges and all(map(_is_empty, frames))
            if is_silent != was_silent and round_ >= start:
                yield round_, is_silent
            was_silent = is_silent


def _delays(route: Route, exchange: Exchange) -> list[int]:
    fates = exchange[1] or ()
    return fates[route.place] if route.place < len(fates) else [0]


def _is_empty(data: bytes) -> bool:
    """Only a frame that ends in msgpack's empty list can be one."""
    return data.endswith(b"\x90") and (frame := _decoded(data, 0)) is not None and not frame.parts


def _decoded(data: bytes, channels: int) -> Frame | None:
    try:
        frame = decode(data)
    except MalformedFrame:
        return None
    return frame if all(0 <= part.channel < channels and len(part.numbers) for part in frame.parts) else None
