"""Density-based clustering."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClusterMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils._param_validation import Interval

from briskfit._checks import Array, Engine, Rows, checked_weights, owners_of
from briskfit._estimator import Estimator, unchanged_on_error
from briskfit._metrics import (
    SEARCH_CONSTRAINTS,
    Geometry,
    Metric,
    complete_params,
    effective_metric,
    geometry_of,
)
from briskfit._pairwise import batch_rows
from briskfit._search import (
    IndexSearch,
    PairwiseSearch,
    checked_points,
    query_batches,
    require_square,
    search_over,
    searchable,
    with_diagonal,
)
from briskfit._threads import Work, work_for


class DBSCAN(ClusterMixin, Estimator):
    """DBSCAN, with scikit-learn's interface and labels, in memory that is linear in the rows.

    Parameters
    ----------
    eps : float, default=0.5
        Rows at most this far apart are neighbours. `k_distances` helps to choose it.
    min_samples : int, default=5
        A row is core if its neighbours, itself included, weigh at least this much.
    metric : str or callable, default="euclidean"
        Fast: "euclidean", "manhattan", "chebyshev", "minkowski", "sqeuclidean", "cosine",
        "haversine" (latitude and longitude in radians) and "great_circle_km" (in degrees, with
        `eps` in kilometres). With "precomputed", X holds distances, dense or sparse. Any other
        metric of `sklearn.metrics.pairwise_distances` works, by measuring every pair.
    metric_params : dict or None, default=None
    algorithm, leaf_size
        Checked, but they have no effect: briskfit chooses its own route to the same answer.
    p : float or None, default=None
        The order of the Minkowski metric; None means 2.
    n_jobs : int or None, default=None
        Threads. None uses all usable cores. The result does not depend on it.

    Attributes
    ----------
    labels_ : array of shape (n_samples,)
        -1 for noise. Clusters are numbered by their first core row, and a border row takes the
        smallest label in reach.
    core_sample_indices_ : array of shape (n_core_samples,)
    components_ : array or sparse matrix of shape (n_core_samples, n_features)
        A copy of the core rows.
    point_kind_ : array of shape (n_samples,)
        "core", "border" or "noise".
    n_features_in_, feature_names_in_
    """

    __module__ = "briskfit"

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **SEARCH_CONSTRAINTS,
        "eps": [Interval(Real, 0, None, closed="neither")],
        "min_samples": [Interval(Integral, 1, None, closed="left")],
    }

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: Metric = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.n_jobs = n_jobs

    @unchanged_on_error
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X, and return self. Weights may be negative; y is ignored."""
        work = work_for(self.n_jobs)
        metric, params = effective_metric(self.metric, self.p, self.metric_params)
        rows, self._magnitude = checked_points(X, metric, params, self._engine, work)
        self._note_features(X)
        weights = checked_weights(sample_weight, rows, allow_negative=True)
        if weights is not None:
            weights = _exactly_summable(weights, self.min_samples)
        if metric == "precomputed":
            require_square(rows)
        self._metric, self._eps = metric, float(self.eps)
        self._params = complete_params(rows, metric, params)

        geometry = geometry_of(metric, params)
        images = searchable(geometry.mutual(rows, self._eps)) if geometry else rows
        if geometry and not sp.issparse(images):
            radius = geometry.image_radius(self._eps)
            found = self._engine.dbscan(images, geometry.p, radius, weights, self.min_samples, work)
        else:
            fetch, batch = self._neighborhood_source(images, geometry, work)
            count = rows.shape[0]
            found = self._engine.dbscan_of_graph(
                count, fetch, batch, weights, self.min_samples, work
            )
        self.labels_, is_core, core_index = found
        core = self.core_sample_indices_ = np.flatnonzero(is_core)
        self.components_ = rows[core] if sp.issparse(rows) else rows.take(core, axis=0)
        self._derived = self._derive() if core_index is None else (core_index, False)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def predict(self, X: Any) -> Array:
        """Return the smallest label among the core rows within `eps` of each row, or -1.

        With ``metric="precomputed"``, X holds the distances to all the training rows.
        """
        self._require_fit(X)
        work = work_for(self.n_jobs)
        rows, _ = checked_points(X, self._metric, self._params, self._engine, work, self._magnitude)
        self._check_features(X)
        if geometry := geometry_of(self._metric, self._params):
            index, sparse = self._derived
            batches = query_batches(rows, geometry, sparse)
            return np.concatenate([index.predict(batch, work) for batch in batches])

        core_labels = self._core_labels()
        none = np.iinfo(np.intp).max
        labels = np.full(rows.shape[0], none)
        search = PairwiseSearch(self.components_, self._metric, self._params, self._engine)
        step = batch_rows(0 if sp.issparse(rows) and self._is_precomputed else len(core_labels))
        for start in range(0, rows.shape[0] if len(core_labels) else 0, step):
            batch = rows[start : start + step]
            if self._is_precomputed:
                batch = batch[:, self.core_sample_indices_]
            offsets, indices, _ = search.within(batch, self._eps, False, work)
            np.minimum.at(labels, start + owners_of(offsets), core_labels[indices])
        return np.where(labels == none, -1, labels)

    @property
    def point_kind_(self) -> Array:
        kinds = np.where(self.labels_ < 0, "noise", "border")
        kinds[self.core_sample_indices_] = "core"
        return kinds

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.allow_nan = self.metric == "nan_euclidean"
        tags.input_tags.sparse = True
        return tags

    @property
    def _is_precomputed(self) -> bool:
        return self._metric == "precomputed"

    def _neighborhood_source(
        self, X: Rows, geometry: Geometry | None, work: Work
    ) -> tuple[Callable[[Array], Any], int]:
        """A function from row numbers to their neighbourhoods, and how many to ask for at once."""
        batch, radius = batch_rows(X.shape[0]), self._eps
        search: IndexSearch | PairwiseSearch
        if geometry:
            radius = geometry.image_radius(radius)
            search = IndexSearch(X, Geometry(geometry.p), self._engine, work)
        else:
            if self._is_precomputed and sp.issparse(X):
                X, batch = with_diagonal(X), X.shape[0]
            search = PairwiseSearch(X, self._metric, self._params, self._engine)
        return lambda listed: search.within(X[listed], radius, False, work)[:2], batch

    def _core_labels(self) -> Array:
        try:
            return np.asarray(self.labels_)[self.core_sample_indices_]
        except IndexError as error:
            raise ValueError(
                "core_sample_indices_ does not fit labels_: it was altered."
            ) from error

    def _derive(self) -> tuple[Any, bool] | None:
        geometry = geometry_of(self._metric, self._params)
        if geometry is None:
            return None
        images = searchable(geometry.stored(self.components_))
        labels, radius = self._core_labels(), geometry.image_radius(self._eps)
        index = self._engine.CoreIndex(images, labels, geometry.p, radius, work_for(self.n_jobs))
        return index, sp.issparse(images)


