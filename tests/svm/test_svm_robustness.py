"""Inputs on which support vector machines tend to hang, crash or be silently wrong."""

import pickle
import signal
import threading
import time
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from svm_optimality import MACHINES, assert_optimal, audit, dense, problem

import briskfit
from briskfit import SVC, SVR, NuSVC, OneClassSVM, reference

with_twins = pytest.mark.parametrize("library", [briskfit, reference], ids=["compiled", "twin"])


def column(*values):
    return np.array(values, dtype=float)[:, None]


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def converges(model, X, y):
    """Fits. False if the model gives up with a warning."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return model.fit(X, y).fit_status_ == 0


@pytest.mark.parametrize("gamma", ["auto", 1])
def test_polynomial_kernel_that_cancels_is_right_or_gives_up(isa, gamma):
    X, model = [[1, 99999], [2, 99999]], SVC(kernel="poly", degree=2, gamma=gamma)
    solved = converges(model, X, [0, 1])
    assert not solved or model.decision_function(X) == pytest.approx([-1, 1], abs=1e-3)


def test_huge_polynomial_kernel_is_right_or_gives_up(isa):
    X, y = load_iris(return_X_y=True)
    model = SVC(kernel="poly", degree=7, gamma=4178, C=0.665)
    assert not converges(model, X, y) or model.score(X, y) == 1


def test_huge_c_on_large_values_is_right_or_gives_up(isa):
    X, signs, model = 1000 * normal(20, 2), np.tile([-1, 1], 10), SVC(kernel="linear", C=1e6)
    solved = converges(model, X, signs)
    norm = np.sum(model.coef_**2) / 2
    primal = norm + 1e6 * np.maximum(1 - signs * model.decision_function(X), 0).sum()
    assert not solved or np.abs(model.dual_coef_).sum() - norm == pytest.approx(primal, rel=0.02)


@with_twins
def test_rows_without_weight_keep_their_numbers(library):
    X = column(5, -5, -1, 1, 7)
    model = library.SVC(kernel="linear", C=100).fit(X, [0, 1, 0, 1, 1], [0, 0, 1, 1, 1])
    assert_allclose(model.decision_function(X), X.ravel(), atol=1e-6)
    assert_array_equal(model.support_, [2, 3])


@with_twins
@pytest.mark.parametrize("container", [np.array, sp.csr_array])
def test_class_without_weight_is_never_predicted(library, container):
    X = container(column(1, 2, 11, 12, 21, 22))
    model = library.SVC(kernel="linear").fit(X, [0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 1])
    assert_array_equal(model.classes_, [0, 1, 2])
    assert_array_equal(model.predict(X), [1, 1, 1, 1, 2, 2])
    assert model.decision_function(X).shape == (6, 3)
    assert_array_equal(model.decision_function(X).argmax(axis=1), [1, 1, 1, 1, 2, 2])


@pytest.mark.parametrize("columns", [2, 1000])
def test_csr_with_64_bit_indices(columns):
    X = sp.csr_array(([2.0, 2.0], [1, 0], [0, 1, 2]), shape=(2, columns))
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    assert_allclose(SVC(kernel="linear").fit(X, [0, 1]).decision_function(X), [-1, 1], atol=1e-6)


@with_twins
def test_one_class_boundary_is_inside(library):
    model = library.OneClassSVM(gamma=1).fit([[2, 7]] * 10)
    assert_array_equal(model.predict([[2, 7], [3, 7]]), [1, -1])


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
@pytest.mark.parametrize(("shape", "nu"), [((40, 30), 0.05), ((900, 3), 0.1), ((50, 2), 1)])
def test_one_class_flags_at_most_nu_of_its_rows(isa, kernel, shape, nu):
    X = normal(*shape)
    model = OneClassSVM(nu=nu, kernel=kernel).fit(X)
    assert np.sum(model.predict(X) == -1) <= nu * len(X)
    assert_array_equal(model.predict(X) == 1, model.decision_function(X) >= 0)
    assert_array_equal([model.predict([row])[0] for row in X[:40]], model.predict(X[:40]))


def test_far_inlier_does_not_move_the_one_class_boundary():
    X = 5 + normal(100, 2)
    X[:, 1] = 0
    scores = []
    for far in 20, 1e10:
        X[1, 0] = far
        scores.append(OneClassSVM(kernel="linear", nu=0.105).fit(X).decision_function(X[2:]))
    assert_allclose(*scores, atol=2e-3)


@with_twins
def test_regression_without_support_vectors(library):
    model = library.SVR(epsilon=0.1).fit(column(0, 1, 2, 3), [0.04, 0.04, 0.10, 0.16])
    assert len(model.support_) == 0
    for copy in model, pickle.loads(pickle.dumps(model)):
        assert_allclose(copy.predict(column(-9, 1, 50)), 0.10)


def test_nu_svc_class_weights_act_as_sample_weights():
    X, y = problem("NuSVC", 200, 2)
    by_class = NuSVC(nu=0.3, class_weight={0: 1, 1: 4}).fit(X, y).decision_function(X)
    assert_array_equal(by_class, NuSVC(nu=0.3).fit(X, y, 1 + 3 * y).decision_function(X))
    assert np.abs(by_class - NuSVC(nu=0.3).fit(X, y).decision_function(X)).max() > 0.1


@pytest.mark.parametrize("columns", [5, 100])
@pytest.mark.parametrize("cache_size", [0.01, 2048, 4096, 100000])
def test_cache_size_does_not_change_the_model(columns, cache_size):
    X, y = problem("SVC", 1500, columns)
    values = SVC(cache_size=cache_size).fit(X, y).decision_function(X)
    assert_allclose(values, SVC().fit(X, y).decision_function(X), rtol=0, atol=0.01)


@pytest.mark.parametrize("columns", [1, 40])
@pytest.mark.parametrize("container", [np.array, sp.csr_array])
def test_rbf_kernel_far_from_the_origin(isa, container, columns):
    X = container(np.pad(1e9 + column(0, 1, 0.5), [(0, 0), (0, columns - 1)]))
    model = SVC(gamma=1, C=10).fit(X[:2], [0, 1])
    assert_allclose(dense(model.dual_coef_), np.array([[-1, 1]]) / (1 - 1 / np.e), rtol=1e-6)
    assert_allclose(model.decision_function(X), [-1, 1, 0], atol=1e-6)


@with_twins
def test_textbook_problem_has_its_exact_solution(library):
    X = [[-2, -1], [-1, -1], [-1, -2], [1, 1], [1, 2], [2, 1]]
    model = library.SVC(kernel="linear").fit(X, [1, 1, 1, 2, 2, 2])
    assert_allclose(model.dual_coef_, [[-0.25, 0.25]], rtol=1e-12)
    assert_array_equal(model.support_, [1, 3])


def test_degenerate_rows():
    assert SVR().fit([[1, 2]], [3]).predict([[1, 2]]) == pytest.approx([3])
    assert_array_equal(SVC().fit(np.full((4, 2), 0.1), [0, 1, 1, 1]).predict([[9, 9]]), [1])


@pytest.mark.parametrize("distance", [1e3, 1e6, 1e9])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_one_far_row_does_not_stop_the_solver(kernel, distance):
    X = normal(100, 20)
    X[0] *= distance
    y = X[:, 1] > 0
    assert_optimal(SVC(kernel=kernel, gamma="auto", coef0=1).fit(X, y), X, y)


@pytest.mark.parametrize("distance", [1e5, 1e6])
def test_gap_is_true_after_a_far_row_leaves_the_support(distance):
    X = 1 + normal(100, 5)
    X[0] = distance
    model = OneClassSVM(kernel="poly", gamma="auto", coef0=1)
    assert_optimal(model.fit(X), X)


def test_large_kernel_values_at_a_gap_of_zero_are_no_failure():
    X = 100 + normal(20, 5)
    assert_optimal(OneClassSVM(kernel="poly", gamma=10).fit(X), X)


@pytest.mark.parametrize("machine", MACHINES)
def test_duplicate_rows_with_conflicting_targets(machine):
    X, y = problem(machine, 600, 2)
    X = X.round()
    assert_optimal(getattr(briskfit, machine)().fit(X, y), X, y)


@pytest.mark.parametrize("machine", ["SVC", "SVR", "NuSVR", "OneClassSVM"])
def test_weights_over_eight_orders_of_magnitude(machine):
    X, y = problem(machine, 600, 4)
    weights = np.logspace(-4, 4, 600)
    assert_optimal(getattr(briskfit, machine)().fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("machine", ["NuSVC", "NuSVR", "OneClassSVM"])
@pytest.mark.parametrize("nu", [1e-3, 1])
def test_nu_at_its_limits(machine, nu):
    X, y = problem(machine, 500, 20)
    assert_optimal(getattr(briskfit, machine)(nu=nu, tol=1e-6).fit(X, y), X, y)


def test_infinite_c_gives_a_hard_margin():
    X, y = problem("SVC", 300, 10)
    model = SVC(C=np.inf).fit(X, y)
    assert_optimal(model, X, y)
    assert np.min((2 * y - 1) * model.decision_function(X)) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("machine", MACHINES)
def test_tol_finer_than_float64_is_met_as_well_as_it_can_be(machine):
    X, y = problem(machine, 500, 6)
    model = getattr(briskfit, machine)(tol=1e-300, max_iter=200_000).fit(X, y)
    assert audit(model, X, y).gap < 1e-10


def test_ctrl_c_stops_a_fit_and_keeps_the_last_model():
    X, y = normal(100000, 50), np.random.default_rng(1).integers(2, size=100000)
    model = SVC().fit(X[:50], y[:50])
    before, sent = model.decision_function(X[:50]), []

    def interrupt():
        sent.append(time.monotonic())
        signal.raise_signal(signal.SIGINT)

    timer = threading.Timer(0.3, interrupt)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        try:
            model.fit(X, y)
        finally:
            timer.cancel()
    assert time.monotonic() - sent[0] < 3
    assert_array_equal(model.decision_function(X[:50]), before)
    assert_array_equal(model.fit(X[:50], y[:50]).decision_function(X[:50]), before)


@with_twins
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_constant_rows_get_a_gamma_of_one(library, layout):
    X, queries = np.full((15, 2), 0.1), [[0.1, 0.1], [0.2, 0.5]]
    found, expected = (library.OneClassSVM(gamma=g).fit(layout(X)) for g in ("scale", 1))
    assert_array_equal(found.decision_function(queries), expected.decision_function(queries))
