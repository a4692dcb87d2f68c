"""A file's bytes, unpacked, and its text."""

import bz2
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import zstandard

from ldpnet.errors import InputError, listing
from ldpnet.files.decoding import decoded

MAX_BYTES = 8 << 30
CHUNK = 1 << 24
# zstandard cannot limit its output, and this much of its input gives at most 128 MiB.
PACKED_CHUNK = 1 << 12
PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")


class _Zstd:
    """One frame, with the interface of the standard library's decompressors."""

    def __init__(self) -> None:
        self._frame = zstandard.ZstdDecompressor().decompressobj()
        self.eof, self.unused_data = False, b""

    def decompress(self, data: bytes, max_length: int) -> bytes:
        unpacked = self._frame.decompress(data)
        self.eof, self.unused_data = self._frame.eof, self._frame.unused_data
        return unpacked


UNPACKERS: dict[bytes, Callable[[], Any]] = {
    b"\x1f\x8b": partial(zlib.decompressobj, wbits=16 + zlib.MAX_WBITS),
    b"BZh": bz2.BZ2Decompressor,
    b"\xfd7zXZ": lzma.LZMADecompressor,
    b"\x28\xb5\x2f\xfd": _Zstd,
    b"\x50\x2a\x4d\x18": _Zstd,  # pzstd starts with a frame to skip.
}
_BROKEN = (
    OSError,
    EOFError,
    ValueError,
    OverflowError,
    RuntimeError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zstandard.ZstdError,
)


@dataclass(frozen=True)
class Content:
    """`suffix` is the extension under any compression, in lower case."""

    path: Path
    suffix: str
    raw: bytes

    def text(self, encoding: str | None = None) -> str:
        """With every kind of line end as a newline."""
        text = "".join(decoded([self.raw], self.path, encoding))
        if "\0" in text:
            raise InputError(f"{self.path} has NUL bytes; if it is text, set `encoding`, such as utf-16-le")
        return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def read_content(path: Path, limit: int = MAX_BYTES) -> Content:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file" + "; a pipe needs `follow: true`" * path.is_fifo())
    name = path.name.lower()
    name = name.rpartition(".")[0] if name.endswith(PACKED_SUFFIXES) else name
    try:
        with path.open("rb") as file:
            start = file.read(8)
            file.seek(0)
            unpack = next((f for magic, f in UNPACKERS.items() if start.startswith(magic)), None)
            chunks = _unpacked(file, unpack, limit) if unpack else iter(partial(file.read, CHUNK), b"")
            raw = _joined(chunks, limit, path)
        if raw.startswith(b"PK\x03\x04"):
            name, raw = _from_zip(raw, limit, path)
    except InputError:
        raise
    except _BROKEN as error:
        reason = getattr(error, "strerror", None) or f"it is cut short or damaged ({error})"
        raise InputError(f"cannot read {path}: {reason}") from error
    if not raw or raw.isspace():
        raise InputError(f"{path} is empty")
    return Content(path, Path(name).suffix, raw)


def _unpacked(file: IO[bytes], unpacker: Callable[[], Any], limit: int) -> Iterator[bytes]:
    """Every member, to its end. The libraries' own readers pass over a cut zstd frame in silence, and over
    a damaged bzip2 or xz member that is not the first."""
    member = unpacker()
    while data := file.read(PACKED_CHUNK):
        # Zeros may pad a member.
        while data := data.lstrip(b"\0") if member.eof else data:
            if member.eof:
                member = unpacker()
            yield member.decompress(data, limit + 1)
            data = member.unused_data
    if not member.eof:
        raise EOFError("the packed data has no end")


def _joined(chunks: Iterator[bytes], limit: int, path: Path) -> bytes:
    whole = io.BytesIO()
    for chunk in chunks:
        if whole.tell() + len(chunk) > limit:
            raise InputError(f"{path} holds more than the limit of {limit:,} bytes")
        whole.write(chunk)
    return whole.getvalue()


def _from_zip(raw: bytes, limit: int, path: Path) -> tuple[str, bytes]:
    """xlsx and npz are zip files themselves; any other must hold one file."""
    archive = zipfile.ZipFile(io.BytesIO(raw))
    if sum(member.file_size for member in archive.infolist()) > limit:
        raise InputError(f"{path} holds more than the limit of {limit:,} bytes")
    names = [
        name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")
    ]
    # NumPy and openpyxl stop reading a member before its checksum.
    if damaged := archive.testzip():
        raise zipfile.BadZipFile(f"{damaged} fails its check")
    if "xl/workbook.xml" in names:
        return "table.xlsx", raw
    if all(name.endswith(".npy") for name in names):
        return "table.npz", raw
    if len(names) > 1:
        raise InputError(f"{path} holds several files ({listing(names)}); unpack the one you want")
    return names[0].lower(), archive.read(names[0])
