"""What a forest adds to its trees."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.base import clone
from sklearn.metrics import accuracy_score, mean_absolute_error, r2_score
from tree_cases import assert_same_tree, every_criterion, forest, problem

import briskfit
from estimators import assert_same, outcome

both_kinds = pytest.mark.parametrize("criterion", ["gini", "squared_error"])
X, Y = problem("gini")


def values(model, X):
    """The predictions or class shares, of shape (rows, outputs, classes)."""
    return model.tree_.value[model.apply(X)]


@every_criterion
def test_each_tree_is_the_one_that_its_seed_and_sample_give(criterion):
    X, y = problem(criterion, missing=0.1)
    model = forest(criterion, n_estimators=4, max_features=2, min_samples_leaf=2).fit(X, y)
    assert len({tuple(drawn) for drawn in model.estimators_samples_}) == len(model) == 4
    for member, drawn in zip(model, model.estimators_samples_, strict=True):
        alone = clone(member).fit(X, y, np.bincount(drawn, minlength=len(y)))
        assert_same_tree(member.tree_, alone.tree_)


@both_kinds
def test_answers_are_gathered_from_the_trees(criterion):
    X, y = problem(criterion)
    model = forest(criterion, n_estimators=70, max_depth=4).fit(X, y)
    query = "predict_proba" if criterion == "gini" else "predict"
    assert_allclose(getattr(model, query)(X), np.mean([getattr(t, query)(X) for t in model], 0))
    assert_array_equal(model.apply(X).T, [t.apply(X) for t in model])
    assert_allclose(model.feature_importances_, np.mean([t.feature_importances_ for t in model], 0))
    paths, starts = model.decision_path(X)
    assert_array_equal(np.diff(starts), [t.tree_.node_count for t in model])
    assert_array_equal(
        paths[:, starts[1] : starts[2]].toarray(), model[1].decision_path(X).toarray()
    )


@both_kinds
@pytest.mark.parametrize("outputs", [1, 2])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_out_of_bag_rows_are_scored_by_the_trees_that_did_not_draw_them(criterion, outputs, form):
    X, y = problem(criterion, outputs=outputs)
    model = forest(criterion, n_estimators=30, oob_score=True).fit(form(X), y)
    unseen = np.array([np.bincount(s, minlength=len(y)) == 0 for s in model.estimators_samples_])
    means = np.einsum("tr,troc->rco", unseen / unseen.sum(0), [values(t, X) for t in model])
    if criterion == "gini":
        assert_allclose(model.oob_decision_function_, means.squeeze())
        hits = model.oob_decision_function_.argmax(1) == y
        assert model.oob_score_ == hits.reshape(len(y), -1).all(1).mean()
    else:
        assert_allclose(model.oob_prediction_, means.squeeze())
        assert model.oob_score_ == pytest.approx(r2_score(y, means.squeeze()))


def test_out_of_bag_scores_can_be_chosen_and_dropped():
    X, y = problem("squared_error")
    model = forest("squared_error", n_estimators=30, oob_score=mean_absolute_error).fit(X, y)
    assert model.oob_score_ == mean_absolute_error(y, model.oob_prediction_)
    model.set_params(oob_score=False).fit(X, y)
    assert not hasattr(model, "oob_score_") and not hasattr(model, "oob_prediction_")


def test_rows_that_every_tree_drew_are_left_out_of_the_score():
    with pytest.warns(UserWarning, match="OOB"):
        model = forest("gini", n_estimators=1, oob_score=True).fit(X, Y)
    unseen = np.setdiff1d(np.arange(len(Y)), model.estimators_samples_[0])
    assert model.oob_score_ == accuracy_score(Y[unseen], model.predict(X[unseen]))


@both_kinds
def test_it_predicts_as_well_as_scikit_learns(criterion):
    X, y = problem(criterion, 1500)
    ours, theirs = (
        forest(criterion, library, n_estimators=40, oob_score=True).fit(X[:700], y[:700])
        for library in (briskfit, ensemble)
    )
    assert ours.score(X[700:], y[700:]) == pytest.approx(theirs.score(X[700:], y[700:]), abs=0.03)
    assert ours.oob_score_ == pytest.approx(theirs.oob_score_, abs=0.04)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.03)


@both_kinds
def test_a_warm_start_ends_where_one_fit_does(criterion):
    model = forest(criterion, n_estimators=5, warm_start=True).fit(X, Y)
    first = model[0]
    model.set_params(n_estimators=30, oob_score=True).fit(X, Y)
    expected = outcome(forest(criterion, n_estimators=30, oob_score=True).fit(X, Y), X)
    assert model[0] is first
    assert_same(outcome(model, X), expected)
    with pytest.warns(UserWarning, match="without increasing"):
        assert_same(outcome(model.fit(X, Y), X), expected)
    with pytest.raises(ValueError, match="n_estimators=3"):
        model.set_params(n_estimators=3).fit(X, Y)


@pytest.mark.parametrize(
    ("criterion", "rows", "y"),
    [("gini", X[:, :2], Y), ("gini", X, Y + 1), ("squared_error", X, np.c_[Y, Y])],
    ids=["features", "classes", "outputs"],
)
def test_a_warm_start_refuses_another_task(criterion, rows, y):
    model = forest(criterion, n_estimators=2, warm_start=True).fit(X, Y)
    with pytest.raises(ValueError, match="warm_start"):
        model.set_params(n_estimators=4).fit(rows, y)
    assert len(model) == 2


def test_a_warm_start_takes_the_same_classes_in_another_type():
    model = forest("gini", n_estimators=2, warm_start=True).fit(X, Y)
    assert len(model.set_params(n_estimators=4).fit(X, Y.astype(np.int8))) == 4


@pytest.mark.parametrize(
    ("max_samples", "weight", "draws"),
    [(None, 3, 200), (7, 3, 7), (500, 1, 500), (0.25, 1, 50), (0.25, 3, 150), (1.5, 1, 300)],
)
def test_the_number_of_draws(max_samples, weight, draws):
    model = forest("gini", n_estimators=2, max_samples=max_samples).fit(X, Y, np.full(200, weight))
    assert [len(drawn) for drawn in model.estimators_samples_] == [draws] * 2
    assert model[0].tree_.weighted_n_node_samples[0] == draws


def test_rows_are_drawn_in_proportion_to_their_weights():
    weights = np.arange(200.0) % 4
    model = forest("gini", max_depth=1).fit(X, Y, weights)
    weights[:] = 1  # The forest must not depend on the caller's array.
    shares = np.bincount(np.concatenate(model.estimators_samples_) % 4) / 20_000
    assert shares[0] == 0
    assert_allclose(shares, np.arange(4) / 6, atol=0.015)


def test_balanced_classes_weigh_the_same():
    def root_shares(rule):
        model = forest("gini", max_depth=1, class_weight=rule).fit(X, Y)
        return np.array([member.tree_.value[0, 0] for member in model])

    assert_allclose(root_shares("balanced").mean(axis=0), 0.25, atol=0.015)
    for shares in root_shares("balanced_subsample"):
        assert_allclose(shares[shares > 0], 1 / np.count_nonzero(shares))


def test_balancing_passes_over_a_class_without_weight():
    model = forest("gini", n_estimators=1, bootstrap=False, class_weight="balanced")
    assert_allclose(model.fit(X, Y, Y > 0)[0].tree_.value[0, 0], [0, 1 / 3, 1 / 3, 1 / 3])


@pytest.mark.parametrize(
    "params",
    [
        {"bootstrap": False, "oob_score": True},
        {"bootstrap": False, "max_samples": 0.5},
        {"max_samples": 10**30},
        {"max_samples": 1e308},
    ],
    ids=str,
)
def test_impossible_sampling_is_refused(params):
    with pytest.raises(ValueError, match=list(params)[-1]):
        forest("gini", **params).fit(X, Y)


def test_a_tiny_share_of_the_weight_warns():
    with pytest.warns(UserWarning, match="only 1 samples"):
        forest("gini", n_estimators=1, max_samples=0.5).fit(X, Y, np.full(200, 1 / 200))


def test_a_progress_bar_counts_the_trees(capsys):
    forest("gini", n_estimators=9, verbose=1, n_jobs=2).fit(X, Y)
    assert "9/9" in capsys.readouterr().err
