"""Data for the workloads: files from the data folder, and seeded generators."""

import os
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn import datasets, preprocessing

from briskfit.bench._race import Unsupported


def size(rows):
    """The quick mode divides large inputs by ten."""
    return max(rows // 10, min(rows, 2000)) if os.environ.get("BRISKFIT_BENCH_QUICK") else rows


def real(name, scaled=False):
    """X as float64, and y if the file has labels."""
    folder = os.environ.get("BRISKFIT_BENCH_DATA")
    if not folder or not (path := Path(folder, f"{name}.npz")).exists():
        raise Unsupported(f"{name}.npz is absent: see --data")
    with np.load(path) as file:
        X, y = file["X"].astype(np.float64), file.get("y")
    rows = np.linspace(0, len(X) - 1, size(len(X))).astype(int)
    X, y = X[rows], None if y is None else y[rows]
    return preprocessing.scale(X) if scaled else X, y


def blobs(rows, columns, centers, deviation, dtype=np.float64):
    rng = np.random.default_rng(0)
    means = rng.uniform(-10, 10, (centers, columns))
    X = rng.normal(0, deviation, (size(rows), columns))
    return (X + means[rng.integers(centers, size=len(X))]).astype(dtype, copy=False)


def noise(rows, columns, dtype=np.float64):
    """Rows with no structure, on which bounds and trees prune little."""
    return np.random.default_rng(0).standard_normal((size(rows), columns), dtype)


def text(rows, words=30_000, topics=20):
    """TF-IDF rows of documents whose words follow Zipf's law, in part by topic; and the topics."""
    from sklearn.feature_extraction.text import TfidfTransformer

    rng, rows, length = np.random.default_rng(0), size(rows), 120
    topic = rng.integers(topics, size=rows)
    ranks = np.exp(rng.uniform(np.log(5), np.log(words), (rows, length))).astype(int)
    vocabularies = np.array([rng.permutation(words) for _ in range(topics)])
    chosen = np.where(rng.random(ranks.shape) < 0.15, vocabularies[topic[:, None], ranks], ranks)
    places = np.repeat(np.arange(rows, dtype=np.int32), length), chosen.ravel().astype(np.int32)
    counts = sp.csr_array((np.ones(chosen.size), places), shape=(rows, words))
    return sp.csr_array(TfidfTransformer().fit_transform(counts)), topic


def noisy(rows, columns=50, classes=2):
    X, y = datasets.make_classification(
        size(rows),
        columns,
        n_informative=min(20, columns),
        n_redundant=2 * (columns > 20),
        n_classes=classes,
        flip_y=0.05,
        random_state=0,
    )
    return preprocessing.scale(X), y


def friedman(rows, columns=10):
    X, y = datasets.make_friedman1(size(rows), columns, noise=1, random_state=0)
    return preprocessing.scale(X), preprocessing.scale(y)
