"""Σ_j weight_ij · value_j for a whole network at once.

Every engine adds the terms (weight · grid) · integers in ascending order of j, so all round alike.
"""

from collections.abc import Sequence

import numpy as np

from ldpnet.agents.algorithm import Heard
from ldpnet.agents.plan import Links, Plan
from ldpnet.agents.stack import Release
from ldpnet.arrays import Floats

HUB_DEGREE = 16


class Mixer:
    def __init__(self, links: Sequence[Links]) -> None:
        degrees = np.array([len(own.senders) for own in links])
        senders = np.concatenate([own.senders for own in links])
        weights = np.concatenate([own.weights for own in links])[:, None]
        firsts = np.cumsum(degrees) - degrees
        # Slot s holds the s-th in-neighbour of every agent that has one.
        self._slots = []
        # A hub would take as many slots as it has neighbours, so it is summed on its own.
        hubs = np.flatnonzero(degrees > max(HUB_DEGREE, 4 * np.median(degrees)))
        self._hubs = [(hub, links[hub].senders, links[hub].weights[:, None]) for hub in hubs.tolist()]
        degrees[hubs] = 0
        for slot in range(degrees.max()):
            rows = np.flatnonzero(degrees > slot)
            edges = firsts[rows] + slot
            self._slots.append(
                (slice(None) if len(rows) == len(links) else rows, senders[edges], weights[edges])
            )

    def __call__(self, numbers: Floats, grid: Floats | None) -> Floats:
        """`numbers` is [..., agent, coordinate], and `grid` is [agent, 1] or None for exact values."""
        total = None
        for rows, senders, weights in self._slots:
            term = numbers.take(senders, axis=-2)
            term *= weights if grid is None else weights * grid.take(senders, axis=0)
            if total is not None:
                total[..., rows, :] += term
            elif isinstance(rows, slice):
                total = term
            else:
                total = np.zeros_like(numbers)
                total[..., rows, :] = term
        total = np.zeros_like(numbers) if total is None else total
        for hub, senders, weights in self._hubs:
            terms = numbers.take(senders, axis=-2) * (weights if grid is None else weights * grid[senders])
            total[..., hub, :] = terms.cumsum(axis=-2)[..., -1, :]  # Unlike `sum`, it adds in order.
        return total


class Mixers:
    """Every channel of a whole network whose links lose nothing."""

    def __init__(self, plans: Sequence[Plan]) -> None:
        self._names = [channel.name for channel in plans[0].channels]
        graphs = [channel.graph for channel in plans[0].channels]
        by_graph = {graph: Mixer([plan.links[graph] for plan in plans]) for graph in set(graphs)}
        self._mixers = [by_graph[graph] for graph in graphs]
        self._senders = [
            [plan.links[graph].senders for plan in plans] for graph in graphs * plans[0].algorithm.hears_each
        ]

    def __call__(self, releases: Sequence[Release]) -> Heard:
        heard = Heard((self._names[r.channel], self._mixers[r.channel](r.numbers, r.grid)) for r in releases)
        if self._senders:
            values = [(r.channel, r.values()) for r in releases]
            heard.each = {
                self._names[n]: [own.take(rows, axis=-2) for rows in self._senders[n]] for n, own in values
            }
        return heard
