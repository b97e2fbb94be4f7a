"""Hyperparameter search and feature selection by a genetic algorithm."""

import time
from collections.abc import Callable, Hashable
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone, is_classifier
from sklearn.feature_selection import SelectorMixin
from sklearn.metrics import check_scoring, get_scorer_names
from sklearn.model_selection import check_cv
from sklearn.model_selection._search import BaseSearchCV
from sklearn.model_selection._validation import (
    _insert_error_scores,
    _warn_or_raise_about_fit_failures,
)
from sklearn.utils import Tags, check_array, get_tags, indexable
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions
from sklearn.utils.validation import _check_method_params, check_is_fitted

from briskfit._checks import Array
from briskfit._estimator import Estimator, unchanged_on_error
from briskfit._progress import progress_bar
from briskfit._threads import Work
from briskfit.ga._breeding import generator_for, stream_of
from briskfit.ga._folds import ColumnFolds, Folds, Outcome, Scoring, folds_for
from briskfit.ga._optimizer import Optimizer
from briskfit.ga._parameters import ParameterSpace
from briskfit.ga._spaces import Binary

_OPERATORS = ("population_size", "selection", "crossover", "mutation", "elitism", "random_state")
_DEFAULT_GENERATIONS = 15
# This many generations without a new candidate mean that the space is used up.
_MOST_IDLE_GENERATIONS = 50


class _Evolving(Estimator):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "estimator": [HasMethods(["fit"])],
        "cv": ["cv_object"],
        "n_jobs": [Integral, None],
        "verbose": ["verbose"],
        "error_score": [StrOptions({"raise"}), Real],
        "max_generations": [Interval(Integral, 0, None, closed="left"), None],
        "max_evaluations": [Interval(Integral, 1, None, closed="left"), None],
    }
    max_generations: int | None
    max_evaluations: int | None
    n_jobs: int | None
    verbose: int

    def _optimizer(self, space: Any, **options: Any) -> Optimizer:
        settings = {name: getattr(self, name) for name in _OPERATORS}
        return Optimizer(space, maximize=True, **settings, **options)

    def _evolve(
        self,
        optimizer: Optimizer,
        propose: Callable[[Any], list[tuple[Hashable, Any]]],
        folds: Folds,
        merit: Callable[[Any, list[Outcome]], float],
    ) -> tuple[list[Any], list[list[Outcome]], list[int]]:
        """Returns each distinct candidate, its outcomes, and the generation that it came in.

        `propose` gets the keys seen so far, and returns a key and a candidate for each child.
        """
        last = self.max_generations
        if last is None and self.max_evaluations is None:
            last = _DEFAULT_GENERATIONS
        merits: dict[Hashable, float] = {}
        candidates, outcomes, generations = [], [], [0]
        with progress_bar(Work(1), self.verbose, type(self).__name__, "best score", last) as work:
            for generation in range(2**62 if last is None else last + 1):
                children = propose(merits)
                new = {key: candidate for key, candidate in children if key not in merits}
                room = (self.max_evaluations or 2**62) - len(merits)
                keys, batch = list(new)[:room], list(new.values())[:room]
                results = folds.score_all(batch, self.n_jobs)
                merits.update(zip(keys, map(merit, batch, results), strict=True))
                candidates += batch
                outcomes += results
                generations += [generation] * len(batch)
                if work.progress:
                    work.progress(generation, np.fmax.reduce(list(merits.values())))
                if room == len(batch) or generation - generations[-1] >= _MOST_IDLE_GENERATIONS:
                    break
                optimizer.tell([merits[key] for key, _ in children])
        return candidates, outcomes, generations[1:]


def _mean_score(outcomes: list[Outcome], metric: Any) -> float:
    scores = [outcome["test_scores"] for outcome in outcomes]
    if any(isinstance(score, dict) for score in scores) and not isinstance(metric, str):
        raise ValueError("With several scores, refit must name the one that the search maximises.")
    return float(np.mean([s[metric] if isinstance(s, dict) else s for s in scores]))


def _baseline(folds: Folds, candidate: Any, metric: Any) -> float:
    """The untuned model need not work, even where errors are to be raised."""
    try:
        outcomes = folds.score(candidate)
    except Exception:
        return np.nan
    return np.nan if any(o["fit_error"] for o in outcomes) else _mean_score(outcomes, metric)


