"""The run folder. Only `trace/` is public; everything else is the simulator's private view."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Self

from ldpnet.errors import InputError
from ldpnet.store.files import read_json, to_json
from ldpnet.store.links import refuse_links, unshare
from ldpnet.store.locks import heartbeat, holding
from ldpnet.store.seals import Foreign
from ldpnet.transport.header import TraceHeader
from ldpnet.transport.trace import TraceReader

LOCK_SECONDS = 15
TRACE_SUFFIX = ".trace"
EXPOSED_EVENT = "exposed"


def claim_folder(out: Path | None, stem: str) -> Path:
    """Make `out`, or a new folder under runs/. Nothing that exists is overwritten."""
    stamp = f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}"
    for attempt in count(1):
        path = out or Path("runs") / (stamp if attempt == 1 else f"{stamp}-{attempt}")
        try:
            path.mkdir(parents=True, exist_ok=True)
            if not any(path.iterdir()):
                (path / "private").mkdir(mode=0o700)  # Of two runs that race for a folder, one fails here.
                return path
        except FileExistsError:
            if not path.is_dir():
                raise InputError(f"cannot make {path}: a file is in the way") from None
        except OSError as error:
            raise InputError(f"cannot make {path}: {error.strerror}") from error
        if out:
            break
    raise InputError(f"{out} already exists and is not empty; choose another --out")


@dataclass(frozen=True)
class RunFolder:
    """Its private files name the `run`, and its traces the `trace_tag`. The first release had neither.

    Each resumption is another `attempt`.
    """

    path: Path
    run: str | None = None
    trace_tag: str | None = None
    agents: int = 0
    attempt: int = 0

    @classmethod
    def open(cls, path: Path) -> Self:
        folder = cls(path)
        if not folder.manifest.is_file():
            raise InputError(f"{path} is not a run folder: it has no run.json")
        for file in (folder.config, folder.metrics, folder.summary, folder.log_file):
            if file.exists() and not file.is_file():  # To read a pipe is to wait for ever.
                raise InputError(f"{file} is not a regular file")
        stored = read_json(folder.manifest)
        agents, attempt = stored.get("agents"), stored.get("attempt", 0)
        if not isinstance(agents, list) or not isinstance(attempt, int):
            raise InputError(f"{folder.manifest} is not ldpnet's, or is damaged")
        return cls(path, stored.get("run"), stored.get("trace_tag"), len(agents), attempt)

    @property
    def manifest(self) -> Path:
        return self.path / "run.json"

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def trace(self) -> Path:
        return self.path / "trace"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.csv"

    @property
    def summary(self) -> Path:
        return self.path / "summary.json"

    @property
    def log_file(self) -> Path:
        return self.path / "log.jsonl"

    @property
    def output(self) -> Path:
        return self.path / "private" / "output.txt"

    @property
    def supplied(self) -> Path:
        return self.path / "private" / "supplied.npz"

    @property
    def key(self) -> Path:
        return self.path / "private" / "secret.key"

    @property
    def states(self) -> Path:
        return self.path / "private" / "states.records"

    @property
    def checkpoint(self) -> Path:
        return self.path / "private" / "checkpoint.records"

    @property
    def inputs(self) -> Path:
        return self.path / "private" / "inputs.records"

    @property
    def holdup(self) -> Path:
        return self.path / "private" / "holdup.json"

    @property
    def lock(self) -> Path:
        return self.path / "private" / "lock"

    @contextmanager
    def locked(self) -> Iterator[int]:
        """For writing. It waits, as a killed launcher's agents take a moment to stop."""
        refuse_links(self.lock.parent, self.trace, self.log_file)
        refusal = f"the run in {self.path} is still going on"
        with holding(self.lock, LOCK_SECONDS, refusal) as descriptor, heartbeat(self.log_file):
            unshare(self.trace, self.log_file, self.output, self.journal(0).parent)
            yield descriptor

    def sealed_files(self) -> list[Path]:
        """What a run has written by its end, but for what is replaced whole and names its run."""
        files = [self.config, self.metrics, self.log_file, self.model(False), self.model(True), self.states]
        return files + [
            file(index) for file in (self.trace_file, self.journal) for index in range(self.agents)
        ]

    def owns(self, header: TraceHeader) -> bool:
        return (header.tag, header.agents) == (self.trace_tag, self.agents)

    def read_trace(self, index: int) -> TraceReader:
        reader = TraceReader(self.trace_file(index))
        if reader.header and not (self.owns(reader.header) and reader.header.index == index):
            raise Foreign(reader.path)
        return reader

    def trace_file(self, index: int) -> Path:
        return self.trace / trace_name(index)

    def journal(self, index: int) -> Path:
        return self.path / "private" / "journal" / f"agent-{index:05d}.records"

    def model(self, exact: bool) -> Path:
        return self.path / ("private" if exact else "") / "model.json"

    def end_torn_line(self) -> None:
        """Of the log, while nobody else writes to it. The next entry would be lost in that line."""
        with suppress(OSError), self.log_file.open("r+b") as file:
            file.seek(-1, os.SEEK_END)
            if file.read() != b"\n":
                file.write(b"\n")

    def log(self, level: str, message: str, **fields: object) -> None:
        """Any process may append; a line is one write. A log that cannot be written never ends a run."""
        line = to_json({"time": time.time(), "level": level, "message": message, **fields})
        try:
            with self.log_file.open("ab") as file:
                file.write(line.encode() + b"\n")
        except OSError:
            pass


def trace_name(index: int) -> str:
    return f"agent-{index:05d}{TRACE_SUFFIX}"


def trace_files(path: Path) -> list[Path]:
    """Those of a run folder or a trace folder, or the one file."""
    run = RunFolder(path)
    if run.manifest.is_file() or run.trace.is_dir():
        path = run.trace
    files = sorted(path.glob(f"*{TRACE_SUFFIX}")) if path.is_dir() or path == run.trace else [path]
    if not files:
        raise InputError(f"{path} holds no trace; a run with `trace: none` records none")
    return files


def run_around(path: Path) -> RunFolder | None:
    """The run that this is the folder, the trace folder or a trace file of."""
    for home in map(RunFolder, (path, *path.absolute().parents[:2])):
        if home.manifest.is_file():
            inside = home.path == path or home.trace.name in (path.name, path.parent.name)
            return RunFolder.open(home.path) if path.exists() and inside else None
    return None
