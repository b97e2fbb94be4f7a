"""What the sweep times: each public call of each model, and the data that it is given."""

import dataclasses
import functools
import importlib
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from briskfit.bench._jobs import all_cores, inertia_of, labels_digest, within
from briskfit.bench._race import Unsupported
from inputs import survey, text

FORMS = ("float64", "float32", "DataFrame", "CSR")
TINY_ROWS = 120


class Data(NamedTuple):
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray
    radius: float  # Holds about 20 training rows.


class Call(NamedTuple):
    """`run(model, queries)` is timed. `digest(result, data)` is compared with the oracle's."""

    name: str
    run: Callable[[Any, Any], Any]
    digest: Callable[[Any, Data], Any]
    agrees: Callable[[Any, Any], bool]


@dataclasses.dataclass(frozen=True)
class Subject:
    name: str
    rows: int  # The usual size.
    sparse_rows: int  # 0 if it takes no sparse input.
    columns: int
    classes: int  # 0 for a quantity.
    # By contender: a function from the data to the fit, which is timed. The second is the oracle.
    fits: dict[str, Callable[[Data], Callable[[], Any]]]
    calls: list[Call]  # The first also serves for one row.
    check: Call | None = None  # Of the fitted model itself.
    # Peers that would take minutes on the largest size.
    too_slow: tuple[str, ...] = ()


def training_rows(subject: Subject, size: str, form: str) -> int:
    usual = subject.sparse_rows if form == "CSR" else subject.rows
    return {"tiny": TINY_ROWS, "usual": usual, "10x": 10 * usual}[size]


def data_for(subject: Subject, size: str, form: str) -> Data:
    rows = training_rows(subject, size, form)
    total = rows + rows // 4
    if form == "CSR":
        X, topic = text(total, words=4000, topics=subject.classes or 6, length=40)
        y = topic if subject.classes else X @ np.random.default_rng(1).normal(size=4000) + topic / 2
        gaps = np.sqrt(np.abs(2 - 2 * (X[:50] @ X[:rows].T).toarray()))
    else:
        X, y = survey(total, subject.columns, subject.classes)
        gaps = np.array([np.linalg.norm(X[:rows] - row, axis=1) for row in X[:50]])
    radius = float(np.median(np.partition(gaps, 20, axis=1)[:, 20])) * 1.0001
    if form == "float32":
        X = X.astype(np.float32)
    if form == "DataFrame":
        X = pd.DataFrame({f"column {c}": _whole_if_possible(X[:, c]) for c in range(X.shape[1])})
    return Data(X[:rows].copy(), y[:rows], X[rows:].copy(), y[rows:], radius)


def _whole_if_possible(values):
    return values.astype(np.int64) if np.all(values == values.round()) else values


def no_worse(slack):
    """For models whose random choices differ between libraries."""
    return lambda ours, theirs: ours >= theirs - slack


def method(name, digest, agrees, *args, **kwargs):
    return Call(name, lambda model, X: getattr(model, name)(X, *args, **kwargs), digest, agrees)


def quality(found, data):
    """Accuracy or R², whose chance variation on a few rows is not held against anyone."""
    if data.y.dtype.kind == "f":
        score = 1 - np.mean(np.square(found - data.y_test)) / data.y_test.var()
    else:
        score = np.mean((found if found.ndim == 1 else found.argmax(axis=1)) == data.y_test)
    return float(score) if len(found) > TINY_ROWS else 0.0


def magnitude(values, data):
    return float(np.abs(values).sum(dtype=np.float64))


def distances(found, data):
    return magnitude(found[0], data)


def listed(lists, data):
    return sum(map(len, lists))


def stored(graph, data):
    return graph.nnz


def row_count(result, data):
    return (result[0] if isinstance(result, tuple) else result).shape[0]


def scored(slack, *names):
    return [method(name, quality, no_worse(slack)) for name in ("predict", *names)]


