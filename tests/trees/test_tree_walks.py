"""Each way of taking rows down a tree, against a plain walk over the tree's public arrays."""

import copy

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from tree_cases import forest, problem, tree

FORMS = {"float64": np.asarray, "float32": np.float32, "csr": sp.csr_array}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
# A whole tree is examined beforehand only for many rows. Blocks have from 64 to 256.
COUNTS = [1, 2, 63, 65, 256, 257, 3001]


def walk(structure, X):
    """Each row's leaf, and a mask of the nodes on its way."""
    rows, at = np.arange(len(X)), np.zeros(len(X), int)
    passed = np.zeros((len(X), structure.node_count), bool)
    while len(rows):
        passed[rows, at[rows]] = True
        rows = rows[structure.children_left[at[rows]] >= 0]
        node = at[rows]
        value = X[rows, structure.feature[node]]
        goes_left = np.where(
            np.isnan(value), structure.missing_go_to_left[node], value <= structure.threshold[node]
        )
        at[rows] = np.where(
            goes_left, structure.children_left[node], structure.children_right[node]
        )
    return at, passed


def assert_walks(model, X, form, counts=COUNTS):
    is_forest = hasattr(model, "estimators_")
    structures = [one.tree_ for one in (model if is_forest else [model])]
    leaves, passed = zip(*(walk(one, X) for one in structures), strict=True)
    values = np.mean([one.value[at, 0] for one, at in zip(structures, leaves, strict=True)], axis=0)
    leaves, passed = np.column_stack(leaves), sp.csr_array(np.hstack(passed))
    predict, X = getattr(model, "predict_proba", model.predict), form(X)
    for count in counts:
        model.n_jobs = [1, 2, 7][count % 3]
        asked = X[:count]
        count = asked.shape[0]
        assert_array_equal(model.apply(asked).reshape(count, -1), leaves[:count])
        assert_allclose(predict(asked).reshape(count, -1), values[:count], 1e-14)
        paths = model.decision_path(asked)[0] if is_forest else model.decision_path(asked)
        assert paths.shape == (count, passed.shape[1])
        assert_array_equal(paths.indptr, passed[:count].indptr)
        assert_array_equal(paths.indices, passed[:count].indices)


def models(criterion, **params):
    return tree(criterion, **params), forest(criterion, n_estimators=3, **params)


@every_form
@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize("limits", [{}, {"max_leaf_nodes": 40}, {"max_depth": 1}], ids=str)
def test_few_and_many_rows(criterion, limits, form):
    X, y = problem(criterion, 300, 5, levels=9, zeros=0.3)
    # Halves land right on the thresholds.
    queries = problem(criterion, 3001, 5, levels=19, zeros=0.3, seed=1)[0] / 2
    for model in models(criterion, **limits):
        assert_walks(model.fit(X, y), queries, form)


@every_form
def test_a_tree_that_is_one_leaf(form):
    X = problem("gini", 300)[0]
    for model in models("squared_error"):
        assert_walks(model.fit(X, np.ones(300)), X, form)


@pytest.mark.parametrize("form", [np.asarray, np.float32])
@pytest.mark.parametrize("missing_in_training", [0, 0.2])
@pytest.mark.parametrize("first_gap", [0, 3000])
def test_missing_values(form, missing_in_training, first_gap):
    X, y = problem("gini", 200, missing=missing_in_training)
    queries = problem("gini", 3001, seed=1)[0]
    queries[first_gap::3, :3] = np.nan
    for model in models("gini"):
        assert_walks(model.fit(X, y), queries, form)


@pytest.mark.parametrize("limits", [{}, {"max_leaf_nodes": 60}], ids=str)
@pytest.mark.parametrize("signs", [[1], [-1, 1]], ids=str)
def test_sparse_columns_that_share_a_slot(limits, signs):
    rng = np.random.default_rng(0)
    columns = (np.array([0, 1, 7, 4095]) + 4096 * np.arange(3)[:, None]).ravel()
    X = np.zeros((500, 3 * 4096), np.float32)
    X[:, columns] = rng.integers(1, 4, (500, 12)) * rng.choice(signs, (500, 12))
    X[:, columns] *= rng.random((500, 12)) < 0.3
    X[::17] = 0
    training, y = sp.csr_array(X[:250]), rng.normal(size=250)
    for model in models("squared_error", **limits):
        assert_walks(model.fit(training, y), X, sp.csr_array, [1, 2, 500])
    used = model[0].tree_.children_left >= 0
    assert set(model[0].tree_.feature[used]) == set(columns)
    assert (model[0].tree_.threshold[used] < 0).any() == (-1 in signs)


@every_form
def test_a_forest_of_more_nodes_than_one_task_takes(form):
    X, y = problem("squared_error", 2500)
    model = forest("squared_error", n_estimators=7).fit(X, y)
    assert_walks(model, X[:700], form, [1, 300, 700, 701])


@every_form
@pytest.mark.parametrize(
    "fields", [["left"], ["left", "right"], ["left", "right", "feature"]], ids=str
)
def test_branches_cut_by_hand(form, fields):
    X, y = problem("squared_error", 3001, zeros=0.5)
    model = tree("squared_error").fit(X[:200], y[:200])
    cut = np.flatnonzero(model.tree_.children_left >= 0)[3::5]
    for field in fields:
        model.tree_.nodes[field][cut] = -1
    assert_walks(model, X, form)


@every_form
@pytest.mark.parametrize("value", [-(2**31), -2, 4, 2**31 - 1])
def test_a_leafs_feature_is_never_read(form, value):
    X, y = problem("gini", 3001)
    model = tree("gini").fit(X[:200], y[:200])
    model.tree_.feature[model.tree_.children_left < 0] = value
    assert_walks(model, X, form, [1, 3001])


@every_form
@pytest.mark.parametrize("place", [0, 9, -1], ids=["root", "inner", "last"])
@pytest.mark.parametrize("copies", [1, 3000])
def test_damage_is_refused_wherever_a_row_meets_it(form, place, copies):
    X, y = problem("squared_error", 200, zeros=0.5)
    sound = forest("squared_error", n_estimators=2, bootstrap=False).fit(X, y)
    structure = sound[1].tree_
    node, size = np.flatnonzero(structure.children_left >= 0)[place], structure.node_count
    passed = walk(structure, X)[1]
    damages = {
        "left": [0, node, size, 2**31 - 1],
        "right": [0, node, size, 2**31 - 1, -1, -(2**31)],
        "feature": [4, 4096, 2**31 - 1, -1, -(2**31)],
    }
    for field, values in damages.items():
        child = structure.nodes["left" if field == "feature" else field][node]
        asked = form(X[[passed[:, child].argmax()] * copies])
        for value in values:
            model = copy.deepcopy(sound)
            model[1].tree_.nodes[field][node] = value
            for query in model.predict, model.apply, model.decision_path, model[1].predict:
                with pytest.raises(ValueError, match="altered"):
                    query(asked)


@every_form
@pytest.mark.parametrize("count", [1, 3000])
@pytest.mark.parametrize("kept", [0, 1, 2])
def test_a_truncated_tree_is_refused(form, count, kept):
    X, y = problem("squared_error", 3000, zeros=0.5)
    model = tree("squared_error", min_samples_leaf=20).fit(X[:200], y[:200])
    model.tree_.nodes, model.tree_.value = model.tree_.nodes[:kept], model.tree_.value[:kept]
    for query in model.predict, model.apply, model.decision_path:
        with pytest.raises(ValueError, match=r"altered|nodes"):
            query(form(X[:count]))
