"""The built-in convex models, with the constants that privacy bounds need."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import expit

from ldpnet.arrays import Array, Floats
from ldpnet.assumptions import is_built_in
from ldpnet.errors import SettingError
from ldpnet.models.base import Model, Task
from ldpnet.records import Records, RowBounds, shrink_factors

LARGEST_SOLVED = 4096


@dataclass(frozen=True, kw_only=True)
class ConvexModel(Model):
    """Its `gradient` is a shortcut that takes all records at once."""

    def __init_subclass__(cls) -> None:
        # A shortcut would pass over a subclass's own `record_gradients`, and let its code mix records.
        if not is_built_in(cls) and is_built_in(cls.gradient):
            cls.gradient = Model.gradient  # type: ignore[method-assign]

    @property
    def in_closed_form(self) -> bool:
        return is_built_in(self)


@dataclass(frozen=True, kw_only=True)
class Mean(ConvexModel):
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

    @property
    def is_linear_in_records(self) -> bool:
        return self.in_closed_form and self.clip is None

    def sensitivity(self, bounds: RowBounds, p: int) -> float:
        return 2 * bounds.tightened().norm(p)

    def clipped_sensitivity(self, bounds: RowBounds, dimension: int, p: int) -> float:
        # The other models' S is twice a limit on one gradient's length, which clipping keeps.
        return self.sensitivity(bounds, p) * self.clip_stretch(dimension, p)

    def lipschitz(self, bounds: RowBounds, p: int) -> float:
        return 1.0

    def curvatures(self, bounds: RowBounds) -> tuple[float, float] | None:
        return (1.0, 1.0) if self.clip is None else None

    def curvature(self, records: Records) -> float:
        return 1.0

    def minimizer(self, records: Records, weights: Floats) -> Floats:
        return np.asarray(weights @ records.features / (1 + self.l2))


@dataclass(frozen=True, kw_only=True)
class LinearModel(ConvexModel):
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

    def stacked_gradient(self, shards: Sequence[Records]) -> Callable[[Floats], Floats] | None:
        """A stacked `matmul` makes each agent's own call; `einsum` would not."""
        features = shards[0].features[None] if len(shards) == 1 else np.array([s.features for s in shards])
        transposed, weight, clip = features.swapaxes(1, 2), np.array(1 / len(shards[0])), self.clip
        targets = np.array([[shard.targets] for shard in shards])
        norms = np.array([[shard.row_norms(self.clip_norm)] for shard in shards])

        def gradient(points: Floats) -> Floats:
            residuals = self.residuals(points[:, None] @ transposed, targets)
            if clip is not None:
                residuals *= shrink_factors(np.abs(residuals) * norms, clip)
            residuals *= weight
            return (residuals @ features)[:, 0]

        return gradient

    def _prepared(self, bounds: RowBounds) -> RowBounds:
        return bounds.with_intercept() if self.intercept else bounds.tightened()

    def sensitivity(self, bounds: RowBounds, p: int) -> float:
        return 2 * self.longest_gradient(bounds, p)

    def longest_gradient(self, bounds: RowBounds, p: int) -> float:
        return self.residual_bounds[p - 1] * self._prepared(bounds).norm(p)

    def lipschitz(self, bounds: RowBounds, p: int) -> float:
        rows = self._prepared(bounds)
        return self.score_curvature * (rows.l1 * rows.box if p == 1 else rows.l2**2)

    def curvatures(self, bounds: RowBounds) -> tuple[float, float] | None:
        """A clip cuts the one residual to ±clip/‖x‖, so it still rises with the score, and no faster."""
        return 0.0, self.lipschitz(bounds, 2)

    def clip_stretch(self, dimension: int, p: int) -> float:
        return 1.0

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

    def minimizer(self, records: Records, weights: Floats) -> Floats | None:
        if (dimension := records.features.shape[1]) > LARGEST_SOLVED:
            return None
        root = np.sqrt(weights)
        design = np.vstack([records.features * root[:, None], np.sqrt(self.l2) * np.eye(dimension)])
        return np.asarray(np.linalg.lstsq(design, np.append(records.labels * root, np.zeros(dimension)))[0])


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

    def stacked_gradient(self, shards: Sequence[Records]) -> None:
        return None

    def curvatures(self, bounds: RowBounds) -> tuple[float, float] | None:
        """A clip shrinks all residuals together, and what comes of that is no gradient of any loss."""
        return super().curvatures(bounds) if self.clip is None else None

    def clip_stretch(self, dimension: int, p: int) -> float:
        return Model.clip_stretch(self, dimension, p)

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
