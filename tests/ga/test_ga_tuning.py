"""GASearchCV reports what GridSearchCV would for the same candidates, by every route."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, StratifiedKFold
from sklearn.model_selection import cross_val_score as plain_scores
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import briskfit
from briskfit import SVC, GASearchCV, KNeighborsClassifier, ga
from briskfit.ga import _folds
from ga_cases import breast_cancer, labelled

X, y = labelled()
RBF = {"C": ga.Real(0.1, 10, log=True), "gamma": ga.Real(1e-3, 0.1, log=True)}
VOTES = {"n_neighbors": (1, 25), "weights": ["uniform", "distance"], "p": [1, 2]}


class Probe(BaseEstimator):
    """Scores a number by its nearness to 3, and anything else as 0."""

    def __init__(self, value=0):
        self.value = value

    def fit(self, X, y=None):
        return self

    def score(self, X, y=None):
        return -abs(self.value - 3) if isinstance(self.value, int | float) else 0


def tuner(estimator, space, **options):
    small = {"cv": 3, "population_size": 4, "max_generations": 1, "random_state": 0}
    return GASearchCV(estimator, space, **small | options)


def tried(search, name):
    return [settings[name] for settings in search.cv_results_["params"]]


def assert_like_grid_search(search, X, y, atol=1e-12, **params):
    shared = ("cv", "scoring", "refit", "error_score", "return_train_score")
    grid = [{name: [v] for name, v in one.items()} for one in search.cv_results_["params"]]
    plain = GridSearchCV(search.estimator, grid, **{n: getattr(search, n) for n in shared})
    expected = plain.fit(X, y, **params).cv_results_
    assert search.cv_results_.keys() == expected.keys() | {"generation"}
    for name in expected:
        if name.startswith(("split", "mean", "std")) and not name.endswith("time"):
            assert_allclose(search.cv_results_[name], expected[name], atol=atol, err_msg=name)
    assert (search.best_index_, search.n_splits_) == (plain.best_index_, plain.n_splits_)
    assert search.best_params_ == plain.best_params_
    assert search.best_score_ == pytest.approx(plain.best_score_, abs=atol)
    assert search.multimetric_ == plain.multimetric_
    assert_array_equal(search.predict(X), plain.predict(X))


@pytest.fixture
def shared_work_only(monkeypatch):
    """A failure on a shared route would otherwise pass unseen, through the general one."""
    monkeypatch.delattr(_folds.Folds, "_cross_validate")


@pytest.mark.parametrize(
    "operators", [{}, {"selection": "roulette", "crossover": "two_point"}], ids=["reals", "bits"]
)
def test_tuning_an_svc_on_breast_cancer(data_folder, operators):
    bits = 12 if operators else None
    space = {"C": ga.Real(0.01, 100, True, bits), "gamma": ga.Real(1e-4, 1, True, bits)}
    search = GASearchCV(SVC(), space, cv=StratifiedKFold(3), random_state=0, **operators)
    search.fit(*breast_cancer(data_folder))
    assert round(search.best_score_, 4) >= 0.9707
    assert round(search.baseline_score_, 4) == 0.9634


def test_tuning_k_alone_on_breast_cancer(data_folder):
    data, cv = breast_cancer(data_folder), StratifiedKFold(3)
    search = GASearchCV(KNeighborsClassifier(), {"n_neighbors": (1, 20)}, cv=cv, random_state=0)
    assert type(search.fit(*data).best_params_["n_neighbors"]) is int
    means = [plain_scores(KNeighborsClassifier(k), *data, cv=cv).mean() for k in range(1, 21)]
    assert search.best_score_ == pytest.approx(max(means))


@pytest.mark.usefixtures("shared_work_only")
@pytest.mark.parametrize("columns", [4, 95, 96])
@pytest.mark.parametrize(
    ("estimator", "space", "scoring"),
    [
        (SVC(tol=1e-7), RBF, None),
        (SVC(class_weight={0: 2, 1: 1}), {"kernel": ["rbf", "linear"], "C": (1, 9)}, "roc_auc"),
        (briskfit.NuSVC(gamma="auto"), {"nu": (0.2, 0.8)}, "f1"),
        (briskfit.SVR(tol=1e-7), RBF, None),
        (briskfit.NuSVR(tol=1e-7), RBF, "neg_mean_absolute_error"),
    ],
    ids=["SVC", "kernels", "NuSVC", "SVR", "NuSVR"],
)
def test_shared_work_for_svms(estimator, space, scoring, columns):
    data = labelled(columns=columns)
    search = tuner(estimator, space, scoring=scoring, return_train_score=True).fit(*data)
    assert_like_grid_search(search, *data, atol=1e-5)
    baseline = plain_scores(estimator, *data, cv=3, scoring=scoring).mean()
    assert search.baseline_score_ == pytest.approx(baseline, abs=1e-5)


@pytest.mark.usefixtures("shared_work_only")
@pytest.mark.parametrize(
    "form",
    [np.float32, sp.csr_array, pd.DataFrame, lambda X: X + 1e8],
    ids=["float32", "sparse", "frame", "far"],
)
@pytest.mark.parametrize(
    ("estimator", "space"),
    [(briskfit.SVR(tol=1e-6), RBF), (briskfit.KNeighborsRegressor(), VOTES)],
    ids=["SVR", "k-NN"],
)
def test_shared_work_on_any_table_with_masks_for_folds(estimator, space, form):
    table, target = form(labelled(columns=100)[0]), pd.Series(X[:, 0], index=range(60, 0, -1))
    cv = [(np.arange(60) % 3 != fold, np.arange(60) % 3 == fold) for fold in range(2)]
    search = tuner(estimator, space, cv=cv).fit(table, target)
    assert_like_grid_search(search, table, target, atol=1e-4)


@pytest.mark.usefixtures("shared_work_only")
@pytest.mark.parametrize("scoring", [None, "neg_brier_score"])
@pytest.mark.parametrize("space", [VOTES, {**VOTES, "metric": ["cosine", "chebyshev"]}])
def test_shared_work_for_neighbours_with_ties(space, scoring):
    data = np.round(X) + 9, y
    search = tuner(KNeighborsClassifier(), space, scoring=scoring, return_train_score=True)
    assert_like_grid_search(search.set_params(max_generations=2).fit(*data), *data)


def test_many_folds_of_a_large_table_are_not_all_copied():
    table, scoring = np.zeros((600, 100)), _folds.Scoring(None, None, np.nan)
    splits = list(KFold(600).split(table))
    assert type(_folds.folds_for(SVC(), table, table[:, 0], splits, scoring)) is _folds.Folds


@pytest.mark.parametrize("estimator", [SVC(), LogisticRegression()], ids=str)
@pytest.mark.parametrize(
    ("options", "params"),
    [
        ({"scoring": ["accuracy", "roc_auc"], "refit": "roc_auc"}, {}),
        ({"scoring": {"a": "accuracy", "b": "f1"}, "refit": "b", "return_train_score": True}, {}),
        ({"scoring": lambda model, X, y: {"a": model.score(X, y), "b": 1}, "refit": "a"}, {}),
        ({"cv": GroupKFold(3)}, {"groups": np.arange(60) // 7}),
        ({}, {"sample_weight": np.arange(60) % 5}),
    ],
    ids=["list", "dict", "function", "groups", "weights"],
)
def test_scoring_and_fit_parameters(estimator, options, params):
    search = tuner(estimator, {"C": RBF["C"]}, **options).fit(X, y, **params)
    assert_like_grid_search(search, X, y, **params)


def test_a_pipeline_whose_steps_are_searched_too():
    pipeline = Pipeline([("scale", StandardScaler()), ("model", Ridge())])
    steps = [SVC(), LogisticRegression()]
    space = {"scale": [StandardScaler(), "passthrough"], "model": steps, "model__C": RBF["C"]}
    assert_like_grid_search(tuner(pipeline, space).fit(X, y), X, y)
    assert [step.C for step in steps] == [1, 1]


def test_precomputed_kernels_and_clusterers():
    search = tuner(SVC(kernel="precomputed"), {"C": RBF["C"]}).fit(X @ X.T, y)
    assert_like_grid_search(search, X @ X.T, y)
    search = tuner(briskfit.KMeans(random_state=0), {"n_clusters": (1, 6)}).fit(X)
    assert_like_grid_search(search, X, None)


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
@pytest.mark.parametrize("estimator", [SVC(), LogisticRegression()], ids=str)
@pytest.mark.parametrize("error_score", [np.nan, -1])
@pytest.mark.parametrize("scoring", [None, ["accuracy", "f1"]])
def test_a_failing_candidate_gets_error_score(estimator, error_score, scoring):
    options = {"error_score": error_score, "scoring": scoring, "refit": "f1"}
    search = tuner(estimator, {"C": [-1, 1]}, max_generations=9, **options)
    with pytest.warns(FitFailedWarning, match="3 fits failed"):
        assert_like_grid_search(search.fit(X, y), X, y)
    assert search.best_params_ == {"C": 1}
    with pytest.raises(ValueError, match="'C' parameter"):
        search.set_params(error_score="raise").fit(X, y)
    assert search.best_params_ == {"C": 1}


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
@pytest.mark.parametrize(
    ("estimator", "space", "scoring"),
    [
        (SVC(), RBF, ["accuracy", "f1"]),
        (KNeighborsClassifier(), {"n_neighbors": [3, 50]}, ["accuracy"]),
    ],
)
def test_a_failing_score_gets_error_score(estimator, space, scoring):
    search = tuner(estimator, space, scoring=scoring, refit="accuracy")
    classes = np.arange(60) % 3  # One too many for f1.
    with pytest.warns(UserWarning, match="Scoring failed"):
        assert_like_grid_search(search.fit(X, classes), X, classes)
    assert np.isnan(search.cv_results_[f"mean_test_{scoring[-1]}"]).any()


def test_a_metric_that_cannot_be_pickled():
    space = {"metric": [lambda a, b: np.abs(a - b).max()]}
    search = tuner(KNeighborsClassifier(), space, error_score="raise").fit(X[:18], y[:18])
    assert_like_grid_search(search, X[:18], y[:18])


def test_no_candidate_is_scored_twice_and_a_small_space_runs_out():
    scored = []
    search = tuner(Probe(), {"value": [4, 1, 2, 4, 3]}, max_generations=None, max_evaluations=99)
    search.set_params(scoring=lambda model, X: scored.append(model.value) or model.score(X))
    assert search.fit(X).best_params_ == {"value": 3}
    assert sorted(scored) == sorted([0, 1, 2, 3, 4] * 3)
    assert (search.best_score_, search.baseline_score_) == (0, -3)


def test_the_search_keeps_its_budget_and_closes_in(capsys):
    options = {"population_size": 10, "max_generations": None, "cv": 2, "verbose": 1}
    search = tuner(Probe(), {"value": (-100.0, 100.0)}, max_evaluations=155, **options).fit(X)
    assert len(set(tried(search, "value"))) == len(tried(search, "value")) == 155
    assert np.all(np.diff(search.cv_results_["generation"]) >= 0)
    assert search.best_score_ > -0.05
    assert "best score" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("entry", "is_valid"),
    [
        ((1, 4), lambda v: type(v) is int and 1 <= v <= 4),
        ((1, 4.0), lambda v: type(v) is float and 1 <= v <= 4),
        (range(0, 100, 10), lambda v: v % 10 == 0),
        (np.array([1, 10]), lambda v: type(v) is int and v in (1, 10)),
        ((True, False), lambda v: type(v) is bool),
        (ga.Categorical([None, {"a": 1}]), lambda v: v in (None, {"a": 1})),
        (ga.Binary(3), lambda v: v.shape == (3,)),
        (stats.loguniform(0.01, 1), lambda v: 0.01 <= v <= 1),
        (stats.randint(2, 5), lambda v: type(v) is int and 2 <= v < 5),
        (stats.Normal(mu=0, sigma=1), lambda v: type(v) is float and abs(v) < 4),
        (ga.Layers(2, ga.Integer(1, 9)), lambda v: type(v) is tuple and len(v) == 2),
    ],
)
def test_kinds_of_entry(entry, is_valid):
    values = tried(tuner(Probe(), {"value": entry}, population_size=8).fit(X), "value")
    assert len(values) > 1 and all(map(is_valid, values))


@pytest.mark.parametrize(
    ("estimator", "name", "kind"),
    [
        (DecisionTreeClassifier(), "max_depth", int),
        (DecisionTreeClassifier(max_features=1.0), "max_features", int),
        (Pipeline([("tree", DecisionTreeClassifier())]), "tree__max_depth", int),
        (SVC(), "gamma", float),
        (SVC(C=1), "C", float),
        (Probe(0.0), "value", float),
    ],
)
def test_whole_bounds_give_what_the_parameter_takes(estimator, name, kind):
    assert set(map(type, tried(tuner(estimator, {name: (1, 4)}).fit(X, y), name))) == {kind}


def test_layers_reach_each_shape_once():
    search = tuner(Probe(), {"value": ga.Layers((1, 2), (4, 5))}, population_size=50).fit(X)
    assert sorted(tried(search, "value")) == [(4,), (4, 4), (4, 5), (5,), (5, 4), (5, 5)]


@pytest.mark.parametrize("backend", [{}, {"backend": "loky"}], ids=["default", "processes"])
@pytest.mark.parametrize(
    ("estimator", "space"),
    [(SVC(), RBF), (KNeighborsClassifier(), VOTES), (Ridge(), {"alpha": (1, 99)})],
    ids=["SVC", "k-NN", "Ridge"],
)
def test_workers_do_not_change_the_result(estimator, space, backend):
    data = labelled(columns=96)
    expected = tuner(estimator, space).fit(*data).cv_results_
    with joblib.parallel_config(**backend):
        found = tuner(estimator, space, n_jobs=2).fit(*data).cv_results_
    assert found["params"] == expected["params"]
    assert_array_equal(found["mean_test_score"], expected["mean_test_score"])


def test_names_pickling_and_refit():
    frame, labels = pd.DataFrame(X, columns=list("abcd")), np.array(["no", "yes"])[y]
    search = tuner(SVC(), RBF).fit(frame, labels)
    loaded = pickle.loads(pickle.dumps(search))
    assert_array_equal(loaded.decision_function(frame), search.decision_function(frame))
    assert list(loaded.feature_names_in_) == list("abcd") and list(loaded.classes_) == ["no", "yes"]
    assert not hasattr(search.fit(X, y), "feature_names_in_")
    unfitted = clone(search).set_params(refit=False).fit(X, y)
    assert unfitted.best_params_ == search.best_params_ and not hasattr(unfitted, "predict")
    assert search.set_params(refit=lambda results: 2).fit(X, y).best_index_ == 2


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ({"space": {}}, "space"),
        ({"space": [RBF]}, "space"),
        ({"space": {"c": [1]}}, "not a parameter"),
        ({"space": {"C": []}}, "empty"),
        ({"space": {"C": 1}}, "'C'"),
        ({"space": {"C": (2, 1)}}, "bounds"),
        ({"space": {"C": [-1, -2]}}, "fits failed"),
        ({"cv": []}, "cv"),
        ({"population_size": 0}, "population_size"),
        ({"selection": "best"}, "selection"),
        ({"scoring": ["f1", "accuracy"], "refit": False}, "refit"),
        ({"scoring": lambda *_: {"a": 1}, "refit": "b"}, "refit"),
    ],
)
def test_bad_input(options, word):
    with pytest.raises((ValueError, TypeError), match=word):
        tuner(SVC(), RBF).set_params(**options).fit(X, y)
