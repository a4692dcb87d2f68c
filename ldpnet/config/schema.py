"""The top level of a config. Each section's options belong to the class that it names."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from annotated_types import Ge, Le

from ldpnet.agents.algorithm import Algorithm
from ldpnet.agents.mechanisms import Mechanism, Rounding
from ldpnet.agents.tracking import Tracking
from ldpnet.options import Fraction, Options, Positive, PositiveCount
from ldpnet.problems.datasets import DataSource
from ldpnet.problems.models import Model
from ldpnet.topology.graphs import GraphKind


@dataclass(frozen=True)
class TwoGraphs(Options):
    """`topology: {theta: ..., psi: ...}` gives each variable a graph of its own."""

    theta: GraphKind
    psi: GraphKind


@dataclass(frozen=True)
class MonitorOptions(Options):
    """Evaluate `every` so many rounds, or at about `evaluations` rounds. `history` keeps θ and ψ of each.

    The `wire` view sees only quantized values. With `average`, the model is the mean of θ over that last
    share of the run.
    """

    every: PositiveCount | None = None
    evaluations: Annotated[int, Ge(1), Le(10**6)] | None = None
    history: bool = False
    view: Literal["private", "wire"] = "private"
    average: Fraction = 0.0


@dataclass(frozen=True)
class RuntimeOptions(Options):
    """A process with no sign of life for `stall_timeout` seconds is stalled, and so is one whose single
    round computes for longer than `round_timeout` seconds."""

    engine: Literal["processes", "inline"] = "processes"
    transport: Literal["auto", "ipc", "tcp"] = "auto"
    start_method: Literal["auto", "fork", "spawn"] = "auto"
    stall_timeout: Annotated[float, Ge(1)] = 5.0
    round_timeout: Positive = 3600.0


@dataclass(frozen=True, kw_only=True)
class Config(Options):
    """The top level. `seed` fixes all randomness; `secure: true` keys the mechanism from the OS instead."""

    format: Literal[1] = 1
    seed: Annotated[int, Ge(0)] = 0
    secure: bool = False
    rounds: PositiveCount = 1000
    topology: GraphKind | TwoGraphs
    data: DataSource
    model: Model
    algorithm: Algorithm = field(default_factory=Tracking)
    mechanism: Mechanism = field(default_factory=Rounding)
    trace: Literal["full", "none"] = "full"
    monitor: MonitorOptions = field(default_factory=MonitorOptions)
    runtime: RuntimeOptions = field(default_factory=RuntimeOptions)
