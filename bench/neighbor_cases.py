"""DBSCAN, the KD-tree and k-NN."""

import os

import numpy as np

from briskfit.bench import _jobs as jobs
from briskfit.bench._demo import split
from briskfit.bench._race import Case, Job, Unsupported
from inputs import blobs, friedman, noise, noisy, real, text


def dbscan_package(X, eps, min_samples, metric="euclidean"):
    import dbscan

    if metric != "euclidean" or not 2 <= X.shape[1] <= 20:
        raise Unsupported("only Euclidean distances in 2 to 20 dimensions")
    return lambda: dbscan.DBSCAN(X, eps=eps, min_samples=min_samples)[0]


DBSCAN = jobs.DBSCAN.against(
    jobs.by_library(jobs.fit_dbscan, intelex="sklearnex.cluster") | {"dbscan": dbscan_package}
)


def pykdtree_search(X, queries=None, k=0, r=0):
    from pykdtree.kdtree import KDTree

    if not k or X.shape[1] > 127:
        raise Unsupported("only nearest neighbours, in up to 127 dimensions")
    return lambda: KDTree(X).query(X if queries is None else queries, k)[0]


def nanoflann_search(X, queries=None, k=0, r=0):
    from pynanoflann import KDTree

    points = X if queries is None else queries

    def call():
        tree = KDTree()
        tree.fit(X)
        if k:
            return tree.kneighbors(points, k, n_jobs=os.cpu_count())[0]
        found = tree.radius_neighbors(points, r, return_distance=False, n_jobs=os.cpu_count())
        return [len(indices) for indices in found]

    return call


KDTREE = jobs.KDTREE.against({"pykdtree": pykdtree_search, "pynanoflann": nanoflann_search})

KNN = Job(
    "k-NN",
    jobs.by_library(
        jobs.fit_and_predict, sklearn="sklearn.neighbors", intelex="sklearnex.neighbors"
    ),
    "sklearn",
    # Libraries break ties differently, so predictions differ a little; distances must not.
    lambda result, X_test, **_: float(result[0].kneighbors(X_test[:500])[0].sum()),
    jobs.within(1e-6),
)


def density(X, eps, min_samples, **params):
    return {"X": X, "eps": eps, "min_samples": min_samples, **params}


def first_rows_as_queries(X, count, k):
    return {"X": X[len(X) // count :], "queries": X[: len(X) // count], "k": k}


def classify(X, y, **params):
    return split(X, y, model="KNeighborsClassifier", **params)


def flags(rows, columns):
    X, y = noisy(rows, columns)
    return X > 1, y


STANDARDISED = {"metric": "seuclidean", "metric_params": {"V": np.linspace(1, 2, 20)}}
QUADRATIC = ("intelex",)
CASES = [
    Case(DBSCAN, "cities", lambda: density(real("cities")[0], 0.30001, 10), without=QUADRATIC),
    Case(
        DBSCAN, "blobs 1Mx3", lambda: density(blobs(10**6, 3, 50, 0.7), 0.15, 10), without=QUADRATIC
    ),
    Case(DBSCAN, "shuttle", lambda: density(real("shuttle", True)[0], 0.2, 10)),
    Case(DBSCAN, "letter", lambda: density(real("letter", True)[0], 1.5, 10)),
    Case(DBSCAN, "fashion", lambda: density(real("fashion_test")[0], 1000.5, 5)),
    Case(DBSCAN, "noise 50kx6", lambda: density(noise(50_000, 6), 0.6, 8)),
    Case(DBSCAN, "blobs 30kx50", lambda: density(blobs(30_000, 50, 20, 1), 8.0, 5)),
    Case(DBSCAN, "noise 8kx1000 f32", lambda: density(noise(8000, 1000, np.float32), 30.0, 5)),
    Case(DBSCAN, "blobs 500x20k", lambda: density(blobs(500, 20_000, 5, 4), 795.0, 5)),
    Case(DBSCAN, "blobs 2kx2", lambda: density(blobs(2000, 2, 5, 1), 0.3, 5), twin=True),
    Case(DBSCAN, "text 10k cosine", lambda: density(text(10_000)[0], 0.82, 5, metric="cosine")),
    Case(KDTREE, "blobs 1Mx3 k=10", lambda: {"X": blobs(10**6, 3, 50, 0.7), "k": 10}),
    Case(KDTREE, "shuttle k=5", lambda: {"X": real("shuttle", True)[0], "k": 5}),
    Case(KDTREE, "cities count", lambda: {"X": real("cities")[0], "r": 0.30001}),
    Case(KDTREE, "noise 1Mx2 k=1", lambda: first_rows_as_queries(noise(10**6, 2), 2, 1)),
    Case(KDTREE, "noise 100kx3 k=100", lambda: {"X": noise(100_000, 3), "k": 100}),
    Case(KDTREE, "noise 100kx6 k=10", lambda: {"X": noise(100_000, 6), "k": 10}),
    Case(KDTREE, "letter k=5", lambda: {"X": real("letter", True)[0], "k": 5}),
    Case(KDTREE, "fashion k=5", lambda: first_rows_as_queries(real("fashion_test")[0], 20, 5)),
    Case(KDTREE, "noise 2kx3 k=5", lambda: {"X": noise(2000, 3), "k": 5}, twin=True),
    Case(KNN, "letter", lambda: classify(*real("letter", True))),
    Case(KNN, "shuttle", lambda: classify(*real("shuttle", True))),
    Case(KNN, "fashion", lambda: classify(*real("fashion_test"))),
    Case(KNN, "friedman 50k", lambda: split(*friedman(50_000), model="KNeighborsRegressor")),
    Case(KNN, "noisy 500x20k", lambda: classify(*noisy(500, 20_000))),
    Case(KNN, "flags 5kx256 jaccard", lambda: classify(*flags(5000, 256), metric="jaccard")),
    Case(KNN, "noisy 10kx20 seuclidean", lambda: classify(*noisy(10_000, 20), **STANDARDISED)),
    Case(KNN, "text 20k cosine", lambda: classify(*text(20_000), metric="cosine")),
]
