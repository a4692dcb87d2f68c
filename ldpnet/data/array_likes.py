"""What stands for an array in a Python program, told without importing the library that made it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ldpnet.arrays import Array


def as_array(values: Any) -> Array:
    """A masked array stays one."""
    if hasattr(values, "detach"):
        tensor = values.detach().cpu().to_dense()
        values = tensor.float() if str(tensor.dtype) == "torch.bfloat16" else tensor
    if hasattr(values, "toarray"):
        values = values.toarray()
    if isinstance(values, list | tuple) and any(
        hasattr(row, "detach") or hasattr(row, "toarray") or np.ma.isMaskedArray(row) for row in values
    ):
        return np.ma.array([as_array(row) for row in values])
    return values if np.ma.isMaskedArray(values) else np.asarray(values)


def is_dataset(value: Any) -> bool:
    indexed = hasattr(value, "__getitem__") and hasattr(value, "__len__")
    plain = isinstance(value, list | tuple | range | str | bytes | Mapping)
    return indexed and not (plain or hasattr(value, "shape") or hasattr(value, "__array__"))


def depth(value: Any) -> int:
    """The number of axes, going by first entries. Unlike `np.ndim`, it converts nothing."""
    if isinstance(value, list | tuple):
        return 1 + depth(value[0]) if value else 1
    if is_dataset(value) or getattr(getattr(value, "dtype", None), "names", None):
        return 2
    if hasattr(value, "shape"):
        return len(value.shape)
    return np.ndim(value) if isinstance(value, range) or hasattr(value, "__array_interface__") else 0
