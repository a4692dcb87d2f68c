"""The network's objective F, the mean over agents of their whole-shard loss, and its central optimum."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ldpnet.arrays import Floats
from ldpnet.models.base import Model
from ldpnet.records import Records, Shard, fingerprint

TOLERANCE = 1e-10
SCORES_AT_ONCE = 4_000_000
REMEMBERED = 64
_solved: dict[tuple[str, str, int], tuple[Floats | None, str | None]] = {}


def mean_losses(model: Model, theta: Floats, records: Records, weights: Floats | None = None) -> Floats:
    """Each row's mean loss, a few rows at a time so that many agents need little memory."""
    size = max(1, SCORES_AT_ONCE // len(records))
    stacks = (theta[i : i + size] for i in range(0, len(theta), size))
    return np.concatenate([np.average(model.losses(stack, records), 1, weights) for stack in stacks])


class Objective:
    """F and its minimum. Clipping changes the method, not the objective, so it plays no part here.

    `optimum` is None if it cannot be known. `warning` is set if F* may be off by more than 1e-10.
    """

    def __init__(self, model: Model, shards: Sequence[Shard], dimension: int) -> None:
        self._model = replace(model, clip=None)
        parts = [part for shard in shards if (part := shard.stand_in) is not None]
        self._parts = parts
        self.warning: str | None = None
        self.optimum: Floats | None = None
        if len(parts) < len(shards) or not parts:  # Records that are yet to come have no optimum.
            return
        self._records = Records.join(parts)
        self._weights = np.concatenate([np.full(len(p), 1 / (len(p) * len(parts))) for p in parts])
        # Sweeps meet the same problem again and again, and a solve can take longer than a run.
        alike = repr(self._model), fingerprint(parts), dimension
        if alike not in _solved or not model.in_closed_form:
            if len(_solved) > REMEMBERED:
                _solved.clear()
            _solved[alike] = self._solve(dimension), self.warning
        self.optimum, self.warning = _solved[alike]
        self._minimum = np.nan if self.optimum is None else self.values(self.optimum[None])[0]

    def values(self, theta: Floats) -> Floats:
        if self._model.is_linear_in_records:
            centre = self._weights @ self._records.features
            losses = np.square(theta - centre).sum(axis=1) / 2  # Up to the same constant.
        else:
            # A function of the user's may give only the mean over the records it is shown.
            whole = self._model.in_closed_form
            parts = [(self._records, self._weights)] if whole else [(part, None) for part in self._parts]
            losses = np.mean([mean_losses(self._model, theta, *part) for part in parts], axis=0)
        return np.asarray(losses + self._model.l2 / 2 * np.square(theta).sum(axis=1))

    def gaps(self, theta: Floats) -> Floats:
        """F(θ) - F* for each row. Rounding can push it a hair below zero, which counts as zero."""
        return np.asarray(np.maximum(self.values(theta) - self._minimum, 0))

    def heterogeneity(self, theta: Floats) -> Floats:
        """‖∇F(θ) - ∇F_i(θ)‖² for each agent. ζ² is the largest of these over agents and points."""
        own = np.array(
            [self._model.gradient(theta, part, np.full(len(part), 1 / len(part))) for part in self._parts]
        )
        return np.asarray(np.square(own - own.mean(axis=0)).sum(axis=1))

    def _gradient(self, theta: Floats) -> Floats:
        return np.asarray(
            self._model.gradient(theta[None], self._records, self._weights)[0] + self._model.l2 * theta
        )

    def _solve(self, dimension: int) -> Floats | None:
        from scipy import optimize

        model = self._model
        if model.in_closed_form and (exact := model.minimizer(self._records, self._weights)) is not None:
            return exact
        start = np.zeros(dimension)
        if np.isnan(self.values(start[None])[0]):
            return None
        found = optimize.minimize(
            lambda theta: (self.values(theta[None])[0], self._gradient(theta)),
            start,
            jac=True,
            method="L-BFGS-B",
            options={"ftol": 0, "gtol": 1e-11, "maxiter": 3000, "maxcor": 30},
        )
        # Strong convexity gives F(θ) - F* ≤ ‖∇F‖²/(2μ); without it only a vanishing gradient is evidence.
        slope = float(np.linalg.norm(found.jac))
        if not slope**2 <= 2 * TOLERANCE * max(model.l2, 1e-4 * (model.l2 == 0)):
            self.warning = (
                f"the central solver stopped at gradient norm {slope:.1e}, so gaps may be off by more "
                f"than {TOLERANCE:g}; a positive model.l2 or better scaled features make it exact"
            )
        return np.asarray(found.x)
