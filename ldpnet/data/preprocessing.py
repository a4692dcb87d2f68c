"""From a table's cells to a model's rows. The same steps serve training, a followed stream and `predict`."""

from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np

from ldpnet.arrays import Array, Floats, Ints
from ldpnet.errors import InputError, listing
from ldpnet.files.names import Names
from ldpnet.files.sheet import Sheet, Text

MAX_NUMBERS = 1_000_000_000
# A followed stream looks its cells up in every round.
_names = lru_cache(maxsize=1024)(Names)


@dataclass(frozen=True)
class Column:
    """With `categories`, one indicator for each. Otherwise (value - `shift`)/`scale`, with `fill` for a
    missing value, and cut to [-1, 1] if `ranged`."""

    name: str
    categories: list[str] | None = None
    shift: float = 0.0
    scale: float = 1.0
    fill: float = 0.0
    ranged: bool = False

    @property
    def width(self) -> int:
        return 1 if self.categories is None else len(self.categories)

    def names(self, keep_case: bool) -> Names:
        return _names(tuple(self.categories or ()), keep_case)

    def positions(self, cells: Text, keep_case: bool) -> Ints:
        """Each cell's place among the categories, or -1."""
        return np.array(list(map(self.names(keep_case).place, cells.values)), np.int64)[cells.codes]

    def scaled(self, numbers: Floats) -> Floats:
        values = (np.where(np.isnan(numbers), self.fill, numbers) - self.shift) / self.scale
        return np.clip(values, -1, 1) if self.ranged else values


@dataclass(frozen=True)
class Preprocessing:
    """`order` names all columns of the training file, by which one without a header is matched.

    `private` says that it was fitted on the agents' records.
    """

    columns: list[Column]
    target: Column | None
    order: list[str]
    named: bool = True
    markers: list[str] = field(default_factory=list)
    keep_case: bool = False
    private: bool = False

    @classmethod
    def plain(cls, features: int, scale: float = 1.0) -> Self:
        """For rows that are numbers already."""
        columns = [Column(str(position), scale=scale) for position in range(features)]
        return cls(columns, None, [column.name for column in columns], named=False)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        target = Column(**stored["target"]) if stored["target"] else None
        return replace(
            cls(**stored), columns=[Column(**column) for column in stored["columns"]], target=target
        )

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    def _places(self, sheet: Sheet, wanted: list[Column]) -> list[int | None]:
        if sheet.sparse or (sheet.named and self.named):
            return [sheet.find(c.name) if sheet.sparse else sheet.index(c.name) for c in wanted]
        unlabelled = [name for name in self.order if not self.target or name != self.target.name]
        for names in (self.order, unlabelled, [column.name for column in self.columns]):
            if len(names) in (sheet.width, len(sheet.names)) and {column.name for column in wanted} <= set(
                names
            ):
                places = {name: place for place, name in enumerate(names)}
                return [places[column.name] for column in wanted]
        raise InputError(
            f"{sheet.path} has {len(sheet.names)} columns, and the training table {len(self.order)}; "
            "without a header in both, they are matched by position"
        )

    def features(self, sheet: Sheet, unseen: Counter[str] | None = None) -> Floats:
        """A category that is not on its list sets no indicator; `unseen` counts those by column."""
        if len(sheet) * self.width > MAX_NUMBERS:
            raise InputError(
                f"{sheet.path}: {len(sheet):,} rows of {self.width:,} features are above the limit of "
                f"{MAX_NUMBERS:,} numbers; drop columns that have many categories"
            )
        rows, start = np.zeros((len(sheet), self.width)), 0
        for column, place in zip(self.columns, self._places(sheet, self.columns), strict=True):
            if column.categories is None:
                rows[:, start] = column.scaled(
                    np.zeros(len(sheet)) if place is None else sheet.numbers(place)
                )
            else:
                absent = Text(np.zeros(len(sheet), np.int64), ["0"])
                found = column.positions(absent if place is None else sheet.categories(place), self.keep_case)
                rows[found >= 0, start + found[found >= 0]] = 1
                if unseen is not None and (found < 0).any():
                    unseen[column.name] += int((found < 0).sum())
            start += column.width
        return rows

    def respellings(self, sheet: Sheet, labelled: bool = True) -> list[str]:
        """Says where a name was matched only as a number, such as 1.10 with 1.1."""
        wanted = [*self.columns, self.target] if labelled and self.target else self.columns
        notes = []
        for column, place in zip(wanted, self._places(sheet, wanted), strict=True):
            if column.categories and place is not None:
                found = column.names(self.keep_case).respelled(sheet.categories(place).values)
                if pairs := [f"{name!r} for {column.categories[at]!r}" for name, at in found.items()]:
                    notes.append(f"took {listing(pairs, 3)} in '{column.name}'")
        return notes

    def labels(self, sheet: Sheet) -> Array:
        """Class numbers, or scaled values."""
        if self.target is None:
            return np.zeros(len(sheet))
        place = self._places(sheet, [self.target])[0]
        assert place is not None
        if self.target.categories is None:
            numbers = sheet.numbers(place, "; to predict classes, use `logistic` or `softmax`")
            for row in np.flatnonzero(np.isnan(numbers)).tolist():
                raise sheet.refusal(row, place, "the label is missing")
            return self.target.scaled(numbers)
        cells = sheet.categories(place)
        found = self.target.positions(cells, self.keep_case)
        for row in np.flatnonzero(found < 0).tolist():
            value, classes = cells.values[cells.codes[row]], listing(self.target.categories)
            raise sheet.refusal(row, place, f"{value!r} is not one of the classes {classes}")
        return found
