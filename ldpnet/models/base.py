"""What a model is: a loss and a gradient for each record, and the limits that are enforced on them.

Every method takes a stack of parameter vectors, `theta[k, dimension]`, and one set of records.
`gradient` and `record_gradients` also take a single vector.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np

from ldpnet.arrays import Array, Floats
from ldpnet.assumptions import Assumption, Declaration, is_built_in
from ldpnet.options import NonNegative, Options, Positive
from ldpnet.records import Records, RowBounds, clipped

Task = Literal["unlabelled", "regression", "classification", "any"]
# A model from outside must leave these alone: each sees many records at once.
ENFORCING = ("gradient", "clipped_gradients", "prepare", "check_rows")
SHORTCUTS = ("in_closed_form", "is_linear_in_records")
# The metadata of a field that holds code from Python, and so is no setting.
CODE = {"code": True}


@dataclass(frozen=True)
class Limits:
    """What is enforced on the gradient as the agent uses it, by the norm p. Infinite means no limit.

    Replacing a record moves its gradient by at most the `sensitivity` S. Without the regularizer `l2`, any
    two gradients lie within the `span` S̄, also at different θ. `lipschitz` is L. A convex loss has
    `curvatures` (μ, L) with μI ⪯ Hessian ⪯ LI. A `linear` gradient is L·θ less the mean record.
    """

    sensitivity: dict[int, float]
    span: dict[int, float]
    lipschitz: dict[int, float]
    curvatures: tuple[float, float] | None
    linear: bool
    l2: float
    clip: float | None
    dimension: int


@dataclass(frozen=True, kw_only=True)
class Model(Options):
    """A loss per record plus the regularizer `l2`·‖θ‖²/2.

    `clip` limits the `clip_norm` norm of each record's gradient; the regularizer is never clipped.
    """

    l2: NonNegative = 0.0
    clip: Positive | None = None
    clip_norm: Literal[1, 2] = 2

    task: ClassVar[Task] = "any"
    quadratic: ClassVar[bool] = False
    has_optimum: ClassVar[bool] = True
    evaluations: ClassVar[int] = 500

    @property
    def in_closed_form(self) -> bool:
        """Whether it is a few lines of ldpnet's own NumPy, which may be given all records at once."""
        return False

    @property
    def is_linear_in_records(self) -> bool:
        """Whether the gradient is θ less the mean record, so that one record can stand for many."""
        return False

    def as_stored(self, options: Collection[str]) -> Self:
        """The model of a run that stored only these options. One that came later may need another default."""
        return self

    def fitted(self, shape: tuple[int, ...], classes: int) -> Self:
        """The model with the options filled in that follow from a record's shape and the classes."""
        return self

    def check_rows(self, bounds: RowBounds, parts: Sequence[Floats]) -> None:
        """Refuse, before the run, prepared rows that are not of the kind that it takes."""

    def training_warnings(self) -> list[str]:
        """How it will train otherwise than its user may expect."""
        return []

    def embed(self, theta: Floats, features: Floats) -> Floats:
        """Rows as the last layer sees them."""
        return features

    def layers(self, dimension: int) -> list[int]:
        """The sizes of θ's consecutive parts."""
        return [dimension]

    def initial(self, dimension: int, rng: np.random.Generator) -> Floats:
        """θ at the start. It is public, and must not depend on data."""
        return np.zeros(dimension)

    def dimension(self, features: int, classes: int) -> int:
        """The length of θ for rows of `features` numbers, before `prepare`."""
        return features

    def prepare(self, features: Floats) -> Floats:
        """Rows as the model reads them."""
        return features

    def losses(self, theta: Floats, records: Records) -> Floats:
        """[k, records], without the regularizer."""
        raise NotImplementedError

    def record_gradients(self, theta: Floats, records: Records) -> Floats:
        """[k, records, dimension], unclipped and without the regularizer."""
        raise NotImplementedError

    def gradient(self, theta: Floats, records: Records, weights: Floats) -> Floats:
        """The weighted sum of the records' clipped gradients, without the regularizer."""
        each = self.record_gradients if self.clip is None else self.clipped_gradients
        return np.asarray(weights @ each(theta, records))

    def clipped_gradients(self, theta: Floats, records: Records) -> Floats:
        """Each record's gradient, which depends on no other record, within the clip if there is one."""
        if self.in_closed_form:
            gradients = self.record_gradients(theta, records)
        else:
            # Outside code that saw all records at once could mix them, and clipping would bound nothing.
            # It could also carry one record to the next in θ, or in an array that it returns every time.
            singles = [records[i : i + 1] for i in range(len(records))]
            each = [np.array(self.record_gradients(theta.copy(), single), float) for single in singles]
            gradients = np.concatenate(each, axis=-2)
        return gradients if self.clip is None else clipped(gradients, self.clip, self.clip_norm)

    def probabilities(self, theta: Floats, features: Floats) -> Floats | None:
        """[k, rows, class], for a model that has them."""
        return None

    def predict(self, theta: Floats, features: Floats) -> Array | None:
        """[k, rows] of class numbers or values, or None for a model that predicts nothing."""
        return None

    def sensitivity(self, bounds: RowBounds, p: int) -> float:
        """S ≥ ‖∇l(θ, ξ) - ∇l(θ, ξ')‖_p for any two rows within `bounds`, before clipping."""
        return math.inf

    def lipschitz(self, bounds: RowBounds, p: int) -> float:
        """L ≥ ‖∇l(θ, ξ) - ∇l(θ', ξ)‖_p / ‖θ - θ'‖_p, before clipping and regularizer."""
        return math.inf

    def longest_gradient(self, bounds: RowBounds, p: int) -> float:
        """A limit on ‖∇l(θ, ξ)‖_p at any θ, before clipping and regularizer."""
        return math.inf

    def curvatures(self, bounds: RowBounds) -> tuple[float, float] | None:
        """The range of the Hessian's eigenvalues, if the clipped gradient is that of a convex loss."""
        return None

    def curvature(self, records: Records) -> float | None:
        """The largest Hessian eigenvalue that the mean loss can have on these records, if known."""
        return None

    def minimizer(self, records: Records, weights: Floats) -> Floats | None:
        """Of the weighted, regularized loss, if there is a formula for it."""
        return None

    def stacked_gradient(self, shards: Sequence[Records]) -> Callable[[Floats], Floats] | None:
        """The mean `gradient` of each of these equally long shards, at one point for each, in a few array
        operations. It must have the very sums that each has alone."""
        return None

    def clip_stretch(self, dimension: int, p: int) -> float:
        """How much clipping can lengthen the difference of two gradients in the ℓp norm."""
        if self.clip is None or (p, self.clip_norm) == (2, 2):
            return 1.0
        return 2.0 if (p, self.clip_norm) == (1, 1) else math.sqrt(dimension)

    def clipped_sensitivity(self, bounds: RowBounds, dimension: int, p: int) -> float:
        """What is left of `sensitivity` after clipping."""
        return self.sensitivity(bounds, p)


