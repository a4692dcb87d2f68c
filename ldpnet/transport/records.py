"""Append-only files of checksummed msgpack records. A file cut anywhere reads up to its last whole one."""

import mmap
import struct
import threading
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

import msgpack
import numpy as np

from ldpnet.errors import InputError

MAGIC = b"\x89LDPNET\n"
HEAD = struct.Struct("<II")
READ_SIZE = 1 << 16
LONGEST_LEAD = 28
_ARRAY_EXTENSION = 1
_ARRAY_TYPES = ("<f8", "<i8")


def _pack_array(value: object) -> msgpack.ExtType:
    if not isinstance(value, np.ndarray):
        raise TypeError(f"cannot store a {type(value).__name__}")
    dtype = "<f8" if value.dtype.kind == "f" else "<i8"
    return msgpack.ExtType(_ARRAY_EXTENSION, msgpack.packb((dtype, value.astype(dtype).tobytes())))


def _unpack_array(code: int, data: bytes) -> np.ndarray:
    dtype, raw = msgpack.unpackb(data)
    if code != _ARRAY_EXTENSION or dtype not in _ARRAY_TYPES:
        raise ValueError("unknown array type")
    return np.frombuffer(raw, dtype)


class _Packers(threading.local):
    """Making a packer costs more than packing a frame, and one cannot be shared between threads."""

    def __init__(self) -> None:
        self.packer = msgpack.Packer(default=_pack_array)


_packers = _Packers()


def packer() -> msgpack.Packer:
    return _packers.packer


def pack(value: object) -> bytes:
    """msgpack, extended by flat arrays of floats or integers."""
    return _packers.packer.pack(value)  # type: ignore[no-any-return]


def unpack(data: bytes) -> Any:
    return msgpack.unpackb(data, ext_hook=_unpack_array)


def record(value: object) -> bytes:
    payload: bytes = _packers.packer.pack(value)
    return HEAD.pack(len(payload), zlib.crc32(payload)) + payload


def records(values: Iterable[object]) -> bytes:
    payloads = map(_packers.packer.pack, values)
    return b"".join([HEAD.pack(len(payload), zlib.crc32(payload)) + payload for payload in payloads])


class RecordReader:
    """Iterates once over a file's records; `ending` then says why it stopped.

    The file is open only during a read, so that thousands can be followed side by side.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.ending: Literal["whole", "cut", "damaged"] = "whole"
        self._buffer = b""
        self._position = 0
        self._offset = 0
        self.whole_bytes = 0

    def _take(self, size: int) -> bytes:
        if self._position + size > len(self._buffer):
            try:
                with self.path.open("rb") as file:
                    # A damaged length field must not make us allocate gigabytes.
                    available = file.seek(0, 2) - self._offset
                    file.seek(self._offset)
                    more = file.read(max(0, min(available, max(size, READ_SIZE))))
            except OSError as error:
                raise InputError(f"cannot read {self.path}: {error.strerror}") from error
            self._offset += len(more)
            self._buffer, self._position = self._buffer[self._position :] + more, 0
        data = self._buffer[self._position : self._position + size]
        self._position += len(data)
        return data

    def __iter__(self) -> Iterator[Any]:
        magic = self._take(len(MAGIC))
        if not MAGIC.startswith(magic):
            raise InputError(f"{self.path} is not an ldpnet record file")
        if magic != MAGIC:
            self.ending = "cut"
            return
        yield from self._records()

    def records_from(self, offset: int) -> Iterator[Any]:
        self._offset, self._buffer, self._position = offset, b"", 0
        return self._records()

    def record_near(self, start: int, stop: int, sign: bytes) -> tuple[int, Any] | None:
        """The place and value of the first record in this range that has `sign` among its first bytes."""
        with self.path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            while (place := data.find(sign, start, stop)) >= 0:
                for offset in range(max(0, place - LONGEST_LEAD), place - HEAD.size):
                    size, checksum = HEAD.unpack_from(data, offset)
                    first = offset + HEAD.size
                    if (
                        place < first + size <= len(data)
                        and data[first] in b"\x92\x93"
                        and zlib.crc32(data[first : first + size]) == checksum
                    ):
                        return offset, unpack(data[first : first + size])
                start = place + 1
        return None

    def _records(self) -> Iterator[Any]:
        while head := self._take(HEAD.size):
            size, checksum = HEAD.unpack(head) if len(head) == HEAD.size else (1, 0)
            payload = self._take(size)
            if len(payload) < size:
                self.ending = "cut"
                return
            try:
                if zlib.crc32(payload) != checksum:
                    raise ValueError("wrong checksum")
                value = unpack(payload)
            except (ValueError, TypeError, msgpack.UnpackException):
                self.ending = "damaged"
                return
            self.whole_bytes = self._offset - len(self._buffer) + self._position
            yield value
