"""Decision trees."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.utils import Bunch, check_random_state
from sklearn.utils._param_validation import StrOptions

from briskfit import _tree_text
from briskfit._checks import Array, same_kind_as
from briskfit._estimator import unchanged_on_error
from briskfit._threads import work_for
from briskfit._tree_base import TreeClassifier, TreeModel, TreeRegressor
from briskfit._tree_structure import Tree

_SPLITTER = {"splitter": [StrOptions({"best", "random"})]}
SEED_LIMIT = 2**31 - 1


class _SingleTree(TreeModel):
    _labels: Any

    @unchanged_on_error
    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree on the rows of X and y, of one or several columns, and return self."""
        work = work_for(self.n_jobs)
        lesson = self._lesson(X, y, sample_weight, work)
        key = self.random_state
        if not isinstance(key, Integral):
            key = check_random_state(key).randint(SEED_LIMIT)
        self.max_features_ = self._feature_count()
        (self.tree_,) = self._grow(lesson, [int(key)], work)
        return self

    def apply(self, X: Any, check_input: bool = True) -> Array:
        """Return the leaf that each row ends in."""
        return self._leaves(X)[:, 0]

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """Return a CSR matrix that marks the nodes that each row passes."""
        return self._paths(X)

    def get_depth(self) -> int:
        """Return the most splits between the root and a leaf."""
        self._require_fit()
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """Return the number of leaves."""
        self._require_fit()
        return self.tree_.n_leaves

    @property
    def feature_importances_(self) -> Array:
        self._require_fit()
        return self.tree_.compute_feature_importances()

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Return the `ccp_alphas` at which pruning cuts, and the `impurities` after each cut."""
        whole = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities = whole.tree_.pruning_path()
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def rules(self, feature_names: Sequence[str] | None = None) -> str:
        """Return the tree as nested conditions. Branches that predict the same are merged."""
        names = self._names(feature_names)
        return _tree_text.rules(self.tree_, self._verdict(), names, self._gaps)

    def explain(self, row: Any, feature_names: Sequence[str] | None = None) -> list[str]:
        """Return the conditions that one row meets on the way to its prediction.

        As in `rules`, splits that cannot change the prediction are left out, so the list is empty
        if every leaf predicts the same. `row` is a list, an array, a Series, a dict, or a table
        with one row.
        """
        names = self._names(feature_names)
        fitted_names = getattr(self, "feature_names_in_", None)
        if hasattr(row, "columns"):
            self._check_features(row)
        elif hasattr(row, "keys"):
            keys = list(row.keys()) if fitted_names is None else fitted_names
            if absent := [name for name in keys if name not in row]:
                raise ValueError(f"The row lacks the features {absent}.")
            row = [row[name] for name in keys]
        work = work_for(self.n_jobs)
        rows, _ = self._checked_rows(row if sp.issparse(row) or np.ndim(row) > 1 else [row], work)
        if rows.shape != (1, self.n_features_in_):
            raise ValueError(
                f"explain takes one row of {self.n_features_in_} features, not shape {rows.shape}."
            )
        _, path = self._engine.find_paths(rows, True, [self._trees()[0].nodes], work)
        values = same_kind_as(rows, False)[0]
        return _tree_text.conditions(self.tree_, self._verdict(), path, values, names)

    def _verdict(self) -> _tree_text.Verdict:
        predictions = self._labels(self.tree_.value).reshape(self.tree_.node_count, -1)
        as_text = "{}" if hasattr(self, "classes_") else "{:.15g}"
        return lambda node: ", ".join(map(as_text.format, predictions[node].tolist()))

    def _trees(self) -> list[Tree]:
        if not isinstance(self.tree_, Tree):
            raise TypeError("tree_ is not one of briskfit's trees: the model was altered.")
        return [self.tree_]

    def _names(self, given: Sequence[str] | None) -> Sequence[Any]:
        self._require_fit()
        count = self.n_features_in_
        if given is None:
            return list(getattr(self, "feature_names_in_", [f"x{c}" for c in range(count)]))
        if len(given) != count:
            raise ValueError(f"feature_names must have {count} names, not {len(given)}.")
        return list(given)


class DecisionTreeClassifier(TreeClassifier, _SingleTree):
    """An exact classification tree (CART), with scikit-learn's interface.

    X may be sparse, or dense with NaN for missing values. float64 is split as float64. Between
    splits that are equally good, `random_state` chooses, and not as it does in scikit-learn.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
    splitter : {"best", "random"}, default="best"
        "random" tries one random threshold for each feature.
    max_depth : int or None, default=None
    min_samples_split, min_samples_leaf : int, or float for a share of the rows, default=2 and 1
    min_weight_fraction_leaf : float, default=0.0
    max_features : int, float, {"sqrt", "log2"} or None, default=None
        Features to draw at each node; more are drawn while all of those are constant.
    random_state : int, RandomState or None, default=None
    max_leaf_nodes : int or None, default=None
        Grow best first, up to this many leaves.
    min_impurity_decrease : float, default=0.0
    class_weight : dict, list of dicts, "balanced" or None, default=None
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning.
    monotonic_cst : None
        Constraints are not supported.
    n_jobs : int or None, default=None
        Threads. None uses all usable cores. The result does not depend on it.

    Attributes
    ----------
    tree_ : Tree
    classes_, n_classes_, n_outputs_, max_features_, feature_importances_
    n_features_in_, feature_names_in_
    """

    __module__ = "briskfit"
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeClassifier._parameter_constraints,
        **_SPLITTER,
    }

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: Any = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())


class DecisionTreeRegressor(TreeRegressor, _SingleTree):
    """An exact regression tree (CART), with scikit-learn's interface.

    `criterion` is "squared_error" (the default), "absolute_error" or "poisson". The rest is as for
    `DecisionTreeClassifier`.
    """

    __module__ = "briskfit"
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeRegressor._parameter_constraints,
        **_SPLITTER,
    }

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: Any = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())
