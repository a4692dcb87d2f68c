"""The tight bound: what the recursion overcounts when the gradient's point is public (L = 0).

A unit gradient difference in round s leaves, l + 1 rounds later, exactly

    ψ: (1 - c)^l
    θ: E - D,    D = κ_s (1 - r)^l,    E = Σ_{j=1..l} κ_{s+j} c (1 - c)^(j-1) (1 - r)^(l-j)

where the recursion counts E + D. The tight cost is the recursion's, less this saving for the first
few lags. Longer lags keep the recursion's price, so nothing is dropped.
"""

import math

import numpy as np

from ldpnet.arrays import Floats

NEGLIGIBLE_RESPONSE = 1e-5
MOST_LAGS = 200


def ahead(values: Floats, lags: int) -> Floats:
    """[l, s] is values[s + l], and zero past the end."""
    padded = np.concatenate([values, np.zeros(lags)])
    return np.ndarray((lags, len(values)), buffer=padded, strides=padded.strides * 2)


class Cancellation:
    """`direct` is D and `returned` is E, by lag l and round s."""

    def __init__(self, r: float, c: float, gain: Floats) -> None:
        slowest = 1 - min(r, c)
        needed = math.log(NEGLIGIBLE_RESPONSE) / math.log(slowest) + 4 if slowest < 1 else MOST_LAGS
        self.lags = min(int(needed), MOST_LAGS, len(gain))
        lag = np.arange(self.lags)
        self.psi = ((1 - c) ** lag)[:, None]
        gains = np.full((self.lags, 1), gain[0]) if gain.min() == gain.max() else ahead(gain, self.lags)
        self.direct = gains[0] * ((1 - r) ** lag)[:, None]
        pushes = gains * np.append(0, c * self.psi[:-1])[:, None]
        self.returned = np.tril((1 - r) ** np.abs(lag[:, None] - lag)) @ pushes

    def linear_savings(self, theta_precision: Floats) -> Floats:
        """For `rounding`, per unit amount in round s: Σ_l (E + D - |E - D|)/d_{s+l+1}."""
        later = ahead(np.append(theta_precision[1:], 0), self.lags)
        return np.asarray((2 * np.minimum(self.direct, self.returned) * later).sum(axis=0))

    def pair_savings(self, prices: Floats, gain: Floats) -> Floats:
        """For `smooth`, [l, s]: how far |(HᵀH)_{s,s+l}| lies below the recursion's product.

        `prices`[s] is the matrix M for the state after round s. It is the same with and without signs.
        """
        on_psi, on_theta = prices[:, :, 0].T, prices[:, :, 1].T * gain
        (plain_psi, plain_theta), (signed_psi, signed_theta) = (
            [ahead(row, self.lags) for row in both] for both in (on_psi + on_theta, on_psi - on_theta)
        )
        savings = self.psi * plain_psi + (self.returned + self.direct) * plain_theta
        savings -= np.abs(self.psi * signed_psi + (self.returned - self.direct) * signed_theta)
        savings[1:] *= 2  # The pairs (s, s') and (s', s).
        return np.asarray(savings)
