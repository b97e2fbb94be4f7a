"""KDTree against its twin and against SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import spatial

from briskfit import KDTree, reference
from neighbor_cases import THREADS, as_lists, on, on_every_route, rows_and_queries, telling_radius

ORDERS = [2, 1, np.inf, 3, 1.5]


def assert_matches_twin(X, queries, k, p, boxsize=None):
    tree, twin = KDTree(X, boxsize=boxsize), reference.KDTree(X, boxsize=boxsize)
    distances, indices = twin.query(queries, k, p=p)
    r = telling_radius(distances, p)
    radii = r * (np.arange(len(queries)) % 3)
    bounded = twin.query(queries, k, p=p, distance_upper_bound=r)[1]
    balls = twin.query_radius_csr(queries, radii, p, return_distance=True)
    for workers in THREADS:
        found = tree.query(queries, k, p=p, workers=workers)
        assert_array_equal(found[1], indices)
        assert_allclose(found[0], distances, rtol=1e-14)
        assert_array_equal(tree.query(queries, k, 0, p, r, workers)[1], bounded)
        found = tree.query_radius_csr(queries, radii, p, workers, return_distance=True)
        assert_array_equal(found[0], balls[0])
        assert_array_equal(found[1], balls[1])
        assert_allclose(found[2], balls[2], rtol=1e-14)
        lengths = tree.query_ball_point(queries, radii, p, workers=workers, return_length=True)
        assert_array_equal(lengths, np.diff(balls[0]))
    if len(X) <= 257:
        pairs = twin.query_pairs(r, p, output_type="ndarray")
        assert_array_equal(tree.query_pairs(r, p, output_type="ndarray"), pairs)
        weights = np.arange(len(X)) % 5 - 1.5
        expected = twin.count_neighbors(twin, r, p, weights)
        assert tree.count_neighbors(tree, r, p, weights) == expected


@on_every_route
@given(case=rows_and_queries(), k=st.sampled_from([3, 1, 64, 65, 100]), p=st.sampled_from(ORDERS))
def test_matches_twin(isa, route, case, k, p):
    with on(route):
        assert_matches_twin(*case, k, p)


@given(
    seed=st.integers(0, 999),
    n=st.sampled_from([257, 33, 1]),
    boxsize=st.lists(st.sampled_from([8.0, 0.0, 16.0]), min_size=1, max_size=6),
    p=st.sampled_from([2, 1, np.inf, 3]),
)
def test_periodic_box_matches_twin(isa, seed, n, boxsize, p):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 16, (n, len(boxsize))) / 2
    assert_matches_twin(X, rng.integers(-60, 60, (20, len(boxsize))) / 2, 4, p, boxsize)


@pytest.mark.parametrize(("n", "columns"), [(2047, 2), (2048, 6), (40000, 3)])
def test_parallel_build_and_sorted_queries_match_scipy(isa, n, columns):
    rng = np.random.default_rng(0)
    X, others = rng.normal(size=(n, columns)), rng.normal(size=(2048, columns))
    tree, peer = KDTree(X), spatial.KDTree(X)
    for queries in (others, X):
        distances, indices = peer.query(queries, 3)
        for workers in THREADS:
            found = tree.query(queries, 3, workers=workers)
            assert_allclose(found[0], distances, rtol=1e-14)
            assert_array_equal(found[1], indices)
    assert as_lists(tree.query_ball_point(others, 0.3)) == as_lists(
        peer.query_ball_point(others, 0.3)
    )


def test_values_that_defeat_halving(isa):
    X = np.repeat(2.0 ** np.arange(-200, 200), 3)[::-1, None]
    assert_matches_twin(X, X[::40] * 1.25, 7, 2)


def assert_same(ours, theirs):
    """Equal in type, shape and value."""
    assert type(ours) is type(theirs)
    if isinstance(theirs, tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(theirs, list | set):
        assert ours == theirs
    elif np.asarray(theirs).dtype == object:
        assert ours.shape == theirs.shape
        assert ours.tolist() == theirs.tolist()
    else:
        assert_allclose(ours, theirs, rtol=1e-12, strict=True)


@pytest.fixture(params=[None, 1.0, [1, 0, 2]], ids=["open", "periodic", "mixed"])
def trees(request):
    """Two of our trees, and SciPy's over the same points."""
    rng = np.random.default_rng(0)
    points = rng.random((150, 3)), rng.random((70, 3))
    return [kind(X, boxsize=request.param) for kind in (KDTree, spatial.KDTree) for X in points]


