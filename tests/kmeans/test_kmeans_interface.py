"""Stopping rules, starts, tables in and out, and progress."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import briskfit
from briskfit import KMeans, reference

X = np.random.default_rng(0).normal(size=(400, 3))


@pytest.fixture(params=[briskfit, reference], ids=["compiled", "twin"])
def library(request):
    return request.param


@pytest.fixture(params=["euclidean", "manhattan", "cosine"])
def fit(request, library):
    """Fits from one start, with only the stopping rules that it is given."""

    def fit(**rules):
        return library.KMeans(6, init=X[:6], metric=request.param, **{"tol": 0, **rules}).fit(X)

    return fit


def test_a_full_run_ends_on_unchanged_labels(fit):
    model = fit()
    assert model.stop_reason_ == "reassign_tol"
    assert model.history_.shape == (model.n_iter_,)
    assert model.history_["rows_moved"][0] == len(X)
    assert model.history_[-1].tolist() == (0, 0)


def test_history_describes_each_step_and_inertia_never_rises(fit):
    history = fit().history_
    steps = [fit(max_iter=count) for count in range(1, 6)]
    assert [(step.n_iter_, step.stop_reason_) for step in steps] == [
        (count, "max_iter") for count in range(1, 6)
    ]
    assert (np.diff([step.inertia_ for step in steps]) <= 0).all()
    shifts = np.square(np.diff([step.cluster_centers_ for step in steps], axis=0)).sum(axis=(1, 2))
    assert_allclose(history["center_shift"][1:5], shifts)
    moved = np.count_nonzero(np.diff([step.labels_ for step in steps], axis=0), axis=1)
    assert_array_equal(history["rows_moved"][2:6], moved)


def test_tol_is_relative_to_the_variance(fit):
    model = fit(tol=0.05)
    rows = X / np.linalg.norm(X, axis=1, keepdims=True) if model.metric == "cosine" else X
    small = fit().history_["center_shift"] <= 0.05 * rows.var(axis=0).mean()
    assert (model.stop_reason_, model.n_iter_) == ("tol", small.argmax() + 1)


def test_reassign_tol_is_a_share_of_the_rows(fit):
    model, few = fit(reassign_tol=0.05), fit().history_["rows_moved"] <= 20
    assert (model.stop_reason_, model.n_iter_) == ("reassign_tol", few.argmax() + 1)


def test_target_inertia_counts_once_reached_and_outranks_max_iter(fit):
    target = fit(max_iter=3).inertia_
    for model in fit(target_inertia=target), fit(target_inertia=target, max_iter=3):
        assert (model.stop_reason_, model.n_iter_, model.inertia_) == ("target_inertia", 3, target)
    assert fit(target_inertia=0).stop_reason_ == "reassign_tol"


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_whole_weights_act_as_repeated_rows(metric):
    counts = np.arange(len(X)) % 4
    weighted = KMeans(6, init=X[:6], tol=0, metric=metric).fit(X, sample_weight=counts)
    repeated = KMeans(6, init=X[:6], tol=0, metric=metric).fit(X.repeat(counts, axis=0))
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_)
    assert_allclose(weighted.inertia_, repeated.inertia_)


def test_the_best_of_several_starts_wins():
    starts = X[:60].reshape(10, 6, 3)
    remaining = list(starts)
    model = KMeans(6, init=lambda X, k, random_state: remaining.pop()).fit(X)
    assert not remaining
    assert model.inertia_ == min(KMeans(6, init=start).fit(X).inertia_ for start in starts)


def test_an_array_start_runs_once_and_stays_untouched():
    start = X[:6].copy()
    with pytest.warns(RuntimeWarning, match="only one init") as caught:
        model = KMeans(6, init=start, n_init=5).fit(X)
    assert caught[0].filename == __file__
    assert_array_equal(start, X[:6])
    assert not np.shares_memory(model.cluster_centers_, start)


def test_shortcuts_pass_the_weights_on():
    weights, model = np.arange(len(X)), KMeans(random_state=0)
    fitted = KMeans(random_state=0).fit(X, sample_weight=weights)
    assert_array_equal(model.fit_predict(X, sample_weight=weights), fitted.labels_)
    assert_array_equal(model.fit_transform(X, sample_weight=weights), fitted.transform(X))


def test_untidy_sparse_input_is_read_but_not_tidied():
    values, columns = np.array([1.0, 2, 3, 0, 9, 8]), np.array([1, 0, 1, 0, 1, 0], np.int64)
    untidy = sp.csr_array((values.copy(), columns.copy(), [0, 3, 4, 6]), shape=(3, 2))
    model = KMeans(2, init=[[0, 0], [9, 9]]).fit(untidy)
    assert_array_equal(model.cluster_centers_, [[1, 2], [8, 9]])
    assert_array_equal(untidy.data, values)
    assert_array_equal(untidy.indices, columns)


def test_data_frames_in_and_out():
    frame = pd.DataFrame(X, columns=["a", "b", "c"], index=np.arange(len(X)) * 2)
    model = KMeans(2, random_state=0).set_output(transform="pandas")
    distances = model.fit_transform(frame)
    assert list(model.feature_names_in_) == ["a", "b", "c"]
    assert list(distances.columns) == ["kmeans0", "kmeans1"]
    assert distances.index.equals(frame.index)
    assert distances.equals(model.transform(frame))
    assert_array_equal(distances, KMeans(2, random_state=0).fit_transform(X))


@pytest.mark.parametrize("verbose", [0, 1])
def test_progress_shows_only_when_asked_for(capsys, verbose):
    model = KMeans(random_state=0, verbose=verbose).fit(X)
    out, err = capsys.readouterr()
    assert not out
    assert (f"k-means: {model.n_iter_}it" in err and "rows moved" in err) if verbose else not err


def test_kmeans_plusplus_takes_no_row_twice_and_none_without_weight(library):
    weights = np.arange(40) % 2
    rows = np.float32(X[:40])
    centers, chosen = library.kmeans_plusplus(rows, 20, sample_weight=weights, random_state=0)
    assert sorted(chosen) == list(range(1, 40, 2))
    assert_array_equal(centers, rows[chosen], strict=True)


@pytest.mark.parametrize(
    "params",
    [
        {"n_clusters": 0},
        {"n_clusters": 401},
        {"n_local_trials": 0},
        {"metric": "l3"},
        {"x_squared_norms": [1, 2]},
        {"sample_weight": [1, 2]},
    ],
    ids=str,
)
def test_kmeans_plusplus_names_the_bad_argument(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        briskfit.kmeans_plusplus(X, **{"n_clusters": 2, **params})