def enforced_limits(model: Model, bounds: RowBounds, dimension: int) -> Limits:
    """Constants that a model from outside declares are not enforced, so only its clip counts."""
    sensitivity, span, lipschitz = ({1: math.inf, 2: math.inf} for _ in range(3))
    for p in (1, 2):
        if is_built_in(model):
            sensitivity[p] = model.clipped_sensitivity(bounds, dimension, p)
            span[p] = 2 * model.longest_gradient(bounds, p)
            lipschitz[p] = model.lipschitz(bounds, p) * model.clip_stretch(dimension, p) + model.l2
        if model.clip is not None:
            longest = model.clip * (math.sqrt(dimension) if p < model.clip_norm else 1)
            sensitivity[p], span[p] = min(sensitivity[p], 2 * longest), min(span[p], 2 * longest)
    curvatures, linear = None, False
    if is_built_in(model) and (own := model.curvatures(bounds)):
        curvatures, linear = (own[0] + model.l2, own[1] + model.l2), model.is_linear_in_records
    return Limits(sensitivity, span, lipschitz, curvatures, linear, model.l2, model.clip, dimension)


def _overridden(model: Model) -> list[str]:
    """What a model from outside has changed of the code that keeps records apart."""
    names = [name for name in SHORTCUTS if getattr(model, name)]
    for method in ENFORCING:
        code = getattr(type(model), method)
        if code is not getattr(Model, method) and not (method == "prepare" and is_built_in(code)):
            names.append(method)
    return names


def declare_model(model: Model) -> Declaration:
    name, separate = type(model).__name__, frozenset({Assumption.SEPARATE_RECORDS})
    if own := [] if is_built_in(model) else _overridden(model):
        reason = f"{name} has its own `{own[0]}`, so clipping is not enforced"
        return Declaration(name, reasons={Assumption.SEPARATE_RECORDS: reason}, concerns=separate)
    return Declaration(name, separate, concerns=separate)
