"""Following a run through its folder, which is all that a view ever reads."""

import contextlib
import json
import platform
from dataclasses import dataclass, field, replace
from time import monotonic, time

from ldpnet.errors import InputError
from ldpnet.store.documents import Manifest, Summary
from ldpnet.store.ended import EndedRun
from ldpnet.store.files import Json, Tail
from ldpnet.store.folder import EXPOSED_EVENT, RunFolder
from ldpnet.store.locks import is_held
from ldpnet.store.metrics import Evaluation, MetricsReader
from ldpnet.store.seals import noted_in

# A network file system may show a change a minute late.
SILENCE_SECONDS = 120


@dataclass(frozen=True)
class LogEntry:
    """`fields` are whatever else the line has."""

    time: float
    level: str
    message: str
    fields: Json = field(default_factory=dict)


@dataclass
class Update:
    """What is new: evaluated rounds, and log entries. If it `starts_over`, the run has been resumed, and
    these take the place of all earlier ones."""

    rounds: list[Evaluation] = field(default_factory=list)
    log: list[LogEntry] = field(default_factory=list)
    starts_over: bool = False


def _entry(line: str) -> LogEntry | None:
    with contextlib.suppress(ValueError):
        match json.loads(line):
            case {"time": float() | int() as when, "level": str(level), "message": str(message), **fields}:
                return LogEntry(when, level, message, {str(name): value for name, value in fields.items()})
    return None


def exposed_agents(folder: RunFolder) -> list[int]:
    """Those that the log says have failed, in any attempt, in a way that a record may have caused."""
    entries = filter(None, map(_entry, Tail(folder.log_file).lines()))
    named = [entry.fields.get("agent") for entry in entries if entry.fields.get("event") == EXPOSED_EVENT]
    return [index for index in range(folder.agents) if index in named]


class Follower:
    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.summary: Summary | None = None
        self._log = Tail(folder.log_file)
        self._written: list[float] = []
        self._alive_at = monotonic()
        self._start_over()

    def _start_over(self) -> None:
        """A resumption writes the manifest and the metrics anew."""
        self.manifest = manifest = Manifest.read(self.folder.manifest)
        self.folder = replace(self.folder, attempt=manifest.attempt)
        self.forecast = manifest.forecast
        self.other_host = None if manifest.host in (None, platform.node()) else manifest.host
        self.latest: Evaluation | None = None
        self._metrics = MetricsReader(self.folder.metrics, len(self.forecast.agents))

    def poll(self) -> Update:
        # The summary comes last, so once it is seen nothing that follows can be missed.
        ended, update = EndedRun.of(self.folder), Update()
        for entry in filter(None, map(_entry, self._log.lines())):
            if entry.fields.get("event") == "resumed":  # What came before is another run's story.
                update = Update(starts_over=True)
                self._start_over()
            update.log.append(entry)
        update.rounds = self._metrics.read()
        self.latest = update.rounds[-1] if update.rounds else self.latest
        if ended:
            self.summary = ended.summary
            in_log, in_metrics = list[str](), list[str]()
            with noted_in(in_log, InputError):
                ended.check(self.folder.log_file)
            with noted_in(in_metrics, InputError):
                ended.check_metrics(self.latest)
            update.rounds = [] if in_metrics else update.rounds
            update.log = [] if in_log else update.log
            update.log += [LogEntry(time(), "warning", flaw) for flaw in (*in_log, *in_metrics)]
        return update

    def is_abandoned(self) -> bool:
        """Whether the run's processes are gone without having left a summary.

        Where the lock cannot tell, only a long silence does. No clock of another host is trusted.
        """
        held = is_held(self.folder.lock)
        if held or EndedRun.of(self.folder):
            return False
        if held is False and not self.other_host:
            return True
        files = (self.folder.log_file, self.folder.metrics)
        if (written := [file.stat().st_mtime for file in files if file.exists()]) != self._written:
            self._written, self._alive_at = written, monotonic()
        return monotonic() - self._alive_at > SILENCE_SECONDS
