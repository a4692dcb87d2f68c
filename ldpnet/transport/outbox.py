"""From a stack's releases to each agent's frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from ldpnet.agents.hostile import garbage
from ldpnet.agents.plan import Plan
from ldpnet.agents.stack import Release
from ldpnet.topology.faults import Fates
from ldpnet.transport.records import pack, packer
from ldpnet.transport.wire import VERSION, PackedPart, encode, pack_part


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


class Outbox:
    """It also counts each agent's traffic over all its edges."""

    def __init__(self, plans: Sequence[Plan]) -> None:
        self.audiences = [audiences(plan) for plan in plans]
        self._indices = [plan.index for plan in plans]
        self._packed = plans[0].packed
        self._fates = [{receiver: Fates(link) for receiver, link in plan.outgoing.items()} for plan in plans]
        self._coordinates = [channel.width * channel.private for channel in plans[0].channels]
        self._edges = [sum(len(audience.receivers) for audience in own) for own in self.audiences]
        self._index_bytes = [len(pack(index)) - 1 for index in self._indices]
        everything = [tuple(range(len(self._coordinates)))]
        self._uniform = not self._packed and all(
            [a.channels for a in own] == everything for own in self.audiences
        )
        self._layers = list(pairwise(accumulate(plans[0].layers.sizes, initial=0))) if plans[0].layers else []
        self._garbling = {
            row for row, p in enumerate(plans) if p.hostility and p.hostility.behaviour == "garbage"
        }
        self._uniform &= not self._layers and not self._garbling
        self._own = [[0, 0] for _ in plans]
        # Per edge, for the exchanges in which all frames were alike: bytes, coordinates, and how many.
        self._alike = [0, 0, 0]

    def traffic(self, row: int) -> tuple[int, int]:
        """Bytes and coordinates sent."""
        size, coordinates, frames = self._alike
        own, edges = self._own[row], self._edges[row]
        return own[0] + edges * (size + frames * self._index_bytes[row]), own[1] + edges * coordinates

    def restore(self, traffic: Sequence[Sequence[int]]) -> None:
        self._own = [list(own) for own in traffic]

    def fates(self, row: int, tick: int) -> list[tuple[int, ...]] | None:
        """For each receiver, audience by audience, the delays of the copies that will reach it."""
        if not (fates := self._fates[row]):
            return None
        receivers = (receiver for audience in self.audiences[row] for receiver in audience.receivers)
        return [fates[receiver][tick] if receiver in fates else (0,) for receiver in receivers]

    def frames(self, tick: int, releases: Sequence[Release], wanted: bool = True) -> list[list[bytes]]:
        """For each agent, one frame per audience. Unless they are `wanted`, they may only be counted."""
        if len(self._indices) == 1:
            return [self._own_frames(0, tick, releases)]
        if self._uniform and (frames := self._alike_frames(tick, releases, wanted)) is not None:
            return frames
        return [self._own_frames(row, tick, releases) for row in range(len(self._indices))]

    def _alike_frames(self, tick: int, releases: Sequence[Release], wanted: bool) -> list[list[bytes]] | None:
        """The usual case, in which everyone sends every channel, and at the same width."""
        columns, coordinates, count = [], 0, len(self._indices) if wanted else 1
        for release in releases:
            if release.grid is None or release.senders is not None:
                return None
            if (peak := max(release.peaks)) < 2**7:
                width, integers = 1, release.numbers[:count].astype(np.int8)
            elif peak < 2**15 and min(release.peaks) > 2**7:
                width, integers = 2, release.numbers[:count].astype("<i2")
            else:
                return None
            channel, data, size = release.channel, integers.tobytes(), width * integers.shape[1]
            grids = release.grid[:count, 0].tolist()
            columns.append(
                [(channel, width, grids[row], data[row * size : (row + 1) * size]) for row in range(count)]
            )
            coordinates += self._coordinates[channel]
        if not columns:
            return None
        encoded = packer().pack
        frames = [
            [encoded((VERSION, index, tick, parts))]
            for index, *parts in zip(self._indices, *columns, strict=False)
        ]
        self._alike[0] += len(frames[0][0]) - self._index_bytes[0]
        self._alike[1] += coordinates
        self._alike[2] += 1
        return frames

    def _parts(self, row: int, tick: int, release: Release) -> list[PackedPart]:
        channel, numbers, grid = release.channel, release.numbers[row], release.grid
        if row in self._garbling:
            return [pack_part(channel, None, garbage(len(numbers), tick))]
        if grid is None:
            return [pack_part(channel, None, numbers)]
        if not self._layers:
            return [pack_part(channel, grid.item(row), numbers, release.peaks[row], self._packed)]
        return [
            pack_part(channel, grid.item(row, a), numbers[a:b], None, self._packed) for a, b in self._layers
        ]

    def _own_frames(self, row: int, tick: int, releases: Sequence[Release]) -> list[bytes]:
        parts, coordinates = [], 0
        for release in releases:
            if release.senders is None or release.senders[row]:
                parts += self._parts(row, tick, release)
                coordinates += self._coordinates[release.channel]
        frames, traffic = [], self._own[row]
        for audience in self.audiences[row]:
            own, count = parts, coordinates
            if len(audience.channels) < len(self._coordinates):
                own = [part for part in parts if part[0] in audience.channels]
                count = sum(self._coordinates[channel] for channel in {part[0] for part in own})
            frames.append(frame := encode(self._indices[row], tick, own))
            traffic[0] += len(audience.receivers) * len(frame)
            traffic[1] += len(audience.receivers) * count
        return frames
