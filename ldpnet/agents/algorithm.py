"""What the round protocol needs to know about an algorithm."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Literal

from annotated_types import Ge, Le

from ldpnet.agents.schedules import Offset
from ldpnet.arrays import Floats, Ints
from ldpnet.options import Options, Positive
from ldpnet.problems.gradients import GradientMode

State = dict[str, Floats]


@dataclass(frozen=True)
class Channel:
    """A variable of the state that travels along one of the two graphs.

    A `private` channel is as wide as θ and passes through the mechanism. Any other must not depend on
    data, is sent exactly, and falls silent after `rounds` rounds if that is set.
    """

    name: str
    graph: Literal["theta", "psi"]
    width: int
    private: bool = True
    rounds: int | None = None

    def is_open(self, t: int) -> bool:
        return self.rounds is None or t < self.rounds


@dataclass(frozen=True)
class Position:
    """What the agents of a stack know about their place in the network, one row each."""

    index: Ints
    agents: int
    r: Floats
    c: Floats

    @cached_property
    def kept(self) -> Floats:
        """1 - r: the share of its own θ that an agent keeps."""
        return 1 - self.r


@dataclass(slots=True)
class Round:
    """The inputs of one update.

    `sent` gives what the agents themselves released on a channel. `mixed` is, for each open channel, the
    weighted sum of what their in-neighbours released. `gain` is the κ that the launcher worked out.
    Call `gradient` once.
    """

    step: Floats
    gain: Floats
    sent: Callable[[str], Floats]
    mixed: State
    gradient: Callable[[Floats], Floats]


@dataclass(frozen=True)
class StepOptions(Options):
    """λ_t. Without `initial`, the largest value is taken that the network is predicted to bear."""

    initial: Positive | None = None
    decay: Annotated[float, Ge(0), Le(4)] = 0.0
    offset: Offset = 1.0


@dataclass(frozen=True, kw_only=True)
class Algorithm(Options):
    """An update rule on arrays whose first axis is the agent. The state must hold `theta`.

    `gradient` is over the `history` of all records so far, or over this round's `batch`. It is taken at the
    agent's `own` θ or at its `broadcast`. `eigenvector` chooses the gain that offsets an unbalanced graph.
    `allow_unstable` runs a config that is predicted to explode.
    """

    step: StepOptions = field(default_factory=lambda: StepOptions(None, 0.7, 1000.0))
    gradient: GradientMode = "history"
    gradient_at: Literal["own", "broadcast"] = "own"
    eigenvector: Literal["online", "exact", "none"] = "none"
    allow_unstable: bool = False

    def channels(self, dimension: int, agents: int, gain_rounds: int) -> tuple[Channel, ...]:
        """The channels, given that the gain changes for `gain_rounds` rounds."""
        raise NotImplementedError

    def start(self, theta: Floats, position: Position) -> State:
        raise NotImplementedError

    def update(self, state: State, position: Position, inputs: Round) -> tuple[State, Floats]:
        """The next state, and the gain that was applied."""
        raise NotImplementedError
