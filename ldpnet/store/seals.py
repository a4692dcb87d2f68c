"""What a file held when its run ended, to tell later whether it was cut or exchanged."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ldpnet.errors import InputError

TEXT_SUFFIXES = (".csv", ".json", ".jsonl", ".yaml")
# Record files and archives have checksums of their own, so their end stands for the whole.
TAIL_BYTES = 1 << 16

# A size, and a CRC-32 up to there. A log, or the trace of a failed run, may still grow.
Seal = tuple[int, int]


class Incomplete(InputError):
    """A stored file is missing, or can be read only in part."""


class Outdated(InputError):
    """A summary that a resumption has superseded, as a copy over an older copy leaves it."""


class Foreign(InputError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} does not belong with the rest of its folder: it is another run's, or was changed"
        )


@contextmanager
def noted_in(notes: list[str], kind: type[InputError] = Incomplete) -> Iterator[None]:
    """For a caller that can do without the file."""
    try:
        yield
    except kind as flaw:
        notes.append(str(flaw))


def _seal(path: Path, limit: int | None = None) -> Seal:
    if path.suffix in TEXT_SUFFIXES:
        content = path.read_bytes().replace(b"\r\n", b"\n")[:limit]  # git may convert line ends.
        return len(content), zlib.crc32(content)
    with path.open("rb") as file:
        size = file.seek(0, 2) if limit is None else min(file.seek(0, 2), limit)
        start = file.seek(max(0, size - TAIL_BYTES))
        return size, zlib.crc32(file.read(size - start))


def seal(folder: Path, files: Iterable[Path]) -> dict[str, Seal]:
    return {path.relative_to(folder).as_posix(): _seal(path) for path in files if path.is_file()}


@dataclass(frozen=True)
class Seals:
    """By name within the `folder`. A run that has not ended has none, nor has one of the first release."""

    folder: Path
    files: Mapping[str, Seal]

    def check(self, *paths: Path) -> None:
        for path in paths:
            if (sealed := self.files.get(path.relative_to(self.folder).as_posix())) is None:
                continue
            if not path.is_file():
                raise Incomplete(f"{path} is missing")
            size, checksum = _seal(path, sealed[0])
            if size < sealed[0]:
                raise Incomplete(
                    f"{path} is cut short, or is another run's: it has {size:,} of {sealed[0]:,} bytes"
                )
            if checksum != sealed[1]:
                raise Foreign(path)
