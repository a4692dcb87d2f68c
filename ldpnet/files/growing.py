"""The lines of a file or pipe that is still being written."""

import os
import stat
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from pathlib import Path

from ldpnet.errors import Cancelled, InputError
from ldpnet.files.decoding import decoded

POLL_SECONDS = 0.02
LONGEST_LINE = 1 << 26


def growing_lines(
    path: Path, encoding: str | None, patience: float | None, cancelled: Callable[[], bool]
) -> Iterator[list[str]]:
    """Whole lines only: half of one may be all that its writer has flushed so far."""
    rest = ""
    with closing(_chunks(path, patience, cancelled)) as chunks:
        for text in decoded(chunks, path, encoding):
            *lines, rest = (rest + text).split("\n")
            if len(rest) > LONGEST_LINE:
                raise InputError(f"{path} has a line of more than {LONGEST_LINE:,} characters")
            yield [line.strip("\r\ufeff") for line in lines]
    if rest.strip():
        yield [rest.strip("\r\ufeff")]


def _chunks(
    path: Path, patience: float | None, cancelled: Callable[[], bool]
) -> Generator[bytes, None, None]:
    grew_at, any_read = time.monotonic(), False
    while not path.exists():
        _wait(cancelled)
        if patience and time.monotonic() - grew_at > patience:
            return
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0))
    with open(descriptor, "rb", buffering=0) as file:
        pipe = not stat.S_ISREG(os.fstat(descriptor).st_mode)
        if pipe and hasattr(os, "set_blocking"):  # Windows has no O_NONBLOCK, and this from Python 3.12.
            os.set_blocking(descriptor, False)
        while not patience or time.monotonic() - grew_at <= patience:
            # A pipe gives None while its writer is silent, and no bytes while it has no writer.
            data = file.read(1 << 16)
            if data:
                yield data
                grew_at, any_read = time.monotonic(), True
            elif pipe and data is not None and any_read:
                return
            elif not pipe and os.fstat(descriptor).st_size < file.tell():
                raise InputError(f"{path} was cut short while it was being followed")
            else:
                _wait(cancelled)


def _wait(cancelled: Callable[[], bool]) -> None:
    if cancelled():
        raise Cancelled
    time.sleep(POLL_SECONDS)
