"""The silhouette and the choice of k."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.datasets import make_blobs

import briskfit
from briskfit import choose_k, reference, silhouette_samples, silhouette_score

X, LABELS = make_blobs(200, 5, centers=4, random_state=0)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "l1", "l2", "cityblock"])
def test_silhouettes_match_scikit_learn(metric, layout):
    names = np.array(["d", "b", "a", "c"])[LABELS]
    names[0] = "e"  # A cluster of one row scores 0.
    expected = metrics.silhouette_samples(X, names, metric=metric)
    assert_allclose(silhouette_samples(layout(X), names, metric=metric), expected, atol=1e-10)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("sparse", [False, True])
def test_silhouettes_across_tiles_are_the_same_on_any_threads(sparse, metric):
    rows = sp.random_array((2100, 300), density=0.02, format="csr", rng=0)
    rows = rows if sparse else rows[:, :20].toarray()
    labels = np.random.default_rng(0).geometric(0.3, 2100)
    first, *others = (
        silhouette_samples(rows, labels, metric=metric, n_jobs=n_jobs) for n_jobs in (1, 2, 7)
    )
    assert_allclose(first, metrics.silhouette_samples(rows, labels, metric=metric), atol=1e-8)
    assert_array_equal(others, [first, first])


def test_silhouettes_keep_their_digits_far_from_the_origin():
    rows = np.array([[0.0], [1], [10], [11]]) + 1e12
    expected = [9.5 / 10.5, 8.5 / 9.5, 8.5 / 9.5, 9.5 / 10.5]
    assert_allclose(silhouette_samples(rows, [0, 0, 1, 1]), expected, 1e-14)


@pytest.mark.parametrize("size", [None, 50, 1000])
def test_the_score_samples_the_rows_that_scikit_learn_does(size):
    expected = metrics.silhouette_score(X, LABELS, sample_size=size, random_state=0)
    assert silhouette_score(X, LABELS, sample_size=size, random_state=0) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("labels", "params", "words"),
    [
        (np.zeros(200), {}, "Number of labels is 1"),
        (np.arange(200), {}, "Number of labels is 200"),
        (LABELS[1:], {}, "199 labels"),
        (np.where(LABELS, LABELS, np.nan), {}, "NaN"),
        (LABELS, {"metric": "precomputed"}, "metric"),
        (LABELS, {"sample_size": 0}, "sample_size"),
    ],
)
def test_the_score_names_bad_input(labels, params, words):
    with pytest.raises(ValueError, match=words):
        silhouette_score(X, labels, **params)


@pytest.mark.parametrize("criterion", ["silhouette", "calinski_harabasz", "davies_bouldin"])
def test_choose_k_finds_the_blobs(criterion):
    frame = pd.DataFrame(X, columns=list("abcde"))
    choice = choose_k(frame, range(1, 8), criterion=criterion, random_state=0)
    assert choice.best_k == choice.best_estimator.n_clusters == 4
    assert metrics.adjusted_rand_score(choice.best_estimator.predict(frame), LABELS) == 1
    assert pd.DataFrame(choice.table).set_index("k").loc[1].isna().tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize("library", [briskfit, reference])
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_the_table_holds_scikit_learns_scores(library, layout, metric):
    table = library.choose_k(layout(X), [5, 2], metric=metric, random_state=0).table
    for line, k in zip(table, [5, 2], strict=True):
        model = briskfit.KMeans(k, metric=metric, random_state=0).fit(X)
        scores = (
            metrics.silhouette_score(X, model.labels_, metric=metric),
            metrics.calinski_harabasz_score(X, model.labels_),
            metrics.davies_bouldin_score(X, model.labels_),
        )
        assert_allclose(line.tolist(), (k, model.inertia_, *scores))


def test_a_sample_that_misses_all_but_one_cluster_leaves_that_k_unscored():
    rows = np.r_[X, np.full((1, 5), 1e4)]
    choice = choose_k(rows, [2, 5], sample_size=20, random_state=0)
    assert choice.best_k == 5
    assert np.isnan(choice.table["silhouette"][0])
    assert np.isfinite(choice.table["davies_bouldin"]).all()


@pytest.mark.parametrize(
    "params",
    [
        {"ks": []},
        {"ks": 3},
        {"ks": [0]},
        {"ks": [201]},
        {"ks": [1]},
        {"criterion": "elbow"},
        {"sample_size": 0},
    ],
    ids=str,
)
def test_choose_k_names_the_bad_argument(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        choose_k(X, **params)
