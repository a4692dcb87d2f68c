"""One agent's trace as a message for each frame and edge. A frame is decoded only when it is looked into."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from ldpnet.arrays import AgentName, Array, Floats
from ldpnet.store.traces import AgentTrace
from ldpnet.transport.wire import Part

Fate = Literal["on time", "late", "lost"]


def _frozen(array: Array) -> Array:
    """All receivers of a frame share its arrays."""
    array.flags.writeable = False
    return array


class Content:
    def __init__(self, trace: AgentTrace, data: bytes) -> None:
        self._trace = trace
        self._data = data

    @cached_property
    def parts(self) -> dict[str, Part] | None:
        """None if the frame is malformed."""
        frame = self._trace.frame(self._data)
        return {self._trace.header.channels[part.channel]: part for part in frame.parts} if frame else None

    @cached_property
    def integers(self) -> dict[str, Array]:
        """In one type, as arithmetic on the narrow ones of the wire would wrap around."""
        parts = (self.parts or {}).items()
        return {name: _frozen(part.numbers.astype(np.int64)) for name, part in parts if part.grid is not None}

    @cached_property
    def values(self) -> dict[str, Floats]:
        return {name: _frozen(part.values()) for name, part in (self.parts or {}).items()}


@dataclass(slots=True, eq=False)
class EdgeMessage:
    """`delays` says how many rounds late each copy arrived; a lost frame has none.

    `integers`, `grids` and `values` are by channel. One that is sent exactly has only values, and one with
    layers has a grid for each coordinate. A `malformed` frame has no channels.
    """

    round: int
    exchange: int
    sender: AgentName
    receiver: AgentName
    bytes: int
    delays: tuple[int, ...]
    content: Content = field(repr=False)

    @property
    def fate(self) -> Fate:
        """That of the first copy."""
        if not self.delays:
            return "lost"
        return "late" if min(self.delays) else "on time"

    @property
    def malformed(self) -> bool:
        return self.content.parts is None

    @property
    def channels(self) -> list[str]:
        return list(self.content.parts or ())

    @property
    def integers(self) -> dict[str, Array]:
        return self.content.integers

    @property
    def grids(self) -> dict[str, float | Floats]:
        return {name: part.grid for name, part in (self.content.parts or {}).items() if part.grid is not None}

    @property
    def values(self) -> dict[str, Floats]:
        return self.content.values


def _spans(rounds: Sequence[int], per_round: int) -> Iterable[range]:
    if isinstance(rounds, range) and rounds and rounds.step == 1:
        return [range(rounds.start * per_round, rounds.stop * per_round)]
    return (range(t * per_round, (t + 1) * per_round) for t in rounds)


def edge_messages(
    trace: AgentTrace, receivers: Sequence[AgentName], rounds: Sequence[int]
) -> Iterator[EdgeMessage]:
    sender, per_round = trace.header.name, trace.header.exchanges
    edges = [(name, *trace.edges[name]) for name in receivers]
    for exchange in trace.exchanges(_spans(rounds, per_round)):
        round_, number = divmod(exchange.tick, per_round)
        contents = [Content(trace, data) for data in exchange.frames]
        for name, audience, place in edges:
            size = len(exchange.frames[audience])
            yield EdgeMessage(round_, number, sender, name, size, exchange.delays(place), contents[audience])
