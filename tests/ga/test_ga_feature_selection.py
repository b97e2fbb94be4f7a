"""GAFeatureSelector, and scikit-learn's conformance checks for it and GASearchCV."""

import itertools
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import FitFailedWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from briskfit import SVC, SVR, GAFeatureSelector, GASearchCV
from ga_cases import breast_cancer, labelled

X, y = labelled()
TINY = {"cv": 2, "population_size": 2, "max_generations": 0, "random_state": 0}


class NeedsTwoColumns(SVC):
    def fit(self, X, y):
        if X.shape[1] < 2:
            raise ValueError("too few columns")
        return super().fit(X, y)


def selector(estimator=None, **options):
    small = {"cv": 3, "population_size": 8, "max_generations": 6, "random_state": 0}
    return GAFeatureSelector(estimator or SVC(), **small | options)


def test_the_best_subset_of_breast_cancer(data_folder):
    model = GAFeatureSelector(SVC(), cv=StratifiedKFold(3), random_state=0)
    model.fit(*breast_cancer(data_folder))
    assert (round(model.best_score_, 4), round(model.baseline_score_, 4)) == (0.9722, 0.9634)


@pytest.mark.parametrize("max_features", [None, 1, 2, 9])
def test_each_allowed_subset_is_scored_once_as_by_cross_validation(max_features):
    model = selector(max_features=max_features).fit(X, y)
    masks, means = model.cv_results_["support"], model.cv_results_["mean_test_score"]
    every = itertools.product([False, True], repeat=4)
    assert sorted(map(tuple, masks)) == [m for m in every if 0 < sum(m) <= (max_features or 4)]
    assert_allclose(means, [cross_val_score(SVC(), X[:, mask], y, cv=3).mean() for mask in masks])
    assert model.best_score_ == pytest.approx(means.max())
    assert model.baseline_score_ == pytest.approx(cross_val_score(SVC(), X, y, cv=3).mean())
    assert_array_equal(model.transform(X), X[:, model.support_])
    assert model.n_features_ == model.support_.sum()


@pytest.mark.parametrize("scale", [1, 1e-9])
def test_the_informative_columns_are_found_at_any_scale(scale):
    table = np.random.default_rng(1).normal(size=(40, 8))
    options = {"scoring": "neg_mean_squared_error", "max_features": 2, "cv": 2}
    model = selector(LinearRegression(), **options).fit(table, scale * (table[:, 1] + table[:, 6]))
    assert list(model.get_support(indices=True)) == [1, 6]


@pytest.mark.parametrize("score", [-1, 0, 1])
def test_the_fewest_columns_win_a_tie(score):
    assert selector(scoring=lambda *_: score).fit(X, y).n_features_ == 1


def test_names_pipelines_and_pickling():
    frame = pd.DataFrame(X, columns=list("abcd"))
    pipeline = make_pipeline(selector(max_features=2), SVC()).set_output(transform="pandas")
    loaded = pickle.loads(pickle.dumps(pipeline.fit(frame, y)))
    assert list(loaded[0].get_feature_names_out()) == ["a", "c"]
    assert list(loaded[1].feature_names_in_) == ["a", "c"]
    assert_array_equal(loaded.predict(frame), pipeline.predict(frame))


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize("nested", [False, True])
def test_missing_values_reach_a_pipeline_that_imputes(form, nested):
    gappy, inner = np.where(np.eye(*X.shape), np.nan, X), make_pipeline(SimpleImputer(), SVC())
    if nested:
        inner = GASearchCV(inner, {"svc__C": (1, 2)}, **TINY)
    model = selector(inner, **TINY).fit(form(gappy), y)
    assert model.baseline_score_ == pytest.approx(cross_val_score(inner, gappy, y, cv=2).mean())
    assert_array_equal(model.transform(form(gappy)), gappy[:, model.support_])


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize("inner", [SVC(), make_pipeline(StandardScaler(), SVC())])
def test_missing_values_are_refused_if_nothing_imputes(form, inner):
    gappy = np.where(np.eye(*X.shape), np.nan, X)
    with pytest.raises(ValueError, match="contains NaN"):
        selector(inner, error_score="raise", **TINY).fit(form(gappy), y)


def test_sparse_input_and_workers_do_not_change_the_result():
    expected = selector(max_evaluations=10).fit(X, y).cv_results_
    with joblib.parallel_config("threading"):
        found = selector(max_evaluations=10, n_jobs=2).fit(sp.coo_array(X), y).cv_results_
    assert len(found["support"]) == 10
    for name in expected:
        assert_array_equal(found[name], expected[name])


def test_groups_and_weights():
    groups, weights = np.arange(60) // 7, {"sample_weight": np.arange(60) % 5}
    model = selector(SVR(), cv=GroupKFold(3), max_generations=0).fit(X, y, groups=groups, **weights)
    scores = cross_val_score(SVR(), X, y, cv=GroupKFold(3), groups=groups, params=weights)
    assert model.baseline_score_ == pytest.approx(scores.mean())


def test_a_failing_subset_gets_error_score():
    with pytest.warns(FitFailedWarning):
        results = selector(NeedsTwoColumns()).fit(X, y).cv_results_
    assert_array_equal(np.isnan(results["mean_test_score"]), results["support"].sum(axis=1) == 1)
    with pytest.raises(ValueError, match="too few"):
        selector(NeedsTwoColumns(), error_score="raise").fit(X, y)


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ({"max_features": 0}, "max_features"),
        ({"cv": []}, "cv"),
        ({"scoring": lambda *_: np.nan}, "NaN"),
        ({"crossover": "sbx"}, "bits"),
    ],
)
def test_bad_input(options, word):
    with pytest.raises(ValueError, match=word):
        selector(**options).fit(X, y)


# check_cv warns so on its way to refusing an infinite y.
@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
@parametrize_with_checks(
    [
        GAFeatureSelector(SVC(), error_score="raise", **TINY),
        GASearchCV(SVC(), {"C": (1, 2)}, error_score="raise", **TINY),
        GASearchCV(SVR(), {"C": (1, 2)}, error_score="raise", **TINY),
    ]
)
def test_conformance(estimator, check):
    check(estimator)
