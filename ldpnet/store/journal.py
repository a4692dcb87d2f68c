"""Reading a followed stream, and keeping what was read so that the run can be repeated.

The journal is a record file of lists of lines. A nil record marks the stream's end.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace

from ldpnet.accounting.timetable import Timetable
from ldpnet.agents.plan import AgentPlan
from ldpnet.data.followed import Feed, Followed
from ldpnet.files.growing import growing_lines
from ldpnet.store.folder import RunFolder
from ldpnet.store.own_records import OwnRecords, header
from ldpnet.transport.records import record


class Journal:
    """Without `cancelled` it only replays what was kept, and never touches the stream."""

    def __init__(
        self, folder: RunFolder, index: int, source: Followed, cancelled: Callable[[], bool] | None
    ) -> None:
        self._folder = folder
        self._path = folder.journal(index)
        self._source = source
        self._cancelled = cancelled

    def lines(self) -> Iterator[str]:
        replayed, whole = 0, 0
        if self._path.is_file():
            records = OwnRecords(self._folder, self._path)
            for entry in records:
                if entry is None:
                    return
                if isinstance(entry, list):
                    replayed += len(entry)
                    yield from entry
            whole = records.reader.whole_bytes
        if self._cancelled is None:
            return
        self._path.parent.mkdir(exist_ok=True)
        with self._path.open("ab") as file:
            file.truncate(whole)
            file.write(b"" if whole else header(self._folder))
        again = replayed * self._source.pattern.path.is_file()  # A pipe does not repeat itself.
        source = self._source
        for lines in growing_lines(source.pattern.path, source.encoding, source.patience, self._cancelled):
            fresh, again = lines[again:], max(0, again - len(lines))
            if fresh:
                self._append(fresh)
                yield from fresh
        self._append(None)

    def _append(self, entry: list[str] | None) -> None:
        with self._path.open("ab") as file:
            file.write(record(entry))


def check_journal(folder: RunFolder, index: int) -> None:
    """Before any agent reads it, to whom a fault would look like one of its records."""
    if folder.journal(index).is_file():
        deque(OwnRecords(folder, folder.journal(index)), maxlen=0)


def connected(plan: AgentPlan, folder: RunFolder, cancelled: Callable[[], bool] | None = None) -> AgentPlan:
    """The plan with a followed stream opened, as a group needs it."""
    if not isinstance(plan.shard, Followed):
        return plan
    journal = Journal(folder, plan.index, plan.shard, cancelled)
    return replace(plan, shard=Feed(plan.shard, plan.model, journal.lines()))


def as_it_arrived(plan: AgentPlan, folder: RunFolder) -> Timetable:
    """The agent's timetable, with no more records than its journal holds."""
    feed = connected(plan, folder).shard
    return plan.timetable.ended_at(feed.count_records() if isinstance(feed, Feed) else None)
