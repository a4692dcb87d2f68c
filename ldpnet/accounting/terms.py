"""The constants of one agent's bound. They follow from enforced limits, never from the data."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from ldpnet.agents import local
from ldpnet.agents.catalogue import ALGORITHMS
from ldpnet.agents.compressors import Compressor
from ldpnet.agents.mechanisms import NoMechanism, OnMessages, Rounding, Smooth, Static, Ternary
from ldpnet.agents.noise import STEPS_PER_SCALE, Gaussian, GaussianMessages, Laplace, MessageNoise
from ldpnet.agents.phases import Phases
from ldpnet.agents.plan import Plan
from ldpnet.agents.rivals import Alone, DecentralizedSgd, Weakening
from ldpnet.agents.tracking import Tracking
from ldpnet.models.base import MODELS, Mean, Model
from ldpnet.models.custom import FunctionModel
from ldpnet.models.neural import NEURAL_MODELS, GivenModule
from ldpnet.records import RowBounds

Proof = Literal["rounding", "smooth", "laplace", "gaussian_messages", "gaussian", "local", "silence"]
# By exact class: a subclass may change what is sent, so it does not inherit a proof.
PROOFS: dict[type, Proof] = {
    **dict.fromkeys((Rounding, Static, Ternary), "rounding"),
    Smooth: "smooth",
    Laplace: "laplace",
    GaussianMessages: "gaussian_messages",
    Gaussian: "gaussian",
    **dict.fromkeys((local.Piecewise, local.Hybrid, local.Duchi, local.Scdf, local.Staircase), "local"),
}
# The updates whose differences the recursion follows. Randomness on the gradient covers any built-in one.
FOLLOWED = (Tracking, DecentralizedSgd, Weakening)
# A model from outside must leave these alone: each sees many records at once.
ENFORCING = ("gradient", "clipped_gradients", "prepare")


@dataclass(frozen=True)
class Terms:
    """`sensitivity` is S and `lipschitz` is L, both in the ℓ`norm` norm; `r` and `c` are r_i and c_i.

    S covers all `records_per_person`. `repeats` is the shard's size if the stream can draw a record more
    than once. Under Poisson sampling at `rate`, `expected_clip` is the clip over the expected batch size.
    Under `gossip` there is no ψ, and the gain scales r. A round takes `calls` gradients.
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
    gossip: bool = False
    calls: int = 1

    @property
    def on_gradient(self) -> bool:
        """Whether the gradient itself is protected, so that all else is post-processing."""
        return self.proof in ("gaussian", "local")

    @property
    def method(self) -> str:
        if self.proof == "gaussian":
            return "exact Gaussian" if self.rate is None else "moments accountant"
        if self.proof in ("local", "silence"):
            return "optimal composition" if self.proof == "local" else "nothing is sent"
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
    return type(model) in (*MODELS.values(), *NEURAL_MODELS.values(), GivenModule)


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


def _without_proof(plan: Plan) -> str | None:
    mechanism, algorithm, model = type(plan.mechanism), type(plan.algorithm), type(plan.model)
    proof, poisson = PROOFS.get(mechanism), plan.arrivals.mode == "poisson"
    if plan.hostility:
        return "it is hostile"
    if plan.algorithm.reveals_losses:
        return "selection reveals each agent's loss exactly; set algorithm.select: false"
    if isinstance(plan.algorithm, Phases) and any(
        type(p) not in ALGORITHMS.values() for p in plan.algorithm.parts
    ):
        return "no proof covers a phase from outside the package"
    if mechanism is NoMechanism:
        return "there is no mechanism, so the messages travel exactly"
    if issubclass(mechanism, Compressor):
        return "a compressor claims no privacy"
    if proof is None or algorithm not in (
        ALGORITHMS.values() if proof in ("gaussian", "local") else FOLLOWED
    ):
        return f"no proof covers {mechanism.__name__} with {algorithm.__name__}"
    for method in () if _is_ours(plan.model) or model is FunctionModel else ENFORCING:
        if getattr(model, method) is not getattr(Model, method):
            return f"{model.__name__} has its own `{method}`, so clipping is not enforced"
    if poisson and (proof != "gaussian" or plan.algorithm.gradient_calls > 1):
        return "no proof covers Poisson batches but for one Gaussian step each; use a `resample` stream"
    return None


def terms_for(plan: Plan, bounds: RowBounds, records_per_person: int = 1) -> Terms | Uncovered:
    mechanism, model, arrivals, dimension = plan.mechanism, plan.model, plan.arrivals, len(plan.start)
    if type(plan.algorithm) is Alone and not plan.wire_view:
        return Terms("silence", 1, 0.0, 0.0, 0.0, 0.0, batch=False, repeats=None, per_round=0)
    if (
        reason := "the `wire` view of a lone agent is its exact θ"
        if type(plan.algorithm) is Alone
        else _without_proof(plan)
    ):
        return Uncovered(reason)
    proof = PROOFS[type(mechanism)]
    norm = 1 if proof in ("rounding", "laplace", "local") else 2
    sensitivity = 1.0 if proof == "local" else gradient_sensitivity(model, bounds, dimension, norm)
    poisson = arrivals.mode == "poisson"
    if sensitivity == math.inf or (poisson and model.clip is None):
        return Uncovered("nothing limits one record's gradient; set model.clip")
    public_point = not isinstance(mechanism, OnMessages) or plan.algorithm.at_broadcast
    lipschitz = 0.0 if public_point else gradient_lipschitz(model, bounds, dimension, norm)
    if lipschitz == math.inf:
        remedy = ", or data.bound" if type(model) in MODELS.values() else ""
        return Uncovered(
            f"nothing limits how fast the gradient changes with θ; set gradient_at: broadcast{remedy}"
        )
    if isinstance(mechanism, MessageNoise):
        sensitivity /= STEPS_PER_SCALE  # A ledger holds the grid, and the noise is this many times as wide.
    gossip = isinstance(plan.algorithm, DecentralizedSgd)
    terms = Terms(
        proof,
        norm,
        sensitivity * records_per_person,
        lipschitz,
        plan.r,
        0.0 if gossip else plan.c,
        batch=plan.algorithm.gradient == "batch",
        repeats=arrivals.size if arrivals.mode == "resample" else None,
        per_round=arrivals.per_round,
        tight=public_point
        and not gossip
        and isinstance(mechanism, OnMessages)
        and mechanism.bound != "recursion",
        records_per_person=records_per_person,
        gossip=gossip,
        calls=plan.algorithm.gradient_calls,
    )
    if isinstance(mechanism, Gaussian):
        terms = replace(terms, add_remove=mechanism.adjacency == "add_remove")
    if poisson and model.clip is not None:
        terms = replace(terms, rate=arrivals.rate, expected_clip=model.clip / arrivals.expected_batch)
    return terms
