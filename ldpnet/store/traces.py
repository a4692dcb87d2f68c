"""The trace files at a path: whether they belong together, and what each holds of some rounds."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ldpnet.errors import InputError
from ldpnet.store.ended import EndedRun
from ldpnet.store.folder import RunFolder, run_around, trace_files, trace_name
from ldpnet.store.seals import Foreign, noted_in
from ldpnet.transport.header import TraceHeader
from ldpnet.transport.trace import TraceReader
from ldpnet.transport.wire import Frame, MalformedFrame, decode

# A seek costs about as much as reading so many bytes of records.
NEAR_BYTES = 1 << 14
ON_TIME = (0,)


class Exchange(NamedTuple):
    """One frame for each audience. On faulty links, `fates` has the delays for each receiver in turn."""

    tick: int
    frames: list[bytes]
    fates: list[list[int]] | None

    def delays(self, place: int) -> tuple[int, ...]:
        """Of the copies that reach the receiver at this place. A lost frame has none."""
        return tuple(self.fates[place]) if self.fates and place < len(self.fates) else ON_TIME


class Edge(NamedTuple):
    """Which `audience` of the sender has the receiver, and the receiver's `place` in the fates."""

    audience: int
    place: int


class AgentTrace:
    """One file, which can be read any number of times. `flaw` is what the last reading ran into."""

    def __init__(self, path: Path, header: TraceHeader) -> None:
        self.path = path
        self.header = header
        self.flaw: str | None = None
        receivers = [(name, number) for number, own in enumerate(header.audiences) for name in own.names]
        self.edges = {name: Edge(number, place) for place, (name, number) in enumerate(receivers)}

    def exchanges(self, spans: Iterable[range]) -> Iterator[Exchange]:
        """Those in these rising spans of ticks, as far as the file goes."""
        reader, self.flaw, size = TraceReader(self.path), None, 1
        for span in spans:
            if (span.start - reader.rounds) * size > NEAR_BYTES or span.start > reader.rounds == 0:
                reader.seek(span.start)
            for frames in reader:
                if (tick := reader.rounds - 1) >= span.start:
                    yield Exchange(tick, frames, reader.fates)
                if reader.rounds >= span.stop:
                    size = sum(map(len, frames))
                    break
            else:
                self.flaw = reader.flaw
                return

    def length(self) -> int:
        """In exchanges. Only the end of the file is read."""
        reader = TraceReader(self.path)
        reader.seek(sys.maxsize)
        return reader.rounds

    def frame(self, data: bytes) -> Frame | None:
        return well_formed(data, self.header)


def well_formed(data: bytes, header: TraceHeader) -> Frame | None:
    try:
        frame = decode(data)
    except MalformedFrame:
        return None
    fits = all(0 <= part.channel < len(header.channels) and len(part.numbers) for part in frame.parts)
    return frame if fits else None


def _mark(header: TraceHeader) -> tuple[str | None, int, int]:
    return header.tag, header.agents, header.exchanges


class TraceSet:
    """Of a run folder, a trace folder or one file. `flaws` are those that show without reading the frames."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise InputError(f"{path} does not exist")
        self.run = RunFolder.open(path) if RunFolder(path).manifest.is_file() else None
        self.readers = [TraceReader(_regular(file)) for file in trace_files(path)]
        self.headers = [reader.header for reader in self.readers if reader.header]
        self.flaws: list[str] = []
        self._refuse_strangers(run_around(path))
        if path.is_dir():
            self._note_absent_traces()
        self.ended = EndedRun.of(self.run) if self.run else None
        if self.ended:
            for reader in self.readers:
                with noted_in(self.flaws, InputError):  # What is whole can still be read.
                    self.ended.check(reader.path)

    def _refuse_strangers(self, home: RunFolder | None) -> None:
        """Without a run folder, a file must agree with most of the others."""
        marks, seen = Counter(map(_mark, self.headers)), set()
        for reader in self.readers:
            if header := reader.header:
                belongs = home.owns(header) if home else marks[_mark(header)] * 2 > len(self.headers)
                if not belongs or header.index in seen or not 0 <= header.index < header.agents:
                    raise Foreign(reader.path)
                seen.add(header.index)

    def _note_absent_traces(self) -> None:
        if self.headers and len(self.readers) < (agents := self.headers[0].agents):
            present = {reader.path.name for reader in self.readers}
            absent = next(name for name in map(trace_name, count()) if name not in present)
            self.flaws.append(f"{absent} is missing; there are {len(present):,} traces of {agents:,}")

    def agents(self) -> list[AgentTrace]:
        return [AgentTrace(reader.path, reader.header) for reader in self.readers if reader.header]

    def headless(self) -> list[str]:
        """The flaws of the files that break off inside their header, and so name no agent."""
        return [reader.flaw for reader in self.readers if not reader.header and reader.flaw]


def _regular(file: Path) -> Path:
    if file.exists() and not file.is_file():  # To read a pipe is to wait for ever.
        raise InputError(f"{file} is not a regular file")
    return file
