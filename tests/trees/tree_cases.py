"""Data and comparisons that the tests of trees and forests share."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import briskfit

CLASS_CRITERIA = ("gini", "entropy")
CRITERIA = (*CLASS_CRITERIA, "squared_error", "absolute_error", "poisson")
every_criterion = pytest.mark.parametrize("criterion", CRITERIA)


def tree(criterion, library=briskfit, **params):
    kind = "Classifier" if criterion in CLASS_CRITERIA else "Regressor"
    return getattr(library, f"DecisionTree{kind}")(
        criterion=criterion, **{"random_state": 0} | params
    )


def forest(criterion, library=briskfit, **params):
    kind = "Classifier" if criterion in CLASS_CRITERIA else "Regressor"
    return getattr(library, f"RandomForest{kind}")(
        criterion=criterion, **{"random_state": 0} | params
    )


def problem(criterion, rows=200, columns=4, *, levels=None, outputs=1, zeros=0, missing=0, seed=0):
    """Rows that float32 holds exactly, and noisy targets that depend on them.

    With `levels`, the columns and the targets take few values, so that many splits tie.
    """
    rng = np.random.default_rng(seed)
    if levels:
        X = rng.integers(0, levels, (rows, columns)) - float(levels // 2)
    else:
        X = rng.standard_normal((rows, columns), np.float32).astype(np.float64)
    X[rng.random(X.shape) < zeros] = 0
    y = np.abs(
        X @ rng.normal(size=(columns, outputs)) / (X.std() or 1) + rng.normal(size=(rows, outputs))
    )
    if criterion in CLASS_CRITERIA:
        y = np.minimum(y, 3).astype(int)
    elif levels:
        y = np.round(y)
        y[0] += 1  # Poisson's criterion needs a positive target.
    X[rng.random(X.shape) < missing] = np.nan
    return X, y[:, 0] if outputs == 1 else y


def assert_same_tree(found, expected):
    for name in (
        "feature",
        "children_left",
        "children_right",
        "n_node_samples",
        "missing_go_to_left",
    ):
        assert_array_equal(getattr(found, name), getattr(expected, name), err_msg=name)
    for name in ("threshold", "weighted_n_node_samples", "value", "impurity"):
        assert_allclose(getattr(found, name), getattr(expected, name), 1e-10, 1e-12, err_msg=name)
    assert found.max_depth == expected.max_depth
