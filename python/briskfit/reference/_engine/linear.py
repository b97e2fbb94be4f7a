"""The pieces of least squares."""

from typing import Any

import numpy as np
from scipy.sparse import linalg

from .base import Array, column_ranges, dense, max_abs


def _design(X: Any, y: Array, weights: Array | None, shift: Array) -> Array:
    Z = np.column_stack([np.hstack([dense(X), y]) - shift, np.ones(len(y))])
    return Z if weights is None else Z * np.sqrt(weights)[:, None]


# These two run before the shell has refused values that are too large or not finite.
@np.errstate(invalid="ignore", over="ignore")
def scatter(
    X: Any, y: Array, weights: Array | None, shift: Array, work: Any
) -> tuple[Array, Array]:
    Z = _design(X, y, weights, shift)
    return Z.T @ Z, column_ranges(X, work)


@np.errstate(invalid="ignore", over="ignore")
def linear_outputs(
    X: Any, transposed: bool, coefficients: Array, intercepts: Array, work: Any
) -> tuple[Array, float]:
    return dense(X.T if transposed else X) @ coefficients.T + intercepts, max_abs(X, work)


def scatter_times(
    X: Any, y: Array, weights: Array | None, shift: Array, probes: Array, work: Any
) -> Array:
    Z = _design(X, y, weights, shift)
    return (Z @ probes.T).T @ Z


def cholesky(matrix: Array, least_pivot: float, work: Any) -> Array:
    factor = np.zeros_like(matrix)
    for i in range(len(matrix)):
        row = matrix[i, i:] - factor[:i, i] @ factor[:i, i:]
        if row[0] > least_pivot:
            factor[i, i:] = row / np.sqrt(row[0])
    return factor


def lsqr(
    X: Any,
    roots: Array,
    means: Array,
    factors: Array,
    target: Array,
    tol: float,
    most_steps: int,
    work: Any,
) -> tuple[Array, bool]:
    matrix = roots[:, None] * (dense(X) - means) * factors
    found = linalg.lsqr(matrix, target, atol=tol, btol=tol, conlim=0, iter_lim=most_steps)
    return found[0], found[1] != 7  # SciPy's code for running out of steps.
