"""What the launcher hands to an engine."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ldpnet.accounting.terms import Terms, Uncovered
from ldpnet.agents.plan import Plan
from ldpnet.arrays import AgentName
from ldpnet.records import Absent, Records
from ldpnet.runtime.telemetry import Evaluations
from ldpnet.store.folder import RunFolder
from ldpnet.transport.site import Site

Status = Literal["complete", "interrupted", "failed"]


@dataclass(frozen=True)
class AgentJob:
    """`trace_header` is None if no trace is kept. `saved` is its part of the checkpoint to start from.

    A `remote` agent cannot reach the folder, so it is told which frames its trace has after that checkpoint.
    """

    plan: Plan
    folder: RunFolder
    trace_header: dict[str, Any] | None
    evaluations: Evaluations
    checkpoint_every: int
    faulty: bool = False
    restartable: bool = False
    saved: dict[str, Any] | None = None
    remote: bool = False
    sent_before: Sequence[list[bytes]] = ()


@dataclass(frozen=True)
class Job:
    """The whole run, which is also all that the monitor needs. `facts` go into the summary as they are,
    and `blueprint` into the exported model. `events` are logged as their rounds pass. `released_before` is
    how far each agent may have come before this run was resumed."""

    agents: list[AgentJob]
    terms: list[Terms | Uncovered]
    test: Records | None
    facts: dict[str, Any]
    forecasts: list[dict[str, Any]]
    blueprint: dict[str, Any]
    events: list[tuple[int, str]]
    released_before: list[int]
    solves: bool
    heterogeneity: bool
    target_gap: float | None
    uncovered: bool
    exposed_before: list[int] = field(default_factory=list)

    @property
    def plans(self) -> list[Plan]:
        return [agent.plan for agent in self.agents]

    def for_monitor(self) -> "Job":
        """Without the training records, if it has no optimum to solve for."""
        if self.solves or not isinstance(self.plans[0].shard, Records):
            return self
        return replace(
            self,
            agents=[replace(a, plan=replace(a.plan, shard=Absent(None), personal=None)) for a in self.agents],
        )

    @property
    def first_round(self) -> int:
        return int(self.agents[0].saved["round"]) if self.agents[0].saved else 0

    @property
    def folder(self) -> RunFolder:
        return self.agents[0].folder


@dataclass(frozen=True)
class Cluster:
    """A Ray cluster to place the agents on. Without an `address`, one is started on this machine."""

    address: str | None
    curve: str


@dataclass(frozen=True)
class Commission:
    """What the supervisor reads. Jobs stay pickled there, so that it loads none of the user's code."""

    pickled_job: bytes
    pickled_agents: list[bytes]
    names: list[AgentName]
    receivers: list[list[int]]
    rounds: int
    folder: RunFolder
    site: Site
    cluster: Cluster | None
    import_path: list[str]
    launcher_pid: int
    start_method: str
    stall_timeout: float
    round_timeout: float
    restartable: bool


@dataclass(frozen=True)
class Ending:
    """How a run ended. If an agent is to blame, `culprit` is its index and `verb` what happened to it.

    Without a `round`, it is the last one that the culprit released. The `exposed` agents failed in a way
    that a record may have caused.
    """

    status: Status
    cause: str | None = None
    culprit: int | None = None
    round: int | None = None
    verb: str = "failed"
    exposed: list[int] = field(default_factory=list)
    pids: list[int] = field(default_factory=list)
    restarted: list[int] = field(default_factory=list)
