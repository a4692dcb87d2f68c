"""Everything that one agent needs to run. The launcher compiles it from the config."""

from dataclasses import dataclass, field, replace

import numpy as np

from ldpnet.agents.algorithm import Algorithm, Channel
from ldpnet.agents.hostile import Hostility
from ldpnet.agents.ledger import Ledger
from ldpnet.agents.mechanisms import Mechanism, Targets
from ldpnet.arrays import AgentName, Flags, Floats, Ints
from ldpnet.data.followed import Feed
from ldpnet.data.gradients import Shard
from ldpnet.data.streams import Arrivals
from ldpnet.models.base import Model
from ldpnet.models.personal import Personal
from ldpnet.randomness import Key
from ldpnet.schedules import Schedule
from ldpnet.topology.faults import Link, Presence


@dataclass(frozen=True, eq=False)
class Links:
    """An agent's edges in one graph. Senders are in ascending order, which fixes the order of sums."""

    senders: Ints
    weights: Floats
    receivers: Ints


@dataclass(frozen=True)
class Layers:
    """θ's consecutive parts, each on the grid times its scale."""

    sizes: tuple[int, ...]
    scales: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Plan:
    """From round `stops_at` on, the agent has spent its budget and releases nothing private.

    `incoming` and `outgoing` are its faulty links, by the agent at their other end. It is `wary` if any
    agent of the run is hostile.
    """

    index: int
    name: AgentName
    agents: int
    rounds: int
    links: dict[str, Links]
    r: float
    c: float
    channels: tuple[Channel, ...]
    algorithm: Algorithm
    mechanism: Mechanism
    model: Model
    shard: Shard
    arrivals: Arrivals
    start: Floats
    step: Schedule
    gain: Schedule
    grid: Schedule | None
    noise: Schedule | None
    key: Key
    wire_view: bool = False
    stops_at: int | None = None
    hub: int | None = None
    packed: bool = False
    presence: Presence | None = None
    hostility: Hostility | None = None
    wary: bool = False
    layers: Layers | None = None
    personal: Personal | None = None
    incoming: dict[int, Link] = field(default_factory=dict)
    outgoing: dict[int, Link] = field(default_factory=dict)

    @property
    def shows_theta(self) -> bool:
        """Whether Q(θ) is used even by an agent that has no one to send it to."""
        return self.wire_view or self.algorithm.at_broadcast

    @property
    def in_neighbours(self) -> list[int]:
        return sorted({j for channel in self.channels for j in self.links[channel.graph].senders.tolist()})

    @property
    def is_steady(self) -> bool:
        """Whether it takes part in every round, and all that it sends arrives at once."""
        return self.stops_at is None and self.presence is None and not self.outgoing and not self.wary

    def active(self, start: int, stop: int) -> Flags:
        return self.presence.active(start, stop) if self.presence else np.ones(stop - start, bool)

    def discloses(self, channel: Channel) -> bool:
        """Whether anyone may learn this channel's quantized value, so that it costs privacy."""
        return len(self.links[channel.graph].receivers) > 0 or (channel.name == "theta" and self.shows_theta)

    def deviations(self, start: int, stop: int) -> Floats:
        """The noise on the gradient in each of these rounds: a deviation, or 1/ε for a local mechanism."""
        return self.noise.values(start, stop) if self.noise else np.zeros(stop - start)

    def grids(self, channel: Channel, start: int, stop: int) -> Floats:
        """The channel's grid in each of these rounds; zero stands for exact values."""
        if not channel.private or self.grid is None:
            return np.zeros(stop - start)
        scale = (
            self.mechanism.psi_scale if channel.name == "psi" and isinstance(self.mechanism, Targets) else 1
        )
        return self.grid.values(start, stop) * scale

    def ledger(
        self, start: int, step: Floats, gain: Floats, noise: Floats, grids: dict[str, Floats], active: Flags
    ) -> Ledger:
        """The account of rounds from `start` on, in which the agent used these values."""
        stop = start + len(step)
        # A difference may lie wholly in the layer with the finest grid.
        finest = min(self.layers.scales) if self.layers else 1.0
        disclosed = {c.name: grids[c.name] * finest for c in self.channels if c.private and self.discloses(c)}
        scales = [noise, *(disclosed.get(name, np.full(len(step), np.inf)) for name in ("theta", "psi"))]
        if self.stops_at is not None:
            active = active & (np.arange(start, stop) < self.stops_at)
        if not active.all():
            scales = [np.where(active, scale, np.inf) for scale in scales]
        noise, theta, psi = scales
        arrivals = (
            replace(self.arrivals, size=self.shard.ended_at)
            if isinstance(self.shard, Feed)
            else self.arrivals
        )
        return Ledger(
            step, gain, noise, theta, psi, arrivals.counts(start, stop), arrivals.draws(start, stop)
        )

    def expected_ledger(self, start: int, stop: int) -> Ledger:
        """What the agent will report for these rounds."""
        span = start, stop
        grids = {channel.name: self.grids(channel, *span) for channel in self.channels if channel.private}
        return self.ledger(
            start,
            self.step.values(*span),
            self.gain.values(*span),
            self.deviations(*span),
            grids,
            self.active(*span),
        )
