"""Dense nodes, which are split by pairs or by bins, against CSR's plain sweep and the twin."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from tree_cases import assert_same_tree, forest, problem, tree

from briskfit import reference

pytestmark = pytest.mark.filterwarnings("ignore:The number of unique classes")
bulk_criteria = pytest.mark.parametrize("criterion", ["gini", "squared_error"])

LIMITS = [
    {},
    {"min_samples_leaf": 2},
    {"min_samples_leaf": 37},
    {"min_weight_fraction_leaf": 0.0313},
    {"min_samples_leaf": 5, "min_weight_fraction_leaf": 0.0021, "max_features": 3},
]
# On noise many splits come close to the best, and under heavy tails it cuts off a row or two.
TARGETS = {
    "noise": lambda X, rng: rng.normal(size=len(X)),
    "heavy tails": lambda X, rng: rng.standard_cauchy(len(X)),
    "signal": lambda X, rng: np.sin(3 * X[:, 0]) + X[:, 3] + 0.1 * rng.normal(size=len(X)),
    "rare": lambda X, rng: 1.0 * (rng.random(len(X)) < 0.02),
}
WEIGHTS = {
    "none": lambda rng, rows: None,
    "whole": lambda rng, rows: rng.integers(0, 4, rows),
    "real": lambda rng, rows: rng.lognormal(size=rows),
}


def mixed_columns(rng, rows):
    """More columns than a vector has lanes: smooth, mostly zero, of few values, and constant."""
    X = rng.normal(size=(rows, 11))
    X[:, 1] = np.abs(X[:, 1]) * (rng.random(rows) < 0.05)
    X[:, 2] *= rng.random(rows) < 0.1
    X[:, 3], X[:, 4], X[:, 5], X[:, 6] = X[:, 3] > 0, np.round(2 * X[:, 4]), 7, X[:, 6].round(2)
    X[:, 9] = -X[:, 0]  # Each of its splits ties with one of the first column's.
    return X


def as_target(criterion, values):
    if criterion != "gini":
        return values
    return np.digitize(values, [-20, 0.5, 5])


def assert_same_splits(found, expected):
    for name in "feature", "threshold", "children_left", "n_node_samples":
        assert_array_equal(getattr(found, name), getattr(expected, name), name)


def assert_dense_matches_csr(model, X, y, weights=None):
    found = model.fit(X, y, weights).tree_
    assert_same_splits(found, model.fit(sp.csr_array(X), y, weights).tree_)
    return found


@bulk_criteria
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("weighting", WEIGHTS)
def test_whole_trees_match_the_plain_sweep(isa, criterion, target, weighting):
    rng = np.random.default_rng(0)
    for rows, limits in zip([700, 300, 3000, 2000, 1000], LIMITS, strict=True):
        X = mixed_columns(rng, rows)
        y, weights = as_target(criterion, TARGETS[target](X, rng)), WEIGHTS[weighting](rng, rows)
        assert_dense_matches_csr(tree(criterion, **limits), X, y, weights)


def gains_of_all_splits(X, columns, weights):
    """[i, c]: the gain from putting the i + 1 lowest rows of column c on the left."""
    order = np.argsort(X, axis=0)
    amounts = weights[:, None] * (columns - np.average(columns, axis=0, weights=weights))
    # Each side is summed from its own end, so that a light one keeps its digits.
    left, right = (
        np.square(amounts[rows].cumsum(axis=0)).sum(axis=2) / weights[rows].cumsum(axis=0)
        for rows in (order, order[::-1])
    )
    return np.where(np.diff(np.sort(X, axis=0), axis=0) > 0, left[:-1] + right[-2::-1], -np.inf)


@bulk_criteria
@pytest.mark.parametrize("target", ["noise", "heavy tails"])
@pytest.mark.parametrize("decades", [6, 12, 25])
def test_every_split_is_a_best_one_under_wild_weights(isa, criterion, target, decades):
    # Rounding decides some ties here, so two routes need not grow the same tree.
    rng = np.random.default_rng(0)
    X, weights = mixed_columns(rng, 600), 10 ** rng.uniform(0, decades, 600)
    y = as_target(criterion, TARGETS[target](X, rng))
    columns = np.eye(4)[y] if criterion == "gini" else y[:, None]
    model = tree(criterion, max_depth=8).fit(X, y, weights)
    found, passed = model.tree_, model.decision_path(X).toarray() > 0
    for node in np.flatnonzero(found.children_left >= 0):
        rows = passed[:, node]
        gains = gains_of_all_splits(X[rows], columns[rows], weights[rows])
        chosen = gains[found.n_node_samples[found.children_left[node]] - 1, found.feature[node]]
        scale = weights[rows].sum() * (1 if criterion == "gini" else found.impurity[node])
        assert chosen >= gains.max() - 1e-10 * scale, node


@bulk_criteria
@pytest.mark.parametrize("rows", [23, 24, 25, 26, 129, 300])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_both_sides_of_the_limit_for_pairs_match_the_twin(isa, criterion, rows, missing):
    rng = np.random.default_rng(rows)
    X = mixed_columns(rng, rows)[:, 1:5]
    X[rng.random(rows) < missing, 1] = np.nan
    y, weights = as_target(criterion, rng.standard_cauchy(rows)), rng.lognormal(size=rows)
    params = {"max_depth": 3, "min_samples_leaf": 1 + rows % 2}
    found, expected = (tree(criterion, *by, **params) for by in ((), (reference,)))
    assert_same_tree(found.fit(X, y, weights).tree_, expected.fit(X, y, weights).tree_)


@bulk_criteria
def test_forests_match_the_plain_sweep(isa, criterion):
    X, y = problem(criterion, 1500, 20, zeros=0.6)
    found, expected = (
        forest(criterion, n_estimators=3).fit(form, y) for form in (X, sp.csr_array(X))
    )
    for one, other in zip(found, expected, strict=True):
        assert_same_splits(one.tree_, other.tree_)


@pytest.mark.parametrize("classes", [12, 13, 24, 127, 128, 129, 300])
@pytest.mark.parametrize("least", [1, 3])
def test_many_classes(isa, classes, least):
    rng = np.random.default_rng(classes)
    X = mixed_columns(rng, 640)
    y = np.argsort(np.argsort(X[:, 0] + rng.normal(size=640))) * classes // 640
    assert_dense_matches_csr(tree("gini", min_samples_leaf=least), X, y)


# Ranks take 1, 2 or 4 bytes, and NaN has the one after the last value's.
@bulk_criteria
@pytest.mark.parametrize("levels", [255, 256, 257, 65535, 65536, 65537])
@pytest.mark.parametrize("missing", [0, 3])
def test_the_highest_ranks_are_not_taken_for_the_lowest(criterion, levels, missing):
    x = np.r_[np.arange(levels), 0, levels - 1, np.full(missing, np.nan)]
    x = np.random.default_rng(0).permutation(x)
    # Singling out the ends takes the large nodes through bins, and the small ones through pairs.
    y = np.select([np.isnan(x), x >= levels - 6, x < 2], [9, 1 + x % 3, 5], 0)
    X = np.column_stack([x, np.ones(len(x)), -x])
    model = tree(criterion).fit(X, y)
    assert_array_equal(model.predict(X), y)
    assert model.get_n_leaves() == 8 + (missing > 0)
    if not missing:
        assert_same_splits(model.tree_, tree(criterion).fit(sp.csr_array(X), y).tree_)


@bulk_criteria
@pytest.mark.parametrize("heavy", [0, 1, 2])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_light_rows_are_split_from_a_very_heavy_one(isa, criterion, heavy, form):
    X, weights = form(np.arange(3.0)[:, None]), np.roll([1e20, 1, 1], heavy)
    assert_array_equal(tree(criterion).fit(X, [0, 1, 2], weights).predict(X), [0, 1, 2])


@bulk_criteria
@pytest.mark.parametrize("rows", [20, 200])
@pytest.mark.parametrize("decades", [20, 60, 140, 250])
def test_weights_of_every_magnitude_still_give_pure_leaves(isa, criterion, rows, decades):
    X, y = problem(criterion, rows)
    weights = 10 ** np.random.default_rng(0).uniform(-decades, 0, rows)
    weights[0] = 1
    assert_allclose(tree(criterion).fit(X, y, weights).predict(X), y, 1e-14)


@pytest.mark.parametrize("target_unit", [2.0**426, 2.0**-428], ids=["1e128", "1e-129"])
@pytest.mark.parametrize("weight_unit", [2.0**98, 2.0**-99], ids=["1e30", "1e-30"])
def test_the_units_of_targets_and_weights_change_no_split(isa, target_unit, weight_unit):
    X, y = problem("squared_error", 1000)
    weights = np.random.default_rng(0).uniform(0.5, 2, 1000)
    expected = tree("squared_error").fit(X, y, weights).tree_
    found = assert_dense_matches_csr(
        tree("squared_error"), X, y * target_unit, weights * weight_unit
    )
    assert_same_splits(found, expected)
    assert_array_equal(found.value, expected.value * target_unit)
    assert_array_equal(
        found.weighted_n_node_samples, expected.weighted_n_node_samples * weight_unit
    )


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_light_rows_decide_where_to_split_beside_a_very_heavy_one(criterion, form):
    model = tree(criterion, max_depth=1).fit(form([[0.0], [1], [2]]), [1, 1, 2], [1e20, 1, 1])
    assert model.tree_.threshold[0] == 1.5


def test_tiny_targets_beside_a_very_heavy_row():
    (X, y), weights = problem("squared_error", 300), np.r_[1e25, np.ones(299)]
    trees = (tree("squared_error").fit(X, y * unit, weights).tree_ for unit in (1, 2.0**-428))
    assert_same_splits(*trees)
