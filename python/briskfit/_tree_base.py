"""What trees and forests share: their parameters, their input, and the call that grows them."""

import math
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags, compute_sample_weight
from sklearn.utils._param_validation import Hidden, Interval, RealNotInt, StrOptions

from briskfit._checks import Array, Rows, as_rows, checked_weights, csr_output, refuse_non_finite
from briskfit._estimator import Estimator
from briskfit._targets import checked_labels, checked_quantities, encoded_columns
from briskfit._threads import Work, work_for
from briskfit._tree_structure import Tree

_ALIASES = {"log_loss": "entropy", "friedman_mse": "squared_error"}
_MOST = 2**62


class Lesson(NamedTuple):
    X: Rows
    y: Array  # A column for each output: class numbers, or targets.
    weights: Array | None
    class_counts: Array  # For each output; 1 for regression.


class TreeModel(MultiOutputMixin, Estimator):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "max_depth": [Interval(Integral, 1, None, closed="left"), None],
        "min_samples_split": [
            Interval(Integral, 2, None, closed="left"),
            Interval(RealNotInt, 0, 1, closed="right"),
        ],
        "min_samples_leaf": [
            Interval(Integral, 1, None, closed="left"),
            Interval(RealNotInt, 0, 1, closed="neither"),
        ],
        "min_weight_fraction_leaf": [Interval(Real, 0, 0.5, closed="both")],
        "max_features": [
            Interval(Integral, 1, None, closed="left"),
            Interval(RealNotInt, 0, 1, closed="right"),
            StrOptions({"sqrt", "log2"}),
            None,
        ],
        "random_state": ["random_state"],
        "max_leaf_nodes": [Interval(Integral, 2, None, closed="left"), None],
        "min_impurity_decrease": [Interval(Real, 0, None, closed="left")],
        "ccp_alpha": [Interval(Real, 0, None, closed="left")],
        "monotonic_cst": ["array-like", None],
        "n_jobs": [Integral, None],
    }
    _is_forest: ClassVar[bool] = False
    criterion: str
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: Any
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    ccp_alpha: float
    monotonic_cst: Any
    random_state: Any
    n_jobs: int | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _trees(self) -> list[Tree]:
        raise NotImplementedError

    def _encode(self, y: Any, X: Rows, weights: Array | None) -> Lesson:
        raise NotImplementedError

    def _checked_rows(self, X: Any, work: Work) -> tuple[Rows, bool]:
        """Trees only compare values, so any finite size will do. Also returns if some are NaN."""
        rows = as_rows(X, work=work)
        if not math.isnan(self._engine.max_abs(rows, work)):
            return rows, False
        if sp.issparse(rows):
            refuse_non_finite(rows, X, "X")
        if np.isinf(rows).any():
            refuse_non_finite(np.where(np.isnan(rows), 0, rows), X, "X")
        return rows, True

    def _lesson(self, X: Any, y: Any, sample_weight: Any, work: Work) -> Lesson:
        if self.monotonic_cst is not None and np.any(self.monotonic_cst):
            raise ValueError("monotonic_cst is not supported. scikit-learn's trees have it.")
        rows, has_gaps = self._checked_rows(X, work)
        self._note_features(X, y)
        self._gaps = np.isnan(rows).any(axis=0) if has_gaps else np.zeros(rows.shape[1], bool)
        lesson = self._encode(y, rows, checked_weights(sample_weight, rows))
        self.n_outputs_ = lesson.y.shape[1]
        return lesson

    def _feature_count(self) -> int:
        count, wanted = self.n_features_in_, self.max_features
        if isinstance(wanted, str):
            return max(int(math.sqrt(count) if wanted == "sqrt" else math.log2(count)), 1)
        if isinstance(wanted, Integral):
            return int(wanted)
        return count if wanted is None else max(int(wanted * count), 1)

    def _grow(
        self, lesson: Lesson, keys: list[int], work: Work, draws: int = 0, balanced: bool = False
    ) -> list[Tree]:
        count = len(lesson.y)

        def as_count(size: Any) -> int:
            return min(int(size) if isinstance(size, Integral) else math.ceil(size * count), _MOST)

        options = {
            "max_depth": min(self.max_depth or _MOST, _MOST),
            "min_samples_split": as_count(self.min_samples_split),
            "min_samples_leaf": as_count(self.min_samples_leaf),
            "max_features": min(self._feature_count(), self.n_features_in_),
            "max_leaf_nodes": min(self.max_leaf_nodes or 0, _MOST),
            "min_weight_fraction_leaf": self.min_weight_fraction_leaf,
            "min_impurity_decrease": self.min_impurity_decrease,
            "ccp_alpha": self.ccp_alpha,
            "random_thresholds": getattr(self, "splitter", "best") == "random",
        }
        X, y, weights, class_counts = lesson
        criterion = _ALIASES.get(self.criterion, self.criterion)
        # Gains are products of weights and squared targets, which weights near 1 keep in range.
        unit = 1.0 if weights is None or draws else 2.0 ** math.frexp(weights.max())[1]
        weights = None if weights is None else weights / unit
        grown = self._engine.grow_trees(
            X, y, class_counts.max(), criterion, weights, options, keys,
            draws=draws, balanced=balanced, work=work,
        )  # fmt: skip
        return [
            Tree(nodes, impurity, samples, totals * unit, values, depth, X.shape[1], class_counts)
            for nodes, impurity, samples, totals, values, depth in grown
        ]

    def _query(self, X: Any) -> tuple[Rows, bool, Work]:
        self._require_fit(X)
        work = work_for(self.n_jobs)
        rows, has_gaps = self._checked_rows(X, work)
        self._check_features(X)
        return rows, has_gaps, work

    def _leaves(self, X: Any) -> Array:
        rows, has_gaps, work = self._query(X)
        return self._engine.find_leaves(
            rows, has_gaps, [tree.nodes for tree in self._trees()], work
        )

    def _paths(self, X: Any) -> Any:
        """A CSR matrix that marks the nodes that each row passes, tree after tree."""
        rows, has_gaps, work = self._query(X)
        nodes = [tree.nodes for tree in self._trees()]
        offsets, passed = self._engine.find_paths(rows, has_gaps, nodes, work)
        # With 64-bit offsets, SciPy would widen every index too.
        offsets = offsets.astype(np.int32) if len(passed) < 2**31 else offsets
        shape = rows.shape[0], sum(map(len, nodes))
        return csr_output((np.ones(len(passed), np.intp), passed, offsets), shape=shape)

    def _values(self, X: Any) -> Array:
        """The mean of the trees' leaf values, of shape (rows, outputs, classes)."""
        rows, has_gaps, work = self._query(X)
        trees = self._trees()
        nodes, values = [tree.nodes for tree in trees], [tree.value for tree in trees]
        return self._engine.mean_values(rows, has_gaps, nodes, values, work)


