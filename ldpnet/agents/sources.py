"""Where a group's gradients come from. This is the only code of the round that sees a record."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from ldpnet.agents.plan import AgentPlan
from ldpnet.arrays import Flags, Floats, Ints
from ldpnet.data.gradients import LocalGradient
from ldpnet.data.sensor import Sensor
from ldpnet.errors import AgentError, InputError, StreamEnded

# Stacking copies the shards, and pays only where each is small.
STACKED_NUMBERS = 50_000_000
# A gradient reads its records twice, so they should fit the cache.
NUMBERS_IN_A_STACK = 100_000


class Sources:
    """Each agent's gradient, one agent at a time. Subclasses do the same sums for all at once."""

    def __init__(self, plans: Sequence[AgentPlan]) -> None:
        self._plans = plans
        self._each: dict[int, LocalGradient] = {}

    def __call__(self, points: Floats, t: int, idle: Flags | None, l2: float) -> Floats:
        """A new array. The `idle` agents leave their records alone, and their rows may hold anything."""
        gradients = np.zeros(points.shape)
        for row in self._busy(idle):
            try:
                gradients[row] = self._own(row)(points[row], t, l2)
            except Exception as error:
                raise self._failure(row, t, error) from error
        return gradients

    def read(self, row: int, t: int) -> bool:
        """Take in an agent's records up to this round. True if its gradient has any."""
        with self._blaming(row, t):
            return self._own(row).records(t) is not None

    def have_records(self, t: int, idle: Flags | None) -> Flags:
        """[agent, 1]. It follows from the stream, and so is public."""
        flags = np.zeros((len(self._plans), 1), bool)
        for row in self._busy(idle):
            flags[row] = self.read(row, t)
        return flags

    def losses(self, points: Floats, t: int) -> Floats:
        losses = np.zeros((len(points), 1))
        for row, plan in enumerate(self._plans):
            with self._blaming(row, t):
                if weighted := self._own(row).records(t):
                    losses[row] = plan.model.losses(points[[row]], weighted[0]) @ weighted[1]
                    losses[row] += plan.model.l2 / 2 * points[row] @ points[row]
        return losses

    def _busy(self, idle: Flags | None) -> Sequence[int]:
        return range(len(self._plans)) if idle is None else np.flatnonzero(~idle).tolist()

    def _own(self, row: int) -> LocalGradient:
        if row not in self._each:
            plan = self._plans[row]
            combine = plan.mechanism.combiner(plan)
            self._each[row] = LocalGradient(
                plan.model, plan.shard, plan.arrivals, plan.algorithm.gradient, combine
            )
        return self._each[row]

    @contextmanager
    def _blaming(self, row: int, t: int) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise self._failure(row, t, error) from error

    def _failure(self, row: int, t: int, error: Exception) -> AgentError:
        index = self._plans[row].index
        if isinstance(error, StreamEnded):
            return AgentError(index, t, str(error), mishap="stream_ended")
        if isinstance(error, InputError):
            return AgentError(index, t, str(error), revealing=True)
        return AgentError(index, t, f"its gradient raised {type(error).__name__}: {error}", revealing=True)


class _WholeShards(Sources):
    """Shards that are there from the start, stacked by their size."""

    def __init__(
        self, plans: Sequence[AgentPlan], stacks: list[tuple[Ints, Callable[[Floats], Floats]]]
    ) -> None:
        super().__init__(plans)
        self._stacks = stacks
        self._gradients = stacks[0][1] if len(stacks) == 1 else self._stack_by_stack

    def _stack_by_stack(self, points: Floats) -> Floats:
        gradients = np.empty_like(points)
        for rows, gradient in self._stacks:
            gradients[rows] = gradient(points[rows])
        return gradients

    def __call__(self, points: Floats, t: int, idle: Flags | None, l2: float) -> Floats:
        gradients = self._gradients(points)
        if l2:
            gradients += l2 * points
        return gradients


class _SensorMeans(Sources):
    """The mean model's gradient is θ less the running mean of the readings."""

    def __init__(self, plans: Sequence[AgentPlan], sensors: Sequence[Sensor]) -> None:
        super().__init__(plans)
        self._sums = [sensor.block_sums(plan.arrivals) for sensor, plan in zip(sensors, plans, strict=True)]
        self._total = np.zeros((len(plans), len(plans[0].start)))
        self._means = self._total[None]
        self._next = 0

    def _read_block(self) -> None:
        totals = np.stack([next(sums) for sums in self._sums], axis=1)
        totals[0] += self._total
        totals.cumsum(axis=0, out=totals)
        arrivals, rounds = self._plans[0].arrivals, self._next + 1 + np.arange(len(totals))
        received = arrivals.initial + arrivals.per_round * rounds
        self._total, self._means = totals[-1], totals / received[:, None, None]
        self._next += len(totals)

    def __call__(self, points: Floats, t: int, idle: Flags | None, l2: float) -> Floats:
        while t >= self._next:
            self._read_block()
        gradients: Floats = points - self._means[t - self._next]
        return gradients + l2 * points if l2 else gradients


def sources_of(plans: Sequence[AgentPlan]) -> Sources:
    first, model = plans[0], plans[0].model
    plain = model.in_closed_form and first.mechanism.combiner(first) is None
    if not plain or first.algorithm.gradient != "history" or first.arrivals.mode != "once":
        return Sources(plans)
    sensors = [plan.shard for plan in plans if isinstance(plan.shard, Sensor)]
    if len(sensors) == len(plans) and model.is_linear_in_records and first.arrivals.per_round:
        return _SensorMeans(plans, sensors)
    return _whole_shards(plans) or Sources(plans)


def _whole_shards(plans: Sequence[AgentPlan]) -> Sources | None:
    shards = [held for plan in plans if (held := plan.shard.held) and plan.arrivals.received(1) == len(held)]
    if len(shards) < len(plans) or sum(shard.features.size for shard in shards) > STACKED_NUMBERS:
        return None
    sizes, stacks = np.array([len(shard) for shard in shards]), []
    for size in np.unique(sizes):
        alike = np.flatnonzero(sizes == size)
        room = max(1, NUMBERS_IN_A_STACK // shards[alike[0]].features.size)
        for rows in np.array_split(alike, -(-len(alike) // room)):
            if (gradient := plans[0].model.stacked_gradient([shards[row] for row in rows])) is None:
                return None
            stacks.append((rows, gradient))
    return _WholeShards(plans, stacks)
