"""Values that change by round: the step λ_t and the grid d_t."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from ldpnet.arrays import AgentName, Floats
from ldpnet.options import Options, PerAgent, Positive, per_agent

Decay = Annotated[float, Ge(0), Le(4)]
Offset = Annotated[float, Ge(1)]


@dataclass(frozen=True)
class PowerLaw:
    """`initial` · (`offset`/(t + `offset`))^`decay`."""

    initial: float
    decay: float = 0.0
    offset: float = 1.0

    def values(self, start: int, stop: int) -> Floats:
        if not self.decay:
            return np.full(stop - start, float(self.initial))
        return self.initial * (self.offset / (np.arange(start, stop) + self.offset)) ** self.decay

    @property
    def constant_from(self) -> int | None:
        return None if self.decay else 0

    @property
    def largest(self) -> float:
        return self.initial


@dataclass(frozen=True, eq=False)
class Tabulated:
    """`initial` times a table of values. The last one holds for all later rounds."""

    table: Floats
    initial: float = 1.0

    def values(self, start: int, stop: int) -> Floats:
        return self.initial * self.table[np.minimum(np.arange(start, stop), len(self.table) - 1)]

    @property
    def constant_from(self) -> int:
        return len(self.table)

    @property
    def largest(self) -> float:
        return self.initial * float(self.table.max())

    @cached_property
    def _content(self) -> tuple[float, bytes]:
        return self.initial, hashlib.sha256(self.table.tobytes()).digest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tabulated) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)


@dataclass(frozen=True)
class Chained:
    """`first` until round `switch`, and from there `second`, counted from zero."""

    first: "Schedule"
    second: "Schedule"
    switch: int
    initial: float

    def values(self, start: int, stop: int) -> Floats:
        middle = min(max(start, self.switch), stop)
        later = self.second.values(middle - self.switch, stop - self.switch) if middle < stop else np.empty(0)
        return np.append(self.first.values(start, middle), later) * (self.initial / self.first.initial)

    @property
    def constant_from(self) -> int | None:
        settled = self.second.constant_from
        return None if settled is None else self.switch + settled

    @property
    def largest(self) -> float:
        return max(self.first.largest, self.second.largest) * self.initial / self.first.initial


Schedule = PowerLaw | Tabulated | Chained


@dataclass(frozen=True)
class ScheduleOptions(Options):
    """A power law whose `initial` and `decay` may differ by agent."""

    initial: PerAgent[Positive] = 1.0
    decay: PerAgent[Decay] = 0.0
    offset: Offset = 1.0

    def for_agents(self, names: list[AgentName], key: str, table: Floats | None = None) -> list[Schedule]:
        """Each agent's schedule. A `table` from a Python function takes the power law's place."""
        initials = per_agent(self.initial, names, f"{key}.initial")
        if table is not None:
            return [Tabulated(table, initial) for initial in initials]
        decays = per_agent(self.decay, names, f"{key}.decay")
        return [PowerLaw(*pair, self.offset) for pair in zip(initials, decays, strict=True)]