def _balancing_factors(places: Array, weights: Array | None) -> Array:
    """For each row, what gives every class of each output the same total weight."""
    factors = np.ones(len(places))
    for column in places.T:
        totals = np.bincount(column, weights)
        factors *= (totals.sum() / (len(totals) * np.where(totals > 0, totals, np.inf)))[column]
    return factors


class TreeClassifier(ClassifierMixin, TreeModel):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeModel._parameter_constraints,
        "criterion": [StrOptions({"gini", "entropy", "log_loss"})],
        "class_weight": [dict, list, StrOptions({"balanced"}), None],
    }
    class_weight: Any

    def predict(self, X: Any, check_input: bool = True) -> Array:
        """Return each row's likeliest class; the first on a tie."""
        return self._labels(self._values(X))

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Return each class's share of the row's leaf; a list of such for several outputs."""
        shares = self._values(X)
        if self.n_outputs_ == 1:
            return shares[:, 0]
        return [shares[:, output, :count] for output, count in enumerate(self.n_classes_)]

    def predict_log_proba(self, X: Any) -> Any:
        """Return the logarithm of `predict_proba`."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return np.log(shares) if self.n_outputs_ == 1 else [np.log(part) for part in shares]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _labels(self, shares: Array) -> Array:
        classes = [self.classes_] if self.n_outputs_ == 1 else self.classes_
        if len(classes) != shares.shape[1] or max(map(len, classes)) != shares.shape[2]:
            raise ValueError("classes_ does not fit the tree: the model was altered.")
        columns = [np.take(*pair) for pair in zip(classes, shares.argmax(axis=2).T, strict=True)]
        return columns[0] if self.n_outputs_ == 1 else np.column_stack(columns)

    def _encode(self, y: Any, X: Rows, weights: Array | None) -> Lesson:
        y = checked_labels(y, X, several=True, flatten=self._is_forest)
        classes, places = encoded_columns(y)
        counts = np.array([len(names) for names in classes])
        self.classes_ = classes[0] if len(classes) == 1 else classes
        self.n_classes_ = counts[0] if len(classes) == 1 else counts
        rule = self.class_weight
        if rule == "balanced_subsample":
            rule = None if getattr(self, "bootstrap", False) else "balanced"
        if rule is not None:
            # As in scikit-learn, a forest balances the classes' weights, and a tree their counts.
            if rule == "balanced" and self._is_forest:
                by_class = _balancing_factors(places, weights)
            else:
                by_class = compute_sample_weight(rule, y)
            weights = checked_weights(by_class * (1 if weights is None else weights), X)
        return Lesson(X, places.astype(np.float64), weights, counts)


class TreeRegressor(RegressorMixin, TreeModel):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeModel._parameter_constraints,
        "criterion": [
            StrOptions({"squared_error", "absolute_error", "poisson"}),
            Hidden(StrOptions({"friedman_mse"})),
        ],
    }

    def predict(self, X: Any, check_input: bool = True) -> Array:
        """Return the predicted targets."""
        return self._labels(self._values(X))

    def _labels(self, values: Array) -> Array:
        return values[:, 0, 0] if values.shape[1] == 1 else values[:, :, 0]

    def _encode(self, y: Any, X: Rows, weights: Array | None) -> Lesson:
        y = checked_quantities(y, X, several=True).reshape(X.shape[0], -1)
        if self.criterion == "poisson" and (y.min() < 0 or not y.any()):
            raise ValueError(
                "criterion='poisson' needs targets that are not negative, with a positive sum."
            )
        return Lesson(X, y, weights, np.ones(y.shape[1], np.intp))
