"""What a comparison and a sweep share: their folder, their cells' settings, and the table of results."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from ldpnet.accounting.guarantee import Guarantee
from ldpnet.config.schema import Config
from ldpnet.config.source import Source
from ldpnet.config.validate import validate
from ldpnet.data.supplied import Supplied
from ldpnet.errors import InputError
from ldpnet.experiments.cells import MEASURES, Cell
from ldpnet.experiments.pool import Outcomes
from ldpnet.planning.compiling import network_of, problem_of
from ldpnet.planning.provenance import versions
from ldpnet.records import fingerprint
from ldpnet.store.folder import claim_folder
from ldpnet.store.studies import UNRECORDED, Finding, Outcome, Row, StudyFolder, StudyManifest

MAX_CELLS = 100_000
EVALUATIONS = 40
AVERAGED = (*MEASURES, "export_accuracy", "bits", "rounds", "seconds")


@dataclass(frozen=True)
class Group:
    """One row of the table: its `labels`, and one cell a seed. `more` goes after the figures."""

    labels: Row
    cells: list[Cell]
    more: Row = field(default_factory=dict)


def combinations(choices: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    if (count := math.prod(map(len, choices.values()))) > MAX_CELLS:
        raise InputError(f"{count:,} combinations are above the limit of {MAX_CELLS:,}")
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def validated(source: Source) -> Config:
    with source.locating():
        return validate(source.values, source.folder)


class Study:
    """`size` is how many cells `groups` will ask for."""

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

    def groups(self, outcomes: Outcomes) -> list[Group]:
        raise NotImplementedError

    def open(self, out: Path | None, stem: str) -> StudyFolder:
        """A new folder, or one in which this very study was begun."""
        manifest = StudyManifest(
            kind=self.kind,
            settings=self.source.values,
            config_folder=str(self.source.folder),
            data_fingerprint=self._data_fingerprint(),
            started=time.time(),
            versions=versions(),
            groups=None,
        )
        if out and (folder := StudyFolder(out)).manifest.is_file():
            stored = folder.read()
            for key, what in (("kind", "kind"), ("settings", "config"), ("data_fingerprint", "data")):
                if getattr(stored, key) != getattr(manifest, key):
                    raise InputError(
                        f"{out} holds a {stored.kind} whose {what} differs; choose another --out"
                    )
        else:
            folder = StudyFolder(claim_folder(out, stem))
            folder.write(manifest)
        self.keep = folder.runs
        return folder

    def _data_fingerprint(self) -> str | None:
        try:
            with self.base.locating():
                return fingerprint(problem_of(self.config, network_of(self.config).names, Supplied()).shards)
        except InputError:
            return None  # Only the cells need to be runnable, and they will say what is wrong.

    def run(self, folder: StudyFolder, outcomes: Outcomes) -> list[Finding]:
        """Run what is still missing, and write the table."""
        groups = self.groups(outcomes)
        outcomes.run([cell for group in groups for cell in group.cells])
        findings = [_finding(group, [outcomes[cell] for cell in group.cells]) for group in groups]
        folder.finish(findings)
        return findings


def interval(values: Sequence[float]) -> tuple[float, float, float]:
    """The mean and its 95 % confidence interval, by Student's t."""
    count, mean = len(values), float(np.mean(values)) if values else math.nan
    margin = (
        special.stdtrit(count - 1, 0.975) * np.std(values, ddof=1) / math.sqrt(count)
        if count > 1
        else math.nan
    )
    return mean, float(mean - margin), float(mean + margin)


def _finding(group: Group, outcomes: Sequence[Outcome]) -> Finding:
    done = [outcome for outcome in outcomes if not outcome.error]
    begun = [outcome for outcome in outcomes if not outcome.error or outcome.guarantee != UNRECORDED]
    guarantee = Guarantee.weakest([outcome.guarantee for outcome in begun]) if begun else None
    row: Row = {**group.labels, "seeds": len(done), "failed": len(outcomes) - len(done)}
    # A bound is reported at its worst, never on average.
    for name in ("delta", "delta_unlimited", "epsilon"):
        row[name] = max(_complete([getattr(outcome, name) for outcome in begun]), default=None)
    averaged = {name: [getattr(outcome, name) for outcome in done] for name in AVERAGED}
    for name in done[0].metrics if done else ():
        averaged[f"metric {name}"] = [outcome.metrics.get(name) for outcome in done]
    for name, values in averaged.items():
        row[name], row[f"{name}_low"], row[f"{name}_high"] = interval(_complete(values))
    row["delta_reason"] = next((outcome.delta_reason for outcome in begun if outcome.delta_reason), None)
    row["error"] = next((outcome.error for outcome in outcomes if outcome.error), None)
    row |= group.more
    row["epsilon_delta"] = guarantee.epsilon_delta if guarantee else None
    row["epsilon_adjacency"] = guarantee.adjacency if guarantee and guarantee.epsilon is not None else None
    row["records_per_person"] = guarantee.records_per_person if guarantee else None
    row["simulation"] = guarantee.simulation if guarantee else None
    row["caveats"] = " ".join(caveat.text for caveat in guarantee.caveats) if guarantee else None
    return Finding(labels=group.labels, row=row, cells=[cell.id for cell in group.cells], guarantee=guarantee)


def _complete(values: Sequence[float | None]) -> list[float]:
    """None of them if one is missing: a mean of only the seeds that reached a gap would flatter."""
    known = [value for value in values if value is not None and math.isfinite(value)]
    return known if len(known) == len(values) else []


def stored_source(folder: StudyFolder) -> tuple[str, Source]:
    """The kind and the settings of the study in a folder."""
    stored = folder.read()
    return stored.kind, Source(stored.settings, str(folder.manifest), Path(stored.config_folder))
