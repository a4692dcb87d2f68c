"""The benchmark's data: speed does not depend on what the rows hold, so it needs no download."""

from dataclasses import dataclass

import numpy as np

from ldpnet.arrays import Array, Floats
from ldpnet.extend import Assumption, Table


@dataclass(frozen=True, kw_only=True)
class RandomRows(Table):
    agents: int = 5
    features: int = 117

    keeps = frozenset({Assumption.PUBLIC_SIZES, Assumption.PUBLIC_PREPROCESSING})
    public_classes = (False, True)

    def read(self) -> tuple[Floats, Array]:
        rng = np.random.default_rng(0)
        features = (rng.random((125 * self.agents, self.features)) < 22 / 117).astype(float)
        return features, features @ rng.standard_normal(self.features) > 0
