"""JSON and CSV, written whole and read back."""

import csv
import io
import json
import math
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any, BinaryIO

from ldpnet.errors import InputError

FORMAT = 1
REPLACE_SECONDS = 5
Json = dict[str, Any]


def plain(value: Any, strict: bool = False) -> Any:
    """Records as dicts and lists. If `strict`, a number that is not finite becomes None."""
    if isinstance(value, float):
        return None if strict and not math.isfinite(value) else value
    if isinstance(value, Mapping):
        return {key: plain(inner, strict) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [plain(inner, strict) for inner in value]
    return plain(vars(value), strict) if is_dataclass(value) else value


def to_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(plain(value, strict=True), indent=indent)


def _replace(source: Path, target: Path) -> None:
    """Windows refuses for as long as a reader, such as the live view, has the target open."""
    deadline = time.monotonic() + REPLACE_SECONDS
    while True:
        try:
            os.replace(source, target)
            return
        except PermissionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.01)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A reader sees the whole new file or none of it. A link in its place is replaced, and not followed."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.unlink(missing_ok=True)
        with partial.open("xb") as file:
            yield file
        _replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def write_json(path: Path, value: Json, indent: int | None = 1) -> None:
    write_whole(path, to_json(value, indent).encode() + b"\n")


def read_json(path: Path) -> Json:
    try:
        value = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is cut short or damaged: {error}") from error
    if not isinstance(value, dict) or value.get("format") != FORMAT:
        found = value.get("format") if isinstance(value, dict) else None
        raise InputError(f"{path} has format {found}; this ldpnet reads format {FORMAT}")
    return value


def as_text_cell(text: object) -> str:
    """Text that a spreadsheet will not run as a formula, on one line."""
    if not isinstance(text, str):
        return str(text)
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """None and NaN become empty cells."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        ["" if cell is None or cell != cell else as_text_cell(cell) for cell in row] for row in rows
    )
    return text.getvalue()


class Tail:
    """The whole lines that a file has gained since the last look."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._offset = 0

    def lines(self) -> list[str]:
        try:
            with self.path.open("rb") as file:
                file.seek(self._offset)
                data = file.read()
        except FileNotFoundError:
            return []
        data = data[: data.rfind(b"\n") + 1]
        self._offset += len(data)
        return data.decode(errors="replace").split("\n")[:-1]
