"""Decentralized methods to compare with. Below, λ is the step, g the gradient and Q the mechanism.

Of their sources, only CHOCO's code was read; the others follow the equations as they are commonly stated.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import numpy as np
from annotated_types import Gt, Le

from ldpnet.agents.aggregation import Rule, aggregate
from ldpnet.agents.algorithm import Algorithm, Broadcasting, Channel, Position, Round, State
from ldpnet.agents.robust import refuse_too_few
from ldpnet.arrays import Floats
from ldpnet.options import Count, Options, PositiveCount, Shape
from ldpnet.schedules import Decay, Offset, PowerLaw, Schedule

if TYPE_CHECKING:
    from ldpnet.topology.network import Network

Share = Annotated[float, Gt(0), Le(1)]


@dataclass(frozen=True, kw_only=True)
class Alone(Algorithm):
    """Each agent descends on its own records and sends nothing: θ' = θ - λ g(θ)."""

    needs: ClassVar[Shape] = "none"
    bears_stale: ClassVar[bool] = True

    def channels(self, dimension: int, agents: int, gain_rounds: int) -> tuple[Channel, ...]:
        return ()

    def update(self, state: State, position: Position, inputs: Round) -> tuple[State, Floats]:
        return {"theta": state["theta"] - inputs.step * inputs.gradient(state["theta"])}, inputs.gain


@dataclass(frozen=True, kw_only=True)
class DecentralizedSgd(Broadcasting):
    """On a balanced graph: θ' = θ + Σ_j R_ij (Q(θ^j) - θ) - λ g(θ)."""

    needs: ClassVar[Shape] = "balanced"

    def update(self, state: State, position: Position, inputs: Round) -> tuple[State, Floats]:
        theta = state["theta"]
        pull = inputs.mixed["theta"] - position.r * theta
        return {"theta": theta + inputs.gain * pull - self.descent(theta, inputs)}, inputs.gain


@dataclass(frozen=True)
class CouplingOptions(Options):
    """The weakening factor γ_t, a power law."""

    initial: Share = 1.0
    decay: Decay = 0.0
    offset: Offset = 1.0


@dataclass(frozen=True, kw_only=True)
class Weakening(DecentralizedSgd):
    """Wang and Nedić (arXiv 2202.01113), on an undirected graph. A fading `coupling` γ keeps noise out:

    θ' = θ + γ Σ_j R_ij (Q(θ^j) - θ) - λ g(θ)
    """

    coupling: CouplingOptions = field(default_factory=lambda: CouplingOptions(1.0, 0.9, 10.0))

    needs: ClassVar[Shape] = "undirected"

    def gains(self, network: "Network") -> list[Schedule]:
        return [PowerLaw(**vars(self.coupling))] * network.size


@dataclass(frozen=True, kw_only=True)
class PushPull(Algorithm):
    """Pu, Shi, Xu and Nedić (arXiv 1810.06653). y tracks the gradient, and u = θ - λ y is what is pulled:

        θ' = (1 - r) u + Σ_j R_ij Q(u^j)
        y' = y - c Q(y) + Σ_j C_ij Q(y^j) + g(θ') - g(θ)

    Round 0 only takes the first gradient. An agent gives away the Q(y) that it sent, so Σ y is kept.
    """

    needs: ClassVar[Shape] = "rooted"

    def channels(self, dimension: int, agents: int, gain_rounds: int) -> tuple[Channel, ...]:
        return Channel("u", "theta", dimension), Channel("y", "psi", dimension)

    def start(self, theta: Floats, position: Position) -> State:
        return {"theta": theta, "u": theta, "y": np.zeros_like(theta), "gradient": np.zeros_like(theta)}

    def update(self, state: State, position: Position, inputs: Round) -> tuple[State, Floats]:
        theta = position.kept * state["u"] + inputs.mixed["u"]
        gradient = inputs.gradient(theta)
        y = state["y"] - position.c * inputs.sent("y") + inputs.mixed["y"] + gradient - state["gradient"]
        return {"theta": theta, "u": theta - inputs.step * y, "y": y, "gradient": gradient}, inputs.gain


