"""k-means on Dask arrays and DataFrames."""

import math
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import dask
import dask.array as da
import numpy as np
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions

from briskfit import _kmeans, _seeding
from briskfit._checks import Array, directions
from briskfit._estimator import unchanged_on_error
from briskfit._progress import progress_bar
from briskfit._threads import Work, work_for
from briskfit.dask._chunks import (
    Chunks,
    LazyEstimator,
    dense_rows,
    float_type,
    header,
    row_blocks,
    threads_per_task,
)
from briskfit.dask._lloyd import Passes, label_pairs, lloyd
from briskfit.dask._picks import drawn_rows


class KMeans(_kmeans.KMeans, LazyEstimator):
    """k-means on a Dask array or DataFrame with dense chunks, which need not fit in memory.

    From the same start it gives the centres of `briskfit.KMeans`, to rounding. One seed and one
    chunking give one result, bit for bit, on any number of like workers. The parameters and
    attributes that are not listed here are those of `briskfit.KMeans`.

    Parameters
    ----------
    init : {"k-means||", "random"}, array of shape (n_clusters, n_features) or callable
        "k-means||" (Bahmani et al.) draws candidates in a few passes, and clusters them in memory.
        A callable gets X as a Dask array.
    oversampling_factor : float, default=2
        Each round of "k-means||" draws this many candidates for each cluster.
    init_rounds : int, default=5
        Rounds of "k-means||". More follow while there are fewer candidates than clusters.
    metric : {"euclidean", "cosine"}, default="euclidean"
        "manhattan" is not supported, since medians do not follow from sums.
    n_jobs : int or None, default=None
        Threads in each task. None means 1, since Dask runs a task on every core.

    Attributes
    ----------
    labels_ : Dask array of shape (n_samples,)
        Lazy, and left out when the model is saved.
    """

    __module__ = "briskfit.dask"

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **_kmeans.KMeans._parameter_constraints,
        "init": [StrOptions({"k-means||", "random"}), callable, "array-like"],
        "oversampling_factor": [Interval(Real, 0, None, closed="neither")],
        "init_rounds": [Interval(Integral, 1, None, closed="left")],
        "metric": [StrOptions({"euclidean", "cosine"})],
    }
    oversampling_factor: float
    init_rounds: int

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means||",
        oversampling_factor: float = 2,
        init_rounds: int = 5,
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
        self._keep_parameters(locals())

    @unchanged_on_error
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X, reading it once for each pass, and return self. y is ignored."""
        work = work_for(threads_per_task(self.n_jobs))
        chunks = self._chunks(X, sample_weight)
        self._note_features(header(X))
        _seeding.require_enough_rows(np.empty((chunks.count, 0)), self.n_clusters)
        random_state = check_random_state(self.random_state)

        def run_once() -> _kmeans._Run:
            start = self._start(chunks, random_state, work)
            with progress_bar(work, self.verbose, "k-means", "rows moved") as shown:
                rules = self._stop_rules(chunks.mean_variance)
                return lloyd(chunks, start, self.metric, rules, shown)

        best = _kmeans._best_run(
            run_once,
            self._run_count(),
            lambda a, b: label_pairs(chunks, a.centers, b.centers, self.metric),
        )
        self._store(best, chunks.dtype)
        self.labels_ = self._lazy_labels(chunks.array, chunks.sizes)
        return self

    def predict(self, X: Any) -> Any:
        """Return each row's nearest centre: lazily if X is a Dask collection."""
        if not dask.is_dask_collection(X):
            return super().predict(X)
        array = self._checked_blocks(X)
        return self._lazy_labels(array, array.chunks[0])

    def transform(self, X: Any) -> Any:
        """Return each row's distance to every centre: lazily if X is a Dask collection."""
        if not dask.is_dask_collection(X):
            return super().transform(X)
        array = self._checked_blocks(X)
        dtype = np.result_type(float_type(array), self.cluster_centers_)
        nothing = np.empty((0, self._n_features_out), dtype)
        apply = _BlockMethod(self, "transform", float_type(array), nothing)
        return array.map_blocks(apply, chunks=(array.chunks[0], nothing.shape[1:]), meta=nothing)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia of X."""
        if not dask.is_dask_collection(X):
            return super().score(X, sample_weight=sample_weight)
        passes = Passes(self._chunks(self._checked_blocks(X), sample_weight), self.metric)
        return -passes.run(self.cluster_centers_, with_inertia=True).inertia

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags

    def _chunks(self, X: Any, sample_weight: Any) -> Chunks:
        images = directions if self.metric == "cosine" else None
        return Chunks(X, sample_weight, self.n_jobs, images)

    def _checked_blocks(self, X: Any) -> da.Array:
        self._require_fit()
        array = row_blocks(X)
        self._check_features(header(X))
        return array

    def _lazy_labels(self, array: da.Array, sizes: tuple[Any, ...]) -> Any:
        nothing = np.empty(0, np.int32)
        apply = _BlockMethod(self, "predict", float_type(array), nothing)
        return array.map_blocks(apply, chunks=(sizes,), drop_axis=1, meta=nothing)

    def _start(self, chunks: Chunks, random_state: np.random.RandomState, work: Work) -> Array:
        if not isinstance(self.init, str):
            X = chunks.array.astype(chunks.dtype)
            return self._initial_centers(X, None, random_state, chunks.magnitude, work)
        if self.init == "k-means||":
            return self._scalable_start(chunks, random_state, work)
        rows = drawn_rows(chunks, self.n_clusters, random_state)
        _seeding.require_weighted_rows(len(rows), self.n_clusters)
        return rows

    def _scalable_start(
        self, chunks: Chunks, random_state: np.random.RandomState, work: Work
    ) -> Array:
        k, rounds = self.n_clusters, 0
        batch = math.ceil(self.oversampling_factor * k)
        candidates = drawn_rows(chunks, 1, random_state)
        while rounds < self.init_rounds or len(candidates) < k:
            drawn = drawn_rows(chunks, batch, random_state, candidates, self.metric)
            if not len(drawn):
                break
            candidates, rounds = np.unique(np.vstack([candidates, drawn]), axis=0), rounds + 1
        if len(candidates) <= k:
            return np.resize(candidates, (k, candidates.shape[1]))
        weights = Passes(chunks, self.metric).run(candidates).weights
        # The candidates are few, so several runs cost less than one pass over X.
        model = _kmeans.KMeans(
            k, n_init=5, metric=self.metric, random_state=random_state, n_jobs=work.threads
        )
        return model.fit(candidates, sample_weight=weights / weights.max()).cluster_centers_


class _BlockMethod:
    """A method of a copy of the model, so that a later fit cannot change a lazy result."""

    def __init__(self, model: KMeans, method: str, dtype: np.dtype[Any], nothing: Array) -> None:
        self.__name__, self._dtype, self._nothing = method, dtype, nothing
        self._model = _kmeans.KMeans(metric=model.metric, n_jobs=threads_per_task(model.n_jobs))
        self._model.cluster_centers_ = model.cluster_centers_.copy()
        self._model.n_features_in_ = model.n_features_in_

    def __call__(self, block: Any) -> Array:
        if block.shape[0] == 0:
            return self._nothing
        return np.asarray(getattr(self._model, self.__name__)(dense_rows(block, self._dtype)))
