"""Channels that travel alike are handled as one array, with a *lane* for each channel and agent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ldpnet.agents.algorithms.base import Channel
from ldpnet.agents.plan import AgentPlan
from ldpnet.arrays import Flags, Floats


@dataclass(frozen=True, eq=False)
class Bundle:
    """Its `channels`, by their numbers, are equally wide and open at the same time.

    It has a `place` among the group's bundles. The lanes of the first channel come first. `exact` ones do not
    pass through the mechanism. `senders` are the lanes whose role it is to send, or None for all.
    """

    place: int
    channels: dict[int, Channel]
    rows: int
    exact: bool
    senders: Flags | None

    @cached_property
    def first(self) -> Channel:
        return next(iter(self.channels.values()))

    @cached_property
    def names(self) -> list[str]:
        return [channel.name for channel in self.channels.values()]

    @cached_property
    def lanes(self) -> list[tuple[str, slice]]:
        """Each channel's name and lanes."""
        return [(name, slice(i * self.rows, (i + 1) * self.rows)) for i, name in enumerate(self.names)]

    def by_lane(self, by_row: Flags) -> Flags:
        return np.concatenate([by_row] * len(self.channels))


def bundles_of(plans: Sequence[AgentPlan]) -> list[Bundle]:
    alike: dict[Channel, dict[int, Channel]] = {}
    for number, channel in enumerate(plans[0].channels):
        alike.setdefault(replace(channel, name="", graph="theta"), {})[number] = channel
    is_hub = np.array([plan.index == plan.hub for plan in plans])
    bundles: list[Bundle] = []
    for kind, channels in alike.items():
        role = {"all": None, "hub": is_hub, "leaves": ~is_hub}[kind.senders]
        exact = not (kind.private and plans[0].mechanism.uniforms)
        senders = None if role is None else np.tile(role, len(channels))
        bundles.append(Bundle(len(bundles), channels, len(plans), exact, senders))
    return bundles


@dataclass(slots=True)
class Release:
    """A bundle in one exchange: `numbers` [..., lane, coordinate] times `grid`, which is 1 if it is exact.

    Where `senders` is set, only those lanes are sent.
    """

    bundle: Bundle
    numbers: Floats
    grid: Floats
    senders: Flags | None