@pytest.mark.parametrize("shape", [(3,), (1, 3), (5, 3), (2, 4, 3), (0, 3)])
def test_point_queries_match_scipy(trees, shape):
    tree, _, peer, _ = trees
    rng = np.random.default_rng(1)
    x = rng.uniform(-0.5, 1.5, shape)
    for p in ORDERS:
        for k in (1, 4, [1], [5, 2, 200], 160):
            for bound in (np.inf, 0.3):
                assert_same(tree.query(x, k, 0, p, bound), peer.query(x, k, 0, p, bound))
        for r in (0.4, 0, np.inf, rng.random(shape[:-1])):
            for options in ({"return_sorted": True}, {"return_length": True}):
                expected = peer.query_ball_point(x, r, p, **options)
                assert_same(tree.query_ball_point(x, r, p, **options), expected)


@pytest.mark.parametrize("p", ORDERS)
def test_pairs_match_scipy(trees, p):
    tree, other, peer, peer_other = trees
    expected = [sorted(found) for found in peer.query_ball_tree(peer_other, 0.2, p)]
    assert_same(tree.query_ball_tree(other, 0.2, p), expected)
    assert_same(tree.query_ball_tree(peer_other, 0.2, p), expected)
    for r in (0.2, 0):
        assert_same(tree.query_pairs(r, p), peer.query_pairs(r, p))
        pairs = np.unique(peer.query_pairs(r, p, output_type="ndarray"), axis=0)
        assert_same(tree.query_pairs(r, p, output_type="ndarray"), pairs)


@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_counts_match_scipy(trees, p):
    tree, other, peer, peer_other = trees
    first, second = np.linspace(-1, 2, tree.n), np.linspace(0, 3, other.n)
    for weights in (None, (first, second), (first, None), (None, second)):
        for r, cumulative in ((0.3, True), ([0.4, 0.1, 0.1], True), ([0.1, 0.2, 0.5], False)):
            expected = peer.count_neighbors(peer_other, r, p, weights, cumulative)
            assert_same(tree.count_neighbors(other, r, p, weights, cumulative), expected)
    assert_same(
        tree.count_neighbors(tree, 0.3, p, first), peer.count_neighbors(peer, 0.3, p, first)
    )


@pytest.mark.parametrize("kind", ["dok_matrix", "coo_matrix", "dict", "ndarray"])
def test_distance_matrix_matches_scipy(trees, kind):
    tree, other, peer, peer_other = trees
    for right, peer_right in ((other, peer_other), (tree, peer)):
        ours = tree.sparse_distance_matrix(right, 0.2, output_type=kind)
        theirs = peer.sparse_distance_matrix(peer_right, 0.2, output_type=kind)
        assert type(ours) is type(theirs)
        if kind == "dict":
            assert ours == pytest.approx(theirs)
        elif kind == "ndarray":
            assert ours.dtype == theirs.dtype
            assert_allclose(ours.tolist(), sorted(theirs.tolist()))
        else:
            assert ours.nnz == theirs.nnz
            assert_same(ours.toarray(), theirs.toarray())


@pytest.mark.parametrize("kind", ["dok_array", "coo_array"])
def test_distance_matrix_as_a_sparse_array(kind):
    found = KDTree([[0], [5]]).sparse_distance_matrix(KDTree([[2]]), 2, output_type=kind)
    assert type(found).__name__ == kind
    assert_array_equal(found.toarray(), [[2], [0]])


def test_attributes_match_scipy(trees):
    tree, _, peer, _ = trees
    for name in ("data", "n", "m", "leafsize", "mins", "maxes", "boxsize"):
        assert_array_equal(getattr(tree, name), getattr(peer, name), strict=True)


@pytest.mark.parametrize("name", ["cities", "letter", "shuttle", "sonar", "spam", "fashion_test"])
def test_real_data_gives_scipys_distances(data_folder, name):
    X = np.load(data_folder / f"{name}.npz")["X"]
    queries = X[:: max(X.size // 30000, 1)]
    expected = spatial.KDTree(X).query(queries, 6)[0]
    assert_allclose(KDTree(X).query(queries, 6)[0], expected, rtol=1e-13)
