import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import briskfit
from briskfit.dask import KMeans

X = make_blobs(600, 3, centers=5, cluster_std=2.5, random_state=0)[0]
UNEVEN = ((0, 1, 250, 0, 49, 300, 0), (2, 1))
WEIGHTS = np.random.default_rng(0).integers(0, 4, 600) * (np.arange(600) > 250) / 3


def assert_same_fit(rows, chunks, weights=None, **options):
    options["n_clusters"] = len(options["init"])
    expected = briskfit.KMeans(**options).fit(rows, sample_weight=weights)
    model = KMeans(**options).fit(da.from_array(rows, chunks), sample_weight=weights)
    rtol = 1e-5 if rows.dtype == np.float32 else 1e-11
    assert model.cluster_centers_.dtype == expected.cluster_centers_.dtype
    assert_allclose(model.cluster_centers_, expected.cluster_centers_, rtol)
    assert_array_equal(model.labels_.compute(), expected.labels_, strict=True)
    assert_allclose(model.inertia_, expected.inertia_, max(rtol, 1e-9))
    assert model.stop_reason_ == expected.stop_reason_
    assert_array_equal(model.history_["rows_moved"], expected.history_["rows_moved"])
    return model


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
def test_a_start_gives_the_local_fit(dtype, metric, weights):
    assert_same_fit((X * 100).astype(dtype), UNEVEN, weights, init=X[:6] * 100, metric=metric)


@pytest.mark.parametrize(
    ("reason", "options"),
    [
        ("max_iter", {"max_iter": 2}),
        ("tol", {"tol": 0.02}),
        ("reassign_tol", {"tol": 0}),
        ("reassign_tol", {"reassign_tol": 0.1}),
        ("target_inertia", {"target_inertia": 1e9, "max_iter": 1}),
    ],
)
def test_each_stop_rule(reason, options):
    # Sorted rows put much of the variance, which scales tol, between the chunks.
    rows = X[np.argsort(X[:, 0])]
    assert assert_same_fit(rows, 35, init=X[:5], **options).stop_reason_ == reason


@pytest.mark.filterwarnings("ignore:Number of distinct clusters")
@pytest.mark.parametrize("seed", range(8))
def test_empty_clusters_take_the_same_rows(seed):
    random = np.random.default_rng(seed)
    rows = random.integers(0, 6, (40, 2)).astype(float)
    rows[7] = 1e15 if seed % 2 else 50
    start = np.vstack([rows[:2], [[40, 40]], np.full((4, 2), -100)])
    weights = random.integers(0, 3, 40).astype(float) if seed > 3 else None
    assert_same_fit(rows, 9, weights, init=start, tol=0, max_iter=1)


def restarted(estimator, data, starts, **options):
    remaining = iter(starts)
    model = estimator(
        len(starts[0]), init=lambda X, k, random_state: next(remaining), n_init=len(starts)
    )
    return model.set_params(**options).fit(data)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_restarts_pick_the_local_winner(metric):
    starts = np.roll(X[:30], 15, axis=0).reshape(6, 5, 3)
    options = {"metric": metric, "max_iter": 2}
    runs = [briskfit.KMeans(5, init=start, **options).fit(X) for start in starts]
    assert 0 < np.argmin([run.inertia_ for run in runs]) < len(runs) - 1
    expected = restarted(briskfit.KMeans, X, starts, **options)
    model = restarted(KMeans, da.from_array(X, UNEVEN), starts, **options)
    assert_allclose(model.cluster_centers_, expected.cluster_centers_, 1e-11)
    assert_array_equal(model.labels_.compute(), expected.labels_)


@pytest.mark.parametrize("chunk_rows", [1, 6])
def test_a_restart_that_only_renumbers_the_clusters_does_not_win(chunk_rows):
    rows = np.array([[0.0], [1], [2], [10], [11], [12]])
    starts = np.array([[[0.0], [3]], [[11], [1]]])
    first, second = (briskfit.KMeans(2, init=start, max_iter=1).fit(rows) for start in starts)
    assert second.inertia_ < first.inertia_
    assert_array_equal(second.labels_, 1 - first.labels_)
    for estimator, data in (briskfit.KMeans, rows), (KMeans, da.from_array(rows, chunk_rows)):
        model = restarted(estimator, data, starts, max_iter=1)
        assert_allclose(model.cluster_centers_, first.cluster_centers_)


def test_long_chunks_far_from_the_origin():
    rows = np.random.default_rng(0).normal(1e6, 1, (40_000, 2))
    assert_same_fit(rows, 35_000, init=rows[:300], max_iter=2)


@pytest.mark.parametrize("init", ["k-means||", "random"])
def test_seeding_finds_blobs_and_follows_the_seed(init):
    rows, truth = make_blobs(500, 4, centers=4, cluster_std=0.1, random_state=1)
    array = da.from_array(rows[np.argsort(truth)], 200)
    model = KMeans(4, init=init, random_state=0).fit(array)
    assert_allclose(model.inertia_, briskfit.KMeans(4, random_state=0).fit(rows).inertia_)
    assert_array_equal(clone(model).fit(array).cluster_centers_, model.cluster_centers_)


