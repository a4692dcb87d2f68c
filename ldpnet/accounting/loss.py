"""From a cost to δ and ε, and back."""

import math
from dataclasses import dataclass

from scipy import special

from ldpnet.accounting.gaussian import gaussian_delta, gaussian_epsilon, gaussian_mu
from ldpnet.accounting.moments import moments_delta, moments_epsilon
from ldpnet.accounting.terms import Terms
from ldpnet.arrays import Floats


@dataclass(frozen=True)
class Loss:
    """`delta` is the (0, δ) figure: at most 1, and 1 means no guarantee, with the `reason`.

    `bound` is `delta` before capping. `cost` is the sum that both come from.
    """

    delta: float
    bound: float
    reason: str | None = None
    cost: float = math.inf
    epsilon: float | None = None
    epsilon_add_remove: float | None = None


def no_guarantee(reason: str) -> Loss:
    return Loss(1.0, math.inf, reason)


def _capped(bound: float, cost: float, *epsilons: float) -> Loss:
    if bound < 1:
        return Loss(bound, bound, None, cost, *epsilons)
    size = f"is {bound:.3g}" if bound < math.inf else "overflows"
    return Loss(1.0, bound, f"the bound on δ {size}, and only a bound below 1 says anything", cost, *epsilons)


def loss_from_cost(terms: Terms, cost: float) -> Loss:
    """`rounding`: δ = cost. `smooth`: δ = sin √(1.5 cost) while that angle is below π/2. Laplace: ε = cost
    and δ = tanh(ε/2). Gaussian: μ² = cost."""
    if terms.proof == "rounding":
        return _capped(cost, cost)
    if terms.proof == "silence":
        return Loss(0.0, 0.0, cost=0.0)
    if terms.proof == "laplace":
        return _capped(math.tanh(cost / 2), cost, cost)
    if terms.proof == "smooth":
        angle = math.sqrt(1.5 * cost)
        return _capped(math.sin(angle) if angle < math.pi / 2 else angle, cost)
    mu = math.sqrt(cost)
    return _capped(gaussian_delta(mu), cost, gaussian_epsilon(mu, terms.epsilon_delta))


def cost_for(terms: Terms, delta: float, epsilon: float = 0.0) -> float:
    """The largest cost that meets a target."""
    if terms.proof == "rounding":
        return delta
    if terms.proof == "laplace":
        return epsilon or 2 * math.atanh(delta)
    return math.asin(delta) ** 2 / 1.5 if terms.proof == "smooth" else gaussian_mu(delta, epsilon) ** 2


def loss_from_moments(terms: Terms, alpha: Floats) -> Loss:
    """Replacing a record is two changes: removing it, and adding another."""
    people = terms.records_per_person
    replace, add_remove = (
        moments_epsilon(alpha, terms.epsilon_delta, n * people) * bool(alpha.any()) for n in (2, 1)
    )
    epsilon = add_remove if terms.add_remove else replace
    return _capped(moments_delta(alpha, 2 * people), float(alpha[0]), epsilon, add_remove)


def loss_from_uses(uses: int, epsilon: float) -> Loss:
    """Of n uses of an ε-private mechanism, randomized response is the worst (Kairouz, Oh and Viswanath).

    Its total variation is that between Binomial(n, p) and Binomial(n, 1 - p), with p = e^ε/(1 + e^ε).
    """
    if not uses:
        return Loss(0.0, 0.0, None, 0.0, 0.0)
    half = (uses + 1) // 2  # An even number of uses tells no more than one use fewer.
    return _capped(
        float(special.betainc(0.5, half, math.tanh(epsilon / 2) ** 2)), uses * epsilon, uses * epsilon
    )
