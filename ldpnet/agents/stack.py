"""Agents as rows of arrays. A process drives a stack of one, the inline engine a stack of all."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ldpnet.agents.algorithm import Position, Round, State
from ldpnet.agents.ledger import Ledger
from ldpnet.agents.mechanisms import Quantizer
from ldpnet.agents.plan import Plan
from ldpnet.arrays import Flags, Floats
from ldpnet.errors import AgentError, InputError, StreamEnded
from ldpnet.problems.gradients import LocalGradient
from ldpnet.randomness import rounds_per_block

# Beyond this a float has too few bits behind the point for rounding to be random at the stated odds.
LARGEST_INTEGER = 2.0**40
OVERFLOW = "overflow: {} is more than 2^40 grid steps from zero; lower the step or coarsen the grid"


@dataclass(slots=True)
class Release:
    """One channel in one round: whole numbers on `grid`, or exact floats if that is None.

    `peaks` holds each agent's largest magnitude among the whole numbers. Where `senders` is set, only
    those agents release anything; the rows of the others repeat their last release.
    """

    channel: int
    numbers: Floats
    grid: Floats | None = None
    peaks: Sequence[float] = ()
    senders: Flags | None = None

    def values(self) -> Floats:
        return self.numbers if self.grid is None else self.numbers * self.grid


class Stack:
    """Each round, call `release` and then `advance`.

    An audit passes its own `gradients`, and `runs`: the state then gains a first axis of independent runs.
    """

    def __init__(
        self,
        plans: Sequence[Plan],
        gradients: Sequence[Callable[[Floats], Floats]] | None = None,
        runs: int | None = None,
    ) -> None:
        first = plans[0]
        self.plans = plans
        self.round = 0
        self.channels = first.channels
        self.releases: dict[str, Release] = {}
        self._algorithm = first.algorithm
        self._quantizer = first.mechanism if isinstance(first.mechanism, Quantizer) else None
        self._runs = () if runs is None else (runs,)
        r, c = np.array([(plan.r, plan.c) for plan in plans]).T[:, :, None]
        self._position = Position(np.array([plan.index for plan in plans]), first.agents, r, c)
        theta = np.tile([plan.start for plan in plans], (*self._runs, 1, 1))
        self.state = self._algorithm.start(theta, self._position)
        self.last_gradient = np.zeros_like(theta)
        self._gradients = gradients or [
            LocalGradient(plan.model, plan.shard, plan.arrivals, plan.algorithm.gradient) for plan in plans
        ]
        self._private = [channel for channel in self.channels if channel.private]
        self._block_length = rounds_per_block((runs or 1) * sum(channel.width for channel in self._private))
        self._stops = np.array([math.inf if plan.stops_at is None else plan.stops_at for plan in plans])
        self._first_stop = float(self._stops.min())
        self._used: list[tuple[Floats, Floats, Floats, Floats]] = []

    def _table(self, column: Callable[[Plan], Floats]) -> Floats:
        return np.stack([column(plan) for plan in self.plans], axis=-1)[..., None]

    def _load_block(self) -> None:
        """Schedules and random draws for the next rounds, indexed by round, private channel and agent."""
        length, plans = self._block_length, self.plans
        span, block = (self.round, self.round + length), self.round // length
        self._steps = self._table(lambda plan: plan.step.values(*span))
        self._gains = self._table(lambda plan: plan.gain.values(*span))
        self._deviations = self._table(lambda plan: plan.deviations(*span))
        self._grids = self._table(lambda plan: np.column_stack([plan.grids(c, *span) for c in self._private]))
        vector = (*self._runs, len(plans[0].start))
        if self._quantizer:
            shape = length, self._quantizer.uniforms, len(self._private), *vector
            draws = np.stack(
                [plan.key.uniform(plan.index, "rounding", block, shape) for plan in plans], axis=-2
            )
            self._dither = self._quantizer.dither(draws.swapaxes(0, 1))
        if plans[0].noise:
            normals = [plan.key.normal(plan.index, "noise", block, (length, *vector)) for plan in plans]
            self._normals = np.stack(normals, axis=-2)

    def release(self) -> list[Release]:
        """This round's messages: one draw per channel, for all out-neighbours alike."""
        offset = self.round % self._block_length
        if offset == 0:
            self._load_block()
        state = self.state
        if self._quantizer:
            grids = self._grids[offset]
            scaled = np.array([state[channel.name] for channel in self._private])
            scaled /= grids[:, None] if self._runs else grids
            integers = self._quantizer.quantize(scaled, self._dither[offset])
            peaks = np.maximum.reduce(np.abs(integers), axis=(1, 3) if self._runs else 2).tolist()
        releases = {}
        position = 0
        for number, channel in enumerate(self.channels):
            if self._quantizer and channel.private:
                release = Release(number, integers[position], grids[position], peaks[position])
                if max(release.peaks) >= LARGEST_INTEGER:
                    self._fail(np.abs(release.numbers) >= LARGEST_INTEGER, OVERFLOW.format(channel.name))
                releases[channel.name] = release if self.round < self._first_stop else self._withheld(release)
                position += 1
            elif channel.is_open(self.round):
                releases[channel.name] = Release(number, state[channel.name])
        self.releases = releases
        return list(releases.values())

    def _withheld(self, release: Release) -> Release:
        """The release with the agents that have spent their budget left out."""
        assert release.grid is not None
        name, senders = self.channels[release.channel].name, self.round < self._stops
        last = self.releases.get(name) or Release(release.channel, self.state[name])
        numbers = np.where(senders[:, None], release.numbers, last.numbers)
        grid = np.where(senders[:, None], release.grid, 1.0 if last.grid is None else last.grid)
        return Release(release.channel, numbers, grid, release.peaks, senders)

    def advance(self, mixed: State) -> None:
        """Finish the round, given the weighted sum of the in-neighbours' values on each open channel."""
        offset = self.round % self._block_length
        inputs = Round(self._steps[offset], self._gains[offset], self.sent, mixed, self._gradient)
        state, gain = self._algorithm.update(self.state, self._position, inputs)
        theta = state["theta"]
        if not math.isfinite(np.vdot(theta, theta)) and not np.isfinite(theta).all():  # Quick test first.
            cause = "θ became NaN" if np.isnan(theta).any() else "overflow: θ became infinite"
            self._fail(~np.isfinite(theta), f"{cause}; check the gradient, or lower the step", revealing=True)
        self.state = state
        self._used.append((inputs.step, gain, self._deviations[offset], self._grids[offset]))
        self.round += 1

    def sent(self, channel: str) -> Floats:
        """What the agents last released on this channel; before round 0, its public start."""
        return self.releases[channel].values() if self.releases else self.state[channel]

    def _gradient(self, points: Floats) -> Floats:
        gradients = np.empty_like(points)
        for row, local in enumerate(self._gradients):
            try:
                gradients[..., row, :] = local(points[..., row, :])
            except InputError as error:
                revealing = not isinstance(error, StreamEnded)
                raise AgentError(self.plans[row].index, self.round, str(error), revealing) from error
            except Exception as error:
                cause = f"its gradient raised {type(error).__name__}: {error}"
                raise AgentError(self.plans[row].index, self.round, cause, revealing=True) from error
        if self.plans[0].noise:
            offset = self.round % self._block_length
            gradients += self._deviations[offset] * self._normals[offset]
        if self.round >= self._first_stop:  # Having spent its budget, an agent leaves its data alone.
            gradients[..., self.round >= self._stops, :] = 0
        self.last_gradient = gradients
        return gradients

    def _fail(self, bad: Flags, cause: str, revealing: bool = False) -> None:
        raise AgentError(self.plans[int(np.argwhere(bad)[0, -2])].index, self.round, cause, revealing)

    def take_ledgers(self) -> list[Ledger]:
        """Each agent's account of the rounds finished since the last call."""
        used, self._used = self._used, []
        shape = len(used), len(self.plans)
        steps, gains, deviations = (np.array([entry[i] for entry in used]).reshape(shape).T for i in range(3))
        grids = (
            np.array([entry[3] for entry in used]).reshape(len(used), len(self._private), len(self.plans)).T
        )
        names, start = [channel.name for channel in self._private], self.round - len(used)
        return [
            plan.ledger(
                start, steps[row], gains[row], deviations[row], dict(zip(names, grids[row], strict=True))
            )
            for row, plan in enumerate(self.plans)
        ]
