"""`count_neighbors` gives for many radii at once what it gives for each alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import spatial

from briskfit import KDTree, _pair_counts

RNG = np.random.default_rng(0)
POINTS = {"smooth": RNG.random((150, 3)) * 4, "grid": RNG.integers(0, 4, (150, 3)) * 1.0}
ROOTS = np.sqrt(np.arange(12.0))
RADII = np.r_[ROOTS, np.nextafter(ROOTS, 9), np.nextafter(ROOTS, -9), RNG.random(20) * 3, -1]


@pytest.fixture(autouse=True)
def always_listed_in_small_batches(monkeypatch):
    monkeypatch.setattr(_pair_counts, "_PAIRS_PER_SEARCH", np.inf)
    monkeypatch.setattr(_pair_counts, "_BATCH_PAIRS", 1000)


@pytest.mark.parametrize("kind", POINTS)
@pytest.mark.parametrize("p", [1, 2, 2.5, np.inf])
@pytest.mark.parametrize("boxed", [False, True])
@pytest.mark.parametrize("scale", [1, 2.0**-300, 2.0**300])
def test_counts_equal_those_of_single_radii(kind, p, boxed, scale):
    X, radii = POINTS[kind] * scale, RADII * scale
    tree, other = (KDTree(part, boxsize=4 * scale if boxed else None) for part in (X[:60], X[50:]))
    expected = [tree.count_neighbors(other, r, p) for r in radii]
    assert_array_equal(tree.count_neighbors(other, radii, p), np.array(expected), strict=True)


@pytest.mark.parametrize("kind", POINTS)
@pytest.mark.parametrize("weighted", [(True, True), (True, False), (False, True)])
def test_weighted_counts_match_scipy(kind, weighted):
    X, radii = POINTS[kind], np.r_[np.linspace(0, 3, 13), np.inf]
    weights = tuple(np.linspace(-1, 2, len(X)) if has else None for has in weighted)
    ours, theirs = (
        tree.count_neighbors(tree, radii, weights=weights)
        for tree in (KDTree(X), spatial.KDTree(X))
    )
    assert_allclose(ours, theirs, rtol=1e-12)


def test_radii_whose_squares_lose_their_digits():
    tree = KDTree(np.r_[np.arange(20) * 1e-162, 1][:, None])
    radii = np.linspace(1e-163, 2e-161, 50)
    expected = [tree.count_neighbors(tree, r) for r in radii]
    assert_array_equal(tree.count_neighbors(tree, radii), expected)


def test_an_empty_tree_has_no_pairs():
    empty, tree = KDTree(np.empty((0, 3))), KDTree(POINTS["grid"])
    assert not empty.count_neighbors(tree, RADII).any()
    assert not tree.count_neighbors(empty, RADII).any()
