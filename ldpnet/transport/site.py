"""Where a run's sockets listen."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Site:
    """In `ipc_folder`, or else on TCP at `host`. With `keys`, the run's CURVE pair, only holders of it get
    in."""

    ipc_folder: Path | None = None
    host: str = "127.0.0.1"
    keys: tuple[bytes, bytes] | None = field(default=None, repr=False)
