"""The four core algorithms on real data that ships with scikit-learn."""

import argparse
import statistics
from typing import Any

import numpy as np
from sklearn import datasets
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

import briskfit
from briskfit._checks import Array
from briskfit.bench import _jobs as jobs
from briskfit.bench._race import Case, Entry, Track, format_seconds


def photo_pixels() -> Array:
    """The 273,280 colours of scikit-learn's photograph of a temple."""
    return datasets.load_sample_image("china.jpg").reshape(-1, 3)


def from_rows(X: Any, k: int) -> dict[str, Any]:
    """k-means inputs that start beside k distinct rows."""
    rng = np.random.default_rng(0)
    rows = X[rng.choice(X.shape[0], min(4 * k, X.shape[0]), replace=False)]
    rows = rows if isinstance(rows, np.ndarray) else rows.toarray()
    first = {row.tobytes(): number for number, row in enumerate(rows)}
    start = rows[list(first.values())[:k]]
    # On a grid such as a photo's colours, many rows lie midway between two others. scikit-learn
    # settles those ties by rounding, so the start is moved a hair off the grid.
    return {"X": X, "start": start * rng.uniform(0.999, 1.001, start.shape).astype(start.dtype)}


def split(X: Any, y: Array, **params: Any) -> dict[str, Any]:
    """Inputs for fitting on 80% of the rows and predicting the rest."""
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, random_state=0)
    return {"X": X, "y": y, "X_test": X_test, "y_test": y_test, **params}


def _digits() -> dict[str, Any]:
    """Handwritten digits, each also moved one pixel in four directions."""
    digits = datasets.load_digits()
    moves = [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)]
    images = np.concatenate([np.roll(digits.images, move, axis=(1, 2)) for move in moves])
    return split(images.reshape(-1, 64), np.tile(digits.target, len(moves)), model="SVC", C=10)


def _diabetes() -> dict[str, Any]:
    """The weights of a linear model with the least squared error."""
    X, y = map(scale, datasets.load_diabetes(return_X_y=True))
    gram, moments = X.T @ X / len(X), X.T @ y / len(X)

    def squared_error(weights: Array) -> Array:
        return 1 + np.einsum("ij,ij->i", weights @ gram - 2 * moments, weights)

    return {"f": squared_error, "space": [(-1, 1)] * 10, "population": 200, "generations": 500}


CASES = [
    Case(jobs.KMEANS, "64 colours of a photo", lambda: from_rows(photo_pixels() / 255, 64)),
    Case(
        jobs.DBSCAN,
        "clusters of 55,000 of its colours",
        lambda: {"X": photo_pixels()[::5].astype(float), "eps": 3.5, "min_samples": 10},
    ),
    Case(jobs.KDTREE, "10 nearest of each colour", lambda: {"X": photo_pixels() / 255, "k": 10}),
    Case(jobs.SVC, "9,000 handwritten digits", _digits),
    Case(jobs.GA, "a model of diabetes (SciPy: differential evolution)", _diabetes),
]
_NAMES = {"sklearn": "scikit-learn", "scipy": "SciPy"}


def main() -> int:
    """Print each result and time beside the peer's. Returns 1 if any answer differs."""
    argparse.ArgumentParser(prog="python -m briskfit.bench", description=__doc__).parse_args()
    briskfit.show_config()
    all_agree = True
    with Track() as track:
        for number, case in enumerate(CASES):
            print(f"\n{case.job.name}: {case.name}", flush=True)
            seconds, answers = [], []
            for name in (case.job.oracle, "briskfit"):
                times, answer = track.measure(Entry(__name__, number, name), budget=0.5)
                seconds.append(statistics.median(times))
                answers.append(answer)
                line = f"{_NAMES.get(name, name):<13}{format_seconds(seconds[-1]):>9}"
                print(f"  {line}   {case.job.describe(answer)}", flush=True)
            agrees = case.job.agrees(answers[1], answers[0])
            all_agree &= agrees
            verdict = "the answers agree" if agrees else "THE ANSWERS DIFFER"
            print(f"  {seconds[0] / seconds[1]:.1f} times as fast, and {verdict}")
    return 0 if all_agree else 1
