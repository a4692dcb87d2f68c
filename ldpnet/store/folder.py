"""The run folder. Only `trace/` is public; everything else is the simulator's private view."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Self

from ldpnet.errors import InputError
from ldpnet.store.files import to_json

LOCK_SECONDS = 15
TRACE_SUFFIX = ".trace"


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


def _try_lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # A file system without locks has other errors, and must not stop a run.
        return not isinstance(error, BlockingIOError | PermissionError)
    return True


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def open(cls, path: Path) -> Self:
        if not cls(path).manifest.is_file():
            raise InputError(f"{path} is not a run folder: it has no run.json")
        return cls(path)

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

    @contextmanager
    def locked(self) -> Iterator[int]:
        """Gives a descriptor. The lock lasts until every process that was handed it has ended."""
        with (self.path / "private" / "lock").open("ab") as file:
            deadline = time.monotonic() + LOCK_SECONDS
            while not _try_lock(file.fileno()):  # A killed launcher's agents take a moment to stop.
                if time.monotonic() > deadline:
                    raise InputError(f"the run in {self.path} is still going on")
                time.sleep(0.05)
            yield file.fileno()

    def trace_file(self, index: int) -> Path:
        return self.trace / f"agent-{index:05d}{TRACE_SUFFIX}"

    def journal(self, index: int) -> Path:
        return self.path / "private" / "journal" / f"agent-{index:05d}.records"

    def model(self, exact: bool) -> Path:
        return self.path / ("private" if exact else "") / "model.json"

    def log(self, level: str, message: str, **fields: object) -> None:
        """Any process may append; a line is one write. A log that cannot be written never ends a run."""
        line = to_json({"time": time.time(), "level": level, "message": message, **fields})
        try:
            with self.log_file.open("ab") as file:
                file.write(line.encode() + b"\n")
        except OSError:
            pass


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
            return home if path.exists() and inside else None
    return None
