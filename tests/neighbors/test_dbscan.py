"""DBSCAN and k_distances against their twins and against scikit-learn."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import cluster, neighbors
from sklearn.datasets import make_blobs

from briskfit import DBSCAN, k_distances, reference
from neighbor_cases import (
    METRICS,
    THREADS,
    largest_gap,
    on,
    on_every_route,
    places,
    rows_and_queries,
    sparse_rows,
    telling_radius,
)

WEIGHTS = st.sampled_from([None, [0, 1, 2, 3], [-1, 0.5, 2], [0.1, 0.2, 0.7]])
BLOBS = make_blobs(200, n_features=4, centers=5, center_box=(-6, 6), random_state=0)[0]


def assert_same_clusters(model, expected):
    assert_array_equal(model.labels_, expected.labels_, strict=True)
    assert_array_equal(model.core_sample_indices_, expected.core_sample_indices_, strict=True)


def assert_matches_twin(X, queries, min_samples, weights, metric):
    n = X.shape[0]
    eps = telling_radius(k_distances(X, min(min_samples, n), **metric), metric.get("p", 2))
    if weights is not None:
        weights = np.resize(weights[::-1], n)
    twin = reference.DBSCAN(eps, min_samples=min_samples, **metric).fit(X, sample_weight=weights)
    predicted = twin.predict(queries)
    for n_jobs in THREADS:
        model = DBSCAN(**twin.get_params()).set_params(n_jobs=n_jobs).fit(X, sample_weight=weights)
        assert_same_clusters(model, twin)
        assert_array_equal(model.predict(queries), predicted)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(queries), predicted)


@on_every_route
@given(rows_and_queries(), st.sampled_from([4, 1, 2, 40]), WEIGHTS, st.sampled_from(METRICS))
def test_matches_twin(isa, route, case, min_samples, weights, metric):
    with on(route):
        assert_matches_twin(*case, min_samples, weights, metric)


@settings(max_examples=12)
@given(st.integers(0, 999), st.sampled_from([4, 1]), WEIGHTS, st.sampled_from(METRICS))
def test_sparse_rows_match_twin(isa, seed, min_samples, weights, metric):
    X = sp.csr_array(sparse_rows(np.random.default_rng(seed), 70))
    assert_matches_twin(X[:50], X[40:], min_samples, weights, metric)


@pytest.mark.parametrize(("columns", "eps"), [(2, 0.25), (6, 1.6), (30, 6.2)])
def test_many_rows_match_scikit_learn_on_every_route(isa, columns, eps):
    X = make_blobs(4500, n_features=columns, centers=12, random_state=0)[0]
    expected = cluster.DBSCAN(eps, min_samples=8).fit(X)
    assert expected.labels_.max() > 3
    assert 0 < np.sum(expected.labels_ < 0) < len(X) - len(expected.core_sample_indices_)
    for route in ("free", "tree", "int16", "float"):
        for n_jobs in THREADS:
            with on(route):
                model = DBSCAN(eps, min_samples=8, n_jobs=n_jobs).fit(X)
                assert_same_clusters(model, expected)
        assert_array_equal(model.predict(X), expected.labels_)


@pytest.mark.parametrize(
    ("eps", "options"),
    [
        (1.2, {}),
        (2.0, {"metric": "cityblock"}),
        (0.9, {"metric": "chebyshev"}),
        (1.0, {"metric": "minkowski", "p": 3}),
        (1.0, {"metric": "minkowski", "metric_params": {"p": 3}}),
        (1.5, {"metric": "minkowski", "p": 2, "metric_params": {"w": np.arange(1.0, 5)}}),
        (1.4, {"metric": "sqeuclidean"}),
        (0.01, {"metric": "cosine"}),
        (0.005, {"metric": "correlation"}),
        (0.6, {"metric": "canberra"}),
        (0.08, {"metric": "braycurtis"}),
        (1.2, {"metric": "nan_euclidean"}),
        (1.0, {"metric": "seuclidean", "metric_params": {"V": np.arange(1.0, 5)}}),
        (1.2, {"metric": "mahalanobis", "metric_params": {"VI": np.eye(4)}}),
        (2.0, {"metric": largest_gap, "metric_params": {"scale": 2}}),
    ],
)
def test_metrics_match_scikit_learn(eps, options):
    weights = np.resize([1, 2, -0.5, 1], len(BLOBS))
    expected = cluster.DBSCAN(eps, **options).fit(BLOBS, sample_weight=weights)
    model = DBSCAN(eps, **options).fit(BLOBS, sample_weight=weights)
    assert expected.labels_.max() > 0
    assert_same_clusters(model, expected)
    assert_array_equal(model.components_, expected.components_, strict=True)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(BLOBS), expected.labels_)


@pytest.mark.parametrize(("metric", "eps"), [("euclidean", 2.1), ("l1", 3.5), ("cosine", 0.45)])
@pytest.mark.parametrize("kind", [sp.csr_matrix, sp.csc_array])
def test_sparse_rows_match_scikit_learn(metric, eps, kind):
    X = kind(sparse_rows(np.random.default_rng(0), 300))
    expected = cluster.DBSCAN(eps, min_samples=3, metric=metric).fit(X)
    model = DBSCAN(eps, min_samples=3, metric=metric).fit(X)
    assert_same_clusters(model, expected)
    assert_array_equal(model.components_.toarray(), expected.components_.toarray())
    assert_array_equal(model.predict(X.toarray()), expected.labels_)


@pytest.mark.parametrize("Model", [DBSCAN, reference.DBSCAN])
def test_spheres_match_scikit_learn(Model):
    X = places(np.random.default_rng(0), 300)
    options = {"eps": 40 / 6371.0088, "metric": "haversine"}
    expected = cluster.DBSCAN(**options).fit(np.radians(X))
    assert_same_clusters(Model(**options).fit(np.radians(X)), expected)
    model = Model(40, metric="great_circle_km").fit(X)
    assert_same_clusters(model, expected)
    assert_array_equal(model.predict(X), expected.labels_)


@pytest.mark.parametrize("Model", [DBSCAN, reference.DBSCAN])
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("symmetric", [True, False])
def test_precomputed_matches_scikit_learn(Model, sparse, symmetric):
    D = cdist(BLOBS, BLOBS)
    if not symmetric:
        D *= np.random.default_rng(0).uniform(0.6, 1.6, D.shape)
    if sparse:
        D = sp.csr_matrix(D * (D < 2))
    before = D.copy()
    model = Model(1.2, metric="precomputed").fit(D)
    assert (before != D).sum() == 0
    assert before.size == D.size
    assert_same_clusters(model, cluster.DBSCAN(1.2, metric="precomputed").fit(before))
    if symmetric:
        assert_array_equal(model.predict(D[::3]), model.labels_[::3])


def test_neighbourhoods_too_large_to_keep():
    X = np.random.default_rng(0).random((6000, 1)) + 10 * (np.arange(6000)[:, None] % 2)
    labels = DBSCAN(0.99, metric="precomputed").fit_predict(abs(np.float32(X) - np.float32(X).T))
    assert_array_equal(labels, np.arange(6000) % 2)


@pytest.mark.parametrize(
    ("name", "step", "eps"),
    [
        ("cities", 4, 0.3),
        ("letter", 2, 3),
        ("shuttle", 6, 4),
        ("sonar", 1, 1),
        ("spam", 1, 10),
        ("fashion_test", 4, 1100),
    ],
)
def test_real_data_gives_scikit_learns_labels(data_folder, name, step, eps):
    X = np.load(data_folder / f"{name}.npz")["X"][::step].astype(np.float64)
    expected = cluster.DBSCAN(eps).fit(X)
    assert expected.labels_.max() > 0
    assert_same_clusters(DBSCAN(eps).fit(X), expected)


def test_cities_within_25_km(data_folder):
    X = np.load(data_folder / "cities.npz")["X"]
    model = DBSCAN(25, min_samples=10, metric="great_circle_km").fit(X)
    assert model.labels_.max() + 1 == 958
    counts = dict(zip(*np.unique(model.point_kind_, return_counts=True), strict=True))
    assert counts == {"core": 177055, "border": 14260, "noise": 43593}
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("metric", [*METRICS, {"metric": "canberra"}], ids=str)
@pytest.mark.parametrize("min_samples", [1, 5])
def test_k_distances_match_twin_and_scikit_learn(metric, min_samples):
    distances = neighbors.NearestNeighbors(**metric).fit(BLOBS).kneighbors(BLOBS, min_samples)[0]
    curve = k_distances(BLOBS, min_samples, **metric)
    assert_allclose(curve, np.sort(distances[:, -1]), atol=1e-12)
    assert_allclose(curve, reference.k_distances(BLOBS, min_samples, **metric), rtol=1e-12)


@pytest.mark.parametrize(
    ("X", "metric"),
    [
        *[(BLOBS[:60], metric) for metric in METRICS],
        *[(sp.csr_array(sparse_rows(np.random.default_rng(0), 60)), metric) for metric in METRICS],
        (BLOBS[:60] * 1e70, {"metric": "minkowski", "p": 3}),
        (places(np.random.default_rng(0), 60), {"metric": "great_circle_km"}),
        (np.radians(places(np.random.default_rng(0), 60)), {"metric": "haversine"}),
        (cdist(BLOBS[:60], BLOBS[:60]), {"metric": "precomputed"}),
    ],
)
def test_a_row_is_core_from_its_k_distance_on(X, metric):
    curve = k_distances(X, 4, **metric)
    for eps in np.unique(curve[curve > 0]):
        at, below = (
            len(DBSCAN(radius, min_samples=4, **metric).fit(X).core_sample_indices_)
            for radius in (eps, eps * (1 - 1e-9))
        )
        assert at >= np.sum(curve <= eps) > below


def test_k_distances_are_not_raised_without_need():
    assert_array_equal(k_distances([[0, 0], [3, 4], [3, 5]], 2), [1, 1, 5])
