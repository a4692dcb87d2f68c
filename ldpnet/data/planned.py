"""Planning from counts and bounds, with no data at hand."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from annotated_types import Ge, Le

from ldpnet import limits
from ldpnet.arrays import AgentName
from ldpnet.assumptions import ABOUT_DATA, Assumption
from ldpnet.data.datasets import BoundedSource, Problem
from ldpnet.models.base import Model
from ldpnet.options import PerAgent, PositiveCount, per_agent
from ldpnet.randomness import Key
from ldpnet.records import Absent


@dataclass(frozen=True, kw_only=True)
class Planned(BoundedSource):
    """How many `records` each agent has, or `endless`. Enough for `check` and `audit`, not for `run`."""

    records: PerAgent[PositiveCount] | Literal["endless"]
    features: PositiveCount
    classes: Annotated[int, Ge(1), Le(limits.CLASSES.most)] = 2

    keeps: ClassVar[frozenset[Assumption]] = ABOUT_DATA

    def load(self, model: Model, agents: list[AgentName], key: Key) -> Problem:
        sizes = per_agent(None if self.records == "endless" else self.records, agents, "data.records")
        return Problem(
            [Absent(size) for size in sizes], None, self.bounds(self.features), list(range(self.classes))
        )
