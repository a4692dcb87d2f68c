"""Integers in close to their entropy. Each part decodes alone; docs/formats.md specifies the layouts."""

import struct
import threading

import numpy as np
import zstandard

from ldpnet.arrays import Array
from ldpnet.options import MAX_PARAMETERS

RICE, SPARSE, PLANES = 16, 17, 18
SHORTEST = 16
# From this length on zstd's tables cost little, and it is many times faster than Rice codes in NumPy.
LONG = 2048
_HEAD = struct.Struct("<HB")
_COUNTS = struct.Struct("<IBI")


class _Zstd(threading.local):
    def __init__(self) -> None:
        # Matches hardly pay in noise, so the search for them is kept as short as it can be.
        settings = zstandard.ZstdCompressionParameters(
            strategy=zstandard.STRATEGY_FAST, min_match=7, hash_log=6, window_log=17, write_content_size=True
        )
        self.compress = zstandard.ZstdCompressor(compression_params=settings).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_zstd = _Zstd()


def _fold(integers: Array) -> Array:
    """0, -1, 1, -2, ... as 0, 1, 2, 3, ..."""
    return (integers << 1) ^ (integers >> (8 * integers.itemsize - 1))


def _unfold(folded: Array) -> Array:
    signed = f"<i{folded.itemsize}"
    return np.asarray((folded >> 1).view(signed) ^ -(folded & 1).view(signed))


def _rice(folded: Array) -> bytes:
    """The `shift` low bits of all values, and then the rest of each in unary."""
    count = len(folded)
    shift = max(0, int(0.85 * int(folded.sum()) / count + 0.4).bit_length() - 1)
    ends = ((folded >> shift) + 1).cumsum()
    bits = np.zeros(count * shift + ends[-1], np.uint8)
    for bit in range(shift):
        bits[bit * count : (bit + 1) * count] = folded >> bit & 1
    bits[ends + (count * shift - 1)] = 1
    return _HEAD.pack(count, shift) + np.packbits(bits).tobytes()


def _unrice(data: bytes) -> Array:
    count, shift = _HEAD.unpack_from(data)
    bits = np.unpackbits(np.frombuffer(data, np.uint8, offset=_HEAD.size))
    ends = bits[count * shift :].nonzero()[0].astype(np.int64, copy=False)
    if len(ends) != count or not count or shift > 44:
        raise ValueError("not a Rice code")
    folded = ends.copy()
    folded[1:] -= ends[:-1] + 1
    for bit in reversed(range(shift)):
        folded = folded << 1 | bits[bit * count : (bit + 1) * count]
    return folded


def squeeze(integers: Array) -> tuple[int, bytes] | None:
    """A code and its bytes for integers of their narrowest type, or None if that would save nothing."""
    count, width = len(integers), integers.itemsize
    if count < SHORTEST:
        return None
    if width > 1 and 0 < (kept := np.count_nonzero(integers)) < min(count / 3, LONG):
        places = integers.nonzero()[0]
        gaps = np.diff(places, prepend=-1) - 1
        code, data = SPARSE, _COUNTS.pack(count, width, kept) + integers[places].tobytes() + _rice(gaps)
    elif count < LONG:
        code, data = RICE, _rice(_fold(integers.astype(np.int64)))
    else:
        planes = _fold(integers).view(np.uint8).reshape(count, width).T
        code, data = PLANES, bytes([width]) + _zstd.compress(np.ascontiguousarray(planes).data.cast("B"))
    return (code, data) if len(data) < integers.nbytes else None


def expand(code: int, data: bytes) -> Array:
    """Raises ValueError for anything that `squeeze` cannot have made."""
    try:
        if code == RICE:
            return _unfold(_unrice(data))
        return {SPARSE: _unsparse, PLANES: _unplanes}[code](data)
    except (struct.error, zstandard.ZstdError, IndexError) as error:
        raise ValueError("damaged packing") from error


def _unsparse(data: bytes) -> Array:
    count, width, kept = _COUNTS.unpack_from(data)
    if count > MAX_PARAMETERS:
        raise ValueError("too long")
    values = np.frombuffer(data, f"<i{width}", kept, _COUNTS.size)
    integers = np.zeros(count, values.dtype)
    integers[(_unrice(data[_COUNTS.size + values.nbytes :]) + 1).cumsum() - 1] = values
    return integers


def _unplanes(data: bytes) -> Array:
    width, packed = data[0], memoryview(data)[1:]
    if width not in (1, 2, 4, 8) or not 0 < zstandard.frame_content_size(packed) <= width * MAX_PARAMETERS:
        raise ValueError("too long")
    planes = np.frombuffer(_zstd.decompress(packed), np.uint8).reshape(width, -1)
    folded = planes[0].astype(f"<u{width}", copy=False)
    for place in range(1, width):
        folded |= planes[place].astype(folded.dtype) << 8 * place
    return _unfold(folded)


def entropy(integers: Array) -> float:
    """In bits per value, of their histogram: what no code beats that treats them alike and one by one."""
    shares = np.unique(integers, return_counts=True)[1] / len(integers)
    return float(-shares @ np.log2(shares))
