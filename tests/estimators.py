"""Every estimator, for the tests that hold for all of them. Add new ones to `ESTIMATORS`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import briskfit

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
}
QUERIES = ("predict", "predict_proba", "decision_function", "transform", "kneighbors")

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


def assert_same(found, expected):
    """Compares two dictionaries of results exactly."""
    assert found.keys() == expected.keys()
    for name in expected:
        assert_array_equal(found[name], expected[name], err_msg=name)
