"""What a round needs is worked out for a block of rounds at a time, which is far cheaper."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from ldpnet.accounting.ledger import Ledger
from ldpnet.accounting.timetable import Timetable
from ldpnet.agents.plan import AgentPlan
from ldpnet.arrays import Flags, Floats
from ldpnet.assumptions import is_built_in, stated

T = TypeVar("T")
SCHEDULED_NUMBERS = 1 << 16
STEP, GAIN, NOISE, GRID = range(4)


class ByRound(dict[int, T]):
    """`load(start, stop)` gives one entry for each round of a block of `length`. It holds one block."""

    def __init__(self, length: int, load: Callable[[int, int], Sequence[T]]) -> None:
        self._length = length
        self._load = load

    def __missing__(self, t: int) -> T:
        start = t - t % self._length
        self.clear()
        self.update(enumerate(self._load(start, start + self._length), start))
        return self[t]


class Schedules:
    """A group's steps, gains, noises and grids. Its ledgers are cut from the very tables that it used."""

    def __init__(self, plans: Sequence[AgentPlan]) -> None:
        self._plans = plans
        places: dict[Timetable, int] = {}
        self._places = np.array([places.setdefault(plan.timetable, len(places)) for plan in plans])
        self._timetables = list(places)
        self._length = max(16, min(1024, SCHEDULED_NUMBERS // len(plans)))
        self._blocks: dict[int, Floats] = {}
        self.steps_and_gains = ByRound(self._length, self._load_steps_and_gains)

    def _between(self, start: int, stop: int) -> Floats:
        """[round, STEP to GRID, timetable]."""
        first = start // self._length
        for block in range(first, max(first, (stop - 1) // self._length) + 1):
            if block not in self._blocks:
                span = block * self._length, (block + 1) * self._length
                self._blocks[block] = np.stack([own.values(*span) for own in self._timetables], axis=-1)
        tables = [self._blocks[b] for b in range(first, max(first, (stop - 1) // self._length) + 1)]
        table = tables[0] if len(tables) == 1 else np.concatenate(tables)
        return table[start - first * self._length : stop - first * self._length]

    def _by_agent(self, column: int, start: int, stop: int) -> Floats:
        return self._between(start, stop)[:, column].take(self._places, axis=1)[..., None]

    def _load_steps_and_gains(self, start: int, stop: int) -> list[tuple[Floats, Floats, Floats]]:
        """For each round: the step and the gain to hand over, and the gain that was planned."""
        algorithm = self._plans[0].algorithm
        steps, gains = (list(self._factors(column, start, stop)) for column in (STEP, GAIN))
        if is_built_in(algorithm, *algorithm.phases):
            return list(zip(steps, gains, gains, strict=True))
        # Code from outside may change the array that it is handed.
        return list(zip(steps, gains, self._by_agent(GAIN, start, stop), strict=True))

    def _factors(self, column: int, start: int, stop: int) -> Sequence[Floats] | Floats:
        table = self._by_agent(column, start, stop)
        if stated(self._plans[0].algorithm, "takes_scalars") and (table == table[:, :1]).all():
            return [table[t, 0, 0, ...] for t in range(len(table))]
        return table

    def noises(self, start: int, stop: int) -> Floats:
        """[round, agent, 1]."""
        return self._by_agent(NOISE, start, stop)

    def grids(self, start: int, stop: int) -> Floats:
        """[round, agent, 1]."""
        return self._by_agent(GRID, start, stop)

    def ledgers(self, start: int, stop: int, strayed: Flags) -> list[Ledger]:
        """Each agent's account of these rounds, after which they are let go. Alike agents share one."""
        used = self._between(start, stop)
        self._blocks = {b: table for b, table in self._blocks.items() if (b + 1) * self._length > stop}
        keys = [
            (place, plan.shard.ended_at, own)
            for place, plan, own in zip(self._places.tolist(), self._plans, strayed.tolist(), strict=True)
        ]
        ledgers = {}
        for place, ended_at, has_strayed in set(keys):
            ledger = self._timetables[place].ended_at(ended_at).ledger(start, used[..., place])
            ledgers[place, ended_at, has_strayed] = ledger.astray() if has_strayed else ledger
        return [ledgers[key] for key in keys]
