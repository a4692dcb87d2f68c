"""The frame that crosses an edge in one round. docs/formats.md specifies it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from math import inf
from typing import Any

import numpy as np
from msgpack import UnpackException, unpackb
from numpy import frombuffer

from ldpnet.arrays import Array, Floats
from ldpnet.transport.packing import expand, squeeze
from ldpnet.transport.records import pack

VERSION = 1
EXACT = 0
WIDTHS = (1, 2, 4, 8)
DTYPES: dict[int, np.dtype[Any]] = {EXACT: np.dtype("<f8"), **{n: np.dtype(f"<i{n}") for n in WIDTHS}}
PackedPart = tuple[int, int, float | None, bytes]
PlainPart = tuple[int, float | Floats | None, Array]
_INTEGER_LIMITS = [(n, 2 ** (8 * n - 1)) for n in WIDTHS]


class MalformedFrame(ValueError):
    pass


@dataclass(slots=True)
class Part:
    """One channel of a frame: integers on `grid`, or exact floats if that is None."""

    channel: int
    grid: float | Floats | None
    numbers: Array

    def values(self) -> Floats:
        return self.numbers if self.grid is None else self.numbers * self.grid


@dataclass(slots=True)
class Frame:
    sender: int
    round: int
    parts: list[Part]


def narrowest(integers: Array, peak: float) -> int:
    """The width of the narrowest type that holds them. `peak` is their largest magnitude."""
    for width, limit in _INTEGER_LIMITS:
        if peak < limit or (peak == limit and integers.max() < limit):
            return width
    raise OverflowError("the integers do not fit 64 bits")


def pack_part(channel: int, grid: float | None, numbers: Array, packed: bool = False) -> PackedPart:
    if grid is None:
        return channel, EXACT, None, numbers.astype(DTYPES[EXACT]).tobytes()
    width = narrowest(numbers, float(np.abs(numbers).max()))
    integers = numbers.astype(DTYPES[width])
    if packed and (squeezed := squeeze(integers)):
        return channel, squeezed[0], grid, squeezed[1]
    return channel, width, grid, integers.tobytes()


def encode(sender: int, round_: int, parts: Sequence[PackedPart]) -> bytes:
    return pack((VERSION, sender, round_, parts))


def decode(data: bytes) -> Frame:
    sender, round_, parts = read_frame(data)
    return Frame(sender, round_, [Part(*part) for part in parts])


def read_frame(data: bytes) -> tuple[int, int, list[PlainPart]]:
    """The fields of the frame and of its parts, which is all that the round needs."""
    parts: list[PlainPart] = []
    layered, previous = False, None
    try:
        version, sender, round_, packed = unpackb(data)
        for channel, code, grid, raw in packed:
            numbers = frombuffer(raw, DTYPES[code]) if code in DTYPES else expand(code, raw)
            if code == EXACT:
                if grid is not None or not np.isfinite(numbers).all():
                    raise ValueError("bad values")
            elif type(grid) is not float or not 0.0 < grid < inf:
                raise ValueError("bad grid")
            if type(channel) is not int:
                raise ValueError("bad channel")
            if channel == previous:
                layered = True
            previous = channel
            parts.append((channel, grid, numbers))
    except (ValueError, TypeError, KeyError, UnpackException) as error:
        raise MalformedFrame("not a frame") from error
    if not (type(version) is type(sender) is type(round_) is int) or type(packed) is not list:
        raise MalformedFrame("bad header")
    if version != VERSION:
        raise MalformedFrame("unknown wire version")
    if layered:
        parts = [_joined(list(own)) for _, own in groupby(parts, lambda part: part[0])]
    return sender, round_, parts


def _joined(layers: list[PlainPart]) -> PlainPart:
    """Consecutive parts of one channel are its layers, each on its own grid."""
    if len(layers) == 1:
        return layers[0]
    if any(grid is None for _, grid, _ in layers):
        raise MalformedFrame("a layer without a grid")
    grids = np.concatenate([np.full(len(numbers), grid) for _, grid, numbers in layers])
    return layers[0][0], grids, np.concatenate([numbers for _, _, numbers in layers])


def envelope(data: bytes) -> Frame:
    """The frame without its parts, which may be anything."""
    try:
        version, sender, round_, _ = unpackb(data)
    except (ValueError, TypeError, UnpackException) as error:
        raise MalformedFrame("not a frame") from error
    return decode(pack((version, sender, round_, [])))
