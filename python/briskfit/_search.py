"""Neighbour search under any metric, behind one interface."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from briskfit._checks import (
    Array,
    Engine,
    Rows,
    as_rows,
    checked_rows,
    is_nearly_dense,
    refuse_non_finite,
    same_kind_as,
)
from briskfit._metrics import Geometry, Metric, geometry_of
from briskfit._pairwise import PairwiseDistances, batch_rows
from briskfit._threads import Work


class Neighborhoods(NamedTuple):
    """Query i has the ascending indices[offsets[i]:offsets[i + 1]]."""

    offsets: Array
    indices: Array
    distances: Array


def checked_points(
    X: Any, metric: Metric, params: dict[str, Any], engine: Engine, work: Work, beside: float = 0
) -> tuple[Rows, float]:
    """X as rows that suit the metric, and their magnitude: see `checked_rows`."""
    if geometry := geometry_of(metric, params):
        return checked_rows(X, engine, work, beside=beside, power=geometry.p)
    if metric == "precomputed" and sp.issparse(X) and X.format not in ("csr", "csc", "coo", "lil"):
        raise TypeError(
            f"The {X.format!r} format drops stored zeros, which are distances here. Use CSR."
        )
    rows = as_rows(X, work=work)
    values = rows.data if sp.issparse(rows) else rows
    if metric == "nan_euclidean" and np.isinf(values).any():
        raise ValueError("Input X contains infinity. Drop or clip those rows.")
    if metric != "nan_euclidean" and math.isnan(engine.max_abs(rows, work)):
        refuse_non_finite(rows, X, "X")
    if metric == "precomputed" and values.min(initial=0) < 0:
        raise ValueError("Negative values in data: precomputed distances cannot be below zero.")
    return rows, beside


def require_square(X: Rows) -> None:
    if X.shape[0] != X.shape[1]:
        raise ValueError(
            f"With metric='precomputed', X must be a square matrix of distances, not {X.shape}."
        )


def searchable(images: Rows) -> Rows:
    return images.toarray() if sp.issparse(images) and is_nearly_dense(images) else images


def query_batches(X: Rows, geometry: Geometry, sparse: bool) -> Iterator[Rows]:
    """Images of queries, of the index's kind. Sparse ones are made dense a batch at a time."""
    images = geometry.queries(X)
    if sparse or not sp.issparse(images) or is_nearly_dense(images):
        yield same_kind_as(images, sparse)
        return
    step = batch_rows(images.shape[1])
    for start in range(0, images.shape[0], step):
        yield images[start : start + step].toarray()


def _joined(parts: list[Any]) -> Any:
    return parts[0] if len(parts) == 1 else tuple(map(np.concatenate, zip(*parts, strict=True)))


def _joined_neighborhoods(parts: list[Any]) -> Neighborhoods:
    if len(parts) == 1:
        return Neighborhoods(*parts[0])
    counts, indices, distances = _joined([(np.diff(part[0]), *part[1:]) for part in parts])
    return Neighborhoods(np.concatenate([[0], np.cumsum(counts)]), indices, distances)


class IndexSearch:
    """For metrics that the engine can index."""

    def __init__(self, X: Rows, geometry: Geometry, engine: Engine, work: Work) -> None:
        images = searchable(geometry.stored(X))
        self._geometry, self._sparse = geometry, sp.issparse(images)
        self._index = engine.Index(images, geometry.p, any_metric=False, periods=[], work=work)

    def nearest(self, X: Rows, k: int, work: Work) -> tuple[Array, Array]:
        geometry = self._geometry
        distances, indices = _joined(
            [
                self._index.nearest(batch, k, geometry.p, math.inf, work)
                for batch in query_batches(X, geometry, self._sparse)
            ]
        )
        return geometry.distances(distances), indices

    def radii_holding(self, X: Rows, k: int, work: Work) -> Array:
        """Each row's distance to its k-th neighbour, as a radius that does include it."""
        geometry, parts = self._geometry, []
        for batch in query_batches(X, geometry, self._sparse):
            found, _ = self._index.nearest(batch, k, geometry.p, math.inf, work)
            radii = geometry.distances(found[:, -1].copy())
            if geometry.p not in (1, math.inf):
                # A root that was rounded down falls short: sqrt(3) ** 2 < 3.
                images = geometry.image_radius(radii)
                short = self._index.weight_within(batch, images, geometry.p, None, work) < k
                radii[short] *= 1 + 2.0 ** (-49 if geometry.p == 2 else -42)
            parts.append(radii)
        return np.concatenate(parts)

    def within(self, X: Rows, radius: float, distances: bool, work: Work) -> Neighborhoods:
        geometry = self._geometry
        radii = np.array([geometry.image_radius(radius)])
        found = _joined_neighborhoods(
            [
                self._index.within(
                    batch, radii, geometry.p, distances=distances, later_rows_only=False, work=work
                )
                for batch in query_batches(X, geometry, self._sparse)
            ]
        )
        return found._replace(distances=geometry.distances(found.distances))