class GASearchCV(BaseSearchCV, _Evolving):
    """Tunes any estimator or pipeline with a genetic algorithm, and acts as `GridSearchCV` does.

    No candidate is scored twice, and all meet the same folds. `best_score_` is the best of many
    tries on those folds, so it flatters: judge the result on rows that the search has not seen.

    Parameters
    ----------
    estimator : estimator
    space : dict
        For each parameter: a `Real`, `Integer`, `Categorical` or `Layers` from `briskfit.ga`; a
        list of values; a SciPy distribution; or a tuple ``(low, high)``, which holds whole numbers
        if its ends and the parameter's present value are ints.
    cv, scoring, refit, error_score, return_train_score
        As for `GridSearchCV`. With several scores, `refit` names the one to maximise.
    population_size : int, default=20
    max_generations : int or None, default=None
        Generations after the first population. If neither limit is given, 15.
    max_evaluations : int or None, default=None
        Distinct candidates to score.
    selection, crossover, mutation, elitism, random_state
        As for `briskfit.ga.Optimizer`.
    n_jobs : int or None, default=None
        joblib workers, each of which scores whole candidates. The result does not depend on it.
    verbose : int, default=0
        Show a progress bar.

    Attributes
    ----------
    best_params_, best_score_, best_index_, best_estimator_, scorer_, n_splits_, refit_time_
    cv_results_ : dict
        As for `GridSearchCV`, and the ``generation`` in which each candidate came.
    baseline_score_ : float
        The mean score of `estimator`, as given, on the same folds. NaN if it fails.
    """

    __module__ = "briskfit"

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseSearchCV._parameter_constraints,
        **_Evolving._parameter_constraints,
    }

    def __init__(
        self,
        estimator: Any,
        space: dict[str, Any],
        *,
        cv: Any = None,
        scoring: Any = None,
        population_size: int = 20,
        max_generations: int | None = None,
        max_evaluations: int | None = None,
        selection: Any = None,
        crossover: Any = None,
        mutation: Any = None,
        elitism: float = 1.0,
        n_jobs: int | None = None,
        refit: Any = True,
        error_score: Any = np.nan,
        return_train_score: bool = False,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    @unchanged_on_error
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Search, refit the best candidate, and return self. `params` are as for `GridSearchCV`."""
        space = ParameterSpace(self.space, self.estimator)
        optimizer = self._optimizer(space.variables)
        scorer, metric = self._get_scorers()
        metric = self.refit if metric == "score" else metric
        X, y = indexable(X, y)
        routed = self._get_routed_params_for_fit(_check_method_params(X, params=params))
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        splits = list(splitter.split(X, y, **routed.splitter.split))
        if not splits:
            raise ValueError("cv gave no splits.")
        scoring = Scoring(
            scorer,
            self.scoring,
            self.error_score,
            self.return_train_score,
            dict(routed.estimator.fit),
            dict(routed.scorer.score),
        )
        folds = folds_for(clone(self.estimator), X, y, splits, scoring)

        candidates, outcomes, generations = self._evolve(
            optimizer,
            lambda _: [space.candidate(point) for point in optimizer.ask()],
            folds,
            lambda _, results: _mean_score(results, metric),
        )
        fits = [fit for results in outcomes for fit in results]
        _warn_or_raise_about_fit_failures(fits, self.error_score)
        _insert_error_scores(fits, self.error_score)
        self.baseline_score_ = _baseline(folds, {}, metric)
        self.n_splits_ = len(splits)
        self.multimetric_ = isinstance(fits[0]["test_scores"], dict)
        self.scorer_ = getattr(scorer, "_scorers", scorer)
        results = self._format_results(candidates, len(splits), fits, {"generation": generations})
        self._choose(results, metric if self.multimetric_ else "score")
        if self.refit:
            self._refit(X, y, routed.estimator.fit)
        return self

    def _choose(self, results: dict[str, Any], metric: str) -> None:
        self.cv_results_ = results
        self.best_index_ = self._select_best_index(self.refit, metric, results)
        self.best_params_ = results["params"][self.best_index_]
        self.best_score_ = results[f"mean_test_{metric}"][self.best_index_]

    def _refit(self, X: Any, y: Any, fit_params: dict[str, Any]) -> None:
        started = time.perf_counter()
        model = clone(self.estimator).set_params(**clone(self.best_params_, safe=False))
        self.best_estimator_ = model.fit(X, *(() if y is None else (y,)), **fit_params)
        self.refit_time_ = time.perf_counter() - started
        vars(self).pop("feature_names_in_", None)
        if hasattr(model, "feature_names_in_"):
            self.feature_names_in_ = model.feature_names_in_


class GAFeatureSelector(SelectorMixin, MetaEstimatorMixin, _Evolving):
    """Chooses the columns with which an estimator cross-validates best; the fewest on a tie.

    Parameters
    ----------
    estimator : estimator
        A DataFrame reaches it as a DataFrame of the candidate's columns.
    max_features : int or None, default=None
    population_size : int, default=30
    cv, scoring, max_generations, max_evaluations, selection, crossover, mutation, elitism
    n_jobs, error_score, verbose, random_state
        As for `GASearchCV`, with a single score.

    Attributes
    ----------
    support_ : Boolean array of shape (n_features_in_,)
    n_features_ : int
    best_score_, baseline_score_ : float
        The mean score with the chosen columns, and with all of them.
    cv_results_ : dict
        The ``support``, ``mean_test_score``, ``std_test_score`` and ``generation`` of each subset.
    n_features_in_, feature_names_in_
    """

    __module__ = "briskfit"

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **_Evolving._parameter_constraints,
        "scoring": [StrOptions(set(get_scorer_names())), callable, None],
        "max_features": [Interval(Integral, 1, None, closed="left"), None],
    }

    def __init__(
        self,
        estimator: Any,
        *,
        cv: Any = None,
        scoring: Any = None,
        max_features: int | None = None,
        population_size: int = 30,
        max_generations: int | None = None,
        max_evaluations: int | None = None,
        selection: Any = None,
        crossover: Any = None,
        mutation: Any = None,
        elitism: float = 1.0,
        n_jobs: int | None = None,
        error_score: Any = np.nan,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    @unchanged_on_error
    def fit(self, X: Any, y: Any = None, *, groups: Any = None, **fit_params: Any) -> Self:
        """Choose columns, and return self. `groups` go to `cv`, and the rest to the estimator."""
        table = X
        if not hasattr(X, "columns"):
            finite = not get_tags(self).input_tags.allow_nan
            table = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=finite)
        self._note_features(X, y)
        table, y = indexable(table, y)
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        scorer = check_scoring(self.estimator, self.scoring)
        scoring = Scoring(scorer, self.scoring, self.error_score, fit_params=fit_params)
        folds = ColumnFolds(
            self.estimator, table, y, list(splitter.split(table, y, groups)), scoring
        )
        everything = np.ones(self.n_features_in_, bool)
        optimizer = self._optimizer(Binary(len(everything)), x0=everything)

        masks, outcomes, generations = self._evolve(
            optimizer,
            lambda seen: self._subsets(optimizer, seen),
            folds,
            # A nudge that only separates equal scores.
            lambda mask, results: _mean_score(results, None) - 1e-12 * mask.mean(),
        )
        _warn_or_raise_about_fit_failures([fit for o in outcomes for fit in o], self.error_score)
        scores = np.array([[fit["test_scores"] for fit in results] for results in outcomes])
        means, sizes = scores.mean(axis=1), np.sum(masks, axis=1)
        if np.isnan(means).all():
            raise ValueError("Every subset scored NaN on some fold. Check scoring and cv.")
        best = min(np.flatnonzero(means >= np.nanmax(means) - 1e-12), key=sizes.__getitem__)
        self.support_, self.n_features_, self.best_score_ = (
            masks[best],
            int(sizes[best]),
            means[best],
        )
        self.baseline_score_ = means[0] if masks[0].all() else _baseline(folds, everything, None)
        self.cv_results_ = {
            "support": np.array(masks),
            "mean_test_score": means,
            "std_test_score": scores.std(axis=1),
            "generation": np.array(generations),
        }
        return self

    def _subsets(self, optimizer: Optimizer, seen: Any) -> list[tuple[Hashable, Array]]:
        """The next children, mended in place so that they are allowed and, if possible, new."""
        optimizer.ask()
        rng = generator_for((optimizer._key, stream_of(optimizer.evaluations, 0) | 2))
        subsets: list[tuple[Hashable, Array]] = []
        taken = set(seen)
        for mask in optimizer._asked[0]:
            for tries_left in range(3, -1, -1):
                excess = max(mask.sum() - (self.max_features or len(mask)), 0)
                mask[rng.choice(np.flatnonzero(mask), excess, replace=False)] = False
                mask[rng.integers(len(mask))] |= not mask.any()
                if mask.tobytes() not in taken or not tries_left:
                    break
                mask[rng.integers(len(mask))] ^= True
            taken.add(mask.tobytes())
            subsets.append((mask.tobytes(), mask.copy()))
        return subsets

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags.allow_nan = inner.input_tags.allow_nan
        tags.input_tags.sparse = inner.input_tags.sparse
        tags.target_tags.required = inner.target_tags.required
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
