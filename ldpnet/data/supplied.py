"""Arrays that come from Python instead of a config: per-agent data, a test set, schedule tables."""

import zipfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from ldpnet.arrays import AgentName, Array, Floats
from ldpnet.assumptions import ABOUT_DATA, Assumption, Caveat
from ldpnet.data.datasets import BoundedSource, Problem, classes_of
from ldpnet.data.partition import Deal
from ldpnet.data.preprocessing import Preprocessing
from ldpnet.errors import InputError, SettingError
from ldpnet.models.base import Model
from ldpnet.randomness import Key
from ldpnet.records import Records


@dataclass
class Supplied:
    """Keys are `step` and `grid`, and `features/OWNER` and `labels/OWNER` for an agent's index or `test`.

    `followed` is what an earlier run fitted for its followed streams, and `deal` how it dealt its rows.
    """

    arrays: dict[str, Array] = field(default_factory=dict)
    followed: dict[str, Any] | None = None
    deal: Deal | None = None

    def save(self, path: Path) -> None:
        np.savez(path, allow_pickle=False, **self.arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with np.load(path, allow_pickle=False) as stored:
                return cls(dict(stored))
        except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"cannot read {path}: {error}") from error

    def add_records(self, owner: int | str, data: Any, described: str) -> None:
        """`data` is X, or the pair (X, y)."""
        paired = isinstance(data, tuple | list) and len(data) == 2 and np.ndim(data[0]) == 2
        features, labels = data if paired else (data, None)
        try:
            rows = np.array(features.toarray() if hasattr(features, "toarray") else features, dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(f"{described}: X must be a matrix of numbers: {error}") from error
        if rows.ndim != 2 or 0 in rows.shape:
            raise InputError(f"{described}: X must have shape (records, features), not {rows.shape}")
        for row, column in np.argwhere(~np.isfinite(rows))[:1]:
            raise InputError(f"{described}: X[{row}, {column}] is {rows[row, column]}")
        self.arrays[f"features/{owner}"] = rows
        if labels is not None:
            labels = np.asarray(labels)
            if labels.shape != (len(rows),):
                raise InputError(f"{described}: y must have shape ({len(rows)},), not {labels.shape}")
            if labels.dtype.kind == "f" and not np.isfinite(labels).all():
                raise InputError(f"{described}: y[{np.isfinite(labels).argmin()}] is not finite")
            self.arrays[f"labels/{owner}"] = labels.astype(str) if labels.dtype.kind == "O" else labels


@dataclass(frozen=True, kw_only=True)
class Arrays(BoundedSource):
    """The per-agent arrays given to `ldpnet.run`. `classes` is the public list of labels."""

    classes: list[str | float] | None = None

    keeps: ClassVar[frozenset[Assumption]] = ABOUT_DATA

    def load(self, model: Model, agents: list[AgentName], key: Key) -> Problem:
        raise SettingError("data.name", "`arrays` are passed from Python, as ldpnet.run(data=...)")

    def load_supplied(self, model: Model, agents: list[AgentName], supplied: Supplied) -> Problem:
        owners: list[int | str] = [*range(len(agents)), *["test"] * ("features/test" in supplied.arrays)]
        features: list[Floats] = [supplied.arrays[f"features/{owner}"] for owner in owners]
        if len(widths := {rows.shape[1] for rows in features}) > 1:
            raise SettingError(
                "data", f"every X needs the same number of columns, but they have {sorted(widths)}"
            )
        given = [supplied.arrays.get(f"labels/{owner}") for owner in owners]
        if model.task in ("classification", "regression") and any(labels is None for labels in given):
            raise SettingError("data", "this model needs labels: pass (X, y) for every agent and for `test`")
        labels = [np.zeros(len(x)) if y is None else y for x, y in zip(features, given, strict=True)]
        classes: Array = np.empty(0)
        caveats: list[Caveat] = []
        if model.task == "classification":
            classes, caveats = classes_of(
                np.concatenate(labels), self.classes, "data.classes", "data.classes"
            )
            labels = [np.searchsorted(classes, y) for y in labels]
        elif model.task == "regression":
            if any(y.dtype.kind not in "fiub" for y in labels):
                raise SettingError("data", "regression needs numbers for y")
            labels = [y.astype(float) for y in labels]
        records = [Records(x, y) for x, y in zip(features, labels, strict=True)]
        test = records.pop() if len(records) > len(agents) else None
        problem = self.assemble(model, records, test, classes.tolist())
        return replace(
            problem,
            caveats=caveats,
            preprocessing=replace(Preprocessing.plain(widths.pop()), private=bool(caveats)),
        )
