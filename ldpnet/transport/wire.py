"""The frame that crosses an edge in one round. docs/formats.md specifies it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgpack
import numpy as np

from ldpnet.agents.plan import Plan
from ldpnet.agents.stack import Release
from ldpnet.arrays import Array, Floats
from ldpnet.topology.faults import Fates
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
    grid: float | None
    numbers: Array

    def values(self) -> Floats:
        return self.numbers if self.grid is None else self.numbers * self.grid


@dataclass(slots=True)
class Frame:
    sender: int
    round: int
    parts: list[Part]


@dataclass(frozen=True)
class Audience:
    """The out-neighbours that get the same channels, and hence the same frame."""

    channels: tuple[int, ...]
    receivers: tuple[int, ...]


def audiences(plan: Plan) -> list[Audience]:
    channels_to: dict[int, tuple[int, ...]] = {}
    for number, channel in enumerate(plan.channels):
        for receiver in plan.links[channel.graph].receivers.tolist():
            channels_to[receiver] = (*channels_to.get(receiver, ()), number)
    groups: dict[tuple[int, ...], list[int]] = {}
    for receiver, channels in sorted(channels_to.items()):
        groups.setdefault(channels, []).append(receiver)
    return [Audience(channels, tuple(receivers)) for channels, receivers in sorted(groups.items())]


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
    return Frame(sender, round_, parts)


def same_content(one: bytes, other: bytes) -> bool:
    """Whether two frames say the same. Their bytes may differ between versions of a compressor."""
    if one == other:
        return True
    try:
        first, second = (
            (f.sender, f.round, [(p.channel, p.grid, p.numbers.tolist()) for p in f.parts])
            for f in map(decode, (one, other))
        )
    except MalformedFrame:
        return False
    return first == second


class Outbox:
    """Turns one agent's row of a round's releases into its frames, and counts the traffic over all edges."""

    def __init__(self, plan: Plan, row: int = 0) -> None:
        self.audiences = audiences(plan)
        self.bytes_sent = 0
        self.coordinates_sent = 0
        self._index = plan.index
        self._row = row
        self._fates = {receiver: Fates(link) for receiver, link in plan.outgoing.items()}
        self._packed = plan.packed
        self._coordinates = [channel.width * channel.private for channel in plan.channels]

    def fates(self, tick: int) -> list[tuple[int, ...]] | None:
        """For each receiver, audience by audience, the delays of the copies that will reach it."""
        if not self._fates:
            return None
        receivers = (receiver for audience in self.audiences for receiver in audience.receivers)
        return [self._fates[receiver][tick] if receiver in self._fates else (0,) for receiver in receivers]

    def frames(self, round_: int, releases: Sequence[Release]) -> list[bytes]:
        """One frame per audience."""
        row = self._row
        parts = [
            pack_part(r.channel, None, r.numbers[row])
            if r.grid is None
            else pack_part(r.channel, r.grid.item(row), r.numbers[row], r.peaks[row], self._packed)
            for r in releases
            if r.senders is None or r.senders[row]
        ]
        frames = []
        for audience in self.audiences:
            edges, own = len(audience.receivers), []
            for part in parts:
                if part[0] in audience.channels:
                    own.append(part)
                    self.coordinates_sent += edges * self._coordinates[part[0]]
            frame = encode(self._index, round_, own)
            self.bytes_sent += edges * len(frame)
            frames.append(frame)
        return frames
