"""Reading a tree in words, its labels, and what it refuses."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from tree_cases import assert_same_tree, every_criterion, forest, problem, tree

PEOPLE = pd.DataFrame({"age": [10, 20, 30, 40, 50, 60], "pay": [5, 5, 1, 9, 1, 9]})
BUYS = ["no", "no", "no", "yes", "no", "yes"]


@pytest.fixture
def buyers():
    return tree("gini").fit(PEOPLE.assign(pay=[9, 9, 1, 9, 1, 9]), BUYS)


def test_rules_use_the_names_of_columns_and_classes(buyers):
    assert buyers.rules().splitlines() == [
        "if age <= 35: no (3 rows)",
        "if age > 35:",
        "    if pay <= 5: no (1 row)",
        "    if pay > 5: yes (2 rows)",
    ]
    assert buyers.rules(["a", "b"]) == buyers.rules().replace("age", "a").replace("pay", "b")
    with pytest.raises(ValueError, match="2 names"):
        buyers.rules(["a"])


def test_rules_and_explanations_merge_siblings_of_one_class():
    X, y = np.arange(9)[:, None], [0, 1, 0, 0, 0, 1, 1, 1, 1]
    model = tree("gini", min_samples_leaf=2).fit(X, y)
    assert model.get_n_leaves() == 3
    assert model.rules() == "if x0 <= 4.5: 0 (5 rows)\nif x0 > 4.5: 1 (4 rows)"
    assert [model.explain([x]) for x in (0, 4, 5)] == [["x0 <= 4.5"], ["x0 <= 4.5"], ["x0 > 4.5"]]


def test_explanations_divide_the_rows_as_the_rules_do():
    X, y = problem("gini", 300, 3, levels=20)
    model = tree("gini", min_samples_leaf=8).fit(X, y)
    groups = Counter(tuple(model.explain(row)) for row in X)
    counts = re.findall(r"\((\d+) rows\)", model.rules())
    assert len(counts) < model.get_n_leaves()
    assert sorted(groups.values()) == sorted(map(int, counts))


def test_a_prediction_that_no_split_changes_has_no_conditions():
    model = tree("gini", min_samples_leaf=3).fit(np.arange(6)[:, None], [0, 1, 0, 0, 0, 0])
    assert model.get_n_leaves() == 2
    assert (model.rules(), model.explain([1])) == ("0 (6 rows)", [])


def test_rules_of_a_single_leaf_and_of_several_targets():
    assert tree("gini").fit([[0], [0]], ["a", "a"]).rules() == "a (2 rows)"
    model = tree("squared_error").fit([[1700000000], [1700000001]], [[0.1, 2], [3, 4]])
    assert (
        model.rules() == "if x0 <= 1700000000.5: 0.1, 2 (1 row)\nif x0 > 1700000000.5: 3, 4 (1 row)"
    )


def test_missing_values_are_named():
    X = np.array([[1], [1], [np.nan], [9], [9], [9], [9]])
    model = tree("gini").fit(X, list("aabcccc"))
    assert model.rules().splitlines() == [
        "if x0 <= 5 or missing:",
        "    if x0 is not missing: a (2 rows)",
        "    if x0 is missing: b (1 row)",
        "if x0 > 5: c (4 rows)",
    ]
    assert [model.explain(row) for row in X[1:4]] == [["x0 <= 5"], ["x0 is missing"], ["x0 > 5"]]


@pytest.mark.parametrize(
    "values", [[1, 1, 1, 1, 9, np.nan], [np.nan] * 4 + [9, 1]], ids=["bound first", "gap first"]
)
def test_a_lower_bound_already_says_not_missing(values):
    model = tree("gini").fit(np.reshape(values, (-1, 1)), list("aaaabc"))
    assert "x0 is not missing" in model.rules()
    assert model.explain([9]) == ["x0 > 5"]


def test_a_value_first_missing_in_prediction_follows_the_majority():
    X = np.arange(3)[:, None]
    assert tree("gini").fit(X, [0, 0, 1]).predict([[np.nan]]) == [0]
    assert tree("gini").fit(X, [0, 1, 1]).predict([[np.nan]]) == [1]


@pytest.mark.parametrize(
    "row",
    [
        [40, 9],
        np.array([[40, 9]]),
        sp.csr_array([[40, 9]]),
        {"pay": 9, "age": 40, "name": "Ann"},
        PEOPLE.iloc[3, ::-1],
        PEOPLE.iloc[[3]],
    ],
    ids=["list", "array", "sparse", "dict", "series", "table"],
)
def test_explain_takes_a_row_in_any_form(buyers, row):
    assert buyers.explain(row) == ["age > 35", "pay > 5"]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ([1], "one row of 2"),
        (PEOPLE, "one row"),
        ({"age": 1}, "pay"),
        (PEOPLE.iloc[:1, ::-1], "order"),
        ([np.inf, 1], "infinity"),
    ],
)
def test_explain_refuses_other_rows(buyers, row, words):
    with pytest.raises(ValueError, match=words):
        buyers.explain(row)


def test_an_explanation_selects_just_the_rows_of_the_highest_node_that_settles_it():
    X, y = problem("gini", 300, 3, levels=20)
    table = pd.DataFrame(X, columns=list("abc"))
    model = tree("gini").fit(table, y)
    predicted, nodes = model.predict(table), model.decision_path(table).toarray().T.astype(bool)
    settled = [members for members in nodes if len(set(predicted[members])) == 1]
    for row in range(0, 300, 15):
        conditions = model.explain(table.iloc[row])
        assert len(conditions) <= 6
        highest = next(members for members in settled if members[row])
        assert_array_equal(table.eval(" and ".join(conditions)), highest)


@pytest.mark.parametrize(
    "names",
    [["b", "a", "c", "d"], [-5, 10**12, 0, 3], [True, False] * 2, np.uint8([3, 0, 200, 9])],
    ids=str,
)
@pytest.mark.parametrize("outputs", [1, 2])
def test_labels_come_back_as_they_were_given(names, outputs):
    X, y = problem("gini", outputs=outputs)
    labels = np.array(names)[y]
    for model in tree("gini"), forest("gini", n_estimators=2, bootstrap=False):
        assert_array_equal(model.fit(X, labels).predict(X), labels, strict=True)


def test_outputs_may_have_different_numbers_of_classes():
    X, y = [[0], [1], [2], [3]], [[0, 5], [0, 6], [1, 7], [1, 7]]
    first, second = tree("gini").fit(X, y).predict_log_proba([[1]])
    assert_array_equal(first, [[0, -np.inf]])
    assert_array_equal(second, [[-np.inf, 0, -np.inf]])


@every_criterion
def test_whole_weights_act_as_repeated_rows(criterion):
    X, y = problem(criterion, missing=0.1)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = tree(criterion).fit(X, y, weights).tree_
    repeated = tree(criterion).fit(X.repeat(weights, 0), y.repeat(weights)).tree_
    assert_array_equal(weighted.threshold, repeated.threshold)
    assert_array_equal(weighted.weighted_n_node_samples, repeated.n_node_samples)


def test_stored_zeros_and_duplicates_in_sparse_input():
    X, y = problem("gini", levels=5)
    rows, columns = np.indices(X.shape).reshape(2, -1).repeat(2, axis=1)
    untidy = sp.coo_array((X[rows, columns] / 2, (rows, columns)))
    assert_same_tree(tree("gini").fit(untidy, y).tree_, tree("gini").fit(X, y).tree_)


@pytest.mark.parametrize("size", [np.int8(100), 10**30])
@pytest.mark.parametrize(
    "name", ["max_depth", "max_features", "max_leaf_nodes", "min_samples_split", "min_samples_leaf"]
)
def test_limits_of_any_size(name, size):
    X, y = problem("gini", 50)
    leaves = 1 if name.startswith("min") else tree("gini").fit(X, y).get_n_leaves()
    assert tree("gini", **{name: size}).fit(X, y).get_n_leaves() == leaves


@pytest.mark.parametrize("make", [tree, forest])
@pytest.mark.parametrize(
    ("criterion", "params", "y", "weights", "words"),
    [
        ("gini", {"monotonic_cst": [1]}, [0, 1], None, "monotonic_cst is not supported"),
        ("gini", {}, [0.5, 1.5], None, "continuous"),
        ("gini", {}, [0, 1, 1], None, "inconsistent"),
        ("gini", {}, [0, 1], [0, 0], "weight"),
        ("gini", {}, [0, 1], [1, -1], "weight"),
        ("gini", {"class_weight": {0: 1, 1: -1}}, [0, 1], None, "weight"),
        ("poisson", {}, [2, -1], None, "not negative"),
        ("poisson", {}, [0, 0], None, "positive sum"),
        ("squared_error", {}, [0, np.nan], None, "NaN"),
        ("squared_error", {}, [0, 1e200], None, "too large"),
    ],
)
def test_a_bad_fit_is_refused(make, criterion, params, y, weights, words):
    with pytest.raises(ValueError, match=words):
        make(criterion, **params).fit([[0], [1]], y, weights)


def test_reading_needs_a_fit():
    for read in "rules", "get_depth", "get_n_leaves":
        with pytest.raises(NotFittedError):
            getattr(tree("gini"), read)()
    with pytest.raises(NotFittedError):
        tree("gini").explain([0])


@pytest.mark.parametrize(
    ("field", "value"),
    [("children_left", 0), ("children_right", 10**6), ("children_right", -1), ("feature", 4)],
)
def test_a_damaged_tree_is_refused(field, value):
    X, y = problem("gini")
    model = tree("gini").fit(X, y)
    getattr(model.tree_, field)[0] = value
    for query in model.predict, model.apply, model.decision_path:
        with pytest.raises(ValueError, match="altered"):
            query(X)


def test_a_cycle_stops_only_the_calls_that_reach_it(buyers):
    path = buyers.decision_path(PEOPLE[:1]).toarray()
    buyers.tree_.children_right[2] = 0
    assert_array_equal(buyers.decision_path(PEOPLE[:1]).toarray(), path)
    with pytest.raises(ValueError, match="altered"):
        buyers.decision_path(PEOPLE)
    with pytest.raises(ValueError, match="altered"):
        buyers.rules()


def test_a_branch_can_be_cut_by_hand(buyers):
    buyers.tree_.children_left[2] = buyers.tree_.children_right[2] = -1
    assert buyers.rules() == "if age <= 35: no (3 rows)\nif age > 35: yes (3 rows)"
    assert_array_equal(buyers.predict(PEOPLE), ["no"] * 3 + ["yes"] * 3)
