"""The `faults` section, and what it means for each edge and agent."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Annotated, Any

from annotated_types import Ge, Le, Len

from ldpnet.arrays import AgentName
from ldpnet.errors import SettingError, did_you_mean, listing
from ldpnet.options import Count, Fraction, Options, PerAgent, per_agent
from ldpnet.randomness import Key
from ldpnet.topology.faults import FOREVER, Link, Presence
from ldpnet.topology.network import Network

Chance = Annotated[float, Ge(0), Le(1)]
Rounds = Annotated[int, Ge(0), Le(10_000)]
Edge = Annotated[list[AgentName], Len(2, 2)]
Pair = tuple[int, int]


@dataclass(frozen=True, kw_only=True)
class LinkFaults(Options):
    """A frame is lost with probability `loss`; with `burst`, in runs of that mean length. It arrives `delay`
    rounds late, plus up to `jitter`. With probability `reorder` it takes one round more, and with
    probability `duplicate` a second copy follows."""

    loss: Chance | None = None
    burst: Annotated[float, Ge(1), Le(10**6)] | None = None
    delay: Rounds | None = None
    jitter: Rounds | None = None
    duplicate: Chance | None = None
    reorder: Chance | None = None

    @property
    def given(self) -> dict[str, Any]:
        values = {f.name: getattr(self, f.name) for f in fields(LinkFaults)}
        return {name: value for name, value in values.items() if value is not None}


@dataclass(frozen=True, kw_only=True)
class EdgeFaults(LinkFaults):
    """Overrides `loss`, `burst`, `delay`, `jitter`, `duplicate` or `reorder` for one [sender, receiver]."""

    edge: Edge


@dataclass(frozen=True, kw_only=True)
class Outage(Options):
    """From round `start` until `stop`, or for good: the `edges` are down, the agents of `partition` are cut
    off from all others, or the `agents` are away."""

    start: Count = 0
    stop: Count | None = None
    edges: list[Edge] = field(default_factory=list)
    partition: list[AgentName] = field(default_factory=list)
    agents: list[AgentName] = field(default_factory=list)

    def describe(self) -> str:
        parts = (
            ("outage of", [f"{a}→{b}" for a, b in self.edges]),
            ("partition around", self.partition),
            ("absence of", self.agents),
        )
        return " and ".join(f"the {what} {listing(names)}" for what, names in parts if names)


@dataclass(frozen=True, kw_only=True)
class Faults(LinkFaults):
    """See [faults](faults.md). The first six keys hold for all links. `stragglers` is the chance that an
    agent skips a round."""

    links: list[EdgeFaults] = field(default_factory=list)
    outages: list[Outage] = field(default_factory=list)
    stragglers: PerAgent[Fraction] = 0.0

    def events(self) -> Iterator[tuple[int, str]]:
        for outage in self.outages:
            yield outage.start, f"round {outage.start}: {outage.describe()} begins"
            if outage.stop is not None:
                yield outage.stop, f"round {outage.stop}: {outage.describe()} ends"


class _Names:
    def __init__(self, network: Network) -> None:
        self._indices = {str(name): index for index, name in enumerate(network.names)}
        self._edges = set(network.edges)

    def agent(self, name: AgentName, key: str) -> int:
        if str(name) not in self._indices:
            raise SettingError(key, f"no agent is named {name!r}; {did_you_mean(name, self._indices)}")
        return self._indices[str(name)]

    def edge(self, ends: list[AgentName], key: str) -> Pair:
        if (pair := (self.agent(ends[0], key), self.agent(ends[1], key))) not in self._edges:
            raise SettingError(key, f"the graph has no edge {ends[0]}→{ends[1]}")
        return pair


def compile_faults(
    faults: Faults, network: Network, key: Key, exchanges: int
) -> tuple[dict[Pair, Link], list[Presence | None]]:
    """The links that are not perfect, and each agent's presence unless it is always there."""
    if faults == Faults() and network.rotation is None:
        return {}, [None] * network.size
    names = _Names(network)
    settings = {edge: dict(faults.given) for edge in network.edges}
    for number, own in enumerate(faults.links):
        settings[names.edge(own.edge, f"faults.links.{number}.edge")] |= own.given
    absences: list[list[Pair]] = [[] for _ in network.names]
    for number, outage in enumerate(faults.outages):
        place, span = (
            f"faults.outages.{number}",
            (outage.start, FOREVER if outage.stop is None else outage.stop),
        )
        if span[0] >= span[1] or not outage.describe():
            raise SettingError(
                place, "needs `edges`, `partition` or `agents`, and a `stop` after its `start`"
            )
        group = {names.agent(name, f"{place}.partition") for name in outage.partition}
        across = {(a, b) for a, b in network.edges if (a in group) != (b in group)}
        for edge in across | {names.edge(ends, f"{place}.edges") for ends in outage.edges}:
            settings[edge]["outages"] = (*settings[edge].get("outages", ()), span)
        for name in outage.agents:
            absences[names.agent(name, f"{place}.agents")].append(span)
    links = {}
    for edge, chosen in settings.items():
        loss, burst = chosen.get("loss", 0), chosen.get("burst")
        if burst and loss < 1 and loss / (1 - loss) > burst:
            raise SettingError(
                "faults.burst", f"a loss of {loss:g} needs bursts of {loss / (1 - loss):.3g} or more"
            )
        if network.rotation and len(network.member_of[edge]) < network.rotation.count:
            chosen |= {"rotation": network.rotation, "member_of": network.member_of[edge]}
        if any(value for name, value in chosen.items() if name != "burst"):
            links[edge] = Link(key, *edge, exchanges, **chosen)
    skips = per_agent(faults.stragglers, network.names, "faults.stragglers", required=False)
    return links, [
        Presence(key, agent, chance or 0.0, tuple(spans)) if chance or spans else None
        for agent, (chance, spans) in enumerate(zip(skips, absences, strict=True))
    ]
