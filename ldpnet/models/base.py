"""Models: per-record losses and gradients, and the constants that privacy bounds need.

Every method takes a stack of parameter vectors, `theta[k, dimension]`, and one set of records.
`gradient` and `record_gradients` also take a single vector.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np
from scipy.special import expit

from ldpnet.arrays import Array, Floats
from ldpnet.errors import SettingError
from ldpnet.options import NonNegative, Options, Positive
from ldpnet.records import Records, RowBounds, clipped, shrink_factors

Task = Literal["unlabelled", "regression", "classification", "any"]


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

    def fitted(self, shape: tuple[int, ...], classes: int) -> Self:
        """The model with the options filled in that follow from a record's shape and the classes."""
        return self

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
        # Outside code that saw all records at once could mix them, and clipping would bound nothing.
        parts = (
            [records] if type(self) in MODELS.values() else [records[i : i + 1] for i in range(len(records))]
        )
        each = [self.record_gradients(theta, part) for part in parts]
        gradients = each[0] if len(each) == 1 else np.concatenate(each, axis=-2)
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

    def curvature(self, records: Records) -> float | None:
        """The largest Hessian eigenvalue that the mean loss can have on these records, if known."""
        return None


@dataclass(frozen=True, kw_only=True)
class Mean(Model):
    """‖θ - ξ‖²/2."""

    task: ClassVar[Task] = "unlabelled"
    quadratic: ClassVar[bool] = True

    def losses(self, theta: Floats, records: Records) -> Floats:
        squares = np.square(theta).sum(axis=1)[:, None] + records.row_norms(2) ** 2
        return np.asarray(squares / 2 - theta @ records.features.T)

    def record_gradients(self, theta: Floats, records: Records) -> Floats:
        return theta[..., None, :] - records.features

    def gradient(self, theta: Floats, records: Records, weights: Floats) -> Floats:
        if self.clip is not None:
            return super().gradient(theta, records, weights)
        return np.asarray(weights.sum() * theta - weights @ records.features)

    def sensitivity(self, bounds: RowBounds, p: int) -> float:
        return 2 * bounds.tightened().norm(p)

    def lipschitz(self, bounds: RowBounds, p: int) -> float:
        return 1.0

    def curvature(self, records: Records) -> float:
        return 1.0


@dataclass(frozen=True, kw_only=True)
class LinearModel(Model):
    """A loss of the scores Wx, whose gradient is therefore residual ⊗ x."""

    intercept: bool = True

    # Bounds on the residual's norm (ℓ1, ℓ2), and on its derivative in the scores (the same in both norms).
    residual_bounds: ClassVar[tuple[float, float]]
    score_curvature: ClassVar[float]

    def dimension(self, features: int, classes: int) -> int:
        return features + self.intercept

    def prepare(self, features: Floats) -> Floats:
        return np.hstack([features, np.ones((len(features), 1))]) if self.intercept else features

    def residuals(self, scores: Floats, targets: Floats) -> Floats:
        """The derivative of the loss in the score."""
        raise NotImplementedError

    def record_gradients(self, theta: Floats, records: Records) -> Floats:
        return self.residuals(theta @ records.features.T, records.targets)[..., None] * records.features

    def gradient(self, theta: Floats, records: Records, weights: Floats) -> Floats:
        residuals = self.residuals(theta @ records.features.T, records.targets)
        if self.clip is not None:
            residuals *= shrink_factors(np.abs(residuals) * records.row_norms(self.clip_norm), self.clip)
        residuals *= weights
        return residuals @ records.features

    def _prepared(self, bounds: RowBounds) -> RowBounds:
        return bounds.with_intercept() if self.intercept else bounds.tightened()

    def sensitivity(self, bounds: RowBounds, p: int) -> float:
        return 2 * self.residual_bounds[p - 1] * self._prepared(bounds).norm(p)

    def lipschitz(self, bounds: RowBounds, p: int) -> float:
        rows = self._prepared(bounds)
        return self.score_curvature * (rows.l1 * rows.box if p == 1 else rows.l2**2)

    def curvature(self, records: Records) -> float:
        rows = records.features[:20_000]
        direction = np.cos(np.arange(rows.shape[1])) + 2
        largest = 0.0
        for _ in range(20):  # Power iteration: a rough value serves, and rows may be wide.
            direction = (rows @ direction) @ rows / len(rows)
            largest = float(np.linalg.norm(direction))
            direction /= largest or 1.0
        return self.score_curvature * largest


