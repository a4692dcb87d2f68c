"""Which bounds on the differences hold for an agent, and which of them are worth a tally."""

import math
from dataclasses import replace

from ldpnet.accounting.proof import BoundName, Facts
from ldpnet.accounting.proofs.cap import Capped
from ldpnet.accounting.proofs.recursion import Recursion, Tight
from ldpnet.accounting.proofs.signed import LARGEST_RESAMPLED_SHARD, Signed
from ldpnet.errors import SettingError
from ldpnet.models.base import Limits

INEXACT = "only the recursion holds for an algorithm whose `dynamics` are not `exact`"
NEEDS: dict[BoundName, str] = {
    "tight": "algorithm.gradient_at: broadcast, under `tracking`",
    "contraction": (
        "algorithm.gradient_at: own, and `logistic`, `least_squares`, or `mean` or `softmax` with no clip"
    ),
    "cap": "algorithm.gradient_at: own, and a clip, `logistic` or `softmax`",
    "signed": f"`mean` without a clip, and at most {LARGEST_RESAMPLED_SHARD:,} records in a resampled shard",
}


def applicable(plain: Recursion, facts: Facts) -> list[Recursion]:
    """Those that `facts.bound` names, from the `plain` recursion. `auto` drops what cannot be the least."""
    dynamics, usage, limits, wanted = plain.dynamics, plain.usage, facts.limits, facts.bound
    tight: list[Recursion] = [Tight(**vars(plain))] if dynamics.cancels else []
    signed: list[Recursion] = []
    if dynamics.exact and limits.linear and (usage.repeats or 0) <= LARGEST_RESAMPLED_SHARD:
        signed = [Signed(**vars(replace(plain, convexity=plain.lipschitz)), agents=facts.agents)]
    routes = _routes(plain, limits) if dynamics.exact and not dynamics.at_broadcast else []
    uncapped = [own for own, _ in routes]
    capped: list[Recursion] = [
        Capped(**vars(own), span=span, l2=limits.l2) for own, span in routes if span < math.inf
    ]
    if wanted != "auto":
        contraction = [own for own in uncapped if own.convexity is not None]
        named = {
            "recursion": [plain],
            "tight": tight,
            "contraction": contraction,
            "cap": capped,
            "signed": signed,
        }
        if not named[wanted]:
            needs = f"the {wanted} bound needs {NEEDS[wanted]}" if dynamics.exact else INEXACT
            raise SettingError("mechanism.bound", needs)
        return named[wanted]
    if not routes:
        return signed + (tight or [plain])
    if usage.batch:
        return signed or uncapped + capped
    return signed or capped or uncapped  # Under `history`, none is above the next.


def _routes(plain: Recursion, limits: Limits) -> list[tuple[Recursion, float]]:
    """The best linear bound in each norm that may give the least, with that norm's S̄."""
    if limits.linear:  # A multiple of I contracts in every norm.
        return [(replace(plain, convexity=plain.lipschitz), math.inf)]
    # An ℓ1 length is at most √dimension times the ℓ2 length, and the recursion is linear in S and S̄.
    widening = math.sqrt(limits.dimension) if plain.norm == 1 else 1.0
    convexity, lipschitz = limits.curvatures or (None, limits.lipschitz[2])
    sensitivity = widening * limits.sensitivity[2] * plain.usage.records_per_person
    euclidean = replace(plain, sensitivity=sensitivity, lipschitz=lipschitz, convexity=convexity)
    span, own_span = widening * limits.span[2], limits.span[plain.norm]
    constants = (sensitivity, plain.sensitivity), (lipschitz, plain.lipschitz), (span, own_span)
    if all(new <= old * (1 + 1e-12) for new, old in constants):
        return [(euclidean, span)]
    return [(euclidean, span), (plain, own_span)]
