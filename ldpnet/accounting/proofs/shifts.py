"""What a mechanism on the messages can claim: how far its law moves when its input shifts, in grid steps."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ldpnet.accounting.gaussian import gaussian_cost, gaussian_curve, gaussian_loss
from ldpnet.accounting.guarantee import Curve, Loss, Target, capped
from ldpnet.accounting.proofs.messages import MessageBound
from ldpnet.accounting.proofs.records import curve_from_uses
from ldpnet.arrays import Floats


@dataclass(frozen=True)
class VariationBound(MessageBound):
    """A shift of x grid steps moves the integer's law by at most `slope`·x in total variation.

    Then δ = `slope` × cost.
    """

    slope: float = 1.0

    norm: ClassVar[int] = 1

    def loss_at(self, cost: float, epsilon_delta: float) -> Loss:
        return capped(self.slope * cost)

    def cost_for(self, target: Target, epsilon_delta: float) -> float:
        return (target.delta or 0) / self.slope


@dataclass(frozen=True)
class FisherBound(MessageBound):
    """The integer's Fisher information about its input, in grid steps, is at most `information`, I.

    Then δ = sin √(I × cost/4), while that angle is below π/2.
    """

    information: float

    def loss_at(self, cost: float, epsilon_delta: float) -> Loss:
        angle = math.sqrt(self.information / 4 * cost)
        return capped(math.sin(angle) if angle < math.pi / 2 else angle)

    def cost_for(self, target: Target, epsilon_delta: float) -> float:
        return math.asin(target.delta or 0) ** 2 / (self.information / 4)

    def curve_at(self, cost: float) -> Curve:
        """The largest sin²(x + angle) - e^ε sin² x, as any event's arcsin √p moves by at most the angle."""
        sine = self.loss_at(cost, 0.0).delta

        def curve(epsilons: Floats) -> Floats:
            if sine in (0, 1):
                return np.full(np.shape(epsilons), sine)
            half = -np.expm1(-epsilons) / 2
            return np.asarray(sine / (half + np.hypot(half, sine * np.exp(-epsilons / 2))) * sine)

        return curve


@dataclass(frozen=True)
class LaplaceBound(MessageBound):
    """The integer follows from its input plus Laplace noise of `scale` grid steps.

    Then ε = cost/`scale`, and δ = tanh(ε/2).
    """

    scale: float

    norm: ClassVar[int] = 1

    def loss_at(self, cost: float, epsilon_delta: float) -> Loss:
        return capped(math.tanh(cost / self.scale / 2), cost / self.scale, 0.0)

    def curve_at(self, cost: float) -> Curve:
        """Only the pure ε is proved, so this is not the curve of one Laplace draw."""
        return curve_from_uses(1, cost / self.scale)

    def cost_for(self, target: Target, epsilon_delta: float) -> float:
        return self.scale * (target.epsilon or 2 * math.atanh(target.delta or 0))


@dataclass(frozen=True)
class GaussianBound(MessageBound):
    """The integer follows from its input plus Gaussian noise of `deviation` grid steps.

    Then μ² = cost/`deviation`².
    """

    deviation: float

    def loss_at(self, cost: float, epsilon_delta: float) -> Loss:
        return gaussian_loss(cost / self.deviation**2, epsilon_delta)

    def curve_at(self, cost: float) -> Curve:
        return gaussian_curve(cost / self.deviation**2)

    def cost_for(self, target: Target, epsilon_delta: float) -> float:
        return self.deviation**2 * gaussian_cost(target, epsilon_delta)
