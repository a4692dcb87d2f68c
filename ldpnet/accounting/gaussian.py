"""The exact (ε, δ) of Gaussian noise, for a total shift of μ deviations."""

import math

import numpy as np
from scipy import special

from ldpnet.accounting.guarantee import Curve, Loss, Target, capped


def gaussian_delta(mu: float, epsilon: float = 0.0) -> float:
    """δ(ε) = Φ(μ/2 - ε/μ) - e^ε Φ(-μ/2 - ε/μ)."""
    if epsilon == 0 or mu in (0, math.inf):
        return math.erf(mu / math.sqrt(8))
    upper, lower = special.log_ndtr([mu / 2 - epsilon / mu, -mu / 2 - epsilon / mu]).tolist()
    return math.exp(upper) * -math.expm1(min(0.0, epsilon + lower - upper))


def gaussian_epsilon(mu: float, delta: float) -> float:
    """The least ε at which δ(ε) ≤ `delta`."""
    from scipy import optimize

    if gaussian_delta(mu) <= delta:
        return 0.0
    ample = mu * (mu / 2 - float(special.ndtri(delta)))  # Here the first term alone is `delta`.
    if mu > 1e4:
        return ample
    return (
        float(optimize.brentq(lambda epsilon: gaussian_delta(mu, epsilon) - delta, 0, ample, xtol=1e-13))
        + 1e-12
    )


def gaussian_mu(delta: float, epsilon: float = 0.0) -> float:
    """The largest μ at which δ(`epsilon`) ≤ `delta`."""
    from scipy import optimize

    at_zero = math.sqrt(8) * float(special.erfinv(delta))
    if epsilon == 0:
        return at_zero
    ample = 2 * (at_zero + math.sqrt(2 * epsilon)) + 10
    return float(optimize.brentq(lambda mu: gaussian_delta(mu, epsilon) - delta, 0, ample, xtol=1e-300))


def gaussian_loss(cost: float, epsilon_delta: float) -> Loss:
    """For μ² = `cost`."""
    mu = math.sqrt(cost)
    return capped(gaussian_delta(mu), gaussian_epsilon(mu, epsilon_delta), epsilon_delta)


def gaussian_curve(cost: float) -> Curve:
    """For μ² = `cost`."""
    mu = math.sqrt(cost)
    return lambda epsilons: np.array([gaussian_delta(mu, epsilon) for epsilon in epsilons.tolist()])


def gaussian_cost(target: Target, epsilon_delta: float) -> float:
    """The largest μ² that meets the target."""
    if target.epsilon:
        return gaussian_mu(epsilon_delta, target.epsilon) ** 2
    return gaussian_mu(target.delta or 0) ** 2
