"""Results at any thread count, sharing a model between threads, and Ctrl-C."""

import functools
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl

import briskfit
from briskfit import _threads
from estimators import answers, assert_same, every_estimator, make, outcome, queries, sample


@every_estimator
@pytest.mark.parametrize(("rows", "columns"), [(3000, 3), (1500, 40)])
def test_bits_do_not_depend_on_n_jobs(cls, rows, columns):
    X, y = sample(rows, columns)
    X += np.random.default_rng(0).random(X.shape)
    params = {"eps": 0.7 if columns == 3 else 14} if cls is briskfit.DBSCAN else {}
    first, *others = (
        outcome(make(cls, n_jobs=n_jobs, **params).fit(X, y), X) for n_jobs in (1, 2, 3, 8)
    )
    for other in others:
        assert_same(other, first)


@every_estimator
def test_eight_threads_query_one_model_while_others_fit(cls):
    X, y = sample(1000)
    model = make(cls, n_jobs=2).fit(X, y)
    parts = [X[start:] for start in range(0, 960, 40)]
    with ThreadPoolExecutor(8) as readers, ThreadPoolExecutor(2) as fitters:
        refits = [fitters.submit(make(cls, n_jobs=2).fit, X, y) for _ in range(2)]
        found = list(readers.map(lambda part: answers(model, part), parts))
    for part, result in zip(parts, found, strict=True):
        assert_same(result, answers(model, part))
    for refit in refits:
        assert_same(outcome(refit.result(), X), outcome(model, X))


@pytest.fixture(scope="module")
def large():
    rng = np.random.default_rng(0)
    return rng.standard_normal((200_000, 64), np.float32), np.arange(200_000) % 3


def assert_ctrl_c_stops(call, *args, **kwargs):
    """Repeats the call, so that the signal finds it at work on a machine of any speed."""
    timer = threading.Timer(0.15, os.kill, (os.getpid(), signal.SIGINT))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    deadline = time.monotonic() + timer.interval + 3
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            while time.monotonic() < deadline:
                call(*args, **kwargs)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, before)
    assert time.monotonic() < deadline


SLOW_FITS = {
    briskfit.KMeans: {"n_clusters": 1000, "n_init": 1000},
    briskfit.DBSCAN: {"eps": 7.0},
    briskfit.MLPClassifier: {"n_iter_no_change": 10**6, "max_iter": 10**6},
    briskfit.MLPRegressor: {"n_iter_no_change": 10**6, "max_iter": 10**6},
}
# These only index their rows; the work comes with the queries.
QUICK_FITS = (
    briskfit.NearestNeighbors,
    briskfit.KNeighborsClassifier,
    briskfit.KNeighborsRegressor,
)


@every_estimator
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_leaves_the_estimator_as_it_was(cls, n_jobs, large):
    model = make(cls, n_jobs=n_jobs)
    # A linear fit may finish before the signal, so it must be the fit that the model already has.
    X, y = large if cls in (*QUICK_FITS, briskfit.LinearRegression) else sample()
    before, params = outcome(model.fit(X, y), X[:50]), model.get_params()
    if cls in QUICK_FITS:
        assert_ctrl_c_stops(queries(model)[0], X)
    else:
        assert_ctrl_c_stops(model.set_params(**SLOW_FITS.get(cls, {})).fit, *large)
    assert_same(outcome(model.set_params(**params), X[:50]), before)
    assert_same(outcome(model.fit(X, y), X[:50]), before)


@every_estimator
def test_ctrl_c_stops_a_query(cls, large):
    X, y = large
    model = make(cls, **({"min_samples": 1} if cls is briskfit.DBSCAN else {}))
    before = outcome(model.fit(X[:2000], y[:2000]), X[:50])
    assert_ctrl_c_stops(answers, model, X)
    assert_same(outcome(model, X[:50]), before)


@pytest.mark.parametrize(
    "call",
    [
        lambda X, y: briskfit.silhouette_score(X, y),
        lambda X, y: briskfit.kmeans_plusplus(X, 20_000),
        lambda X, y: briskfit.KMeans(5000, init="random", tol=0, metric="manhattan").fit(X),
        lambda X, y: briskfit.choose_k(X),
        lambda X, y: briskfit.k_distances(X, 5),
    ],
    ids=["silhouette", "seeding", "lloyd", "choose_k", "k_distances"],
)
def test_ctrl_c_stops_a_function(call, large):
    assert_ctrl_c_stops(call, *large)


def test_ctrl_c_stops_a_radius_search(large):
    X = large[0]
    assert_ctrl_c_stops(briskfit.NearestNeighbors(radius=6.0).fit(X).radius_neighbors, X)
    tree = briskfit.KDTree(X)
    assert_ctrl_c_stops(tree.query_ball_point, X, 6.0)
    assert_ctrl_c_stops(tree.query_pairs, 6.0)


@pytest.mark.parametrize(
    "wrap",
    [briskfit.GAFeatureSelector, functools.partial(briskfit.GASearchCV, space={"C": (1, 2)})],
    ids=["selector", "search"],
)
def test_ctrl_c_leaves_a_genetic_search_as_it_was(wrap, large):
    X, y = sample()
    model = wrap(briskfit.SVC(), cv=2, population_size=4, max_generations=1).fit(X, y)
    before = answers(model, X) | {"best_score_": model.best_score_}
    assert_ctrl_c_stops(model.fit, *large)
    assert_same(answers(model, X) | {"best_score_": model.best_score_}, before)


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(_threads, "_usable_cores", lambda *cache_keys: 8)
    for variable in ("BRISKFIT_NUM_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(variable, raising=False)


def threads(n_jobs=None):
    return _threads.work_for(n_jobs).threads


@pytest.mark.usefixtures("eight_cores")
class TestThreadCount:
    @pytest.mark.parametrize(
        ("n_jobs", "count"),
        [(None, 8), (-1, 8), (-2, 7), (-99, 1), (3, 3), (np.int8(20), 20), (10**30, 1024)],
    )
    def test_n_jobs(self, n_jobs, count):
        assert threads(n_jobs) == count

    @pytest.mark.parametrize(
        ("ours", "openmp", "count"),
        [("3", "", 3), ("", "4,2", 4), ("5", " 2 ", 2), ("99", "", 8), ("0", "many", 8)],
    )
    def test_the_least_variable_sets_the_default(self, monkeypatch, ours, openmp, count):
        monkeypatch.setenv("BRISKFIT_NUM_THREADS", ours)
        monkeypatch.setenv("OMP_NUM_THREADS", openmp)
        assert (threads(), threads(6)) == (count, 6)

    def test_threadpoolctl_limits_nest_and_lift(self):
        with threadpoolctl.threadpool_limits(4):
            with threadpoolctl.threadpool_limits(1, user_api="briskfit"):
                assert (threads(), threads(3)) == (1, 3)
            info = threadpoolctl.ThreadpoolController().select(user_api="briskfit").info()
            assert [library["num_threads"] for library in info] == [threads()] == [4]
        assert threads() == 8

    def test_a_lifted_limit_does_not_outlive_the_variable_it_saw(self, monkeypatch):
        monkeypatch.setenv("OMP_NUM_THREADS", "3")
        with threadpoolctl.threadpool_limits(2):
            assert threads() == 2
        monkeypatch.delenv("OMP_NUM_THREADS")
        assert threads() == 8


@every_estimator
@pytest.mark.parametrize("n_jobs", [0, 1.5, "2"])
def test_a_bad_n_jobs_is_named(cls, n_jobs):
    with pytest.raises(ValueError, match="n_jobs"):
        make(cls, n_jobs=n_jobs).fit(*sample())
