"""scikit-learn as a second oracle, and as a user of our trees.

Leaves are kept large, since in small nodes several columns give the same split, and the two
libraries choose among those differently.
"""

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.model_selection import cross_val_score
from tree_cases import CLASS_CRITERIA, assert_same_tree, every_criterion, forest, problem, tree

import briskfit

WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, 400)


def both(criterion, X, y, weights=WEIGHTS, **params):
    params = {"min_samples_leaf": 12} | params
    return [
        tree(criterion, library, **params).fit(X, y, weights)
        for library in (briskfit, sklearn.tree)
    ]


@every_criterion
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"max_depth": 3},
        {"min_samples_split": 0.2},
        {"min_samples_leaf": 0.06},
        {"min_weight_fraction_leaf": 0.1},
        {"min_impurity_decrease": 0.01},
        {"ccp_alpha": 0.012},
    ],
    ids=str,
)
@pytest.mark.parametrize("data", [{}, {"outputs": 2}, {"missing": 0.15}, {"zeros": 0.5}], ids=str)
def test_the_tree_is_scikit_learns(criterion, params, data):
    X, y = problem(criterion, 400, **data)
    fresh, _ = problem(criterion, 100, seed=1, **data)
    if "zeros" in data:
        X, fresh = sp.csr_array(X), sp.csr_array(fresh)
    ours, theirs = both(criterion, X, y, **params)
    assert_same_tree(ours.tree_, theirs.tree_)
    assert_array_equal(ours.tree_.compute_node_depths(), theirs.tree_.compute_node_depths())
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-12)
    assert_array_equal(ours.apply(fresh), theirs.apply(fresh))
    assert_array_equal(ours.tree_.apply(fresh), theirs.apply(fresh))
    assert_array_equal(ours.decision_path(fresh).toarray(), theirs.decision_path(fresh).toarray())
    assert_allclose(ours.predict(fresh), theirs.predict(fresh))
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())
    if criterion in CLASS_CRITERIA:
        assert_allclose(
            np.hstack(ours.predict_proba(fresh)), np.hstack(theirs.predict_proba(fresh))
        )


@every_criterion
@pytest.mark.parametrize("leaves", [2, 5, 11])
def test_best_first_growth_finds_the_same_leaves(criterion, leaves):
    X, y = problem(criterion, 400)
    ours, theirs = both(criterion, X, y, max_leaf_nodes=leaves)
    assert ours.get_n_leaves() == leaves
    assert_allclose(ours.tree_.value[ours.apply(X)], theirs.tree_.value[theirs.apply(X)])


@every_criterion
def test_the_pruning_path_is_scikit_learns_and_its_alphas_cut(criterion):
    X, y = problem(criterion, 400)
    path, expected = (m.cost_complexity_pruning_path(X, y, WEIGHTS) for m in both(criterion, X, y))
    assert_allclose(path.ccp_alphas, expected.ccp_alphas, atol=1e-12)
    assert_allclose(path.impurities, expected.impurities)
    for alpha, impurity in zip(path.ccp_alphas, path.impurities, strict=True):
        cut = tree(criterion, min_samples_leaf=12, ccp_alpha=alpha).fit(X, y, WEIGHTS).tree_
        risks = cut.impurity * cut.weighted_n_node_samples / WEIGHTS.sum()
        assert risks[cut.children_left < 0].sum() == pytest.approx(impurity)
    assert cut.node_count == 1


@pytest.mark.parametrize(
    ("outputs", "rule"),
    [(1, "balanced"), (2, "balanced"), (1, {0: 3, 2: 0.5}), (2, [{0: 3}, {1: 0.2}])],
    ids=str,
)
def test_class_weights_combine_with_sample_weights(outputs, rule):
    X, y = problem("gini", 400, outputs=outputs)
    ours, theirs = both("gini", X, y, class_weight=rule)
    assert_same_tree(ours.tree_, theirs.tree_)
    params = {"n_estimators": 1, "bootstrap": False, "max_features": None, "max_depth": 2}
    ours, theirs = (
        forest("gini", library, class_weight=rule, **params).fit(X, y, WEIGHTS)
        for library in (briskfit, ensemble)
    )
    assert_same_tree(ours[0].tree_, theirs[0].tree_)


@pytest.mark.parametrize(
    ("alias", "criterion"), [("log_loss", "entropy"), ("friedman_mse", "squared_error")]
)
def test_other_names_of_criteria(alias, criterion):
    X, y = problem(criterion)
    renamed = tree(criterion).set_params(criterion=alias)
    assert_same_tree(renamed.fit(X, y).tree_, tree(criterion).fit(X, y).tree_)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize("outputs", [1, 2])
def test_scikit_learn_draws_our_tree_as_its_own(criterion, outputs):
    models = both(criterion, *problem(criterion, 400, outputs=outputs), max_depth=3)
    options = {"filled": True, "node_ids": True, "feature_names": list("abcd")}
    ours, theirs = (sklearn.tree.export_graphviz(model, **options) for model in models)
    assert ours == theirs


@pytest.mark.parametrize(
    ("criterion", "wrap"),
    [
        ("gini", lambda m: ensemble.AdaBoostClassifier(m, n_estimators=30, random_state=0)),
        ("gini", lambda m: ensemble.BaggingClassifier(m, random_state=0)),
        ("gini", lambda m: ensemble.VotingClassifier([("a", m), ("b", m)], voting="soft")),
        ("squared_error", lambda m: ensemble.BaggingRegressor(m, max_features=3, random_state=0)),
        ("squared_error", lambda m: ensemble.VotingRegressor([("a", m), ("b", m)])),
        ("squared_error", lambda m: ensemble.AdaBoostRegressor(m, n_estimators=5, random_state=0)),
    ],
)
def test_ensembles_accept_our_models(criterion, wrap):
    X, y = problem(criterion, 400)
    ours, theirs = (
        wrap(tree(criterion, library, max_depth=2, min_samples_leaf=30)).fit(X, y).predict(X)
        for library in (briskfit, sklearn.tree)
    )
    assert_allclose(ours, theirs)
    ours, theirs = (
        wrap(forest(criterion, library, n_estimators=4, max_depth=4)).fit(X, y).score(X, y)
        for library in (briskfit, ensemble)
    )
    assert ours == pytest.approx(theirs, abs=0.1)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize(
    "make", [tree, lambda c, **p: forest(c, n_estimators=5, **p)], ids=["tree", "forest"]
)
def test_a_genetic_search_reports_the_cross_validated_score(criterion, make):
    X, y = problem(criterion, missing=0.05)
    space = {"max_depth": [1, 2, 4, 8], "min_samples_leaf": [1, 5, 20]}
    search = briskfit.GASearchCV(
        make(criterion), space, cv=3, population_size=6, max_generations=3, random_state=0
    ).fit(X, y)
    best = make(criterion, **search.best_params_)
    assert search.best_score_ == pytest.approx(cross_val_score(best, X, y, cv=3).mean())
    assert_array_equal(search.predict(X), best.fit(X, y).predict(X))
