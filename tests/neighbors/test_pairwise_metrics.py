"""Metrics that no index serves: counted ones, and batches that threads share."""

import threading

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import cluster

from briskfit import DBSCAN, NearestNeighbors, _pairwise

COUNTED = ["hamming", "jaccard", "dice"]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(_pairwise, "_BATCH_PAIRS", 1)


def flags(rows, columns, seed=0):
    """From rows of zeros alone to rows of ones alone."""
    return np.random.default_rng(seed).random((rows, columns)) < np.linspace(0, 1, rows)[:, None]


def assert_ranks_as(expected, model, queries):
    expected = np.where(np.isnan(expected), np.inf, expected)
    distances, indices = model.kneighbors(queries, expected.shape[1])
    assert_array_equal(distances, np.sort(expected))
    assert_array_equal(indices, np.argsort(expected, kind="stable"))


@pytest.mark.parametrize("metric", COUNTED)
@pytest.mark.parametrize("columns", [1, 7, 300])
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32, np.float64])
def test_counted_distances_have_scipys_bits(metric, columns, dtype):
    X, queries = flags(60, columns), flags(50, columns, seed=1)
    model = NearestNeighbors(metric=metric).fit(X.astype(dtype))
    assert_ranks_as(cdist(queries, X, metric), model, queries.astype(dtype))


@pytest.mark.parametrize("coded", ["rows", "one query"])
def test_hamming_tells_other_values_from_one(coded):
    X, queries = flags(60, 9) * 1.0, flags(50, 9, seed=1) * 1.0
    (X if coded == "rows" else queries[40])[..., :4] *= 2
    model = NearestNeighbors(metric="hamming").fit(X)
    assert_ranks_as(cdist(queries, X, "hamming"), model, queries)


def test_hamming_keeps_its_weights():
    X, weights = flags(60, 9) * 1.0, np.arange(1.0, 10)
    model = NearestNeighbors(metric="hamming", metric_params={"w": weights}).fit(X)
    assert_ranks_as(cdist(X, X, "hamming", w=weights), model, X)


@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
def test_dbscan_includes_a_counted_distance_equal_to_eps(metric):
    X = flags(200, 10)
    ours, theirs = (kind(1 / 10, metric=metric).fit(X) for kind in (DBSCAN, cluster.DBSCAN))
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_array_equal(ours.core_sample_indices_, theirs.core_sample_indices_)


@pytest.mark.parametrize("metric", ["canberra", "correlation", "braycurtis", "precomputed"])
@pytest.mark.parametrize("n_jobs", [1, 2, 7])
def test_batches_come_back_in_order(metric, n_jobs):
    X = np.random.default_rng(0).random((150, 6))
    D = cdist(X, X, "canberra" if metric == "precomputed" else metric)
    X = D if metric == "precomputed" else X
    model = NearestNeighbors(metric=metric, n_jobs=n_jobs).fit(X)
    assert_array_equal(model.kneighbors(X, return_distance=False), np.argsort(D)[:, :5])
    radius = np.median(D) * 1.001
    assert_array_equal(model.radius_neighbors_graph(X, radius).toarray(), radius >= D)


def test_a_users_metric_runs_on_the_calling_thread():
    threads = set()

    def gap(a, b):
        threads.add(threading.current_thread())
        return abs(a[0] - b[0])

    NearestNeighbors(metric=gap, n_jobs=4).fit(np.arange(40.0)[:, None]).kneighbors()
    assert threads == {threading.current_thread()}


@pytest.mark.parametrize("metric", ["jaccard", "canberra"])
def test_sparse_rows_are_refused_by_name(metric):
    X = sp.csr_array(flags(60, 9) * 1.0)
    with pytest.raises(TypeError, match="sparse"):
        NearestNeighbors(metric=metric, n_jobs=2).fit(X).kneighbors(X)
