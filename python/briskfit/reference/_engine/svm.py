"""Sequential minimal optimisation on the full kernel matrix.

Every formulation minimises b'Kb / 2 + linear'b over signed variables with low <= b <= high,
keeping the sum of b fixed within each of one or two groups.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np

from .base import Array, costs, dense

Kernel = tuple[str, float, float, int]


def kernel_matrix(A: Array, B: Array, kernel: Kernel) -> Array:
    name, gamma, coef0, degree = kernel
    if name == "rbf":
        return np.exp(-gamma * costs(A, B, 2))
    if name == "linear":
        return A @ B.T
    inner = gamma * (A @ B.T) + coef0
    return inner**degree if name == "poly" else np.tanh(inner)


class _Problem(NamedTuple):
    K: Array
    linear: Array
    low: Array
    high: Array
    groups: list[Array]  # Masks.


def _smo(problem: _Problem, beta: Array, tol: float, max_iter: int) -> tuple[Array, float, int]:
    """Improve beta in place. Returns the gradient, the KKT gap and the number of steps."""
    K, linear, low, high, groups = problem
    gradient, diagonal = K @ beta + linear, np.diag(K)
    for steps in itertools.count():
        views = [
            (
                np.where(group & (beta < high), gradient, np.inf),
                np.where(group & (beta > low), gradient, -np.inf),
            )
            for group in groups
        ]
        risers, fallers = max(views, key=lambda view: view[1].max() - view[0].min())
        gap = fallers.max() - risers.min()
        if not gap > tol or steps >= max_iter:
            break
        # Raise the variable with the least gradient, and lower the partner that gains the most.
        i = risers.argmin()
        slopes = np.maximum(fallers - gradient[i], 0)
        curvatures = diagonal[i] + diagonal - 2 * K[i]
        curvatures = np.where(curvatures > 0, curvatures, 1e-12)
        with np.errstate(over="ignore"):  # With next to no curvature, a bound ends the step.
            j = np.argmax(slopes**2 / curvatures)
            rise_room, fall_room = high[i] - beta[i], beta[j] - low[j]
            step = min(slopes[j] / curvatures[j], rise_room, fall_room)
        reach = step * (1 + 2.0**-48)
        beta[i] = high[i] if reach >= rise_room else beta[i] + step
        beta[j] = low[j] if reach >= fall_room else beta[j] - step
        gradient += step * (K[i] - K[j])
    return gradient, max(gap, 0.0), steps


def _level(problem: _Problem, beta: Array, gradient: Array, group: Array) -> float:
    """The gradient of a group's free variables, or the middle of the range left for it."""
    rises, falls = group & (beta < problem.high), group & (beta > problem.low)
    if np.any(rises & falls):
        return gradient[rises & falls].mean()
    ends = [gradient[rises].min(initial=np.inf), gradient[falls].max(initial=-np.inf)]
    return float(np.mean([end for end in ends if np.isfinite(end)]))


def _pose(
    formulation: str, K: Array, signs: Array, bounds: Array, targets: Array, nu: float, tube: float
) -> tuple[_Problem, Array]:
    """The problem, and a feasible start."""
    total = nu * bounds.sum() if nu else 0
    linear = -signs if formulation == "c_svc" else np.zeros(len(K))
    if formulation.endswith("svr"):
        # One variable for each side of the tube.
        K, signs, bounds = np.tile(K, (2, 2)), np.r_[signs, -signs], np.tile(bounds, 2)
        linear = signs * tube - np.tile(targets, 2)
    groups = [signs > 0, signs < 0] if formulation.startswith("nu") else [signs != 0]
    beta = np.zeros(len(K))
    for group in groups if total else []:
        before = np.cumsum(bounds[group]) - bounds[group]
        amounts = np.clip(total / len(groups) - before, 0, bounds[group])
        amounts = np.where(amounts > bounds[group] - 2.0**-46 * total, bounds[group], amounts)
        beta[group] = signs[group] * np.where(amounts < 2.0**-46 * total, 0, amounts)
    low, high = np.minimum(signs * bounds, 0), np.maximum(signs * bounds, 0)
    return _Problem(K, linear, low, high, groups), beta


