"""Following a run through its folder, which is all that a view ever reads."""

import contextlib
import json
from dataclasses import dataclass, field
from typing import Any

import psutil

from ldpnet.arrays import AgentName
from ldpnet.store.folder import RunFolder, read_json
from ldpnet.store.metrics import Metric, MetricsReader, Tail


@dataclass
class Update:
    """What is new: evaluated rounds, each with one row per agent, and log entries."""

    rounds: list[list[Metric]] = field(default_factory=list)
    log: list[dict[str, Any]] = field(default_factory=list)


class Follower:
    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.manifest = read_json(folder.manifest)
        self.names: list[AgentName] = [agent["id"] for agent in self.manifest["agents"]]
        self.unlimited: list[float] = [agent["delta_unlimited"] for agent in self.manifest["agents"]]
        self.summary: dict[str, Any] | None = None
        self._metrics = MetricsReader(folder.metrics, len(self.names))
        self._log = Tail(folder.log_file)
        self._pids: list[int] = [self.manifest["launcher_pid"]]
        self._last_birth = self.manifest["started"]

    def poll(self) -> Update:
        # The summary comes last, so once it is seen nothing that follows can be missed.
        if self.folder.summary.exists():
            self.summary = read_json(self.folder.summary)
        update = Update(self._metrics.read())
        for line in self._log.lines():
            with contextlib.suppress(ValueError):
                entry = json.loads(line)
                if not isinstance(entry, dict) or not entry.keys() >= {"time", "level", "message"}:
                    continue
                if entry.get("event") == "resumed":  # What came before is another run's story.
                    update.log.clear()
                update.log.append(entry)
                if "supervisor_pid" in entry:
                    self._pids.append(entry["supervisor_pid"])
                    self._last_birth = entry["time"]
        return update

    def is_abandoned(self) -> bool:
        """Whether the run's processes are gone without having left a summary."""
        for pid in self._pids:
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(pid)
                # A process born later has merely been given the same number.
                if process.create_time() <= self._last_birth + 2 and process.status() != psutil.STATUS_ZOMBIE:
                    return False
        return not self.folder.summary.exists()
