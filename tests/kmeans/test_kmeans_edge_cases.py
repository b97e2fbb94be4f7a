"""Inputs on which k-means tends to hang, lose digits or be silently wrong."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

import briskfit
from briskfit import reference

PAIRS = np.array([0.0, 1, 10, 11])


@pytest.fixture(params=[briskfit, reference], ids=["compiled", "twin"])
def KMeans(request):
    return request.param.KMeans


@pytest.fixture(params=[np.asarray, sp.csr_array], ids=["dense", "csr"])
def layout(request):
    return request.param


def column(values, dtype=np.float64):
    return np.asarray(values, dtype)[:, None]


def test_float32_far_from_the_origin(KMeans, layout):
    X = column(100_000 + PAIRS, np.float32)
    model = KMeans(2, init=X[[0, 2]]).fit(layout(X))
    assert_array_equal(model.cluster_centers_, X[[0, 2]] + 0.5, strict=True)
    assert model.inertia_ == 1
    assert_array_equal(model.predict(layout(X)), [0, 0, 1, 1])
    assert_array_equal(model.transform(layout(X))[0], [0.5, 10.5])


def test_float32_groups_that_no_one_origin_suits(KMeans, layout):
    X = column(np.r_[PAIRS - 1e6, PAIRS + 1e6], np.float32)
    model = KMeans(4, init=X[::2]).fit(layout(X))
    assert_array_equal(model.labels_, [0, 0, 1, 1, 2, 2, 3, 3])
    assert_array_equal(model.cluster_centers_, X[::2] + 0.5)
    assert model.inertia_ == 2


def test_more_rows_than_float32_can_count():
    X = column(np.r_[np.tile(np.float32([1, 2]), 10_000_000), np.float32([1000, 1000])], np.float32)
    model = briskfit.KMeans(2, init=[[0], [1000]]).fit(X)
    assert_allclose(model.cluster_centers_, [[1.5], [1000]], rtol=0, atol=1e-6)
    assert model.inertia_ == 5e6


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_bits_do_not_depend_on_the_threads(dtype, metric, layout):
    X = layout(np.random.default_rng(0).normal(size=(20_000, 8)).astype(dtype))
    first, *others = (
        briskfit.KMeans(16, metric=metric, max_iter=10, random_state=0, n_jobs=n_jobs).fit(X)
        for n_jobs in (1, 2, 3, 8)
    )
    for other in others:
        for name in ("cluster_centers_", "labels_", "inertia_", "history_"):
            assert_array_equal(getattr(other, name), getattr(first, name))


@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_too_few_distinct_rows(KMeans, layout, metric, init):
    model = KMeans(5, init=init, metric=metric, max_iter=10**9, random_state=0)
    with pytest.warns(ConvergenceWarning, match="distinct"):
        model.fit(layout(column([0, 1, 2] * 5)))
    assert np.isfinite(model.cluster_centers_).all()
    assert model.inertia_ == 0


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_copies_whose_mean_rounds_are_not_split_for_ever(KMeans, layout, metric, dtype):
    X = np.tile(np.random.default_rng(0).normal(size=(3, 4)).astype(dtype), (7, 1))
    with pytest.warns(ConvergenceWarning, match="distinct"):
        model = KMeans(5, metric=metric, tol=0, random_state=0).fit(layout(X))
    assert model.stop_reason_ != "max_iter"


def test_an_empty_cluster_takes_a_weighted_row(KMeans, layout):
    model = KMeans(2, init=[[2], [50]]).fit(layout(column([2, 6])), sample_weight=[3, 0.25])
    assert_array_equal(model.cluster_centers_, [[2], [6]])


@pytest.mark.parametrize("init", ["k-means++", "random", [[5], [1000]]], ids=str)
def test_a_row_without_weight_never_holds_a_center(KMeans, layout, init):
    for seed in range(10):
        model = KMeans(2, init=init, tol=0, random_state=seed)
        model.fit(layout(column([*PAIRS, 1000])), sample_weight=[1, 1, 1, 1, 0])
        assert sorted(model.cluster_centers_[:, 0]) == [0.5, 10.5]
        assert model.inertia_ == 1


@pytest.mark.parametrize(("scale", "dtype"), [(1e120, "f8"), (1e-120, "f8"), (1e20, "f4")])
def test_extreme_scales(KMeans, layout, scale, dtype):
    model = KMeans(2, random_state=0).fit(layout(column(PAIRS * scale, dtype)))
    assert_allclose(np.sort(model.cluster_centers_[:, 0]), [0.5 * scale, 10.5 * scale], 1e-6)


@pytest.mark.parametrize(("scale", "word"), [(1e160, "too large"), (1e-170, "too small")])
def test_scales_whose_squares_do_not_fit_are_refused(KMeans, layout, scale, word):
    with pytest.raises(ValueError, match=word):
        KMeans(2).fit(layout(column(PAIRS * scale)))


def test_an_outlier_leaves_no_trace_in_the_cluster_it_leaves(KMeans, layout):
    X = column([0.1, 0.2, 0.6, 1e15, 1.6e15])
    model = KMeans(2, init=[[0], [2.1e15]], tol=0).fit(layout(X))
    assert_allclose(model.cluster_centers_, [[0.3], [1.3e15]], 1e-14)


@pytest.mark.parametrize(
    ("weights", "center"),
    [(None, [2, 7]), ([1, 1, 1, 1, 9], [100, 8]), ([0.1, 0.1, 0.1, 0.1, 0], [1.5, 6.5])],
)
def test_manhattan_centers_are_weighted_medians(KMeans, layout, weights, center):
    X = layout(np.array([[0.0, 5], [1, 900], [2, 7], [3, 6], [100, 8]]))
    model = KMeans(1, metric="manhattan").fit(X, sample_weight=weights)
    assert_array_equal(model.cluster_centers_, [center])


@pytest.mark.parametrize(("metric", "label"), [("manhattan", 1), ("euclidean", 0)])
def test_predict_uses_the_metric(KMeans, metric, label):
    centers = [[3, 3], [5, 0]]
    assert KMeans(2, init=centers, metric=metric).fit(centers).predict([[0, 0]]) == [label]


@pytest.mark.parametrize("rows", [1, 100])
def test_ties_go_to_the_lowest_center(KMeans, layout, rows):
    centers = np.r_[np.eye(9) * 2, np.eye(9), -np.eye(9)]
    model = KMeans(27, init=centers).fit(centers)
    assert_array_equal(model.predict(layout(np.zeros((rows, 9)))), [9] * rows)


def test_cosine_centers_are_means_of_unit_rows(KMeans, layout):
    X = np.array([[1.0, 0], [400, 300], [0, -1], [-300, -400]])
    model = KMeans(2, init=X[[0, 2]], metric="cosine").fit(layout(X))
    assert_array_equal(model.labels_, [0, 0, 1, 1])
    assert_allclose(model.cluster_centers_, np.array([[3, 1], [-1, -3]]) / np.sqrt(10))


def test_cosine_rows_that_cancel_keep_their_center(KMeans, layout):
    model = KMeans(1, init=[[0, 2]], metric="cosine").fit(layout(np.array([[1.0, 0], [-1, 0]])))
    assert_array_equal(model.cluster_centers_, [[0, 1]])
    assert model.inertia_ == 2


@pytest.mark.parametrize(
    ("params", "weights", "word"),
    [
        ({"n_clusters": 4}, None, "n_clusters"),
        ({"n_clusters": 0}, None, "n_clusters"),
        ({"init": [[0, 0]]}, None, "init"),
        ({"init": [[0], [1]]}, None, "init"),
        ({"init": [[0, 0], [1, np.nan]]}, None, "init"),
        ({"init": lambda X, k, random_state: X[:1]}, None, "init"),
        ({"init": "random"}, [1, 0, 0], "weight"),
        ({"metric": "cosine"}, None, "zero"),
        ({"metric": "chebyshev"}, None, "metric"),
        ({"reassign_tol": 1}, None, "reassign_tol"),
        ({"target_inertia": -1}, None, "target_inertia"),
        ({}, [0, 0, 0], "weight"),
        ({}, [1, -1, 1], "weight"),
        ({}, [1, np.nan, 1], "weight"),
        ({}, [1, 1], "weight"),
    ],
)
def test_bad_input_is_named(layout, params, weights, word):
    X = layout(np.array([[0.0, 0], [1, 2], [3, 4]]))
    with pytest.raises(ValueError, match=word):
        briskfit.KMeans(**{"n_clusters": 2, **params}).fit(X, sample_weight=weights)
