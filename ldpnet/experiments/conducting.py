"""Carrying a comparison or sweep out, for the commands and for Python."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from ldpnet.errors import RunError
from ldpnet.experiments.pool import Outcomes, RayWorkers, Workers, refuse_too_many_jobs
from ldpnet.experiments.study import Study
from ldpnet.store.studies import Finding, StudyFolder

Warn = Callable[[str], None]
Progress = Callable[[str, float], AbstractContextManager[Callable[[float], None]]]


@dataclass(frozen=True)
class Conductor:
    """`jobs` runs go at a time. The `engine` is the config's unless it is given."""

    study: Study
    jobs: int | None
    engine: str | None
    progress: Progress
    warn: Warn

    @property
    def _on_ray(self) -> bool:
        return (self.engine or self.study.config.runtime.engine) == "ray"

    @contextlib.contextmanager
    def open(self, out: Path | None, stem: str) -> Iterator[StudyFolder]:
        if self.jobs and not self._on_ray:
            refuse_too_many_jobs(min(self.jobs, self.study.size))
        with self.study.open(out, stem) as folder:
            for warning in self.study.warnings:
                self.warn(warning)
            yield folder

    def run(self, folder: StudyFolder) -> list[Finding]:
        size, address = self.study.size, self.study.config.runtime.ray_address
        workers = RayWorkers(address, self.jobs, self.warn) if self._on_ray else Workers(self.jobs)
        with contextlib.closing(workers), self.progress(f"{size:,} runs", size) as advance:
            return self.study.run(folder, Outcomes(folder, workers, advance))

    def failure(self, findings: Sequence[Finding]) -> RunError | None:
        if any(finding.row["seeds"] for finding in self.study.subjects(findings)):
            return None
        return RunError(f"every run that the {self.study.kind} is about has failed")
