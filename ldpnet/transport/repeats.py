"""Whether a frame that is worked out again is the one that was sent.

Processors and libraries round differently in the last bits of a float. The integers must match.
"""

from enum import IntEnum

import numpy as np

from ldpnet.transport.wire import MalformedFrame, Part, decode

LAST_BITS = 1e-12


class Match(IntEnum):
    SAME = 0
    LAST_BITS = 1
    DIFFERENT = 2


class Comparer:
    """For one agent's frames, in order."""

    def __init__(self) -> None:
        # An exact value may be the small difference of large ones, and is then no more precise than those.
        self._largest = 0.0

    def __call__(self, frames: list[bytes], recorded: list[bytes]) -> Match:
        return max(map(self._frames, frames, recorded), default=Match.SAME)

    def _frames(self, one: bytes, other: bytes) -> Match:
        if one == other and self._largest:
            return Match.SAME
        try:
            first, second = decode(one), decode(other)
        except MalformedFrame:
            return Match.SAME if one == other else Match.DIFFERENT
        if (first.sender, first.round, len(first.parts)) != (second.sender, second.round, len(second.parts)):
            return Match.DIFFERENT
        for part in first.parts:
            self._largest = max(self._largest, float(np.abs(part.values()).max(initial=0)))
        return max(map(self._parts, first.parts, second.parts), default=Match.SAME)

    def _parts(self, one: Part, other: Part) -> Match:
        """Their bytes may differ between versions of a compressor."""
        if one.channel != other.channel or len(one.numbers) != len(other.numbers):
            return Match.DIFFERENT
        if one.grid is None and other.grid is None:
            apart, allowed = np.abs(one.numbers - other.numbers), np.array(LAST_BITS * self._largest)
        elif one.grid is None or other.grid is None or not np.array_equal(one.numbers, other.numbers):
            return Match.DIFFERENT
        else:
            # A compressor's grid follows from its values, and is no more precise than they are.
            steps = np.abs(one.numbers.astype(float)).max(initial=1)
            apart = np.abs(one.grid - other.grid)
            allowed = LAST_BITS * np.maximum(other.grid, self._largest / steps)
        if not apart.any():
            return Match.SAME
        return Match.LAST_BITS if (apart <= allowed).all() else Match.DIFFERENT
