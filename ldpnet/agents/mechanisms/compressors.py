"""Compressors. They save bits, and claim no privacy: their grid, or what they keep, depends on the data."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Gt, Le

from ldpnet.accounting.proof import NoProof, Proof
from ldpnet.agents.mechanisms.base import Encoder
from ldpnet.arrays import Floats
from ldpnet.options import PositiveCount

KEPT_LEVELS = 2**15 - 1
NO_PRIVACY = NoProof("a compressor claims no privacy")


@dataclass(frozen=True, kw_only=True)
class Compressor(Encoder):
    compresses: ClassVar[bool] = True

    def _on_grid(
        self, values: Floats, extent: Floats, levels: int, dither: Floats | float
    ) -> tuple[Floats, Floats]:
        grid = np.where(extent > 1e-300, extent / levels, 1.0)
        return np.floor(values / grid + dither), grid


@dataclass(frozen=True, kw_only=True)
class Qsgd(Compressor):
    """Unbiased rounding to multiples of ‖y‖₂/`levels` (Alistarh et al. 2017)."""

    levels: PositiveCount = 16

    proof: ClassVar[Proof] = NO_PRIVACY

    def encode(self, values: Floats, grid: Floats, dither: Floats) -> tuple[Floats, Floats]:
        return self._on_grid(values, np.linalg.norm(values, axis=-1, keepdims=True), self.levels, dither)


@dataclass(frozen=True, kw_only=True)
class TopK(Compressor):
    """The `k` largest coordinates, or else that `fraction` of them, to 16 bits. It is biased: use `choco`."""

    k: PositiveCount | None = None
    fraction: Annotated[float, Gt(0), Le(1)] = 0.1

    proof: ClassVar[Proof] = NO_PRIVACY

    def _count(self, dimension: int) -> int:
        return min(dimension, self.k or math.ceil(self.fraction * dimension))

    def _keep(self, values: Floats, merit: Floats) -> tuple[Floats, Floats]:
        chosen = np.argsort(-merit, axis=-1, kind="stable")[..., : self._count(values.shape[-1])]
        kept = np.zeros_like(values)
        np.put_along_axis(kept, chosen, np.take_along_axis(values, chosen, axis=-1), axis=-1)
        return self._on_grid(kept, np.abs(kept).max(axis=-1, keepdims=True), KEPT_LEVELS, 0.5)

    def encode(self, values: Floats, grid: Floats, dither: Floats) -> tuple[Floats, Floats]:
        return self._keep(values, np.abs(values))


@dataclass(frozen=True, kw_only=True)
class RandK(TopK):
    """Random coordinates. `unbiased` scales them up to make up for the rest."""

    unbiased: bool = False

    proof: ClassVar[Proof] = NO_PRIVACY

    def encode(self, values: Floats, grid: Floats, dither: Floats) -> tuple[Floats, Floats]:
        dimension = values.shape[-1]
        return self._keep(values * (dimension / self._count(dimension) if self.unbiased else 1), dither)
