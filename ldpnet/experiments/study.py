"""What a comparison and a sweep share: their folder, their cells' settings, and the table of results."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from ldpnet.config.schema import Config
from ldpnet.config.source import Source
from ldpnet.config.validate import validate
from ldpnet.data.supplied import Supplied
from ldpnet.errors import InputError
from ldpnet.experiments.cells import MEASURES, Cell, Outcome
from ldpnet.experiments.pool import Store
from ldpnet.planning.load import located
from ldpnet.planning.setup import network_of, problem_of
from ldpnet.records import fingerprint
from ldpnet.runtime.provenance import versions
from ldpnet.store.folder import FORMAT, claim_folder, read_json, write_json
from ldpnet.store.metrics import csv_text

MAX_CELLS = 100_000
EVALUATIONS = 40
AVERAGED = (*MEASURES, "export_accuracy", "bits", "rounds", "seconds")
MANIFEST, OUTCOMES, TABLE = "experiment.json", "cells.jsonl", "results.csv"


@dataclass(frozen=True)
class Group:
    """One row of the table: its `labels`, and one cell a seed. `more` goes after the figures."""

    labels: dict[str, Any]
    cells: list[Cell]
    more: dict[str, Any] = field(default_factory=dict)


def combinations(choices: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    if (count := math.prod(map(len, choices.values()))) > MAX_CELLS:
        raise InputError(f"{count:,} combinations are above the limit of {MAX_CELLS:,}")
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def validated(source: Source) -> Config:
    with located(source):
        return validate(source.values, source.folder)


class Study:
    """`size` is how many cells `groups` will ask of its store."""

    kind: str
    size: int

    def __init__(self, source: Source) -> None:
        self.source = source
        self.config = validated(source)
        self.keep: Path | None = None
        monitor = self.config.monitor
        settings: dict[str, Any] = {
            "runtime.engine": "inline",
            "runtime.checkpoint_every": 10**9,
            "compare": None,
            "sweep": None,
        }
        settings |= {"trace": source.values.get("trace", "none")}
        settings |= {
            "monitor.evaluations": monitor.evaluations or min(EVALUATIONS, self.config.model.evaluations)
        }
        self.base = source.changed(settings, source.name)

    def cell(self, source: Source, seed: int, bits: float | None = None) -> Cell:
        keep = self.keep if source.values["trace"] != "none" else None
        return Cell(source.changed({"seed": self.config.seed + seed}, "seed"), bits, keep)

    def groups(self, store: Store) -> list[Group]:
        raise NotImplementedError

    def open(self, out: Path | None, stem: str) -> Path:
        """A new folder, or one in which this very study was begun."""
        manifest = {
            "format": FORMAT,
            "kind": self.kind,
            "settings": self.source.values,
            "config_folder": str(self.source.folder),
            "data_fingerprint": self._data_fingerprint(),
        }
        if out and (out / MANIFEST).is_file():
            stored = read_json(out / MANIFEST)
            for key, what in (("kind", "kind"), ("settings", "config"), ("data_fingerprint", "data")):
                if stored[key] != manifest[key]:
                    raise InputError(
                        f"{out} holds a {stored['kind']} whose {what} differs; choose another --out"
                    )
            folder = out
        else:
            folder = claim_folder(out, stem)
            write_json(
                folder / MANIFEST, manifest | {"started": time.time(), "versions": versions(), "groups": None}
            )
        self.keep = folder.absolute() / "runs"
        return folder

    def _data_fingerprint(self) -> str | None:
        try:
            with located(self.base):
                return fingerprint(problem_of(self.config, network_of(self.config).names, Supplied()).shards)
        except InputError:
            return None  # Only the cells need to be runnable, and they will say what is wrong.

    def run(self, folder: Path, store: Store) -> list[dict[str, Any]]:
        """Run what is still missing, and write the table."""
        groups = self.groups(store)
        store.run([cell for group in groups for cell in group.cells])
        rows = [g.labels | dict(_figures([store[cell] for cell in g.cells])) | g.more for g in groups]
        columns = list(dict.fromkeys(name for row in rows for name in row))
        (folder / TABLE).write_text(
            csv_text([columns, *([row.get(c) for c in columns] for row in rows)]), "utf-8"
        )
        listed = [
            {"labels": group.labels, "row": row, "cells": [cell.id for cell in group.cells]}
            for group, row in zip(groups, rows, strict=True)
        ]
        write_json(folder / MANIFEST, read_json(folder / MANIFEST) | {"groups": listed})
        return rows


def interval(values: Sequence[float]) -> tuple[float, float, float]:
    """The mean and its 95 % confidence interval, by Student's t."""
    count, mean = len(values), float(np.mean(values)) if values else math.nan
    margin = (
        special.stdtrit(count - 1, 0.975) * np.std(values, ddof=1) / math.sqrt(count)
        if count > 1
        else math.nan
    )
    return mean, float(mean - margin), float(mean + margin)


def _figures(outcomes: Sequence[Outcome]) -> Iterator[tuple[str, Any]]:
    done = [outcome for outcome in outcomes if "error" not in outcome]
    yield from (("seeds", len(done)), ("failed", len(outcomes) - len(done)))
    for name in (
        "delta",
        "delta_unlimited",
        "epsilon",
    ):  # A bound is reported at its worst, never on average.
        values = [outcome[name] for outcome in done]
        yield name, max(values) if values and None not in values else None
    for name in AVERAGED:
        values = [outcome.get(name) for outcome in done]
        values = (
            [] if None in values else values
        )  # A mean of only the seeds that reached a gap would flatter.
        yield from zip((name, f"{name}_low", f"{name}_high"), interval(values), strict=True)
    yield "delta_reason", next((outcome["delta_reason"] for outcome in done if outcome["delta_reason"]), None)
    yield "error", next((outcome["error"] for outcome in outcomes if "error" in outcome), None)


def stored_source(folder: Path) -> tuple[str, Source]:
    """The kind and the settings of the study in a folder."""
    stored = read_json(folder / MANIFEST)
    return stored["kind"], Source(stored["settings"], str(folder / MANIFEST), Path(stored["config_folder"]))
