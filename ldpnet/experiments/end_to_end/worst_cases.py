"""The records that are tried in place of one of the user's."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ldpnet.arrays import Floats
from ldpnet.data.preprocessing import Column

FAR = 1e6
HUGE = 1e300
UNSEEN = "unseen by ldpnet"


@dataclass(frozen=True)
class WorstCase:
    """`offsets` are the features' distances from their middles in units of their scales, NaN for gaps, or
    None to keep them. Their signs pick the first or last category. The `label` is the first or the last."""

    name: str
    label: int
    offsets: Floats | None = None
    unseen: bool = False

    def cell(self, place: int, column: Column) -> float | str | None:
        assert self.offsets is not None
        if np.isnan(offset := self.offsets[place]):
            return None
        if column.categories is None:
            return float(column.shift + offset * column.scale)
        return UNSEEN if self.unseen else column.categories[-1 if offset > 0 else 0]

    def label_cell(self, target: Column) -> float | str:
        if target.categories is None:
            return target.shift + (FAR if self.label else -FAR) * target.scale
        return target.categories[self.label]


def worst_cases(features: int) -> Iterator[WorstCase]:
    """Two labels pull a record's gradient furthest apart where the model is unsure, as with mixed signs."""
    ones, mixed = np.ones(features), np.resize([1.0, -1.0], features)
    patterns = {
        "the same features": None,
        "values far above": FAR * ones,
        "values far below": -FAR * ones,
        "values far above and below": FAR * mixed,
        "high and low values": mixed,
        "low and high values": -np.resize([1.0, 1.0, -1.0, -1.0], features),
    }
    for name, offsets in patterns.items():
        yield WorstCase(f"{name}, lowest label", 0, offsets)
        yield WorstCase(f"{name}, highest label", -1, offsets)
    yield WorstCase("values that overflow", 0, HUGE * mixed)
    yield WorstCase("missing cells", 0, np.nan * ones)
    yield WorstCase("unseen categories", -1, -mixed, unseen=True)
