"""Cross-validates candidates on fixed folds, sharing what work they have in common."""

import contextlib
import dataclasses
import functools
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from joblib.parallel import ThreadingBackend, get_active_backend
from sklearn import get_config, set_config
from sklearn.base import clone, is_classifier
from sklearn.model_selection._validation import _fit_and_score, _score
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.parallel import Parallel, delayed

import briskfit
from briskfit._checks import Array, Rows, checked_rows
from briskfit._threads import Work, work_for

# What scikit-learn's searches record of one fit: its scores, its times and any error.
Outcome = dict[str, Any]

# With fewer columns, computing a kernel value afresh is as quick as looking up its distance.
_LEAST_TABULATED_COLUMNS = 96
# Prepared folds each hold a copy of the data. Beyond so many, they must fit in a budget.
_FEW_FOLDS, _MOST_PREPARED_VALUES = 10, 2**25


@dataclasses.dataclass(frozen=True)
class Scoring:
    scorer: Any
    requested: Any  # The `scoring` parameter.
    error_score: Any
    with_train_score: bool = False
    fit_params: dict[str, Any] = dataclasses.field(default_factory=dict)
    score_params: dict[str, Any] = dataclasses.field(default_factory=dict)


class Folds:
    """For any estimator."""

    prefers: str | None = None

    def __init__(self, estimator: Any, X: Any, y: Any, splits: list[Any], scoring: Scoring) -> None:
        self._estimator, self._X, self._y = estimator, X, y
        self._splits, self._scoring = splits, scoring

    def score_all(self, candidates: list[Any], n_jobs: int | None) -> list[list[Outcome]]:
        if effective_n_jobs(n_jobs) == 1:
            return [self.score(candidate) for candidate in candidates]
        if self.prefers and isinstance(get_active_backend(self.prefers)[0], ThreadingBackend):
            # joblib looks for results every 10 ms, in which a core could score several candidates.
            configure = functools.partial(set_config, **get_config())
            threads = ThreadPoolExecutor(effective_n_jobs(n_jobs), initializer=configure)
            try:
                return list(threads.map(self.score, candidates, [True] * len(candidates)))
            finally:
                threads.shutdown(wait=False)  # Ctrl-C must not wait for a long fit.
        parallel = Parallel(n_jobs, prefer=self.prefers)
        return parallel(delayed(self.score)(candidate, True) for candidate in candidates)

    def score(self, settings: Any, in_worker: bool = False) -> list[Outcome]:
        return self._cross_validate(self._X, settings)

    def _cross_validate(self, X: Any, settings: dict[str, Any]) -> list[Outcome]:
        scoring = self._scoring
        return [
            _fit_and_score(
                clone(self._estimator),
                X,
                self._y,
                scorer=scoring.scorer,
                train=train,
                test=test,
                verbose=0,
                parameters=settings,
                fit_params=scoring.fit_params,
                score_params=scoring.score_params,
                return_train_score=scoring.with_train_score,
                return_times=True,
                error_score=scoring.error_score,
            )
            for train, test in self._splits
        ]


class ColumnFolds(Folds):
    """A candidate is a mask of the columns to use."""

    def score(self, settings: Any, in_worker: bool = False) -> list[Outcome]:
        return self._cross_validate(_safe_indexing(self._X, np.flatnonzero(settings), axis=1), {})


class _PreparedFolds(Folds):
    """For briskfit's own estimators: the folds are cut once, and the GIL is mostly free."""

    prefers = "threads"

    def __init__(self, estimator: Any, X: Any, y: Any, splits: list[Any], scoring: Scoring) -> None:
        numbers = np.arange(len(y))  # A split may hold Boolean masks.
        splits = [(numbers[train], numbers[test]) for train, test in splits]
        super().__init__(estimator, X, y, splits, scoring)
        self._parts = [[(X[rows], y[rows]) for rows in split] for split in splits]
        self._settings = estimator.get_params()

    def __reduce__(self) -> Any:
        return type(self), (self._estimator, self._X, self._y, self._splits, self._scoring)

    def score(self, settings: Any, in_worker: bool = False) -> list[Outcome]:
        # Where candidates run side by side, each has a core to itself.
        settings = {**self._settings, **({"n_jobs": 1} if in_worker else {}), **settings}
        try:
            return self._score_folds(settings)
        except Exception:
            pass  # Failures are rare, and the general route knows how to report them.
        return self._cross_validate(self._X, settings)

    def _score_folds(self, settings: dict[str, Any]) -> list[Outcome]:
        raise NotImplementedError

    def _outcome(self, model: Any, started: float, train: Any, test: Any) -> Outcome:
        fitted = time.perf_counter()
        outcome = {"fit_error": None, "fit_time": fitted - started}
        outcome["test_scores"] = self._merit(model, *test)
        outcome["score_time"] = time.perf_counter() - fitted
        if self._scoring.with_train_score:
            outcome["train_scores"] = self._merit(model, *train())
        return outcome

    def _merit(self, model: Any, X: Rows, y: Array) -> Any:
        # The scorer's own checks would take longer than the fit.
        if self._scoring.requested in (None, "accuracy") and is_classifier(model):
            return float(np.mean(model.predict(X) == y))
        return _score(model, X, y, self._scoring.scorer, None, "raise")


