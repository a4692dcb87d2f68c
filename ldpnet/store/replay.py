"""Reading a trace as the messages that crossed the wire, round by round."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from ldpnet.arrays import AgentName
from ldpnet.errors import InputError, did_you_mean
from ldpnet.store.seals import noted_in
from ldpnet.store.traces import TraceSet, well_formed
from ldpnet.transport.header import TraceHeader
from ldpnet.transport.wire import Frame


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


class Replay:
    """`agents` keeps what those agents sent or received; `edges`, each SENDER:RECEIVER, what crossed them."""

    def __init__(self, path: Path, agents: Sequence[str] = (), edges: Sequence[str] = ()) -> None:
        self.traces = traces = TraceSet(path)
        self.run, self.headers = traces.run, traces.headers
        self._readers, self._flaws = traces.readers, traces.flaws
        if traces.ended:
            with noted_in(self._flaws, InputError):
                traces.ended.evaluations()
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
        if frame := well_formed(data, header):
            return frame
        self._flaws.append(f"agent {header.name} has a malformed frame in round {round_}")
        return None

    @property
    def flaws(self) -> list[str]:
        """What was wrong with the files, once all rounds have been read."""
        return self._flaws
