"""From a gradient back to the records that gave it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize

from ldpnet.arrays import Floats
from ldpnet.errors import InputError
from ldpnet.experiments.eavesdropping import Estimate, require_finite
from ldpnet.models.base import Model
from ldpnet.models.convex import LeastSquares, LinearModel, Logistic
from ldpnet.models.neural import Neural
from ldpnet.records import Records

# How strongly the adaptive attacker believes that neighbouring pixels are alike, in nats per unit of
# difference.
SMOOTHNESS = 5.0


def closed_form(model: Model, estimate: Estimate, features: int, limits: tuple[float, float]) -> Records:
    """A linear model's gradient is residual ⊗ x, and the intercept's entry shows the scale."""
    gradient = estimate.gradient - model.l2 * estimate.theta
    require_finite(gradient, estimate.theta)
    if not isinstance(model, LinearModel):
        return Records(np.clip(estimate.theta - gradient, *limits)[None], np.zeros(1))
    left, values, right = np.linalg.svd(gradient.reshape(-1, features + model.intercept), full_matrices=False)
    row = right[0]
    scale = row[-1] if model.intercept else row[np.abs(row).argmax()] / min(limits[1], 1.0)
    row, residual = row / (scale or 1), left[:, 0] * values[0] * scale
    if isinstance(model, LeastSquares):
        label = estimate.theta @ row - residual[0]
    else:
        label = int(residual[0] < 0) if isinstance(model, Logistic) else residual.argmin()
    records = Records(np.clip(row[:features], *limits)[None], np.array([label]))
    require_finite(records.features, records.labels)
    return records


def match_gradient(
    model: Neural,
    estimate: Estimate,
    count: int,
    limits: tuple[float, float],
    guess_labels: bool,
    prior: bool,
    iterations: int,
    progress: Callable[[float], None],
) -> Records:
    """DLG (Zhu et al. 2019) moves `count` dummy records, and with `guess_labels` their labels, until their
    gradient is the observed one. iDLG (Zhao et al. 2020) reads the label off the last layer's gradient.

    With `prior`, it finds the most probable smooth image instead, given the estimate's noise.
    """
    import torch

    from ldpnet.models.functional import seeded, tensor

    assert model.shape and model.outputs
    network, size, shape = model.network, count * math.prod(model.shape), model.shape
    if network.takes_integers:
        raise InputError("the attack moves records continuously, and this network takes integers")
    observed = estimate.gradient - model.l2 * estimate.theta
    last = observed[-network.sizes[-1] :].reshape(model.outputs, -1).sum(axis=1) if not guess_labels else None
    theta, target = tensor(estimate.theta).requires_grad_(), tensor(observed)

    def mismatch(point: Floats) -> tuple[float, Floats]:
        dummy = tensor(point).requires_grad_()
        rows = dummy[:size].view(count, -1)
        labels = dummy[size:].view(count, -1).softmax(1) if last is None else torch.tensor([last.argmin()])
        loss = network.losses(network.forward(theta, rows), labels).mean()
        (gradient,) = torch.autograd.grad(loss, theta, create_graph=True)
        if model.clip is not None:
            gradient = gradient * (model.clip / gradient.norm(model.clip_norm).clamp(min=model.clip))
        cost: Any = (gradient - target).double().square().sum()
        if prior and len(shape) > 1:
            steps = (rows.view(count, *shape).diff(dim=axis) for axis in (-1, -2))
            cost = cost + 2 * estimate.variance * SMOOTHNESS * sum(
                (step.square() + 1e-3).sqrt().sum() for step in steps
            )
        progress(1)
        return float(cost.detach()), torch.autograd.grad(cost, dummy)[0].double().numpy()

    free = count * model.outputs * guess_labels
    start = np.append(np.clip(np.random.default_rng(0).normal(0.1, 0.1, size), *limits), np.zeros(free))
    with seeded(0):
        require_finite(*map(np.asarray, mismatch(start)))
        found = optimize.minimize(
            mismatch,
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=[limits] * size + [(None, None)] * free,
            options={"maxfun": iterations, "maxiter": iterations, "ftol": 0, "gtol": 0},
        ).x
    labels = found[size:].reshape(count, -1).argmax(axis=1) if last is None else np.array([last.argmin()])
    return Records(found[:size].reshape(count, -1), labels)