@dataclass(frozen=True, kw_only=True)
class LeastSquares(LinearModel):
    """(θ·x - y)²/2. Its gradient is unbounded, so a guarantee needs `clip`."""

    task: ClassVar[Task] = "regression"
    quadratic: ClassVar[bool] = True
    residual_bounds: ClassVar[tuple[float, float]] = (math.inf, math.inf)
    score_curvature: ClassVar[float] = 1.0

    def losses(self, theta: Floats, records: Records) -> Floats:
        return np.asarray(np.square(theta @ records.features.T - records.labels) / 2)

    def residuals(self, scores: Floats, targets: Floats) -> Floats:
        return scores - targets

    def predict(self, theta: Floats, features: Floats) -> Array:
        return theta @ features.T


@dataclass(frozen=True, kw_only=True)
class Logistic(LinearModel):
    """log(1 + exp(θ·x)) - y θ·x, for labels 0 and 1."""

    task: ClassVar[Task] = "classification"
    residual_bounds: ClassVar[tuple[float, float]] = (1.0, 1.0)
    score_curvature: ClassVar[float] = 0.25

    def dimension(self, features: int, classes: int) -> int:
        if classes != 2:
            raise SettingError("model.kind", f"`logistic` needs 2 classes, not {classes}; use `softmax`")
        return features + self.intercept

    def losses(self, theta: Floats, records: Records) -> Floats:
        scores = theta @ records.features.T
        softplus = np.maximum(scores, 0) + np.log1p(np.exp(-np.abs(scores)))
        return np.asarray(softplus - records.targets * scores)

    def residuals(self, scores: Floats, targets: Floats) -> Floats:
        return expit(scores) - targets  # type: ignore[no-any-return]

    def predict(self, theta: Floats, features: Floats) -> Array:
        return (theta @ features.T > 0).astype(np.int64)

    def probabilities(self, theta: Floats, features: Floats) -> Floats:
        return np.asarray(expit((theta @ features.T)[..., None] * [-1, 1]))


@dataclass(frozen=True, kw_only=True)
class Softmax(LinearModel):
    """Cross-entropy of softmax(Wx), where θ holds W row by row, one row per class."""

    task: ClassVar[Task] = "classification"
    residual_bounds: ClassVar[tuple[float, float]] = (2.0, math.sqrt(2))
    score_curvature: ClassVar[float] = 0.5

    def dimension(self, features: int, classes: int) -> int:
        return classes * (features + self.intercept)

    def _scores(self, theta: Floats, features: Floats) -> Floats:
        """[..., class, row], less each row's largest."""
        scores = (theta.reshape(-1, features.shape[1]) @ features.T).reshape(
            *theta.shape[:-1], -1, len(features)
        )
        scores -= scores.max(axis=-2, keepdims=True)
        return scores

    def losses(self, theta: Floats, records: Records) -> Floats:
        scores = self._scores(theta, records.features)
        return np.asarray(
            np.log(np.exp(scores).sum(axis=1)) - scores[:, records.labels, np.arange(len(records))]
        )

    def _class_residuals(self, theta: Floats, records: Records) -> Floats:
        residuals = np.exp(self._scores(theta, records.features))
        residuals /= residuals.sum(axis=-2, keepdims=True)
        residuals[..., records.labels, np.arange(len(records))] -= 1
        return residuals

    def record_gradients(self, theta: Floats, records: Records) -> Floats:
        outer = self._class_residuals(theta, records).swapaxes(-1, -2)[..., None] * records.features[:, None]
        return outer.reshape(*theta.shape[:-1], len(records), -1)

    def gradient(self, theta: Floats, records: Records, weights: Floats) -> Floats:
        residuals = self._class_residuals(theta, records)
        if self.clip is not None:
            norms = np.linalg.norm(residuals, self.clip_norm, axis=-2, keepdims=True)
            residuals *= shrink_factors(norms * records.row_norms(self.clip_norm), self.clip)
        residuals *= weights
        return (residuals.reshape(-1, len(records)) @ records.features).reshape(theta.shape)

    def predict(self, theta: Floats, features: Floats) -> Array:
        return np.asarray(self._scores(theta, features).argmax(axis=1))

    def probabilities(self, theta: Floats, features: Floats) -> Floats:
        odds = np.exp(self._scores(theta, features)).swapaxes(-1, -2)
        return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


MODELS: dict[str, type[Model]] = {
    "mean": Mean,
    "least_squares": LeastSquares,
    "logistic": Logistic,
    "softmax": Softmax,
}
