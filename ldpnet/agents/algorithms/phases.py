"""Two algorithms in one run, the second from where the first ended. It wraps their updates."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ldpnet.agents.algorithms.base import Algorithm, Channel, Position, Round, State, StepOptions
from ldpnet.agents.algorithms.fedavg import FedAvg
from ldpnet.arrays import Floats
from ldpnet.errors import SettingError
from ldpnet.options import PositiveCount, Shape
from ldpnet.schedules import Chained, Schedule

if TYPE_CHECKING:
    from ldpnet.topology.network import Network

THEN = "then "
STRICTNESS: list[Shape] = ["none", "rooted", "connected", "balanced", "undirected", "star"]


@dataclass(frozen=True, kw_only=True)
class Phases(Algorithm):
    """One algorithm for `switch` rounds, and another after that. `gradient` holds for both.

    With `select`, on a star, one round in between keeps the better of the start and the first phase's result.
    The agents send their losses for that exactly, so there is no guarantee.
    """

    switch: PositiveCount
    select: bool = False

    @cached_property
    def phases(self) -> tuple[Algorithm, Algorithm]:
        raise NotImplementedError

    @property
    def shape(self) -> Shape:
        return "star" if self.select else max((part.shape for part in self.phases), key=STRICTNESS.index)

    @property
    def exchanges(self) -> int:
        return max(2 if self.select else 1, *(part.exchanges for part in self.phases))

    @property
    def gradient_calls(self) -> int:
        return max(part.gradient_calls for part in self.phases)

    @property
    def hears_each(self) -> bool:
        return any(part.hears_each for part in self.phases)

    @property
    def reveals_losses(self) -> bool:
        return self.select or any(part.reveals_losses for part in self.phases)

    @property
    def _second_starts(self) -> int:
        return self.switch + 1 if self.select else self.switch

    def check(self, network: "Network", rounds: int) -> None:
        if self._second_starts >= rounds:
            raise SettingError(
                "algorithm.switch", f"leaves none of the {rounds:,} rounds to the second phase"
            )
        for place, part in enumerate(self.phases):
            part.check_as_phase(first=place == 0)
            if part.steps() is None:
                raise SettingError("algorithm", "each phase needs a `step`")
            if part.gradient not in ("history", self.gradient):
                raise SettingError("algorithm.gradient", "holds for both phases, so set it here")
            if self.shape == "star" and part.shape in ("balanced", "undirected"):
                raise SettingError(
                    "algorithm", "one phase needs a star's weights, and the other balanced ones"
                )
            part.check(network, rounds)

    def check_as_phase(self, first: bool) -> None:
        raise SettingError("algorithm", "a phase cannot have phases of its own")

    def steps(self) -> Schedule | None:
        first, second = (part.steps() for part in self.phases)
        return Chained(first, second, self._second_starts, first.initial) if first and second else None

    def gains(self, network: "Network") -> list[Schedule]:
        pairs = zip(*(part.gains(network) for part in self.phases), strict=True)
        return [Chained(first, second, self._second_starts, first.initial) for first, second in pairs]

    def channels(self, dimension: int, agents: int, gain_rounds: int) -> tuple[Channel, ...]:
        first, second = (part.channels(dimension, agents, 0) for part in self.phases)
        during: dict[str, Any] = {"opens": self.switch, "rounds": self._second_starts}
        selection = (
            Channel("candidate", "theta", dimension, senders="hub", **during),
            Channel("advantage", "theta", 1, private=False, exchange=1, senders="leaves", **during),
        )
        return (
            *(replace(channel, rounds=self.switch) for channel in first),
            *(selection if self.select else ()),
            *(replace(channel, name=THEN + channel.name, opens=self._second_starts) for channel in second),
        )

    def _with_second(self, state: State, theta: Floats, position: Position) -> State:
        return state | {THEN + name: value for name, value in self.phases[1].start(theta, position).items()}

    def start(self, theta: Floats, position: Position) -> State:
        selection = {"origin": theta, "candidate": theta, "advantage": np.zeros_like(position.r)}
        return self._with_second(self.phases[0].start(theta, position) | selection, theta, position)

    def update(self, state: State, position: Position, inputs: Round) -> tuple[State, Floats]:
        if inputs.round >= self._second_starts:
            state, gain = self._advance(self.phases[1], THEN, state, position, inputs)
            return state | {"theta": state[THEN + "theta"]}, gain
        if inputs.round < self.switch:
            state, gain = self._advance(self.phases[0], "", state, position, inputs)
        else:
            state, gain = self._choose(state, position, inputs), inputs.gain
        if inputs.round >= self.switch - 1:
            state = self._with_second(state | {"candidate": state["theta"]}, state["theta"], position)
        return state, gain

    def _advance(
        self, part: Algorithm, prefix: str, state: State, position: Position, inputs: Round
    ) -> tuple[State, Floats]:
        if inputs.exchange >= part.exchanges:
            return state, inputs.gain
        own = replace(
            inputs,
            sent=lambda name: inputs.sent(prefix + name),
            mixed={name.removeprefix(prefix): value for name, value in inputs.mixed.items()},
            each={name.removeprefix(prefix): value for name, value in inputs.each.items()},
        )
        visible = {
            name.removeprefix(prefix): value for name, value in state.items() if name.startswith(prefix)
        }
        following, gain = part.update(visible, position, own)
        return state | {prefix + name: value for name, value in following.items()}, gain

    def _choose(self, state: State, position: Position, inputs: Round) -> State:
        """The hub sends its candidate, and the leaves answer by how much their loss is lower there."""
        if not inputs.exchange:
            theta = np.where(position.is_hub, state["theta"], inputs.mixed["candidate"] / position.r)
            return state | {"theta": theta, "advantage": inputs.loss(state["origin"]) - inputs.loss(theta)}
        worse = position.kept * state["advantage"] + inputs.mixed["advantage"] < 0
        return state | {"theta": np.where(position.is_hub & worse, state["origin"], state["theta"])}


@dataclass(frozen=True, kw_only=True)
class AnyPhases(Phases):
    """The algorithm `first`, and `then` another. Each has its own `step`."""

    first: Algorithm
    then: Algorithm

    @cached_property
    def phases(self) -> tuple[Algorithm, Algorithm]:
        return self.first, self.then


@dataclass(frozen=True, kw_only=True)
class FedChain(Phases):
    """Hou et al. (arXiv 2108.06869): `phases` of FedAvg with `local_steps` of size `local_step`, selection,
    and then one global step of size `step` a round."""

    local_steps: PositiveCount = 10
    local_step: StepOptions | None = None
    select: bool = True

    @cached_property
    def phases(self) -> tuple[Algorithm, Algorithm]:
        return FedAvg(step=self.local_step or self.step, local_steps=self.local_steps), FedAvg(step=self.step)
