"""The diff of two run folders, trace folders or trace files."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ldpnet.errors import InputError
from ldpnet.experiments.diff import settings
from ldpnet.experiments.diff.distances import private_distances, sent_channel, sent_distances
from ldpnet.experiments.diff.findings import Diff, Difference, Distance, Reached, Setting
from ldpnet.experiments.diff.messages import Pair
from ldpnet.store.documents import Manifest
from ldpnet.store.ended import EndedRun
from ldpnet.store.folder import RunFolder
from ldpnet.store.seals import noted_in
from ldpnet.store.traces import AgentTrace, TraceSet

SECURE = "a secure run draws from a key of its own, so the same settings give other messages"


class Side:
    """A run without a trace still has settings and states, so it is a flaw and no error."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.run = RunFolder.open(path) if RunFolder(path).manifest.is_file() else None
        self.traces: dict[str, AgentTrace] = {}
        if self.run and not self.run.trace.exists():
            self.flaws = ["it holds no trace; a run with `trace: none` records none"]
        else:
            found = TraceSet(path)
            self.traces = {str(trace.header.name): trace for trace in found.agents()}
            self.flaws = [*found.flaws, *found.headless()]
            if len(self.traces) < len(found.headers):
                raise InputError(f"{path} has two traces of one agent")

    @property
    def is_secure(self) -> bool:
        return any(trace.header.settings.get("simulation") is False for trace in self.traces.values())

    def all_flaws(self) -> Iterator[str]:
        met = (trace.flaw for trace in self.traces.values() if trace.flaw)
        return (f"{self.path}: {flaw}" for flaw in (*self.flaws, *met))


def diff(one: Path, other: Path) -> Diff:
    a, b, notes = Side(one), Side(other), list[str]()
    differing, private = _public_differences(a, b), list[Distance]()
    if a.run and b.run:
        with noted_in(notes, InputError):
            differing = _stored_differences(a.run, b.run)
        with noted_in(notes, InputError):
            private = _private_distances(a.run, b.run)
    found = _with_messages(Diff(a=str(one), b=str(other), settings=differing, private=private), a, b)
    if found.first and (a.is_secure or b.is_secure):
        notes.append(SECURE)
    return replace(found, notes=notes)


def _public_differences(a: Side, b: Side) -> list[Setting]:
    if not (a.traces and b.traces):
        return []
    headers = (next(iter(side.traces.values())).header for side in (a, b))
    return settings.differing_settings(*map(settings.public_settings, headers))


def _check(run: RunFolder, file: Path) -> None:
    if ended := EndedRun.of(run):
        ended.check(file)


def _stored_differences(a: RunFolder, b: RunFolder) -> list[Setting]:
    for run in (a, b):
        _check(run, run.config)
    sources = (settings.sources_of(run, Manifest.read(run.manifest)) for run in (a, b))
    chosen = settings.differing_settings(settings.config_of(a), settings.config_of(b))
    return settings.in_order(chosen + settings.differing_sources(*sources))


def _private_distances(a: RunFolder, b: RunFolder) -> list[Distance]:
    if not (a.states.is_file() and b.states.is_file()):  # A folder may be passed on without them.
        return []
    for run in (a, b):
        _check(run, run.states)
    ours, theirs = ([agent.id for agent in Manifest.read(run.manifest).forecast.agents] for run in (a, b))
    return private_distances(a, b, ours, theirs)


def _lone_agents(a: Side, b: Side) -> Iterator[Difference]:
    """A side that lacks files may have had the agent."""
    for side, other in ((a, b), (b, a)):
        for name, trace in side.traces.items():
            if name not in other.traces and not other.flaws:
                yield Difference(what="agent", sender=trace.header.name, a=side is a, b=side is b)


def _with_messages(found: Diff, a: Side, b: Side) -> Diff:
    pairs = [Pair(trace, b.traces[name]) for name, trace in a.traces.items() if name in b.traces]
    partings = [pair.parting() for pair in pairs]
    flaws = [*a.all_flaws(), *b.all_flaws()]
    differences = [*_lone_agents(a, b), *(parting.first for parting in partings if parting.first)]
    reached = [
        Reached(pair.name, parting.round)
        for pair, parting in zip(pairs, partings, strict=True)
        if parting.round is not None
    ]
    found = replace(
        found,
        agents=len(pairs),
        rounds=max((min(_rounds(pair.a), _rounds(pair.b)) for pair in pairs), default=0),
        first=min(differences, key=lambda own: (own.round, own.exchange), default=None),
        reached=sorted(reached, key=lambda own: own.round),
        flaws=flaws,
    )
    if not (reached and (channel := sent_channel(pairs[0]))):
        return found
    sent = sent_distances(pairs, channel, found.reached[0].round, found.rounds)
    return replace(found, channel=channel, sent=sent)


def _rounds(trace: AgentTrace) -> int:
    return -(-trace.length() // trace.header.exchanges)
