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
DTYPES: dict[int, np.dtype[Any]] = {EXACT: np.dtype("<f8"), **{n: np.dtype(f"<i{n}") for n in (1, 2, 4, 8)}}
PackedPart = tuple[int, int, float | None, bytes]
_INTEGER_LIMITS = [(n, 2 ** (8 * n - 1)) for n in (1, 2, 4, 8)]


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


def pack_part(
    channel: int, grid: float | None, numbers: Array, peak: float | None = None, packed: bool = False
) -> PackedPart:
    """Integers take the narrowest type that holds them. `peak` is their largest magnitude, if known."""
    if grid is None:
        return channel, EXACT, None, numbers.astype(DTYPES[EXACT]).tobytes()
    peak = float(np.abs(numbers).max()) if peak is None else peak
    for width, limit in _INTEGER_LIMITS:
        if peak < limit or (peak == limit and numbers.max() < limit):
            integers = numbers.astype(DTYPES[width])
            code, data = (packed and squeeze(integers)) or (width, integers.tobytes())
            return channel, code, grid, data
    raise OverflowError("the integers do not fit 64 bits")


def encode(sender: int, round_: int, parts: Sequence[PackedPart]) -> bytes:
    return pack((VERSION, sender, round_, parts))


def decode(data: bytes) -> Frame:
    try:
        version, sender, round_, packed = msgpack.unpackb(data)
        parts = [
            Part(channel, grid, np.frombuffer(raw, DTYPES[code]) if code in DTYPES else expand(code, raw))
            for channel, code, grid, raw in packed
        ]
    except (ValueError, TypeError, KeyError, msgpack.UnpackException) as error:
        raise MalformedFrame("not a frame") from error
    if type(version) is not int or version != VERSION:
        raise MalformedFrame("unknown wire version")
    if type(sender) is not int or type(round_) is not int or type(packed) is not list:
        raise MalformedFrame("bad header")
    for part in parts:
        if part.numbers.dtype is DTYPES[EXACT]:
            sound = part.grid is None and bool(np.isfinite(part.numbers).all())
        else:
            sound = type(part.grid) is float and 0 < part.grid < math.inf
        if not sound or type(part.channel) is not int:
            raise MalformedFrame("bad channel, grid or values")
    layered = len(parts) > 1 and parts[0].channel == parts[1].channel
    return Frame(
        sender,
        round_,
        [_joined(list(own)) for _, own in groupby(parts, lambda part: part.channel)] if layered else parts,
    )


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


def same_content(one: bytes, other: bytes) -> bool:
    """Whether two frames say the same. Their bytes may differ between versions of a compressor."""
    if one == other:
        return True
    try:
        first, second = (
            (f.sender, f.round, [(p.channel, np.array(p.grid).tolist(), p.numbers.tolist()) for p in f.parts])
            for f in map(decode, (one, other))
        )
    except MalformedFrame:
        return False
    return first == second
