"""scikit-learn as a second oracle, which shares no code with the estimator's shell."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster
from sklearn.datasets import load_digits, make_blobs

import briskfit
from briskfit import reference

X, _ = make_blobs(600, 9, centers=12, cluster_std=4, random_state=0)
WEIGHTS = np.random.default_rng(0).uniform(0, 3, len(X))


def some_rows(X, k, random_state):
    return X[random_state.permutation(X.shape[0])[:k]]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    "params",
    [{}, {"n_init": 4}, {"init": "random"}, {"tol": 0.05}, {"max_iter": 2}, {"algorithm": "elkan"}],
    ids=str,
)
def test_a_seed_gives_the_same_clustering(params, layout, weights, seed):
    rows = layout(X)
    ours, theirs = (
        library.KMeans(10, random_state=seed, **params).fit(rows, sample_weight=weights)
        for library in (briskfit, cluster)
    )
    assert_array_equal(ours.labels_, theirs.labels_, strict=True)
    assert ours.n_iter_ == theirs.n_iter_
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-10)
    assert_allclose(ours.inertia_, theirs.inertia_)
    assert_allclose(ours.transform(rows), theirs.transform(rows))
    assert_allclose(ours.score(rows, None, weights), theirs.score(rows, None, weights))


def test_a_callable_init_gets_the_same_random_numbers():
    ours, theirs = (
        library.KMeans(10, init=some_rows, random_state=0).fit(X) for library in (briskfit, cluster)
    )
    assert_array_equal(ours.labels_, theirs.labels_)


def test_a_shared_generator_is_left_in_the_same_state():
    ours, theirs = np.random.RandomState(0), np.random.RandomState(0)
    briskfit.KMeans(n_init=2, random_state=ours).fit(X)
    cluster.KMeans(n_init=2, random_state=theirs).fit(X)
    assert ours.uniform() == theirs.uniform()


@pytest.mark.parametrize("trials", [None, 1, 7])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_kmeans_plusplus_picks_the_same_rows(layout, weights, trials):
    params = {"sample_weight": weights, "n_local_trials": trials, "random_state": 1}
    centers, chosen = briskfit.kmeans_plusplus(layout(X), 20, **params)
    assert_array_equal(chosen, cluster.kmeans_plusplus(layout(X), 20, **params)[1], strict=True)
    assert_array_equal(centers, X[chosen], strict=True)


@pytest.mark.parametrize("library", [briskfit, reference])
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_known_inertias_on_digits(library, layout):
    digits = load_digits().data
    euclidean, manhattan, cosine = (
        library.KMeans(10, init=digits[:10], tol=0, metric=metric).fit(layout(digits))
        for metric in ("euclidean", "manhattan", "cosine")
    )
    assert euclidean.n_iter_ == 14
    assert euclidean.inertia_ == pytest.approx(1_167_859.384, abs=5e-4)
    assert manhattan.inertia_ == 216_411
    assert cosine.inertia_ == pytest.approx(155.9245, abs=5e-5)


@pytest.mark.parametrize(
    ("name", "k"),
    [
        ("cities", 20),
        ("letter", 26),
        ("shuttle", 7),
        ("sonar", 5),
        ("spam", 8),
        ("fashion_test", 10),
    ],
)
def test_same_start_gives_the_same_inertia_on_real_data(data_folder, name, k):
    with np.load(data_folder / f"{name}.npz") as data:
        rows = data["X"].astype(np.float64)
    # Whole-number data tie exactly, and scikit-learn breaks such ties by its rounding errors.
    rng = np.random.default_rng(0)
    start = rng.choice(rows, k, replace=False) + rng.normal(0, 1e-3, (k, rows.shape[1]))
    ours, theirs = (
        library.KMeans(k, init=start, max_iter=30).fit(rows) for library in (briskfit, cluster)
    )
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-10)
    assert ours.n_iter_ == theirs.n_iter_
