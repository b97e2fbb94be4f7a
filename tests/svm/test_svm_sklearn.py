"""scikit-learn as a second oracle, and published results on real data."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits, load_iris
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.preprocessing import scale
from svm_optimality import MACHINES, assert_optimal, audit, dense, problem

import briskfit

ATTRIBUTES = (
    "support_ support_vectors_ n_support_ dual_coef_ intercept_ coef_ offset_ classes_ "
    "class_weight_ shape_fit_ fit_status_"
)


def both(machine, X, y, weights=None, **params):
    return [getattr(library, machine)(**params).fit(X, y, weights) for library in (briskfit, svm)]


def assert_same(ours, theirs, name):
    assert type(ours) is type(theirs), name
    assert getattr(ours, "dtype", None) == getattr(theirs, "dtype", None), name
    assert np.shape(ours) == np.shape(theirs), name
    assert_allclose(dense(ours), dense(theirs), rtol=1e-3, atol=1e-3, err_msg=name)


@pytest.mark.parametrize("machine", MACHINES)
def test_parameters_and_defaults(machine):
    expected = getattr(svm, machine)().get_params() | {"n_jobs": None}
    assert getattr(briskfit, machine)().get_params() == expected


@pytest.mark.parametrize(
    ("kernel", "container"),
    [(kernel, kind) for kernel in ("linear", "poly", "rbf") for kind in (np.float32, sp.csr_array)]
    + [("sigmoid", np.array), ("precomputed", np.array), (lambda A, B: A @ B.T, np.array)],
)
@pytest.mark.parametrize(
    ("machine", "classes"), [(machine, 2) for machine in MACHINES] + [("SVC", 4), ("NuSVC", 3)]
)
def test_attributes_and_methods(machine, classes, kernel, container):
    # More columns than rows make the solution unique.
    X, y = problem(machine, 40, 50, classes=classes)
    X = container(X @ X.T if kernel == "precomputed" else X)
    params = {"C": 0.02 if kernel == "linear" else 1} if machine in ("SVC", "SVR") else {}
    weights = np.linspace(0.8, 1.3, 40)
    gamma = 0.005 if kernel == "sigmoid" else "scale"
    ours, theirs = both(machine, X, y, weights, kernel=kernel, gamma=gamma, tol=1e-7, **params)
    if container is sp.csr_array and not machine.endswith("SVC"):
        # scikit-learn miscounts these on sparse input.
        theirs._n_support[0] = len(theirs.support_)
    for name in ATTRIBUTES.split():
        assert hasattr(ours, name) == hasattr(theirs, name), name
        if hasattr(theirs, name):
            assert_same(getattr(ours, name), getattr(theirs, name), name)
    assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)
    assert ours.n_features_in_ == X.shape[1]
    for name in "predict", "decision_function", "score_samples":
        assert hasattr(ours, name) == hasattr(theirs, name), name
        if hasattr(theirs, name):
            assert_same(getattr(ours, name)(0.9 * X), getattr(theirs, name)(0.9 * X), name)


@pytest.mark.parametrize(
    "params",
    [
        {"decision_function_shape": "ovo"},
        {"class_weight": "balanced"},
        {"class_weight": {"b": 5, "d": 0.2}},
        {"gamma": "auto"},
        {"gamma": 0},
        {"kernel": "poly", "degree": 1},
        {"kernel": "poly", "degree": 4, "coef0": 2},
    ],
    ids=str,
)
def test_classifier_options_with_string_labels(params):
    X, y = problem("SVC", 150, 4, classes=5)
    labels = np.array(list("dbbca"))[y]
    params = {"decision_function_shape": "ovr" if "class_weight" in params else "ovo"} | params
    ours, theirs = both("SVC", X, labels, tol=1e-7, **params)
    assert_array_equal(ours.classes_, theirs.classes_, strict=True)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=2e-3)
    assert_array_equal(ours.predict(X), theirs.predict(X), strict=True)


def test_one_class_boundary_without_free_support_vectors_lies_halfway():
    ours, theirs = both("OneClassSVM", [[1], [2], [5], [6]], None, kernel="linear")
    assert_allclose([ours.offset_, theirs.offset_], 3 * 3.5)


def test_break_ties_changes_only_tied_votes():
    rng = np.random.default_rng(0)
    X, y, Q = rng.normal(size=(60, 2)), np.arange(60) % 4, rng.normal(size=(500, 2))
    predictions = []
    for break_ties in False, True:
        ours, theirs = both("SVC", X, y, tol=1e-7, break_ties=break_ties)
        predictions.append(ours.predict(Q))
        assert_array_equal(predictions[-1], theirs.predict(Q))
    assert_array_equal(predictions[1], ours.decision_function(Q).argmax(axis=1))
    assert np.any(predictions[0] != predictions[1])


@pytest.mark.parametrize(
    ("name", "rows", "machine", "params"),
    [
        ("sonar", 208, "SVC", {"C": 10}),
        ("sonar", 208, "NuSVC", {"kernel": "poly", "coef0": 1, "tol": 1e-5}),
        ("spam", 2500, "SVC", {}),
        ("spam", 1000, "SVC", {"kernel": "linear"}),
        ("spam", 2000, "OneClassSVM", {"nu": 0.1}),
        ("letter", 1500, "SVC", {"C": 10}),
        ("shuttle", 3000, "SVC", {"C": 100}),
        ("fashion_test", 600, "SVC", {}),
        ("boston", 506, "SVR", {"C": 10}),
        ("boston", 506, "NuSVR", {"C": 10}),
        ("boston", 506, "SVR", {"kernel": "linear"}),
    ],
)
def test_dual_objective_on_real_data(data_folder, name, rows, machine, params):
    if name == "boston":
        table = pd.read_csv(data_folder / "boston.csv")
        X, y = table.drop(columns=["b", "medv"]).to_numpy(), table["medv"].to_numpy()
    else:
        with np.load(data_folder / f"{name}.npz") as arrays:
            X, y = arrays["X"], arrays["y"]
    chosen = np.random.default_rng(0).permutation(len(y))[:rows]
    X, y = scale(X[chosen].astype(np.float64)), y[chosen]
    ours, theirs = both(machine, X, y, **params)
    assert_optimal(ours, X, y)
    assert_allclose(ours.dual_objective_, audit(theirs, X, y).objective, rtol=1e-4)


def test_digits_accuracy():
    scores = cross_val_score(briskfit.SVC(), *load_digits(return_X_y=True), cv=3)
    assert scores.mean() == pytest.approx(0.96995, abs=5e-6)


@pytest.fixture(scope="module")
def cancer(data_folder):
    table = pd.read_csv(data_folder / "breast_cancer.csv", na_values="?").dropna()
    return table.drop(columns="Class"), table["Class"]


@pytest.mark.parametrize(
    ("kernel", "accuracy"), [("rbf", 0.9634), ("linear", 0.9649), ("poly", 0.9532)]
)
def test_breast_cancer_accuracy(cancer, kernel, accuracy):
    scores = cross_val_score(briskfit.SVC(kernel=kernel), *cancer, cv=StratifiedKFold(3))
    assert scores.mean() == pytest.approx(accuracy, abs=5e-5)


def test_one_class_flags_malignant_rows(isa, cancer):
    X, y = cancer
    flagged = briskfit.OneClassSVM(nu=0.05).fit(X[y == "benign"]).predict(X) == -1
    assert 0.04 <= flagged[y == "benign"].mean() <= 0.05
    assert flagged[y == "malignant"].mean() == pytest.approx(0.99, abs=0.01)


def test_linear_kernel_solves_unscaled_cars(data_folder):
    cars = pd.read_csv(data_folder / "cars.csv")
    X, y = cars[["Price", "Mileage"]].to_numpy(), cars["Cylinder"].to_numpy() > 4
    model = briskfit.SVC(kernel="linear").fit(X, y)
    hinge = np.maximum(1 - np.where(y, 1, -1) * model.decision_function(X), 0)
    primal = np.sum(model.coef_**2) / 2 + hinge.sum()
    assert model.kkt_gap_ <= model.tol
    assert primal == pytest.approx(audit(model, X, y).objective[0], rel=1e-3)


@pytest.mark.parametrize("machine", ["SVC", "NuSVC"])
def test_probabilities_come_from_calibration(machine):
    X, y = load_iris(return_X_y=True)
    ours, theirs = (
        CalibratedClassifierCV(getattr(library, machine)(tol=1e-6), ensemble=False).fit(X, y)
        for library in (briskfit, svm)
    )
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-3)
    assert not hasattr(getattr(briskfit, machine)(probability=False).fit(X, y), "predict_proba")
    with pytest.raises(ValueError, match=rf"CalibratedClassifierCV\({machine}\(\), ensemble=False"):
        getattr(briskfit, machine)(probability=True).fit(X, y)


@pytest.mark.parametrize("classes", [6, 7, 9, 10, 30])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_decisions_among_many_classes_in_batches_and_alone(isa, classes, container):
    rng = np.random.default_rng(classes)
    y = np.arange(600) % classes
    X = rng.normal(size=(600, 90)) * (rng.random((600, 90)) < 0.05) + np.eye(90)[y]
    params = {"decision_function_shape": "ovo", "tol": 1e-7}
    ours = briskfit.SVC(**params).fit(container(X), y)
    found = ours.decision_function(container(X[:70]))
    assert_allclose(found, svm.SVC(**params).fit(X, y).decision_function(X[:70]), atol=1e-5)
    assert_allclose(found[:15], ours.decision_function(container(X[:15])), atol=1e-12)
