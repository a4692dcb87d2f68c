"""How far two traces are the same byte for byte, which is found much faster than frames are decoded."""

import mmap
import zlib
from pathlib import Path

from ldpnet.transport.records import HEAD, unpack
from ldpnet.transport.trace import TraceReader

BLOCK_BYTES = 1 << 16


def equal_exchanges(one: Path, other: Path) -> int:
    """So many first exchanges are sound in both files, with the same frames and fates. More may be."""
    start, other_start = TraceReader(one).frame_bytes, TraceReader(other).frame_bytes
    with one.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return _sound_exchanges(data, start, start + _equal_bytes(data, start, other, other_start))


def _equal_bytes(data: mmap.mmap, start: int, other: Path, other_start: int) -> int:
    """In whole blocks, unless the other file ends."""
    equal = 0
    with other.open("rb") as file:
        file.seek(other_start)
        while (block := file.read(BLOCK_BYTES)) and block == data[start + equal : start + equal + len(block)]:
            equal += len(block)
    return equal


def _sound_exchanges(data: mmap.mmap, place: int, stop: int) -> int:
    """Equal bytes are not enough: a copy of a damaged file has them too."""
    count, before, last = 0, b"", b""
    read_head, head_bytes, crc32 = HEAD.unpack_from, HEAD.size, zlib.crc32
    while (first := place + head_bytes) <= stop:
        size, checksum = read_head(data, place)
        if not size or (place := first + size) > stop or crc32(payload := data[first:place]) != checksum:
            break
        count, before, last = count + 1, last, payload
    # The last record may be the end marker. A number out of turn shows that records are missing.
    if _tick(last) == count - 1:
        return count
    return count - 1 if _tick(before) == count - 2 else 0


def _tick(payload: bytes) -> int | None:
    try:
        entry = unpack(payload)
    except (ValueError, TypeError):
        return None
    match entry:
        case [int(tick), *_]:
            return tick
    return None
