"""Feature selection by a genetic algorithm."""

from collections.abc import Hashable
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.metrics import check_scoring, get_scorer_names
from sklearn.model_selection._validation import (
    _warn_or_raise_about_fit_failures,
)
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, check_array, get_tags, indexable
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from briskfit._checks import Array
from briskfit._estimator import unchanged_on_error
from briskfit.ga._breeding import generator_for, stream_of
from briskfit.ga._evolving import Evolving, baseline_score, mean_score
from briskfit.ga._folds import ColumnFolds, Outcome, Scoring
from briskfit.ga._optimizer import Optimizer
from briskfit.ga._spaces import Binary


def _merit(mask: Array, outcomes: list[Outcome]) -> float:
    """The mean score, nudged just enough that fewer columns win among scores that round apart."""
    score = mean_score(outcomes, None)
    return score * (1 - np.sign(score) * 1e-12 * mask.mean())


class GAFeatureSelector(SelectorMixin, MetaEstimatorMixin, Evolving):
    """Chooses the columns with which an estimator cross-validates best; the fewest on a tie.

    Parameters
    ----------
    estimator : estimator
        A DataFrame reaches it as a DataFrame of the candidate's columns. X may hold NaN if the
        estimator accepts it, as a pipeline that imputes does.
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
        **Evolving._parameter_constraints,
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
        scorer = check_scoring(self.estimator, self.scoring)
        scoring = Scoring(scorer, self.scoring, self.error_score, fit_params=fit_params)
        splits = self._splits(table, y, groups=groups)
        folds = ColumnFolds(self.estimator, table, y, splits, scoring)
        everything = np.ones(self.n_features_in_, bool)
        optimizer = self._optimizer(Binary(len(everything)), x0=everything)

        masks, outcomes, generations = self._evolve(
            optimizer, lambda seen: self._subsets(optimizer, seen), folds, _merit
        )
        _warn_or_raise_about_fit_failures([fit for o in outcomes for fit in o], self.error_score)
        scores = np.array([[fit["test_scores"] for fit in results] for results in outcomes])
        means = scores.mean(axis=1)
        if np.isnan(means).all():
            raise ValueError("Every subset scored NaN on some fold. Check scoring and cv.")
        merits = np.array(list(map(_merit, masks, outcomes)))
        best = min(np.flatnonzero(merits == np.nanmax(merits)), key=lambda at: masks[at].sum())
        self.support_, self.best_score_ = masks[best], means[best]
        self.n_features_ = int(self.support_.sum())
        self.baseline_score_ = (
            means[0] if masks[0].all() else baseline_score(folds, everything, None)
        )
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
        # A pipeline's tags deny NaN even if it imputes, so its own steps are left to judge.
        parts = self.estimator, *self.estimator.get_params().values()
        has_pipeline = any(isinstance(part, Pipeline) for part in parts)
        tags.input_tags.allow_nan = inner.input_tags.allow_nan or has_pipeline
        tags.input_tags.sparse = inner.input_tags.sparse
        tags.target_tags.required = inner.target_tags.required
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