def _exactly_summable(weights: Array, min_samples: int) -> Array:
    """Round weights up in their last bits, so that no order of summing can change who is core.

    Multiples of `step` add exactly up to twice `bound`, and a partial sum above `bound` has settled
    the matter. The cap keeps huge negative weights from making the others coarse.
    """
    bound = min(min_samples - weights[weights < 0].sum(), min_samples * 2.0**20)
    step = 2 * math.ulp(bound)
    return np.ceil(weights / step) * step


def k_distances(
    X: Any,
    min_samples: int = 5,
    *,
    metric: Metric = "euclidean",
    metric_params: dict[str, Any] | None = None,
    p: float | None = None,
    n_jobs: int | None = None,
    _engine: Engine = DBSCAN._engine,
) -> Array:
    """Return, in ascending order, each row's distance to its `min_samples`-th nearest row.

    A row counts itself, as in `DBSCAN`, so its value is the `eps` from which it is a core row. A
    good `eps` lies where the curve bends upwards. The parameters are those of `DBSCAN`.
    """
    DBSCAN(metric=metric, metric_params=metric_params, p=p, n_jobs=n_jobs)._validate_params()
    work = work_for(n_jobs)
    metric, params = effective_metric(metric, p, metric_params)
    rows, _ = checked_points(X, metric, params, _engine, work)
    check_scalar(min_samples, "min_samples", Integral, min_val=1, max_val=rows.shape[0])
    if metric == "precomputed":
        require_square(rows)
        rows = with_diagonal(rows) if sp.issparse(rows) else rows
    search = search_over(rows, metric, complete_params(rows, metric, params), _engine, work)
    step = 4 * batch_rows(min_samples)
    curve = [
        search.radii_holding(rows[start : start + step], min_samples, work)
        for start in range(0, rows.shape[0], step)
    ]
    return np.sort(np.concatenate(curve))
