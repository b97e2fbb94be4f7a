"""The four core jobs, as briskfit, its twin and scikit-learn or SciPy do them."""

import functools
import importlib
import itertools
import math
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels

from briskfit._checks import Array, same_kind_as
from briskfit.bench._race import Contender, Job

Call = Callable[[], Any]


def by_library(prepare: Callable[..., Call], **peers: str) -> dict[str, Contender]:
    """Contenders that differ only in the module that `prepare` gets as its first argument."""

    def contender(module: str, **inputs: Any) -> Call:
        return prepare(importlib.import_module(module), **inputs)

    modules = {"briskfit": "briskfit", "twin": "briskfit.reference", **peers}
    return {name: functools.partial(contender, module) for name, module in modules.items()}


def all_cores(estimator: Any) -> Any:
    return estimator.set_params(n_jobs=-1) if "n_jobs" in estimator.get_params() else estimator


def within(share: float) -> Callable[[Any, Any], bool]:
    return lambda ours, theirs: bool(np.allclose(ours, theirs, rtol=share, atol=0))


def fit_kmeans(library: Any, X: Any, start: Array, iterations: int = 30) -> Call:
    return lambda: library.KMeans(len(start), init=start, max_iter=iterations, tol=0).fit(X)


def inertia_of(model: Any, X: Any, **_: Any) -> float:
    """Recomputed in float64 from the centres, because scikit-learn sums float32 in float32."""
    centers = np.asarray(getattr(model, "cluster_centers_", model), dtype=np.float64)
    norms, total = np.square(centers).sum(axis=1), 0.0
    for start in range(0, X.shape[0], 2048):
        rows = X[start : start + 2048].astype(np.float64)
        total += (norms - 2 * (rows @ centers.T)).min(axis=1).sum() + (rows * rows).sum()
    return total


# In float32, scikit-learn's rounding sends a few rows to other clusters.
KMEANS = Job(
    "k-means",
    by_library(fit_kmeans, sklearn="sklearn.cluster"),
    "sklearn",
    inertia_of,
    within(1e-3),
    "inertia {:.7g}".format,
)


def fit_dbscan(library: Any, X: Any, **params: Any) -> Call:
    return lambda: all_cores(library.DBSCAN(**params)).fit(X).labels_


def labels_digest(labels: Array, **_: Any) -> tuple[int, int, int]:
    return int(labels.max()) + 1, int(np.sum(labels < 0)), zlib.crc32(labels.astype(np.int64).data)


DBSCAN = Job(
    "DBSCAN",
    by_library(fit_dbscan, sklearn="sklearn.cluster"),
    "sklearn",
    labels_digest,
    lambda ours, theirs: ours == theirs,
    lambda answer: f"{answer[0]} clusters, {answer[1]} noise",
)


def search_tree(library: Any, X: Array, queries: Any = None, k: int = 0, r: float = 0) -> Call:
    points = X.copy() if queries is None else queries
    if k:
        return lambda: library.KDTree(X).query(points, k, workers=-1)[0]
    return lambda: library.KDTree(X).query_ball_point(points, r, workers=-1, return_length=True)


KDTREE = Job(
    "KD-tree",
    by_library(search_tree, scipy="scipy.spatial"),
    "scipy",
    lambda found, **_: float(np.sum(found, dtype=np.float64)),
    within(1e-11),
    "sum {:.10g}".format,
)


def fit_and_predict(
    library: Any, model: str, X: Any, y: Array, X_test: Any, y_test: Array, **params: Any
) -> Call:
    def call() -> tuple[Any, Array]:
        fitted = all_cores(getattr(library, model)(**params)).fit(X, y)
        return fitted, fitted.predict(X_test)

    return call


def dual_objective(model: Any, X: Any) -> float:
    """The C-SVC dual, summed over the pairs of classes, from the public attributes alone."""
    variance = X.var() if isinstance(X, np.ndarray) else (X * X).mean() - X.mean() ** 2
    gamma = 1 / (X.shape[1] * variance) if model.gamma == "scale" else model.gamma
    kernel = {"metric": model.kernel, "gamma": gamma, "degree": model.degree, "coef0": model.coef0}
    coefficients, vectors = same_kind_as(model.dual_coef_, False), X[model.support_].astype(float)
    owner = np.repeat(np.arange(len(model.n_support_)), model.n_support_)
    total = 0.0
    for i, j in itertools.combinations(range(len(model.n_support_)), 2):
        beta = (owner == i) * coefficients[j - 1] + (owner == j) * coefficients[i]
        rows, beta = vectors[np.flatnonzero(beta)], beta[beta != 0]
        total += np.abs(beta).sum()
        for part in np.array_split(np.arange(len(beta)), math.ceil(len(beta) / 2000)):
            values = pairwise_kernels(rows[part], rows, filter_params=True, **kernel)
            total -= beta[part] @ values @ beta / 2
    return total


SVC = Job(
    "SVC",
    by_library(fit_and_predict, sklearn="sklearn.svm"),
    "sklearn",
    lambda result, X, y_test, **_: (dual_objective(result[0], X), np.mean(result[1] == y_test)),
    lambda ours, theirs: within(1e-4)(ours[0], theirs[0]) and abs(ours[1] - theirs[1]) < 0.005,
    lambda answer: f"dual {answer[0]:.6g}, accuracy {answer[1]:.3f}",
)


def evolve(
    library: Any, f: Any, space: Any, population: int, generations: int, seed: int = 0
) -> Call:
    options = {"population_size": population, "max_generations": generations, "random_state": seed}
    return lambda: library.ga.minimize(f, space, vectorized=True, **options).fun


def differential_evolution(
    f: Any, space: Any, population: int, generations: int, seed: int = 0
) -> Call:
    from scipy import optimize

    low, high = np.transpose(space)
    start = np.random.default_rng(seed).uniform(low, high, (population, len(space)))
    options = {"init": start, "maxiter": generations, "tol": 0, "polish": False, "rng": seed}
    return lambda: (
        optimize.differential_evolution(
            lambda columns: f(columns.T), space, vectorized=True, updating="deferred", **options
        ).fun
    )


# Searches differ by design, so the check is that ours ends no worse after as many evaluations.
GA = Job(
    "GA",
    {**by_library(evolve), "scipy": differential_evolution},
    "scipy",
    lambda best, **_: float(best),
    lambda ours, theirs: ours <= theirs + 1e-9 * max(1, abs(theirs)),
    "best {:.6g}".format,
)
