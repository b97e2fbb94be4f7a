"""Inputs that the tests of neighbour search share."""

import numpy as np
import pytest
from hypothesis import strategies as st

from routes import forced

THREADS = (1, 2, 7)
ROUTES = {
    "free": {},
    "tree": {"neighbor_search": "tree"},
    "int16": {"neighbor_search": "tiles", "sketch_coding": "int16"},
    "float": {"neighbor_search": "tiles", "sketch_coding": "float"},
}
on_every_route = pytest.mark.parametrize("route", ROUTES)

# Both sides of a vector, a leaf, a block, a node, and a second cell of tiles.
ROWS = (1, 2, 7, 8, 9, 31, 32, 33, 64, 65, 256, 257, 383, 385)
# Both sides of the limits for a tree alone, for int16 sketches, and for a tree first.
COLUMNS = (1, 2, 3, 4, 5, 7, 8, 9, 24, 25, 33)
QUERIES = (1, 15, 16, 17, 33, 65)

METRICS = [
    {"metric": "euclidean"},
    {"metric": "manhattan"},
    {"metric": "chebyshev"},
    {"metric": "minkowski", "p": 3},
    {"metric": "sqeuclidean"},
    {"metric": "cosine"},
]

_KINDS = {
    "ties": lambda rng, shape: rng.integers(0, 4, shape),
    "normal": lambda rng, shape: rng.normal(size=shape),
    "copies": lambda rng, shape: rng.normal(size=(5, shape[1]))[rng.integers(5, size=shape[0])],
    "blobs": lambda rng, shape: rng.normal(size=shape) + 1e4 * rng.integers(4, size=(shape[0], 1)),
    "offset": lambda rng, shape: rng.integers(0, 9, shape) + 1e7,
    "outliers": lambda rng, shape: (
        rng.normal(size=shape) * rng.choice([1, 1e18], (shape[0], 1), p=[0.97, 0.03])
    ),
}


def on(route):
    return forced(**ROUTES[route])


def column(values):
    return np.array(values, dtype=np.float64)[:, None]


def largest_gap(a, b, scale=1):
    return scale * abs(a - b).max()


def as_lists(neighborhoods):
    return [list(found) for found in neighborhoods]


@st.composite
def rows_and_queries(draw):
    # Hypothesis favours its first choices, which in a short run would leave large sizes untried.
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, columns, queries = (rng.choice(sizes) for sizes in (ROWS, COLUMNS, QUERIES))
    kind = draw(st.sampled_from(list(_KINDS)))
    scale = draw(st.sampled_from([1, 2.0**-40, 2.0**30]))
    dtype = draw(st.sampled_from([np.float64, np.float32]))
    points = (_KINDS[kind](rng, (n + queries, columns)) * scale).astype(dtype)
    return points[:n], points[n:]


def telling_radius(distances, order=2):
    """A radius that some pairs meet exactly, unless that would hang on the last bit of pow()."""
    positive = np.sort(distances[(distances > 0) & np.isfinite(distances)])
    radius = float(positive[len(positive) // 2]) if len(positive) else 1.0
    return radius if order in (1, 2, np.inf) else radius * (1 + 1e-9)


def sparse_rows(rng, n, columns=120):
    """Too sparse to be made dense, with ties, copies and empty rows."""
    X = rng.integers(-2, 4, (n, columns)) * (rng.random((n, columns)) < 0.025)
    X[n // 2], X[-1] = X[0], 0
    return X.astype(np.float64)


def places(rng, n):
    """Latitudes and longitudes in degrees, crowded at a pole and across the date line."""
    centers = np.array([[88.0, 0], [0, 180], [-30, 20]])[rng.integers(3, size=n)]
    latitude, longitude = (centers + rng.normal(size=(n, 2))).T
    return np.column_stack([np.minimum(latitude, 90), (longitude + 180) % 360 - 180])
