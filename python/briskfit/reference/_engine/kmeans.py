"""Lloyd's method, greedy k-means++ and the silhouette."""

import itertools
from typing import Any

import numpy as np

from .base import Array, costs, dense, max_abs, weighted_median


def _costs(X: Array, centers: Array, metric: str) -> Array:
    if metric == "manhattan":
        return costs(X, centers, 1)
    # Between unit rows, 1 - cosine is half the squared distance.
    return costs(X, centers, 2) / (2 if metric == "cosine" else 1)


def nearest_centers(X: Any, centers: Array, metric: str, work: Any, limit: float = np.inf) -> Array:
    if not max_abs(X, work) <= limit:
        raise OverflowError("X is out of range.")
    return _costs(dense(X), dense(centers), metric).argmin(axis=1).astype(np.int32)


def center_costs(X: Any, centers: Array, labels: Array, metric: str, work: Any) -> Array:
    return _costs(dense(X), dense(centers), metric)[np.arange(len(labels)), labels]


def inertia(
    X: Any, weights: Array | None, centers: Array, labels: Array, metric: str, work: Any
) -> float:
    row_costs = center_costs(X, centers, labels, metric, work)
    return float(np.sum(row_costs if weights is None else row_costs * weights))


def center_distances(X: Any, centers: Array, metric: str, float32: bool, work: Any) -> Array:
    values = _costs(dense(X), dense(centers), metric)
    return (np.sqrt(values) if metric == "euclidean" else values).astype("f4" if float32 else "f8")


def seed_centers(
    X: Any,
    weights: Array | None,
    metric: str,
    first: int,
    draws: Array,
    work: Any,
    streaming: bool = False,
) -> Array:
    X = dense(X)
    weights = np.ones(len(X)) if weights is None else weights
    chosen = [first]
    closest = _costs(X, X[chosen], metric)[:, 0]
    for uniforms in draws:
        running = np.cumsum(weights * closest)
        candidates = np.searchsorted(running, uniforms * running[-1])
        offers = np.minimum(closest[:, None], _costs(X, X[candidates], metric))
        gains = weights @ (closest[:, None] - offers)
        best = np.argmax(gains >= gains.max() * (1 - 1e-12))  # The first, if two are equal.
        chosen.append(candidates[best])
        closest = offers[:, best]
    return np.array(chosen, dtype=np.int32)


def _center_of(X: Array, weights: Array, metric: str, old: Array) -> Array:
    if metric == "manhattan":
        return np.array([weighted_median(column, weights) for column in X.T])
    mean = np.average(X, axis=0, weights=weights)
    if metric == "euclidean":
        return mean
    length = np.linalg.norm(mean)
    return mean / length if length >= 1e-12 else old


def _fill_empty_clusters(
    members: Array, weights: Array, row_costs: Array, noise: Array, k: int
) -> int:
    """Give each empty cluster the farthest row that its own cluster can spare."""
    sizes = np.bincount(members[weights > 0], minlength=k)
    empty = list(np.flatnonzero(sizes == 0))
    filled = 0
    for row in np.argsort(-row_costs, kind="stable") if empty else []:
        if filled == len(empty):
            break
        if weights[row] > 0 and row_costs[row] > noise[members[row]] and sizes[members[row]] > 1:
            sizes[members[row]] -= 1
            members[row] = empty[filled]
            filled += 1
    return filled


def lloyd(
    X: Any,
    weights: Array | None,
    start: Array,
    metric: str,
    stop_rules: tuple[int, float, float, float | None],
    *,
    float32_centers: bool,
    work: Any,
    streaming: bool = False,
) -> tuple[Array, Array, float, str, Array, Array]:
    max_iter, tol, reassign_tol, target_inertia = stop_rules
    X, centers = dense(X), dense(start)
    weights = np.ones(len(X)) if weights is None else weights
    counted, everyone = weights > 0, np.arange(len(X))
    members = np.full(len(X), -1)
    table = _costs(X, centers, metric)
    labels = table.argmin(axis=1)
    rows_moved, shifts = [], []
    for iteration in itertools.count(1):
        moved = np.count_nonzero((labels != members) & counted)
        members = labels.copy()
        # Copies of one row can differ from their mean by rounding, and must not be split for that.
        rounding = 1e-6 if float32_centers and metric == "cosine" else 1e-12
        noise = _costs(rounding * centers, np.zeros((1, X.shape[1])), metric)[:, 0]
        moved += _fill_empty_clusters(
            members, weights, table[everyone, labels], noise, len(centers)
        )

        old, centers = centers, centers.copy()
        for j in np.unique(members[counted]):
            own = (members == j) & counted
            centers[j] = _center_of(X[own], weights[own], metric, old[j])
        if float32_centers:
            centers = dense(centers.astype(np.float32))
        rows_moved.append(min(moved, counted.sum()))
        shifts.append(np.sum((centers - old) ** 2))

        table = _costs(X, centers, metric)
        labels = table.argmin(axis=1)
        total = float(weights @ table[everyone, labels])
        rules = {
            "target_inertia": target_inertia is not None and total <= target_inertia,
            "reassign_tol": rows_moved[-1] <= reassign_tol * counted.sum(),
            "tol": shifts[-1] <= tol,
            "max_iter": iteration >= max_iter,
        }
        if any(rules.values()):
            break
    reason = next(name for name, holds in rules.items() if holds)
    return centers, labels.astype(np.int32), total, reason, np.array(rows_moved), np.array(shifts)


def silhouettes(X: Any, labels: Array, clusters: int, metric: str, work: Any) -> Array:
    X = dense(X)
    sizes = np.bincount(labels)
    scores = np.zeros(len(X))
    for i, own in enumerate(labels):
        sums = np.bincount(labels, center_distances(X, X[[i]], metric, False, work)[:, 0])
        if sizes[own] > 1:
            inside = sums[own] / (sizes[own] - 1)
            outside = np.delete(sums / sizes, own).min()
            scores[i] = (outside - inside) / (max(inside, outside) or 1)
    return scores
