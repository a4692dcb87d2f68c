"""Agents as rows of arrays. A process drives a stack of one, the inline engine a stack of all."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ldpnet.agents.algorithm import Position, Round, State
from ldpnet.agents.ledger import Ledger
from ldpnet.agents.mechanisms import Quantizer
from ldpnet.agents.plan import Plan
from ldpnet.arrays import Floats
from ldpnet.errors import AgentError
from ldpnet.problems.gradients import LocalGradient
from ldpnet.randomness import rounds_per_block

# Beyond this a float has too few bits behind the point for rounding to be random at the stated odds.
LARGEST_INTEGER = 2.0**40
OVERFLOW = "overflow: {} is more than 2^40 grid steps from zero; lower the step or coarsen the grid"


@dataclass(slots=True)
class Release:
    """One channel in one round: whole numbers on `grid`, or exact floats if that is None.

    `peaks` holds each agent's largest magnitude among the whole numbers.
    """

    channel: int
    numbers: Floats
    grid: Floats | None = None
    peaks: Sequence[float] = ()

    def values(self) -> Floats:
        return self.numbers if self.grid is None else self.numbers * self.grid


class Stack:
    """Each round, call `release` and then `advance`."""

    def __init__(self, plans: Sequence[Plan]) -> None:
        self.plans = plans
        self.round = 0
        self.channels = plans[0].channels
        self._algorithm = plans[0].algorithm
        self._quantizer = plans[0].mechanism if isinstance(plans[0].mechanism, Quantizer) else None
        r, c = np.array([(plan.r, plan.c) for plan in plans]).T[:, :, None]
        self._position = Position(np.array([plan.index for plan in plans]), plans[0].agents, r, c)
        self.state = self._algorithm.start(np.array([plan.start for plan in plans]), self._position)
        self._gradients = [LocalGradient(p.model, p.shard, p.arrivals, p.algorithm.gradient) for p in plans]
        self._private = [channel for channel in self.channels if channel.private]
        self._block_length = rounds_per_block(sum(channel.width for channel in self._private))
        self._releases: dict[str, Release] = {}
        self._used: list[tuple[Floats, Floats, Floats]] = []

    def _table(self, column: Callable[[Plan], Floats]) -> Floats:
        return np.stack([column(plan) for plan in self.plans], axis=-1)[..., None]

    def _load_block(self) -> None:
        """Schedules and random draws for the next rounds, indexed by round, private channel and agent."""
        span = self.round, self.round + self._block_length
        self._steps = self._table(lambda plan: plan.step.values(*span))
        self._gains = self._table(lambda plan: plan.gain.values(*span))
        self._grids = self._table(lambda plan: np.column_stack([plan.grids(c, *span) for c in self._private]))
        if self._quantizer:
            shape = self._block_length, self._quantizer.uniforms, len(self._private), self._private[0].width
            block = self.round // self._block_length
            draws = np.stack(
                [plan.key.uniform(plan.index, "rounding", block, shape) for plan in self.plans], axis=3
            )
            self._dither = self._quantizer.dither(draws.swapaxes(0, 1))

    def release(self) -> list[Release]:
        """This round's messages: one draw per channel, for all out-neighbours alike."""
        offset = self.round % self._block_length
        if offset == 0:
            self._load_block()
        state = self.state
        if self._quantizer:
            grids = self._grids[offset]
            scaled = np.array([state[channel.name] for channel in self._private]) / grids
            integers = self._quantizer.quantize(scaled, self._dither[offset])
            peaks = np.maximum.reduce(np.abs(integers), axis=2).tolist()
        self._releases = {}
        position = 0
        for number, channel in enumerate(self.channels):
            if self._quantizer and channel.private:
                if max(peaks[position]) >= LARGEST_INTEGER:
                    self._fail(np.abs(integers[position]) >= LARGEST_INTEGER, OVERFLOW.format(channel.name))
                self._releases[channel.name] = Release(
                    number, integers[position], grids[position], peaks[position]
                )
                position += 1
            elif channel.is_open(self.round):
                self._releases[channel.name] = Release(number, state[channel.name])
        return list(self._releases.values())

    def advance(self, mixed: State) -> None:
        """Finish the round, given the weighted sum of the in-neighbours' values on each open channel."""
        offset = self.round % self._block_length
        inputs = Round(self._steps[offset], self._gains[offset], self._sent, mixed, self._gradient)
        state, gain = self._algorithm.update(self.state, self._position, inputs)
        theta = state["theta"]
        if (
            not math.isfinite(np.vdot(theta, theta)) and not np.isfinite(theta).all()
        ):  # The first test is quicker.
            cause = "θ became NaN" if np.isnan(theta).any() else "overflow: θ became infinite"
            self._fail(~np.isfinite(theta), f"{cause}; check the gradient, or lower the step")
        self.state = state
        self._used.append((inputs.step, gain, self._grids[offset]))
        self.round += 1

    def _sent(self, channel: str) -> Floats:
        return self._releases[channel].values()

    def _gradient(self, points: Floats) -> Floats:
        gradients = np.empty_like(points)
        for row, local in enumerate(self._gradients):
            try:
                gradients[row] = local(points[row])
            except Exception as error:
                cause = f"its gradient raised {type(error).__name__}: {error}"
                raise AgentError(self.plans[row].index, self.round, cause) from error
        return gradients

    def _fail(self, bad: np.ndarray, cause: str) -> None:
        raise AgentError(self.plans[int(bad.any(axis=1).argmax())].index, self.round, cause)

    def take_ledgers(self) -> list[Ledger]:
        """Each agent's account of the rounds finished since the last call."""
        used, self._used = self._used, []
        shape = len(used), len(self.plans)
        steps, gains = (np.array([entry[i] for entry in used]).reshape(shape) for i in (0, 1))
        grids = np.array([entry[2] for entry in used]).reshape(len(used), len(self._private), len(self.plans))
        names, start = [channel.name for channel in self._private], self.round - len(used)
        return [
            plan.ledger(
                start, steps[:, row], gains[:, row], dict(zip(names, grids[:, :, row].T, strict=True))
            )
            for row, plan in enumerate(self.plans)
        ]
