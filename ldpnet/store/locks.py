"""Only one command writes a folder, and others can tell whether it is still at work."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ldpnet.errors import InputError

HEARTBEAT_SECONDS = 5


def _try_lock(descriptor: int, shared: bool = False) -> bool | None:
    """None on a file system without locks."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    except OSError:
        return None
    return True


@contextmanager
def holding(lock: Path, patience: float, refusal: str) -> Iterator[int]:
    """Gives a descriptor. The lock lasts until every process that was handed it has ended."""
    try:
        lock.parent.mkdir(mode=0o700, exist_ok=True)
        file = lock.open("ab")
    except OSError as error:
        raise InputError(f"cannot write to {lock.parent.parent}: {error.strerror}") from error
    with file:
        deadline = time.monotonic() + patience
        while _try_lock(file.fileno()) is False:
            if time.monotonic() >= deadline:
                raise InputError(refusal)
            time.sleep(0.05)
        yield file.fileno()


def is_held(lock: Path) -> bool | None:
    """None if that cannot be told."""
    try:
        with lock.open("rb") as file:
            free = _try_lock(file.fileno(), shared=True)
    except FileNotFoundError:
        return False
    except OSError:
        return None
    return None if free is None else not free


@contextmanager
def heartbeat(path: Path) -> Iterator[None]:
    """Touches the file now and then, as a lock may not show on another host."""
    done = threading.Event()

    def beat() -> None:
        while not done.wait(HEARTBEAT_SECONDS):
            with contextlib.suppress(OSError):
                os.utime(path)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        done.set()
