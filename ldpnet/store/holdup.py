"""The agent that the others are waiting for. The file exists only while there is one."""

import contextlib
from dataclasses import dataclass
from typing import Literal

from ldpnet.errors import InputError
from ldpnet.store.files import FORMAT, read_json, write_json
from ldpnet.store.folder import RunFolder
from ldpnet.store.parsing import parse


@dataclass(frozen=True)
class Holdup:
    """The `agent` of that index is at work, or `silent`: it sends no heartbeats."""

    agent: int
    state: Literal["busy", "silent"]


def note_holdup(folder: RunFolder, holdup: Holdup | None) -> None:
    with contextlib.suppress(OSError):  # It is only for show, and must not end a run.
        if holdup:
            write_json(folder.holdup, {"format": FORMAT, **vars(holdup)})
        else:
            folder.holdup.unlink(missing_ok=True)


def read_holdup(folder: RunFolder) -> Holdup | None:
    if not folder.holdup.is_file():
        return None
    try:
        holdup = parse(Holdup, read_json(folder.holdup), folder.holdup)
    except InputError:  # It has just been removed.
        return None
    return holdup if 0 <= holdup.agent < folder.agents else None
