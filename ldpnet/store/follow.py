"""Following a run through its folder, which is all that a view ever reads."""

import contextlib
import json
from dataclasses import dataclass, field

import psutil

from ldpnet.store.documents import Manifest, Summary
from ldpnet.store.files import Json, Tail
from ldpnet.store.folder import RunFolder
from ldpnet.store.metrics import Evaluation, MetricsReader


@dataclass(frozen=True)
class LogEntry:
    """`fields` are whatever else the line has."""

    time: float
    level: str
    message: str
    fields: Json = field(default_factory=dict)


@dataclass
class Update:
    """What is new: evaluated rounds, and log entries."""

    rounds: list[Evaluation] = field(default_factory=list)
    log: list[LogEntry] = field(default_factory=list)


def _entry(line: str) -> LogEntry | None:
    with contextlib.suppress(ValueError):
        match json.loads(line):
            case {"time": float() | int() as time, "level": str(level), "message": str(message), **fields}:
                return LogEntry(time, level, message, {str(name): value for name, value in fields.items()})
    return None


class Follower:
    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        manifest = Manifest.read(folder.manifest)
        self.forecast = manifest.forecast
        self.summary: Summary | None = None
        self._metrics = MetricsReader(folder.metrics, len(self.forecast.agents))
        self._log = Tail(folder.log_file)
        self._pids = [manifest.launcher_pid]
        self._last_birth = manifest.started

    def poll(self) -> Update:
        # The summary comes last, so once it is seen nothing that follows can be missed.
        if self.folder.summary.exists():
            self.summary = Summary.read(self.folder.summary)
        update = Update(self._metrics.read())
        for entry in filter(None, map(_entry, self._log.lines())):
            if entry.fields.get("event") == "resumed":  # What came before is another run's story.
                update.log.clear()
            update.log.append(entry)
            if "supervisor_pid" in entry.fields:
                self._pids.append(entry.fields["supervisor_pid"])
                self._last_birth = entry.time
        return update

    def is_abandoned(self) -> bool:
        """Whether the run's processes are gone without having left a summary."""
        for pid in self._pids:
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(pid)
                # A process born later has merely been given the same number.
                if process.create_time() <= self._last_birth + 2 and process.status() != psutil.STATUS_ZOMBIE:
                    return False
        return not self.folder.summary.exists()
