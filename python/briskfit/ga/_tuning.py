"""Hyperparameter search by a genetic algorithm."""

import time
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.model_selection._search import BaseSearchCV
from sklearn.model_selection._validation import (
    _insert_error_scores,
    _warn_or_raise_about_fit_failures,
)
from sklearn.utils import indexable
from sklearn.utils.validation import _check_method_params

from briskfit._estimator import unchanged_on_error
from briskfit.ga._evolving import Evolving, baseline_score, mean_score
from briskfit.ga._folds import Scoring, folds_for
from briskfit.ga._parameters import ParameterSpace


class GASearchCV(BaseSearchCV, Evolving):
    """Tunes any estimator or pipeline with a genetic algorithm, and acts as `GridSearchCV` does.

    No candidate is scored twice, and all meet the same folds. `best_score_` is the best of many
    tries on those folds, so it flatters: judge the result on rows that the search has not seen.

    Parameters
    ----------
    estimator : estimator
    space : dict
        For each parameter: a `Real`, `Integer`, `Categorical` or `Layers` from `briskfit.ga`; a
        list of values; a SciPy distribution; or a tuple ``(low, high)``, which holds whole numbers
        if its ends are ints and the parameter takes no fractions.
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
        **{
            name: BaseSearchCV._parameter_constraints[name]
            for name in ("scoring", "refit", "return_train_score")
        },
        **Evolving._parameter_constraints,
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
        splits = self._splits(X, y, **routed.splitter.split)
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
            lambda _, results: mean_score(results, metric),
        )
        fits = [fit for results in outcomes for fit in results]
        _warn_or_raise_about_fit_failures(fits, self.error_score)
        _insert_error_scores(fits, self.error_score)
        self.baseline_score_ = baseline_score(folds, {}, metric)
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
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(model, "feature_names_in_"):
            self.feature_names_in_ = model.feature_names_in_
