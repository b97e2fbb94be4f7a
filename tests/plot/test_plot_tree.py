import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from plot_reading import texts
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from briskfit import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, plot


def boxes(ax):
    return [text for text in ax.texts if text.get_text() not in ("yes", "no")]


@pytest.fixture
def deep():
    X = np.random.default_rng(0).normal(size=(300, 2))
    return DecisionTreeRegressor(random_state=0).fit(X, X.sum(axis=1))


def test_rows_that_meet_the_condition_go_left():
    model = DecisionTreeClassifier().fit(pd.DataFrame({"age": [1, 2, 5]}), ["new", "new", "old"])
    ax = plot.tree(model)
    x = {text.get_text(): text.get_position()[0] for text in ax.texts}
    root, left, right = "age ≤ 3.5\nnew (67%)\n3 rows", "new (100%)\n2 rows", "old (100%)\n1 row"
    assert x["yes"] == x[left] < x[root] < x[right] == x["no"]


@pytest.mark.parametrize(
    ("values", "condition"),
    [
        ([1_700_000_001, 1_700_000_002, 1_700_000_002], "x0 ≤ 1,700,000,001.5"),
        ([1, np.nan, np.nan], "x0 is not missing"),
    ],
)
def test_conditions(values, condition):
    model = DecisionTreeClassifier().fit(np.reshape(values, (-1, 1)), [0, 1, 1])
    assert boxes(plot.tree(model))[0].get_text().replace("\n", " ").startswith(condition)


def test_missing_values_that_go_left_are_named():
    model = DecisionTreeClassifier().fit([[1], [np.nan], [3], [4]], [0, 0, 1, 1])
    assert boxes(plot.tree(model))[0].get_text().startswith("x0 ≤ 2\nor missing")


def test_a_deep_tree_is_cut_and_says_so(deep):
    assert sum("splits further" in text for text in texts(plot.tree(deep, max_depth=2))) == 4
    with pytest.raises(ValueError, match="Lower max_depth"):
        plot.tree(deep, max_depth=None)


@pytest.mark.parametrize("size", [(4, 3), (14, 2)])
def test_boxes_do_not_overlap_in_small_axes(deep, size):
    figure, ax = plt.subplots(figsize=size, layout="constrained")
    plot.tree(deep, feature_names=["a rather long column name", "b"], ax=ax)
    figure.canvas.draw()
    frames = [box.get_bbox_patch().get_window_extent() for box in boxes(ax)]
    assert len(frames) == 15
    assert not any(a.overlaps(b) for a, b in itertools.combinations(frames, 2))


def test_names_come_through_a_pipeline():
    X = pd.DataFrame({"fuel": ["gas", "oil"]})
    model = make_pipeline(OneHotEncoder(drop="first"), DecisionTreeClassifier()).fit(X, [0, 1])
    assert boxes(plot.tree(model))[0].get_text().startswith("fuel_oil ≤ 0.5")
    with pytest.raises(ValueError, match="1 names, not 2"):
        plot.tree(model, feature_names=["a", "b"])


def test_names_are_taken_in_order_whatever_their_index():
    model = DecisionTreeClassifier().fit([[0, 0], [0, 1]], [0, 1])
    ax = plot.tree(model, feature_names=pd.Series(["first", "second"], index=[1, 0]))
    assert boxes(ax)[0].get_text().startswith("second ≤ 0.5")


def test_a_single_leaf_with_several_outputs():
    model = DecisionTreeClassifier().fit([[0], [0]], [["a", "b"], ["a", "b"]])
    assert texts(plot.tree(model)) == ["a (100%)\nb (100%)\n2 rows"]


def test_a_forest_is_drawn_one_tree_at_a_time(blobs):
    forest = RandomForestClassifier(2, max_depth=2, random_state=0).fit(*blobs)
    with pytest.raises(TypeError, match=r"estimators_\[0\]"):
        plot.tree(forest)
    first = forest.estimators_[0]
    assert len(boxes(plot.tree(first))) == first.tree_.node_count
