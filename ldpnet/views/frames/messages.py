"""A trace as a table, with a row for each message and edge."""

import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from typing import Any

import numpy as np
import pandas as pd

from ldpnet import limits
from ldpnet.arrays import AgentName, Floats
from ldpnet.store.edge_messages import EdgeMessage, edge_messages
from ldpnet.store.traces import AgentTrace

COLUMNS = ("round", "exchange", "sender", "receiver", "bytes", "fate", "delay", "copies")
TYPES = {"round": int, "exchange": int, "bytes": int, "delay": float, "copies": int, "malformed": bool}
ROWS_AT_ONCE = 1 << 16
# The table stands in memory twice while its pieces are joined.
BYTES_PER_CELL = 24
BYTES_PER_ARRAY = 130


def refuse_oversized(
    senders: Sequence[tuple[AgentTrace, list[AgentName]]], rounds: Sequence[int], values: bool
) -> None:
    """The first round stands for all: a packed file says little about how many numbers it holds."""
    rows = needed = 0
    for trace, receivers in senders:
        own = len(rounds) * trace.header.exchanges * len(receivers)
        columns = len(_names(trace.header.channels, values))
        rows, needed = rows + own, needed + own * columns * BYTES_PER_CELL
        if values:
            contents = {message.content for message in edge_messages(trace, receivers, rounds[:1])}
            arrays = [array for own in contents for array in (*own.values.values(), *own.integers.values())]
            needed += len(rounds) * sum(array.nbytes + BYTES_PER_ARRAY for array in arrays)
    what = f"select fewer rounds, agents or edges, or iterate, as a table of {rows:,} messages"
    limits.require_memory(needed, "to_frame", what + " with their values" * values)


def _names(channels: Sequence[str], values: bool) -> list[str]:
    kinds = ("grid", "integers", "values") if values else ("grid",)
    return [*COLUMNS, "malformed", "channels", *(f"{name}_{kind}" for kind in kinds for name in channels)]


def _grid(grid: float | Floats) -> float | tuple[float, ...]:
    if isinstance(grid, float):
        return grid
    return tuple(grid[np.flatnonzero(np.diff(grid, prepend=0))].tolist())


def _content_cells(message: EdgeMessage, channels: Sequence[str], values: bool) -> tuple[Any, ...]:
    grids = message.grids
    cells: list[Any] = [message.malformed, sys.intern(" ".join(message.channels))]
    cells += [_grid(grids.get(name, math.nan)) for name in channels]
    if values:
        cells += [*map(message.integers.get, channels), *map(message.values.get, channels)]
    return tuple(cells)


def _rows(
    messages: Iterable[EdgeMessage], channels: Sequence[str], values: bool
) -> Iterator[tuple[Any, ...]]:
    for _, copies in groupby(messages, lambda message: message.content):
        shared: tuple[Any, ...] = ()
        for own in copies:
            shared = shared or _content_cells(own, channels, values)
            place = own.round, own.exchange, own.sender, own.receiver
            yield *place, own.bytes, own.fate, min(own.delays, default=math.nan), len(own.delays), *shared


def message_frame(messages: Iterable[EdgeMessage], channels: Sequence[str], values: bool) -> pd.DataFrame:
    names, rows, pieces = _names(channels, values), _rows(messages, channels, values), []
    while piece := list(islice(rows, ROWS_AT_ONCE)):
        pieces.append(pd.DataFrame.from_records(piece, columns=names))
    return (pd.concat(pieces, ignore_index=True) if pieces else pd.DataFrame(columns=names)).astype(TYPES)
