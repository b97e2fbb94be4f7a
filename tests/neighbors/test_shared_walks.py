"""Queries that go down the KD-tree in groups, against the twin and against going alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from briskfit import KDTree, NearestNeighbors, reference
from neighbor_cases import THREADS, telling_radius
from routes import forced

every_order = pytest.mark.parametrize("p", [1, 2, np.inf])
KINDS = {
    "ties": lambda rng, shape: rng.integers(0, 5, shape).astype(float),
    "copies": lambda rng, shape: rng.normal(size=(5, shape[1]))[rng.integers(5, size=shape[0])],
    "float32": lambda rng, shape: rng.standard_normal(shape, np.float32),
    "outliers": lambda rng, shape: (
        rng.normal(size=shape) * rng.choice([1e-30, 1e128], (shape[0], 1), p=[0.9, 0.1])
    ),
}


def walking(how):
    return forced(neighbor_search="tree", tree_walk=how)


@every_order
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("rows", "columns", "k"), [(1, 2, 3), (7, 1, 9), (33, 3, 1), (33, 9, 40), (300, 2, 21)]
)
def test_groups_match_the_twin(isa, p, kind, rows, columns, k):
    # A group forms from 256 queries, or from the tree's own rows. The last here is not full.
    points = KINDS[kind](np.random.default_rng(0), (rows + 259, columns))
    tree, twin = KDTree(points[:rows]), reference.KDTree(points[:rows])
    for queries in points[rows:], tree.data:
        unbounded = twin.query(queries, k, p=p)
        radius = telling_radius(unbounded[0], p)
        bounded = twin.query(queries, k, p=p, distance_upper_bound=radius)
        for bound, (distances, indices) in (np.inf, unbounded), (radius, bounded):
            with walking("together"):
                found = tree.query(queries, k, p=p, distance_upper_bound=bound)
            assert_array_equal(found[1], indices)
            assert_allclose(found[0], distances, rtol=1e-14)


@every_order
@pytest.mark.parametrize("bound", [np.inf, 1, 0])
def test_a_deep_tree_gives_the_same_bits_on_either_walk(isa, p, bound):
    rng = np.random.default_rng(0)
    tree = KDTree(rng.integers(0, 24, (5000, 3)) / 2)
    for queries in tree.data, rng.integers(-9, 57, (2501, 3)) / 4:
        with walking("alone"):
            expected = tree.query(queries, 6, 0, p, bound)
        for workers, how in zip(THREADS, ["together", None, "together"], strict=True):
            with walking(how):
                assert_array_equal(tree.query(queries, 6, 0, p, bound, workers), expected)


@every_order
@pytest.mark.parametrize("kind", ["ties", "copies"])
def test_a_row_is_not_its_own_neighbor_among_its_copies(isa, p, kind):
    X = KINDS[kind](np.random.default_rng(0), (203, 2))
    with walking("together"):
        found = NearestNeighbors(n_neighbors=9, p=p).fit(X).kneighbors()
    distances, indices = reference.NearestNeighbors(n_neighbors=9, p=p).fit(X).kneighbors()
    assert_array_equal(found[1], indices)
    assert_allclose(found[0], distances, rtol=1e-14)
