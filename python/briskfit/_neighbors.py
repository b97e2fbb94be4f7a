"""Nearest-neighbour search, classification and regression."""

import itertools
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils._param_validation import Interval, StrOptions

from briskfit._checks import Array, Rows, csr_output, owners_of
from briskfit._estimator import Estimator, unchanged_on_error
from briskfit._metrics import SEARCH_CONSTRAINTS, Metric, complete_params, effective_metric
from briskfit._search import (
    Neighborhoods,
    checked_points,
    require_square,
    search_over,
    with_diagonal,
)
from briskfit._targets import checked_labels, checked_quantities, encoded_columns
from briskfit._threads import Work, work_for


class _Neighbors(MultiOutputMixin, Estimator):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **SEARCH_CONSTRAINTS,
        "n_neighbors": [Interval(Integral, 1, None, closed="left"), None],
    }
    n_neighbors: int
    metric: Metric
    metric_params: dict[str, Any] | None
    p: float | None
    n_jobs: int | None

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Return the distances and indices of each row's nearest training rows, nearest first.

        Ties go to the lower index. With ``X=None``, finds each training row's neighbours, not
        counting itself.
        """
        rows, work = self._queries(X)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        check_scalar(k, "n_neighbors", Integral, min_val=1)
        if k > (available := self.n_samples_fit_ - (X is None)):
            raise ValueError(
                f"n_neighbors={k}, but a row has only {available} possible neighbours "
                f"(n_samples_fit = {self.n_samples_fit_}). Lower n_neighbors, or fit on more rows."
            )
        distances, indices = self._derived.nearest(rows, k + (X is None), work)
        if X is None:
            others = indices != np.arange(len(indices))[:, None]
            others[others.all(axis=1), -1] = False  # Earlier copies of the row took its place.
            distances, indices = distances[others].reshape(-1, k), indices[others].reshape(-1, k)
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Return `kneighbors` as a CSR matrix of ones, or with ``mode="distance"`` of distances."""
        with_distances = _wants_distances(mode)
        distances, indices = self.kneighbors(X, n_neighbors)
        offsets = np.arange(len(indices) + 1) * indices.shape[1]
        found = Neighborhoods(offsets, indices.ravel(), distances.ravel())
        return self._graph(found, with_distances)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.allow_nan = self.metric == "nan_euclidean"
        tags.input_tags.sparse = True
        return tags

    def _fit_rows(self, X: Any, y: Any = "no_validation") -> None:
        metric, params = effective_metric(self.metric, self.p, self.metric_params)
        rows, self._magnitude = checked_points(
            X, metric, params, self._engine, work_for(self.n_jobs)
        )
        self._note_features(X, y)
        if metric == "precomputed":
            require_square(rows)
        self.effective_metric_ = metric
        self.effective_metric_params_ = complete_params(rows, metric, params)
        self.n_samples_fit_ = rows.shape[0]
        self._fit_X = rows
        self._derived = self._derive()

    def _derive(self) -> Any:
        metric, params = self.effective_metric_, self.effective_metric_params_
        return search_over(self._fit_X, metric, params, self._engine, work_for(self.n_jobs))

    def _queries(self, X: Any) -> tuple[Rows, Work]:
        self._require_fit(X)
        work, metric = work_for(self.n_jobs), self.effective_metric_
        if X is None:
            is_graph = metric == "precomputed" and sp.issparse(self._fit_X)
            return with_diagonal(self._fit_X) if is_graph else self._fit_X, work
        params = self.effective_metric_params_
        rows, _ = checked_points(X, metric, params, self._engine, work, self._magnitude)
        self._check_features(X)
        return rows, work

    def _graph(self, found: Neighborhoods, with_distances: bool) -> Any:
        values = found.distances if with_distances else np.ones(len(found.indices))
        shape = len(found.offsets) - 1, self.n_samples_fit_
        return csr_output((values, found.indices, found.offsets), shape=shape)


def _wants_distances(mode: str) -> bool:
    if mode not in ("connectivity", "distance"):
        raise ValueError(f"mode must be 'connectivity' or 'distance', not {mode!r}.")
    return mode == "distance"


