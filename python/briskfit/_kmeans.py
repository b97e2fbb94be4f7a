"""k-means clustering."""

import warnings
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions

from briskfit._checks import (
    LARGEST_VALUE,
    Array,
    Rows,
    as_rows,
    check_values,
    checked_rows,
    checked_weights,
    directions,
    same_kind_as,
)
from briskfit._empty_columns import UsedColumns
from briskfit._estimator import Estimator, unchanged_on_error
from briskfit._progress import progress_bar
from briskfit._seeding import METRICS, is_large_file, random_rows, require_enough_rows, seed_rows
from briskfit._threads import Work, work_for


class _StopRules(NamedTuple):
    max_iter: int
    tol: float
    reassign_tol: float
    target_inertia: float | None


class _Run(NamedTuple):
    centers: Array
    labels: Array
    inertia: float
    stop_reason: str
    rows_moved: Array
    center_shift: Array


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """k-means by Lloyd's method, with scikit-learn's interface and answers.

    X may be dense or sparse. float32 stays float32; every other type becomes float64.

    Parameters
    ----------
    n_clusters : int, default=8
    init : {"k-means++", "random"}, array of shape (n_clusters, n_features) or callable
        A callable gets ``(X, n_clusters, random_state=)`` and returns the centres.
    n_init : "auto" or int, default="auto"
        Runs from different starts; the lowest inertia wins. "auto" is 10 for ``"random"`` or a
        callable, and otherwise 1.
    max_iter : int, default=300
    tol : float, default=1e-4
        Stop when the summed squared movement of the centres is at most `tol` times the mean
        variance of the columns.
    verbose : int, default=0
        Show a progress bar.
    random_state : int, RandomState or None, default=None
        In float64, a seed gives the clustering that it gives in scikit-learn.
    copy_x : bool, default=True
        Has no effect: X is never changed.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        Has no effect: both give one answer, and briskfit chooses its own route to it.
    metric : {"euclidean", "manhattan", "cosine"}, default="euclidean"
        Centres are weighted means, weighted medians, or unit means of the unit rows.
    reassign_tol : float in [0, 1), default=0
        Stop when at most this share of the rows changed cluster.
    target_inertia : float or None, default=None
        Stop as soon as the inertia is at most this.
    n_jobs : int or None, default=None
        Threads. None uses all usable cores. The result does not depend on it.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, n_features)
    labels_ : array of shape (n_samples,)
        Each row's nearest centre; the lowest on a tie.
    inertia_ : float
        The weighted sum of squared distances, of L1 distances, or of 1 - cosine.
    n_iter_ : int
    stop_reason_ : {"target_inertia", "reassign_tol", "tol", "max_iter"}
        The first of these that held.
    history_ : structured array of shape (n_iter_,)
        ``rows_moved`` and ``center_shift`` (the summed squared movement) for each iteration.
    n_features_in_, feature_names_in_
    """

    __module__ = "briskfit"

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_clusters": [Interval(Integral, 1, None, closed="left")],
        "init": [StrOptions({"k-means++", "random"}), callable, "array-like"],
        "n_init": [StrOptions({"auto"}), Interval(Integral, 1, None, closed="left")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
        "copy_x": ["boolean"],
        "algorithm": [StrOptions({"lloyd", "elkan"})],
        "metric": [StrOptions(set(METRICS))],
        "reassign_tol": [Interval(Real, 0, 1, closed="left")],
        "target_inertia": [Interval(Real, 0, None, closed="left"), None],
        "n_jobs": [Integral, None],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        metric: str = "euclidean",
        reassign_tol: float = 0.0,
        target_inertia: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.metric = metric
        self.reassign_tol = reassign_tol
        self.target_inertia = target_inertia
        self.n_jobs = n_jobs

    @unchanged_on_error
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X, shape (n_samples, n_features), and return self. y is ignored."""
        work = work_for(self.n_jobs)
        rows, magnitude = checked_rows(X, self._engine, work)
        self._note_features(X)
        require_enough_rows(rows, self.n_clusters)
        weights = checked_weights(sample_weight, rows)
        if self.metric == "cosine":
            rows = directions(rows)
        variance = self._engine.column_moments(rows, work)[1].mean() if self.tol else 0.0
        random_state = check_random_state(self.random_state)

        def run_once() -> _Run:
            start = self._initial_centers(rows, weights, random_state, magnitude, work)
            used = UsedColumns(rows, self.n_clusters, start)
            with progress_bar(work, self.verbose, "k-means", "rows moved") as shown:
                centers, *rest = self._engine.lloyd(
                    used.X,
                    weights,
                    used.narrowed(start),
                    self.metric,
                    self._stop_rules(variance),
                    float32_centers=rows.dtype == np.float32,
                    work=shown,
                    streaming=is_large_file(rows),
                )
            return _Run(used.widened(centers.astype(rows.dtype, copy=False)), *rest)

        best = _best_run(run_once, self._run_count(), lambda a, b: (a.labels, b.labels))
        self._store(best, rows.dtype)
        return self

    def predict(self, X: Any) -> Array:
        """Return each row's nearest centre."""
        return self._labelled(X)[0]

    def transform(self, X: Any) -> Array:
        """Return each row's distance to every centre: Euclidean, L1 or 1 - cosine."""
        rows, centers, work = self._rows_and_centers(X)
        float32 = rows.dtype == centers.dtype == np.float32
        return self._engine.center_distances(rows, centers, self.metric, float32, work)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia of X."""
        labels, rows, centers, work = self._labelled(X)
        weights = checked_weights(sample_weight, rows)
        return -float(self._engine.inertia(rows, weights, centers, labels, self.metric, work))

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return the distances from the rows of X to the centres."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _stop_rules(self, mean_variance: float) -> _StopRules:
        max_iter, tol = min(self.max_iter, 2**62), self.tol * mean_variance
        return _StopRules(max_iter, tol, self.reassign_tol, self.target_inertia)

    def _run_count(self) -> int:
        is_named = isinstance(self.init, str)
        if isinstance(self.n_init, str):
            return 10 if callable(self.init) or (is_named and self.init == "random") else 1
        if self.n_init > 1 and not is_named and not callable(self.init):
            warnings.warn(
                "Explicit initial center position passed: performing only one init, since all "
                f"n_init={self.n_init} runs would be the same. Set n_init=1.",
                RuntimeWarning,
                stacklevel=4,
            )
            return 1
        return self.n_init

    def _initial_centers(
        self,
        X: Rows,
        weights: Array | None,
        random_state: np.random.RandomState,
        magnitude: float,
        work: Work,
    ) -> Array:
        k = self.n_clusters
        if isinstance(self.init, str):
            if self.init == "random":
                chosen = random_rows(X.shape[0], weights, k, random_state)
            else:
                chosen = seed_rows(self._engine, X, weights, k, self.metric, random_state, work)
            return same_kind_as(X[chosen], sparse=False)
        given = self.init(X, k, random_state=random_state) if callable(self.init) else self.init
        centers, _ = checked_rows(given, self._engine, work, "init", beside=magnitude)
        if centers.shape != (k, X.shape[1]):
            what = "clusters" if centers.shape[0] != k else "features of the data"
            raise ValueError(
                f"The shape of the initial centers {centers.shape} does not match the number of "
                f"{what}: init must have n_clusters={k} rows of {X.shape[1]} features."
            )
        centers = same_kind_as(centers, sparse=False)
        if self.metric == "cosine":
            centers = directions(centers, "init")
        if np.abs(centers).max() > float(np.finfo(X.dtype).max):
            raise ValueError(f"The values of init are too large for X's dtype, {X.dtype}.")
        return centers.astype(X.dtype, copy=False)

    def _store(self, run: _Run, dtype: np.dtype[Any]) -> None:
        # A sample nearly always shows every cluster, and spares a pass over the labels.
        distinct = np.count_nonzero(np.bincount(run.labels[:: 1 + len(run.labels) // 8192]))
        if distinct < self.n_clusters:
            distinct = np.count_nonzero(np.bincount(run.labels))
        if distinct < self.n_clusters:
            warnings.warn(
                f"Number of distinct clusters ({distinct}) found smaller than n_clusters "
                f"({self.n_clusters}). Possibly due to duplicate points in X: if it has too few "
                "distinct rows, lower n_clusters.",
                ConvergenceWarning,
                stacklevel=4,
            )
        self.cluster_centers_ = run.centers.astype(dtype, copy=False)
        self.labels_ = run.labels
        self.inertia_ = run.inertia
        self.n_iter_ = len(run.rows_moved)
        self.stop_reason_ = run.stop_reason
        self.history_ = np.empty(self.n_iter_, [("rows_moved", "i8"), ("center_shift", "f8")])
        self.history_["rows_moved"] = run.rows_moved
        self.history_["center_shift"] = run.center_shift

    def _centers(self, X: Any) -> tuple[Array, Work]:
        self._require_fit(X)
        work = work_for(self.n_jobs)
        name = "cluster_centers_"
        return checked_rows(self.cluster_centers_, self._engine, work, name, beside=1)[0], work

    def _rows_and_centers(self, X: Any) -> tuple[Rows, Array, Work]:
        centers, work = self._centers(X)
        rows, _ = checked_rows(X, self._engine, work, beside=1)
        self._check_features(X)
        return directions(rows) if self.metric == "cosine" else rows, centers, work

    def _labelled(self, X: Any) -> tuple[Array, Rows, Array, Work]:
        if self.metric == "cosine":
            rows, centers, work = self._rows_and_centers(X)
        else:
            centers, work = self._centers(X)
            rows = as_rows(X, work=work)
            self._check_features(X)
        try:
            labels = self._engine.nearest_centers(rows, centers, self.metric, work, LARGEST_VALUE)
        except OverflowError:
            check_values(self._engine.max_abs(rows, work), rows, X)
            raise
        return labels, rows, centers, work


def _best_run(
    run_once: Callable[[], _Run],
    count: int,
    paired_labels: Callable[[_Run, _Run], tuple[Array, Array]],
) -> _Run:
    """The best of `count` runs. `paired_labels` lists the clusters that two runs give the rows."""
    best = run_once()
    for _ in range(count - 1):
        run = run_once()
        # Runs that find the same clusters can differ in inertia by rounding alone, which must not
        # decide how the clusters are numbered.
        if run.inertia < best.inertia and not _is_renumbering(*paired_labels(run, best)):
            best = run
    return best


def _is_renumbering(labels: Array, others: Array) -> bool:
    renumbered = np.empty(labels.max() + 1, others.dtype)
    renumbered[labels] = others
    return bool(np.array_equal(renumbered[labels], others))
