"""X and y as Python programs hold them: arrays, frames, tensors, sparse matrices and datasets."""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ldpnet.arrays import Floats
from ldpnet.data.array_likes import as_array, depth, is_dataset
from ldpnet.data.preprocessing import MAX_NUMBERS
from ldpnet.errors import InputError, listing

Warn = Callable[[str], None]


@dataclass(frozen=True)
class Given:
    """One owner's records. `columns` are the names that X had, and `labels` is y, still unchecked."""

    described: str
    features: Floats
    columns: list[str] | None
    labels: Any


def _is_pair(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2


def _x_and_y(data: Any) -> tuple[Any, Any]:
    if hasattr(data, "batch_sampler"):
        raise InputError("ldpnet draws the batches itself; pass the loader's `dataset`")
    if is_dataset(data):
        records = [data[index] for index in range(len(data))]
    elif isinstance(data, list) and data and _is_pair(data[0]) and depth(data[0][0]) > depth(data[0][1]) == 0:
        records = data
    else:
        return (data[0], data[1]) if _is_pair(data) and depth(data[0]) >= 2 else (data, None)
    if all(_is_pair(record) and depth(record[0]) for record in records):
        return [x for x, _ in records], [y for _, y in records]
    if any(isinstance(record, Mapping | tuple) and len(record) != 1 for record in records):
        raise InputError("each item of a dataset must be x, or the pair (x, y)")
    return [record[0] if isinstance(record, tuple) else record for record in records], None


def _numbers(values: Any, described: str) -> Floats:
    """NaN for each missing value."""
    try:
        array = as_array(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"it holds {array.dtype}")
        if np.ma.isMaskedArray(array):
            array = np.where(np.ma.getmaskarray(array), np.nan, np.ma.getdata(array))
        if array.dtype.kind == "O":
            array = np.array(array)  # The layout is kept, as it decides how sums round.
            array[pd.isna(array)] = np.nan
        return np.array(array, dtype=float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"{described} must hold real numbers: {error}. Encode text, categories and times as numbers, "
            "alike for every agent"
        ) from error


def _features(x: Any) -> tuple[Floats, list[str] | None]:
    if isinstance(x, np.ndarray) and x.dtype.names:
        x = pd.DataFrame(x)
    names = getattr(x, "column_names", getattr(x, "columns", None))
    columns = None if names is None else [str(name) for name in names]
    if isinstance(x, pd.DataFrame):
        for name, column in x.items():
            if column.dtype.kind not in "fiub":
                _numbers(column, f"column {name!r} of X")
    if hasattr(x, "toarray") and math.prod(x.shape) > MAX_NUMBERS:
        raise InputError(
            f"X is made dense, and its shape {x.shape} is above the limit of {MAX_NUMBERS:,} numbers"
        )
    rows = _numbers(x, "X")
    if rows.ndim < 2 or 0 in rows.shape:
        raise InputError(f"X must have shape (records, features), not {rows.shape}")
    if not np.isfinite(rows).all():
        place = np.argwhere(~np.isfinite(rows))[0].tolist()
        shown = [place[0], columns[place[1]]] if columns else place
        raise InputError(f"X{shown} is {rows[tuple(place)]}; drop or fill missing and infinite values")
    return rows, columns


def _check_order(x: Any, y: Any, described: str, warn: Warn) -> None:
    """Rows are paired by position. By index, the id of one record could change the labels of all others."""
    if not (isinstance(x, pd.DataFrame) and isinstance(y, pd.Series | pd.DataFrame)):
        return
    if x.index.equals(y.index) or Counter(x.index) != Counter(y.index):
        return
    problem = (
        "X and y have the same index in different orders; pass y.loc[X.index] to pair them by index, "
        "or y.to_numpy() to pair them by position"
    )
    # An index that counts from 0 may have been reset, as by a scaler, and then names no row.
    counting = pd.RangeIndex(len(x))
    if not (x.index.equals(counting) or y.index.equals(counting)):
        raise InputError(problem)
    warn(f"{described}: {problem}, as this run does")


def read_records(data: Any, described: str, warn: Warn) -> Given:
    """`data` is X, the pair (X, y), or a dataset of either."""
    try:
        x, y = _x_and_y(data)
        _check_order(x, y, described, warn)
        return Given(described, *_features(x), y)
    except InputError as error:
        raise InputError(f"{described}: {error}") from error


def _folded(name: str) -> str:
    return re.sub(r"[\s_]", "", name).casefold()


def _places(columns: list[str], names: list[str]) -> list[int] | None:
    """Where each of the names is, whatever its case and spaces. None if they have none in common."""
    if columns == names:
        return list(range(len(names)))
    if twice := [name for own in (columns, names) for name, count in Counter(own).items() if count > 1]:
        raise InputError(f"more than one column named {listing(map(repr, twice))} cannot be matched")
    distinct = all(len(set(map(_folded, own))) == len(own) for own in (columns, names))
    key: Callable[[str], str] = _folded if distinct else str
    places, wanted = {key(name): place for place, name in enumerate(columns)}, set(map(key, names))
    if wanted.isdisjoint(places) and len(columns) == len(names):
        return None
    faults = {
        "lacks": [name for name in names if key(name) not in places],
        "also has": [name for name in columns if key(name) not in wanted],
    }
    if found := [f"{verb} {listing(map(repr, odd))}" for verb, odd in faults.items() if odd]:
        raise InputError(f"it {' and '.join(found)}; rename them, or pass X.to_numpy() to go by position")
    return [places[key(name)] for name in names]


def match_columns(owners: Sequence[Given], warn: Warn) -> list[str] | None:
    """Put every frame's columns in the order of the first, in place. Returns the names that they share."""
    counting = [str(place) for place in range(owners[0].features.shape[1])]
    frames = [(own, own.columns) for own in owners if own.columns]
    if any(set(columns) != set(counting) for _, columns in frames):
        frames = [(own, columns) for own, columns in frames if columns != counting]
    if not frames:
        return None
    (first, names), strangers, moved = frames[0], [], []
    for own, columns in frames:
        try:
            places = _places(columns, names)
        except InputError as error:
            raise InputError(
                f"{own.described}: X needs the columns of the {first.described}, but {error}"
            ) from error
        if places is None:
            strangers.append((own, columns))
        elif places != sorted(places):
            moved.append(own)
            own.features[:] = own.features[:, places]
    if moved and (strangers or len(frames) < len(owners)):
        raise InputError(
            f"{moved[0].described}: X has its columns in another order than the {first.described}, so "
            "an X without these names could follow either; give all of them the same names"
        )
    for own, columns in strangers:
        warn(
            f"{own.described}: X shares no column name with the {first.described}, so by position "
            f"{listing(map(repr, columns))} are taken for {listing(map(repr, names))}"
        )
    return None if strangers or names == counting or len(set(names)) < len(names) else names
