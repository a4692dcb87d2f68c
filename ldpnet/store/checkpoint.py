"""private/checkpoint.records: every agent at one round. The monitor replaces it as a whole."""

from collections.abc import Sequence
from typing import Any

from ldpnet.errors import InputError
from ldpnet.store.folder import RunFolder, write_whole
from ldpnet.transport.records import MAGIC, RecordReader, record

FORMAT = 1


def write_checkpoint(folder: RunFolder, agents: Sequence[dict[str, Any]]) -> None:
    header = {"format": FORMAT, "agents": len(agents)}
    write_whole(folder.checkpoint, b"".join([MAGIC, record(header), *map(record, agents)]))


def read_checkpoint(folder: RunFolder) -> list[dict[str, Any]] | None:
    """None if there is no whole one; a run can always be repeated from its start."""
    if not folder.checkpoint.is_file():
        return None
    header, *agents = list(RecordReader(folder.checkpoint)) or [{"format": FORMAT, "agents": None}]
    if header.get("format") != FORMAT:
        raise InputError(
            f"{folder.checkpoint} has format {header.get('format')}; this ldpnet reads format {FORMAT}"
        )
    return agents if len(agents) == header["agents"] else None
