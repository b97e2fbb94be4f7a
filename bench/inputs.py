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


def text(rows, words=30_000, topics=20, length=120):
    """TF-IDF rows of documents whose words follow Zipf's law, in part by topic; and the topics."""
    from sklearn.feature_extraction.text import TfidfTransformer

    rng, rows = np.random.default_rng(0), size(rows)
    topic = rng.integers(topics, size=rows)
    ranks = np.exp(rng.uniform(np.log(5), np.log(words), (rows, length))).astype(int)
    vocabularies = np.array([rng.permutation(words) for _ in range(topics)])
    chosen = np.where(rng.random(ranks.shape) < 0.15, vocabularies[topic[:, None], ranks], ranks)
    places = np.repeat(np.arange(rows, dtype=np.int32), length), chosen.ravel().astype(np.int32)
    counts = sp.csr_array((np.ones(chosen.size), places), shape=(rows, words))
    return sp.csr_array(TfidfTransformer().fit_transform(counts)), topic


def hashed(X, columns=2**20):
    """The columns of a sparse X, scattered among as many as HashingVectorizer makes."""
    places = np.sort(np.random.default_rng(0).choice(columns, X.shape[1], replace=False))
    indices = places[X.indices].astype(np.int32)
    return sp.csr_array((X.data, indices, X.indptr), shape=(X.shape[0], columns))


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


def survey(rows, columns, classes):
    """A table of correlated columns, in turn bell-shaped, skewed, counts and flags; and a target.

    The target is one of `classes`, or a quantity if that is 0.
    """
    rng, factors = np.random.default_rng(columns), 2 + int(columns**0.5)
    hidden = rng.normal(size=(9, factors))[rng.integers(9, size=rows)]
    hidden += rng.normal(size=hidden.shape)
    X = hidden @ rng.normal(size=(factors, columns)) / (2 * factors) ** 0.5
    X += rng.normal(0, 0.4, X.shape)
    X[:, 1::5] = np.exp(X[:, 1::5] / 2)
    X[:, 3::5] = np.abs(X[:, 3::5] * 2).round()
    X[:, 4::10] = X[:, 4::10] > 0.5
    scores = np.tanh(hidden @ rng.normal(size=(factors, 12)) / 3) @ rng.normal(
        size=(12, classes or 1)
    )
    scores = preprocessing.scale(scores) + rng.normal(0, 0.3, scores.shape)
    return X, scores.argmax(axis=1) if classes else scores[:, 0]
