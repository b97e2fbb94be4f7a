"""DBSCAN on inputs whose answers are known, and on invalid ones."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from briskfit import DBSCAN, k_distances, reference
from neighbor_cases import THREADS, column, on, on_every_route

DATE_LINE = np.radians([[0, 179.99], [0, -179.99], [0, 0]])
FAR_PAIRS = column([b + half for b in (0, 2**31, 2**32, 2**40) for half in (0, 0.5)])
OFFSET = 1e9 + np.pad(column([0, 1, 10, 11]), [(0, 0), (0, 19)])
ZERO_ROWS = [[0, 0], [0, 0], [1, 0], [2, 0], [0, 3]]


@on_every_route
@pytest.mark.parametrize(
    ("X", "eps", "min_samples", "metric", "labels"),
    [
        ([[0, 0], [3, 4]], 5, 2, "euclidean", [0, 0]),
        ([[0, 0], [3, 4]], 4.999999999, 2, "euclidean", [-1, -1]),
        ([[0, 0, 0], [1, 1, 1]], 3, 2, "sqeuclidean", [0, 0]),
        (column([0, 1, 2, 3, 7, 10, 12, 13, 14]), 4, 4, "euclidean", [0] * 5 + [1] * 4),
        (DATE_LINE, 2.3 / 6371, 2, "haversine", [0, 0, -1]),
        (DATE_LINE, 2.2 / 6371, 2, "haversine", [-1, -1, -1]),
        ([[90, 0], [-90, 0]], 30000, 2, "great_circle_km", [0, 0]),
        *[(np.tile(FAR_PAIRS, m), 1, 2, "euclidean", [0, 0, 1, 1, 2, 2, 3, 3]) for m in (1, 2, 3)],
        (OFFSET, 1.5, 2, "euclidean", [0, 0, 1, 1]),
        ([[1, 2]], 0.5, 5, "euclidean", [-1]),
        (ZERO_ROWS, 0.5, 2, "cosine", [-1, -1, 0, 0, -1]),
        (ZERO_ROWS, 1, 5, "cosine", [0] * 5),
    ],
)
def test_known_labels(route, X, eps, min_samples, metric, labels):
    with on(route):
        for n_jobs in THREADS:
            model = DBSCAN(eps, min_samples=min_samples, metric=metric, n_jobs=n_jobs)
            assert_array_equal(model.fit_predict(X), labels)
    assert_array_equal(reference.DBSCAN(**model.get_params()).fit_predict(X), labels)


def test_dense_blobs_are_numbered_by_their_first_row():
    blobs = np.repeat(np.arange(12), 15000)
    X = np.random.default_rng(0).normal(0, 15, (len(blobs), 2)) - 1000 * blobs[:, None]
    assert_array_equal(DBSCAN(40, min_samples=10).fit_predict(X), blobs)


@pytest.mark.parametrize("shape", [(200000, 3), (20000, 30)])
def test_copies_of_one_row(shape):
    model = DBSCAN(0.5).fit(np.ones(shape))
    assert_array_equal(model.labels_, 0)
    assert_array_equal(model.point_kind_, "core")


@on_every_route
def test_weights(route):
    with on(route):
        labels = DBSCAN(1).fit_predict(column([0, 10, 20, 21]), sample_weight=[5, 4, 2, 3])
        assert_array_equal(labels, [0, -1, 1, 1])
        # A huge negative weight vetoes its neighbour, and leaves the others' sums alone.
        labels = DBSCAN(1).fit_predict(column([0, 1, 10, 20]), sample_weight=[9, -1e25, 4.99, 5])
        assert_array_equal(labels, [-1, -1, -1, 0])


@on_every_route
def test_fractional_weights_act_as_their_exact_sums(route):
    rng = np.random.default_rng(0)
    X, tenths = rng.normal(size=(1000, 6)), rng.integers(1, 4, 1000)
    with on(route):
        expected = DBSCAN(1.5, min_samples=20).fit(X, sample_weight=tenths)
        model = DBSCAN(1.5, min_samples=2).fit(X, sample_weight=tenths / 10)
    assert_array_equal(model.point_kind_, expected.point_kind_)


@on_every_route
def test_predict_and_point_kind(route):
    X, queries = column([0, 1, 2, 10, 11, 12, 50]), column([0.5, 2, 2.5, 6, 11.5])
    with on(route):
        model = DBSCAN(1, min_samples=3).fit(X)
        assert_array_equal(model.predict(queries), [0, 0, -1, -1, 1])
    assert_array_equal(model.point_kind_, ["border", "core", "border"] * 2 + ["noise"])
    assert_array_equal(model.set_params(eps=9).predict(queries), [0, 0, -1, -1, 1])


@on_every_route
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "canberra", "precomputed"])
def test_predict_without_core_rows(route, metric):
    X = 1 - np.eye(30)
    with on(route):
        model = DBSCAN(0.001, metric=metric).fit(X)
        assert_array_equal(model.predict(X), -1)
    assert model.components_.shape == (0, 30)


def test_a_stored_zero_is_a_distance():
    D = sp.csr_array(([0.0, 0.0], ([0, 1], [1, 0])), shape=(3, 3))
    assert_array_equal(DBSCAN(min_samples=2, metric="precomputed").fit_predict(D), [0, 0, -1])


@pytest.mark.parametrize(
    ("options", "X", "word"),
    [
        *[({"eps": eps}, [[0]], "eps") for eps in (0, -1, np.nan)],
        ({"min_samples": 0}, [[0]], "min_samples"),
        ({"metric": "nearest"}, [[0]], "metric"),
        ({"metric_params": {"w": [1]}}, [[0]], "metric_params"),
        ({"metric": "haversine"}, [[0, 0, 0]], "haversine"),
        ({"metric": "haversine"}, [[48.9, 2.4], [51.5, -0.1]], "radians.*great_circle_km"),
        ({"metric": "great_circle_km"}, [[120, 30]], "latitude"),
        ({"metric": "precomputed"}, np.ones((3, 2)), "square"),
        ({"metric": "precomputed"}, -np.eye(2), "Negative"),
        ({"metric": "canberra"}, [[np.nan]], "NaN"),
        ({}, [[1e200]], "too large"),
    ],
)
def test_bad_input(options, X, word):
    with pytest.raises(ValueError, match=word):
        DBSCAN(**options).fit(X)


@pytest.mark.parametrize("min_samples", [0, 4, 1.5])
def test_k_distances_need_a_possible_min_samples(min_samples):
    with pytest.raises((ValueError, TypeError), match="min_samples"):
        k_distances(np.eye(3), min_samples)


def test_p_given_twice_warns():
    model = DBSCAN(1.5, min_samples=2, metric="minkowski", p=2, metric_params={"p": 1})
    with pytest.warns(SyntaxWarning, match="metric_params"):
        assert_array_equal(model.fit_predict([[0, 0], [1, 1]]), [-1, -1])
