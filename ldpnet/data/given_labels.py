"""Labels from Python, as arrays that hold either numbers or text."""

from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ldpnet.arrays import Array
from ldpnet.data.array_likes import as_array
from ldpnet.data.datasets import classes_of
from ldpnet.data.given_rows import Given, Warn
from ldpnet.errors import InputError, listing
from ldpnet.files.cells import is_missing, parse_number, spell_number

FEW_CLASSES = 20
# What an empty cell or a missing value becomes when it is turned into text.
NO_LABEL = frozenset({"", "nan", "NaN", "<NA>", "NaT"})
DECLARE = "list all classes in data.classes"


def _is_number(label: object) -> bool:
    return isinstance(label, Real | Decimal | np.bool_)


def _spelled(label: Any) -> str:
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace")
    return spell_number(float(label)) if isinstance(label, float | np.floating) else str(label)


def _vector(y: Any, records: int, classifying: bool) -> Array:
    try:
        labels = as_array(y)
    except (TypeError, ValueError) as error:
        raise InputError(f"y must hold one label a record: {error}") from error
    if labels.dtype.kind == "U" and isinstance(y, list | tuple):
        labels = np.array(y, object)  # NumPy would turn the numbers among text into text.
    if labels.shape[:1] != (records,) or labels.ndim > 2 or (labels.size != records and not classifying):
        raise InputError(f"y must have shape ({records},), not {labels.shape}")
    if labels.dtype.kind in "cV":
        raise InputError(f"y must hold real numbers or text, not {labels.dtype}")
    values = np.ma.getdata(labels)
    missing = np.ma.getmaskarray(labels) | pd.isna(values)
    if missing.any():
        raise InputError(f"y[{np.argwhere(missing)[0, 0]}] is missing; leave such records out")
    if values.size == records:
        return np.asarray(values.reshape(records))
    ones = values == 1
    if not ((ones | (values == 0)).all() and (ones.sum(axis=1) == 1).all()):
        raise InputError(f"y must have shape ({records},) or be one-hot; it has shape {labels.shape}")
    classes = np.asarray(getattr(y, "columns", range(values.shape[1])))
    return np.asarray(classes[ones.argmax(axis=1)])


def _labels(own: Given, classifying: bool) -> Array:
    """Of type object only if it has both numbers and text."""
    try:
        labels = _vector(own.labels, len(own.features), classifying)
        if labels.dtype.kind not in "fiubU":
            if any(isinstance(label, complex | list | tuple | set | np.ndarray) for label in labels):
                raise InputError("each label in y must be one real number or text")
            plain = [label if _is_number(label) else _spelled(label) for label in labels]
            mixed = len(set(map(_is_number, plain))) > 1
            labels = np.array(plain, object if mixed else None)
            if labels.dtype.kind == "O" and not mixed:  # Decimals, or integers past 64 bits.
                labels = labels.astype(str if isinstance(plain[0], int) else float)
        if labels.dtype.kind == "f" and not np.isfinite(labels).all():
            raise InputError(f"y[{np.isfinite(labels).argmin()}] is not finite")
    except InputError as error:
        raise InputError(f"{own.described}: {error}") from error
    return labels


def _as_declared(labels: Array, declared: Sequence[Any]) -> Array:
    """Each label by itself, so that the type of one cannot change how the classes of others are numbered."""
    classes = classes_of(np.empty(0), declared, "data.classes", DECLARE)[0].tolist()
    known = {_spelled(name): name for name in classes} | {name: name for name in classes}

    def find(label: Any) -> Any:
        if label in known:
            return known[label]
        text = _spelled(label)
        return known.get(text, known.get(parse_number(text), label))

    return np.array([find(label) for label in labels.tolist()])


def _of_one_type(labels: list[Array], warn: Warn) -> list[Array]:
    """Numbers beside text become text, where that can split no class."""
    if all(y.dtype.kind in "fiub" for y in labels) or all(y.dtype.kind == "U" for y in labels):
        return labels
    texts = [np.array([_spelled(label) for label in y]) for y in labels]
    found = np.unique(np.concatenate(texts)).tolist()
    words = [text for text in found if parse_number(text) is None]
    split = len({parse_number(text) for text in found} - {None}) + len(words) < len(found)
    # Words that are never beside a number in one y are likely to be other names of the same classes.
    apart = words and not any(y.dtype.kind == "O" for y in labels)
    problem = f"the labels mix numbers and text ({listing(found)})"
    if split or apart or any(is_missing(word, among_numbers=True) for word in words):
        raise InputError(f"{problem}; give every y the same type, or {DECLARE}")
    if words:
        warn(f"{problem}, and each is a class; if that is right, {DECLARE}")
    return texts


def _check_gaps(own: Given, y: Array, warn: Warn) -> None:
    for gap in filter(is_missing, np.unique(y).tolist() if y.dtype.kind == "U" else []):
        found = f"{own.described}: y[{(y == gap).argmax()}] is {gap!r}"
        cure = f"leave such records out, or {DECLARE}"
        if gap in NO_LABEL:
            raise InputError(f"{found}, which marks a missing label; {cure}")
        warn(f"{found}, which counts as a class, but often marks a missing label; {cure}")


def _check_classes(training: Array, tests: list[Array], warn: Warn) -> None:
    classes = np.unique(training)
    found = f"y has {len(classes):,} different values, such as {classes[0].item()!r}"
    cure = f"to predict a number, use `least_squares`, or else {DECLARE}"
    fractional = classes.dtype.kind == "f" and (classes != np.floor(classes)).any()
    many, each_its_own = len(classes) > FEW_CLASSES, len(classes) > max(2, 0.9 * len(training))
    if (many and each_its_own) or (fractional and (many or each_its_own)):
        raise InputError(f"{found}, which are too many for classes; {cure}")
    if many and len(classes) > len(training) / 2:
        warn(f"{found}, in {len(training):,} records, and each is a class; {cure}")
    for y in tests:
        if unknown := np.setdiff1d(y, classes).tolist():
            problem = (
                f"test: no agent has the labels {listing(map(repr, unknown))}, only "
                f"{listing(map(repr, classes.tolist()))}; correct them, or {DECLARE}"
            )
            if not np.isin(y, classes).any():
                raise InputError(problem)
            warn(problem)


def read_labels(
    owners: Sequence[Given], agents: int, classifying: bool, declared: Sequence[Any] | None, warn: Warn
) -> list[Array | None]:
    """The `owners` past the first so many `agents` hold test records. The classes may be `declared`."""
    labelled = [own for own in owners if own.labels is not None]
    labels = [_labels(own, classifying) for own in labelled]
    if classifying and declared is not None:
        labels = [_as_declared(y, declared) for y in labels]
    else:
        labels = _of_one_type(labels, warn)
        if classifying and len(labelled) == len(owners):
            for own, y in zip(owners, labels, strict=True):
                _check_gaps(own, y, warn)
            _check_classes(np.concatenate(labels[:agents]), labels[agents:], warn)
    found = iter(labels)
    return [None if own.labels is None else next(found) for own in owners]
