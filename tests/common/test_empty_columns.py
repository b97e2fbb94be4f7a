"""Sparse matrices whose columns are mostly empty give the fit of the other columns."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster

from briskfit import KMeans, LinearRegression


def hashed(dtype=np.float64):
    """The matrix, its used columns as an array, and where those stand."""
    rng = np.random.default_rng(0)
    narrow = (rng.random((200, 40)) * (rng.random((200, 40)) < 0.3)).astype(dtype)
    places, X = np.sort(rng.choice(5000, 40, replace=False)), np.zeros((200, 5000), dtype)
    X[:, places] = narrow
    return sp.csr_array(X), narrow, places


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_kmeans(metric, dtype):
    X, narrow, places = hashed(dtype)
    model, expected = (KMeans(5, metric=metric, tol=0, random_state=0).fit(A) for A in (X, narrow))
    assert_array_equal(model.labels_, expected.labels_)
    assert_array_equal(model.predict(X), expected.labels_)
    assert_allclose(
        model.cluster_centers_[:, places], expected.cluster_centers_, 0, 1e-6, strict=True
    )
    assert not np.delete(model.cluster_centers_, places, axis=1).any()


@pytest.mark.parametrize("tol", [0, 30])
def test_a_kmeans_start_with_values_in_empty_columns(tol):
    X, _, _ = hashed()
    start = X[:5].toarray()
    start[1, :20] += 0.2
    model, expected = (cls(5, init=start, tol=tol).fit(X) for cls in (KMeans, cluster.KMeans))
    assert model.n_iter_ == expected.n_iter_
    assert_allclose(model.cluster_centers_, expected.cluster_centers_, 0, 1e-12)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_linear_regression(fit_intercept):
    X, narrow, places = hashed()
    y = np.random.default_rng(1).normal(size=(200, 2))
    model, expected = (
        LinearRegression(fit_intercept=fit_intercept, tol=1e-13).fit(A, y) for A in (X, narrow)
    )
    assert_allclose(model.coef_[:, places], expected.coef_, 0, 1e-10)
    assert_allclose(model.predict(X), expected.predict(narrow), 0, 1e-10)
    assert not np.delete(model.coef_, places, axis=1).any()


def test_empty_columns_do_not_cut_a_slow_iteration_short():
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(rng.normal(size=(rows, 60)))[0] for rows in (400, 60))
    narrow, y = left * np.logspace(0, -4, 60) @ right, rng.normal(size=400)
    X = sp.hstack([sp.csr_array(narrow), sp.csr_array((400, 2**16))], format="csr")
    model = LinearRegression(tol=1e-10).fit(X, y)
    assert_allclose(model.predict(X), LinearRegression().fit(narrow, y).predict(narrow), 0, 5e-5)
