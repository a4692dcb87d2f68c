"""How a difference in one gradient reaches what an agent sends.

Of two runs that saw the same messages, let x = (Δψ, -Δθ). If their gradients differ by h Δθ + e, then

    x_{t+1} = A_t(h) x_t + λ_t e b_t

Below, λ is the `step`, κ the `gain`, and r and c are the shares of θ and ψ that the agent exchanges.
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
    If it is `exact`, the differences follow the equation with their signs. If not, only their lengths are
    known to stay within the recursion, as they would after a projection or a shorter step.
    """

    at_broadcast: bool = False
    exact: bool = False

    channels: ClassVar[tuple[str, ...]]

    @property
    def needs(self) -> frozenset[Assumption]:
        return frozenset({Assumption.PLANNED_GAIN})

    @property
    def cancels(self) -> bool:
        """Whether it has a `cancellation`, and so a tight bound."""
        return False

    def transitions(self, r: float, c: float, pull: Floats, gain: Floats) -> Floats:
        """A_t(h) for each round, where `pull` is λ_t h."""
        raise NotImplementedError

    def envelope(self, r: float, c: float, least: Floats, most: Floats, gain: Floats) -> Floats:
        """The matrices that the lengths (P, Θ) obey, if h is a symmetric matrix and λ_t h lies between
        `least` and `most`. With `least` = -`most` they hold for any map of that norm."""
        low, high = self.transitions(r, c, least, gain), self.transitions(r, c, most, gain)
        return np.asarray(np.maximum(np.abs(low), np.abs(high)))

    def impulses(self, gain: Floats) -> Floats:
        """b_t for each round."""
        raise NotImplementedError

    def cancellation(self, r: float, c: float, gain: Floats) -> Cancellation:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class TrackingDynamics(Dynamics):
    """A_t(h) = [[1 - c, -λ h], [-κ c, 1 - r - κ λ h]] and b_t = (1, κ).

    An `estimated_gain` is worked out from the neighbours' messages.
    """

    estimated_gain: bool = False

    channels: ClassVar[tuple[str, ...]] = ("theta", "psi")

    @property
    def needs(self) -> frozenset[Assumption]:
        return super().needs | {Assumption.FAITHFUL_LINKS} if self.estimated_gain else super().needs

    @property
    def cancels(self) -> bool:
        return self.at_broadcast and self.exact

    def transitions(self, r: float, c: float, pull: Floats, gain: Floats) -> Floats:
        matrices = np.empty((len(gain), 2, 2))
        matrices[:, 0, 0] = 1 - c
        matrices[:, 0, 1] = -pull
        matrices[:, 1, 0] = -gain * c
        matrices[:, 1, 1] = 1 - r - gain * pull
        return matrices

    def impulses(self, gain: Floats) -> Floats:
        impulses = np.ones((len(gain), 2))
        impulses[:, 1] = gain
        return impulses

    def cancellation(self, r: float, c: float, gain: Floats) -> Cancellation:
        return Cancellation(r, c, gain)


@dataclass(frozen=True, kw_only=True)
class GossipDynamics(Dynamics):
    """There is no ψ. For θ, A_t(h) = 1 - κ r - λ h and b_t = 1."""

    channels: ClassVar[tuple[str, ...]] = ("theta",)

    def transitions(self, r: float, c: float, pull: Floats, gain: Floats) -> Floats:
        matrices = np.zeros((len(gain), 2, 2))
        matrices[:, 1, 1] = 1 - gain * r - pull
        return matrices

    def impulses(self, gain: Floats) -> Floats:
        return np.ones((len(gain), 2))
