"""Traffic, loss and outages of each link at each of the player's times."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from scipy import sparse

from ldpnet.agents.overlays.faults import Outage
from ldpnet.arrays import Flags, Floats, Ints
from ldpnet.errors import InputError
from ldpnet.store.link_counts import Span, affordable_rounds, count_links, sampled_spans
from ldpnet.views import text
from ldpnet.views.report.history import History

MOST_CELLS = 20_000
# Enough to tell how a sender's bytes divide among its links.
ROUNDS_FOR_SHARES = 4
SPREAD = "an agent's traffic and lost frames are spread evenly over its links"


@dataclass(frozen=True, eq=False)
class Cells:
    """The entries of the matrix. Each holds the links from one `block` of agents to another.

    `ends` are [cell, (sending block, receiving block)], and `of_link` is the cell of each link.
    """

    block: int
    ends: Ints
    of_link: Ints

    @classmethod
    def of(cls, links: Ints, agents: int, block: int) -> Self:
        """The `block` doubles until the cells are few enough."""
        while True:
            codes, of_link = np.unique((links // block) @ [agents, 1], return_inverse=True)
            if len(codes) <= MOST_CELLS:
                return cls(block, np.column_stack(np.divmod(codes, agents)), of_link)
            block *= 2

    def gather(self, agents: Ints, weights: Floats, values: Floats) -> Floats:
        """[time, cell]: over its links, the sum of each one's weight times its agent's value."""
        matrix = sparse.csr_array((weights, (self.of_link, agents)), (len(self.ends), values.shape[1]))
        return np.asarray(matrix @ values.T).T

    def total(self, by_link: Floats) -> Floats:
        return np.bincount(self.of_link, by_link, len(self.ends)).astype(float)


@dataclass(frozen=True, eq=False)
class Flow:
    """`traffic` is [time, cell], in bytes a round. `loss` is [span, cell], the share of frames that is lost.

    Each time shows the loss of the first of the `spans` that does not end before it.
    """

    traffic: Floats
    loss: Floats
    spans: list[Span]
    note: str


def flow_of(history: History, cells: Cells) -> Flow:
    ends = history.rounds.tolist()
    if not len(history.links):
        note = "The folder does not record the links of so many agents without a trace."
        return Flow(np.empty((len(ends), 0)), np.empty((0, 0)), [], note)
    if len(ends) < 2:
        return _estimated(history, cells, "")
    if not any(history.folder.trace.glob("*")):
        return _estimated(history, cells, f"The run has no trace, so {SPREAD}.")
    try:
        return _traced(history, cells)
    except InputError as flaw:
        return _estimated(history, cells, text.safe(f"The trace was left aside ({flaw}), so {SPREAD}."))


def _per_round(history: History, name: str) -> Floats:
    """Of a running count, since the time before."""
    counts, rounds = np.nan_to_num(history.columns[name]), history.rounds
    return np.asarray(np.diff(counts, axis=0, prepend=0) / np.diff(rounds, prepend=-1).clip(1)[:, None])


def _traffic(history: History, cells: Cells, sizes: Floats) -> Floats:
    """Each sender's bytes, which the metrics have in full, divided among its links as their `sizes` are."""
    senders = history.links[:, 0]
    shares = sizes / np.bincount(senders, sizes)[senders]
    return cells.gather(senders, shares, _per_round(history, "bytes_sent"))


def _estimated(history: History, cells: Cells, note: str) -> Flow:
    receivers, ones, ends = history.links[:, 1], np.ones(len(history.links)), history.rounds.tolist()
    lost = cells.gather(receivers, 1 / np.bincount(receivers)[receivers], _per_round(history, "lost"))
    spans = list(pairwise(ends))
    return Flow(_traffic(history, cells, ones), (lost / cells.total(ones))[1:].clip(0, 1), spans, note)


def _traced(history: History, cells: Cells) -> Flow:
    folder, links, ends = history.folder, history.links, history.rounds.tolist()
    affordable = affordable_rounds(folder, len(links), ends[-1])
    if is_lossy := bool((history.columns["lost"] > 0).any()):
        spans = sampled_spans(ends, folder.agents, affordable)
    else:
        spans = [(0, min(ends[-1], affordable, ROUNDS_FOR_SHARES))]
    codes, sizes = links @ [folder.agents, 1], np.zeros(len(links))
    frames, lost = np.zeros((2, len(cells.ends), len(spans)))
    for own in count_links(folder, spans):
        wanted = own.sender * folder.agents + own.receivers
        places = np.searchsorted(codes, wanted).clip(max=len(codes) - 1)
        if (codes[places] != wanted).any():
            raise InputError(f"{folder.trace_file(own.sender).name} has a link that the run has not")
        sizes[places] = own.sizes
        np.add.at(frames, cells.of_link[places], own.frames.T)
        np.add.at(lost, cells.of_link[places], own.lost.T)
    traffic = _traffic(history, cells, np.where(sizes > 0, sizes, 1))
    if not is_lossy:
        return Flow(traffic, np.empty((0, len(cells.ends))), [], "")
    read, note = sum(stop - start for start, stop in spans), ""
    if read < ends[-1] - ends[0]:
        note = (
            f"Loss is sampled: {read:,} of {ends[-1]:,} rounds of the trace were read, at {len(spans):,} "
            "places. The legend names the rounds. Traffic, outages and each agent's counts are not sampled."
        )
    return Flow(traffic, (lost / np.where(frames > 0, frames, np.nan)).T, spans, note)


def outages_at(history: History, cells: Cells) -> tuple[Flags, Flags]:
    """[time, cell] and [time, agent]: whether it was down, or away, in any round since the time before."""
    rounds, index_of = history.rounds, {str(agent.id): index for index, agent in enumerate(history.agents)}
    down, away = np.zeros((len(rounds), len(cells.ends)), bool), np.zeros((len(rounds), len(index_of)), bool)
    for outage, (start, stop) in zip(history.outages, history.outage_spans, strict=True):
        times = np.flatnonzero((start < rounds[1:]) & (stop > rounds[:-1])) + 1
        down[np.ix_(times, np.unique(cells.of_link[_cut(outage, history.links, index_of)]))] = True
        away[np.ix_(times, _indices(outage.agents, index_of))] = True
    return down, away


def _indices(names: list[int | str], index_of: dict[str, int]) -> Ints:
    if unknown := [name for name in names if str(name) not in index_of]:
        raise InputError(f"config.yaml has an outage of {unknown[0]!r}, who is not an agent of this run")
    return np.array([index_of[str(name)] for name in names], np.int64)


def _cut(outage: Outage, links: Ints, index_of: dict[str, int]) -> Flags:
    inside, digits = np.isin(links, _indices(outage.partition, index_of)), [len(index_of), 1]
    named = [_indices(edge, index_of) @ digits for edge in outage.edges]
    return np.asarray((inside[:, 0] != inside[:, 1]) | np.isin(links @ digits, named))
