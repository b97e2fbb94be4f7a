"""Least squares against exact arithmetic, an SVD, the twin and scikit-learn, on every route."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from linear_cases import assert_fit, by_svd, problem
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from briskfit import GASearchCV, LinearRegression, reference


def exactly(X, y):
    """The coefficients of a fit with an intercept, by elimination in rational numbers."""
    Z = np.frompyfunc(Fraction, 1, 1)(np.column_stack([np.ones(len(y)), X, y]))
    system = Z[:, :-1].T @ Z
    for at in range(len(system)):
        pivot = system[at] / system[at, at]
        system -= np.outer(system[:, at], pivot)
        system[at] = pivot
    return system[1:, -1].astype(float)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "shape",
    [(3, 1), (127, 5), (128, 6), (129, 7), (257, 29), (300, 30), (300, 31), (20000, 9), (700, 260)],
)
def test_agrees_with_svd_and_twin_at_any_thread_count(isa, shape, weighted):
    X, y, weights = problem(*shape)
    weights = weights if weighted else None
    one, *others = (LinearRegression(n_jobs=n).fit(X, y, weights) for n in (1, 2, 7))
    twin = reference.LinearRegression().fit(X, y, weights)
    assert_fit(one, by_svd(X, y, weights))
    assert_fit(one, (twin.coef_, twin.intercept_))
    for other in others:
        assert_fit(other, (one.coef_, one.intercept_), tol=0)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (10, "normal_equations"),
        (1e3, "normal_equations"),  # This and the next need refinement.
        (2e4, "normal_equations"),
        (1e6, "orthogonal_factors"),
        (1e11, "orthogonal_factors"),
    ],
)
@pytest.mark.parametrize("offset", [0, 100])
def test_loses_only_the_digits_that_an_svd_would(isa, route, condition, expected, offset):
    X, y, _ = problem(150, 5, condition=condition, noise=0)
    X += offset
    model = LinearRegression().fit(X, y)
    assert (route[-1], model.rank_) == (expected, 5)
    assert_allclose(model.coef_, exactly(X, y), rtol=0, atol=max(1e-12, 2e-15 * condition))


@pytest.mark.parametrize("condition", [1e3, 1e7])
def test_ill_conditioned_fits_ignore_the_thread_count(isa, condition):
    X, y, weights = problem(30000, 6, 2, condition, noise=0)
    one, *others = (LinearRegression(n_jobs=n).fit(X, y, weights) for n in (1, 2, 7))
    assert_fit(one, by_svd(X, y, weights), tol=1e-13 * condition)
    for other in others:
        assert_fit(other, (one.coef_, one.intercept_), tol=0)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array, sp.csc_matrix])
@pytest.mark.parametrize("targets", [None, 1, 3])
@pytest.mark.parametrize("kind", ["tall", "dependent", "constant", "square", "wide"])
def test_shortest_weighted_solution(kind, targets, container, fit_intercept):
    X, y, weights = problem({"square": 8, "wide": 5}.get(kind, 60), 8, targets)
    X[np.abs(X) < 0.3], weights[1] = 0, 0
    if kind == "dependent":
        X[:, 0], X[:, 5] = 10 * X[:, 1] - X[:, 2] / 3, X[:, 6]
    if kind == "constant":
        X[:, 2], X[:, 4] = 0.1, 0
    model = LinearRegression(fit_intercept=fit_intercept).fit(container(X), y, weights)
    theirs = linear_model.LinearRegression(fit_intercept=fit_intercept).fit(X, y, weights)
    assert_fit(model, by_svd(X, y, weights, fit_intercept))
    assert_allclose(model.predict(container(X)), theirs.predict(X), atol=1e-9, strict=True)
    assert np.shape(model.intercept_) == np.shape(theirs.intercept_)
    assert model.rank_ == theirs.rank_
    assert_allclose(model.singular_, theirs.singular_, atol=1e-10, strict=True)


def test_singular_values_of_many_columns():
    X, y, _ = problem(200, 140)
    expected = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)
    assert_allclose(LinearRegression().fit(X, y).singular_, expected, rtol=1e-9)


@pytest.mark.parametrize("rows", [3000, 1_000_000])
def test_one_hot_columns_beside_a_large_one(rows):
    x, y, _ = problem(rows, 1)
    X = np.column_stack([1e4 * x + 1e5, np.eye(3)[np.random.default_rng(1).integers(0, 3, rows)]])
    model = LinearRegression().fit(X, y + X[:, 1])
    size, *levels = by_svd(X[:, :3], y + X[:, 1])[0]
    assert model.rank_ == 3
    assert_allclose(model.coef_, [size, *(np.r_[levels, 0] - sum(levels) / 3)], rtol=1e-8)


@pytest.mark.parametrize("offset", [1e6, 1e9, 1e12])
def test_an_offset_costs_no_digits(isa, offset):
    X, y, _ = problem(100, 3)
    X, y = X + offset, y + offset
    assert_allclose(LinearRegression().fit(X, y).coef_, exactly(X, y), rtol=1e-11)


@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, 1e8), (np.float32, 100)])
def test_rounding_does_not_hide_a_dependent_column(dtype, offset):
    X, y, _ = problem(500, 2)
    X = (np.column_stack([X, X.sum(axis=1)]) + offset).astype(dtype)
    model = LinearRegression().fit(X, y)
    a, b = by_svd(X[:, :2], y)[0]
    assert model.rank_ == 2
    assert_allclose(model.coef_, np.array([2 * a - b, 2 * b - a, a + b]) / 3, atol=1e-4)


@pytest.mark.parametrize(("condition", "offset"), [(1, 0), (1, 1e4), (1e4, 0)])
def test_float32_is_summed_in_float64(isa, condition, offset):
    X, y, _ = problem(20000, 6, condition=condition)
    X = (X + offset).astype(np.float32)
    model = LinearRegression().fit(X, y)
    assert model.coef_.dtype == model.intercept_.dtype == model.predict(X).dtype == np.float32
    assert_allclose(model.coef_, by_svd(X, y)[0], rtol=3e-7)


def test_weights_that_single_out_a_few_rows():
    X, y, weights = problem(400, 3)
    X[1:9] += 1e6
    weights[1:9] = 1e20
    assert_allclose(LinearRegression().fit(X, y, weights).coef_, by_svd(X, y, weights)[0], 1e-8)


def test_a_larger_tol_drops_small_singular_values():
    X, y, _ = problem(500, 3, condition=1e4)
    assert [LinearRegression(tol=t).fit(X, y).rank_ for t in (0, 1e-6, 1e-3, 0.1)] == [3, 3, 2, 1]


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("condition", [1, 1e3, 1e7])
@pytest.mark.parametrize("rows", [4, 80])
def test_positive(rows, condition, container):
    X, y, weights = problem(rows, 6, 2, condition)
    model = LinearRegression(positive=True).fit(container(X), y, weights)
    theirs = linear_model.LinearRegression(positive=True).fit(X, y, weights)
    assert model.coef_.min() == 0
    assert_allclose(model.predict(X), theirs.predict(X), atol=1e-7)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("rows", [100, 1200])
def test_sparse_iteration(route, rows, fit_intercept):
    X, y, weights = problem(rows, 513, 2)
    X[np.abs(X) < 1.8] = 0
    X[:, 0], X[:, 1], X[:, 2] = 0, 0.1, X[:, 3]
    model = LinearRegression(tol=1e-12, fit_intercept=fit_intercept)
    model.fit(sp.csr_array(X), y, weights)
    assert route == ["iteration"]
    assert_fit(model, by_svd(X, y, weights, fit_intercept), tol=1e-6)
    assert not hasattr(model, "rank_")
    assert not hasattr(model, "singular_")


def test_sparse_iteration_keeps_columns_in_any_units():
    X, _, _ = problem(1500, 513)
    X[np.abs(X) < 1.8] = 0
    units = np.r_[1e-8, 1e8, np.ones(511)]
    model = LinearRegression(tol=1e-10).fit(sp.csr_array(X * units), X.sum(axis=1))
    assert_allclose(model.coef_ * units, 1, atol=1e-4)


def test_sparse_iteration_warns_when_it_stops_short():
    X, y, _ = problem(20, 513, noise=1)
    X *= np.geomspace(1, 1e-14, 20)[:, None]
    with pytest.warns(ConvergenceWarning, match="tol") as caught:
        LinearRegression(tol=0, fit_intercept=False).fit(sp.csr_array(X), y)
    assert caught[0].filename == __file__


def test_twin_columns_share_their_coefficient():
    x = np.arange(10.0)
    model = LinearRegression().fit(np.column_stack([x, x]), 4 * x + 1)
    assert_fit(model, ([2, 2], 1), tol=1e-12)
    assert model.rank_ == 1


def test_fifth_degree_polynomial(isa):
    X = np.arange(21.0)[:, None] ** np.arange(1, 6)
    assert_fit(LinearRegression().fit(X, 1 + X.sum(axis=1)), (np.ones(5), 1), tol=1e-7)


@pytest.mark.parametrize("units", [(1e-5, 1e5), (1e-100, 1e100), (1e-161, 1), (1e-200, 1)])
def test_units_never_drop_a_column(units):
    A, _, _ = problem(50, 2)
    assert_allclose(LinearRegression().fit(A * units, A.sum(axis=1)).coef_ * units, 1, rtol=1e-12)


@pytest.mark.parametrize("offset", [np.float32(1e7), np.float64(1e15)])
def test_a_column_may_vary_in_its_last_digit_only(offset):
    x = np.arange(10, dtype=offset.dtype)
    assert_allclose(LinearRegression().fit(x[:, None] + offset, x).coef_, [1], rtol=1e-6)


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize(("X", "y"), [([[1, 2]], [3]), (np.full((4, 2), 0.1), [1, 2, 3, 6])])
def test_without_variation_predicts_the_mean(X, y, positive):
    model = LinearRegression(positive=positive).fit(X, y)
    assert_allclose(model.predict([[9, 9]]), [3], rtol=1e-15)
    assert model.rank_ == 0


def test_refuses_coefficients_beyond_the_dtype():
    with pytest.raises(ValueError, match="too large for float32"):
        LinearRegression().fit(np.float32([[0], [1e-30]]), [0, 1e30])


def test_predicts_from_coefficients_set_by_hand():
    model = LinearRegression()
    model.coef_, model.intercept_ = np.array([1.0, 2.0]), 3.0
    assert_array_equal(model.predict(np.eye(2)), [4, 5])
    with pytest.raises(ValueError, match="coef_"):
        model.predict(np.eye(3))


@pytest.mark.parametrize("trained_on", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("asked_with", [np.asarray, sp.csr_array])
def test_in_range(trained_on, asked_with):
    X = np.array([[1.0, 0, -2], [3, 5, -1], [99, 99, 99]])
    model = LinearRegression().fit(trained_on(X), [1, 2, 3], sample_weight=[1, 1, 0])
    asked = np.array([*X, [2, 0, -1], [0, 1, -1], [2, 1, 0], [2, -1, -1], [0, 0, 0]])
    assert_array_equal(model.in_range(asked_with(asked)), [1, 1, 0, 1, 0, 0, 0, 0])


def test_in_range_exposes_a_negative_car_price(data_folder):
    cars = pd.read_csv(data_folder / "cars.csv")
    model = LinearRegression().fit(cars[["Mileage"]], cars["Price"])
    asked = pd.DataFrame({"Mileage": [20_000, 200_000]})
    assert model.predict(asked)[1] == pytest.approx(-9740, abs=1)
    assert_array_equal(model.in_range(asked), [True, False])


def test_inside_a_genetic_search():
    X, y, _ = problem(60, 4)
    space = {"fit_intercept": [True, False], "positive": [True, False]}
    search = GASearchCV(LinearRegression(), space, cv=3, random_state=0).fit(-X, y)
    assert search.best_params_ == {"fit_intercept": True, "positive": False}
