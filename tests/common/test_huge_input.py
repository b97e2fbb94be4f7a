"""Inputs of more than 2**31 values, whose offsets overflow 32 bits. Run with `-m huge`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import briskfit
from estimators import ESTIMATORS, answers, make, sample

pytestmark = pytest.mark.huge

TAIL, Y = sample(90, 1024)
FILLER_ROWS = 2**21
PARAMS = {
    briskfit.KMeans: {"n_clusters": 3, "init": TAIL[:3], "max_iter": 3, "tol": 0},
    briskfit.LinearRegression: {},
    briskfit.DecisionTreeRegressor: {"max_depth": 1},
    briskfit.RandomForestClassifier: {"n_estimators": 1, "bootstrap": False, "max_depth": 2},
    briskfit.MLPRegressor: {"solver": "lbfgs", "max_iter": 2, "tol": 0},
}


@pytest.fixture(scope="module")
def huge():
    """Zeros, which take no memory until they are written, and then the rows that matter."""
    X = np.zeros((FILLER_ROWS + len(TAIL), TAIL.shape[1]), np.float32)
    X[FILLER_ROWS:] = TAIL
    return X


def assert_same_answers(found, expected):
    assert found.keys() == expected.keys()
    for name, values in found.items():
        values = values[0] if name == "kneighbors" else values
        wanted = expected[name][0] if name == "kneighbors" else expected[name]
        assert_allclose(values[-len(TAIL) :], wanted, rtol=1e-3, atol=1e-3, err_msg=name)


@pytest.mark.parametrize("cls", ESTIMATORS, ids=lambda cls: cls.__name__)
def test_queries_reach_the_last_rows(cls, huge):
    model = make(cls, **({"eps": 89} if cls is briskfit.DBSCAN else {})).fit(TAIL, Y)
    assert_same_answers(answers(model, huge), answers(model, huge[FILLER_ROWS:]))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("cls", [*PARAMS, briskfit.SVC], ids=lambda cls: cls.__name__)
def test_fits_learn_from_the_last_rows(cls, huge):
    # The zeros together weigh as much as one row. An SVM would keep them all, so it gets none.
    share, params = (0, {"gamma": 1e-4}) if cls is briskfit.SVC else (1, PARAMS[cls])
    weights = np.r_[np.full(FILLER_ROWS, share / FILLER_ROWS), np.ones(len(TAIL))]
    found = make(cls, **params).fit(huge, np.r_[np.zeros(FILLER_ROWS, int), Y], weights)
    small = huge[FILLER_ROWS - 1 :], np.r_[0, Y], np.r_[share, np.ones(len(TAIL))]
    assert_same_answers(answers(found, TAIL), answers(make(cls, **params).fit(*small), TAIL))
