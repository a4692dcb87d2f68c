"""Environment variables for the processes that a library starts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def environment(changes: dict[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(changes)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
