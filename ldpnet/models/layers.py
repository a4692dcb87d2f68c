"""Making a torch module's layers safe to train on private records. This module needs torch."""

import copy
import copyreg
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from torch import Generator, Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm, _NormBase
from torch.nn.utils import parametrize

from ldpnet.errors import SettingError

# What torch keeps in every layer, such as hooks, and in which no call leaves a tensor.
TORCH_ATTRIBUTES = vars(nn.Module()).keys() - {"_buffers", "_parameters"}


def copy_of(module: nn.Module) -> nn.Module:
    """`deepcopy` refuses computed tensors, such as the weight that `weight_norm` leaves in a layer."""
    values = [value for layer in module.modules() for value in vars(layer).values()]
    computed = [value for value in values if isinstance(value, Tensor) and not value.is_leaf]
    return copy.deepcopy(module, {id(value): value.detach().clone() for value in computed})


def allow_pickling(module: nn.Module) -> None:
    """torch refuses to pickle a parametrized layer, whose class has no name. cloudpickle needs none."""
    for layer in filter(parametrize.is_parametrized, module.modules()):
        copyreg.pickle(type(layer), lambda own: (object.__new__, (type(own),), vars(own)))


@contextmanager
def untouched(module: nn.Module) -> Iterator[None]:
    """Refuse a copy of the module that still calls a layer of the original which would learn."""
    originals = set(module.modules())

    def refuse(layer: nn.Module, _: object) -> None:
        trained = any(parameter.requires_grad for parameter in layer.parameters(recurse=False))
        if layer in originals and (trained or (layer.training and list(layer.buffers(recurse=False)))):
            raise SettingError(
                "model",
                f"the network calls a {type(layer).__name__} through a closure, such as a lambda, which "
                "cannot be copied; call it from a method",
            )

    with nn.modules.module.register_module_forward_pre_hook(refuse):
        yield


def fixed_layers(module: nn.Module, whole: nn.Module, frozen: bool = False) -> Iterator[nn.Module]:
    """The layers that stay in eval mode. One without parameters is `frozen` if what holds it is."""
    if parameters := list(module.parameters()):
        frozen = not any(parameter.requires_grad for parameter in parameters)
    # Eval mode says something about one layer only if it is not merely the mode of the whole.
    chosen = not module.training and (frozen or whole.training)
    if not isinstance(module, _NormBase):
        if chosen:
            yield module
    elif module.running_mean is not None and module.running_var is not None:
        learned = module.running_mean.any() or (module.running_var != 1).any()
        if frozen or chosen or (learned and not module.training):
            yield module
    for child in module.children():
        yield from fixed_layers(child, whole, frozen)


def without_batch_norm(module: nn.Module, fixed: list[nn.Module]) -> nn.Module:
    """Group norm takes the place of each that is not `fixed`, as it would mix records."""
    if isinstance(module, _BatchNorm) and module not in fixed:
        if any(module.children()):
            raise SettingError(
                "model",
                f"group norm cannot take the place of {type(module).__name__}, which holds other layers; "
                "freeze it or call its eval(), so that it keeps its statistics",
            )
        norm = nn.GroupNorm(1, module.num_features, module.eps, module.affine)
        for name, parameter in module.named_parameters():
            if not parameter.requires_grad:
                setattr(norm, name, parameter)
        return norm
    for name, child in module.named_children():
        setattr(module, name, without_batch_norm(child, fixed))
    return module


def thaw_batch_norm(module: nn.Module) -> None:
    for layer in module.modules():
        if isinstance(layer, _BatchNorm):
            layer.requires_grad_(True)


def make_gradients_dense(module: nn.Module) -> None:
    for layer in module.modules():
        if isinstance(layer, nn.Embedding | nn.EmbeddingBag):
            layer.sparse = False


@contextmanager
def forgetting(module: nn.Module) -> Iterator[None]:
    """Whatever the layers keep in their attributes meanwhile, such as a hidden state, is dropped."""
    with ExitStack() as undo:
        for layer in module.modules():
            state = layer.__dict__
            undo.callback(_refill, state, dict(state))
            for name in state.keys() - TORCH_ATTRIBUTES:
                value = state[name]
                if type(value) in (list, dict, OrderedDict, defaultdict, set, deque):
                    # A hook may write to this very container, so a copy in its place would be stale.
                    undo.callback(_refill, value, copy.copy(value))
                elif isinstance(value, Tensor):
                    state[name] = value.clone()
                elif isinstance(value, np.ndarray):
                    state[name] = value.copy("K")
                elif isinstance(value, Generator):
                    state[name] = value.clone_state()
        yield


def _refill(container: Any, contents: Any) -> None:
    container.clear()
    if isinstance(container, dict | set):
        container.update(contents)
    else:
        container.extend(contents)
