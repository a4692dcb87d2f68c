"""A torch module as pure functions of one flat θ. This module needs torch."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, func, nn

from ldpnet.arrays import Array, Floats

NUMBERS_AT_ONCE = 2_000_000
ROWS_AT_ONCE = 250
# The sum is taken in single precision, and its rounding must not take a gradient past the clip.
CLIP_MARGIN = 1 - 1e-4
# Two sums that differ in one record may each be off by this share of its clip, and stay within the margin.
SUM_ERROR = 0.49e-4


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """One thread, so that sums round alike on every engine; and the caller's own random state is kept."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


def without_batch_norm(module: nn.Module) -> nn.Module:
    """Group norm takes its place, as batch norm mixes records and keeps statistics of them."""
    if isinstance(module, nn.modules.batchnorm._BatchNorm):
        return nn.GroupNorm(1, module.num_features, module.eps, module.affine)
    for name, child in module.named_children():
        setattr(module, name, without_batch_norm(child))
    return module


def tensor(values: Array) -> Tensor:
    return torch.from_numpy(np.array(values, np.float32))


class Functional:
    """The loss is cross-entropy."""

    def __init__(self, module: nn.Module, shape: list[int]) -> None:
        self._module = without_batch_norm(module).float().cpu().eval()
        self._shape = shape
        trained = {name: p for name, p in self._module.named_parameters() if p.requires_grad}
        self.shapes = {name: parameter.shape for name, parameter in trained.items()}
        self.sizes = [parameter.numel() for parameter in trained.values()]
        self.start = np.concatenate([p.detach().double().numpy().ravel() for p in trained.values()])
        self._last: tuple[Any, ...] = ()

    def forward(self, theta: Tensor, rows: Tensor) -> Tensor:
        parts = zip(self.shapes.items(), theta.split(self.sizes), strict=True)  # type: ignore[no-untyped-call]
        return self._call({name: part.view(shape) for (name, shape), part in parts}, rows)

    def _call(self, parameters: dict[str, Tensor], rows: Tensor) -> Tensor:
        # Copies of the buffers, so that nothing about a record outlasts the call.
        buffers = {name: buffer.clone() for name, buffer in self._module.named_buffers()}
        outputs: Tensor = func.functional_call(
            self._module, parameters | buffers, rows.view(-1, *self._shape)
        )
        return outputs.view(len(rows), -1)

    @staticmethod
    def losses(outputs: Tensor, labels: Tensor) -> Tensor:
        return nn.functional.cross_entropy(outputs, labels, reduction="none")

    def outputs(self, theta: Floats, features: Floats) -> Floats:
        """For a stack of θ. Loss, labels and probabilities ask for the same in turn, so the last is kept."""
        if not self._last or self._last[1] is not features or not np.array_equal(self._last[0], theta):
            with seeded(0), torch.no_grad():
                parts = tensor(features).split(ROWS_AT_ONCE)  # type: ignore[no-untyped-call]
                each = [torch.cat([self.forward(tensor(own), rows) for rows in parts]) for own in theta]
            self._last = theta.copy(), features, torch.stack(each).double().numpy()
        return self._last[2]  # type: ignore[no-any-return]

    def embeddings(self, theta: Floats, features: Floats) -> Floats:
        """What goes into the last dense layer, or the outputs if there is none."""
        seen: list[Tensor] = []
        dense = [module for module in self._module.modules() if isinstance(module, nn.Linear)][-1:]
        hooks = [
            module.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].flatten(1)))
            for module in dense
        ]
        try:
            self._last = ()
            outputs = self.outputs(theta[None], features)[0]
        finally:
            for hook in hooks:
                hook.remove()
        return torch.cat(seen).double().numpy() if seen else outputs

    def gradient(self, theta: Floats, features: Floats, labels: Array, weights: Floats) -> Floats:
        """Unclipped. Only here is dropout on; its masks follow from θ, so that a round can be repeated."""
        flat = tensor(theta).requires_grad_()
        with seeded(zlib.crc32(flat.detach().numpy().tobytes())):
            self._module.train()
            try:
                for part in _slices(len(labels), ROWS_AT_ONCE):
                    losses = self.losses(self.forward(flat, tensor(features[part])), _targets(labels[part]))
                    (losses @ tensor(weights[part])).backward()  # type: ignore[no-untyped-call]
            finally:
                self._module.eval()
        assert flat.grad is not None
        return flat.grad.double().numpy()

    def each_gradient(
        self, theta: Floats, features: Floats, labels: Array
    ) -> Iterator[tuple[slice, list[Tensor]]]:
        """Per record and layer. vmap gives each record a batch of its own, so no layer can mix them."""

        def loss(parameters: dict[str, Tensor], row: Tensor, label: Tensor) -> Tensor:
            return self.losses(self._call(parameters, row[None]), label[None])[0]

        parts = zip(self.shapes.items(), tensor(theta).split(self.sizes), strict=True)  # type: ignore[no-untyped-call]
        parameters = {name: part.view(shape) for (name, shape), part in parts}
        each: Callable[..., dict[str, Tensor]] = func.vmap(func.grad(loss), in_dims=(None, 0, 0))
        for part in _slices(len(labels), max(1, NUMBERS_AT_ONCE // len(theta))):
            layers = each(parameters, tensor(features[part]), _targets(labels[part]))
            yield part, [layer.flatten(1) if layer.ndim > 1 else layer[:, None] for layer in layers.values()]

    def record_gradients(self, theta: Floats, features: Floats, labels: Array) -> Floats:
        with seeded(0):
            return (
                torch.cat([torch.cat(layers, 1) for _, layers in self.each_gradient(theta, features, labels)])
                .double()
                .numpy()
            )

    def clipped_gradient(
        self, theta: Floats, features: Floats, labels: Array, weights: Floats, clip: float, p: int
    ) -> Floats:
        """The sum in single precision where that is provably within the margin, and else the one in double.

        Rounding grows with the batch, and a huge record's factor is too small for single precision. Either
        way the result is close to a sum of clipped terms, so the choice lets no record pass its clip.
        """
        single, double = np.zeros(len(theta)), np.zeros(len(theta))
        with seeded(0):
            for part, layers in self.each_gradient(theta, features, labels):
                wide = [layer.double() for layer in layers]
                each = torch.stack([torch.linalg.vector_norm(layer, p, dim=1) for layer in wide])
                norms = torch.linalg.vector_norm(each, p, dim=0)
                if not (finite := norms.isfinite()).all():
                    layers = [torch.where(finite[:, None], layer, 0) for layer in layers]
                    wide = [layer.double() for layer in layers]
                shrink = torch.where(finite, CLIP_MARGIN * clip / norms.clamp(min=clip), 0) * tensor(
                    weights[part]
                )
                rounded = shrink.float()
                single += torch.cat([rounded @ layer for layer in layers]).numpy()
                # A subnormal factor can be rounded up by far more than the usual last digit.
                factors = torch.where(rounded <= shrink * (1 + 1e-7), rounded, shrink)
                double += torch.cat([factors @ layer for layer in wide]).numpy()
        allowed = SUM_ERROR * clip * weights.min(where=weights > 0, initial=np.inf)
        return single if np.linalg.norm(single - double, p) <= allowed else double


def _slices(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def _targets(labels: Array) -> Tensor:
    return torch.from_numpy(labels.astype(np.int64))
