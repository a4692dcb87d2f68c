"""Gradient tracking on a directed graph, with quantized messages.

This is our reconstruction of the method of Zhang, Kui, Ma and Wu (arXiv 2605.29845) from its abstract
and a description. The `batch` gradient, `broadcast`, and the `exact` and `none` gains are our additions.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ldpnet.agents.algorithm import Broadcasting, Channel, Position, Round, State
from ldpnet.arrays import Floats
from ldpnet.options import Shape
from ldpnet.schedules import Schedule, Tabulated
from ldpnet.topology.gains import GainKind, gain_table

if TYPE_CHECKING:
    from ldpnet.topology.network import Network


@dataclass(frozen=True, kw_only=True)
class Tracking(Broadcasting):
    """With λ = `step`, κ = `gain`, and each sum = `mixed`:

        ψ' = (1 - c) ψ + Σ_j C_ij Q(ψ^j) + λ ∇f(θ)
        θ' = (1 - r) θ + Σ_j R_ij Q(θ^j) - κ (ψ' - ψ)
        z' = (1 - r) z + Σ_j R_ij z^j                    and κ = 1/(m z[i]), under `online` only

    The agent's own θ and ψ enter unquantized: the privacy bound depends on that. With
    `gradient_at: broadcast` the gradient is taken at the Q(θ) just sent, which is public. `eigenvector`
    chooses the gain κ that offsets an unbalanced graph.

    >>> position = Position(np.array([0]), 2, r=np.array([[0.5]]), c=np.array([[0.5]]))
    >>> silence = {"theta": np.zeros((1, 1)), "psi": np.zeros((1, 1))}
    >>> inputs = Round(np.array([[0.1]]), np.array([[1.0]]), silence.get, silence, lambda theta: theta - 4)
    >>> Tracking().update(Tracking().start(np.zeros((1, 1)), position), position, inputs)[0]
    {'theta': array([[0.4]]), 'psi': array([[-0.4]])}
    """

    eigenvector: GainKind = "none"

    needs: ClassVar[Shape] = "rooted"

    def gains(self, network: "Network") -> list[Schedule]:
        if self.eigenvector == "none":
            return [Tabulated(np.ones(1))] * network.size
        return [Tabulated(column) for column in gain_table(network, self.eigenvector).T]

    def channels(self, dimension: int, agents: int, gain_rounds: int) -> tuple[Channel, ...]:
        channels = (Channel("theta", "theta", dimension), Channel("psi", "psi", dimension))
        if self.eigenvector != "online":
            return channels
        return (*channels, Channel("z", "theta", agents, private=False, rounds=gain_rounds))

    def start(self, theta: Floats, position: Position) -> State:
        state = {"theta": theta, "psi": np.zeros_like(theta)}
        if self.eigenvector == "online":
            state["z"] = (np.arange(position.agents) == position.index[:, None]).astype(float)
        return state

    def update(self, state: State, position: Position, inputs: Round) -> tuple[State, Floats]:
        theta, psi, gain = state["theta"], state["psi"], inputs.gain
        following = dict(state)
        if "z" in inputs.mixed:
            own = np.take_along_axis(state["z"], position.index[:, None], axis=1)
            gain = np.divide(1, position.agents * own, out=np.zeros_like(own), where=gain > 0)
            following["z"] = position.kept * state["z"] + inputs.mixed["z"]
        change = inputs.mixed["psi"] - position.c * psi + self.descent(theta, inputs)
        following["psi"] = psi + change
        following["theta"] = position.kept * theta + inputs.mixed["theta"] - gain * change
        return following, gain
