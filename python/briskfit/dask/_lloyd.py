"""Lloyd's method over chunks.

A pass leaves each chunk's labels on its worker, to count the rows that the next pass moves. They
depend on the chunk and the centres alone, so a lost worker costs one pass over its chunks again.
"""

import functools
import math
from typing import NamedTuple

import dask
import numpy as np
from dask.delayed import Delayed, delayed

from briskfit import _briskfit
from briskfit._checks import Array
from briskfit._kmeans import _Run, _StopRules
from briskfit._threads import Work
from briskfit.dask._chunks import Chunk, Chunks, reduced
from briskfit.dask._picks import refills


class Totals(NamedTuple):
    """Each cluster's weighted sum, weight and rows. Rows of zero weight are never counted."""

    sums: Array
    weights: Array
    sizes: Array
    inertia: float
    moved: int


def _assign(
    chunk: Chunk, centers: Array, metric: str, moves: dict[int, int], with_inertia: bool
) -> tuple[Array, Totals]:
    rows, weights, first, work = chunk
    k, inertia = len(centers), 0.0
    labels = _briskfit.nearest_centers(rows, centers, metric, work)
    if with_inertia:
        inertia = _briskfit.inertia(rows, weights, centers, labels, metric, work)
    for number, cluster in moves.items():
        if first <= number < first + len(rows):
            labels[number - first] = cluster
    counted = labels if weights is None else labels[weights > 0]
    means, sizes = _briskfit.cluster_means(rows, weights, labels, k, work)
    masses = sizes if weights is None else np.bincount(labels, weights, k)
    totals = Totals(means * masses[:, None], masses, sizes, inertia, len(counted))
    return counted.astype(np.min_scalar_type(k - 1)), totals


def _totals(now: tuple[Array, Totals], before: tuple[Array, Totals] | None) -> Totals:
    labels, totals = now
    if before is None:
        return totals
    return totals._replace(moved=int(np.count_nonzero(labels != before[0])))


def _added(*parts: Totals) -> Totals:
    return Totals._make(map(sum, zip(*parts, strict=True)))


class Passes:
    """Assigns all the rows to centres, and counts those that moved since the pass before."""

    def __init__(self, chunks: Chunks, metric: str) -> None:
        self._chunks, self._metric = chunks, metric
        self._before: list[Delayed | None] = [None] * len(chunks)

    def run(
        self, centers: Array, *, moves: dict[int, int] | None = None, with_inertia: bool = False
    ) -> Totals:
        """`moves` overrides the clusters of some rows."""
        now = self._chunks.map(
            _assign,
            centers=centers,
            metric=self._metric,
            moves=moves or {},
            with_inertia=with_inertia,
        )
        total = reduced(_added, list(map(delayed(_totals), now, self._before)))
        total, *self._before = dask.persist(total, *now)
        return total.compute()


def _pair_codes(chunk: Chunk, centers: Array, others: Array, metric: str) -> Array:
    first, second = (
        _briskfit.nearest_centers(chunk.rows, each, metric, chunk.work)
        for each in (centers, others)
    )
    return np.unique(first.astype(np.int64) * len(others) + second)


def _union(*parts: Array) -> Array:
    return np.unique(np.concatenate(parts))


def label_pairs(chunks: Chunks, centers: Array, others: Array, metric: str) -> tuple[Array, Array]:
    """The rows' labels under two sets of centres, with each distinct pair listed once."""
    codes = chunks.map(_pair_codes, centers=centers, others=others, metric=metric)
    return np.divmod(reduced(_union, codes).compute(), len(others))


def _new_centers(totals: Totals, old: Array, metric: str) -> Array:
    centers = old.copy()
    for j in np.flatnonzero(totals.sizes):
        mean = totals.sums[j] / totals.weights[j]
        center = _briskfit.unit_center(mean) if metric == "cosine" else mean
        if center is not None:
            centers[j] = center
    return centers


def lloyd(chunks: Chunks, start: Array, metric: str, rules: _StopRules, work: Work) -> _Run:
    """As the engine's `lloyd`, but the result's `labels` only lists the clusters that have rows."""
    passes, centers = Passes(chunks, metric), start
    totals = passes.run(centers)
    counted = totals.sizes.sum()
    rows_moved, shifts = [], []
    while True:
        moved = totals.moved
        if not totals.sizes.all() and (moves := refills(chunks, centers, metric, totals.sizes)):
            # Subtracting a far row from its cluster's sum would cancel the other rows' digits.
            totals = passes.run(centers, moves=moves)
            moved += len(moves)
        old, centers = centers, _new_centers(totals, centers, metric)
        rows_moved.append(min(moved, counted))
        shifts.append(np.square(np.subtract(centers, old, dtype=np.float64)).sum())
        if work.progress:
            work.progress(len(shifts), rows_moved[-1])

        reason_at = functools.partial(
            _briskfit.stop_reason, rules, len(shifts), rows_moved[-1], counted, shifts[-1]
        )
        needs_inertia = bool(reason_at(math.inf)) or rules.target_inertia is not None
        totals = passes.run(centers, with_inertia=needs_inertia)
        if reason := reason_at(totals.inertia):
            in_use, history = np.flatnonzero(totals.sizes), map(np.array, (rows_moved, shifts))
            return _Run(centers, in_use, totals.inertia, reason, *history)
