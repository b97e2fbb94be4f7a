"""Runs on two worker processes. Functions for them are nested, so that they travel by value."""

import os

import dask
import dask.array as da
import joblib
import numpy as np
import pytest
from distributed import get_task_stream, wait
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_blobs

import briskfit
from briskfit import ga
from briskfit._threads import default_threads
from briskfit.dask import DBSCAN, KMeans
from briskfit.dask._chunks import Chunks

X, y = make_blobs(3000, 2, centers=6, random_state=0)
UNEVEN = ((700, 0, 1, 1299, 1000, 0), (2,))


def test_kmeans_gives_the_same_bits_as_without_a_cluster(client):
    array = da.from_array(X, UNEVEN)
    model = KMeans(6, max_iter=5, random_state=0).fit(array.persist())
    labels = model.labels_.compute()
    with dask.config.set(scheduler="synchronous"):
        alone = clone(model).fit(array)
    assert_array_equal(model.cluster_centers_, alone.cluster_centers_)
    assert_array_equal(labels, alone.predict(X))


def test_kmeans_moves_no_rows_between_workers(client):
    array = da.random.default_rng(0).random((200_000, 16), chunks=(50_000, 16)).persist()
    wait(array)
    start = array[:4].compute()

    def bytes_received():
        logs = client.run(lambda dask_worker: list(dask_worker.transfer_incoming_log))
        return sum(transfer["total"] for log in logs.values() for transfer in log)

    before = bytes_received()
    KMeans(4, init=start, max_iter=3).fit(array)
    assert 0 < bytes_received() - before < array.blocks[0].nbytes / 10


def test_dbscan_gives_the_local_labels(client):
    labels = DBSCAN(0.2).fit_predict(da.from_array(X, UNEVEN))
    assert_array_equal(labels.compute(), briskfit.DBSCAN(0.2).fit_predict(X))


def test_a_bad_value_on_a_worker_is_reported(client):
    with pytest.raises(ValueError, match=r"In chunk 0: .*NaN"):
        KMeans().fit(da.full((20, 2), np.nan))


@pytest.mark.parametrize(("n_jobs", "threads"), [(None, 1), (3, 3)])
def test_a_task_takes_one_thread_unless_asked(client, n_jobs, threads):
    tasks = Chunks(da.ones((4, 2), chunks=2), None, n_jobs).map(lambda chunk: chunk.work.threads)
    assert client.compute(tasks, sync=True) == [threads] * 2


def test_other_models_take_one_thread_on_a_worker(client):
    assert list(client.run(default_threads).values()) == [1, 1]


@pytest.mark.parametrize(
    "model",
    [
        briskfit.KMeans(6, random_state=0),
        briskfit.DBSCAN(0.3),
        briskfit.KNeighborsClassifier(),
        briskfit.SVC(),
        briskfit.LinearRegression(),
        briskfit.RandomForestClassifier(5, random_state=0),
        briskfit.MLPClassifier((8,), tol=1, n_iter_no_change=1, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_batch_prediction(client, model):
    expected = model.fit(X[:500], y[:500]).predict(X)
    lazy = da.from_array(X, (1100, 2)).map_blocks(model.predict, drop_axis=1, meta=expected[:0])
    assert_allclose(lazy.compute(), expected, rtol=1e-12, strict=True)


@pytest.mark.parametrize("vectorized", [False, True])
def test_minimize_evaluates_on_the_workers(client, vectorized):
    driver = os.getpid()

    def sphere(x):
        return np.square(x).sum(axis=-1)

    def sphere_elsewhere(x):
        assert os.getpid() != driver
        return sphere(x)

    options = {"population_size": 8, "max_generations": 2, "vectorized": vectorized}
    expected = ga.minimize(sphere, [(-1, 1)] * 3, random_state=0, **options)
    with joblib.parallel_config(backend="dask"):
        found = ga.minimize(sphere_elsewhere, [(-1, 1)] * 3, random_state=0, n_jobs=-1, **options)
    assert_array_equal(found.population, expected.population)
    assert found.fun == expected.fun


@pytest.mark.parametrize(
    "search",
    [
        ga.GASearchCV(briskfit.SVC(), {"C": (0.01, 10.0)}),
        ga.GASearchCV(briskfit.KNeighborsClassifier(), {"n_neighbors": (1, 20)}),
        ga.GASearchCV(briskfit.DecisionTreeClassifier(random_state=0), {"max_depth": (1, 20)}),
        ga.GAFeatureSelector(briskfit.KNeighborsClassifier()),
    ],
    ids=["svm", "neighbors", "tree", "features"],
)
def test_searches_score_on_the_workers(client, search):
    rows, classes = make_blobs(120, 5, cluster_std=6, random_state=0)
    search.set_params(cv=2, population_size=6, max_generations=1, random_state=0)
    expected = clone(search).fit(rows, classes).cv_results_
    with get_task_stream(client) as stream, joblib.parallel_config(backend="dask"):
        found = clone(search).set_params(n_jobs=-1).fit(rows, classes).cv_results_
    assert any("score" in str(task["key"]) for task in stream.data)
    assert_array_equal(found["mean_test_score"], expected["mean_test_score"])
    chosen = "params" if "params" in found else "support"
    assert_array_equal(found[chosen], expected[chosen])


def fatal_on_read(number, log):
    """X, but the worker that reads the first chunk for the `number`-th time exits on the spot."""

    def read(block, block_id=None):
        if block_id[0] == 0:
            with open(log, "a") as file:
                file.write(f"{os.getpid()}\n")
            if len(log.read_text().split()) == number:
                os._exit(1)
        return block

    return da.from_array(X, (500, 2)).map_blocks(read, meta=X[:0])


@pytest.mark.parametrize(
    ("model", "fatal_read"),
    [(KMeans(6, init=X[:6], tol=0, max_iter=6), 5), (DBSCAN(0.2), 4)],
    ids=["kmeans", "dbscan"],
)
def test_a_worker_dies_in_the_middle_of_a_fit(client, tmp_path, model, fatal_read):
    log = tmp_path / "readers"
    expected = clone(model).fit(da.from_array(X, (500, 2)))
    labels = expected.labels_.compute()
    found = clone(model).fit(fatal_on_read(fatal_read, log))
    readers = log.read_text().split()
    assert readers[fatal_read - 1] not in readers[fatal_read:]
    assert len(readers) > fatal_read
    assert_array_equal(found.labels_.compute(), labels)
    for name in ("cluster_centers_", "history_") if isinstance(model, KMeans) else ():
        assert_array_equal(getattr(found, name), getattr(expected, name))
