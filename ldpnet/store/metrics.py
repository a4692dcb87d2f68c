"""metrics.csv: one row per agent and evaluated round."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ldpnet.arrays import AgentName
from ldpnet.store.folder import write_whole


class Metric(NamedTuple):
    """An agent after `round` rounds. NaN, an empty cell in the file, means that a figure does not apply."""

    round: int
    index: int  # type: ignore[assignment]
    delta: float = math.nan
    delta_bound: float = math.nan
    gap: float = math.nan
    squared_distance: float = math.nan
    consensus_error: float = math.nan
    accuracy: float = math.nan
    test_loss: float = math.nan
    bytes_sent: int = 0
    seconds: float = 0.0
    epsilon: float = math.nan
    lost: float = math.nan
    late: float = math.nan
    skipped: float = math.nan
    heterogeneity: float = math.nan


FAULTS = ("lost", "late", "skipped")


def as_text_cell(text: object) -> str:
    """Text that a spreadsheet will not run as a formula, on one line."""
    if not isinstance(text, str):
        return str(text)
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """None and NaN become empty cells."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        ["" if cell is None or cell != cell else as_text_cell(cell) for cell in row] for row in rows
    )
    return text.getvalue()


class MetricsWriter:
    """It keeps the rows that the file has of the rounds before `start`."""

    def __init__(self, path: Path, names: Sequence[AgentName], start: int = 0) -> None:
        self._path = path
        self._names = names
        self.kept = [m for own in MetricsReader(path, len(names)).read() for m in own if m.round < start]
        write_whole(
            path, csv_text([("round", "agent", *Metric._fields[1:])]).encode() + self._rows(self.kept)
        )

    def _rows(self, metrics: Iterable[Metric]) -> bytes:
        return csv_text((m.round, self._names[m.index], *m[1:]) for m in metrics).encode()

    def write(self, metrics: Iterable[Metric]) -> None:
        with self._path.open("ab") as file:
            file.write(self._rows(metrics))


class Tail:
    """The whole lines that a file has gained since the last look."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0

    def lines(self) -> list[str]:
        try:
            with self._path.open("rb") as file:
                file.seek(self._offset)
                data = file.read()
        except FileNotFoundError:
            return []
        data = data[: data.rfind(b"\n") + 1]
        self._offset += len(data)
        return data.decode(errors="replace").split("\n")[:-1]


class MetricsReader:
    """Each call of `read` gives the rounds that have become complete, each as one row per agent."""

    def __init__(self, path: Path, agents: int) -> None:
        self._tail = Tail(path)
        self._agents = agents
        self._columns: list[str] = []
        self._waiting: list[Metric] = []

    def read(self) -> list[list[Metric]]:
        rounds = []
        for cells in csv.reader(self._tail.lines()):
            if not self._columns:
                self._columns = cells
                continue
            try:
                values = {
                    name: Metric.__annotations__[name](cell)
                    for name, cell in zip(self._columns, cells, strict=True)
                    if cell and name in Metric._fields
                }
                metric = Metric(**values)
            except (ValueError, TypeError):
                continue
            self._waiting = [] if metric.index == 0 else self._waiting
            if metric.index == len(self._waiting):
                self._waiting.append(metric)
            if len(self._waiting) == self._agents:
                rounds.append(self._waiting)
                self._waiting = []
        return rounds