def test_seeding_skips_rows_without_weight():
    rows = np.vstack([X[:50], X[:50] + 1e4])
    model = KMeans(3, max_iter=1, random_state=0)
    model.fit(da.from_array(rows, 50), sample_weight=da.arange(100, chunks=30) < 50)
    assert np.abs(model.cluster_centers_).max() < 100


def test_too_few_distinct_rows_warn():
    rows = np.repeat(X[:3], 30, axis=0)
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(3\)"):
        model = KMeans(5, random_state=0).fit(da.from_array(rows, 40))
    assert model.inertia_ < 1e-20


def test_a_categorical_column_counts_by_its_values_and_a_gap_is_refused():
    table = pd.DataFrame({"a": pd.Categorical([None, 1, 1, 7, 7]), "b": 0})
    with pytest.raises(ValueError, match="NaN"):
        KMeans(2).fit(dd.from_pandas(table, 2))
    model = KMeans(2, init=[[0, 0], [9, 0]]).fit(dd.from_pandas(table[1:], 2))
    assert_array_equal(model.cluster_centers_, [[1, 0], [7, 0]])


def test_a_filtered_dataframe_has_chunks_of_unknown_size():
    table = pd.DataFrame(X, columns=list("abc")).assign(w=WEIGHTS + 1).sort_values("a")
    lazy = dd.from_pandas(table.reset_index(drop=True), npartitions=6)
    lazy, table = lazy[lazy.a > 0], table[table.a > 0]
    frame, local = lazy[list("abc")], table[list("abc")]
    expected = briskfit.KMeans(4, init=X[:4]).fit(local, sample_weight=table.w)
    model = KMeans(4, init=X[:4]).fit(frame, sample_weight=lazy.w)
    assert list(model.feature_names_in_) == list("abc")
    assert model.labels_.shape == (len(table),)
    assert 0 in model.labels_.chunks[0]
    assert_array_equal(model.labels_.compute(), expected.labels_)
    assert_array_equal(model.predict(frame).compute(), expected.labels_)
    assert_array_equal(model.predict(local), expected.labels_)
    assert_allclose(model.transform(frame).compute(), expected.transform(local))
    assert_allclose(model.score(frame), expected.score(local))
    with pytest.raises(ValueError, match="feature names"):
        model.predict(lazy[list("cba")])


def test_results_are_lazy_and_outlive_a_refit():
    reads = []

    def read(block):
        reads.append(len(block))
        return block

    array = da.from_array(X, 200).map_blocks(read, meta=X[:0])
    model = KMeans(3, init=lambda X, k, random_state: X[:k]).fit(array)
    expected = model.predict(X), model.transform(X)
    reads.clear()
    labels, distances = model.predict(array), model.transform(array)
    assert not reads
    model.set_params(n_clusters=5).fit(array)
    assert_array_equal(labels.compute(), expected[0])
    assert_allclose(distances.compute(), expected[1])
    assert_array_equal(model.predict(array).compute(), model.predict(X))


def test_a_saved_model_holds_no_graph():
    model = KMeans(3, init=X[:3]).fit(da.from_array(X, 200))
    loaded = pickle.loads(pickle.dumps(model))
    assert not hasattr(loaded, "labels_")
    assert_array_equal(loaded.predict(X), model.labels_.compute())


def spoilt(value):
    rows = X.copy()
    rows[205, 1] = value
    return da.from_array(rows, 100)


@pytest.mark.parametrize(
    ("options", "data", "weights", "message"),
    [
        ({}, X, None, "must be a Dask array"),
        ({}, da.ones(9), None, "two dimensions"),
        ({}, da.ones((0, 2)), None, "no rows"),
        ({}, da.ones((3, 2)), None, "n_samples=3 should be >= n_clusters=8"),
        ({}, spoilt(np.nan), None, "chunk 2: .*NaN.* column 1, row 5"),
        ({}, spoilt(np.inf), None, "chunk 2: .*infinity"),
        ({}, spoilt(1e200), None, "too large"),
        ({}, spoilt(0).map_blocks(sp.csr_array), None, "sparse chunks"),
        ({}, spoilt(0), np.ones(5), "one weight for each row"),
        ({}, spoilt(0), -WEIGHTS, "Negative"),
        ({}, spoilt(0), 0 * WEIGHTS, "zero"),
        ({"init": "random"}, spoilt(0), np.arange(600) < 3, "only 3"),
        ({"init": X[:2]}, spoilt(0), None, "shape of the initial centers"),
        ({"init": "k-means++"}, spoilt(0), None, "'init' parameter"),
        ({"metric": "manhattan"}, spoilt(0), None, "'metric' parameter"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_fit(options, data, weights, message):
    model = KMeans(**options)
    with pytest.raises((TypeError, ValueError), match=message):
        model.fit(data, sample_weight=weights)
    with pytest.raises(NotFittedError):
        model.predict(spoilt(0))
