"""Reading a followed stream, and keeping what was read so that the run can be repeated.

The journal is a record file of lists of lines. A nil record marks the stream's end.
"""

import codecs
import os
import select
import stat
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from ldpnet.accounting.timetable import Timetable
from ldpnet.agents.plan import AgentPlan
from ldpnet.data.followed import Feed, Followed
from ldpnet.errors import Cancelled, InputError
from ldpnet.store.folder import RunFolder
from ldpnet.transport.records import MAGIC, RecordReader, record

FORMAT = 1
POLL_SECONDS = 0.02
LONGEST_LINE = 1 << 26


def _growing_lines(source: Followed, cancelled: Callable[[], bool]) -> Iterator[list[str]]:
    """Whole lines only: half of one may be all that its writer has flushed so far."""
    path = source.pattern.path
    decoder, rest = codecs.getincrementaldecoder(source.encoding)(), ""
    grew_at, any_read = time.monotonic(), False
    while not path.exists():
        _wait(cancelled)
        if source.patience and time.monotonic() - grew_at > source.patience:
            return
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0))
    try:
        pipe = not stat.S_ISREG(os.fstat(descriptor).st_mode)
        while not source.patience or time.monotonic() - grew_at <= source.patience:
            ready = not pipe or select.select([descriptor], [], [], POLL_SECONDS)[0]
            if data := os.read(descriptor, 1 << 16) if ready else b"":
                *lines, rest = (rest + decoder.decode(data)).split("\n")
                if len(rest) > LONGEST_LINE:
                    raise InputError(f"{path} has a line of more than {LONGEST_LINE:,} characters")
                yield [line.strip("\r\ufeff") for line in lines]
                grew_at, any_read = time.monotonic(), True
            elif pipe and ready and any_read:
                break
            elif not pipe and os.fstat(descriptor).st_size < os.lseek(descriptor, 0, os.SEEK_CUR):
                raise InputError(f"{path} was cut short while it was being followed")
            else:
                _wait(cancelled)
    finally:
        os.close(descriptor)
    if rest.strip():
        yield [rest.strip("\r\ufeff")]


def _wait(cancelled: Callable[[], bool]) -> None:
    if cancelled():
        raise Cancelled
    time.sleep(POLL_SECONDS)


class Journal:
    """Without `cancelled` it only replays what was kept, and never touches the stream."""

    def __init__(self, path: Path, source: Followed, cancelled: Callable[[], bool] | None) -> None:
        self._path = path
        self._source = source
        self._cancelled = cancelled

    def lines(self) -> Iterator[str]:
        replayed, whole = 0, 0
        if self._path.exists():
            reader = RecordReader(self._path)
            for entry in reader:
                if entry is None:
                    return
                if isinstance(entry, dict) and entry.get("format") != FORMAT:
                    raise InputError(f"{self._path} has format {entry.get('format')}, not {FORMAT}")
                if isinstance(entry, list):
                    replayed += len(entry)
                    yield from entry
            whole = reader.whole_bytes
        if self._cancelled is None:
            return
        self._path.parent.mkdir(exist_ok=True)
        with self._path.open("ab") as file:
            file.truncate(whole)
            file.write(b"" if whole else MAGIC + record({"format": FORMAT}))
        again = replayed * self._source.pattern.path.is_file()  # A pipe does not repeat itself.
        for lines in _growing_lines(self._source, self._cancelled):
            fresh, again = lines[again:], max(0, again - len(lines))
            if fresh:
                self._append(fresh)
                yield from fresh
        self._append(None)

    def _append(self, entry: list[str] | None) -> None:
        with self._path.open("ab") as file:
            file.write(record(entry))


def connected(plan: AgentPlan, folder: RunFolder, cancelled: Callable[[], bool] | None = None) -> AgentPlan:
    """The plan with a followed stream opened, as a group needs it."""
    if not isinstance(plan.shard, Followed):
        return plan
    journal = Journal(folder.journal(plan.index), plan.shard, cancelled)
    return replace(plan, shard=Feed(plan.shard, plan.model, journal.lines()))


def as_it_arrived(plan: AgentPlan, folder: RunFolder) -> Timetable:
    """The agent's timetable, with no more records than its journal holds."""
    feed = connected(plan, folder).shard
    return plan.timetable.ended_at(feed.count_records() if isinstance(feed, Feed) else None)
