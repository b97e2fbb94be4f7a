"""How good a clustering is, and which number of clusters is best."""

import dataclasses
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_random_state, check_scalar, column_or_1d

from briskfit._checks import (
    Array,
    Engine,
    Rows,
    checked_rows,
    directions,
    is_nearly_dense,
    same_kind_as,
)
from briskfit._kmeans import KMeans
from briskfit._seeding import METRICS
from briskfit._targets import encoded
from briskfit._threads import Work, work_for

_ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}
# Each score, with the sign that makes more better.
_CRITERIA = {"silhouette": 1, "calinski_harabasz": 1, "davies_bouldin": -1}


def silhouette_samples(
    X: Any,
    labels: Any,
    *,
    metric: str = "euclidean",
    n_jobs: int | None = None,
    _engine: Engine = KMeans._engine,
) -> Array:
    """Return each row's silhouette, from -1 (misplaced) to 1 (well inside its cluster).

    Every pair of rows is measured, in memory that is linear in the rows. X may be dense or sparse,
    and `metric` is "euclidean", "manhattan" or "cosine".

    Distances are float64, except that dense Euclidean ones are float32 from 128 columns and 2,048
    rows, unless rounding the rows could show in the seventh digit of a score.
    """
    if not isinstance(metric, str) or _ALIASES.get(metric, metric) not in METRICS:
        raise ValueError(
            f"metric={metric!r} is not supported here. Use one of {METRICS}, or "
            "sklearn.metrics.silhouette_score."
        )
    work = work_for(n_jobs)
    rows, _ = checked_rows(X, _engine, work)
    names, codes = encoded(_checked_labels(labels, rows))
    if not 1 < len(names) < rows.shape[0]:
        raise ValueError(
            f"Number of labels is {len(names)}, but a silhouette needs from 2 to "
            f"n_samples - 1 = {rows.shape[0] - 1}."
        )
    if metric == "cosine":
        rows = directions(rows.astype(np.float64, copy=False))
    if sp.issparse(rows) and is_nearly_dense(rows):
        rows = rows.toarray()
    return _engine.silhouettes(rows, codes, len(names), _ALIASES.get(metric, metric), work)


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: str = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    _engine: Engine = KMeans._engine,
) -> float:
    """Return the mean of `silhouette_samples`, over all rows or over `sample_size` random ones."""
    if sample_size is not None:
        X, _ = checked_rows(X, _engine, work_for(n_jobs))
        sample = _random_sample(X.shape[0], sample_size, random_state)
        X, labels = X[sample], _checked_labels(labels, X)[sample]
    scores = silhouette_samples(X, labels, metric=metric, n_jobs=n_jobs, _engine=_engine)
    return float(scores.mean())


def _random_sample(count: int, size: int, random_state: Any) -> Array:
    check_scalar(size, "sample_size", Integral, min_val=1)
    return check_random_state(random_state).permutation(count)[:size]


def _can_be_scored(labels: Array) -> bool:
    return bool(1 < np.count_nonzero(np.bincount(labels)) < len(labels))


def _checked_labels(labels: Any, X: Rows) -> Array:
    labels = column_or_1d(labels, warn=True)
    if len(labels) != X.shape[0]:
        raise ValueError(f"X has {X.shape[0]} samples, but there are {len(labels)} labels.")
    if np.any(labels != labels):
        raise ValueError("The labels contain NaN. Drop those rows.")
    return labels


@dataclasses.dataclass(frozen=True)
class ChoiceOfK:
    """What `choose_k` found.

    `table` is a structured array with a row for each k, and the fields ``k``, ``inertia``,
    ``silhouette``, ``calinski_harabasz`` and ``davies_bouldin``; `pandas.DataFrame` accepts it.
    The three scores are NaN where they are not defined, as for k = 1.
    """

    __module__ = "briskfit"

    best_k: int
    best_estimator: KMeans
    table: Array


def choose_k(
    X: Any,
    ks: Iterable[int] = range(2, 11),
    *,
    criterion: str = "silhouette",
    sample_size: int | None = None,
    _estimator: type[KMeans] = KMeans,
    **kmeans_params: Any,
) -> ChoiceOfK:
    """Fit `KMeans` for each k in `ks`, and choose the best by `criterion`; the first on a tie.

    Parameters
    ----------
    criterion : {"silhouette", "calinski_harabasz", "davies_bouldin"}, default="silhouette"
        The silhouette uses the k-means metric. The other two are Euclidean by definition.
    sample_size : int or None, default=None
        Measure the silhouette on this many random rows, the same for every k. Its cost grows
        with their square.
    **kmeans_params
        Passed to `KMeans`: `metric`, `n_init`, `random_state`, `n_jobs` and so on.
    """
    if criterion not in _CRITERIA:
        raise ValueError(f"criterion must be one of {tuple(_CRITERIA)}, not {criterion!r}.")
    if not isinstance(ks, Iterable) or not (ks := list(ks)):
        raise ValueError("ks must list the numbers of clusters to try, as range(2, 11) does.")
    engine, work = _estimator._engine, work_for(kmeans_params.get("n_jobs"))
    rows, _ = checked_rows(X, engine, work)
    for k in ks:
        check_scalar(k, "each of ks", Integral, min_val=1, max_val=rows.shape[0])
    sample: Array | slice = slice(None)
    if sample_size is not None:
        sample = _random_sample(rows.shape[0], sample_size, kmeans_params.get("random_state"))
    sampled_rows = rows[sample]
    table = np.zeros(len(ks), [("k", "i8"), *((name, "f8") for name in ("inertia", *_CRITERIA))])
    best, best_merit = None, -np.inf
    for line, k in enumerate(ks):
        model = _estimator(k, **kmeans_params).fit(X)
        silhouette, centroid_scores = np.nan, (np.nan, np.nan)
        if _can_be_scored(labels := model.labels_[sample]):
            silhouette = silhouette_score(
                sampled_rows, labels, metric=model.metric, n_jobs=model.n_jobs, _engine=engine
            )
        if _can_be_scored(model.labels_):
            centroid_scores = _centroid_scores(engine, rows, model.labels_, work)
        table[line] = (k, model.inertia_, silhouette, *centroid_scores)
        if (merit := _CRITERIA[criterion] * table[criterion][line]) > best_merit:
            best, best_merit = model, merit
    if best is None:
        raise ValueError(
            "No k in ks gave between 2 and n_samples - 1 clusters, so none can be scored. "
            "Try other ks or a larger sample_size, and check that X has several distinct rows."
        )
    return ChoiceOfK(int(best.n_clusters), best, table)


def _centroid_scores(engine: Engine, X: Rows, labels: Array, work: Work) -> tuple[float, float]:
    """The Calinski-Harabasz and the Davies-Bouldin score."""
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    count, k = len(labels), len(sizes)
    membership = sp.csr_array((np.ones(count), (labels, np.arange(count))))
    centroids = same_kind_as(membership @ X, sparse=False) / sizes[:, None]
    costs = engine.center_costs(X, centroids, labels, "euclidean", work)
    between = sizes @ np.square(centroids - sizes @ centroids / count).sum(axis=1)
    # As in scikit-learn, clusters without any spread score 1.
    calinski_harabasz = between * (count - k) / (costs.sum() * (k - 1)) if costs.any() else 1.0

    spreads = np.bincount(labels, np.sqrt(costs)) / sizes
    gaps = engine.center_distances(centroids, centroids, "euclidean", False, work)
    gaps[gaps == 0] = np.inf
    return calinski_harabasz, ((spreads[:, None] + spreads) / gaps).max(axis=1).mean()
