"""metrics.csv: one row per agent and evaluated round."""

import csv
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ldpnet.arrays import AgentName, Array
from ldpnet.errors import InputError
from ldpnet.models.metrics import COLUMNS
from ldpnet.store.files import Tail, csv_text, write_whole

FAULTS = ("lost", "late", "skipped")
COUNTS = ("bytes_sent", *FAULTS)
PLACES = ("round", "agent", "index")
# A round, and the seconds that it took the first agent to get there, which no two runs share.
Mark = tuple[int, float]


@dataclass(frozen=True)
class Evaluation:
    """All agents after `round` rounds. NaN, an empty cell in the file, means that a figure does not apply."""

    round: int
    agents: int
    columns: dict[str, Array]

    def __getitem__(self, name: str) -> Array:
        return self.columns[name] if name in self.columns else np.full(self.agents, np.nan)

    @property
    def mark(self) -> Mark:
        return self.round, float(self["seconds"][0])

    @property
    def names(self) -> list[str]:
        """The columns that every run has, and then those that its config adds."""
        return list(dict.fromkeys([*COLUMNS, *self.columns]))

    def cells(self, name: str) -> list[float | int]:
        """Counts are whole numbers, also when they were read as floats."""
        values: list[float] = self[name].tolist()
        return [v if math.isnan(v) else int(v) for v in values] if name in COUNTS else [*values]


class MetricsWriter:
    """It keeps the rows that the file has of the rounds before `start`."""

    def __init__(self, path: Path, names: Sequence[AgentName], added: Iterable[str], start: int = 0) -> None:
        self.kept = [own for own in MetricsReader(path, len(names)).read() if own.round < start]
        self._path = path
        self._agents = [csv_text([(name, index)]).rstrip("\n") for index, name in enumerate(names)]
        self._columns = list(dict.fromkeys([*COLUMNS, *(self.kept[0].names if self.kept else ()), *added]))
        write_whole(
            path, (csv_text([(*PLACES, *self._columns)]) + "".join(map(self._rows, self.kept))).encode()
        )

    def _rows(self, evaluation: Evaluation) -> str:
        rows = zip(self._agents, *map(evaluation.cells, self._columns), strict=True)
        return "".join(
            f"{evaluation.round},{','.join(str(cell) if cell == cell else '' for cell in row)}\n"
            for row in rows
        )

    def write(self, evaluations: Iterable[Evaluation]) -> None:
        with self._path.open("ab") as file:
            file.write("".join(map(self._rows, evaluations)).encode())


class MetricsReader:
    """Each call of `read` gives the rounds that have become complete."""

    def __init__(self, path: Path, agents: int) -> None:
        self._tail = Tail(path)
        self._agents = agents
        self._columns: list[str] = []
        self._waiting: list[list[float]] = []

    def read(self) -> list[Evaluation]:
        try:
            return self._evaluations(csv.reader(self._tail.lines()))
        except csv.Error as error:
            raise InputError(f"{self._tail.path} is damaged: {error}") from error

    def _evaluations(self, rows: Iterable[list[str]]) -> list[Evaluation]:
        evaluations = []
        for cells in rows:
            if not self._columns:
                self._columns = cells[len(PLACES) :]
                continue
            try:
                round_, index = int(cells[0]), int(cells[2])
                values = [float(cell) if cell else math.nan for cell in cells[len(PLACES) :]]
            except (ValueError, IndexError):
                continue
            if index == 0:
                self._waiting = []
            if index == len(self._waiting) and len(values) == len(self._columns):
                self._waiting.append(values)
            if len(self._waiting) == self._agents:
                columns = dict(zip(self._columns, np.array(self._waiting).T, strict=True))
                evaluations.append(Evaluation(round_, self._agents, columns))
                self._waiting = []
        return evaluations
