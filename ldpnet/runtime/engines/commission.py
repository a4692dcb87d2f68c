"""What the launcher hands to the supervisor."""

from dataclasses import dataclass
from pathlib import Path

from ldpnet.arrays import AgentName
from ldpnet.store.folder import RunFolder
from ldpnet.transport.site import Site

# The supervisor's exit status if the last line that it printed says why there is no summary.
EXPLAINED = 3
REMOTE_SLACK = 4.0


@dataclass(frozen=True)
class Cluster:
    """A Ray cluster to place the agents on. Without an `address`, one is started on this machine."""

    address: str | None
    curve: str


@dataclass(frozen=True, kw_only=True)
class Commission:
    """The session and each agent's start stay pickled, so the supervisor loads none of the user's code."""

    pickled_session: bytes
    pickled_starts: list[bytes]
    names: list[AgentName]
    receivers: list[list[int]]
    rounds: int
    folder: RunFolder
    site: Site
    ipc_parent: Path | None
    cluster: Cluster | None
    import_path: list[str]
    python_path: str
    launcher_pid: int
    start_method: str
    stall_timeout: float
    round_timeout: float
    restartable: bool

    @property
    def slack(self) -> float:
        """What every wait is multiplied by. Many processes on few cores take their turns slowly, and their
        heartbeats would crowd the work out."""
        return max(1.0, len(self.names) / 200, REMOTE_SLACK if self.cluster else 0)
