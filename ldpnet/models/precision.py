"""Bits for each layer, by learned importance (LIMPQ: Tang et al., arXiv 2203.08368). This module needs torch.

Unlike the paper, it quantizes only parameters, as only they are sent, and it searches every tensor over
2 to 8 bits, the first and last too.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from scipy import optimize
from torch import Tensor

from ldpnet.arrays import Floats
from ldpnet.errors import SettingError
from ldpnet.models.functional import seeded, tensor
from ldpnet.models.neural import Neural
from ldpnet.records import Records, fingerprint

WIDTHS = (2, 3, 4, 5, 6, 8)
BATCH = 32
_learned: dict[tuple[str, str, int], Floats] = {}


def quantized(values: Tensor, scale: Tensor, bits: int) -> Tensor:
    """s·round(clip(v/s)), through which gradients pass as if there were no rounding."""
    steps = (values / scale).clamp(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    return scale * (steps + (steps.round() - steps).detach())


def learn_scales(model: Neural, public: Records, steps: int) -> Floats:
    """[layer, width]. After plain training, each batch makes one pass at every width and one at random
    widths."""
    network, rng = model.network, np.random.default_rng(0)
    theta = tensor(network.start).requires_grad_()

    def loss_at(parameters: Tensor, batch: Records) -> Tensor:
        return network.losses(
            network.forward(parameters, tensor(batch.features)), torch.from_numpy(batch.labels)
        ).mean()

    with seeded(0):
        optimizer = torch.optim.SGD([theta], lr=0.05, momentum=0.5)
        for _ in range(2 * steps):
            optimizer.zero_grad()
            loss_at(theta, public[rng.integers(len(public), size=BATCH)]).backward()  # type: ignore[no-untyped-call]
            optimizer.step()
        layers = np.split(theta.detach().numpy(), np.cumsum(network.sizes)[:-1])
        reach = np.array([max(abs(layer.mean()) + 3 * layer.std(), 1e-6) for layer in layers])
        scales = tensor(reach[:, None] / 2.0 ** (np.array(WIDTHS) - 1)).requires_grad_()
        damping = tensor(1 / np.sqrt(np.outer(network.sizes, 2.0 ** (np.array(WIDTHS) - 1) - 1)))
        floor = scales.detach() / 10
        optimizer = torch.optim.SGD([theta, scales], lr=0.01, momentum=0.5)
        for _ in range(steps):
            optimizer.zero_grad()
            batch, count = public[rng.integers(len(public), size=BATCH)], len(layers)
            for choice in (
                *([width] * count for width in range(len(WIDTHS))),
                rng.integers(len(WIDTHS), size=count).tolist(),
            ):
                parts = enumerate(zip(torch.split(theta, network.sizes), choice, strict=True))
                rounded = [
                    quantized(part, scales[layer, width], WIDTHS[width]) for layer, (part, width) in parts
                ]
                loss_at(torch.cat(rounded), batch).backward()  # type: ignore[no-untyped-call]
            assert scales.grad is not None
            scales.grad *= damping
            optimizer.step()
            scales.data.clamp_(min=floor)
    return scales.detach().double().numpy()


def choose_widths(scales: Floats, sizes: Sequence[int], widths: Sequence[int], budget: float) -> list[int]:
    """For each layer the index of a width, to minimize the sum of their scales within `budget` bits.

    A width is barred if its scale is below that of the next wider one.
    """
    allowed = np.column_stack([scales[:, :-1] >= scales[:, 1:], np.ones(len(sizes))])
    one_each = optimize.LinearConstraint(np.kron(np.eye(len(sizes)), np.ones(len(widths))), 1, 1)
    affordable = optimize.LinearConstraint(np.outer(sizes, widths).ravel(), 0, budget)
    found = optimize.milp(
        scales.ravel(),
        constraints=[one_each, affordable],
        integrality=np.ones(scales.size),
        bounds=(0, allowed.ravel()),
    )
    if not found.success:
        raise SettingError("mechanism.precision.bits", "no choice of widths fits this budget; raise it")
    return [int(index) for index in found.x.reshape(scales.shape).argmax(axis=1)]


def layer_grids(model: Neural, public: Records, bits: float, steps: int) -> list[float]:
    """Each layer's learned scale at its chosen width."""
    alike = repr(model), fingerprint([public]), steps
    if alike not in _learned:
        _learned[alike] = learn_scales(model, public, steps)
    scales, sizes = _learned[alike], model.network.sizes
    if not math.isfinite(scales.sum()):
        raise SettingError(
            "mechanism.precision", "training on the public rows diverged; set layer_scales instead"
        )
    chosen = choose_widths(scales, sizes, WIDTHS, bits * sum(sizes))
    return [float(f"{own[width]:.3g}") for own, width in zip(scales, chosen, strict=True)]
