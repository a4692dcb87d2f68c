"""A quantizer whose law is smooth in its input."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ldpnet.accounting.proof import Proof
from ldpnet.accounting.proofs.shifts import FisherBound
from ldpnet.agents.mechanisms.base import OnMessages, Quantizer
from ldpnet.arrays import Floats


@dataclass(frozen=True, kw_only=True)
class Smooth(Quantizer, OnMessages):
    """Q(y) = d floor(y/d + U + U' - 1/2): three grid points with quadratic B-spline weights.

    It is unbiased with variance exactly d²/4, and its privacy loss adds up in squares.

    >>> Smooth().probability(np.array(0.3), np.array([-1, 0, 1])).round(9).tolist()
    [0.02, 0.66, 0.32]
    """

    uniforms: ClassVar[int] = 2
    proof: ClassVar[Proof] = FisherBound(information=6)

    def dither(self, uniform: Floats) -> Floats:
        return np.asarray(uniform[0] + uniform[1] - 0.5)

    def probability(self, scaled: Floats, integers: Floats) -> Floats:
        apart = np.abs(scaled - integers)
        return np.asarray(np.where(apart < 0.5, 0.75 - apart**2, np.maximum(0, 1.5 - apart) ** 2 / 2))
