"""An agent's received frames, checked and held until their round comes."""

import numpy as np

from ldpnet.agents.algorithm import Position, State
from ldpnet.agents.plan import Plan
from ldpnet.transport.wire import Frame, MalformedFrame, Part, decode


class Inbox:
    """Holds at most `agents` rounds: θ and ψ edges together are strongly connected, and every agent
    waits for its in-neighbours, so none can lead another by more."""

    def __init__(self, plan: Plan) -> None:
        self.senders = plan.in_neighbours
        self.malformed = 0
        self._plan = plan
        self._round = 0
        self._exchanges = plan.algorithm.exchanges
        self._known = set(self.senders)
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
        self._held: dict[int, dict[int, Frame]] = {}

    def accept(self, data: bytes) -> None:
        """Keep a frame that fits the protocol; count and drop any other."""
        try:
            frame = decode(data)
        except MalformedFrame:
            self.malformed += 1
            return
        if self._fits(frame):
            self._held.setdefault(frame.round, {})[frame.sender] = frame
        else:
            self.malformed += 1

    def _fits(self, frame: Frame) -> bool:
        for part in frame.parts:
            previous = self._latest.get((frame.sender, part.channel))
            if previous is None or len(previous.numbers) != len(part.numbers):
                return False
        return (
            frame.sender in self._known
            and 0 <= frame.round - self._round <= self._plan.agents
            and frame.sender not in self._held.get(frame.round, ())
        )

    def is_complete(self) -> bool:
        return len(self._held.get(self._round, ())) == len(self.senders)

    def missing(self) -> list[int]:
        return [sender for sender in self.senders if sender not in self._held.get(self._round, ())]

    def mix(self) -> State:
        """Close the round. A channel that a frame leaves out keeps that sender's last value."""
        latest = self._latest
        for frame in self._held.pop(self._round, {}).values():
            for part in frame.parts:
                latest[frame.sender, part.channel] = part
        mixed = {}
        for number, channel in enumerate(self._plan.channels):
            if channel.is_open(*divmod(self._round, self._exchanges)):
                total = None
                for sender, weight in self._weights[number]:  # The very sums of `Mixer`, for one agent.
                    part = latest[sender, number]
                    term = part.numbers * (weight if part.grid is None else weight * part.grid)
                    total = term if total is None else total + term
                mixed[channel.name] = np.zeros((1, channel.width)) if total is None else total[None]
        self._round += 1
        return mixed
