"""The lines of a file or pipe that is still being written."""

import codecs
import os
import select
import stat
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from ldpnet.errors import Cancelled, InputError

POLL_SECONDS = 0.02
LONGEST_LINE = 1 << 26


def growing_lines(
    path: Path, encoding: str, patience: float | None, cancelled: Callable[[], bool]
) -> Iterator[list[str]]:
    """Whole lines only: half of one may be all that its writer has flushed so far."""
    decoder, rest = codecs.getincrementaldecoder(encoding)(), ""
    grew_at, any_read = time.monotonic(), False
    while not path.exists():
        _wait(cancelled)
        if patience and time.monotonic() - grew_at > patience:
            return
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0))
    try:
        pipe = not stat.S_ISREG(os.fstat(descriptor).st_mode)
        while not patience or time.monotonic() - grew_at <= patience:
            ready = not pipe or select.select([descriptor], [], [], POLL_SECONDS)[0]
            if data := os.read(descriptor, 1 << 16) if ready else b"":
                *lines, rest = (rest + decoder.decode(data)).split("\n")
                if len(rest) > LONGEST_LINE:
                    raise InputError(f"{path} has a line of more than {LONGEST_LINE:,} characters")
                yield [line.strip("\r\ufeff") for line in lines]
                grew_at, any_read = time.monotonic(), True
            elif pipe and ready and any_read:
                break
            elif not pipe and os.fstat(descriptor).st_size < os.lseek(descriptor, 0, os.SEEK_CUR):
                raise InputError(f"{path} was cut short while it was being followed")
            else:
                _wait(cancelled)
    finally:
        os.close(descriptor)
    if rest.strip():
        yield [rest.strip("\r\ufeff")]


def _wait(cancelled: Callable[[], bool]) -> None:
    if cancelled():
        raise Cancelled
    time.sleep(POLL_SECONDS)
