"""How a torch module wants to be called, as found on made-up records. This module needs torch."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, func, nn

from ldpnet.arrays import Floats
from ldpnet.models.layers import forgetting


def made_up_rows(shape: list[int]) -> Tensor:
    """Two records of zeros and ones, which are valid as indices, and not all padding."""
    return (torch.arange(math.prod(shape)) + torch.tensor([[1], [0]])).remainder(2).float()


@dataclass(frozen=True)
class Call:
    """The module computes in `precision`, on `inputs` of this type.

    One that `needs_two` fails on a batch of one, as after a bare `squeeze()`, and gets that record twice.
    """

    module: nn.Module
    shape: list[int]
    precision: torch.dtype
    inputs: torch.dtype
    needs_two: bool = False

    def __call__(self, parameters: dict[str, Tensor], rows: Tensor) -> Tensor:
        """[record, class]. Nothing about a record outlasts the call, as all that it can change is a copy."""
        if self.needs_two and len(rows) == 1:
            return self(parameters, torch.cat([rows, rows]))[:1]
        tensors = {name: value.to(self.precision) for name, value in parameters.items()}
        for name, value in (*self.module.named_parameters(), *self.module.named_buffers()):
            if name not in parameters:
                kind = self.precision if value.is_floating_point() else value.dtype
                tensors[name] = value.to(kind, copy=True)
        with forgetting(self.module):
            outputs = func.functional_call(self.module, tensors, rows.view(-1, *self.shape).to(self.inputs))
        return _scores(outputs).reshape(len(rows), -1).float()

    def mixes_records(self) -> bool:
        rows = made_up_rows(self.shape)
        with torch.random.fork_rng(devices=[]):
            beside_itself = self({}, rows[[0, 0]])[0]
        return not torch.allclose(self({}, rows)[0], beside_itself, atol=1e-5, equal_nan=True)

    def vocabularies(self) -> Floats:
        """For each number of a record, the size of the embedding that it goes straight into, or infinity."""
        rows = made_up_rows(self.shape).to(self.inputs)
        sizes, places = np.full(rows.shape[1], np.inf), torch.arange(rows.numel()) % rows.shape[1]

        def note(layer: Any, given: tuple[Tensor, ...]) -> None:
            if given and given[0].untyped_storage().data_ptr() == rows.untyped_storage().data_ptr():
                own = places.as_strided(given[0].shape, given[0].stride(), given[0].storage_offset())
                np.minimum.at(sizes, own.numpy(), layer.num_embeddings)

        tables = [m for m in self.module.modules() if isinstance(m, nn.Embedding | nn.EmbeddingBag)]
        hooks = [table.register_forward_pre_hook(note) for table in tables]
        self({}, rows)
        for hook in hooks:
            hook.remove()
        return sizes


def _scores(outputs: Any) -> Tensor:
    if isinstance(outputs, Mapping):
        outputs = outputs["logits"] if "logits" in outputs else list(outputs.values())
    scores = outputs[0] if isinstance(outputs, tuple | list) else outputs
    if not isinstance(scores, Tensor):
        raise TypeError(f"it returns {type(scores).__name__}, not a tensor of scores")
    return scores


def _failure(call: Call, records: int) -> Exception | None:
    try:
        call({}, made_up_rows(call.shape)[:records])
    except Exception as error:
        return error
    return None


def working_call(module: nn.Module, shape: list[int]) -> Call:
    """Single precision and real inputs, unless the module insists on integers or on its own precision."""
    own = [parameter.dtype for parameter in module.parameters() if parameter.is_floating_point()]
    failures = []
    for precision in dict.fromkeys([torch.float32, *own[:1]]):
        for inputs in (precision, torch.int64):
            call = Call(module, shape, precision, inputs)
            if (failure := _failure(call, 2)) is None:
                return replace(call, needs_two=_failure(call, 1) is not None)
            failures.append(failure)
    # Where there is an embedding, the failure on real numbers would hide the cause.
    looks_up = any(isinstance(layer, nn.Embedding | nn.EmbeddingBag) for layer in module.modules())
    raise failures[1 if looks_up else 0]
