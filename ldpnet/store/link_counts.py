"""Frames sent and lost on each link, counted in a run's traces. A large trace is sampled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise

import numpy as np

from ldpnet.arrays import Ints
from ldpnet.errors import InputError
from ldpnet.store.folder import RunFolder
from ldpnet.store.wiring import open_trace, receivers_of
from ldpnet.transport.header import TraceHeader
from ldpnet.transport.trace import TraceReader
from ldpnet.transport.wire import encode

# Each of these takes a second or two.
MOST_BYTES = 200_000_000
MOST_RECORDS = 400_000
MOST_FATES = 4_000_000
MOST_SEEKS = 4_000

# From a round up to, and without, another.
Span = tuple[int, int]


@dataclass(frozen=True)
class SenderCounts:
    """`frames` and `lost` are [span, receiver]. `sizes` are the bytes to each receiver in all the spans."""

    sender: int
    receivers: Ints
    frames: Ints
    lost: Ints
    sizes: Ints


def affordable_rounds(folder: RunFolder, links: int, rounds: int) -> int:
    """How many rounds of all the traces can be read in a few seconds."""
    exchanges = open_trace(folder, 0)[1].exchanges
    files = map(folder.trace_file, range(folder.agents))
    size = sum(file.stat().st_size for file in files if file.is_file())
    most = min(
        MOST_BYTES * rounds // size,
        MOST_RECORDS // (folder.agents * exchanges),
        MOST_FATES // (max(links, 1) * exchanges),
    )
    return max(1, most)


def sampled_spans(ends: Sequence[int], agents: int, affordable: int) -> list[Span]:
    """All the rounds between each two `ends`, or else the last few before each, or before only some."""
    if ends[-1] - ends[0] <= affordable:
        return list(pairwise(ends))
    count = max(1, min(len(ends) - 1, MOST_SEEKS // agents, affordable))
    kept = [ends[place * (len(ends) - 1) // count] for place in range(count + 1)]
    return [(max(start, stop - affordable // count), stop) for start, stop in pairwise(kept)]


def count_links(folder: RunFolder, spans: Sequence[Span]) -> Iterator[SenderCounts]:
    for sender in range(folder.agents):
        reader, header = open_trace(folder, sender)
        try:
            frames, lost, sizes = np.array([_count(reader, header, span) for span in spans]).swapaxes(0, 1)
        except (TypeError, ValueError):  # Its fates are not one list for each receiver.
            raise InputError(f"{reader.path.name} is damaged") from None
        if reader.damaged:
            raise InputError(str(reader.flaw))
        yield SenderCounts(sender, receivers_of(header), frames, lost, sizes.sum(axis=0))


def _count(reader: TraceReader, header: TraceHeader, span: Span) -> Ints:
    """[frames, lost or bytes; receiver]. As in the metrics, a frame that carries nothing is not counted."""
    first, stop = span[0] * header.exchanges, span[1] * header.exchanges
    if reader.rounds < first:
        reader.seek(first)
    widths = np.array([len(audience.receivers) for audience in header.audiences], np.int64)
    perfect, lengths, fates = [[0]] * int(widths.sum()), list[int](), list[list[list[int]]]()
    for frames in islice(reader, stop - first):
        lengths += map(len, frames)
        fates.append(reader.fates or perfect)
    sizes = np.array(lengths, np.int64).reshape(len(fates), len(widths)).repeat(widths, axis=1)
    copies = np.fromiter(map(len, chain.from_iterable(fates)), np.int64).reshape(sizes.shape)
    carrying = sizes > len(encode(header.index, stop, []))
    return np.array([carrying.sum(axis=0), (carrying & (copies == 0)).sum(axis=0), sizes.sum(axis=0)])
