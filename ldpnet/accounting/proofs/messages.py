"""Proofs for randomness on each message.

Each says how far the law of one coordinate's integer moves when its input moves, in grid steps. The
algorithm's dynamics say how far the inputs move. The cost is Σ_t (P_t/d_t)^p + (Θ_t/d_t)^p.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

from ldpnet.accounting.guarantee import Curve, Loss, Target
from ldpnet.accounting.least import least_of
from ldpnet.accounting.proof import (
    UNLIMITED_GRADIENT,
    UNPROVED_SAMPLING,
    Certificate,
    Facts,
    Proof,
    Uncovered,
)
from ldpnet.accounting.proofs.applicable import applicable
from ldpnet.accounting.proofs.recursion import Recursion
from ldpnet.assumptions import Assumption
from ldpnet.errors import InputError


@dataclass(frozen=True)
class MessageBound(Proof):
    observed: ClassVar[Literal["messages"]] = "messages"

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 < value < math.inf:
                raise InputError(f"the {name} of a {type(self).__name__} must be positive, not {value}")

    def loss_at(self, cost: float, epsilon_delta: float) -> Loss:
        raise NotImplementedError

    def cost_for(self, target: Target, epsilon_delta: float) -> float:
        raise NotImplementedError

    def curve_at(self, cost: float) -> Curve | None:
        """None if the proof gives δ(0) alone."""
        return None

    def needs(self, facts: Facts) -> frozenset[Assumption]:
        return super().needs(facts) | (facts.dynamics.needs if facts.dynamics else frozenset())

    def certify(self, facts: Facts) -> Certificate:
        dynamics, usage = facts.dynamics, facts.usage
        if dynamics is None:
            return Uncovered(f"no proof covers {facts.pairing}")
        if sorted(facts.channels) != sorted(dynamics.channels) or max(usage.calls, facts.exchanges) > 1:
            holds_for = f"one exchange of {' and '.join(dynamics.channels)} a round, and then one gradient"
            return Uncovered(f"no proof covers {facts.pairing}: {type(dynamics).__name__} is for {holds_for}")
        if usage.rate is not None:
            return Uncovered(UNPROVED_SAMPLING)
        if facts.limits.sensitivity[self.norm] == math.inf:
            return Uncovered(UNLIMITED_GRADIENT)
        if (lipschitz := 0.0 if dynamics.at_broadcast else facts.limits.lipschitz[self.norm]) == math.inf:
            remedy = "set gradient_at: broadcast, or for a built-in convex model data.bound"
            return Uncovered(f"nothing limits how fast the gradient changes with θ; {remedy}")
        plain = Recursion(
            usage=usage,
            norm=self.norm,
            sensitivity=facts.limits.sensitivity[self.norm] * usage.records_per_person,
            epsilon_delta=facts.epsilon_delta,
            bound=self,
            dynamics=dynamics,
            r=facts.r,
            c=facts.c,
            lipschitz=lipschitz,
        )
        return least_of(applicable(plain, facts))
