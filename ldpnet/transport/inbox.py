"""An agent's received frames: checked, held until their exchange comes, and put through the link's faults."""

import contextlib
from typing import Any

import numpy as np

from ldpnet.agents.algorithm import Heard, Position
from ldpnet.agents.hostile import LARGEST_PAYLOAD
from ldpnet.agents.plan import Plan
from ldpnet.topology.faults import Fates
from ldpnet.transport.wire import Frame, MalformedFrame, Part, decode, envelope


class Inbox:
    """Holds at most `agents` exchanges: θ and ψ edges together are strongly connected, and every agent
    waits for its in-neighbours, so none can lead another by more. A link's faults never hold up a round:
    the frame comes, and is then used later or not at all.

    Where agents can restart, frames come again and from further ahead, and `lenient` lets them.
    """

    def __init__(self, plan: Plan, lenient: bool = False) -> None:
        self.senders = plan.in_neighbours
        self.malformed = self.lost = self.late = 0
        self._plan = plan
        self._lenient = lenient
        self._tick = 0
        self._exchanges = plan.algorithm.exchanges
        self._hears_each = plan.algorithm.hears_each
        self._known = set(self.senders)
        self._fates = {sender: Fates(link) for sender, link in plan.incoming.items()}
        self._weights = [
            list(zip(links.senders.tolist(), links.weights.tolist(), strict=True))
            for links in (plan.links[channel.graph] for channel in plan.channels)
        ]
        place = Position(
            np.array([plan.index]), plan.agents, np.array([[plan.r]]), np.array([[plan.c]]), plan.hub
        )
        start = plan.algorithm.start(plan.start[None], place)
        self._latest = {
            (sender, number): Part(number, None, start[channel.name][0])
            for number, channel in enumerate(plan.channels)
            for sender, _ in self._weights[number]
        }
        self._sent_at = dict.fromkeys(self._latest, -1)
        self._held: dict[int, dict[int, Frame]] = {}
        self._in_flight: dict[int, list[Frame]] = {}

    @property
    def queued(self) -> int:
        return sum(map(len, self._held.values())) + sum(map(len, self._in_flight.values()))

    def accept(self, data: bytes) -> None:
        """Keep a frame that fits the protocol; count and drop any other."""
        try:
            frame = self._screened(data) if self._plan.wary else decode(data)
        except MalformedFrame:
            self.malformed += 1
            return
        repeated = frame.round < self._tick or frame.sender in self._held.get(frame.round, ())
        if self._fits(frame) and not repeated:
            self.hold(frame)
        elif not (repeated and self._lenient):
            self.malformed += 1

    def _screened(self, data: bytes) -> Frame:
        """A hostile neighbour sends nothing better, so its bad payload is dropped and the round goes on."""
        with contextlib.suppress(MalformedFrame):
            frame = decode(data)
            if self._fits(frame) and all(
                np.abs(part.values()).max() <= LARGEST_PAYLOAD for part in frame.parts
            ):
                return frame
        empty = envelope(data)
        self.malformed += 1
        return empty

    def hold(self, frame: Frame) -> None:
        self._held.setdefault(frame.round, {})[frame.sender] = frame

    def _fits(self, frame: Frame) -> bool:
        for part in frame.parts:
            previous = self._latest.get((frame.sender, part.channel))
            if previous is None or len(previous.numbers) != len(part.numbers):
                return False
        furthest = self._plan.rounds * self._exchanges if self._lenient else self._tick + self._plan.agents
        return frame.sender in self._known and frame.round <= furthest

    def is_complete(self) -> bool:
        return len(self._held.get(self._tick, ())) == len(self.senders)

    def missing(self) -> list[int]:
        return [sender for sender in self.senders if sender not in self._held.get(self._tick, ())]

    def _deliver(self) -> None:
        latest, tick = self._latest, self._tick
        for frame in self._held.pop(tick, {}).values():
            if frame.sender not in self._fates:
                for part in frame.parts:
                    latest[frame.sender, part.channel] = part
            elif frame.parts:
                delays = self._fates[frame.sender][tick]
                self.lost += not delays
                self.late += min(delays, default=0) > 0
                for delay in delays:
                    self._in_flight.setdefault(tick + delay * self._exchanges, []).append(frame)
        for frame in self._in_flight.pop(tick, ()):
            for part in frame.parts:
                if frame.round > self._sent_at[place := (frame.sender, part.channel)]:
                    latest[place], self._sent_at[place] = part, frame.round

    def mix(self) -> Heard:
        """Close the exchange. Each sender counts with the newest value that has arrived from it."""
        self._deliver()
        latest, mixed = self._latest, Heard()
        mixed.each = {}
        round_, exchange = divmod(self._tick, self._exchanges)
        for number, channel in enumerate(self._plan.channels):
            if channel.is_open(round_, exchange):
                total = None
                for sender, weight in self._weights[number]:  # The very sums of `Mixer`, for one agent.
                    part = latest[sender, number]
                    term = part.numbers * (weight if part.grid is None else weight * part.grid)
                    total = term if total is None else total + term
                mixed[channel.name] = np.zeros((1, channel.width)) if total is None else total[None]
                if self._hears_each:
                    mixed.each[channel.name] = [
                        np.array([latest[j, number].values() for j, _ in self._weights[number]])
                    ]
        self._tick += 1
        return mixed

    def save(self) -> dict[str, Any]:
        """Frames of later exchanges are left out: their senders will send them again."""
        return {
            "counts": (self.lost, self.late),
            "latest": [
                (*place, p.grid, p.numbers, self._sent_at[place]) for place, p in self._latest.items()
            ],
            "in_flight": [
                (due, frame.sender, frame.round, [(p.channel, p.grid, p.numbers) for p in frame.parts])
                for due, frames in self._in_flight.items()
                for frame in frames
            ],
        }

    def restore(self, tick: int, saved: dict[str, Any] | None) -> None:
        self._tick = tick
        if saved:
            self.lost, self.late = saved["counts"]
            for sender, channel, grid, numbers, sent_at in saved["latest"]:
                self._latest[sender, channel], self._sent_at[sender, channel] = (
                    Part(channel, grid, numbers),
                    sent_at,
                )
            for due, sender, sent_at, parts in saved["in_flight"]:
                self._in_flight.setdefault(due, []).append(
                    Frame(sender, sent_at, [Part(*part) for part in parts])
                )
