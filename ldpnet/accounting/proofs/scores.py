"""A bound for added noise whose score is nearly Gaussian. docs/privacy.md derives it.

Move the inputs from one stream's to the other's at unit speed. The chance p of any event then changes by at
most √cost × h(p). With p = (1 + sin α)/2, the angle α moves by at most √cost × h(p)/√(p(1 - p)).
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from ldpnet.accounting.guarantee import Curve, Loss, Target, capped
from ldpnet.accounting.proofs.messages import MessageBound
from ldpnet.arrays import Floats

CELLS = 1 << 14
TANGENTS = 4000
# Above the float error in an angle or a chance.
LAST_BITS = 1e-14


@dataclass(frozen=True)
class ScoreBound(MessageBound):
    """The integer follows from its input plus independent noise, and has at most this Fisher `information`.

    The noise's score is cZ + R, with Z standard normal and uncorrelated with R. c is at most `gaussian`, and
    the deviation of R at most `rest`. δ is never above that of `FisherBound(information)`.
    """

    information: float
    gaussian: float
    rest: float

    def loss_at(self, cost: float, epsilon_delta: float) -> Loss:
        # The widest step in p is the one around 1/2.
        angle = float(self._angle_after(math.sqrt(cost) / 2))
        return capped(math.sin(angle) if angle < math.pi / 2 else angle)

    def cost_for(self, target: Target, epsilon_delta: float) -> float:
        return float(2 * self._time_to(math.asin(target.delta or 0))) ** 2

    def curve_at(self, cost: float) -> Curve:
        """The bound on true positives is concave in the false positives, so each tangent is an (ε, δ)."""
        at_zero = self.loss_at(cost, 0.0).delta
        if at_zero in (0, 1):
            return lambda epsilons: np.full(np.shape(epsilons), at_zero)
        starts = np.geomspace(math.acos(at_zero), 1e-9, TANGENTS) - math.pi / 2
        ends = self._angle_after(self._time_to(starts) + math.sqrt(cost)) + LAST_BITS
        false, true = (np.sin(angles / 2 + math.pi / 4) ** 2 for angles in (starts, ends))
        slopes = self._speed(ends) * np.cos(ends) / (self._speed(starts) * np.cos(starts))
        deltas = np.minimum(true - slopes * false + LAST_BITS, at_zero)
        # δ is convex in e^ε, so the lines between these points lie above it.
        slopes, deltas = np.append(1, slopes), np.append(at_zero, deltas)
        rising = np.unique(np.maximum.accumulate(slopes), return_index=True)[1]
        steepest = math.log(slopes.max())
        return lambda epsilons: np.asarray(
            np.interp(np.exp(np.minimum(epsilons, steepest)), slopes[rising], deltas[rising])
        )

    def _speed(self, angles: Floats) -> Floats:
        """h(p)/√(p(1 - p)), which falls as |α| rises."""
        tail = np.sin(math.pi / 4 - np.abs(angles) / 2) ** 2
        density = np.exp(-(special.ndtri(tail) ** 2) / 2) / math.sqrt(2 * math.pi)
        share = np.minimum(2 * density / np.cos(angles), self.gaussian / math.hypot(self.gaussian, self.rest))
        split = self.gaussian * share + self.rest * np.sqrt(1 - share**2)
        return np.asarray(np.minimum(split, math.sqrt(self.information)))

    def _time_to(self, angle: Floats | float) -> Floats:
        """The least √cost that takes α from 0 to this angle."""
        angles, times = _passage(self)
        return np.asarray(np.copysign(np.interp(np.abs(angle), angles, times), angle))

    def _angle_after(self, time: Floats | float) -> Floats:
        """The inverse of `_time_to`. Past π/2 it goes on in proportion, to show how far off a δ is."""
        angles, times = _passage(self)
        size = np.abs(time)
        return np.asarray(np.copysign(np.interp(size, times, angles) * np.maximum(1, size / times[-1]), time))


@cache
def _passage(bound: ScoreBound) -> tuple[Floats, Floats]:
    """Angles from 0 to π/2, and when each is reached. To be safe, a cell is crossed at its top speed."""
    angles = math.pi / 2 * np.sin(np.linspace(0, math.pi / 2, CELLS + 1))
    return angles, np.append(0, np.cumsum(np.diff(angles) / bound._speed(angles[:-1])))
