"""Labels from Python, as arrays that hold either numbers or text."""

from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ldpnet.arrays import Array
from ldpnet.data.array_likes import as_array
from ldpnet.data.fitting import MOST_CLASSES
from ldpnet.data.given_rows import Given
from ldpnet.errors import InputError, listing
from ldpnet.files.cells import is_missing, parse_number, spell_number

FEW_CLASSES = 20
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


def _of_one_type(labels: list[Array], declared: bool) -> list[Array]:
    """Numbers beside text become text, where that can split no class."""
    if all(y.dtype.kind in "fiub" for y in labels) or all(y.dtype.kind == "U" for y in labels):
        return labels
    texts = [np.array([_spelled(label) for label in y]) for y in labels]
    found = np.unique(np.concatenate(texts)).tolist()
    numbers = [parse_number(text) for text in found]
    if not declared and (None in numbers or len(set(numbers)) < len(found)):
        raise InputError(f"the labels mix numbers and text ({listing(found)}); give every y the same type")
    return texts


def _check_undeclared(owners: Sequence[Given], labels: list[Array], agents: int) -> None:
    """Whatever passes becomes a class."""
    for own, y in zip(owners, labels, strict=True):
        if y.dtype.kind == "U" and (gaps := list(filter(is_missing, np.unique(y).tolist()))):
            raise InputError(
                f"{own.described}: y[{(y == gaps[0]).argmax()}] is {gaps[0]!r}, which marks a missing "
                f"label; leave such records out, or {DECLARE}"
            )
    training = np.concatenate(labels[:agents])
    classes, most = np.unique(training), min(MOST_CLASSES, max(FEW_CLASSES, len(training) / 2))
    if classes.dtype.kind == "f" and (classes != np.floor(classes)).any():
        most = min(FEW_CLASSES, max(2, len(training) / 2))
    if len(classes) > most:
        raise InputError(
            f"y has {len(classes):,} different values, such as {classes[0].item()!r}, which are too many "
            f"for classes; to predict a number, use `least_squares`, or else {DECLARE}"
        )
    for y in labels[agents:]:
        if unknown := np.setdiff1d(y, classes).tolist():
            raise InputError(
                f"test: no agent has the labels {listing(map(repr, unknown))}, only "
                f"{listing(map(repr, classes.tolist()))}; correct them, or {DECLARE}"
            )


def read_labels(
    owners: Sequence[Given], agents: int, classifying: bool, declared: bool
) -> list[Array | None]:
    """The `owners` past the first so many `agents` hold test records. The classes may be `declared`."""
    labelled = [own for own in owners if own.labels is not None]
    labels = _of_one_type([_labels(own, classifying) for own in labelled], declared)
    if classifying and not declared and len(labelled) == len(owners):
        _check_undeclared(owners, labels, agents)
    found = iter(labels)
    return [None if own.labels is None else next(found) for own in owners]
