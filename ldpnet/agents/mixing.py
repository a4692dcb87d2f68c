"""Σ_j weight_ij · value_j for a whole network at once.

Every engine adds the terms (weight · grid) · integers in ascending order of j, so all round alike.
"""

from collections.abc import Sequence

import numpy as np

from ldpnet.agents.algorithm import State
from ldpnet.agents.plan import Links, Plan
from ldpnet.agents.stack import Release
from ldpnet.arrays import Floats


class Mixer:
    def __init__(self, links: Sequence[Links]) -> None:
        degrees = np.array([len(own.senders) for own in links])
        senders = np.concatenate([own.senders for own in links])
        weights = np.concatenate([own.weights for own in links])[:, None]
        firsts = np.cumsum(degrees) - degrees
        # Slot s holds the s-th in-neighbour of every agent that has one.
        self._slots = []
        for slot in range(degrees.max()):
            rows = np.flatnonzero(degrees > slot)
            edges = firsts[rows] + slot
            self._slots.append(
                (slice(None) if len(rows) == len(links) else rows, senders[edges], weights[edges])
            )

    def __call__(self, numbers: Floats, grid: Floats | None) -> Floats:
        """`numbers` is [..., agent, coordinate], and `grid` is [agent, 1] or None for exact values."""
        total = np.zeros_like(numbers)
        for slot, (rows, senders, weights) in enumerate(self._slots):
            term = (weights if grid is None else weights * grid[senders]) * numbers[..., senders, :]
            total[..., rows, :] = total[..., rows, :] + term if slot else term
        return total


class Mixers:
    """Every channel of a whole network whose links lose nothing."""

    def __init__(self, plans: Sequence[Plan]) -> None:
        self._names = [channel.name for channel in plans[0].channels]
        graphs = [channel.graph for channel in plans[0].channels]
        by_graph = {graph: Mixer([plan.links[graph] for plan in plans]) for graph in set(graphs)}
        self._mixers = [by_graph[graph] for graph in graphs]

    def __call__(self, releases: Sequence[Release]) -> State:
        return {self._names[r.channel]: self._mixers[r.channel](r.numbers, r.grid) for r in releases}
