"""The constants of one agent's bound. They follow from enforced limits, never from the data."""

import math
from dataclasses import dataclass

from ldpnet.agents.mechanisms import NoMechanism, Proof
from ldpnet.agents.plan import Plan
from ldpnet.agents.tracking import Tracking
from ldpnet.problems.models import MODELS, Mean, Model
from ldpnet.problems.records import RowBounds


@dataclass(frozen=True)
class Terms:
    """`sensitivity` is S and `lipschitz` is L, both in the ℓ`norm` norm; `r` and `c` are r_i and c_i.

    `repeats` is the shard's size if the stream can draw a record more than once, else None.
    """

    proof: Proof
    norm: int
    sensitivity: float
    lipschitz: float
    r: float
    c: float
    batch: bool
    repeats: int | None
    per_round: int
    tight: bool = False


@dataclass(frozen=True)
class Uncovered:
    """A setting that no proof covers."""

    reason: str


def _clip_stretch(model: Model, dimension: int, p: int) -> float:
    """How much clipping can lengthen the difference of two gradients in the ℓp norm."""
    if model.clip is None or (p, model.clip_norm) == (2, 2):
        return 1.0
    return 2.0 if (p, model.clip_norm) == (1, 1) else math.sqrt(dimension)


def _is_ours(model: Model) -> bool:
    """Constants that a model from outside declares are not enforced, so they do not count."""
    return type(model) in MODELS.values()


def gradient_sensitivity(model: Model, bounds: RowBounds, dimension: int, p: int) -> float:
    """S: the most that replacing a record can move its gradient, as the agent uses it."""
    bounded = model.sensitivity(bounds, p) if _is_ours(model) else math.inf
    if model.clip is None:
        return bounded
    if isinstance(model, Mean):
        # The other models' S is twice a limit on one gradient's length, which clipping keeps.
        bounded *= _clip_stretch(model, dimension, p)
    return min(bounded, 2 * model.clip * (math.sqrt(dimension) if p < model.clip_norm else 1))


def gradient_lipschitz(model: Model, bounds: RowBounds, dimension: int, p: int) -> float:
    """L of the clipped, regularized gradient."""
    unclipped = model.lipschitz(bounds, p) if _is_ours(model) else math.inf
    return unclipped * _clip_stretch(model, dimension, p) + model.l2


def terms_for(plan: Plan, bounds: RowBounds) -> Terms | Uncovered:
    mechanism, model, dimension = plan.mechanism, plan.model, len(plan.start)
    if isinstance(mechanism, NoMechanism):
        return Uncovered("there is no mechanism, so θ and ψ travel exactly")
    # A subclass may change what is sent, so a proof is not inherited.
    proof: Proof | None = vars(type(mechanism)).get("proof")
    if proof is None or type(plan.algorithm) is not Tracking:
        pairing = f"{type(mechanism).__name__} with {type(plan.algorithm).__name__}"
        return Uncovered(f"no proof covers {pairing}")
    norm = 1 if proof == "rounding" else 2
    sensitivity = gradient_sensitivity(model, bounds, dimension, norm)
    if sensitivity == math.inf:
        return Uncovered("nothing limits one record's gradient; set model.clip")
    lipschitz = gradient_lipschitz(model, bounds, dimension, norm)
    if lipschitz == math.inf:
        remedy = "; set data.bound or data.row_l2" if _is_ours(model) else ""
        return Uncovered(f"nothing limits how fast the gradient changes with θ{remedy}")
    arrivals = plan.arrivals
    return Terms(
        proof,
        norm,
        sensitivity,
        lipschitz,
        plan.r,
        plan.c,
        batch=plan.algorithm.gradient == "batch",
        repeats=arrivals.size if arrivals.mode == "resample" else None,
        per_round=arrivals.per_round,
    )
