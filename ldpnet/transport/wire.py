"""The frame that crosses an edge in one round. docs/formats.md specifies it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import msgpack
import numpy as np

from ldpnet.arrays import Array, Floats
from ldpnet.transport.packing import expand, squeeze
from ldpnet.transport.records import pack

VERSION = 1
EXACT = 0
WIDTHS = (1, 2, 4, 8)
DTYPES: dict[int, np.dtype[Any]] = {EXACT: np.dtype("<f8"), **{n: np.dtype(f"<i{n}") for n in WIDTHS}}
PackedPart = tuple[int, int, float | None, bytes]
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
    parts: list[Part] = []
    layered, previous = False, None
    try:
        version, sender, round_, packed = msgpack.unpackb(data)
        for channel, code, grid, raw in packed:
            numbers = np.frombuffer(raw, DTYPES[code]) if code in DTYPES else expand(code, raw)
            if code == EXACT:
                sound = grid is None and np.isfinite(numbers).all()
            else:
                sound = type(grid) is float and 0 < grid < math.inf
            if not sound or type(channel) is not int:
                raise ValueError("bad channel, grid or values")
            layered, previous = layered or channel == previous, channel
            parts.append(Part(channel, grid, numbers))
    except (ValueError, TypeError, KeyError, msgpack.UnpackException) as error:
        raise MalformedFrame("not a frame") from error
    if type(version) is not int or version != VERSION:
        raise MalformedFrame("unknown wire version")
    if type(sender) is not int or type(round_) is not int or type(packed) is not list:
        raise MalformedFrame("bad header")
    if layered:
        parts = [_joined(list(own)) for _, own in groupby(parts, lambda part: part.channel)]
    return Frame(sender, round_, parts)


def _joined(layers: list[Part]) -> Part:
    """Consecutive parts of one channel are its layers, each on its own grid."""
    if len(layers) == 1:
        return layers[0]
    if any(layer.grid is None for layer in layers):
        raise MalformedFrame("a layer without a grid")
    grid = np.concatenate([np.full(len(layer.numbers), layer.grid) for layer in layers])
    return Part(layers[0].channel, grid, np.concatenate([layer.numbers for layer in layers]))


def envelope(data: bytes) -> Frame:
    """The frame without its parts, which may be anything."""
    try:
        version, sender, round_, _ = msgpack.unpackb(data)
    except (ValueError, TypeError, msgpack.UnpackException) as error:
        raise MalformedFrame("not a frame") from error
    return decode(pack((version, sender, round_, [])))
