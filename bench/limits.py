"""Each kernel's share of this CPU's measured arithmetic or memory limit: python bench/limits.py

Every input leaves bounds nothing to skip, so the work is known: the multiply-adds of the plain
formula, or the bytes that must move. The time is that of the whole public call.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import briskfit
from briskfit import ga
from briskfit.bench._race import Track, repeat_timed
from inputs import noise
from sweep_report import table

F32 = np.float32


def matrix_product():
    square = noise(3072, 3072, F32)
    return lambda: square @ square, len(square) ** 3


def read_memory():
    parts = [np.ones(1 << 26) for _ in os.sched_getaffinity(0)]
    threads = ThreadPoolExecutor(len(parts))
    return lambda: list(threads.map(np.max, parts)), sum(part.nbytes for part in parts)


def nearest_centers(rows, columns, k, dtype):
    X = noise(rows, columns, dtype)
    model = briskfit.KMeans(k, init=X[:k], max_iter=1).fit(X[:k])
    return lambda: model.predict(X), X.size * k if k > 100 else X.nbytes


def dbscan_by_tiles():
    X = noise(16_000, 512, F32)
    return lambda: briskfit.DBSCAN(25).fit(X), X.size * len(X)


def tree_leaves():
    # Half of the pairs lie within this radius, so no box is wholly inside or outside it.
    tree = briskfit.KDTree(X := noise(3000, 32))
    return lambda: tree.query_ball_point(X, 36, p=1, return_length=True), X.size * len(X)


def svm_gradient():
    # Nearly every row starts at its bound, so the fit is one product with the kernel matrix.
    # So fine a `tol` rules float32 out.
    X = noise(16_000, 256)
    return lambda: briskfit.OneClassSVM(nu=0.999, tol=1e-6).fit(X), X.size * len(X)


def svm_prediction():
    X = noise(8000, 256)
    model = briskfit.OneClassSVM().fit(X)
    return lambda: model.predict(X), len(X) * model.support_vectors_.size


def ga_generation():
    optimizer = ga.Optimizer([(0, 1)] * 2000, population_size=2000, vectorized=True, random_state=0)
    # Breeding, the copy for the objective and survival each read and write the population.
    return lambda: optimizer.tell(optimizer.ask()[:, 0]), 6 * 2000 * 2000 * 8


def normal_equations():
    X = noise(100_000, 400)
    return lambda: briskfit.LinearRegression().fit(X, X[:, 0]), X.size * X.shape[1] / 2


LIMITS = {"float32": matrix_product, "memory": read_memory}
KERNELS = {
    ("k-means `predict`, 100,000 x 256, k=1,000", "int16"): (
        lambda: nearest_centers(100_000, 256, 1000, F32)
    ),
    ("k-means `predict`, 4 million x 32, k=4", "memory"): (
        lambda: nearest_centers(4_000_000, 32, 4, np.float64)
    ),
    ("DBSCAN by tiles, 16,000 x 512", "int16"): dbscan_by_tiles,
    ("KD-tree leaves, Manhattan count, 3,000 x 32", "float64"): tree_leaves,
    ("SVM `fit`, 16,000 x 256", "float64"): svm_gradient,
    ("SVM `predict`, 8,000 x 256", "float64"): svm_prediction,
    ("GA generation on one thread, 2,000 x 2,000", "memory"): ga_generation,
    ("Linear fit, 100,000 x 400", "float64"): normal_equations,
}


def best_rate(key):
    call, work = (LIMITS | KERNELS)[key]()
    return work / min(repeat_timed(call, budget=1)[0])


def main():
    with Track() as track:
        limits = {name: track.call("numpy", best_rate, name) for name in LIMITS}
        rates = {key: track.call("briskfit", best_rate, key) for key in KERNELS}
    # The room of one float32 product in an instruction holds two of int16, or half one of float64.
    limits |= {"int16": 2 * limits["float32"], "float64": limits["float32"] / 2}
    rows = [
        [name, kind, f"{rate / 1e9:.0f}", f"{limits[kind] / 1e9:.0f}", f"{rate / limits[kind]:.0%}"]
        for (name, kind), rate in rates.items()
    ]
    print(table(["Call", "Bound by", "Reached", "Limit", "Share"], rows, 2))


if __name__ == "__main__":
    main()