class NearestNeighbors(_Neighbors):
    """Exact neighbour search, with scikit-learn's interface.

    The training rows are not copied if they are float32 or float64 in C order, so do not change
    them while the model is in use.

    Parameters
    ----------
    n_neighbors : int, default=5
    radius : float, default=1.0
    metric, p, metric_params, algorithm, leaf_size, n_jobs
        As for `DBSCAN`; the default is the Euclidean distance.

    Attributes
    ----------
    effective_metric_, effective_metric_params_, n_samples_fit_, n_features_in_, feature_names_in_
    """

    __module__ = "briskfit"

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **_Neighbors._parameter_constraints,
        "radius": [Interval(Real, 0, None, closed="both"), None],
    }

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Metric = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    @unchanged_on_error
    def fit(self, X: Any, y: Any = None) -> Self:
        """Index the rows of X, and return self. y is ignored."""
        self._fit_rows(X)
        return self

    def radius_neighbors(
        self,
        X: Any = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Return the distances and indices of the training rows within `radius` of each row.

        Each is an array of arrays, in order of index, or with `sort_results` of distance.
        """
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True.")
        offsets, indices, distances = self._within(X, radius, return_distance, sort_results)

        def split(values: Array) -> Array:
            parts = (values[start:end] for start, end in itertools.pairwise(offsets.tolist()))
            return np.fromiter(parts, object, len(offsets) - 1)

        return (split(distances), split(indices)) if return_distance else split(indices)

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: float | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """Return `radius_neighbors` as a CSR matrix of ones, or of distances."""
        with_distances = _wants_distances(mode)
        found = self._within(X, radius, with_distances, sort_results and with_distances)
        return self._graph(found, with_distances)

    def _within(self, X: Any, radius: float | None, distances: bool, sort: bool) -> Neighborhoods:
        rows, work = self._queries(X)
        radius = self.radius if radius is None else radius
        if not isinstance(radius, Real) or not radius >= 0:
            raise ValueError(f"radius must be a number that is not negative, not {radius!r}.")
        found = self._derived.within(rows, float(radius), distances, work)
        if X is None:
            kept = np.flatnonzero(found.indices != owners_of(found.offsets))
            found = Neighborhoods(
                np.searchsorted(kept, found.offsets),
                found.indices[kept],
                found.distances[kept] if distances else found.distances,
            )
        if not sort:
            return found
        indices, in_order = self._engine.nearest_first(*found, work)
        return Neighborhoods(
            found.offsets, indices, in_order.astype(found.distances.dtype, copy=False)
        )


class _Voters(_Neighbors):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **_Neighbors._parameter_constraints,
        "weights": [StrOptions({"uniform", "distance"}), callable, None],
    }

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Metric = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def _voters(self, X: Any) -> tuple[Array, Array | None]:
        """Each row's neighbours, and their weights unless those are equal."""
        distances, indices = self.kneighbors(X)
        if self.weights in ("uniform", None):
            return indices, None
        if callable(self.weights):
            weights = np.asarray(self.weights(distances), dtype=np.float64)
        else:
            # Neighbours at distance zero share the whole vote.
            with np.errstate(divide="ignore", over="ignore"):
                weights = 1 / distances
            exact = np.isinf(weights)
            weights = np.where(exact.any(axis=1, keepdims=True), exact, weights)
        if weights.shape != indices.shape or not np.all(weights.sum(axis=1) != 0):
            raise ValueError(
                "weights must give an array shaped like the distances, in which no row's "
                "neighbours all have zero weight."
            )
        return indices, weights


class KNeighborsClassifier(ClassifierMixin, _Voters):
    """Classifies a row by a vote of its nearest training rows, with scikit-learn's interface.

    Parameters
    ----------
    n_neighbors : int, default=5
    weights : {"uniform", "distance"} or callable, default="uniform"
        "distance" weighs by the inverse distance. A callable maps distances to weights.
    metric, p, metric_params, algorithm, leaf_size, n_jobs
        As for `NearestNeighbors`.

    Attributes
    ----------
    classes_ : array, or a list of arrays for several outputs
    outputs_2d_ : bool
    effective_metric_, effective_metric_params_, n_samples_fit_, n_features_in_, feature_names_in_
    """

    __module__ = "briskfit"

    @unchanged_on_error
    def fit(self, X: Any, y: Any) -> Self:
        """Index the rows of X with their classes y, of one or several columns, and return self."""
        self._fit_rows(X, y)
        classes, self._y = encoded_columns(checked_labels(y, self._fit_X, several=True))
        self.outputs_2d_ = len(classes) > 1
        self.classes_ = classes if self.outputs_2d_ else classes[0]
        return self

    def predict(self, X: Any) -> Array:
        """Return each row's class; the first class on a tied vote."""
        winners = [classes[votes.argmax(axis=1)] for classes, votes in self._votes(X)]
        return np.column_stack(winners) if self.outputs_2d_ else winners[0]

    def predict_proba(self, X: Any) -> Array | list[Array]:
        """Return each class's share of each row's vote; a list of such for several outputs."""
        shares = [votes / votes.sum(axis=1, keepdims=True) for _, votes in self._votes(X)]
        return shares if self.outputs_2d_ else shares[0]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _votes(self, X: Any) -> list[tuple[Array, Array]]:
        indices, weights = self._voters(X)
        outputs = []
        for classes, codes in zip(
            self.classes_ if self.outputs_2d_ else [self.classes_], self._y.T, strict=True
        ):
            if np.ndim(classes) != 1 or len(classes) <= (chosen := codes[indices]).max():
                raise ValueError("classes_ does not fit the training labels: it was altered.")
            cells = chosen + np.arange(len(indices))[:, None] * len(classes)
            amounts = None if weights is None else weights.ravel()
            votes = np.bincount(cells.ravel(), amounts, len(indices) * len(classes))
            outputs.append((np.asarray(classes), votes.reshape(len(indices), -1)))
        return outputs


class KNeighborsRegressor(RegressorMixin, _Voters):
    """Predicts the mean target of a row's nearest training rows, with scikit-learn's interface.

    The parameters are those of `KNeighborsClassifier`.
    """

    __module__ = "briskfit"

    @unchanged_on_error
    def fit(self, X: Any, y: Any) -> Self:
        """Index the rows of X with their targets y, of one or several columns, and return self."""
        self._fit_rows(X, y)
        self._y = checked_quantities(y, self._fit_X, several=True).copy()
        return self

    def predict(self, X: Any) -> Array:
        """Return the (weighted) mean of the neighbours' targets."""
        indices, weights = self._voters(X)
        targets = self._y[indices]
        if weights is None:
            return targets.mean(axis=1)
        weights = weights.reshape(weights.shape + (1,) * (targets.ndim - 2))
        return (targets * weights).sum(axis=1) / weights.sum(axis=1)
