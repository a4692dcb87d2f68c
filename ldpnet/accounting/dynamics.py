"""How a difference in one gradient reaches what an agent sends.

Two runs that saw the same messages differ by at most x = (P, Θ) in (ψ, θ), where

    x_{t+1} = A_t x_t + γ_t b_t

and γ_t bounds the step times the difference in the gradient. Below, λ is the `step`, κ the `gain`, L the
`lipschitz` constant of the gradient, and r and c are the shares of θ and ψ that the agent exchanges.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ldpnet.accounting.tight import Cancellation
from ldpnet.arrays import Floats
from ldpnet.assumptions import Assumption


@dataclass(frozen=True, kw_only=True)
class Dynamics:
    """`at_broadcast` says that the gradient is taken at the Q(θ) just sent. That is public, so L = 0.

    It holds for an algorithm that sends its private `channels` once a round, and then takes one gradient.
    """

    at_broadcast: bool = False

    channels: ClassVar[tuple[str, ...]]

    @property
    def needs(self) -> frozenset[Assumption]:
        return frozenset({Assumption.PLANNED_GAIN})

    @property
    def cancels(self) -> bool:
        """Whether it has a `cancellation`, and so a tight bound."""
        return False

    def transitions(self, r: float, c: float, lipschitz: float, step: Floats, gain: Floats) -> Floats:
        """A_t for each round."""
        raise NotImplementedError

    def impulses(self, gain: Floats) -> Floats:
        """b_t for each round."""
        raise NotImplementedError

    def cancellation(self, r: float, c: float, gain: Floats) -> Cancellation:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class TrackingDynamics(Dynamics):
    """A_t = [[1 - c, λ L], [κ c, 1 - r + κ λ L]] and b_t = (1, κ).

    An `estimated_gain` is worked out from the neighbours' messages.
    """

    estimated_gain: bool = False

    channels: ClassVar[tuple[str, ...]] = ("theta", "psi")

    @property
    def needs(self) -> frozenset[Assumption]:
        return super().needs | {Assumption.FAITHFUL_LINKS} if self.estimated_gain else super().needs

    @property
    def cancels(self) -> bool:
        return self.at_broadcast

    def transitions(self, r: float, c: float, lipschitz: float, step: Floats, gain: Floats) -> Floats:
        matrices = np.empty((len(step), 2, 2))
        matrices[:, 0, 0] = 1 - c
        matrices[:, 0, 1] = step * lipschitz
        matrices[:, 1, 0] = gain * c
        matrices[:, 1, 1] = 1 - r + gain * step * lipschitz
        return matrices

    def impulses(self, gain: Floats) -> Floats:
        impulses = np.ones((len(gain), 2))
        impulses[:, 1] = gain
        return impulses

    def cancellation(self, r: float, c: float, gain: Floats) -> Cancellation:
        return Cancellation(r, c, gain)


@dataclass(frozen=True, kw_only=True)
class GossipDynamics(Dynamics):
    """Θ_{t+1} = (|1 - κ r| + λ L) Θ_t + γ_t. There is no ψ."""

    channels: ClassVar[tuple[str, ...]] = ("theta",)

    def transitions(self, r: float, c: float, lipschitz: float, step: Floats, gain: Floats) -> Floats:
        matrices = np.zeros((len(step), 2, 2))
        matrices[:, 1, 1] = np.abs(1 - gain * r) + step * lipschitz
        return matrices

    def impulses(self, gain: Floats) -> Floats:
        return np.ones((len(gain), 2))
