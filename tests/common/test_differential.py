"""Each estimator against its twin on random problems: they agree, or the input is clearly refused.

A seed fixes a whole case. BRISKFIT_SEEDS=START:STOP chooses the seeds that each estimator gets.
"""

import os
import re
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier

import briskfit
from briskfit import _briskfit, reference
from briskfit.reference._engine.base import costs, dense
from briskfit.reference._engine.svm import kernel_matrix
from estimators import ESTIMATORS
from routes import forced

SEEDS = range(*map(int, os.environ.get("BRISKFIT_SEEDS", "0:100").split(":")))

KINDS = {
    "normal": lambda X, rng: X,
    "ties": lambda X, rng: np.round(X),
    "near ties": lambda X, rng: np.round(X) + 1e-7 * X,
    "duplicates": lambda X, rng: X[rng.integers(len(X) // 4 + 1, size=len(X))],
    "offset": lambda X, rng: X + 1e4,
    "outliers": lambda X, rng: X * np.where(rng.random((len(X), 1)) < 0.05, 1e6, 1),
    "column scales": lambda X, rng: X * 10.0 ** rng.integers(-6, 3, X.shape[1]),
    "constant columns": lambda X, rng: np.where(rng.random(X.shape[1]) < 0.5, 0.1, X),
    "mostly zero": lambda X, rng: X * (rng.random(X.shape) < 0.15),
}
LAYOUTS = {
    "C": np.asarray,
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "frame": pd.DataFrame,
    "csr": sp.csr_array,
    "csc": sp.csc_matrix,
}
# The errors that name a cause in the input. Any other is a fault.
REFUSALS = re.compile(
    "too (large|small).*(Rescale|[Ss]cale)|is all zeros, so it has no direction"
    "|nu is infeasible|NaN.*Scale",
    re.DOTALL,
)
EXPECTED_WARNINGS = (
    "Number of distinct clusters|Solver terminated early|Stochastic Optimizer"
    "|Training diverged|The number of unique classes"
)


class Case:
    """Rows, queries, weights and the source of every further choice."""

    def __init__(self, cls, seed):
        self.cls, self.rng = cls, np.random.default_rng([seed, *cls.__name__.encode()])
        rng, pick = self.rng, self.pick
        self.rows = pick(3, 4, 5, 8, 15, 16, 17, 31, 33, 49, 65, pick(97, 129, 257))
        columns = pick(1, 2, 3, 4, 5, 8, 9, pick(16, 17, 25, 33))
        self.kind, self.layout = pick("normal", *KINDS), pick("C", *LAYOUTS)
        self.dtype = pick(np.float64, np.float64, np.float64, np.float32, np.float32, np.int64)
        low, high = {np.float64: (-150, 150), np.float32: (-38, 30), np.int64: (0, 9)}[self.dtype]
        self.scale = pick(1.0, 10 ** rng.uniform(low, high), 10 ** rng.uniform(low, high))
        values = KINDS[self.kind](rng.normal(size=(self.rows + 17, columns)), rng)
        values = (values * self.scale).astype(self.dtype)
        self.values = dense(values[: self.rows])
        self.X = LAYOUTS[self.layout](values[: self.rows])
        self.queries = LAYOUTS[self.layout](values[-pick(1, 5, 20) :])
        whole = np.r_[1, 1, 1, rng.integers(0, 4, self.rows - 3)]
        self.weights = pick(None, None, whole, rng.uniform(0.5, 2, self.rows))
        self.isa = pick(*_briskfit.available_isas())
        self.routes = {
            "sketch_coding": pick(None, "int16", "float"),
            "center_groups": pick(None, 1, 3),
            "neighbor_search": pick(None, "tree", "tiles"),
            "tree_walk": pick(None, "alone", "together"),
            "svm_kernel": pick(None, "fresh", "cached", "whole"),
        }
        self.rounding = 1e-4 if self.dtype == np.float32 else 1e-10
        self.params = {}

    def __str__(self):
        names = "kind", "layout", "dtype", "scale", "isa", "routes", "params"
        return f"{self.values.shape}, " + ", ".join(f"{n}={getattr(self, n)}" for n in names)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def pair(self, **params):
        self.params = params
        return self.cls(**params), getattr(reference, self.cls.__name__)(**params)

    def targets(self, model, scale=1.0):
        if is_classifier(model):
            return np.r_[0, 1, self.rng.integers(self.pick(2, 3), size=self.rows - 2)]
        y = self.rng.normal(size=self.rows)
        return scale * self.pick(y, np.round(y))

    def radius(self, p):
        """The distance between two of the rows, so that some lie right on the boundary."""
        unit = np.abs(self.values).max() or 1
        exact = p in (1, 2, np.inf)
        rows = self.values if exact else self.values / unit
        with np.errstate(over="ignore"):
            found = np.sort(costs(rows[:1], rows, p)[0])[self.pick(1, 2, self.rows // 2)]
        radius = found if p == np.inf else found ** (1 / p) * (1 if exact else unit)
        return float(radius if 0 < radius < np.inf else self.scale)

    def metric(self):
        """Its parameters, and a radius."""
        name, p = self.pick(
            ("euclidean", 2),
            ("manhattan", 1),
            ("chebyshev", np.inf),
            ("minkowski", 3),
            ("cosine", 0),
        )
        params = {"metric": name} | ({"p": p} if name == "minkowski" else {})
        return params, self.radius(p) if p else self.pick(0.01, 0.3, 1.0)


def holding_the_fit_of(model):
    twin = getattr(reference, type(model).__name__)()
    twin.__setstate__(model.__getstate__())
    return twin


def check_kmeans(case):
    pick = case.pick
    model, twin = case.pair(
        n_clusters=min(pick(1, 2, 3, 7, 17), case.rows // 3),
        metric=pick("euclidean", "euclidean", "manhattan", "cosine"),
        init=pick("k-means++", "random"),
        n_init=1,
        max_iter=pick(1, 3, 20),
        tol=pick(0, 1e-4),
        random_state=pick(0, 1, 2),
    )
    model.fit(case.X, sample_weight=case.weights)
    judge = holding_the_fit_of(model)
    assert_array_equal(model.labels_, judge.predict(case.X))
    assert_array_equal(model.predict(case.queries), judge.predict(case.queries))
    assert_allclose(-model.inertia_, judge.score(case.X, sample_weight=case.weights), 1e-10)
    least = np.finfo(model.cluster_centers_.dtype).smallest_subnormal
    found, expected = model.transform(case.queries), judge.transform(case.queries)
    assert_allclose(found, expected, case.rounding, least)
    # Where distances or the gains of two seeds tie, rounding may steer two fits apart.
    untied = case.kind == "normal" and case.dtype == np.float64 and case.values.shape[1] > 1
    if untied and model.init == "random":
        twin.fit(case.X, sample_weight=case.weights)
        assert_array_equal(model.labels_, twin.labels_)
        size = np.abs(twin.cluster_centers_).max()
        assert_allclose(model.cluster_centers_, twin.cluster_centers_, 0, 1e-11 * size)


def check_dbscan(case):
    params, eps = case.metric()
    pair = case.pair(eps=eps, min_samples=case.pick(1, 2, 3, 5, 12), **params)
    model, twin = (each.fit(case.X, sample_weight=case.weights) for each in pair)
    assert_array_equal(model.labels_, twin.labels_)
    assert_array_equal(model.core_sample_indices_, twin.core_sample_indices_)
    assert_array_equal(model.predict(case.queries), twin.predict(case.queries))


def assert_same_neighbors(found, expected):
    assert_array_equal(found[1], expected[1])
    assert_allclose(found[0], expected[0], 1e-12)


def check_neighbors(case):
    params, radius = case.metric()
    searches = case.cls is briskfit.NearestNeighbors
    params |= {"radius": radius} if searches else {"weights": case.pick("uniform", "distance")}
    pair = case.pair(n_neighbors=min(case.pick(1, 2, 5, 17), case.rows - 1), **params)
    y = case.targets(pair[0])
    model, twin = (each.fit(case.X, y) for each in pair)
    queries = case.pick(case.queries, None)
    assert_same_neighbors(model.kneighbors(queries), twin.kneighbors(queries))
    if searches:
        found, expected = (each.radius_neighbors(queries, sort_results=True) for each in pair)
        assert_array_equal(*([len(row) for row in each[1]] for each in (found, expected)))
        assert_same_neighbors(*([np.hstack(part) for part in each] for each in (found, expected)))
    else:
        assert_allclose(model.predict(queries), twin.predict(queries), 0, 1e-11, equal_nan=False)


def check_kdtree(case):
    X, queries = (dense(each) if sp.issparse(each) else each for each in (case.X, case.queries))
    k, p = case.pick(1, 2, 5, 17), case.pick(1, 2, 2, 3, np.inf)
    case.params, radius = {"k": k, "p": p}, case.radius(p)
    pair = briskfit.KDTree(X), reference.KDTree(X)
    bound = case.pick(np.inf, radius)
    assert_same_neighbors(*(t.query(queries, k, p=p, distance_upper_bound=bound) for t in pair))
    # So few queries share a walk only if they are the tree's own rows.
    assert_same_neighbors(*(t.query(t.data, k, p=p, distance_upper_bound=bound) for t in pair))
    found, expected = (t.query_ball_point(queries, radius, p, return_sorted=True) for t in pair)
    assert list(found) == list(expected)


def check_svm(case):
    pick, name = case.pick, case.cls.__name__
    choices = {
        "kernel": pick("rbf", "rbf", "linear", "poly", "sigmoid"),
        "gamma": pick("scale", "scale", "auto"),
        "coef0": pick(0.0, 1.0),
        "degree": pick(2, 3),
        "C": pick(0.01, 1.0, 5.0),
        "nu": pick(0.1, 0.3, 0.5),
        "tol": pick(1e-3, 1e-6),
        "shrinking": pick(True, False),
        "decision_function_shape": "ovo",
        "max_iter": 300,
    }
    known = case.cls().get_params()
    model, twin = case.pair(**{key: value for key, value in choices.items() if key in known})
    y = case.targets(model)
    model.fit(case.X, y, case.weights)
    with np.errstate(all="ignore"):
        rows = np.vstack([case.values, dense(case.queries)])
        largest = np.abs(kernel_matrix(rows, case.values, model._kernel)).max()
        if model.kernel == "sigmoid":
            # Where a large dot product cancels, tanh passes on the whole of its rounding.
            largest += 1e-5 * model._kernel[1] * np.square(rows).sum(axis=1).max()
        query = "predict" if name.endswith("SVR") else "decision_function"
        found = getattr(model, query)(case.queries)
        expected = getattr(holding_the_fit_of(model), query)(case.queries)
        terms = largest * np.abs(dense(model.dual_coef_)).sum() + np.abs(model.intercept_).max()
    assert_allclose(found, expected, 0, 1e-10 * terms, equal_nan=False)

    # A sigmoid kernel has many optima, and NuSVC divides by a margin that may be near zero.
    if model.fit_status_ or model.kernel == "sigmoid" or name == "NuSVC" or largest > 1e100:
        return
    if not twin.fit(case.X, y, case.weights).fit_status_:
        # By convexity, an objective is within the KKT gap times the sum of the bounds of the best.
        bounds = getattr(model, "C", 1) * (case.rows if case.weights is None else sum(case.weights))
        slack = 2 * bounds * (model.tol + 1e-14 * largest * bounds)
        assert_allclose(model.dual_objective_, twin.dual_objective_, 1e-9, slack, equal_nan=False)


def check_linear(case):
    pick = case.pick
    pair = case.pair(fit_intercept=pick(True, True, False), positive=pick(False, False, True))
    y = case.targets(pair[0], pick(1.0, case.scale))
    model, twin = (each.fit(case.X, y, case.weights) for each in pair)
    assert model.rank_ == twin.rank_
    # Coefficients may be ill determined, but the fitted values are not.
    used = slice(None) if case.weights is None else case.weights > 0
    terms = (np.abs(case.values[used]) @ np.abs(twin.coef_)).max() + np.abs(y).max()
    found, expected = model.predict(case.X)[used], twin.predict(case.X)[used]
    assert_allclose(found, expected, 0, case.rounding * terms, equal_nan=False)


def check_trees(case):
    pick, is_forest = case.pick, "Forest" in case.cls.__name__
    criteria = ("gini", "entropy") if is_classifier(case.cls()) else ("squared_error", "poisson")
    params = {
        "criterion": pick(*criteria, criteria[0] if "gini" in criteria else "absolute_error"),
        "max_depth": pick(1, 3, None if case.rows < 40 else 2),
        "min_samples_leaf": pick(1, 1, 3),
        "max_features": pick(1, "sqrt", None if case.values.size < 200 else 2),
        "max_leaf_nodes": pick(None, None, 5),
        "random_state": int(case.rng.integers(2**32)),
    }
    if is_forest:
        params |= {"n_estimators": 2, "bootstrap": pick(True, False)}
    else:
        params["splitter"] = pick("best", "random")
    pair = case.pair(**params)
    y = case.targets(pair[0], pick(1.0, case.scale))
    if params["criterion"] == "poisson":
        y = np.abs(y) + (np.abs(y).max() or 1) * pick(0.1, 1)
    model, twin = (each.fit(case.X, y, case.weights) for each in pair)
    for found, expected in zip(model, twin, strict=True) if is_forest else [pair]:
        for name in "feature", "children_left", "children_right", "n_node_samples":
            assert_array_equal(getattr(found.tree_, name), getattr(expected.tree_, name), name)
        assert_allclose(found.tree_.threshold, expected.tree_.threshold, 1e-10)
        assert_allclose(found.tree_.value, expected.tree_.value, 0, 1e-11 * np.abs(y).max())
    assert_array_equal(model.apply(case.queries), twin.apply(case.queries))


def check_network(case):
    pick = case.pick
    model, twin = case.pair(
        hidden_layer_sizes=pick((1,), (7,), (17,), (8, 3)),
        activation=pick("relu", "tanh", "logistic", "identity"),
        solver=pick("sgd", "adam"),
        batch_size=min(pick(7, 16, 200), case.rows),
        max_iter=2,
        random_state=pick(0, 1, 2),
    )
    y, query = case.targets(model), "predict_proba" if is_classifier(model) else "predict"
    weights = case.weights if case.weights is None else case.weights + 0.5
    found = getattr(model.fit(case.X, y, weights), query)(case.queries)
    expected = getattr(holding_the_fit_of(model), query)(case.queries)
    # Rounding in the first layer's sums grows with the inputs, whatever the size of the outputs.
    size = max(np.abs(case.values).max(), np.abs(dense(case.queries)).max(), 1)
    slack = case.rounding * max(size, np.abs(expected).max())
    assert_allclose(found, expected, 0, slack, equal_nan=False)
    # On larger inputs training amplifies rounding, as Adam does for any gradient near zero.
    if size < 10 and (case.dtype != np.float32 or model.solver == "sgd"):
        assert_allclose(model.loss_curve_, twin.fit(case.X, y, weights).loss_curve_, case.rounding)


CHECKS = {
    "KMeans": check_kmeans,
    "DBSCAN": check_dbscan,
    "Neighbors": check_neighbors,
    "KDTree": check_kdtree,
    "SV": check_svm,
    "Linear": check_linear,
    "DecisionTree|Forest": check_trees,
    "MLP": check_network,
}


def is_answered(cls, seed):
    """Checks one case. False if it was refused."""
    (check,) = (check for word, check in CHECKS.items() if re.search(word, cls.__name__))
    case, before = Case(cls, seed), _briskfit.active_isa()
    _briskfit.use_isa(case.isa)
    try:
        with forced(**case.routes), warnings.catch_warnings():
            warnings.filterwarnings("ignore", EXPECTED_WARNINGS)
            check(case)
    except Exception as error:
        if type(error) is ValueError and REFUSALS.search(str(error)):
            return False
        error.add_note(f"BRISKFIT_SEEDS={seed}:{seed + 1} repeats this case: {case}")
        raise
    finally:
        _briskfit.use_isa(before)
    return True


@pytest.mark.parametrize("cls", [*ESTIMATORS, briskfit.KDTree], ids=lambda cls: cls.__name__)
def test_random_problems_match_the_twin_or_are_refused(cls):
    refused = [seed for seed in SEEDS if not is_answered(cls, seed)]
    # Refusing everything must not pass.
    assert len(refused) <= 5 + len(SEEDS) / 2