@dataclass(frozen=True, kw_only=True)
class PushSum(Algorithm):
    """Stochastic gradient push (Assran et al., arXiv 1811.10792). The weight w carries no data:

    w' = (1 - c) w + Σ_j C_ij w^j
    v  = x - c Q(x) + Σ_j C_ij Q(x^j),    θ' = v/w',    x' = v - λ g(θ')
    """

    def channels(self, dimension: int, agents: int, gain_rounds: int) -> tuple[Channel, ...]:
        return Channel("x", "psi", dimension), Channel("w", "psi", 1, private=False)

    def start(self, theta: Floats, position: Position) -> State:
        return {"theta": theta, "x": theta, "w": np.ones_like(position.c)}

    def update(self, state: State, position: Position, inputs: Round) -> tuple[State, Floats]:
        weight = (1 - position.c) * state["w"] + inputs.mixed["w"]
        mass = state["x"] - position.c * inputs.sent("x") + inputs.mixed["x"]
        theta = mass / weight
        return {"theta": theta, "x": mass - inputs.step * inputs.gradient(theta), "w": weight}, inputs.gain


@dataclass(frozen=True, kw_only=True)
class Choco(Algorithm):
    """CHOCO-SGD (Koloskova, Stich and Jaggi, arXiv 1902.00340), on an undirected graph.

    Neighbours keep a copy h of each θ, and only its change is compressed. With γ = `consensus_step`:

        h' = h + Q(θ - h),    θ' = θ - λ g(θ) + γ Σ_j R_ij (h'^j - h')
    """

    consensus_step: Share = 0.3

    needs: ClassVar[Shape] = "undirected"

    def channels(self, dimension: int, agents: int, gain_rounds: int) -> tuple[Channel, ...]:
        return (Channel("change", "theta", dimension),)

    def start(self, theta: Floats, position: Position) -> State:
        return {"theta": theta, "copy": theta, "heard": position.r * theta, "change": np.zeros_like(theta)}

    def update(self, state: State, position: Position, inputs: Round) -> tuple[State, Floats]:
        copy, heard = state["copy"] + inputs.sent("change"), state["heard"] + inputs.mixed["change"]
        theta = state["theta"] - inputs.step * inputs.gradient(state["theta"])
        theta += self.consensus_step * (heard - position.r * copy)
        return {"theta": theta, "copy": copy, "heard": heard, "change": theta - copy}, inputs.gain


@dataclass(frozen=True, kw_only=True)
class FedAvg(Algorithm):
    """Federated averaging on a star, whose hub also trains on its own records.

    In a round's first exchange the hub sends θ, and everyone takes `local_steps` steps from it. In the
    second the leaves send their change and the hub averages. A leaf's θ is the last one it was sent.
    `aggregate` can replace the mean by a robust rule, as in `robust_sgd`.
    """

    local_steps: PositiveCount = 1
    aggregate: Literal["mean"] | Rule = "mean"
    tolerate: Count = 1

    needs: ClassVar[Shape] = "star"

    @property
    def exchanges(self) -> int:
        return 2

    @property
    def gradient_calls(self) -> int:
        return self.local_steps

    @property
    def hears_each(self) -> bool:
        return self.aggregate != "mean"

    def check(self, network: "Network", rounds: int) -> None:
        refuse_too_few(self.aggregate, self.tolerate, network, [network.hub or 0])

    def channels(self, dimension: int, agents: int, gain_rounds: int) -> tuple[Channel, ...]:
        return (
            Channel("theta", "theta", dimension, senders="hub"),
            Channel("change", "theta", dimension, exchange=1, senders="leaves"),
        )

    def start(self, theta: Floats, position: Position) -> State:
        return {"theta": theta, "change": np.zeros_like(theta)}

    def update(self, state: State, position: Position, inputs: Round) -> tuple[State, Floats]:
        theta = state["theta"]
        if inputs.exchange:
            mean = position.kept * state["change"] + inputs.mixed["change"]
            for row in np.flatnonzero(position.is_hub).tolist() if self.hears_each else ():
                changes = np.concatenate(
                    [state["change"][..., [row], :], inputs.each["change"][row]], axis=-2
                )
                mean[..., row, :] = aggregate(self.aggregate, changes, self.tolerate)
            return state | {"theta": np.where(position.is_hub, theta + mean, theta)}, inputs.gain
        theta = local = np.where(position.is_hub, theta, inputs.mixed["theta"] / position.r)
        for _ in range(self.local_steps):
            local = local - inputs.step * inputs.gradient(local)
        return {"theta": theta, "change": local - theta}, inputs.gain
