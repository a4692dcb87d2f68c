"""A quantizer whose law is smooth in its input."""

import math
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Annotated

import numpy as np
from annotated_types import Ge, Le

from ldpnet import limits
from ldpnet.accounting.proof import Proof
from ldpnet.accounting.proofs.scores import ScoreBound
from ldpnet.accounting.proofs.shifts import FisherBound
from ldpnet.agents.mechanisms.base import OnMessages, Quantizer
from ldpnet.arrays import Floats
from ldpnet.assumptions import is_built_in

if TYPE_CHECKING:
    from scipy.interpolate import PPoly

# By order, the arguments of ScoreBound: each is raised by 1e-5 of itself, and then rounded up.
# They are written out so that a target gives the same grid with any SciPy. The tests compute them again.
SCORES = {
    3: (3.13686, 2.02887, 0.66775),
    4: (2.45617, 1.74211, 0.28434),
    5: (2.02263, 1.55407, 0.16597),
    6: (1.72631, 1.41704, 0.11366),
    7: (1.50759, 1.31113, 0.08496),
    8: (1.33842, 1.226, 0.06696),
    9: (1.2036, 1.15562, 0.05468),
    10: (1.09355, 1.09614, 0.04581),
    11: (1.002, 1.04501, 0.03913),
    12: (0.92463, 1.00043, 0.03395),
    13: (0.85837, 0.96112, 0.02983),
    14: (0.80099, 0.92611, 0.02648),
    15: (0.75081, 0.89467, 0.02372),
    16: (0.70655, 0.86623, 0.02141),
    17: (0.66723, 0.84035, 0.01946),
    18: (0.63206, 0.81665, 0.01778),
    19: (0.60041, 0.79486, 0.01634),
    20: (0.57178, 0.77472, 0.01508),
    21: (0.54576, 0.75604, 0.01397),
    22: (0.52201, 0.73865, 0.013),
    23: (0.50024, 0.7224, 0.01213),
    24: (0.48021, 0.70719, 0.01135),
    25: (0.46172, 0.69289, 0.01066),
    26: (0.44461, 0.67943, 0.01003),
    27: (0.42872, 0.66673, 0.00946),
    28: (0.41393, 0.65471, 0.00895),
    29: (0.40012, 0.64332, 0.00847),
    30: (0.38721, 0.63251, 0.00804),
    31: (0.3751, 0.62222, 0.00765),
    32: (0.36373, 0.61242, 0.00728),
}


@dataclass(frozen=True, kw_only=True)
class Smooth(Quantizer, OnMessages):
    """Q(y) = d floor(y/d + U_1 + ... + U_k - (k - 1)/2), k = `order`: B-spline weights on k + 1 points.

    It is unbiased with variance exactly (k + 1) d²/12, and its privacy loss adds up in squares. A higher
    order has less variance at the same δ, and takes more bits and more draws.

    >>> Smooth().probability(np.array(0.3), np.array([-1, 0, 1])).round(9).tolist()
    [0.02, 0.66, 0.32]
    """

    order: Annotated[int, Ge(2), Le(limits.SMOOTH_ORDER.most)] = 2

    @property
    def uniforms(self) -> int:  # type: ignore[override]
        return self.order

    @property
    def proof(self) -> Proof:
        if self.order == 2:  # The score of two uniforms has no finite variance.
            return FisherBound(information=6)
        bound = ScoreBound(*SCORES[self.order])
        # A subclass that repeats this claim is held to the documented one only.
        return bound if is_built_in(self) else FisherBound(bound.information)

    def drawn_at_once(self, dimension: int) -> int:
        """So that any order holds as many draws as order 2. A subclass may need whole vectors."""
        return math.ceil(2 * dimension / self.order) if is_built_in(self) else dimension

    def dither(self, uniform: Floats) -> Floats:
        # One by one, as NumPy's own order of summing depends on the layout.
        return np.asarray(sum(uniform[1 : self.order], uniform[0]) - (self.order - 1) / 2)

    def probability(self, scaled: Floats, integers: Floats) -> Floats:
        from_edge = (self.order + 1) / 2 - np.abs(scaled - integers)
        return np.asarray(_density_of_sum(self.order + 1)(np.maximum(0, from_edge)))


@cache
def _density_of_sum(uniforms: int) -> "PPoly":
    """As polynomials, which are faster than the spline. On the rising half they keep the tail's precision."""
    from scipy.interpolate import BSpline, PPoly

    knots = np.arange(uniforms + 1.0)
    spline = BSpline.basis_element(knots)
    # PPoly.from_spline does the same through FITPACK, which crashes the process at high degrees.
    return PPoly([spline(knots[:-1], nu) / math.factorial(nu) for nu in reversed(range(uniforms))], knots)
