"""The folders of comparisons, sweeps, audits and attacks. docs/formats.md specifies them."""

import contextlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ldpnet.accounting.guarantee import Guarantee
from ldpnet.arrays import AgentName
from ldpnet.assumptions import Caveat
from ldpnet.errors import InputError
from ldpnet.store.files import FORMAT, Json, Tail, csv_text, plain, read_json, to_json, write_json
from ldpnet.store.parsing import parse

# A row of results.csv, by column.
Row = dict[str, bool | int | float | str | None]
SHARED_NOISE = (
    "Runs with one seed share their noise, so their δ do not add up: two of their traces can give a record "
    "away, even to someone without the seed. With `secure: true` each run has a key of its own."
)
UNRECORDED = Guarantee(
    caveats=(
        Caveat("note", "Some of these runs recorded no caveats; `ldpnet check` shows those of a config."),
    )
)


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """One run of a study, or its `error`. Scores are means over the honest agents, and bounds their worst."""

    error: str | None = None
    rounds: int = 0
    seconds: float | None = None
    bits: float = 0.0
    accuracy: float | None = None
    balanced_accuracy: float | None = None
    auc: float | None = None
    rmse: float | None = None
    gap: float | None = None
    own_accuracy: float | None = None
    personal_accuracy: float | None = None
    rounds_to_gap: int | None = None
    heterogeneity: float | None = None
    export_accuracy: float | None = None
    metrics: dict[str, float | None] = field(default_factory=dict)
    delta: float = 1.0
    delta_reason: str | None = None
    delta_unlimited: float = 1.0
    epsilon: float | None = None
    guarantee: Guarantee = UNRECORDED
    curves: dict[str, list[float | None]] = field(default_factory=dict)

    def as_json(self) -> Json:
        if self.error:
            return {"error": self.error}
        return {name: value for name, value in vars(self).items() if name != "error"}


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One row of the table, with the ids of its `cells`, and what holds for each of them."""

    labels: Row
    row: Row
    cells: list[str]
    guarantee: Guarantee | None = UNRECORDED


@dataclass(frozen=True, kw_only=True)
class StudyManifest:
    """`groups` is None until the study is finished."""

    kind: str
    settings: dict[str, Any]
    config_folder: str = "."
    data_fingerprint: str | None = None
    started: float = 0.0
    versions: dict[str, str] = field(default_factory=dict)
    groups: list[Finding] | None


@dataclass(frozen=True)
class StudyFolder:
    path: Path

    @property
    def manifest(self) -> Path:
        return self.path / "experiment.json"

    @property
    def table(self) -> Path:
        return self.path / "results.csv"

    @property
    def runs(self) -> Path:
        return self.path.absolute() / "runs"

    @property
    def _outcomes(self) -> Path:
        return self.path / "cells.jsonl"

    def read(self) -> StudyManifest:
        return parse(StudyManifest, read_json(self.manifest), self.manifest)

    def write(self, manifest: StudyManifest) -> None:
        write_json(self.manifest, {"format": FORMAT, **plain(manifest)})

    def finish(self, findings: Sequence[Finding]) -> None:
        columns = list(dict.fromkeys(name for finding in findings for name in finding.row))
        rows = [[finding.row.get(name) for name in columns] for finding in findings]
        for row, finding in zip(rows, findings, strict=True):
            row.append(SHARED_NOISE if finding.guarantee and finding.guarantee.simulation else None)
        self.table.write_text(csv_text([[*columns, "note"], *rows]), "utf-8")
        self.write(replace(self.read(), groups=list(findings)))

    def outcomes(self) -> dict[str, Outcome]:
        outcomes = {}
        for line in Tail(self._outcomes).lines():
            with contextlib.suppress(ValueError, KeyError, TypeError):  # A kill can cut a line short.
                stored = json.loads(line)
                outcomes[stored["id"]] = parse(Outcome, stored, self._outcomes)
        return outcomes

    def append(self, cell: str, outcome: Outcome) -> None:
        with self._outcomes.open("a+b") as file:
            if file.tell() and file.seek(-1, 2) >= 0 and file.read() != b"\n":
                file.write(b"\n")
            file.write(to_json({"id": cell, **outcome.as_json()}).encode() + b"\n")


@dataclass(frozen=True, kw_only=True)
class AuditedAgent:
    id: AgentName
    lower: float
    estimate: float
    delta: float
    crossed: bool


@dataclass(frozen=True, kw_only=True)
class AuditedDraw:
    """One coordinate of a quantizer from outside, on two `inputs` in grid steps. `delta` is its claim."""

    inputs: tuple[float, float]
    lower: float
    delta: float
    crossed: bool


@dataclass(frozen=True, kw_only=True)
class Audit:
    """The `guarantee` is that of the audited `rounds`. A lower limit is wrong with probability `level`."""

    rounds: int
    planned_rounds: int
    runs: int
    level: float
    versions: dict[str, str] = field(default_factory=dict)
    crossed: bool
    guarantee: Guarantee = UNRECORDED
    agents: list[AuditedAgent]
    draw: AuditedDraw | None = None

    def as_json(self) -> Json:
        return {"format": FORMAT, **plain(self)}


@dataclass(frozen=True)
class AuditFolder:
    path: Path

    @property
    def result(self) -> Path:
        return self.path / "audit.json"

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    def read(self) -> Audit:
        return parse(Audit, read_json(self.result), self.result)

    def write(self, audit: Audit, config: str) -> None:
        self.config.write_text(config, encoding="utf-8")
        write_json(self.result, audit.as_json())


@dataclass(frozen=True)
class AttackFolder:
    path: Path

    @property
    def result(self) -> Path:
        return self.path / "attack.json"

    @property
    def picture(self) -> Path:
        return self.path / "attack.png"


def pack_folder(path: Path) -> dict[str, bytes]:
    return {str(file.relative_to(path)): file.read_bytes() for file in path.rglob("*") if file.is_file()}


def unpack_run(path: Path, files: Mapping[str, bytes]) -> None:
    """A `secure` run's key is among them, so `private` is closed to others before anything is in it."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        (path / "private").mkdir(mode=0o700, exist_ok=True)
        for name, content in files.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(content)
    except OSError as error:
        raise InputError(f"cannot write to {path}: {error.strerror}") from error
