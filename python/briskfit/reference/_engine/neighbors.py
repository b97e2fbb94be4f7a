"""Neighbour search by measuring every pair, and DBSCAN as first described."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .base import Array, costs, dense


def _cost_of(distance: Any, p: float) -> Any:
    with np.errstate(over="ignore"):
        # Unlike **, float_power has the bits of C's pow on every CPU.
        power = np.power if p in (1, 2, np.inf) else np.float_power
        cost = power(np.abs(distance), 1 if p == np.inf else p)
    return np.where(np.less(distance, 0), -1, cost)


def _distance_of(cost: Array, p: float) -> Array:
    if p == np.inf:
        return cost
    return cost ** (1 / p) if p in (1, 2) else np.float_power(cost, 1 / p)


class Index:
    def __init__(
        self, X: Any, p: float, *, any_metric: bool, periods: Sequence[float], work: Any
    ) -> None:
        self._rows, self._periods = dense(X), periods

    def _costs(self, queries: Any, p: float) -> Iterator[Array]:
        """Each query's cost to every row."""
        queries = dense(queries)
        for start in range(0, len(queries), 64):
            yield from costs(queries[start : start + 64], self._rows, p, self._periods)

    def nearest(
        self, queries: Any, k: int, p: float, bound: float, work: Any
    ) -> tuple[Array, Array]:
        distances = np.full((queries.shape[0], k), np.inf)
        indices = np.full((queries.shape[0], k), len(self._rows))
        for i, row_costs in enumerate(self._costs(queries, p)):
            found = np.argsort(row_costs, kind="stable")[:k]
            found = found[row_costs[found] < _cost_of(bound, p)]
            distances[i, : len(found)] = _distance_of(row_costs[found], p)
            indices[i, : len(found)] = found
        return distances, indices

    def within(
        self,
        queries: Any,
        radii: Array,
        p: float,
        *,
        distances: bool,
        later_rows_only: bool,
        work: Any,
    ) -> tuple[Array, Array, Array]:
        limits = np.broadcast_to(_cost_of(radii, p), queries.shape[0])
        lists, values = [np.empty(0, np.intp)], [np.empty(0)]
        for i, row_costs in enumerate(self._costs(queries, p)):
            found = np.flatnonzero(row_costs <= limits[i])
            lists.append(found[found > i] if later_rows_only else found)
            if distances:
                values.append(_distance_of(row_costs[lists[-1]], p))
        offsets = np.cumsum([len(found) for found in lists])
        return offsets, np.concatenate(lists), np.concatenate(values)

    def weight_within(
        self, queries: Any, radii: Array, p: float, weights: Array | None, work: Any
    ) -> Array:
        weights = np.ones(len(self._rows)) if weights is None else weights
        limits = np.broadcast_to(_cost_of(radii, p), queries.shape[0])
        pairs = zip(self._costs(queries, p), limits, strict=True)
        return np.array([weights[row_costs <= limit].sum() for row_costs, limit in pairs])


def nearest_first(
    offsets: Array, indices: Array, distances: Array, work: Any
) -> tuple[Array, Array]:
    order = np.lexsort((distances, np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))))
    return indices[order].astype(np.int64), distances[order].astype(np.float64)


def to_lists(offsets: Array, values: Array, bound: int) -> list[list[int]]:
    return [values[start:end].tolist() for start, end in itertools.pairwise(offsets)]


def dbscan_of_graph(
    count: int,
    neighborhoods: Callable[[Array], tuple[Array, Array]],
    batch: int,
    weights: Array | None,
    min_weight: float,
    work: Any,
) -> tuple[Array, Array, None]:
    def neighbors(row: int) -> Array:
        return neighborhoods(np.array([row]))[1]

    weights = np.ones(count) if weights is None else weights
    is_core = np.array([weights[neighbors(row)].sum() >= min_weight for row in range(count)])
    labels = np.full(count, -1)
    cluster = 0
    for seed in np.flatnonzero(is_core).tolist():
        if labels[seed] >= 0:
            continue
        labels[seed] = cluster
        frontier = [seed]
        while frontier:
            reached = neighbors(frontier.pop())
            new = reached[labels[reached] < 0]
            labels[new] = cluster
            frontier.extend(new[is_core[new]])
        cluster += 1
    return labels, is_core, None


def dbscan(
    X: Array, p: float, eps: float, weights: Array | None, min_weight: float, work: Any
) -> tuple[Array, Array, None]:
    X, limit = dense(X), _cost_of(eps, p)

    def neighborhood(row: Array) -> tuple[Array, Array]:
        found = np.flatnonzero(costs(X[row], X, p) <= limit)
        return np.array([0, len(found)]), found

    return dbscan_of_graph(len(X), neighborhood, 1, weights, min_weight, work)


class CoreIndex:
    def __init__(self, X: Any, labels: Array, p: float, eps: float, work: Any) -> None:
        self._rows, self._labels, self._p, self._limit = dense(X), labels, p, _cost_of(eps, p)

    def predict(self, queries: Any, work: Any) -> Array:
        reached = (
            costs(row[None], self._rows, self._p)[0] <= self._limit for row in dense(queries)
        )
        return np.array([min(self._labels[mask], default=-1) for mask in reached], dtype=np.intp)
