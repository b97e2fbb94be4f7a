"""Problems and comparisons that several of the GA's test files use."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_equal

from briskfit import ga

BOX = [(-5, 5)] * 3
SELECTIONS = ["tournament", "roulette", "rank", "sus", "truncation"]
MIXED = {
    "real": (-1, 1),
    "log": ga.Real(1e-3, 1e3, log=True),
    "coded": ga.Real(0, 1, bits=6, gray=True),
    "whole": ga.Integer(-3, 9),
    "kind": ga.Categorical(["a", None, (1, 2)]),
    "flags": ga.Binary(5),
    "tour": ga.Permutation(4),
}

every_selection = pytest.mark.parametrize("selection", SELECTIONS)


def sphere(x):
    return np.sum(np.square(x), axis=-1)


def mixed_cost(p):
    """0 at its best point in MIXED."""
    numbers = p["real"] ** 2 + np.log10(p["log"]) ** 2 + p["coded"] + abs(p["whole"] - 4)
    misplaced = np.sum(p["tour"] != np.arange(4))
    return numbers + (p["kind"] is not None) + p["flags"].sum() + misplaced


def search(f=sphere, space=BOX, run=ga.minimize, **options):
    small = {"population_size": 20, "max_generations": 10, "random_state": 0}
    return run(f, space, **small | options)


def assert_same_result(found, expected):
    assert_equal(dict(found), dict(expected))


def labelled(rows=60, columns=4):
    """Two overlapping classes, which only columns 0 and 2 tell apart."""
    X, y = np.random.default_rng(0).normal(size=(rows, columns)), np.arange(rows) % 2
    X[:, [0, 2]] += 1.5 * y[:, None]
    return X, y


def breast_cancer(data_folder):
    table = pd.read_csv(data_folder / "breast_cancer.csv", na_values="?").dropna()
    assert len(table) == 683
    return table.drop(columns="Class"), table["Class"]


class Recorded:
    """An objective that keeps its points and values, and can raise `error` after some calls."""

    def __init__(self, f=sphere, error=None, after=None):
        self.f, self.error, self.after = f, error, after
        self.points, self.values = [], []

    def __call__(self, x):
        if len(self.values) == self.after:
            raise self.error
        self.points.append(x)
        self.values.append(self.f(x))
        return self.values[-1]
