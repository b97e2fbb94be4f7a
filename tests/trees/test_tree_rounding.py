"""Inputs on which rounding, scale or depth has led other trees astray."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from tree_cases import CRITERIA, every_criterion, forest, problem, tree

import briskfit
from briskfit import reference

STEPS = np.arange(100.0)[:, None]
NEIGHBOURS = [
    [1, 1 + 2**-52],
    [1 + 2**-52, 1 + 2**-51],
    [1700000000, 1700000001],
    [0, 1e-9],
    [0, 5e-324],
    [1e308, 1.7e308],
    [-1.7e308, 1.7e308],
    np.array([1, 1 + 2**-23], np.float32),
]


@pytest.mark.parametrize("values", NEIGHBOURS, ids=str)
@pytest.mark.parametrize("library", [briskfit, reference])
def test_any_two_values_can_be_told_apart(values, library):
    X = np.reshape(values, (2, 1))
    for model in (
        tree("gini", library),
        tree("gini", library, splitter="random"),
        forest("gini", library, n_estimators=3, bootstrap=False),
    ):
        for form in X, sp.csr_array(X):
            assert_array_equal(model.fit(form, [0, 1]).predict(form), [0, 1])


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
@pytest.mark.parametrize(("offset", "step"), [(1e9, 1), (-1e15, 1), (0, 1e-129), (0, 1e129)])
def test_a_step_is_found_at_any_offset_and_scale(criterion, offset, step):
    y = offset + step * (STEPS[:, 0] >= 37)
    assert_array_equal(tree(criterion, max_depth=1).fit(STEPS, y).predict(STEPS), y)


def test_poisson_finds_a_step_in_large_counts():
    y = 1e9 + (STEPS[:, 0] >= 37)
    assert_array_equal(tree("poisson", max_depth=1).fit(STEPS, y).predict(STEPS), y)


@pytest.mark.parametrize(
    ("criterion", "outputs"), [(c, 1) for c in CRITERIA] + [("squared_error", 2)]
)
def test_a_row_of_negligible_weight_does_not_attract_the_split(criterion, outputs):
    for seed in range(40):
        X, y = problem(criterion, 30, 1, outputs=outputs, seed=seed)
        weights = np.random.default_rng(seed).uniform(0.5, 1, 30)
        weights[X.argmax()] = 3e-15
        found, expected = (
            tree(criterion, library, max_depth=1).fit(X, y, weights).tree_.threshold[0]
            for library in (briskfit, reference)
        )
        assert found == expected, seed


@every_criterion
@pytest.mark.parametrize(
    "limit",
    [{"max_leaf_nodes": 8}, {"min_weight_fraction_leaf": 0.25}],
    ids=["best first", "leaf weight"],
)
def test_equal_weights_change_nothing(criterion, limit):
    for seed in range(40):
        X, y = problem(criterion, 40, 2, levels=4, seed=seed)
        plain, weighted = (tree(criterion, **limit).fit(X, y, w) for w in (None, np.full(40, 0.1)))
        assert_array_equal(weighted.apply(X), plain.apply(X), err_msg=f"seed {seed}")


def test_a_very_deep_tree_is_saved_and_read():
    X, y = np.arange(5000.0)[:, None], np.arange(5000) % 2
    model = pickle.loads(pickle.dumps(tree("gini").fit(X, y)))
    assert_array_equal(model.predict(X), y)
    assert (model.get_depth(), model.get_n_leaves()) == (4999, 5000)
    assert model.decision_path(X[-1:]).nnz == 5000
    assert model.explain([4000]) == ["x0 > 3999.5", "x0 <= 4000.5"]


@every_criterion
def test_one_row(criterion):
    for model in tree(criterion), forest(criterion):
        assert model.fit([[1, 2]], [3]).predict([[1, 2]]) == [3]
        assert_array_equal(model.feature_importances_, [0, 0])


@pytest.mark.parametrize("value", [0.1, 0, np.nan])
def test_constant_rows_predict_the_mean_or_the_majority(value):
    X = np.full((4, 2), value)
    assert_allclose(tree("squared_error").fit(X, [1, 2, 3, 6]).predict([[9, 9]]), [3], 1e-15)
    assert tree("gini").fit(X, [0, 1, 1, 1]).predict([[9, 9]]) == [1]