def estimator(name, package, intelex=True, **params):
    """A parameter may be a function of the data."""

    def prepare(module, data):
        cls = getattr(importlib.import_module(module), name)
        given = {key: value(data) if callable(value) else value for key, value in params.items()}
        return lambda: all_cores(cls(**given)).fit(data.X, data.y)

    modules = {"briskfit": "briskfit", "sklearn": f"sklearn.{package}"}
    modules |= {"intelex": f"sklearnex.{package}"} if intelex else {}
    return {name: functools.partial(prepare, module) for name, module in modules.items()}


def function(name, package, call):
    def prepare(module, data):
        return functools.partial(call, getattr(importlib.import_module(module), name), data)

    modules = {"briskfit": "briskfit", "sklearn": f"sklearn.{package}"}
    return {name: functools.partial(prepare, module) for name, module in modules.items()}


def result(digest, agrees):
    return Call("fit", None, digest, agrees)


def dbscan_package(data):
    import dbscan

    if not 2 <= data.X.shape[1] <= 20:
        raise Unsupported("only 2 to 20 dimensions")
    return lambda: dbscan.DBSCAN(np.ascontiguousarray(data.X), data.radius, 10)[0]


def kd_tree(module):
    def prepare(data):
        return functools.partial(importlib.import_module(module).KDTree, data.X)

    return prepare


class NearestOnly:
    """Gives SciPy's `query` to a peer that has another, and no further call."""

    def __init__(self, query):
        self.query = lambda X, k, workers: query(np.asarray(X), k)


def pykdtree(data):
    from pykdtree.kdtree import KDTree

    return lambda: NearestOnly(KDTree(np.asarray(data.X)).query)


def pynanoflann(data):
    from pynanoflann import KDTree

    def fit():
        (tree := KDTree()).fit(np.asarray(data.X))
        return NearestOnly(functools.partial(tree.kneighbors, n_jobs=len(os.sched_getaffinity(0))))

    return fit


def given_radius(name, run, digest):
    """A radius is noted on the model after the fit, so `run` gets (model, queries, radius)."""
    return Call(name, lambda model, X: run(model, X, model.sweep_radius), digest, CLOSE)


CLOSE, ROUGHLY = within(1e-4), within(0.01)
PATHS = [method("apply", row_count, CLOSE), method("decision_path", row_count, CLOSE)]
DECISIONS = method("decision_function", magnitude, ROUGHLY)
NEAREST = method("kneighbors", distances, CLOSE)
INERTIA = result(lambda model, data: -inertia_of(model, _plain(data.X)), lambda a, b: a >= b * 1.1)
LABELS = result(
    lambda model, data: labels_digest(getattr(model, "labels_", model))[:2], within(0.001)
)
SEEDED = {"random_state": 0}
EPOCHS = {"max_iter": 15, "n_iter_no_change": 15, **SEEDED}
QUADRATIC = ("sklearn",)


def _plain(X):
    return X.to_numpy() if isinstance(X, pd.DataFrame) else X


def start(data):
    """The same start for all, since they seed differently and the run's length is chance."""
    rows = _plain(data.X)[:14]
    return (rows if isinstance(rows, np.ndarray) else rows.toarray()) * 1.001


def svm(name, rows, sparse_rows, columns, classes, intelex=True, **params):
    calls = [*scored(0.01), *([DECISIONS] if classes else [])]
    fits = estimator(name, "svm", intelex, **params)
    return Subject(
        name, rows, sparse_rows, columns, classes, fits, calls, None, QUADRATIC * intelex
    )


def tree(name, rows, sparse_rows, columns, classes):
    is_forest = "Forest" in name
    fits = estimator(name, "ensemble" if is_forest else "tree", is_forest, **SEEDED)
    calls = scored(0.03 if is_forest else 0.1, *["predict_proba"] * bool(classes))
    return Subject(name, rows, sparse_rows, columns, classes, fits, calls + PATHS)


