"""Measures every pair of rows, under a metric that no index serves."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn.metrics import DistanceMetric, pairwise_distances
from sklearn.metrics.pairwise import PAIRWISE_BOOLEAN_FUNCTIONS

from briskfit._checks import Array, Rows
from briskfit._metrics import Metric
from briskfit._threads import Work

Result = TypeVar("Result")

# Pairs of rows to have in memory at once.
_BATCH_PAIRS = 1 << 22

# Between rows of 0 and 1, each of these distances is the number of columns that differ, over a
# divisor. That depends on the ones that both rows have, the ones of the two in all, and the width.
_DIVISORS: dict[Metric, Callable[[Array, Array, int], Any]] = {
    "hamming": lambda shared, total, width: width,
    "jaccard": lambda shared, total, width: np.maximum(total - shared, 1),
    "dice": lambda shared, total, width: total,
}
# float32 counts exactly up to twice this.
_MOST_COUNTED_COLUMNS = 1 << 23


def batch_rows(row_count: int) -> int:
    return max(_BATCH_PAIRS // max(row_count, 1), 16)


class PairwiseDistances:
    """Distances from queries to the rows of X, computed or given."""

    def __init__(self, X: Rows, metric: Metric, params: dict[str, Any]) -> None:
        # A user's metric need not be safe for threads, and matrix products bring their own.
        self._suits_threads = isinstance(metric, str) and metric != "nan_euclidean"
        if metric == "braycurtis":
            # On negative values, scikit-learn's searches and `pairwise_distances` disagree.
            metric = DistanceMetric.get_metric(metric, **params)
        self._metric, self._params = metric, params
        self._rows = self._as_measured(X)
        self._flags: Array | None = None
        if self._can_count(self._rows):
            self._flags = self._rows.astype(np.float32, copy=False)
            self._counts, self._suits_threads = self._flags.sum(axis=1), False

    def reduce(self, X: Rows, keep: Callable[[Array], Result], work: Work) -> list[Result]:
        """Call `keep` with the distances of each batch of queries, and list its results."""
        step = batch_rows(8 * self._rows.shape[0])
        starts = range(0, X.shape[0], step)

        def one(start: int) -> Result:
            return keep(self._distances(self._as_measured(X[start : start + step])))

        threads = min(work.threads, len(starts))
        if threads < 2 or not self._suits_threads:
            return [one(start) for start in starts]
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(one, starts))

    def _as_measured(self, X: Rows) -> Rows:
        return X.astype(bool) if self._metric in PAIRWISE_BOOLEAN_FUNCTIONS else X

    def _can_count(self, X: Rows) -> bool:
        is_known = isinstance(self._metric, str) and self._metric in _DIVISORS and not self._params
        if not is_known or sp.issparse(X) or X.shape[1] > _MOST_COUNTED_COLUMNS:
            return False
        return X.dtype == bool or bool(np.all((X == 0) | (X == 1)))

    def _distances(self, X: Rows) -> Array:
        metric = self._metric
        if metric == "precomputed":
            return X
        if isinstance(metric, DistanceMetric):
            return metric.pairwise(X, self._rows)
        if self._flags is not None and self._can_count(X):
            return self._by_counting(X.astype(np.float32, copy=False), self._flags)
        if callable(metric) or metric == "nan_euclidean" or any(map(sp.issparse, (X, self._rows))):
            return pairwise_distances(X, self._rows, metric=metric, **self._params)
        return cdist(X, self._rows, metric, **self._params)

    def _by_counting(self, queries: Array, rows: Array) -> Array:
        """The counts are exact, so one float64 division gives SciPy's bits."""
        shared, total = queries @ rows.T, queries.sum(axis=1)[:, None] + self._counts
        divisor = _DIVISORS[self._metric](shared, total, rows.shape[1])
        with np.errstate(invalid="ignore"):  # Dice's distance between rows of zeros is NaN.
            return np.divide(total - 2 * shared, divisor, dtype=np.float64)
