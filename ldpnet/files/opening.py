"""A file's bytes, unpacked, and its text."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import zstandard

from ldpnet.errors import InputError, listing
from ldpnet.files.decoding import decoded

MAX_BYTES = 8 << 30
CHUNK = 1 << 24
PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")
UNPACKERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: zstandard.ZstdDecompressor().stream_reader(
        file, read_across_frames=True
    ),
}
_BROKEN = (
    OSError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zstandard.ZstdError,
    RuntimeError,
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
            raw = _read_up_to(unpack(file) if unpack else file, limit, path)
        if raw.startswith(b"PK\x03\x04"):
            name, raw = _from_zip(raw, limit, path)
    except _BROKEN as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
    if not raw or raw.isspace():
        raise InputError(f"{path} is empty")
    return Content(path, Path(name).suffix, raw)


def _read_up_to(file: IO[bytes], limit: int, path: Path) -> bytes:
    chunks: list[bytes] = []
    while chunk := file.read(CHUNK):
        chunks.append(chunk)
        if sum(map(len, chunks)) > limit:
            raise InputError(f"{path} holds more than the limit of {limit:,} bytes")
    return b"".join(chunks)


def _from_zip(raw: bytes, limit: int, path: Path) -> tuple[str, bytes]:
    """xlsx and npz are zip files themselves; any other must hold one file."""
    archive = zipfile.ZipFile(io.BytesIO(raw))
    if sum(member.file_size for member in archive.infolist()) > limit:
        raise InputError(f"{path} holds more than the limit of {limit:,} bytes")
    names = [
        name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")
    ]
    if "xl/workbook.xml" in names:
        return "table.xlsx", raw
    if all(name.endswith(".npy") for name in names):
        return "table.npz", raw
    if len(names) > 1:
        raise InputError(f"{path} holds several files ({listing(names)}); unpack the one you want")
    return names[0].lower(), archive.read(names[0])
