"""How far apart two runs' θ are, on the wire and in the private states."""

from collections.abc import Iterator, Sequence

import numpy as np

from ldpnet.arrays import AgentName, Floats
from ldpnet.experiments.diff.findings import Distance
from ldpnet.experiments.diff.messages import Pair, channels_of
from ldpnet.store.folder import RunFolder
from ldpnet.store.states import kept_thetas
from ldpnet.store.traces import AgentTrace

SAMPLED_ROUNDS = 10


def sent_channel(pair: Pair) -> str | None:
    """θ, or else the first channel, which carries θ in another form, or its change."""
    shared = [name for name in pair.a.header.channels if name in pair.b.header.channels]
    return "theta" if "theta" in shared else next(iter(shared), None)


def sent_distances(pairs: Sequence[Pair], channel: str, first: int, stop: int) -> list[Distance]:
    """At rounds from `first` on that lie ever farther apart, so that little of a large trace is read."""
    offsets = np.geomspace(1, max(1, stop - first), SAMPLED_ROUNDS).round().astype(int) - 1
    rounds = sorted({first + offset for offset in offsets.tolist()})
    norms: dict[int, dict[AgentName, float]] = {round_: {} for round_ in rounds}
    for pair in pairs:
        theirs = dict(_sent(pair.b, channel, rounds))
        for round_, values in _sent(pair.a, channel, rounds):
            if round_ in theirs and len(values) == len(theirs[round_]):
                norms[round_][pair.name] = float(_norms(values, theirs[round_]))
    return [_distance(round_, list(own), np.array([*own.values()])) for round_, own in norms.items() if own]


def _sent(trace: AgentTrace, channel: str, rounds: Sequence[int]) -> Iterator[tuple[int, Floats]]:
    per_round = trace.header.exchanges
    for exchange in trace.exchanges(range(t * per_round, (t + 1) * per_round) for t in rounds):
        for audience in range(len(exchange.frames)):
            if part := (channels_of(trace, exchange, audience) or {}).get(channel):
                yield exchange.tick // per_round, part.values()
                break


def private_distances(
    a: RunFolder, b: RunFolder, ours: Sequence[AgentName], theirs: Sequence[AgentName]
) -> list[Distance]:
    """At the rounds that both runs keep. `ours` and `theirs` name their agents."""
    places = {str(name): place for place, name in enumerate(theirs)}
    rows = [place for place, name in enumerate(ours) if str(name) in places]
    names, their_rows = [ours[row] for row in rows], [places[str(ours[row])] for row in rows]
    distances, others = [], kept_thetas(b)
    other = next(others, None)
    for round_, theta in kept_thetas(a) if rows else ():
        while other and other[0] < round_:
            other = next(others, None)
        if other and other[0] == round_ and theta.shape[1] == other[1].shape[1]:
            distances.append(_distance(round_, names, _norms(theta[rows], other[1][their_rows])))
    return distances


@np.errstate(over="ignore", invalid="ignore")  # A run may have diverged.
def _norms(one: Floats, other: Floats) -> Floats:
    return np.asarray(np.hypot.reduce(one - other, axis=-1, initial=0))


@np.errstate(over="ignore")
def _distance(round_: int, names: Sequence[AgentName], norms: Floats) -> Distance:
    apart = int(np.count_nonzero(norms))
    farthest = names[int(norms.argmax())] if apart else None
    return Distance(round_, len(names), apart, float(norms.mean()), float(norms.max()), farthest)