class PairwiseSearch:
    """For any other metric: batches of pairwise distances, computed or given."""

    def __init__(self, X: Rows, metric: Metric, params: dict[str, Any], engine: Engine) -> None:
        self._engine, self._metric = engine, metric
        self._pairs = PairwiseDistances(X, metric, params)

    def nearest(self, X: Rows, k: int, work: Work) -> tuple[Array, Array]:
        if self._metric == "precomputed" and sp.issparse(X):
            if (fewest := np.diff(X.indptr).min()) < k:
                raise ValueError(
                    f"{k} neighbors per row are needed, but a row of the precomputed graph "
                    f"has only {fewest}. Lower n_neighbors, or store more distances."
                )
            return self._least_in_each(Neighborhoods(X.indptr, X.indices, X.data), k, work)

        def least(distances: Array) -> tuple[Array, Array]:
            # An undefined distance, as nan_euclidean can give, ranks last.
            if np.isnan(distances.max()):
                distances = np.where(np.isnan(distances), np.inf, distances)
            kth = np.partition(distances, k - 1, axis=1)[:, k - 1 : k]
            return self._least_in_each(_entries_at_most(distances, kth), k, work)

        return _joined(self._pairs.reduce(X, least, work))

    def radii_holding(self, X: Rows, k: int, work: Work) -> Array:
        return self.nearest(X, k, work)[0][:, -1].copy()

    def within(self, X: Rows, radius: float, distances: bool, work: Work) -> Neighborhoods:
        if self._metric == "precomputed" and sp.issparse(X):
            kept = np.flatnonzero(np.float64(radius) >= X.data)
            offsets = np.searchsorted(kept, X.indptr)
            return Neighborhoods(offsets, X.indices[kept].astype(np.intp), X.data[kept])
        return _joined_neighborhoods(
            self._pairs.reduce(X, lambda batch: _entries_at_most(batch, np.float64(radius)), work)
        )

    def _least_in_each(self, found: Neighborhoods, k: int, work: Work) -> tuple[Array, Array]:
        indices, distances = self._engine.nearest_first(*found, work)
        places = found.offsets[:-1, None] + np.arange(k)
        return distances[places], indices[places]


def _entries_at_most(distances: Array, limit: Any) -> Neighborhoods:
    places = np.flatnonzero(distances <= limit)
    width = distances.shape[1]
    offsets = np.searchsorted(places, np.arange(len(distances) + 1) * width)
    return Neighborhoods(offsets, places % width, distances.ravel()[places])


def search_over(
    X: Rows, metric: Metric, params: dict[str, Any], engine: Engine, work: Work
) -> IndexSearch | PairwiseSearch:
    geometry = geometry_of(metric, params)
    if geometry:
        return IndexSearch(X, geometry, engine, work)
    return PairwiseSearch(X, metric, params, engine)


def with_diagonal(graph: Rows) -> Rows:
    """A sparse matrix of distances in which every row has an entry for itself."""
    coo, own = graph.tocoo(), np.arange(graph.shape[0])
    values = np.concatenate([coo.data, np.zeros(len(own), coo.dtype)])
    places = np.concatenate([coo.row, own]), np.concatenate([coo.col, own])
    return sp.csr_array((values, places), shape=graph.shape)
