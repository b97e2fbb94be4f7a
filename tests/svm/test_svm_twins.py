"""The compiled solver against its twin and the optimality conditions, on every route."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from svm_optimality import MACHINES, assert_optimal, dense, problem

import briskfit
from briskfit import reference
from routes import forced

# Around the vector widths, the tiles (48 by 128) and the first working set (256, or all of 384).
ROWS = [6, 15, 16, 17, 31, 32, 33, 47, 48, 49, 127, 128, 129, 191, 193, 255, 257, 384, 385, 513]
# Distances come from differences up to 16 columns, and from dot products above.
COLUMNS = [3, 4, 7, 8, 9, 15, 16, 17, 33, 80]
KERNELS = {
    "linear": {"kernel": "linear"},
    "poly": {"kernel": "poly", "coef0": 1.0},
    "rbf": {"kernel": "rbf"},
    "sigmoid": {"kernel": "sigmoid", "gamma": 0.02, "coef0": -0.5},
    "precomputed": {"kernel": "precomputed"},
}
ROUTES = {
    "fresh": ("fresh", {}),
    "fresh-unshrunk": ("fresh", {"shrinking": False}),
    "cached": ("cached", {}),
    "whole": ("whole", {}),
    "small-cache": ("cached", {"cache_size": 0.3}),
    "no-cache-unshrunk": ("cached", {"cache_size": 1e-4, "shrinking": False}),
}


def wide_csr(X):
    """With enough empty columns that it is not treated as dense."""
    padding = sp.csr_array((len(X), 8 * X.shape[1] + 17), dtype=X.dtype)
    return sp.hstack([sp.csr_array(X), padding], format="csr")


def decisions(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def fit_at_each_thread_count(machine, params, X, y, weights=None):
    """Returns the model, having checked that its bits do not depend on the threads."""
    first, *others = (
        getattr(briskfit, machine)(n_jobs=threads, **params).fit(X, y, weights)
        for threads in (1, 2, 7)
    )
    expected = decisions(first, X)
    for other in others:
        for name in "support_", "dual_coef_", "intercept_", "n_iter_", "kkt_gap_":
            assert_array_equal(dense(getattr(other, name)), dense(getattr(first, name)), name)
        assert_array_equal(decisions(other, X), expected)
    return first


@st.composite
def cases(draw, machine, kernels, rows=ROWS):
    seed, kernel = draw(st.integers(0, 2**16)), draw(st.sampled_from(kernels))
    shape = draw(st.sampled_from(rows)), draw(st.sampled_from(COLUMNS))
    X, y = problem(machine, *shape, seed, classes=draw(st.integers(2, 3)))
    X = X.astype(draw(st.sampled_from([np.float64, np.float32])))
    if kernel == "precomputed":
        X = (X @ X.T / shape[1] + 1) ** 2
        X = (X + X.T) / 2
    elif draw(st.booleans()):
        X = wide_csr(X)
    weights = np.random.default_rng(seed).uniform(0.7, 1.4, len(y)) if draw(st.booleans()) else None
    # Kernel values are float64 below a `tol` of 1e-5.
    params = {**KERNELS[kernel], "tol": draw(st.sampled_from([1e-3, 1e-4, 1e-6]))}
    if machine in ("SVC", "SVR", "NuSVR"):
        params["C"] = draw(st.sampled_from([0.01, 0.3] if kernel == "linear" else [0.01, 1, 5]))
    if machine == "NuSVC":
        params["nu"] = 0.65
    elif machine in ("NuSVR", "OneClassSVM"):
        params["nu"] = draw(st.sampled_from([0.1, 0.5]))
    if machine.endswith("SVC"):
        params["decision_function_shape"] = "ovo"
    return params, X, y, weights


@pytest.mark.parametrize("machine", MACHINES)
@settings(max_examples=15)
@given(data=st.data(), route=st.sampled_from(list(ROUTES.values())))
def test_solution_is_optimal_at_any_thread_count(isa, machine, data, route):
    params, X, y, weights = data.draw(cases(machine, list(KERNELS)))
    with forced(svm_kernel=route[0]):
        model = fit_at_each_thread_count(machine, params | route[1], X, y, weights)
    assert_optimal(model, X, y, weights)


@pytest.mark.parametrize("machine", MACHINES)
@settings(max_examples=10)
@given(data=st.data())
def test_solution_matches_the_twin(isa, machine, data):
    # A sigmoid kernel is not convex, and NuSVC's linear one may leave no margin to scale by.
    kernels = ["rbf", "poly", "precomputed"] + ["linear"] * (machine != "NuSVC")
    params, X, y, weights = data.draw(cases(machine, kernels, [n for n in ROWS if n < 200]))
    params["tol"] = 1e-6 if machine == "NuSVC" else 1e-4
    if "C" in params and params["kernel"] != "rbf":
        params["C"] /= 10  # Without Newton steps, the twin crawls on kernels of low rank.
    model = getattr(briskfit, machine)(**params).fit(X, y, weights)
    twin = getattr(reference, machine)(**params).fit(X, y, weights)
    assert_optimal(twin, X, y, weights)
    assert_allclose(model.dual_objective_, twin.dual_objective_, rtol=1e-4, atol=1e-4)
    assert_allclose(decisions(model, X), decisions(twin, X), rtol=0, atol=0.01)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("machine", "rows", "columns", "classes", "params"),
    [
        ("SVC", 3000, 5, 2, {"C": 10}),
        ("SVC", 1700, 24, 2, {"C": 30}),  # More free variables than the largest working set.
        ("SVC", 2049, 4, 5, KERNELS["poly"]),
        ("NuSVC", 1537, 6, 2, {}),
        ("SVR", 1025, 3, 1, {"C": 10}),
        ("NuSVR", 1000, 17, 1, {"nu": 0.3}),
        ("OneClassSVM", 2000, 4, 1, {"nu": 0.2, "gamma": 1}),
    ],
)
def test_problem_of_several_rounds(isa, route, machine, rows, columns, classes, params):
    X, y = problem(machine, rows, columns, classes=classes)
    with forced(svm_kernel=ROUTES[route][0]):
        model = fit_at_each_thread_count(machine, params | ROUTES[route][1], X, y)
    assert_optimal(model, X, y)


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(("rows", "columns"), [(40, 1100), (420, 513)])
def test_more_columns_than_rows(isa, machine, kernel, rows, columns):
    X, y = problem(machine, rows, columns, classes=3)
    model = fit_at_each_thread_count(machine, {"kernel": kernel}, X, y)
    assert_optimal(model, X, y)
    assert_array_equal(model.support_vectors_, X[model.support_])


@pytest.mark.parametrize("shrinking", [True, False])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "sigmoid"])
@pytest.mark.parametrize("machine", ["SVC", "NuSVR"])
@pytest.mark.parametrize("density", [1, 0.05])
def test_weighted_problem_of_several_rounds(machine, kernel, shrinking, density):
    X, y = problem(machine, 1500, 9 if density == 1 else 60, density=density)
    X = X if density == 1 else sp.csr_array(X)
    weights = np.random.default_rng(1).choice([0, 0.01, 1, 20], len(y))
    params = {**KERNELS[kernel], "shrinking": shrinking, "cache_size": 1}
    assert_optimal(fit_at_each_thread_count(machine, params, X, y, weights), X, y, weights)


@pytest.mark.parametrize("route", ["fresh", "cached", "whole"])
def test_sparse_rows_beyond_one_tile(route):
    X, y = problem("SVC", 8400, 40, density=0.05)
    X[:, 0] = 6 * y
    X = sp.csr_array(X)
    with forced(svm_kernel=route):
        assert_optimal(fit_at_each_thread_count("SVC", {"gamma": 0.02}, X, y), X, y)


@settings(max_examples=30)
@given(data=st.data(), queries=st.sampled_from([1, 2, 7, 8, 9, 47, 48, 49, 193]))
def test_prediction_matches_the_twin_on_the_same_model(isa, data, queries):
    params, X, y, weights = data.draw(cases("SVC", list(KERNELS)))
    params["decision_function_shape"] = data.draw(st.sampled_from(["ovo", "ovr"]))
    model = briskfit.SVC(**params).fit(X, y, weights)
    twin = reference.SVC()
    twin.__setstate__(model.__getstate__())
    Q = 1.1 * dense(X)[np.arange(queries) % len(y)]
    for rows in Q, sp.csr_array(Q):
        assert_allclose(model.decision_function(rows), twin.decision_function(Q), atol=1e-10)
        assert_array_equal(model.predict(rows), twin.predict(Q))
