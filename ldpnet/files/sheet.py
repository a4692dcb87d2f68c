"""A table as read from any format, before anything is made of its columns."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np

from ldpnet.arrays import Flags, Floats, Ints
from ldpnet.errors import InputError, did_you_mean
from ldpnet.files.cells import category, is_missing, name_key, parse_number, spell_number
from ldpnet.options import Count, Options, PositiveCount

ColumnName = str | int
TableFormat = Literal["csv", "libsvm", "arff", "parquet", "xlsx", "npz"]


@dataclass(frozen=True, kw_only=True)
class Reading(Options):
    """How to read a table. What is left out is worked out from the file, or asked for if that is unsafe.

    `csv` is any delimited text; a `separator` of " " is any run of blanks. `skip_rows` lines come before
    the table. `missing` adds markers to the usual ones (empty, ?, NA, N/A, NaN, null). `features`
    declares how many a LIBSVM file has, numbered from 1.
    """

    format: TableFormat | None = None
    encoding: str | None = None
    separator: Literal[",", ";", "\t", "|", " ", ":"] | None = None
    decimal: Literal[".", ","] | None = None
    header: bool | None = None
    skip_rows: Count | None = None
    sheet: str | None = None
    features: PositiveCount | None = None
    missing: list[str | float] = field(default_factory=list)

    @property
    def markers(self) -> tuple[str, ...]:
        return tuple(m if isinstance(m, str) else spell_number(float(m)) for m in self.missing)


@dataclass(frozen=True, eq=False)
class Text:
    """A column of text: row i holds `values`[`codes`[i]]."""

    codes: Ints
    values: list[str]

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        places: dict[str, int] = {}
        codes = [places.setdefault(text, len(places)) for text in texts]
        return cls(np.array(codes, np.int64), list(places))

    def __getitem__(self, rows: Ints | Flags) -> "Text":
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Text(codes, [self.values[code] for code in used.tolist()])

    def mapped(self, change: Callable[[str], str]) -> "Text":
        merged = Text.of(map(change, self.values))
        return Text(merged.codes[self.codes], merged.values)

    def first_row(self, code: int) -> int:
        return int((self.codes == code).argmax())


@dataclass(frozen=True, eq=False)
class Sheet:
    """`rows` are the rows' numbers in the file. Without a header, columns are named 0, 1, ...

    `label` is the column that the format marks as such, and `declared` its lists of categories. In a
    `sparse` format, a column that never appears is zero. `guessed` are the keys of `Reading` that were worked
    out from the rows.
    """

    path: Path
    names: list[str]
    columns: list[Floats | Text]
    rows: Ints
    named: bool = True
    separator: str | None = None
    decimal: str = "."
    markers: tuple[str, ...] = ()
    label: str | None = None
    declared: dict[str, list[str]] = field(default_factory=dict)
    sparse: bool = False
    width_from_data: bool = False
    guessed: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Ints | Flags) -> "Sheet":
        return replace(self, columns=[column[rows] for column in self.columns], rows=self.rows[rows])

    def find(self, wanted: ColumnName) -> int | None:
        """A column by name, in any letter case, or by position from 0; -1 is the last."""
        if isinstance(wanted, int):
            return wanted % len(self.names) if -len(self.names) <= wanted < len(self.names) else None
        if wanted in self.names:
            return self.names.index(wanted)
        alike = [index for index, name in enumerate(self.names) if name_key(name) == name_key(wanted)]
        return alike[0] if len(alike) == 1 else None

    def index(self, wanted: ColumnName) -> int:
        if (found := self.find(wanted)) is not None:
            return found
        hint = did_you_mean(wanted, self.names)
        if not self.named or isinstance(wanted, int):
            bare = "" if self.named else "it has no header, and "
            hint = f"{bare}its columns are 0 to {len(self.names) - 1}, or -1 for the last"
        raise InputError(f"{self.path} has no column {wanted!r}; {hint}")

    def refusal(self, row: int, column: int, problem: str) -> InputError:
        return InputError(f"{self.path}, row {self.rows[row]}, column '{self.names[column]}': {problem}")

    def numbers(self, column: int, advice: str = "") -> Floats:
        """NaN where a value is missing."""
        cells = self.columns[column]
        if isinstance(cells, Text):
            values = [self.number(text) for text in cells.values]
            if None in values:
                code = values.index(None)
                problem = f"{cells.values[code]!r} is not a number with '{self.decimal}' as its decimal mark"
                raise self.refusal(cells.first_row(code), column, problem + advice)
            cells = np.array(values, float)[cells.codes]
        if np.isinf(cells).any():
            raise self.refusal(int(np.isinf(cells).argmax()), column, "the value is infinite")
        marked = [number for marker in self.markers if (number := parse_number(marker)) is not None]
        return np.where(np.isin(cells, marked), np.nan, cells) if marked else cells

    def number(self, text: str) -> float | None:
        missing = is_missing(text, self.markers, among_numbers=True)
        return math.nan if missing else parse_number(text, self.decimal)

    def categories(self, column: int) -> Text:
        """Empty text where a value is missing."""
        cells = self.columns[column]
        if isinstance(cells, Text):
            return cells.mapped(lambda text: category(text, self.decimal, self.markers))
        values, codes = np.unique(cells, return_inverse=True)
        spelled = Text(codes, [spell_number(value) for value in values.tolist()])
        return spelled.mapped(lambda text: "" if text in self.markers else text)


def unique_names(names: Sequence[str], path: Path) -> list[str]:
    """A header's names. A column without one is named by its position."""
    filled = [name or str(position) for position, name in enumerate(names)]
    seen: dict[str, int] = {}
    for position, name in enumerate(filled):
        if (first := seen.setdefault(name, position)) != position:
            raise InputError(f"{path}: columns {first} and {position} are both named {name!r}; rename one")
    return filled
