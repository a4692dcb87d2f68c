"""Linear recurrences with time-varying coefficients, at compiled speed."""

import numpy as np

from ldpnet.arrays import Floats, Ints

# A product this small changes no float that it is added to.
FADED = 1e-30


def _bands(matrices: Floats) -> Floats:
    """The system x[t + 1] - `matrices`[t] x[t] in LAPACK's form for a lower triangular band."""
    steps, size, _ = matrices.shape
    bands = np.zeros((steps + 1, size, 2 * size))
    for row in range(size):
        for column in range(size):
            bands[:-1, column, size + row - column] = -matrices[:, row, column]
    return bands.reshape(-1, 2 * size).T


def run_forward(matrices: Floats, first: Floats, inputs: Floats) -> Floats:
    """x[0] = `first` and x[t + 1] = `matrices`[t] x[t] + `inputs`[t], solved as one banded system."""
    from scipy.linalg import blas  # An agent process loads this module, and never solves.

    steps, size = inputs.shape
    values = np.concatenate([first, inputs.ravel()])
    solved = blas.dtbsv(2 * size - 1, _bands(matrices), values, lower=1, diag=1, overwrite_x=1)
    return np.asarray(solved.reshape(steps + 1, size))


def responses(matrices: Floats, inputs: Floats) -> Floats:
    """[cause, t, variable]: the x[t] that comes of a 1 in each variable of x[0], and of each input."""
    from scipy.linalg import lapack

    steps, size = inputs.shape
    causes = np.zeros((size + steps, steps + 1, size))
    causes[:size, 0] = np.eye(size)
    causes[size + np.arange(steps), 1 + np.arange(steps)] = inputs
    columns = causes.reshape(len(causes), -1).T
    solved, _ = lapack.dtbtrs(_bands(matrices), columns, uplo="L", diag="U", overwrite_b=1)
    return np.asarray(solved.T.reshape(causes.shape))


def run_backward(matrices: Floats, last: Floats, inputs: Floats) -> Floats:
    """x[-1] = `last` and x[t] = `matrices`[t] x[t + 1] + `inputs`[t]."""
    return run_forward(matrices[::-1], last, inputs[::-1])[::-1]


def apply(matrices: Floats, vectors: Floats) -> Floats:
    """Each 2 × 2 matrix times its vector."""
    return matrices[:, :, 0] * vectors[:, :1] + matrices[:, :, 1] * vectors[:, 1:]


def products(matrices: Floats, starts: Ints, stops: Ints) -> Floats:
    """For each pair, `matrices`[stop - 1] ··· `matrices`[start], from products of doubling length."""
    levels = [np.ascontiguousarray(matrices.transpose(1, 2, 0))]
    lengths = stops - starts
    while (span := 1 << (len(levels) - 1)) * 2 <= lengths.max(initial=0) and levels[-1].any():
        doubled = _times(levels[-1][..., span:], levels[-1][..., :-span])
        levels.append(doubled * (not doubled.max() < FADED))
    result = np.zeros((2, 2, len(starts)))
    near = np.flatnonzero(lengths < span) if not levels[-1].any() else np.arange(len(starts))
    result[0, 0, near] = result[1, 1, near] = 1
    for bit, level in enumerate(levels):
        rows = near[lengths[near] >> bit & 1 == 1]
        result[..., rows] = _times(level[..., starts[rows] + lengths[rows] % (1 << bit)], result[..., rows])
    return result.transpose(2, 0, 1)


def _times(left: Floats, right: Floats) -> Floats:
    """Products of 2 × 2 matrices that are stacked along the last axis."""
    return left[:, :1] * right[:1] + left[:, 1:] * right[1:]
