"""Random forests."""

import copy
import warnings
from collections.abc import Iterator
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import r2_score
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from briskfit._checks import Array
from briskfit._estimator import unchanged_on_error
from briskfit._progress import progress_bar
from briskfit._threads import Work, work_for
from briskfit._tree import SEED_LIMIT, DecisionTreeClassifier, DecisionTreeRegressor
from briskfit._tree_base import Lesson, TreeClassifier, TreeModel, TreeRegressor
from briskfit._tree_structure import Tree

_FOREST = {
    "n_estimators": [Interval(Integral, 1, None, closed="left")],
    "bootstrap": ["boolean"],
    "oob_score": ["boolean", callable],
    "verbose": ["verbose"],
    "warm_start": ["boolean"],
    "max_samples": [
        Interval(RealNotInt, 0, None, closed="neither"),
        Interval(Integral, 1, None, closed="left"),
        None,
    ],
}
_MOST_DRAWS = 2**31
_SHARED_WITH_TREES = ("n_features_in_", "n_outputs_", "classes_", "n_classes_", "_gaps")


class _Forest(TreeModel):
    _is_forest = True
    _tree_class: ClassVar[Any]
    n_estimators: int
    bootstrap: bool
    oob_score: Any
    verbose: int
    warm_start: bool
    max_samples: float | None
    estimators_: list[Any]

    @unchanged_on_error
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees on the rows of X and y, of one or several columns, and return self."""
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            raise ValueError("oob_score and max_samples need bootstrap=True.")
        kept = list(getattr(self, "estimators_", [])) if self.warm_start else []
        if len(kept) > self.n_estimators:
            raise ValueError(
                f"n_estimators={self.n_estimators} must be at least the {len(kept)} trees that "
                "warm_start keeps."
            )
        if len(kept) == self.n_estimators:
            warnings.warn(
                "Warm-start fitting without increasing n_estimators does not fit new trees.",
                stacklevel=3,
            )
        work = work_for(self.n_jobs)
        lesson = self._lesson(X, y, sample_weight, work)
        if kept and _task(kept[0]) != _task(self):
            raise ValueError(
                "warm_start needs the features, outputs and classes of the earlier fit."
            )
        # A copy, since the weights may be the caller's own array.
        self._sampling = copy.copy(lesson.weights), len(lesson.y), self._draws(lesson)
        seeds = check_random_state(self.random_state).randint(SEED_LIMIT, size=self.n_estimators)
        seeds = seeds[len(kept) :].tolist()
        balanced = self.bootstrap and getattr(self, "class_weight", None) == "balanced_subsample"
        with progress_bar(work, self.verbose, "trees", "nodes", len(seeds)) as shown:
            trees = self._grow(lesson, seeds, shown, self._sampling[2], balanced)
        self.estimators_ = kept + self._as_estimators(trees, seeds)
        for name in ("oob_score_", "oob_decision_function_", "oob_prediction_"):
            self.__dict__.pop(name, None)
        if self.oob_score:
            self._score_out_of_bag(lesson, work)
        return self

    def apply(self, X: Any) -> Array:
        """Return the leaf that each row ends in, with a column for each tree."""
        return self._leaves(X)

    def decision_path(self, X: Any) -> tuple[Any, Array]:
        """Return all the trees' `decision_path` side by side, and where each one starts."""
        return self._paths(X), np.cumsum([0, *(tree.node_count for tree in self._trees())])

    @property
    def feature_importances_(self) -> Array:
        self._require_fit()
        total = np.sum([tree.feature_importances_ for tree in self.estimators_], axis=0)
        return total / (total.sum() or 1)

    @property
    def estimators_samples_(self) -> list[Array]:
        """The rows that each tree drew, in ascending order."""
        self._require_fit()
        return [np.repeat(np.arange(len(c)), c.astype(int)) for c in map(self._counts, self)]

    @property
    def estimator_(self) -> Any:
        self._require_fit()
        return self._template()

    def __len__(self) -> int:
        return len(self.estimators_)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: int) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)

    def _trees(self) -> list[Tree]:
        trees: list[Any] = [getattr(estimator, "tree_", None) for estimator in self.estimators_]
        if not all(isinstance(tree, Tree) for tree in trees):
            raise TypeError("estimators_ must hold briskfit's fitted trees: the model was altered.")
        return trees

    def _draws(self, lesson: Lesson) -> int:
        if not self.bootstrap or self.max_samples is None:
            return len(lesson.y) * self.bootstrap
        is_count = isinstance(self.max_samples, Integral)
        total = len(lesson.y) if lesson.weights is None else lesson.weights.sum()
        wanted = self.max_samples if is_count else self.max_samples * total
        if wanted > _MOST_DRAWS:
            raise ValueError(
                f"max_samples={self.max_samples} asks for over {_MOST_DRAWS} draws for each tree. "
                "Give a smaller whole number."
            )
        draws = max(int(wanted), 1)
        if not is_count and draws < max(10, len(lesson.y) ** (1 / 3)):
            warnings.warn(
                f"Using the fractional value max_samples={self.max_samples} of a total weight of "
                f"{total:g} leaves each tree only {draws} samples. Give a whole number instead.",
                stacklevel=4,
            )
        return draws

    def _counts(self, tree: Any) -> Array:
        weights, rows, draws = self._sampling
        if not draws:
            return np.ones(rows)
        return self._engine.bootstrap_counts(weights, rows, draws, tree.random_state)

    def _template(self) -> Any:
        names = set(self._tree_class._get_param_names()) - {"class_weight", "splitter"}
        return self._tree_class(**{name: getattr(self, name) for name in names})

    def _as_estimators(self, trees: list[Tree], seeds: list[int]) -> list[Any]:
        shared = vars(self._template()) | {"max_features_": self._feature_count()}
        shared |= {name: vars(self)[name] for name in _SHARED_WITH_TREES if name in vars(self)}
        estimators = [object.__new__(self._tree_class) for _ in trees]
        for estimator, tree, seed in zip(estimators, trees, seeds, strict=True):
            vars(estimator).update(shared, tree_=tree, random_state=seed)
        return estimators

    def _score_out_of_bag(self, lesson: Lesson, work: Work) -> None:
        sums = np.zeros((len(lesson.y), *self.estimators_[0].tree_.value.shape[1:]))
        votes, has_gaps = np.zeros(len(sums)), bool(self._gaps.any())
        for estimator in self.estimators_:
            unseen, tree = np.flatnonzero(self._counts(estimator) == 0), estimator.tree_
            leaves = self._engine.find_leaves(lesson.X, has_gaps, [tree.nodes], work)[unseen, 0]
            sums[unseen] += tree.value[leaves]
            votes[unseen] += 1
        if not votes.all():
            warnings.warn(
                "Some inputs do not have OOB scores, because every tree drew them. oob_score_ "
                "leaves them out; raise n_estimators to include them.",
                stacklevel=4,
            )
        means, scored = sums / np.maximum(votes, 1)[:, None, None], votes > 0
        one = 0 if self.n_outputs_ == 1 else slice(None)
        if is_classifier(self):
            self.oob_decision_function_ = means.transpose(0, 2, 1)[..., one]
            found, default = means.argmax(axis=2)[:, one], _exact_match
        else:
            found = self.oob_prediction_ = means[:, one, 0]
            default = r2_score
        score = self.oob_score if callable(self.oob_score) else default
        self.oob_score_ = score(lesson.y[scored][:, one], found[scored]) if scored.any() else np.nan