class _SvmFolds(_PreparedFolds):
    def _score_folds(self, settings: dict[str, Any]) -> list[Outcome]:
        outcomes = []
        for fold, (train, test) in enumerate(self._parts):
            started, model = time.perf_counter(), type(self._estimator)(**settings)
            if self._is_tabulated(model):
                outcomes.append(self._score_from_table(model, fold, started))
            else:
                outcomes.append(self._outcome(model.fit(*train), started, lambda t=train: t, test))
        return outcomes

    def _is_tabulated(self, model: Any) -> bool:
        count, columns = self._X.shape
        return (
            model.kernel == "rbf"
            and columns >= _LEAST_TABULATED_COLUMNS
            and isinstance(self._X, np.ndarray)
            # The table, and one candidate's kernel values.
            and 2 * 8 * count**2 <= model.cache_size * 2**20
        )

    @functools.cached_property
    def _squared_distances(self) -> Array:
        engine, work = self._estimator._engine, work_for(self._estimator.n_jobs)
        return np.square(engine.center_distances(self._X, self._X, "euclidean", False, work))

    def _score_from_table(self, model: Any, fold: int, started: float) -> Outcome:
        (train, test), ((X_train, y_train), (_, y_test)) = self._splits[fold], self._parts[fold]
        model._validate_params()
        gamma = model._resolved_gamma(X_train, work_for(model.n_jobs))

        def kernel(rows: Array) -> Array:
            values = self._squared_distances[rows].take(train, axis=1)
            return np.exp(np.multiply(values, -gamma, out=values), out=values)

        model.kernel, own = "precomputed", kernel(train)
        model.fit(own, y_train)
        return self._outcome(model, started, lambda: (own, y_train), (kernel(test), y_test))


class _RememberedSearch:
    """Keeps one fold's neighbours. Ties go to the lower index, so fewer are a prefix of more."""

    def __init__(self, search: Any, queries: Rows, available: int) -> None:
        self._search, self._queries, self._available = search, queries, available
        self._found = (np.empty((0, 0)),) * 2

    def nearest(self, X: Rows, k: int, work: Work) -> tuple[Array, Array]:
        if X is not self._queries:
            return self._search.nearest(X, k, work)
        distances, indices = self._found
        if k > indices.shape[1]:
            count = min(2 * k, self._available)
            distances, indices = self._found = self._search.nearest(X, count, work)
        return distances[:, :k].copy(), indices[:, :k]


class _NeighborFolds(_PreparedFolds):
    _VOTING = ("n_neighbors", "weights", "n_jobs")
    _MOST_METRICS = 4

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._fitted: dict[bytes, list[Any]] = {}
        self._lock = threading.Lock()

    def _score_folds(self, settings: dict[str, Any]) -> list[Outcome]:
        type(self._estimator)(**settings)._validate_params()
        outcomes, started = [], time.perf_counter()
        for fitted, (train, test) in zip(self._models_for(settings), self._parts, strict=True):
            model = object.__new__(type(fitted))
            vars(model).update(vars(fitted), **{name: settings[name] for name in self._VOTING})
            outcomes.append(self._outcome(model, started, lambda t=train: t, test))
            started = time.perf_counter()
        return outcomes

    def _models_for(self, settings: dict[str, Any]) -> list[Any]:
        """A fitted model for each fold, shared by the candidates that differ only in their vote."""
        key = pickle.dumps({n: v for n, v in settings.items() if n not in self._VOTING})
        with self._lock:
            models = self._fitted.get(key)
        if models is None:
            models = [type(self._estimator)(**settings).fit(*train) for train, _ in self._parts]
            for model, (_, (X_test, _)) in zip(models, self._parts, strict=True):
                model._derived = _RememberedSearch(model._derived, X_test, model.n_samples_fit_)
            with self._lock:
                if len(self._fitted) < self._MOST_METRICS:
                    self._fitted[key] = models
        return models


def folds_for(estimator: Any, X: Any, y: Any, splits: list[Any], scoring: Scoring) -> Folds:
    """The quickest way to score settings of this estimator."""
    kind: type[Folds] | None = None
    if type(estimator) in (briskfit.SVC, briskfit.NuSVC, briskfit.SVR, briskfit.NuSVR):
        kind = _SvmFolds
    elif type(estimator) in (briskfit.KNeighborsClassifier, briskfit.KNeighborsRegressor):
        kind = _NeighborFolds
    requested = scoring.requested
    # A user's own scorer or kernel must see X as it was given.
    is_standard = all(
        isinstance(value, str | None)
        for value in (
            *(requested if isinstance(requested, list | tuple) else [requested]),
            getattr(estimator, "kernel", None),
            getattr(estimator, "metric", None),
        )
    )
    if kind and is_standard and not (scoring.fit_params or get_tags(estimator).input_tags.pairwise):
        with contextlib.suppress(TypeError, ValueError, IndexError):
            rows, _ = checked_rows(X, estimator._engine, work_for(estimator.n_jobs))
            fits = len(splits) <= _FEW_FOLDS or len(splits) * rows.size <= _MOST_PREPARED_VALUES
            if fits and np.ndim(y) == 1:
                return kind(estimator, rows, np.asarray(y), splits, scoring)
    return Folds(estimator, X, y, splits, scoring)
