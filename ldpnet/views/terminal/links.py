"""An agent's edges, from the header of its trace or else from the run's manifest."""

from collections.abc import Iterable, Sequence

from ldpnet.transport.header import TraceHeader
from ldpnet.views.terminal.messages import symbol
from ldpnet.views.terminal.scene import Link


def links_in_header(header: TraceHeader) -> list[Link]:
    heard: dict[int, list[str]] = {}
    for graph, (senders, weights) in header.equations.weights.items() if header.equations else ():
        for sender, weight in zip(senders, weights, strict=False):
            heard.setdefault(int(sender), []).append(f"{symbol(graph)} {weight:.3g}")
    incoming = [Link(True, sender, "  ".join(words)) for sender, words in sorted(heard.items())]
    return incoming + [Link(False, receiver) for own in header.audiences for receiver in own.receivers]


def links_among(edges: Iterable[Sequence[int]], agent: int) -> list[Link]:
    ends = [(False, b) if a == agent else (True, a) for a, b in edges if agent in (a, b)]
    return [Link(*end) for end in sorted(ends, key=lambda end: (not end[0], end[1]))]
