"""Errors, warnings, progress, and what users do with a fitted model."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from svm_optimality import MACHINES, audit, dense, problem

import briskfit
from briskfit import SVC, SVR, NuSVC, NuSVR, OneClassSVM, _svm_base

ROWS = np.random.default_rng(0).normal(size=(10, 3))
CLASSES = np.arange(10) % 2


@pytest.mark.parametrize(
    ("model", "changes", "word"),
    [
        (SVC(), {"y": np.zeros(10)}, "class"),
        (SVC(), {"sample_weight": CLASSES}, "same class"),
        (SVC(class_weight={0: -1}), {}, "class_weight"),
        (NuSVC(nu=0.9), {"y": np.arange(10) == 0}, r"nu is infeasible.*at most 0\.2,"),
        (SVC(C=0), {}, "'C'"),
        (NuSVR(C=np.inf), {}, "C must be finite"),
        (SVC(), {"sample_weight": np.zeros(10)}, "weight"),
        (OneClassSVM(), {"sample_weight": -np.ones(10)}, "weight"),
        (SVC(kernel="precomputed"), {}, "square"),
        (SVR(kernel=lambda A, B: np.ones((1, 1))), {}, "square"),
        (SVC(kernel="precomputed"), {"X": sp.eye_array(10)}, "toarray"),
        (SVC(kernel="poly", degree=200, gamma=1e3), {}, "too large"),
        (SVR(), {"y": CLASSES * 1e200}, "too large"),
        (NuSVC(), {"X": np.ones((10, 3))}, "margin"),
    ],
)
def test_bad_input_names_its_cause(model, changes, word):
    with pytest.raises((ValueError, TypeError), match=word):
        model.fit(**{"X": ROWS, "y": CLASSES} | changes)
    assert not hasattr(model, "support_")


def test_break_ties_needs_one_column_for_each_class():
    model = SVC(break_ties=True, decision_function_shape="ovo").fit(ROWS, CLASSES)
    with pytest.raises(ValueError, match="break_ties"):
        model.predict(ROWS)


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize(("rows", "max_iter"), [(200, 3), (2000, 20)])
def test_max_iter_warns_and_reports_the_true_gap(machine, rows, max_iter):
    X, y = problem(machine, rows, 2)[0], np.arange(rows) % 2
    text = rf"terminated early.*KKT gap.*max_iter={max_iter}.*raise max_iter"
    with pytest.warns(ConvergenceWarning, match=text) as caught:
        model = getattr(briskfit, machine)(max_iter=max_iter).fit(X, y)
    assert [warning.filename for warning in caught] == [__file__]
    assert model.fit_status_ == 1
    assert model.n_iter_ == max_iter
    found = audit(model, X, y)
    assert found.infeasibility < 1e-9
    assert_allclose(model.dual_objective_, found.objective, rtol=1e-4)
    if found.recovered.all():
        assert_allclose(model.kkt_gap_, found.gap, rtol=1e-4)


def test_warning_names_badly_scaled_columns_and_the_cure():
    X, y = problem("SVC", 200, 3)
    table = pd.DataFrame(X * [1e3, 1, 1e5], columns=["price", "doors", "mileage"])
    cure = r"Use make_pipeline\(StandardScaler\(\), SVC\("
    for data, names in (table, ("'mileage'", "'price'")), (table.to_numpy(), (2, 0)):
        columns = ", ".join(rf"{name} \(values around [^)]+\)" for name in names)
        with pytest.warns(ConvergenceWarning, match=rf"Badly scaled columns: {columns}\. {cure}"):
            SVC(kernel="linear", max_iter=5).fit(data, y)


@pytest.mark.parametrize("classes", [2, 5])
def test_verbose_shows_progress_and_changes_nothing(capfd, classes):
    X, y = problem("SVC", 600, 4, classes=classes)
    quiet = SVC().fit(X, y)
    assert capfd.readouterr() == ("", "")
    loud = SVC(verbose=True).fit(X, y)
    out, err = capfd.readouterr()
    assert out == ""
    assert f"SVC: {loud.n_iter_.sum()}it" in err
    assert "KKT gap" in err
    assert_array_equal(loud.dual_coef_, quiet.dual_coef_)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
@pytest.mark.parametrize("density", [0.02, 0.5])
def test_dense_and_sparse_models_take_either_input(kernel, density):
    X, y = problem("SVR", 80, 200, density=density)
    expected = SVR(kernel=kernel, tol=1e-8).fit(X, y).predict(X)
    for fit_as in np.array, sp.csr_matrix, sp.coo_array:
        model = SVR(kernel=kernel, tol=1e-8).fit(fit_as(X), y)
        for predict_as in np.array, sp.csr_array, sp.csc_matrix:
            assert_allclose(model.predict(predict_as(X)), expected, atol=1e-6)


@pytest.mark.parametrize("machine", MACHINES)
def test_whole_weights_repeat_rows_and_negative_ones_drop_them(machine):
    X, y = problem(machine, 90, 5)
    weights = np.arange(90) % 4 - 1
    rows = np.repeat(np.arange(90), np.maximum(weights, 0))
    model = getattr(briskfit, machine)(gamma=0.3, tol=1e-8)
    values = getattr(model, "decision_function", model.predict)
    model.fit(X, y, weights)
    weighted = values(X)
    model.fit(X[rows], y[rows])
    assert_allclose(weighted, values(X), atol=1e-5)


def test_callable_kernel_takes_any_objects():
    def shared_letters(A, B):
        return np.array([[len(set(a) & set(b)) for b in B] for a in A])

    model = SVC(kernel=shared_letters).fit(["ab", "abc", "xy", "xyz"], [0, 0, 1, 1])
    assert_array_equal(model.predict(["zy", "cab", "b"]), [1, 0, 0])


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
def test_coef_gives_the_decision_values_and_is_read_only(container):
    X, y = problem("SVC", 100, 4, classes=4)
    X += 1000
    model = SVC(kernel="linear", decision_function_shape="ovo").fit(container(X), y)
    values = X @ dense(model.coef_).T + model.intercept_
    assert_allclose(model.decision_function(X), values, atol=1e-8)
    with pytest.raises(ValueError, match="read-only"):
        model.coef_[0, 0] = 0


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_prediction_in_batches(monkeypatch, kernel):
    X, y = problem("SVC", 200, 3, classes=3)
    model = SVC(kernel=kernel).fit(X, y)
    whole = model.decision_function(X)
    monkeypatch.setattr(_svm_base, "_BATCH_VALUES", 1)
    assert_allclose(model.decision_function(sp.csr_array(X)), whole, atol=1e-12)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_replaced_coefficients_take_effect(kernel):
    model = SVC(kernel=kernel).fit(ROWS, CLASSES)
    before = model.decision_function(ROWS)
    model.dual_coef_, model.intercept_ = -model.dual_coef_, -model.intercept_
    assert_allclose(model.decision_function(ROWS), -before)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("name", ["dual_coef_", "support_vectors_", "intercept_", "n_support_"])
def test_attribute_of_the_wrong_shape_is_refused(kernel, name):
    model = SVC(kernel=kernel).fit(*problem("SVC", 40, 3, classes=3))
    setattr(model, name, getattr(model, name)[:-1])
    with pytest.raises(ValueError, match="altered"):
        model.predict(ROWS)
