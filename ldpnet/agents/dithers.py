"""The grids and random draws that a group's messages are encoded with, a block of rounds at a time."""

from collections.abc import Sequence

import numpy as np

from ldpnet.agents.blocks import Schedules
from ldpnet.agents.bundles import Bundle
from ldpnet.agents.plan import AgentPlan
from ldpnet.arrays import Floats


class Dithers:
    """`shape` is that of the state's θ, and a block has `length` rounds."""

    def __init__(
        self,
        plans: Sequence[AgentPlan],
        bundles: Sequence[Bundle],
        schedules: Schedules,
        shape: tuple[int, ...],
        length: int,
    ) -> None:
        self._plans = plans
        self._bundles = bundles
        self._schedules = schedules
        self._private = [number for number, channel in enumerate(plans[0].channels) if channel.private]
        mechanism, self._dimension = plans[0].mechanism, shape[-1]
        self._width = mechanism.drawn_at_once(self._dimension)
        # Filled again for each block, as fresh memory is slow.
        self._uniform = np.empty((length, mechanism.uniforms, len(self._private), *shape[:-1], self._width))

    def _draw(self, block: int, first: int) -> Floats:
        """[draw, round, private channel, ..., agent, coordinate], for the coordinates from the `first` on."""
        shape = self._uniform[..., 0, :].shape
        purpose = f"rounding from {first}" if first else "rounding"
        for row, plan in enumerate(self._plans):
            own = plan.key.uniform(plan.index, purpose, block, shape)
            if len(self._plans) == 1:
                return own[..., None, :].swapaxes(0, 1)
            self._uniform[..., row, :] = own
        return self._uniform.swapaxes(0, 1)

    def _dither(self, block: int) -> Floats:
        """[round, private channel, ..., agent, coordinate]."""
        mechanism, width = self._plans[0].mechanism, self._width
        if width == self._dimension:
            return mechanism.dither(self._draw(block, 0))
        dither = np.empty((*self._uniform[:, 0].shape[:-1], self._dimension))
        for first in range(0, self._dimension, width):
            piece = mechanism.dither(self._draw(block, first))
            dither[..., first : first + width] = piece[..., : self._dimension - first]
        return dither

    def load(self, start: int, stop: int) -> list[tuple[tuple[Floats, Floats], ...]]:
        """For each round and bundle, the grid and the dither."""
        mechanism, length = self._plans[0].mechanism, stop - start
        if not all(bundle.exact for bundle in self._bundles):
            dither = self._dither(start // length)
            grids = self._schedules.grids(start, stop)
        columns = []
        for bundle in self._bundles:
            if bundle.exact:
                ones = np.ones((len(bundle.channels) * bundle.rows, 1))
                columns.append([(ones, ones)] * length)
                continue
            places = [self._private.index(number) for number in bundle.channels]
            own = dither if len(places) == len(self._private) else dither[:, places]
            own = np.moveaxis(own, 1, -3)
            own = own.reshape(*own.shape[:-3], -1, own.shape[-1])
            scaled = np.concatenate([grids * mechanism.grid_scale(name) for name in bundle.names], axis=1)
            columns.append(list(zip(scaled, own, strict=True)))
        return list(zip(*columns, strict=True)) or [()] * length
