"""Every estimator, for the tests that hold for all of them. Add new ones to `ESTIMATORS`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import briskfit

# No epoch improves the loss by this much, so training ends after a few, without a warning.
BRIEF_TRAINING = {"hidden_layer_sizes": (8,), "tol": 1e9, "n_iter_no_change": 2, "random_state": 0}
# Each class, with parameters that give a rich model on `sample()`.
ESTIMATORS = {
    briskfit.KMeans: {"random_state": 0},
    briskfit.DBSCAN: {"eps": 2.0},
    briskfit.NearestNeighbors: {"radius": 2.0},
    briskfit.KNeighborsClassifier: {},
    briskfit.KNeighborsRegressor: {"weights": "distance"},
    briskfit.SVC: {},
    briskfit.NuSVC: {},
    briskfit.SVR: {},
    briskfit.NuSVR: {},
    briskfit.OneClassSVM: {},
    briskfit.LinearRegression: {},
    briskfit.DecisionTreeClassifier: {"random_state": 0},
    briskfit.DecisionTreeRegressor: {"random_state": 0},
    briskfit.RandomForestClassifier: {"n_estimators": 4, "random_state": 0},
    briskfit.RandomForestRegressor: {"n_estimators": 4, "random_state": 0},
    briskfit.MLPClassifier: BRIEF_TRAINING,
    briskfit.MLPRegressor: BRIEF_TRAINING,
}
QUERIES = ("predict", "predict_proba", "decision_function", "transform", "kneighbors", "apply")

every_estimator = pytest.mark.parametrize("cls", ESTIMATORS, ids=lambda cls: cls.__name__)


def make(cls, **params):
    return cls(**{**ESTIMATORS[cls], **params})


def sample(rows=90, columns=3):
    """Small whole numbers, and a target that serves as three classes or as a quantity."""
    X = np.random.default_rng(0).integers(0, 7, (rows, columns)).astype(np.float64)
    y = np.arange(rows) % 3
    X[:, 0] += 4 * y
    return X, y


def queries(model):
    return [getattr(model, name) for name in QUERIES if hasattr(model, name)]


def answers(model, X):
    """What each of the model's query methods returns for X."""
    return {query.__name__: query(X) for query in queries(model)}


def fitted_attributes(model):
    return {
        name: value
        for name, value in vars(model).items()
        if name.endswith("_") and not name.startswith("_")
    }


def outcome(model, X):
    return fitted_attributes(model) | answers(model, X)


def parts(value, name=""):
    """The arrays and numbers within trees, estimators, lists and dictionaries, with their names."""
    if isinstance(value, briskfit.Tree):
        value = vars(value)
    elif hasattr(value, "fit"):
        value = fitted_attributes(value)
    elif isinstance(value, list):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for key, part in value.items():
            yield from parts(part, f"{name}/{key}")
    else:
        yield name, value


def assert_same(found, expected):
    """Compares two dictionaries of results exactly."""
    found, expected = dict(parts(found)), dict(parts(expected))
    assert found.keys() == expected.keys()
    for name in expected:
        assert_array_equal(found[name], expected[name], err_msg=name)
