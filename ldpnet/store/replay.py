"""Reading a trace as the messages that crossed the wire, round by round."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from ldpnet.arrays import AgentName
from ldpnet.errors import InputError, did_you_mean
from ldpnet.store.ended import EndedRun
from ldpnet.store.folder import RunFolder, run_around, trace_files, trace_name
from ldpnet.store.seals import Foreign, noted_in
from ldpnet.transport.header import TraceHeader
from ldpnet.transport.trace import TraceReader
from ldpnet.transport.wire import Frame, MalformedFrame, decode


@dataclass(frozen=True)
class Message:
    """One frame, with the receivers that the filter lets through.

    `delays` says for each of them how many rounds late each copy arrived; a lost frame has none.
    """

    round: int
    sender: AgentName
    receivers: list[AgentName]
    size: int
    frame: Frame
    channels: Sequence[str]
    delays: list[list[int]]

    def as_json(self) -> dict[str, Any]:
        channels = {
            self.channels[part.channel]: {
                "grid": np.array(part.grid).tolist(),
                "dtype": part.numbers.dtype.name,
                "values": part.numbers.tolist(),
            }
            for part in self.frame.parts
        }
        return {
            "round": self.round,
            "sender": self.sender,
            "receivers": self.receivers,
            "delivered": [[self.round + delay for delay in delays] for delays in self.delays],
            "bytes": self.size,
            "channels": channels,
        }


def _mark(header: TraceHeader) -> tuple[str | None, int, int]:
    return header.tag, header.agents, header.exchanges


class Replay:
    """`agents` keeps what those agents sent or received; `edges`, each SENDER:RECEIVER, what crossed them."""

    def __init__(self, path: Path, agents: Sequence[str] = (), edges: Sequence[str] = ()) -> None:
        if not path.exists():
            raise InputError(f"{path} does not exist")
        self.run = RunFolder.open(path) if RunFolder(path).manifest.is_file() else None
        self._readers = [TraceReader(file) for file in trace_files(path)]
        self.headers = [reader.header for reader in self._readers if reader.header]
        self._flaws: list[str] = []
        self._refuse_strangers(run_around(path))
        if path.is_dir():
            self._note_absent_traces()
        if self.run and (ended := EndedRun.of(self.run)):
            self._note_flaws(ended)
        links = {
            (str(header.name), str(name))
            for header in self.headers
            for audience in header.audiences
            for name in audience.names
        }
        known = sorted({name for link in links for name in link})
        for agent in set(agents) - set(known):
            raise InputError(f"--agent {agent}: this trace has no such agent; {did_you_mean(agent, known)}")
        spelled = {f"{a}{sign}{b}": (a, b) for a, b in links for sign in ("-", ",", "->", ":")}
        for edge in set(edges) - spelled.keys():
            hint = did_you_mean("", sorted(f"{a}:{b}" for a, b in links))
            raise InputError(f"--edge {edge}: this trace has no such edge; {hint}")
        wanted = {spelled[edge] for edge in edges} | {link for link in links if set(link) & set(agents)}
        self.links = wanted or links

    def _refuse_strangers(self, home: RunFolder | None) -> None:
        """Without a run folder, a file must agree with most of the others."""
        marks, seen = Counter(map(_mark, self.headers)), set()
        for reader in self._readers:
            if header := reader.header:
                belongs = home.owns(header) if home else marks[_mark(header)] * 2 > len(self.headers)
                if not belongs or header.index in seen or not 0 <= header.index < header.agents:
                    raise Foreign(reader.path)
                seen.add(header.index)

    def _note_absent_traces(self) -> None:
        if self.headers and len(self._readers) < (agents := self.headers[0].agents):
            present = {reader.path.name for reader in self._readers}
            absent = next(name for name in map(trace_name, count()) if name not in present)
            self._flaws.append(f"{absent} is missing; there are {len(present):,} traces of {agents:,}")

    def _note_flaws(self, ended: EndedRun) -> None:
        """What is whole can still be played."""
        for reader in self._readers:
            with noted_in(self._flaws, InputError):
                ended.check(reader.path)
        with noted_in(self._flaws, InputError):
            ended.evaluations()

    @property
    def senders(self) -> list[TraceHeader]:
        """The headers of the agents that have a message in this selection."""
        names = {sender for sender, _ in self.links}
        return [header for header in self.headers if str(header.name) in names or not names]

    def rounds(self, start: int = 0) -> Iterator[list[Message]]:
        """Every round from `start` on, for as long as any file goes on."""
        readers = [reader for reader in self._readers if reader.header]
        routes = [
            [[n for n in a.names if (str(header.name), str(n)) in self.links] for a in header.audiences]
            for header in self.headers
        ]
        exchanges, messages = max((header.exchanges for header in self.headers), default=1), []
        if start:
            for reader in readers:
                reader.seek(start * exchanges)
        for tick, entries in enumerate(zip_longest(*readers), start * exchanges):
            round_ = tick // exchanges
            for header, route, frames, reader in zip(self.headers, routes, entries, readers, strict=True):
                everyone = (name for audience in header.audiences for name in audience.names)
                fates = dict(zip(everyone, reader.fates, strict=False)) if reader.fates else {}
                for receivers, data in zip(route, frames or [], strict=False):
                    if receivers and (frame := self._decode(data, header, round_)):
                        messages.append(
                            Message(
                                round_,
                                header.name,
                                receivers,
                                len(data),
                                frame,
                                header.channels,
                                [fates.get(name, [0]) for name in receivers],
                            )
                        )
            if (tick + 1) % exchanges == 0:
                yield messages
                messages = []
        if messages:
            yield messages
        self._flaws += [reader.flaw for reader in self._readers if reader.flaw]

    def _decode(self, data: bytes, header: TraceHeader, round_: int) -> Frame | None:
        try:
            frame = decode(data)
            if all(0 <= part.channel < len(header.channels) and len(part.numbers) for part in frame.parts):
                return frame
        except MalformedFrame:
            pass
        self._flaws.append(f"agent {header.name} has a malformed frame in round {round_}")
        return None

    @property
    def flaws(self) -> list[str]:
        """What was wrong with the files, once all rounds have been read."""
        return self._flaws
