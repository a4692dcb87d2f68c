"""Trace files: what one agent put on the wire, and nothing private. docs/formats.md specifies them."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

from ldpnet.agents.plan import Plan
from ldpnet.arrays import AgentName
from ldpnet.errors import InputError, RunError
from ldpnet.transport.outbox import audiences
from ldpnet.transport.records import MAGIC, RecordReader, record
from ldpnet.transport.wire import encode, same_content

FORMAT = 1
SUFFIX = ".trace"
SEEK_BYTES = 1 << 15


def trace_path(folder: Path, index: int) -> Path:
    return folder / f"agent-{index:05d}{SUFFIX}"


def trace_header(plan: Plan, names: Sequence[AgentName], public: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "index": plan.index,
        "name": plan.name,
        "agents": plan.agents,
        "rounds": plan.rounds,
        "exchanges": plan.algorithm.exchanges,
        "channels": [channel.name for channel in plan.channels],
        "audiences": [
            {"channels": a.channels, "receivers": a.receivers, "names": [names[i] for i in a.receivers]}
            for a in audiences(plan)
        ],
        "settings": dict(public),
        "equations": {
            "r": plan.r,
            "c": plan.c,
            "weights": {graph: [links.senders, links.weights] for graph, links in plan.links.items()},
            "step": asdict(plan.step),
            "gain": asdict(plan.gain),
            "start": plan.start if plan.start.any() else None,
            "stream": [plan.arrivals.size, plan.arrivals.initial, plan.arrivals.per_round],
        },
    }


class TraceWriter:
    """With no `buffer`, an exchange reaches the operating system before `append` returns.

    With one, up to that many bytes wait in memory and the file stays closed in between. A file that exists
    is continued from exchange `start`: what it has already must come again unchanged, and is kept.
    """

    def __init__(self, folder: Path, header: Mapping[str, Any], buffer: int = 0, start: int = 0) -> None:
        self._path = trace_path(folder, header["index"])
        self._limit = buffer
        self._waiting = bytearray()
        self._rounds = start
        self._recorded = whole_bytes = 0
        if self._path.exists() and (reader := TraceReader(self._path)).header:
            self._recorded, whole_bytes = sum(1 for _ in reader), reader.frame_bytes
            self._earlier = islice(TraceReader(self._path), start, None)
        if self._recorded < start:
            raise RunError(f"{self._path} ends before its checkpoint")
        with self._path.open("ab") as file:
            file.truncate(whole_bytes)  # An end marker, or half a record.
            file.write(b"" if whole_bytes else MAGIC + record(header))
        self._file = None if buffer else self._path.open("ab", buffering=0)

    def append(self, frames: Sequence[bytes], fates: Sequence[Sequence[int]] | None = None) -> None:
        if self._rounds >= self._recorded:
            self._write(
                record((self._rounds, frames, fates) if fates else (self._rounds, frames)), self._limit
            )
        elif not all(map(same_content, frames, next(self._earlier))):
            raise RunError(
                f"the message for {self._path.name} differs from the one sent before, so it was not sent"
            )
        self._rounds += 1

    def flush(self) -> None:
        self._write(b"", 0)

    def close(self) -> None:
        self._write(record({"end": max(self._rounds, self._recorded)}), 0)
        if self._file:
            self._file.close()

    def _write(self, data: bytes, limit: int) -> None:
        if self._file:
            while (written := self._file.write(data)) < len(data):
                data = data[written:]
            return
        self._waiting += data
        if len(self._waiting) > limit:
            with self._path.open("ab") as file:
                file.write(self._waiting)
            self._waiting.clear()


class TraceParcels:
    """In place of a writer, for an agent whose trace is kept on another machine."""

    def __init__(self, sent_before: Sequence[Sequence[bytes]]) -> None:
        self._earlier = iter(sent_before)
        self._entries: list[Any] = []

    def append(self, frames: Sequence[bytes], fates: Sequence[Sequence[int]] | None = None) -> None:
        if not all(map(same_content, frames, next(self._earlier, frames))):
            raise RunError("its message differs from the one sent before, so it was not sent")
        self._entries.append((frames, fates))

    def take(self) -> list[Any]:
        entries, self._entries = self._entries, []
        return entries

    def flush(self) -> None:
        pass

    def close(self) -> None:
        pass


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
        self.header: dict[str, Any] | None = next(self._records, None)
        if self.header is not None:
            _check_header(self.header, path)
        self.frame_bytes = self._reader.whole_bytes
        self.fates: list[list[int]] | None = None

    def seek(self, tick: int) -> None:
        """Go on from this exchange. It bisects the file: a frame's first bytes show where a record may
        start."""
        if self.header and self.header["audiences"]:
            sign = encode(self.header["index"], 0, [])[:-2]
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
        expected = len(self.header["audiences"]) if self.header else 0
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


def _check_header(header: object, path: Path) -> None:
    match header:
        case {"format": int(version)} if version != FORMAT:
            raise InputError(f"{path} has trace format {version}; this ldpnet reads format {FORMAT}")
        case {
            "format": int(),
            "index": int(),
            "name": int() | str(),
            "agents": int(),
            "rounds": int(),
            "channels": list(),
            "audiences": list(groups),
            "settings": dict(),
        } if all(isinstance(g, dict) and g.keys() >= {"channels", "receivers", "names"} for g in groups):
            return
    raise InputError(f"{path} is not a trace: its header is not one")


def open_traces(path: Path) -> list[TraceReader]:
    """The readers for a trace folder or a single trace file."""
    files = sorted(path.glob(f"*{SUFFIX}")) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path} holds no trace; a run with `trace: none` records none")
    return [TraceReader(file) for file in files]
