"""The constants of one agent's bound. They follow from enforced limits, never from the data."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from ldpnet.agents.mechanisms import Gaussian, NoMechanism, PrivateQuantizer, Rounding, Smooth
from ldpnet.agents.plan import Plan
from ldpnet.agents.tracking import Tracking
from ldpnet.problems.custom import FunctionModel
from ldpnet.problems.models import MODELS, Mean, Model
from ldpnet.problems.records import RowBounds

Proof = Literal["rounding", "smooth", "gaussian"]
# By exact class: a subclass may change what is sent, so it does not inherit a proof.
PROOFS: dict[type, Proof] = {Rounding: "rounding", Smooth: "smooth", Gaussian: "gaussian"}
# A model from outside must leave these alone: each sees many records at once.
ENFORCING = ("gradient", "clipped_gradients", "prepare")


@dataclass(frozen=True)
class Terms:
    """`sensitivity` is S and `lipschitz` is L, both in the ℓ`norm` norm; `r` and `c` are r_i and c_i.

    S covers all `records_per_person`. `repeats` is the shard's size if the stream can draw a record more
    than once. Under Poisson sampling at `rate`, `expected_clip` is the clip over the expected batch size.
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
    records_per_person: int = 1
    rate: float | None = None
    expected_clip: float = 0.0
    epsilon_delta: float = 1e-5
    add_remove: bool = False

    @property
    def on_gradient(self) -> bool:
        """Whether the gradient itself is protected, so that all else is post-processing."""
        return self.proof == "gaussian"

    @property
    def method(self) -> str:
        if self.proof == "gaussian":
            return "exact Gaussian" if self.rate is None else "moments accountant"
        return "tight bound" if self.tight else "recursion"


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


def terms_for(plan: Plan, bounds: RowBounds, records_per_person: int = 1) -> Terms | Uncovered:
    mechanism, model, arrivals, dimension = plan.mechanism, plan.model, plan.arrivals, len(plan.start)
    if isinstance(mechanism, NoMechanism):
        return Uncovered("there is no mechanism, so θ and ψ travel exactly")
    proof = PROOFS.get(type(mechanism))
    if proof is None or type(plan.algorithm) is not Tracking:
        return Uncovered(f"no proof covers {type(mechanism).__name__} with {type(plan.algorithm).__name__}")
    for method in () if _is_ours(model) or type(model) is FunctionModel else ENFORCING:
        if getattr(type(model), method) is not getattr(Model, method):
            return Uncovered(f"{type(model).__name__} has its own `{method}`, so clipping is not enforced")
    norm = 1 if proof == "rounding" else 2
    sensitivity = gradient_sensitivity(model, bounds, dimension, norm)
    poisson = arrivals.mode == "poisson"
    if sensitivity == math.inf or (poisson and model.clip is None):
        return Uncovered("nothing limits one record's gradient; set model.clip")
    if poisson and proof != "gaussian":
        return Uncovered("no proof covers a quantizer with Poisson batches; use a `resample` stream")
    public_point = proof == "gaussian" or plan.algorithm.gradient_at == "broadcast"
    lipschitz = 0.0 if public_point else gradient_lipschitz(model, bounds, dimension, norm)
    if lipschitz == math.inf:
        remedy = ", or data.bound" if _is_ours(model) else ""
        return Uncovered(
            f"nothing limits how fast the gradient changes with θ; set gradient_at: broadcast{remedy}"
        )
    terms = Terms(
        proof,
        norm,
        sensitivity * records_per_person,
        lipschitz,
        plan.r,
        plan.c,
        batch=plan.algorithm.gradient == "batch",
        repeats=arrivals.size if arrivals.mode == "resample" else None,
        per_round=arrivals.per_round,
        tight=public_point and isinstance(mechanism, PrivateQuantizer) and mechanism.bound != "recursion",
        records_per_person=records_per_person,
    )
    if isinstance(mechanism, Gaussian):
        terms = replace(terms, add_remove=mechanism.adjacency == "add_remove")
    if poisson and model.clip is not None:
        terms = replace(terms, rate=arrivals.rate, expected_clip=model.clip / arrivals.expected_batch)
    return terms
