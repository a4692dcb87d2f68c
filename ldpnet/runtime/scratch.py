"""Temporary folders that do not outlast a kill for long: the next one that is made sweeps the dead away.

ldpnet-XXXXXXXX/        only this user can enter
    held-on-HOST        locked for as long as its maker lives
    in/                 what the maker is given
"""

import contextlib
import os
import shutil
import socket
import stat
import sys
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import IO

PREFIX = "ldpnet-"
_markers: weakref.WeakSet[IO[bytes]] = weakref.WeakSet()


def _let_go() -> None:
    """A forked child would otherwise keep the folders of a dead maker from being swept."""
    for marker in _markers:
        marker.close()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_let_go)


@contextlib.contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """An empty private folder, in `parent` or the system's place for them."""
    sweep_scratch(parent)
    folder = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent), "in")
    try:
        with _marker(folder.parent).open("wb", buffering=0) as marker:
            _markers.add(marker)
            with contextlib.suppress(OSError):  # Where there are no locks it stays empty, and is never swept.
                _lock(marker)
                marker.write(b"locked")
            folder.mkdir(mode=0o700)
            yield folder
    finally:
        _remove(folder)


def _remove(folder: Path) -> None:
    """The marker goes last, so that a later sweep takes what a kill or a late writer leaves."""
    shutil.rmtree(folder, ignore_errors=True)
    if not os.path.lexists(folder):
        shutil.rmtree(folder.parent, ignore_errors=True)


def sweep_scratch(parent: Path | None = None) -> None:
    """Remove this user's scratch folders whose makers are dead, and nothing that merely has such a name."""
    for home in Path(parent or tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with contextlib.suppress(OSError):
            if _is_ours(home) and _marker(home).stat().st_size:
                _take_over(_marker(home))
                _remove(home / "in")


def _marker(home: Path) -> Path:
    # On a shared file system, another host's lock may not show.
    return home / f"held-on-{socket.gethostname()}"


def _is_ours(home: Path) -> bool:
    status = home.lstat()
    return stat.S_ISDIR(status.st_mode) and (sys.platform == "win32" or status.st_uid == os.getuid())


def _lock(marker: IO[bytes]) -> None:
    """On Windows, having it open is the lock."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _take_over(marker: Path) -> None:
    """Raises OSError if it is still held."""
    if sys.platform == "win32":
        marker.unlink()
    else:
        with marker.open("r+b") as file:
            _lock(file)
