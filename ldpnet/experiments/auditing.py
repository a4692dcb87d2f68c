"""Carrying either kind of audit out, for the command and for Python."""

from dataclasses import dataclass
from pathlib import Path

from ldpnet.config.source import Source, to_yaml
from ldpnet.config.validate import to_plain
from ldpnet.errors import InputError
from ldpnet.experiments.audit import audit, audit_size
from ldpnet.experiments.end_to_end.audit import DEFAULT_CONFIDENCE, Progress, Warn, audit_end_to_end, pose
from ldpnet.experiments.end_to_end.sides import with_first_file
from ldpnet.planning.prepare import prepare
from ldpnet.store.folder import claim_folder
from ldpnet.store.studies import Audit, AuditFolder


@dataclass(frozen=True, kw_only=True)
class AuditRequest:
    """The options of `ldpnet audit`."""

    out: Path | None
    runs: int | None
    rounds: int | None
    end_to_end: bool
    adjacent: Path | None
    files: tuple[Path, Path] | None
    agent: str | None
    confidence: float | None

    def __post_init__(self) -> None:
        if self.files and self.adjacent:
            raise InputError("give --adjacent or --files, not both")
        if not self.is_end_to_end and (self.agent is not None or self.confidence is not None):
            raise InputError("--agent and --confidence go with --end-to-end")
        if self.confidence is not None and not 0.5 <= self.confidence <= 1 - 1e-12:
            raise InputError("--confidence is a number from 0.5 to 0.999999999999")

    @property
    def is_end_to_end(self) -> bool:
        return bool(self.end_to_end or self.adjacent or self.files)

    def carry_out(self, source: Source, progress: Progress, warn: Warn) -> Audit:
        other = self.adjacent
        if self.files:
            source, other = with_first_file(source, self.files[0], self.agent), self.files[1]
        plan = prepare(source)
        if self.is_end_to_end:
            observer, sides = pose(source, plan, self.rounds, self.runs, self.agent, other, warn)
            folder, confidence = self._claim(), self.confidence or DEFAULT_CONFIDENCE
            result = audit_end_to_end(observer, sides, self.runs, confidence, progress, warn)
        else:
            rounds, runs = audit_size(plan, self.rounds, self.runs)
            folder = self._claim()
            with progress("auditing", runs) as advance:
                result = audit(plan, rounds, runs, advance)
        if folder:
            folder.write(result, to_yaml(to_plain(plan.config)))
        return result

    def _claim(self) -> AuditFolder | None:
        return AuditFolder(claim_folder(self.out, "audit")) if self.out else None
