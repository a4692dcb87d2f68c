"""A torch module as pure functions of one flat θ. This module needs torch."""

import random
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, func, nn

from ldpnet.arrays import Array, Floats
from ldpnet.errors import SettingError
from ldpnet.models.calling import made_up_rows, working_call
from ldpnet.models.layers import fixed_layers, make_gradients_dense, thaw_batch_norm, without_batch_norm

NUMBERS_AT_ONCE = 2_000_000
ROWS_AT_ONCE = 250
# The sum is taken in single precision, and its rounding must not take a gradient past the clip.
CLIP_MARGIN = 1 - 1e-4
# Two sums that differ in one record may each be off by this share of its clip, and stay within the margin.
SUM_ERROR = 0.49e-4
# A checkpoint calls its layers again in the backward pass, when they no longer hold θ.
NO_CHECKPOINTS = "it uses gradient checkpointing, or other hooks on saved tensors; turn that off"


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


@contextmanager
def _same_draws() -> Iterator[None]:
    """The global generators of Python and NumPy are put back afterwards."""
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002


def tensor(values: Array) -> Tensor:
    return torch.from_numpy(np.array(values, np.float32))


class Functional:
    """The loss is cross-entropy."""

    def __init__(self, module: nn.Module, shape: list[int], keep_fixed: bool = True) -> None:
        if any(map(nn.parameter.is_lazy, module.state_dict(keep_vars=True).values())):
            raise SettingError("model", "the network has lazy layers; call it once on made-up input first")
        self._fixed = list(fixed_layers(module, module)) if keep_fixed else []
        if not keep_fixed:
            thaw_batch_norm(module)
        self._module = without_batch_norm(module, self._fixed).cpu()
        self._set_training(False)
        make_gradients_dense(self._module)
        trained = {name: p for name, p in self._module.named_parameters() if p.requires_grad}
        if not trained or any(parameter.is_complex() for parameter in trained.values()):
            raise SettingError(
                "model", "the network needs parameters that are not frozen, and only real ones"
            )
        self.shapes = {name: parameter.shape for name, parameter in trained.items()}
        self.sizes = [parameter.numel() for parameter in trained.values()]
        self.start = np.concatenate([p.detach().float().double().numpy().ravel() for p in trained.values()])
        with torch.no_grad():
            self.call = working_call(self._module, shape)
        self._last: tuple[Any, ...] = ()

    @property
    def takes_integers(self) -> bool:
        return not self.call.inputs.is_floating_point

    def vocabularies(self) -> Floats:
        with seeded(0), torch.no_grad():
            return self.call.vocabularies()

    def try_out(self, each_record: bool) -> int:
        """Do on made-up records what a run will do, so that it fails here. Returns the number of outputs."""
        features, labels = made_up_rows(self.call.shape).numpy(), np.zeros(2)
        outputs = int(self.outputs(self.start[None], features).shape[2])
        with torch.autograd.graph.disable_saved_tensors_hooks(NO_CHECKPOINTS):
            if each_record:
                self._check_records_apart(features)
            else:
                self.gradient(self.start, features, labels, np.ones(2))
        return outputs

    def _check_records_apart(self, features: Floats) -> None:
        with seeded(0), torch.no_grad():
            if self.call.needs_two and self.call.mixes_records():
                raise SettingError(
                    "model.clip", "the network mixes the records of a batch, and fails on a single one"
                )
        self.record_gradients(self.start, features, np.zeros(2))
        found = []
        for row in (0, 1, 1, 0):  # Each comes once after itself, and once after the other.
            with _same_draws():
                found.append(self.record_gradients(self.start, features[[row]], np.zeros(1)))
        if not self.takes_integers:
            self._show_extremes(features)
        with _same_draws():
            found.append(self.record_gradients(self.start, features[[0]], np.zeros(1)))
        for first, again in ((found[0], found[3]), (found[1], found[2]), (found[0], found[4])):
            if np.linalg.norm(first - again) > 1e-5 * np.linalg.norm(first):
                raise SettingError(
                    "model.clip",
                    "the network gives one record different gradients from call to call, so it may carry "
                    "records along, which no clip bounds; keep its state in buffers, and draw from torch",
                )

    def _show_extremes(self, features: Floats) -> None:
        """Zeros and ones leave a running maximum or minimum as it is."""
        for factor in (2, -1, 1e4, -1e4):
            with _same_draws(), suppress(Exception):  # A network need not take such rows.
                self.record_gradients(self.start, features * factor, np.zeros(2))

    def minds_mode(self) -> bool:
        """Whether training mode changes what it computes or draws."""
        found = []
        for training in (False, True):
            self._set_training(training)
            try:
                with seeded(0), _same_draws(), torch.no_grad():
                    found.append((self.call({}, made_up_rows(self.call.shape)), torch.get_rng_state()))
            except Exception:
                return True
            finally:
                self._set_training(False)
        (plain, draws), (trained, training_draws) = found
        same = plain.shape == trained.shape and torch.allclose(plain, trained, atol=1e-5, equal_nan=True)
        return not (same and torch.equal(draws, training_draws))

    def _set_training(self, training: bool) -> None:
        self._module.train(training)
        for layer in self._fixed:
            layer.training = False

    def _parameters(self, theta: Tensor) -> dict[str, Tensor]:
        parts = zip(self.shapes.items(), theta.split(self.sizes), strict=True)  # type: ignore[no-untyped-call]
        return {name: part.view(shape) for (name, shape), part in parts}

    def forward(self, theta: Tensor, rows: Tensor) -> Tensor:
        # A layer may change its weights in place, as an embedding with `max_norm` does, or its input.
        parameters = {name: part.clone() for name, part in self._parameters(theta).items()}
        return self.call(parameters, rows.clone())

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
        return torch.cat(seen)[: len(features)].double().numpy() if seen else outputs

    def gradient(self, theta: Floats, features: Floats, labels: Array, weights: Floats) -> Floats:
        """Unclipped. Only here is training mode on; masks follow from θ, so that a round can be repeated."""
        flat = tensor(theta).requires_grad_()
        with seeded(zlib.crc32(flat.detach().numpy().tobytes())), torch.enable_grad():
            self._set_training(True)
            try:
                for part in _slices(len(labels), ROWS_AT_ONCE):
                    losses = self.losses(self.forward(flat, tensor(features[part])), _targets(labels[part]))
                    torch.autograd.backward(losses @ tensor(weights[part]), inputs=[flat])
            finally:
                self._set_training(False)
        assert flat.grad is not None
        return flat.grad.double().numpy()

    def each_gradient(
        self, theta: Floats, features: Floats, labels: Array
    ) -> Iterator[tuple[slice, list[Tensor]]]:
        """Per record and layer. Each record has a batch of its own, so no layer can mix them."""
        each = self._side_by_side if self._vmap_works else self._one_by_one
        for part in _slices(len(labels), max(1, NUMBERS_AT_ONCE // len(theta))):
            yield part, each(tensor(theta), tensor(features[part]), _targets(labels[part]))

    @cached_property
    def _vmap_works(self) -> bool:
        """It refuses randomness, branches on values and some layers, whatever the records hold."""
        try:
            self._side_by_side(tensor(self.start), made_up_rows(self.call.shape), _targets(np.zeros(2)))
        except Exception:
            return False
        return True

    def _side_by_side(self, theta: Tensor, rows: Tensor, labels: Tensor) -> list[Tensor]:
        def loss(parameters: dict[str, Tensor], row: Tensor, label: Tensor) -> Tensor:
            return self.losses(self.call(parameters, row[None]), label[None])[0]

        each: Callable[..., dict[str, Tensor]] = func.vmap(func.grad(loss), in_dims=(None, 0, 0))
        with warnings.catch_warnings():
            # vmap loops over the records for some layers, which the user can do nothing about.
            warnings.filterwarnings("ignore", "There is a performance drop")
            layers = each(self._parameters(theta), rows, labels)
        return [layer.flatten(1) if layer.ndim > 1 else layer[:, None] for layer in layers.values()]

    def _one_by_one(self, theta: Tensor, rows: Tensor, labels: Tensor) -> list[Tensor]:
        """A record's draws follow from θ and itself. From one stream, they would depend on the others."""
        seed, gradients = zlib.crc32(theta.numpy().tobytes()), []
        theta.requires_grad_()
        for row, label in zip(rows, labels, strict=True):
            torch.default_generator.manual_seed(zlib.crc32(row.numpy().tobytes(), seed))
            with torch.enable_grad():
                loss = self.losses(self.forward(theta, row[None]), label[None])[0]
            gradients.append(torch.autograd.grad(loss, theta)[0])
        return list(torch.stack(gradients).split(self.sizes, dim=1))  # type: ignore[no-untyped-call]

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
