"""Σ_j weight_ij · value_j, for one agent or a whole network.

The terms (weight · grid) · integers are added in ascending order of j, so that every engine rounds alike.
"""

from collections.abc import Iterator, Mapping, Sequence
from types import EllipsisType

import numpy as np

from ldpnet.agents.algorithms.base import State
from ldpnet.agents.bundles import Bundle, Release
from ldpnet.agents.plan import AgentPlan
from ldpnet.arrays import Flags, Floats, Ints

HUB_DEGREE = 16
Rows = tuple[EllipsisType, slice, slice]


def _rows(start: int, stop: int) -> Rows:
    return ..., slice(start, stop), slice(None)


class Inbox:
    """The newest value that has arrived on each edge into a bundle's lanes. At first that is the `start`.

    Each edge has its lane among the `targets`, the `rows` and `channels` of that, and one of the `senders`.
    Where the group is whole networks, it comes from the lane among the `sources`.
    """

    def __init__(self, bundle: Bundle, plans: Sequence[AgentPlan], start: State) -> None:
        self.bundle = bundle
        links = [plan.links[channel.graph] for channel in bundle.channels.values() for plan in plans]
        degrees = np.array([len(own.senders) for own in links])
        order = self._arrange(degrees)
        self.targets = np.repeat(np.arange(len(links)), degrees)[order]
        self.senders = np.concatenate([own.senders for own in links])[order]
        self.rows = self.targets % len(plans)
        self.channels = np.array(list(bundle.channels))[self.targets // len(plans)]
        self.sources = self.targets - np.array([plan.index for plan in plans])[self.rows] + self.senders
        self._weights = np.concatenate([own.weights for own in links])[order, None]
        self._by_lane = np.split(np.argsort(order), degrees.cumsum()[:-1])
        self._lanes = len(links)
        self._channels = [(name, _rows(lanes.start, lanes.stop)) for name, lanes in bundle.lanes]
        self.numbers = np.concatenate([start[name] for name in bundle.names], axis=-2).take(self.targets, -2)
        layered = not bundle.exact and len(plans[0].layers) > 1
        self.grid = np.ones((len(order), bundle.first.width if layered else 1))

    def _arrange(self, degrees: Ints) -> Ints:
        """Slot s holds the s-th edge of every lane that has one. With the lanes in falling order of degree,
        each slot is then added to the first rows of the total.

        A hub would take as many slots as it has neighbours, so its edges come last and are summed alone.
        """
        firsts = degrees.cumsum() - degrees
        is_hub = degrees > (HUB_DEGREE if len(degrees) <= 2 else max(HUB_DEGREE, 4 * np.median(degrees)))
        slotted = np.where(is_hub, 0, degrees)
        by_degree = np.argsort(-slotted, kind="stable")
        ranks = np.argsort(by_degree)
        self._ranks = None if (by_degree == np.arange(len(degrees))).all() else ranks
        self._slots: list[tuple[Rows, Rows]] = []
        self._hubs: list[tuple[int, Rows]] = []
        order: list[int] = []
        for slot in range(slotted.max()):
            lanes = by_degree[: np.count_nonzero(slotted > slot)]
            self._slots.append((_rows(0, len(lanes)), _rows(len(order), len(order) + len(lanes))))
            order += (firsts[lanes] + slot).tolist()
        for lane in np.flatnonzero(is_hub).tolist():
            self._hubs.append((ranks[lane], _rows(len(order), len(order) + degrees[lane])))
            order += range(firsts[lane], firsts[lane] + degrees[lane])
        self._full_slot = self._slots.pop(0)[1] if slotted.all() else None
        return np.array(order, np.int64)

    def arrival(self, release: Release) -> "Arrival":
        """What a release of whole networks brings to each edge."""
        sources, senders = self.sources, release.senders
        numbers, grid = release.numbers.take(sources, -2), release.grid.take(sources, -2)
        return self, numbers, grid, None if senders is None else senders.take(sources)

    def mix_into(self, mixed: State) -> None:
        terms = self.numbers * (self._weights * self.grid)
        if self._full_slot:
            total = terms[self._full_slot]
        else:
            total = np.zeros((*terms.shape[:-2], self._lanes, terms.shape[-1]))
        for lanes, edges in self._slots:
            first = total[lanes]
            first += terms[edges]
        for rank, edges in self._hubs:
            total[..., rank, :] = terms[edges].cumsum(axis=-2)[..., -1, :]  # `sum` keeps no order.
        if self._ranks is not None:
            total = total.take(self._ranks, -2)
        for name, lanes in self._channels:
            mixed[name] = total[lanes]

    def each(self, name: str) -> list[Floats]:
        """For every agent, its in-neighbours' values on this channel."""
        values, lanes = self.numbers * self.grid, dict(self.bundle.lanes)[name]
        return [values.take(edges, axis=-2) for edges in self._by_lane[lanes]]


# For each edge of an inbox: numbers, their grid, and whether they are there at all, or None if all are.
Arrival = tuple[Inbox, Floats, Floats, Flags | None]


def deliver(arrivals: Sequence[Arrival]) -> None:
    for inbox, numbers, grid, present in arrivals:
        if present is None:
            inbox.numbers, inbox.grid = numbers, grid
        else:
            np.copyto(inbox.numbers, numbers, where=present[:, None])
            np.copyto(inbox.grid, grid, where=present[:, None])


class Each(Mapping[str, Sequence[Floats]]):
    """The in-neighbours' values by channel, worked out only if an algorithm asks."""

    def __init__(self, inboxes: Sequence[Inbox]) -> None:
        self._inboxes = {name: inbox for inbox in inboxes for name in inbox.bundle.names}

    def __getitem__(self, name: str) -> list[Floats]:
        return self._inboxes[name].each(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._inboxes)

    def __len__(self) -> int:
        return len(self._inboxes)
