"""A model made of the user's own Python functions."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ldpnet.arrays import Array, Floats
from ldpnet.errors import InputError
from ldpnet.models.base import CODE, Model
from ldpnet.records import Records

RecordFunction = Callable[[Floats, Floats, Array], Any]


@dataclass(frozen=True, kw_only=True)
class FunctionModel(Model):
    """`loss(theta, X, y)` and `gradient(theta, X, y)`, each either per record or the mean over X."""

    loss_function: RecordFunction | None = field(metadata=CODE)
    gradient_function: RecordFunction = field(metadata=CODE)
    predict_function: Callable[[Floats, Floats], Any] | None = field(default=None, metadata=CODE)
    size: int | None = None

    def dimension(self, features: int, classes: int) -> int:
        return self.size or features

    def losses(self, theta: Floats, records: Records) -> Floats:
        if self.loss_function is None:
            return np.full((len(theta), len(records)), np.nan)
        values = [np.asarray(self.loss_function(row.copy(), *_read_only(records)), float) for row in theta]
        if values[0].shape not in ((), (len(records),)):
            raise InputError(f"loss returned shape {values[0].shape}; expected () or ({len(records)},)")
        return np.array([np.broadcast_to(value, len(records)) for value in values])

    def _mean_gradient(self, theta: Floats, records: Records) -> Floats:
        value = np.asarray(self.gradient_function(theta.copy(), *_read_only(records)), float)
        if value.shape not in (theta.shape, (len(records), len(theta))):
            raise InputError(
                f"gradient returned shape {value.shape}; expected ({len(theta)},) or "
                f"({len(records)}, {len(theta)}). Pass `dimension` if θ has another length"
            )
        return value if value.ndim == 1 else np.asarray(value.mean(axis=0))

    def record_gradients(self, theta: Floats, records: Records) -> Floats:
        singles = [records[i : i + 1] for i in range(len(records))]
        rows = [[self._mean_gradient(row, single) for single in singles] for row in np.atleast_2d(theta)]
        return np.reshape(rows, (*theta.shape[:-1], len(records), -1))

    def gradient(self, theta: Floats, records: Records, weights: Floats) -> Floats:
        if self.clip is not None:
            return super().gradient(theta, records, weights)
        total = np.zeros_like(np.atleast_2d(theta))
        for weight in np.unique(weights):
            group = records[np.flatnonzero(weights == weight)]
            total += [weight * len(group) * self._mean_gradient(row, group) for row in np.atleast_2d(theta)]
        return total.reshape(theta.shape)

    def predict(self, theta: Floats, features: Floats) -> Array | None:
        if self.predict_function is None:
            return None
        return np.array([self.predict_function(row.copy(), features) for row in theta])


def _read_only(records: Records) -> tuple[Floats, Array]:
    features, labels = records.features.view(), records.labels.view()
    features.flags.writeable = labels.flags.writeable = False
    return features, labels
