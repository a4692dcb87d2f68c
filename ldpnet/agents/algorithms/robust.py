"""Algorithms that withstand hostile agents."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from ldpnet.agents.algorithms.aggregation import Rule, aggregate, fewest_messages
from ldpnet.agents.algorithms.base import Algorithm, Position, Round, State
from ldpnet.arrays import Floats
from ldpnet.errors import SettingError
from ldpnet.options import Count, NonNegative, Positive, Shape

if TYPE_CHECKING:
    from ldpnet.topology.network import Network


def direction(differences: Floats, norm: str) -> Floats:
    """A subgradient of the norm at each vector along the last axis, and zero at zero."""
    if norm == "l1":
        return np.asarray(np.sign(differences))
    if norm == "l2":
        return np.asarray(
            differences / np.maximum(np.linalg.norm(differences, axis=-1, keepdims=True), 1e-300)
        )
    largest = np.abs(differences) == np.abs(differences).max(axis=-1, keepdims=True)
    return np.asarray(np.sign(differences) * largest / largest.sum(axis=-1, keepdims=True))


@dataclass(frozen=True, kw_only=True)
class DecentralizedRsa(Algorithm):
    """Peng, Li and Ling (arXiv 2005.06276). No message can pull harder than the `penalty` p.

    With D a subgradient of the `norm`:

        θ' = θ - λ (g(θ) + p Σ_j D(θ - Q(θ^j)))
    """

    penalty: Positive = 0.01
    norm: Literal["l1", "l2", "linf"] = "l1"

    bears_stale: ClassVar[bool] = True

    @property
    def hears_each(self) -> bool:
        return True

    def _own_pull(self, theta: Floats, position: Position, inputs: Round) -> Floats:
        return inputs.gradient(theta)

    def update(self, state: State, position: Position, inputs: Round) -> tuple[State, Floats]:
        theta = state["theta"]
        pulls = [
            direction(theta[..., [row], :] - heard, self.norm).sum(axis=-2)
            for row, heard in enumerate(inputs.each["theta"])
        ]
        slope = self._own_pull(theta, position, inputs) + self.penalty * np.stack(pulls, axis=-2)
        return {"theta": theta - inputs.step * slope}, inputs.gain


@dataclass(frozen=True, kw_only=True)
class Rsa(DecentralizedRsa):
    """Li, Xu, Chen, Giannakis and Ling (arXiv 1811.03761), on a star. The hub leaves its records aside: in
    place of a gradient it has `server_l2`·θ. Everyone uses the values of the round before."""

    server_l2: NonNegative = 0.01

    needs: ClassVar[Shape] = "star"

    def _own_pull(self, theta: Floats, position: Position, inputs: Round) -> Floats:
        return np.where(position.is_hub, self.server_l2 * theta, inputs.gradient(theta))


def refuse_too_few(rule: str, f: int, network: "Network", agents: list[int]) -> None:
    heard = np.diff(network.theta.indptr) + 1
    for agent in agents:
        if heard[agent] < (needed := fewest_messages(rule, f)):
            problem = (
                f"`{rule}` needs {needed} values to tolerate {f}, and "
                f"agent {network.names[agent]} has {heard[agent]}"
            )
            raise SettingError("algorithm.tolerate", problem)


@dataclass(frozen=True, kw_only=True)
class RobustSgd(Algorithm):
    """Decentralized SGD in which `aggregate` takes the place of the mean of an agent's own θ and its
    in-neighbours'. `trimmed_mean` and `krum` are told how many hostile ones to `tolerate`."""

    aggregate: Rule = "median"
    tolerate: Count = 1

    bears_stale: ClassVar[bool] = True

    @property
    def hears_each(self) -> bool:
        return True

    def check(self, network: "Network", rounds: int) -> None:
        refuse_too_few(self.aggregate, self.tolerate, network, list(range(network.size)))

    def update(self, state: State, position: Position, inputs: Round) -> tuple[State, Floats]:
        theta = state["theta"]
        centres = [
            aggregate(self.aggregate, np.concatenate([theta[..., [row], :], heard], axis=-2), self.tolerate)
            for row, heard in enumerate(inputs.each["theta"])
        ]
        return {"theta": np.stack(centres, axis=-2) - inputs.step * inputs.gradient(theta)}, inputs.gain
