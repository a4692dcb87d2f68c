"""Trace files: what one agent put on the wire, and nothing private. docs/formats.md specifies them."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from ldpnet.errors import RunError
from ldpnet.transport.header import TraceHeader
from ldpnet.transport.outbox import Fates
from ldpnet.transport.records import MAGIC, RecordReader, record, records
from ldpnet.transport.repeats import Comparer, Match
from ldpnet.transport.wire import encode

SEEK_BYTES = 1 << 15
Entry = tuple[list[bytes], Fates | None]


class Trace:
    """One agent's frames. The first `repeats` exchanges were sent before, as the `earlier` frames.

    A round is never sent differently: what is worked out again must match, and what goes out is the record.
    """

    def __init__(self, earlier: Iterable[list[bytes]], repeats: int) -> None:
        self.repeats = repeats
        self._earlier = iter(earlier)
        self._compare = Comparer()

    def append(self, frames: list[bytes], fates: Fates | None = None) -> list[bytes]:
        """The frames to send."""
        raise NotImplementedError

    def extend(self, exchanges: Sequence[Sequence[bytes]], fates: Sequence[Fates | None]) -> None:
        """Of exchanges that are not repeats. `fates` is empty if no link is faulty."""
        raise NotImplementedError

    def _repeated(self, frames: list[bytes], name: str) -> list[bytes]:
        recorded = next(self._earlier)
        if self._compare(frames, recorded) is Match.DIFFERENT:
            raise RunError(f"the message for {name} differs from the one sent before, so it was not sent")
        self.repeats -= 1
        return recorded

    def take(self) -> list[Entry] | None:
        """The entries that someone else has to write."""
        return None

    def flush(self) -> None:
        pass

    def close(self) -> None:
        pass


class TraceWriter(Trace):
    """With no `buffer`, an exchange reaches the operating system before `append` returns.

    With one, up to that many bytes wait in memory and the file stays closed in between. A file that exists
    is kept, and continued from exchange `start`.
    """

    def __init__(self, path: Path, header: TraceHeader, buffer: int = 0, start: int = 0) -> None:
        recorded = whole_bytes = 0
        if path.exists() and (reader := TraceReader(path)).header:
            recorded, whole_bytes = sum(1 for _ in reader), reader.frame_bytes
        if recorded < start:
            raise RunError(f"{path} ends before its checkpoint")
        super().__init__(islice(TraceReader(path), start, None) if recorded else (), recorded - start)
        self._path = path
        self._limit = buffer
        self._waiting = bytearray()
        self._recorded = recorded
        with path.open("ab") as file:
            file.truncate(whole_bytes)  # An end marker, or half a record.
            file.write(b"" if whole_bytes else MAGIC + record(header.as_record()))
        self._file = None if buffer else path.open("ab", buffering=0)

    def append(self, frames: list[bytes], fates: Fates | None = None) -> list[bytes]:
        if self.repeats:
            return self._repeated(frames, self._path.name)
        self._write(record((self._recorded, frames, fates) if fates else (self._recorded, frames)))
        self._recorded += 1
        return frames

    def extend(self, exchanges: Sequence[Sequence[bytes]], fates: Sequence[Fates | None]) -> None:
        entries: list[tuple[object, ...]] = list(enumerate(exchanges, self._recorded))
        if fates:
            entries = [(*entry, own) if own else entry for entry, own in zip(entries, fates, strict=True)]
        self._write(records(entries))
        self._recorded += len(entries)

    def _write(self, data: bytes) -> None:
        if self._file is None:
            self._waiting += data
            if len(self._waiting) > self._limit:
                self.flush()
        else:
            while (written := self._file.write(data)) < len(data):
                data = data[written:]

    def flush(self) -> None:
        if self._waiting:
            with self._path.open("ab") as file:
                file.write(self._waiting)
            self._waiting.clear()

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._waiting += record({"end": self._recorded})
        self.flush()


class TraceParcels(Trace):
    """For an agent whose trace is kept on another machine."""

    def __init__(self, sent_before: Sequence[list[bytes]]) -> None:
        super().__init__(sent_before, len(sent_before))
        self._entries: list[Entry] = []

    def append(self, frames: list[bytes], fates: Fates | None = None) -> list[bytes]:
        if self.repeats:
            frames = self._repeated(frames, "its trace")
        self._entries.append((frames, fates))
        return frames

    def take(self) -> list[Entry]:
        entries, self._entries = self._entries, []
        return entries


class TraceReader:
    """Iterates once over the rounds of one file: for each, one frame per audience of the header.

    `header` is None if the file was cut inside it. `fates` belong to the frames that were last given out, and
    `frame_bytes` is where they end.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rounds = 0
        self._reader = RecordReader(path)
        self._records = iter(self._reader)
        self._closed = False
        self._out_of_order = False
        stored = next(self._records, None)
        self.header = None if stored is None else TraceHeader.from_record(stored, path)
        self.frame_bytes = self._reader.whole_bytes
        self.fates: list[list[int]] | None = None

    def seek(self, tick: int) -> None:
        """Go on from this exchange. It bisects the file: a frame's first bytes show where a record may
        start."""
        if self.header and self.header.audiences:
            sign = encode(self.header.index, 0, [])[:-2]
            low, high = self.frame_bytes, self.path.stat().st_size
            while high - low > SEEK_BYTES:
                found = self._reader.record_near((middle := (low + high) // 2), high, sign)
                if found and isinstance(found[1], list) and self.rounds <= found[1][0] <= tick:
                    low, self.rounds = found[0], found[1][0]
                else:
                    high = middle
            self._records = self._reader.records_from(low)
        deque(islice(self, max(0, tick - self.rounds)), maxlen=0)

    def __iter__(self) -> Iterator[list[bytes]]:
        for entry in self._records:
            match entry:
                case {"end": self.rounds}:
                    self._closed = True
                    return
                case [self.rounds, list(frames), *fates] if self._fits(frames):
                    self.rounds += 1
                    self.frame_bytes, self.fates = self._reader.whole_bytes, fates[0] if fates else None
                    yield frames
                case _:
                    self._out_of_order = True
                    return

    def _fits(self, frames: list[Any]) -> bool:
        expected = len(self.header.audiences) if self.header else 0
        return len(frames) == expected and all(isinstance(frame, bytes) for frame in frames)

    @property
    def damaged(self) -> bool:
        return self._out_of_order or self._reader.ending == "damaged"

    @property
    def flaw(self) -> str | None:
        """Once read to its end: why the file stops before its end marker."""
        if self._closed:
            return None
        return f"{self.path.name} is {'damaged' if self.damaged else 'cut short'} after {self.rounds} rounds"
