"""A variable that is never sent must not end a run by overflowing: δ does not count what it holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from ldpnet.agents.algorithms.base import Position, Round, State
from ldpnet.agents.group import Group
from ldpnet.agents.overlays.base import UNTOUCHED, Overlay
from ldpnet.arrays import Floats
from ldpnet.assumptions import Assumption
from ldpnet.records import LARGEST_PARAMETER


@dataclass(frozen=True)
class Unsent(Overlay):
    """The variables of these `channels` are cut to a huge range. A cut never lengthens a difference."""

    channels: tuple[str, ...]

    keeps: ClassVar[frozenset[Assumption]] = UNTOUCHED

    @classmethod
    def install(cls, group: Group, members: Mapping[int, Self]) -> None:
        update, rows = group.update, dict[str, list[int]]()
        for row, overlay in members.items():
            for name in overlay.channels:
                rows.setdefault(name, []).append(row)

        def cutting(state: State, position: Position, inputs: Round) -> tuple[State, Floats]:
            following, gain = update(state, position, inputs)
            for name, own in rows.items():
                if not np.vdot(following[name], following[name]) < LARGEST_PARAMETER**2:
                    values = following[name].copy()
                    values[..., own, :] = np.clip(values[..., own, :], -LARGEST_PARAMETER, LARGEST_PARAMETER)
                    following = following | {name: values}
            return following, gain

        group.update = cutting