SUBJECTS = [
    Subject(
        "KMeans",
        60_000,
        10_000,
        27,
        5,
        estimator("KMeans", "cluster", n_clusters=14, init=start, max_iter=40),
        [
            method("predict", magnitude, ROUGHLY),
            method("transform", magnitude, ROUGHLY),
            method("score", magnitude, ROUGHLY),
        ],
        INERTIA,
    ),
    Subject(
        "kmeans_plusplus",
        40_000,
        5000,
        45,
        5,
        function("kmeans_plusplus", "cluster", lambda f, data: f(data.X, 25, random_state=0)[0]),
        [],
        INERTIA,
    ),
    Subject(
        "silhouette_score",
        1500,
        1000,
        33,
        5,
        function("silhouette_score", "metrics", lambda f, data: f(data.X, data.y)),
        [],
        result(lambda score, data: score, within(1e-3)),
    ),
    Subject(
        "DBSCAN",
        6000,
        1200,
        9,
        5,
        estimator("DBSCAN", "cluster", eps=lambda data: data.radius, min_samples=10)
        | {"dbscan": dbscan_package},
        [],
        LABELS,
    ),
    Subject(
        "KDTree",
        30_000,
        0,
        4,
        5,
        {"briskfit": kd_tree("briskfit"), "scipy": kd_tree("scipy.spatial")}
        | {"pykdtree": pykdtree, "pynanoflann": pynanoflann},
        [
            method("query", distances, CLOSE, 8, workers=-1),
            given_radius(
                "query_ball_point", lambda t, X, r: t.query_ball_point(X, r, workers=-1), listed
            ),
            given_radius(
                "query_pairs",
                lambda t, X, r: t.query_pairs(r / 2, output_type="ndarray"),
                row_count,
            ),
            given_radius("count_neighbors", lambda t, X, r: t.count_neighbors(t, r), magnitude),
            given_radius(
                "sparse_distance_matrix",
                lambda t, X, r: t.sparse_distance_matrix(t, r / 2, output_type="coo_matrix"),
                stored,
            ),
        ],
    ),
    Subject(
        "NearestNeighbors",
        6000,
        1500,
        40,
        5,
        estimator("NearestNeighbors", "neighbors", n_neighbors=12),
        [
            NEAREST,
            method("kneighbors_graph", stored, CLOSE),
            given_radius(
                "radius_neighbors",
                lambda model, X, r: model.radius_neighbors(X, r)[1],
                listed,
            ),
        ],
    ),
    Subject(
        "KNeighborsClassifier",
        8000,
        1500,
        11,
        7,
        estimator("KNeighborsClassifier", "neighbors"),
        scored(0.01, "predict_proba"),
    ),
    Subject(
        "KNeighborsRegressor",
        4000,
        1500,
        130,
        0,
        estimator("KNeighborsRegressor", "neighbors", weights="distance"),
        scored(0.01),
    ),
    svm("SVC", 2500, 600, 23, 4),
    svm("NuSVC", 1500, 600, 60, 2, nu=0.4),
    svm("SVR", 1500, 600, 14, 0),
    svm("NuSVR", 1200, 500, 35, 0),
    Subject(
        "OneClassSVM",
        1500,
        500,
        19,
        3,
        estimator("OneClassSVM", "svm", intelex=False, nu=0.2),
        [method("predict", lambda found, data: np.mean(found < 0), no_worse(0.04)), DECISIONS],
    ),
    Subject(
        "LinearRegression",
        50_000,
        10_000,
        55,
        0,
        estimator("LinearRegression", "linear_model"),
        scored(1e-3),
    ),
    tree("DecisionTreeClassifier", 10_000, 2000, 21, 3),
    tree("DecisionTreeRegressor", 10_000, 1000, 13, 0),
    tree("RandomForestClassifier", 4000, 600, 30, 4),
    tree("RandomForestRegressor", 2500, 200, 12, 0),
    Subject(
        "MLPClassifier",
        5000,
        500,
        38,
        6,
        estimator("MLPClassifier", "neural_network", intelex=False, **EPOCHS),
        scored(0.05, "predict_proba"),
    ),
    Subject(
        "MLPRegressor",
        5000,
        500,
        17,
        0,
        estimator("MLPRegressor", "neural_network", False, hidden_layer_sizes=(64, 48), **EPOCHS),
        scored(0.1),
    ),
]
