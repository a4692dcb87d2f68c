"""A group's received frames: checked, and held until their exchange comes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ldpnet.agents.group import Group
from ldpnet.agents.mixing import Arrival
from ldpnet.arrays import Flags, Floats
from ldpnet.transport.wire import Frame, MalformedFrame, Part, decode, envelope


class _Edge(NamedTuple):
    """Where one sender's channel goes: its row of `numbers` and `grid`, which is `edge` of a bundle's."""

    numbers: Floats
    grid: Floats
    bundle: int
    edge: int


class Mailbox:
    """Holds at most `agents` exchanges: θ and ψ edges together are strongly connected, and every agent
    waits for its in-neighbours, so none can lead another by more.

    Where agents can restart, frames come again and from further ahead, and `lenient` lets them.
    """

    def __init__(self, group: Group, lenient: bool = False) -> None:
        first = group.plans[0]
        self.malformed = group.counters["malformed"]
        self._group = group
        self._lenient = lenient
        self._lead = first.rounds * group.exchanges if lenient else first.agents
        self._decode = decode if group.largest_payload is None else self._screened
        self._held: dict[int, dict[tuple[int, int], list[Part]]] = {}
        self._edges: dict[tuple[int, int], dict[int, _Edge]] = {}
        self._arrivals: list[Arrival] = []
        for bundle, inbox in group.inboxes.items():
            numbers, grid = inbox.numbers.copy(), inbox.grid.copy()
            self._arrivals.append((inbox, numbers, grid, None))
            ends = zip(inbox.rows.tolist(), inbox.senders.tolist(), inbox.channels.tolist(), strict=True)
            for edge, (row, sender, channel) in enumerate(ends):
                place = _Edge(numbers[edge], grid[edge], bundle.place, edge)
                self._edges.setdefault((row, sender), {})[channel] = place

    @property
    def queued(self) -> int:
        return sum(map(len, self._held.values()))

    def accept(self, data: bytes, rows: Sequence[int] = (0,)) -> None:
        """Keep a frame for these agents if it fits the protocol; count and drop any other."""
        tick = self._group.tick
        try:
            frame = self._decode(data)
        except MalformedFrame:
            self._drop(data, rows)
            return
        for row in rows:
            link = row, frame.sender
            if not self._fits(frame.parts, link) or frame.round > tick + self._lead:
                self._drop(data, [row])
            elif frame.round >= tick and link not in self._held.setdefault(frame.round, {}):
                self._held[frame.round][link] = frame.parts
            elif not self._lenient:
                self.malformed[row] += 1

    def _fits(self, parts: list[Part], link: tuple[int, int]) -> bool:
        if (edges := self._edges.get(link)) is None:
            return False
        for part in parts:
            edge = edges.get(part.channel)
            if edge is None or len(edge.numbers) != len(part.numbers):
                return False
            if type(part.grid) is np.ndarray and len(part.grid) != len(edge.grid):
                return False
        return True

    def _screened(self, data: bytes) -> Frame:
        frame, largest = decode(data), self._group.largest_payload
        if not all(np.abs(part.values()).max(initial=0) <= largest for part in frame.parts):
            raise MalformedFrame("too large")
        return frame

    def _drop(self, data: bytes, rows: Sequence[int]) -> None:
        """A hostile neighbour sends nothing better, so its frame counts as empty, and the round goes on."""
        for row in rows:
            self.malformed[row] += 1
        if self._group.largest_payload is None:
            return
        try:
            empty = envelope(data)
        except MalformedFrame:
            return
        if 0 <= empty.round - self._group.tick <= self._lead:
            for link in ((row, empty.sender) for row in rows if (row, empty.sender) in self._edges):
                self._held.setdefault(empty.round, {}).setdefault(link, [])

    def is_complete(self) -> bool:
        return len(self._held.get(self._group.tick, ())) == len(self._edges)

    def missing(self) -> list[int]:
        held = self._held.get(self._group.tick, {})
        return sorted({link[1] for link in self._edges if link not in held})

    def deliver(self) -> None:
        """Hand this exchange's frames to the group."""
        frames, unfilled, arrivals = self._held.pop(self._group.tick, {}), 0, []
        for link, parts in frames.items():
            edges = self._edges[link]
            for part in parts:
                edge = edges[part.channel]
                edge.numbers[...] = part.numbers
                edge.grid[...] = 1.0 if part.grid is None else part.grid
            unfilled -= len(parts)
        for inbox in self._group.open_inboxes:
            arrivals.append(self._arrivals[inbox.bundle.place])
            unfilled += len(inbox.targets)
        if unfilled:
            present = self._present(frames)
            arrivals = [
                (inbox, numbers, grid, present[inbox.bundle.place]) for inbox, numbers, grid, _ in arrivals
            ]
        self._group.deliver(arrivals)

    def _present(self, frames: dict[tuple[int, int], list[Part]]) -> list[Flags]:
        present = [np.zeros(len(numbers), bool) for _, numbers, _, _ in self._arrivals]
        for link, parts in frames.items():
            for edge in (self._edges[link][part.channel] for part in parts):
                present[edge.bundle][edge.edge] = True
        return present
