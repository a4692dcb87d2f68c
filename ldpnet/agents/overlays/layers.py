"""A grid of its own for each layer of the model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from ldpnet.accounting.timetable import Timetable
from ldpnet.agents.bundles import Bundle, Release
from ldpnet.agents.group import Group
from ldpnet.agents.overlays.base import UNTOUCHED, Overlay
from ldpnet.arrays import Floats
from ldpnet.assumptions import Assumption


@dataclass(frozen=True)
class LayerGrids(Overlay):
    """Each of the plan's layers is on the grid times its scale."""

    scales: tuple[float, ...]

    keeps: ClassVar[frozenset[Assumption]] = UNTOUCHED

    def rescheduled(self, timetable: Timetable) -> Timetable:
        finest = min(self.scales)  # A difference may lie wholly in that layer.
        return replace(
            timetable, theta_scale=timetable.theta_scale * finest, psi_scale=timetable.psi_scale * finest
        )

    @classmethod
    def install(cls, group: Group, members: Mapping[int, Self]) -> None:
        encode, sizes = group.encode, group.plans[0].layers
        scales = np.repeat(members[0].scales, sizes if len(sizes) > 1 else 1)

        def by_layer(bundle: Bundle, values: Floats, grid: Floats, dither: Floats) -> Release:
            return encode(bundle, values, grid if bundle.exact else grid * scales, dither)

        group.encode = by_layer
