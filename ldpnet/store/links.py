"""A folder from someone else may hold links, through which a write would land outside it."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from ldpnet.errors import InputError
from ldpnet.store.files import replacing


def _entries(path: Path) -> Iterator[Path]:
    """Each before what is in it, so that the caller can stop at a link."""
    yield path
    if path.is_dir():
        for inner in list(path.iterdir()):
            yield from _entries(inner)


def refuse_links(*paths: Path) -> None:
    """Of these files and folders, and all that is in them."""
    for path in paths:
        for entry in _entries(path):
            # Resolving also finds the junctions of Windows.
            if entry.is_symlink() or entry.resolve() != entry.parent.resolve() / entry.name:
                raise InputError(
                    f"{entry} is a link, and ldpnet writes through none; put a copy in its place"
                )
            if entry.exists() and not (entry.is_file() or entry.is_dir()):
                raise InputError(f"{entry} is not a regular file")


def unshare(*paths: Path) -> None:
    """Replace each file that has another hard link by a copy of its own."""
    for path in paths:
        for entry in _entries(path):
            if entry.is_file() and entry.stat().st_nlink > 1:
                with replacing(entry) as copy, entry.open("rb") as shared:
                    shutil.copyfileobj(shared, copy)