def _task(model: Any) -> tuple[Any, ...]:
    """What the trees of one forest must have in common."""
    classes = getattr(model, "classes_", [])
    labels = [part.tolist() for part in (classes if isinstance(classes, list) else [classes])]
    return model.n_features_in_, model.n_outputs_, labels


def _exact_match(expected: Array, found: Array) -> float:
    return float(np.mean((expected == found).reshape(len(found), -1).all(axis=1)))


class RandomForestClassifier(TreeClassifier, _Forest):
    """The mean of many decision trees, each on its own sample, with scikit-learn's interface.

    Parameters
    ----------
    n_estimators : int, default=100
    max_features : int, float, {"sqrt", "log2"} or None, default="sqrt"
    bootstrap : bool, default=True
        Each tree draws rows with replacement, with chances in proportion to their weights.
    oob_score : bool or callable, default=False
        Score each row by the trees that did not draw it: by accuracy, or this function of the
        true and the predicted class numbers.
    max_samples : int, float or None, default=None
        Draws for each tree: a count, or a share of the total weight. None is one for each row.
    class_weight : dict, list of dicts, "balanced", "balanced_subsample" or None, default=None
    warm_start : bool, default=False
        Keep the trees of the last fit, and add to them.
    verbose : int, default=0
        Show a progress bar.
    **others
        As for `DecisionTreeClassifier`.

    Attributes
    ----------
    estimators_, estimators_samples_, feature_importances_, oob_score_, oob_decision_function_
    classes_, n_classes_, n_outputs_, n_features_in_, feature_names_in_
    """

    __module__ = "briskfit"
    _tree_class = DecisionTreeClassifier
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeClassifier._parameter_constraints,
        **_FOREST,
        "class_weight": [dict, list, StrOptions({"balanced", "balanced_subsample"}), None],
    }

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: Any = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
    ) -> None:
        self._keep_parameters(locals())


class RandomForestRegressor(TreeRegressor, _Forest):
    """The mean of many regression trees, with scikit-learn's interface.

    `max_features` defaults to all of them, `oob_score_` to R², and the out-of-bag predictions are
    `oob_prediction_`. The rest is as for `RandomForestClassifier` and `DecisionTreeRegressor`.
    """

    __module__ = "briskfit"
    _tree_class = DecisionTreeRegressor
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeRegressor._parameter_constraints,
        **_FOREST,
    }

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: Any = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Any = None,
    ) -> None:
        self._keep_parameters(locals())
