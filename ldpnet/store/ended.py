"""The files of a run that has ended, each checked against its summary."""

import warnings
from typing import Self

from ldpnet.errors import InputError
from ldpnet.store.documents import Summary
from ldpnet.store.folder import RunFolder
from ldpnet.store.metrics import Evaluation, MetricsReader
from ldpnet.store.seals import Foreign, Incomplete, Outdated, Seals, noted_in
from ldpnet.store.states import States, read_states


class EndedRun:
    def __init__(self, folder: RunFolder) -> None:
        if not folder.summary.exists():
            raise InputError(
                f"the run in {folder.path} has no summary: it is still going on, or it was killed"
            )
        self.folder = folder
        self.summary = Summary.read(folder)
        self.check = Seals(folder.path, self.summary.files).check

    @classmethod
    def of(cls, folder: RunFolder) -> Self | None:
        try:
            return cls(folder) if folder.summary.exists() else None
        except Outdated:
            return None

    def has_cut_files(self) -> bool:
        """Among those that a resumption makes again. Some may have been left out on purpose."""
        folder, cut = self.folder, list[str]()
        for path in folder.sealed_files():
            if path not in (folder.config, folder.log_file) and path.exists():
                with noted_in(cut):
                    self.check(path)
        with noted_in(cut):
            self.evaluations()
        return bool(cut)

    def evaluations(self) -> list[Evaluation]:
        evaluations = MetricsReader(self.folder.metrics, len(self.summary.agents)).read()
        self.check_metrics(evaluations[-1] if evaluations else None)
        return evaluations

    def check_metrics(self, last: Evaluation | None) -> None:
        path, summary = self.folder.metrics, self.summary
        self.check(path)
        if summary.status != "complete":  # The rest is for runs without seals, and the others may lack rows.
            return
        if (last.round if last else 0) < summary.rounds:
            raise Incomplete(f"{path} is cut short or missing: it has no round {summary.rounds:,}")
        if (
            last
            and summary.rounds
            and (last.round, last["seconds"].max()) != (summary.rounds, summary.seconds)
        ):
            raise Foreign(path)

    def states(self) -> States | None:
        """A folder may be passed on without its private files."""
        path, summary = self.folder.states, self.summary
        if not path.exists():
            if summary.status == "complete":
                warnings.warn(f"{path} is missing, so the result has no θ", stacklevel=4)
            return None
        states = read_states(self.folder)
        self.check(path)
        if summary.status == "complete" and summary.rounds > (states.rounds[-1] if states else 0):
            raise Incomplete(f"{path} is cut short: it has no round {summary.rounds:,}")
        return states
