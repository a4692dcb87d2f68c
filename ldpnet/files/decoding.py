"""The one place where users' bytes become text: tables, graphs, configs and followed streams."""

import codecs
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from ldpnet.errors import InputError


class NotText(InputError):
    def __init__(self, message: str, line: int = 1) -> None:
        super().__init__(message)
        self.line = line


def decoded(chunks: Iterable[bytes], path: Path, encoding: str | None = None) -> Iterator[str]:
    """UTF-8, or UTF-16 with a byte-order mark, unless `encoding` is given. A chunk may end anywhere."""
    rest, start, line = iter(chunks), b"", 1
    while len(start) < len(codecs.BOM_UTF16) and (chunk := next(rest, b"")):
        start += chunk
    try:
        for text in codecs.iterdecode(chain([start], rest), _codec(start, encoding)):
            line += text.count("\n")
            yield text
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object.count(b"\n", 0, error.start)
        cure = "set `encoding`, such as cp1252, or save the file as UTF-8"
        raise NotText(f"{path}, row {line}: this is not {encoding or 'UTF-8'} text; {cure}", line) from None


def _codec(start: bytes, encoding: str | None) -> str:
    marked = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if not encoding:
        return "utf-16" if marked else "utf-8-sig"
    try:
        "".encode(encoding)  # Unlike a look-up, this also refuses codecs such as hex.
    except (LookupError, ValueError):
        raise InputError(f"there is no encoding called '{encoding}'") from None
    return "utf-16-le" if codecs.lookup(encoding).name == "utf-16" and not marked else encoding
