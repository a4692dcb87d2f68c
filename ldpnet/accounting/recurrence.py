"""Linear recurrences with time-varying coefficients, at compiled speed."""

import numpy as np
from scipy.linalg import blas

from ldpnet.arrays import Floats, Ints


def run_forward(matrices: Floats, first: Floats, inputs: Floats) -> Floats:
    """x[0] = `first` and x[t + 1] = `matrices`[t] x[t] + `inputs`[t], solved as one banded system."""
    steps, size = inputs.shape
    bands = np.zeros((steps + 1, size, 2 * size))
    for row in range(size):
        for column in range(size):
            bands[:-1, column, size + row - column] = -matrices[:, row, column]
    values = np.concatenate([first, inputs.ravel()])
    solved = blas.dtbsv(2 * size - 1, bands.reshape(-1, 2 * size).T, values, lower=1, diag=1, overwrite_x=1)
    return np.asarray(solved.reshape(steps + 1, size))


def run_backward(matrices: Floats, last: Floats, inputs: Floats) -> Floats:
    """x[-1] = `last` and x[t] = `matrices`[t] x[t + 1] + `inputs`[t]."""
    return run_forward(matrices[::-1], last, inputs[::-1])[::-1]


def apply(matrices: Floats, vectors: Floats) -> Floats:
    """Each 2 × 2 matrix times its vector."""
    return matrices[:, :, 0] * vectors[:, :1] + matrices[:, :, 1] * vectors[:, 1:]


def products(matrices: Floats, starts: Ints, stops: Ints) -> Floats:
    """For each pair, `matrices`[stop - 1] ··· `matrices`[start], from products of doubling length."""
    result = np.tile(np.eye(2), (len(starts), 1, 1))
    position, lengths = starts.copy(), stops - starts
    span = 1
    while span <= lengths.max(initial=0):
        rows = np.flatnonzero(lengths & span)
        result[rows] = matrices[position[rows]] @ result[rows]
        position[rows] += span
        matrices = matrices[span:] @ matrices[:-span]
        span *= 2
    return result
