"""KDTree on awkward and invalid input, and across pickles, threads, forks and Ctrl-C."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from briskfit import KDTree, reference
from neighbor_cases import column

both_engines = pytest.mark.parametrize("Tree", [KDTree, reference.KDTree], ids=["compiled", "twin"])
POINTS = np.random.default_rng(0).integers(0, 30, (200, 6)).astype(np.float64)


@pytest.mark.parametrize("balanced", [True, False])
def test_many_copies_of_few_values(balanced):
    rng = np.random.default_rng(0)
    X = np.round(1 / (1 + np.exp(-rng.uniform(-10, 7, (300000, 1)))), 4)
    distances, indices = KDTree(X, leafsize=100, balanced_tree=balanced).query(X, 3)
    assert np.all(np.diff(np.sort(indices)) > 0)
    for i in range(0, len(X), 3000):
        assert_allclose(distances[i], np.sort(np.partition(abs(X - X[i]).ravel(), 2)[:3]))


@both_engines
@pytest.mark.parametrize("x", [0.25, 10.25, -19.75])
def test_periodic_queries_wrap(Tree, x):
    tree = Tree([[0.5, 5], [9.5, 5], [5, 5]], boxsize=10)
    assert_array_equal(tree.query([x, 5], 3), [[0.25, 0.75, 4.75], [0, 1, 2]])
    assert tree.query_pairs(1) == {(0, 1)}


@both_engines
def test_missing_neighbours(Tree):
    assert_array_equal(Tree(column([0, 3])).query([1], 4), [[1, 2, np.inf, np.inf], [0, 1, 2, 2]])


@both_engines
def test_a_ball_is_closed_and_an_upper_bound_open(Tree):
    tree = Tree([[3, 4]])
    assert tree.query_ball_point([0, 0], 5) == [0]
    assert tree.query_ball_point([0, 0], 4.999999999) == []
    assert tree.query_ball_point([0, 0], -6) == []
    assert tree.query([0, 0], distance_upper_bound=5) == (np.inf, 1)
    assert tree.query([3, 4], distance_upper_bound=0) == (np.inf, 1)


@pytest.mark.parametrize("scale", [1e120, 1e-120])
def test_extreme_scales(scale):
    found = KDTree(column([0, 3, 10]) * scale).query([4 * scale])
    assert_allclose(found, (scale, 1))


@both_engines
def test_no_data(Tree):
    tree, other = Tree(np.empty((0, 2))), Tree([[1, 2]])
    assert tree.query([1, 2]) == (np.inf, 0)
    assert tree.query_ball_point([1, 2], 9) == []
    assert tree.query_pairs(9) == set()
    assert tree.query_ball_tree(other, 9) == []
    assert other.query_ball_tree(tree, 9) == [[]]
    assert tree.count_neighbors(other, 9) == other.count_neighbors(tree, 9) == 0
    assert tree.sparse_distance_matrix(other, 9).shape == (0, 1)


@pytest.mark.parametrize(
    ("data", "options", "word"),
    [
        ([[0, np.nan]], {}, "finite"),
        ([[0, np.inf]], {}, "finite"),
        (pd.DataFrame([[1, pd.NA]], dtype="Float64"), {}, "NaN"),
        ([[1j, 2]], {}, "(?i)complex"),
        ([1, 2], {}, "2D"),
        (np.empty((3, 0)), {}, "feature"),
        (sp.eye_array(2), {}, "dense"),
        (column([0, 3, 10]) * 1e200, {}, "too large"),
        (column([0, 3, 10]) * 1e-200, {}, "too small"),
        ([[10, 1]], {"boxsize": 10}, "box"),
        ([[-0.5, 1]], {"boxsize": 10}, "box"),
        ([[1, 1]], {"boxsize": [5, 5, 5]}, "boxsize"),
        ([[1, 1]], {"boxsize": -1}, "boxsize"),
        ([[1, 1]], {"leafsize": 0}, "leafsize"),
    ],
)
def test_bad_data(data, options, word):
    with pytest.raises((ValueError, TypeError), match=word):
        KDTree(data, **options)


@pytest.mark.parametrize(
    ("call", "word"),
    [
        (lambda tree: tree.query([0, np.nan]), "finite"),
        (lambda tree: tree.query_ball_point([0, -np.inf], 1), "finite"),
        (lambda tree: tree.query([0, 1e200]), "too large"),
        (lambda tree: tree.query([0, 0, 0]), "dimension"),
        (lambda tree: tree.query([0, 0], p=0.5), "^p "),
        (lambda tree: tree.query([0, 0], k=0), "^k "),
        (lambda tree: tree.query([0, 0], k=[1, 0]), "^k "),
        (lambda tree: tree.query([0, 0], k=None), "^k "),
        (lambda tree: tree.query([0, 0], eps=-1), "eps"),
        (lambda tree: tree.query([0, 0], workers=0), "workers"),
        (lambda tree: tree.query([0, 0], distance_upper_bound=np.nan), "distance_upper_bound"),
        (lambda tree: tree.query_ball_point([0, 0], np.nan), "^r "),
        (lambda tree: tree.query_ball_point(tree.data, [1, 2, 3]), "^r "),
        (lambda tree: tree.query_pairs(1, output_type="list"), "output_type"),
        (lambda tree: tree.sparse_distance_matrix(tree, 1, output_type="csr"), "output_type"),
        (lambda tree: tree.query_ball_tree(tree.data, 1), "KDTree"),
        (lambda tree: tree.query_ball_tree(KDTree([[0]]), 1), "dimension"),
        (lambda tree: tree.query_ball_tree(KDTree([[0, 0]], boxsize=9), 1), "boxsize"),
        (lambda tree: tree.count_neighbors(tree, [2, 1], cumulative=False), "ascending"),
        (lambda tree: tree.count_neighbors(tree, 1, weights=np.ones(3)), "weights"),
    ],
)
def test_bad_queries(call, word):
    with pytest.raises((ValueError, TypeError), match=word):
        call(KDTree([[0, 1], [2, 3]]))


LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "read-only": lambda X: np.frombuffer(X.tobytes()).reshape(X.shape),
    "unaligned": lambda X: np.frombuffer(b"0" + X.tobytes(), offset=1).reshape(X.shape),
    "lists": np.ndarray.tolist,
    "Int64": lambda X: pd.DataFrame(X).astype("Int64"),
    "Float64": lambda X: pd.DataFrame(X).astype("Float64"),
    **{kind: lambda X, kind=kind: X.astype(kind) for kind in (">f8", "O", "f2", "f4", "u1")},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_does_not_matter(layout):
    X = LAYOUTS[layout](POINTS)
    for boxsize in (None, 30):
        tree, plain = KDTree(X, boxsize=boxsize), KDTree(POINTS, boxsize=boxsize)
        assert_array_equal(tree.query(X, 4), plain.query(POINTS, 4))
        assert tree.query_pairs(12) == plain.query_pairs(12)
        assert_array_equal(tree.data, POINTS, strict=True)
    assert_array_equal(np.asarray(X, dtype=np.float64), POINTS)


def test_data_is_copied_only_on_request():
    X = POINTS.copy()
    assert np.shares_memory(KDTree(X).data, X)
    tree = KDTree(X, copy_data=True)
    X[:] = 0
    assert_array_equal(tree.query(POINTS, 3), KDTree(POINTS).query(POINTS, 3))


@both_engines
@pytest.mark.parametrize("boxsize", [None, 30])
def test_pickle(Tree, boxsize):
    tree = Tree(POINTS, leafsize=7, boxsize=boxsize)
    loaded = pickle.loads(pickle.dumps(tree))
    assert (type(loaded), loaded.leafsize) == (Tree, 7)
    assert_array_equal(loaded.query(POINTS + 9, 3), tree.query(POINTS + 9, 3))


def test_queries_from_many_python_threads():
    X = np.random.default_rng(0).normal(size=(5000, 8))
    tree = KDTree(X)
    expected = tree.query(X, 3, workers=1)
    with ThreadPoolExecutor(8) as pool:
        for found in pool.map(lambda _: tree.query(X, 3, workers=2), range(8)):
            assert_array_equal(found, expected)


PRELUDE = """
import os, signal, threading
import numpy as np
from briskfit import KDTree
X = np.random.default_rng(0).normal(size=(20000, 3))
search = lambda: KDTree(X).query(X, 3, workers=2)[1]
expected = search()
"""
FORK = """
child = os.fork()
same = np.array_equal(search(), expected)
if child == 0:
    os._exit(not same)
assert same and os.waitpid(child, 0)[1] == 0
"""
# Left alone, this query would take many times the limit on the process.
INTERRUPT = """
wide = np.random.default_rng(0).normal(size=(200000, 40))
tree = KDTree(wide)
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
try:
    tree.query(wide, 5, p=2.5, workers=2)
except KeyboardInterrupt:
    assert np.array_equal(search(), expected)
else:
    raise AssertionError("not interrupted")
"""


@pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
@pytest.mark.parametrize("script", [FORK, INTERRUPT], ids=["fork", "interrupt"])
def test_search_works_after(script):
    subprocess.run([sys.executable, "-c", PRELUDE + script], check=True, timeout=30)
