"""A group's received frames: checked, and held until their exchange comes."""

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ldpnet.agents.group import Group
from ldpnet.agents.mixing import Arrival, Inbox
from ldpnet.arrays import Array, Floats
from ldpnet.transport.wire import MalformedFrame, PlainPart, envelope, read_frame

# A receiver's row, and a sender.
Link = tuple[int, int]


@dataclass(frozen=True, slots=True)
class _Edge:
    """Where one sender's channel goes: its row of `numbers` and `grid`, at this `place` in an `inbox`."""

    numbers: Floats
    grid: Floats
    inbox: Inbox
    place: int


_Letter = list[tuple[_Edge, float | Floats, Array]]


class Mailbox:
    """Holds at most `agents` exchanges: θ and ψ edges together are strongly connected, and every agent
    waits for its in-neighbours, so none can lead another by more.

    Where agents can restart, frames come again and from further ahead, and `lenient` lets them. Where
    lost frames are sent again, one that was only slow comes twice, and `expects_repeats` lets it.
    """

    def __init__(self, group: Group, lenient: bool = False) -> None:
        first = group.plans[0]
        self.malformed = group.counters["malformed"]
        self._group = group
        self.expects_repeats = lenient
        self._lead = first.rounds * group.exchanges if lenient else first.agents
        self._read = read_frame if group.largest_payload is None else self._screened
        self._held: dict[int, dict[Link, _Letter]] = defaultdict(dict)
        # Rows that hold a hostile frame. It counts on delivery: an early one comes again on resuming.
        self._spoiled: dict[int, list[int]] = defaultdict(list)
        # For each link, by a part's channel and length.
        self._edges: dict[Link, dict[tuple[int, int], _Edge]] = {}
        self._arrivals: dict[Inbox, Arrival] = {}
        self._stages: dict[tuple[Inbox, ...], tuple[list[Arrival], int]] = {}
        for inbox in group.inboxes.values():
            numbers, grid = inbox.numbers.copy(), inbox.grid.copy()
            self._arrivals[inbox] = inbox, numbers, grid, None
            ends = zip(inbox.rows.tolist(), inbox.senders.tolist(), inbox.channels.tolist(), strict=True)
            for place, (row, sender, channel) in enumerate(ends):
                edge = _Edge(numbers[place], grid[place], inbox, place)
                self._edges.setdefault((row, sender), {})[channel, len(edge.numbers)] = edge

    @property
    def queued(self) -> int:
        return sum(map(len, self._held.values()))

    def accept(self, data: bytes, rows: Sequence[int] = (0,)) -> None:
        """Keep a frame for these agents if it fits the protocol; count and drop any other."""
        try:
            sender, tick, parts = self._read(data)
        except MalformedFrame:
            self._drop(data, rows)
            return
        lead = tick - self._group.tick
        for row in rows:
            link = row, sender
            letter = self._addressed(parts, link)
            if letter is None or lead > self._lead:
                self._drop(data, [row])
            elif lead >= 0 and link not in self._held[tick]:
                self._held[tick][link] = letter
            elif not self.expects_repeats:
                self.malformed[row] += 1

    def _addressed(self, parts: list[PlainPart], link: Link) -> _Letter | None:
        """Each part with its edge, or None if one has none."""
        letter: _Letter = []
        try:
            edges = self._edges[link]
            for channel, grid, numbers in parts:
                edge = edges[channel, len(numbers)]
                if type(grid) is not float:
                    if grid is None:
                        grid = 1.0
                    elif np.size(grid) != len(edge.grid):
                        return None
                letter.append((edge, grid, numbers))
        except KeyError:
            return None
        return letter

    def _screened(self, data: bytes) -> tuple[int, int, list[PlainPart]]:
        sender, tick, parts = read_frame(data)
        for _, grid, numbers in parts:
            values = numbers if grid is None else numbers * grid
            if not np.abs(values).max(initial=0) <= self._group.largest_payload:
                raise MalformedFrame("too large")
        return sender, tick, parts

    def _drop(self, data: bytes, rows: Sequence[int]) -> None:
        """A hostile neighbour sends nothing better, so its frame counts as empty, and the round goes on."""
        empty = None
        if self._group.largest_payload is not None:
            with contextlib.suppress(MalformedFrame):
                empty = envelope(data)
        for row in rows:
            is_repeat = False
            if empty and (link := (row, empty.sender)) in self._edges:
                lead = empty.round - self._group.tick
                is_repeat = lead < 0 or link in self._held.get(empty.round, ())
                if not is_repeat and lead <= self._lead:
                    self._held[empty.round][link] = []
                    self._spoiled[empty.round].append(row)
                    continue
            if not (is_repeat and self.expects_repeats):
                self.malformed[row] += 1

    def is_complete(self) -> bool:
        return len(self._held[self._group.tick]) == len(self._edges)

    def missing(self) -> list[int]:
        held = self._held[self._group.tick]
        return sorted({link[1] for link in self._edges if link not in held})

    def deliver(self) -> None:
        """Hand this exchange's frames to the group."""
        group = self._group
        letters = self._held.pop(group.tick, {}).values()
        for row in self._spoiled.pop(group.tick, ()):
            self.malformed[row] += 1
        arrivals, unfilled = self._stages.get(group.stage) or self._open_stage()
        for letter in letters:
            unfilled -= len(letter)
            for edge, grid, numbers in letter:
                edge.numbers[...] = numbers
                edge.grid[...] = grid
        if unfilled:
            present = {inbox: np.zeros(len(inbox.targets), bool) for inbox in self._arrivals}
            for letter in letters:
                for edge, _, _ in letter:
                    present[edge.inbox][edge.place] = True
            arrivals = [(inbox, numbers, grid, present[inbox]) for inbox, numbers, grid, _ in arrivals]
        group.deliver(arrivals)

    def _open_stage(self) -> tuple[list[Arrival], int]:
        """The arrivals of an exchange in which every edge brings something, and how many edges that is."""
        stage = self._group.stage
        self._stages[stage] = [self._arrivals[inbox] for inbox in stage], sum(len(i.targets) for i in stage)
        return self._stages[stage]
