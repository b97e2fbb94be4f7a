"""What GASearchCV and GAFeatureSelector share: evolution, with each candidate scored once."""

from collections.abc import Callable, Hashable
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions

from briskfit._estimator import Estimator
from briskfit._progress import progress_bar
from briskfit._threads import Work
from briskfit.ga._folds import Folds, Outcome
from briskfit.ga._optimizer import Optimizer

_OPERATORS = ("population_size", "selection", "crossover", "mutation", "elitism", "random_state")
_DEFAULT_GENERATIONS = 15
# This many generations without a new candidate mean that the space is used up.
_MOST_IDLE_GENERATIONS = 50


class Evolving(Estimator):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "estimator": [HasMethods(["fit"])],
        "cv": ["cv_object"],
        "n_jobs": [Integral, None],
        "verbose": ["verbose"],
        "error_score": [StrOptions({"raise"}), Real],
        "max_generations": [Interval(Integral, 0, None, closed="left"), None],
        "max_evaluations": [Interval(Integral, 1, None, closed="left"), None],
    }
    estimator: Any
    cv: Any
    max_generations: int | None
    max_evaluations: int | None
    n_jobs: int | None
    verbose: int

    def _splits(self, X: Any, y: Any, **params: Any) -> list[Any]:
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        splits = list(splitter.split(X, y, **params))
        if not splits:
            raise ValueError("cv gave no splits.")
        return splits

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


def mean_score(outcomes: list[Outcome], metric: Any) -> float:
    scores = [outcome["test_scores"] for outcome in outcomes]
    if any(isinstance(score, dict) and metric not in score for score in scores):
        raise ValueError("With several scores, refit must name the one that the search maximises.")
    return float(np.mean([s[metric] if isinstance(s, dict) else s for s in scores]))


def baseline_score(folds: Folds, candidate: Any, metric: Any) -> float:
    """The untuned model need not work, even where errors are to be raised."""
    try:
        outcomes = folds.score(candidate)
    except Exception:
        return np.nan
    return np.nan if any(o["fit_error"] for o in outcomes) else mean_score(outcomes, metric)
