"""Agents as rows of arrays. A process drives a stack of one, the inline engine a stack of all."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ldpnet.agents.algorithm import Channel, Position, Round, State
from ldpnet.agents.ledger import Ledger
from ldpnet.agents.mechanisms import Encoder
from ldpnet.agents.noise import Gaussian
from ldpnet.agents.plan import Plan
from ldpnet.agents.sources import GradientSource, gradient_source, together
from ldpnet.arrays import Flags, Floats
from ldpnet.data.followed import Feed
from ldpnet.data.gradients import LocalGradient
from ldpnet.errors import AgentError, InputError, StreamEnded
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
    """For each exchange of each round, call `release` and then `advance`. `tick` counts the exchanges.

    An audit passes its own `gradients`, and `runs`: the state then gains a first axis of independent runs.
    """

    def __init__(
        self,
        plans: Sequence[Plan],
        gradients: Sequence[GradientSource] | None = None,
        runs: int | None = None,
    ) -> None:
        first = plans[0]
        self.plans = plans
        self.round = self.exchange = self.tick = 0
        self.channels = first.channels
        self.releases: dict[str, Release] = {}
        self.gradients_used: list[Floats] = []
        self._algorithm = first.algorithm
        self._exchanges, self._calls = first.algorithm.exchanges, first.algorithm.gradient_calls
        self._private = [channel for channel in self.channels if channel.private]
        self._encoder = first.mechanism if isinstance(first.mechanism, Encoder) and self._private else None
        self._asks_more = first.algorithm.hears_each or first.algorithm.reveals_losses
        self._noisy = isinstance(first.mechanism, Gaussian)
        self._runs = () if runs is None else (runs,)
        r, c = np.array([(plan.r, plan.c) for plan in plans]).T[:, :, None]
        self._position = Position(np.array([plan.index for plan in plans]), first.agents, r, c, first.hub)
        hub = self._position.is_hub[:, 0]
        self._roles = {"all": None, "hub": hub, "leaves": ~hub}
        theta = np.tile([plan.start for plan in plans], (*self._runs, 1, 1))
        self.state = self._algorithm.start(theta, self._position)
        self._together = (
            together(plans) if gradients is None and all(plan.is_steady for plan in plans) else None
        )
        self._gradients = () if self._together else gradients or [gradient_source(plan) for plan in plans]
        numbers = max(len(self._private), self._calls) * len(first.start)
        self._block_length = rounds_per_block((runs or 1) * numbers)
        self._block = -1
        # Which channels are open changes only at these rounds.
        self._turns = sorted({t for c in self.channels for t in (c.opens, c.rounds) if t}, reverse=True)
        self._open = self._open_channels()
        self._stops = np.array([math.inf if plan.stops_at is None else plan.stops_at for plan in plans])
        self._first_stop = float(self._stops.min())
        self._wary = first.wary
        self._hostile = [(row, plan, plan.hostility) for row, plan in enumerate(plans) if plan.hostility]
        self._scales = np.repeat(first.layers.scales, first.layers.sizes) if first.layers else None
        self._irregular = any(plan.presence for plan in plans)
        self._active = np.ones(len(plans), bool)
        self.skipped = np.zeros(len(plans), np.int64)
        self._used: list[tuple[Floats, Floats, Floats, Floats, Flags]] = []

    def _open_channels(self) -> list[list[tuple[int, Channel, int | None]]]:
        """By exchange: each channel's number, and its place among those that are encoded."""
        places = {channel: place for place, channel in enumerate(self._private) if self._encoder}
        return [
            [(n, c, places.get(c)) for n, c in enumerate(self.channels) if c.is_open(self.round, exchange)]
            for exchange in range(self._exchanges)
        ]

    def _table(self, name: str, column: Callable[[Plan], Any]) -> Floats:
        """`column` is worked out once for all agents that have the same schedule `name`."""
        examples = {getattr(plan, name): plan for plan in self.plans}
        columns = {schedule: column(plan) for schedule, plan in examples.items()}
        return np.stack([columns[getattr(plan, name)] for plan in self.plans], axis=-1)[..., None]

    def _load_block(self, block: int) -> None:
        """Schedules and random draws for a block of rounds, indexed by round, private channel and agent."""
        length, plans = self._block_length, self.plans
        self._block, span = block, (block * length, (block + 1) * length)
        self._steps = self._table("step", lambda plan: plan.step.values(*span))
        self._gains = self._table("gain", lambda plan: plan.gain.values(*span))
        self._deviations = self._table("noise", lambda plan: plan.deviations(*span))
        self._grids = self._table(
            "grid", lambda p: np.reshape([p.grids(c, *span) for c in self._private], (-1, length)).T
        )
        if self._irregular:
            self._attendance = np.column_stack([plan.active(*span) for plan in plans])
        vector = (*self._runs, len(plans[0].start))
        if self._encoder:
            shape = length, self._encoder.uniforms, len(self._private), *vector
            draws = np.stack(
                [plan.key.uniform(plan.index, "rounding", block, shape) for plan in plans], axis=-2
            )
            self._dither = self._encoder.dither(draws.swapaxes(0, 1))
        if self._noisy:
            normals = [
                plan.key.normal(plan.index, "noise", block, (length, self._calls, *vector)) for plan in plans
            ]
            self._normals = np.stack(normals, axis=-2)

    def release(self) -> list[Release]:
        """This exchange's messages: one draw per channel, for all out-neighbours alike."""
        block, offset = divmod(self.round, self._block_length)
        if block != self._block:
            self._load_block(block)
        state = self._forged() if self._hostile else self.state
        if self._irregular:
            self._active = self._attendance[offset]
        if self._encoder:
            grids = self._grids[offset] if self._scales is None else self._grids[offset] * self._scales
            values = np.array([state[channel.name] for channel in self._private])
            if (
                self._wary
            ):  # Hostile neighbours must not be able to overflow an agent. A cut costs no privacy.
                limit = (
                    (grids[:, None] if self._runs else grids) * (LARGEST_INTEGER / 2)
                    if grids.any()
                    else np.inf
                )
                values = np.clip(values, -limit, limit)
            integers, grids = self._encoder.encode(
                values, grids[:, None] if self._runs else grids, self._dither[offset]
            )
            peaks = np.maximum.reduce(np.abs(integers), axis=(1, 3) if self._runs else 2).tolist()
        releases = []
        while self._turns and self._turns[-1] <= self.round:
            self._turns.pop()
            self._open = self._open_channels()
        for number, channel, position in self._open[self.exchange]:
            if position is not None:
                grid = grids[position, 0] if self._runs else grids[position]
                release = Release(number, integers[position], grid, peaks[position])
                if self._irregular or self.round >= self._first_stop:
                    release = self._withheld(release, self._active & (self.round < self._stops))
                if not max(release.peaks) < LARGEST_INTEGER:
                    self._fail(~(np.abs(release.numbers) < LARGEST_INTEGER), OVERFLOW.format(channel.name))
            else:
                release = Release(
                    number, state[channel.name], senders=self._active if self._irregular else None
                )
            if (role := self._roles[channel.senders]) is not None:
                release.senders = role if release.senders is None else role & release.senders
            self.releases[channel.name] = release
            releases.append(release)
        return releases

    def _forged(self) -> State:
        """The state as the hostile agents show it."""
        state = dict(self.state)
        for name in (channel.name for channel in self._private if channel.is_open(self.round, self.exchange)):
            state[name] = state[name].copy()
            for row, plan, hostility in self._hostile:
                state[name][..., row, :] = hostility.forge(
                    state[name][..., row, :], plan.key, plan.index, name, self.tick
                )
        return state

    def _losses(self, points: Floats) -> Floats:
        losses = np.zeros((len(points), 1))
        for row, (plan, source) in enumerate(zip(self.plans, self._gradients, strict=True)):
            if isinstance(source, LocalGradient) and (weighted := source.records(self.round)):
                losses[row] = plan.model.losses(points[[row]], weighted[0]) @ weighted[1]
                losses[row] += plan.model.l2 / 2 * points[row] @ points[row]
        return losses

    def _withheld(self, release: Release, senders: Flags) -> Release:
        """The release of only these agents."""
        assert release.grid is not None
        name = self.channels[release.channel].name
        last = self.releases.get(name) or Release(release.channel, self.state[name])
        numbers = np.where(senders[:, None], release.numbers, last.numbers)
        grid = np.where(senders[:, None], release.grid, 1.0 if last.grid is None else last.grid)
        return Release(release.channel, numbers, grid, np.where(senders, release.peaks, 0).tolist(), senders)

    def advance(self, mixed: State) -> None:
        """Finish the exchange, given the weighted sum of the in-neighbours' values on each open channel."""
        offset = self.round % self._block_length
        if not self.exchange:
            self.gradients_used = []
        step = self._steps[offset]
        inputs = Round(step, self._gains[offset], self.sent, mixed, self._gradient, self.round, self.exchange)
        if self._asks_more:
            inputs.each, inputs.loss = getattr(mixed, "each", {}), self._losses
        state, gain = self._algorithm.update(self.state, self._position, inputs)
        if self._irregular:  # An agent that skips a round stands still.
            state = {
                name: np.where(self._active[:, None], value, self.state[name])
                for name, value in state.items()
            }
            self.skipped += ~self._active * (not self.exchange)
        theta = state["theta"]
        if not math.isfinite(np.vdot(theta, theta)) and not np.isfinite(theta).all():  # Quick test first.
            cause = "θ became NaN" if np.isnan(theta).any() else "overflow: θ became infinite"
            self._fail(~np.isfinite(theta), f"{cause}; check the gradient, or lower the step", revealing=True)
        self.state = state
        self.tick += 1
        self.round, self.exchange = divmod(self.tick, self._exchanges)
        if not self.exchange:
            self._used.append((step, gain, self._deviations[offset], self._grids[offset], self._active))

    def sent(self, channel: str) -> Floats:
        """What the agents last released on this channel; before that, the variable itself."""
        return self.releases[channel].values() if channel in self.releases else self.state[channel]

    def _gradient(self, points: Floats) -> Floats:
        call = len(self.gradients_used)
        if call == self._calls:
            raise AgentError(
                self.plans[0].index, self.round, f"the algorithm declares {call} gradient_calls a round"
            )
        gradients = self._together(points, self.round) if self._together else np.empty_like(points)
        for row, source in enumerate(self._gradients):
            try:
                # Having spent its budget, an agent leaves its data alone.
                spent = self.round >= self._first_stop and self.round >= self._stops[row]
                # An absent agent still reads a followed stream, or it would miss that the stream has ended.
                away = (
                    self._irregular and not self._active[row] and not isinstance(self.plans[row].shard, Feed)
                )
                idle = spent or away
                gradients[..., row, :] = 0 if idle else source(points[..., row, :], self.round)
            except InputError as error:
                revealing = not isinstance(error, StreamEnded)
                raise AgentError(self.plans[row].index, self.round, str(error), revealing) from error
            except Exception as error:
                cause = f"its gradient raised {type(error).__name__}: {error}"
                raise AgentError(self.plans[row].index, self.round, cause, revealing=True) from error
        if self._wary:
            gradients[~np.isfinite(gradients)] = 0
        if self._noisy:
            offset = self.round % self._block_length
            noise = self._deviations[offset] * self._normals[offset, call]
            gradients += (
                noise if self.round < self._first_stop else noise * (self.round < self._stops)[:, None]
            )
        self.gradients_used.append(gradients)
        return gradients

    def _fail(self, bad: Flags, cause: str, revealing: bool = False) -> None:
        raise AgentError(self.plans[int(np.argwhere(bad)[0, -2])].index, self.round, cause, revealing)

    def save(self, row: int) -> dict[str, Any]:
        """One agent between two rounds. Draws and streams need no saving: they follow from the round."""
        return {
            "round": self.round,
            "skipped": self.skipped.item(row),
            "state": {name: value[row] for name, value in self.state.items()},
            "releases": {
                name: (r.channel, r.numbers[row], None if r.grid is None else r.grid[row])
                for name, r in self.releases.items()
            },
        }

    def restore(self, saved: Sequence[dict[str, Any]]) -> None:
        self.round = saved[0]["round"]
        self.tick = self.round * self._exchanges
        self.skipped = np.array([own["skipped"] for own in saved])
        self.state = {name: np.array([own["state"][name] for own in saved]) for name in saved[0]["state"]}
        for name in saved[0]["releases"]:
            channels, numbers, grids = zip(*(own["releases"][name] for own in saved), strict=True)
            self.releases[name] = Release(
                channels[0], np.array(numbers), None if grids[0] is None else np.array(grids)
            )

    def take_ledgers(self) -> list[Ledger]:
        """Each agent's account of the rounds finished since the last call."""
        used, self._used = self._used, []
        shape = len(used), len(self.plans)
        steps, gains, deviations, active = (
            np.array([entry[i] for entry in used]).reshape(shape).T for i in (0, 1, 2, 4)
        )
        grids = (
            np.array([entry[3] for entry in used]).reshape(len(used), len(self._private), len(self.plans)).T
        )
        names, start = [channel.name for channel in self._private], self.round - len(used)
        return [
            plan.ledger(
                start,
                steps[row],
                gains[row],
                deviations[row],
                dict(zip(names, grids[row], strict=True)),
                active[row].astype(bool),
            )
            for row, plan in enumerate(self.plans)
        ]
