"""Chooses the rows that k-means starts from."""

import math
import mmap
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from briskfit import _briskfit
from briskfit._checks import (
    Array,
    Engine,
    Rows,
    checked_rows,
    checked_weights,
    directions,
    same_kind_as,
)
from briskfit._threads import Work, work_for

METRICS = ("euclidean", "manhattan", "cosine")
# joblib hands its workers mapped files too, and the small ones should keep the quickest route.
_LARGEST_SKETCHED_FILE = 32 << 20


def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    x_squared_norms: Any = None,
    random_state: Any = None,
    n_local_trials: int | None = None,
    metric: str = "euclidean",
    n_jobs: int | None = None,
    _engine: Engine = _briskfit,
) -> tuple[Array, Array]:
    """Choose starting centres by greedy k-means++, and return them and their row numbers.

    `n_local_trials` candidates compete for each centre; the default is ``2 + int(log(k))``.
    `x_squared_norms` is checked but not needed. The other parameters are those of `KMeans`.
    """
    check_scalar(n_clusters, "n_clusters", Integral, min_val=1)
    if n_local_trials is not None:
        check_scalar(n_local_trials, "n_local_trials", Integral, min_val=1)
    if metric not in METRICS:
        raise ValueError(f"metric must be one of {METRICS}, not {metric!r}.")
    work = work_for(n_jobs)
    rows, _ = checked_rows(X, _engine, work)
    require_enough_rows(rows, n_clusters)
    if x_squared_norms is not None and np.shape(x_squared_norms)[:1] != rows.shape[:1]:
        raise ValueError(
            f"The length of x_squared_norms {np.shape(x_squared_norms)} should be equal to the "
            f"length of n_samples, {rows.shape[0]}. It can also be left out."
        )
    chosen = seed_rows(
        _engine,
        directions(rows) if metric == "cosine" else rows,
        checked_weights(sample_weight, rows),
        n_clusters,
        metric,
        check_random_state(random_state),
        work,
        n_local_trials,
    )
    return same_kind_as(rows[chosen], sparse=False), chosen.astype(np.intp)


def is_large_file(X: Rows) -> bool:
    """Whether X is mapped from a file, and so perhaps too large for a sketch of it in memory."""
    owner = X
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return isinstance(owner, mmap.mmap) and X.nbytes > _LARGEST_SKETCHED_FILE


def require_enough_rows(X: Rows, n_clusters: int) -> None:
    if X.shape[0] < n_clusters:
        raise ValueError(
            f"n_samples={X.shape[0]} should be >= n_clusters={n_clusters}. "
            "Lower n_clusters, or give more rows."
        )


def require_weighted_rows(count: int, n_clusters: int) -> None:
    if count < n_clusters:
        raise ValueError(
            f"init='random' needs n_clusters={n_clusters} rows whose sample_weight is not zero, "
            f"but there are only {count}. Lower n_clusters."
        )


def seed_rows(
    engine: Engine,
    X: Rows,
    weights: Array | None,
    k: int,
    metric: str,
    random_state: np.random.RandomState,
    work: Work,
    trials: int | None = None,
) -> Array:
    # These are the numbers that scikit-learn draws, in its order. Its weighted `choice` takes one
    # uniform number, so equal weights need no table.
    if weights is None:
        first = int(random_state.uniform() * X.shape[0])
    else:
        first = random_state.choice(X.shape[0], p=weights / weights.sum())
    draws = random_state.uniform(size=(k - 1, trials or 2 + int(math.log(k))))
    return engine.seed_centers(X, weights, metric, first, draws, work, is_large_file(X))


def random_rows(
    count: int, weights: Array | None, k: int, random_state: np.random.RandomState
) -> Array:
    if weights is not None:
        require_weighted_rows(int(np.count_nonzero(weights)), k)
    chances = np.full(count, 1 / count) if weights is None else weights / weights.sum()
    return random_state.choice(count, size=k, replace=False, p=chances)