def float64_rows(X: Array, ids: Array, work: Any) -> Array:
    return dense(X[ids])


def train_svm(
    X: Any,
    order: Array,
    class_begin: Array,
    kernel: Kernel,
    formulation: str,
    *,
    bounds: Array,
    targets: Array,
    nu: float,
    epsilon: float,
    tol: float,
    max_iter: int,
    shrinking: bool,
    cache_bytes: float,
    origin: Array | None,
    work: Any,
) -> tuple[Array, ...]:
    X, classes = dense(X) if origin is None else dense(X) - origin, len(class_begin) - 1
    label = np.repeat(np.arange(classes), np.diff(class_begin))
    pairs = list(itertools.combinations(range(classes), 2)) or [(0, 0)]
    coefficients, outputs = np.zeros((max(classes - 1, 1), len(order))), np.zeros(0)
    intercepts, objectives, gaps = np.zeros((3, len(pairs)))
    iterations = np.zeros(len(pairs), np.int64)
    for pair, (first, second) in enumerate(pairs):
        if first not in label or second not in label:
            intercepts[pair] = float(first in label) - float(second in label)
            continue
        rows = np.flatnonzero((label == first) | (label == second))
        own, signs = order[rows], np.where(label[rows] == first, 1.0, -1.0)
        is_given = kernel[0] == "precomputed"
        K = X[np.ix_(own, own)] if is_given else kernel_matrix(X[own], X[own], kernel)
        problem, beta = _pose(formulation, K, signs, bounds[rows], targets[rows], nu, epsilon)
        limit = 10**6 if max_iter < 0 else max_iter
        gradient, gaps[pair], iterations[pair] = _smo(problem, beta, tol, limit)

        levels = np.array([_level(problem, beta, gradient, group) for group in problem.groups])
        with np.errstate(divide="ignore", invalid="ignore"):
            # In nu-SVC the two levels are the margins, and scaling puts them at +-1.
            scale = 2 / (levels[0] - levels[1]) if formulation == "nu_svc" else 1
            intercepts[pair] = -scale * levels.mean()
            objectives[pair] = -(scale**2) * (beta @ (gradient + problem.linear)) / 2
            summed = scale * beta.reshape(-1, len(rows)).sum(axis=0)
        coefficients[np.where(signs > 0, max(second - 1, 0), first), rows] = summed
        if classes == 1:
            outputs = K @ summed
    statuses = (gaps > tol).astype(np.int32)
    return coefficients, intercepts, objectives, gaps, iterations, statuses, outputs


class SupportVectors:
    def __init__(self, X: Any, ids: Array, kernel: Kernel, work: Any) -> None:
        self._rows, self._ids, self._kernel = dense(X), ids, kernel

    def decide(self, queries: Any, coefficients: Array, class_begin: Array, work: Any) -> Array:
        if self._kernel[0] == "precomputed":
            K = dense(queries)[:, self._ids]
        else:
            K = kernel_matrix(dense(queries), self._rows[self._ids], self._kernel)
        if len(class_begin) == 2:
            return K @ coefficients.T
        own = [slice(start, end) for start, end in itertools.pairwise(class_begin)]
        return np.column_stack(
            [
                K[:, own[i]] @ coefficients[j - 1, own[i]] + K[:, own[j]] @ coefficients[i, own[j]]
                for i, j in itertools.combinations(range(len(own)), 2)
            ]
        )


def tally_votes(decisions: Array, classes: int, confidence: bool, work: Any) -> Array:
    votes, sums = np.zeros((2, len(decisions), classes))
    for values, (i, j) in zip(decisions.T, itertools.combinations(range(classes), 2), strict=True):
        votes[:, i] += values > 0
        votes[:, j] += values <= 0
        sums[:, i] += values
        sums[:, j] -= values
    return votes + confidence * sums / (3 * (np.abs(sums) + 1))
