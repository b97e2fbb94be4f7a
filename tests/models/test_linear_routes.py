"""Dependent, wide and sparse least squares, and predictions, where a quick route could go wrong."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from linear_cases import assert_fit, by_svd, problem
from numpy.testing import assert_allclose, assert_array_equal

from briskfit import LinearRegression, reference


def with_one_hot_blocks(rows, numbers=4, levels=(3, 7, 20)):
    """Each block sums to 1. The columns are shuffled, so dependent ones turn up anywhere."""
    rng = np.random.default_rng(1)
    X, y, weights = problem(rows, numbers, 2)
    blocks = np.hstack([np.eye(count)[rng.permutation(rows) % count] for count in levels])
    y += blocks @ rng.normal(size=(sum(levels), 2))
    return rng.permutation(np.hstack([X, blocks]), axis=1), y, weights


def sparse_problem(rows, columns=520, density=0.03):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns)) * (rng.random((rows, columns)) < density)
    X[::50] = 0
    return sp.csr_array(X), rng.normal(size=rows), rng.uniform(0.5, 1, rows)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("form", [np.asarray, np.float32, sp.csr_array])
def test_one_hot_blocks_stay_in_the_normal_equations(isa, route, form, weighted, fit_intercept):
    X, y, weights = with_one_hot_blocks(600)
    X, weights = X.astype(np.float32).astype(float), weights if weighted else None
    one, *others = (
        LinearRegression(fit_intercept=fit_intercept, n_jobs=n).fit(form(X), y, weights)
        for n in (1, 2, 7)
    )
    twin = reference.LinearRegression(fit_intercept=fit_intercept).fit(form(X), y, weights)
    assert set(route) == {"normal_equations"}
    tol = 1e-6 if form is np.float32 else 1e-11
    for model in one, twin:
        assert model.rank_ == 32 - fit_intercept
        assert_fit(model, by_svd(X, y, weights, fit_intercept), tol)
    for other in others:
        assert_fit(other, (one.coef_, one.intercept_), tol=0)
    roots = np.sqrt(weights)[:, None] if weighted else 1
    centered = (X - fit_intercept * np.average(X, axis=0, weights=weights)) * roots
    assert_allclose(one.singular_, np.linalg.svd(centered, compute_uv=False), tol, tol)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("columns", [125, 126, 300])
@pytest.mark.parametrize("full_rows", [slice(0), slice(1, None, 16), slice(700)])
def test_rows_of_mostly_zeros_among_full_ones(route, form, columns, full_rows):
    X, y, weights = sparse_problem(1500, columns, density=0.05)
    X = X.toarray()
    X[full_rows] += np.random.default_rng(1).normal(size=X[full_rows].shape)
    assert_fit(LinearRegression().fit(form(X), y, weights), by_svd(X, y, weights), tol=1e-11)
    assert route == ["normal_equations"]


@pytest.mark.parametrize("targets", [20, 31, 32, 33, 300])
@pytest.mark.parametrize("condition", [1, 1e3])
def test_many_targets(isa, route, targets, condition):
    X, y, weights = problem(200, 11, targets, condition)
    assert_fit(LinearRegression().fit(X, y, weights), by_svd(X, y, weights), 1e-12 * condition)
    assert route == ["normal_equations"]


@pytest.mark.parametrize(
    ("dtype", "gap"), [(np.float64, 1e-6), (np.float64, 1e-9), (np.float64, 1e-11), ("f4", 8e-6)]
)
@pytest.mark.parametrize("one_row_only", [False, True])
def test_a_nearly_dependent_column_is_kept(isa, route, dtype, gap, one_row_only):
    X, _, weights = with_one_hot_blocks(400, levels=[3])
    hidden = 1.0 * (np.arange(400) == 77) if one_row_only else np.cos(np.arange(400))
    hidden /= np.sqrt(np.average(hidden**2, weights=weights))
    X = np.column_stack([X, X.sum(axis=1) / 2 + gap * hidden]).astype(dtype)
    model = LinearRegression().fit(X, hidden, weights)
    assert (route[-1], model.rank_) == ("orthogonal_factors", 7)
    assert_allclose(model.coef_[-1] * gap, 1, rtol=0.01)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("decades", [3, 8, 15])
@pytest.mark.parametrize("rows", [10, 200])
@pytest.mark.parametrize("gap", [1, 1e-3])
def test_dependent_columns_in_any_units_fit_as_well(dtype, decades, rows, gap):
    X, y, weights = with_one_hot_blocks(rows, levels=[2, 3])
    near = X[:, np.ptp(X, axis=0).argmax()] + gap * np.cos(np.arange(rows))
    X = np.column_stack([X, near, X[:, :4] @ [0.3, -1.7, 0.9, 1.1]])
    coef, intercept = by_svd(X, y, weights)
    for seed in range(15):
        scaled = X * 10 ** np.random.default_rng(seed).uniform(-decades, decades, X.shape[1])
        model = LinearRegression().fit(scaled.astype(dtype), y, weights)
        assert model.rank_ == 8
        # Half of the digits of the largest term.
        tol = 10 * np.sqrt(np.finfo(dtype).eps) * np.abs(X).max() * np.abs(coef).max()
        assert_allclose(model.predict(scaled), X @ coef.T + intercept, 0, tol, err_msg=str(seed))


@pytest.mark.parametrize("unit", [1e-100, 1e-8, 1e8, 1e100])
def test_a_copy_in_other_units_gets_its_share_of_the_shortest_solution(unit):
    X, _, _ = problem(100, 2)
    model = LinearRegression().fit(np.column_stack([X, unit * X[:, 0]]), X.sum(axis=1))
    shares = np.array([1, unit]) / (1 + unit**2)
    assert_allclose(model.coef_, [shares[0], 1, shares[1]], rtol=1e-10)


@pytest.mark.parametrize("value", [1e-150, 1e-160, 1e-170])
def test_a_tiny_constant_column_can_stand_for_the_intercept(value):
    X, _, _ = problem(50, 2)
    model = LinearRegression(fit_intercept=False)
    model.fit(np.column_stack([X, np.full(50, value)]), X.sum(axis=1) + 1)
    assert_allclose(model.coef_ * [1, 1, value], 1, rtol=1e-12)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(2, 3), (23, 40), (24, 40), (25, 40), (49, 50), (70, 300)])
def test_wide_data_is_solved_by_products_of_rows(isa, route, shape, fit_intercept):
    X, y, weights = problem(*shape, targets=2)
    model = LinearRegression(fit_intercept=fit_intercept).fit(X + 3, y, weights)
    assert (route, model.rank_) == (["products_of_rows"], len(X) - fit_intercept)
    assert_fit(model, by_svd(X + 3, y, weights, fit_intercept))


@pytest.mark.parametrize("gap", [0, 1e-7])
def test_wide_data_with_a_repeated_row_goes_to_qr(route, gap):
    X, y, weights = problem(30, 60)
    X[20] = X[3] + gap * X[20]
    model = LinearRegression().fit(X, y, weights)
    assert (route[-1], model.rank_) == ("orthogonal_factors", 28 + (gap > 0))
    assert_allclose(model.coef_, by_svd(X, y, weights)[0], rtol=1e-5)


@pytest.mark.parametrize("kind", ["dependent", "wide", "sparse"])
def test_extreme_scales_only_scale_the_coefficients(kind):
    X, y, weights = {
        "dependent": with_one_hot_blocks(60, levels=[3]),
        "wide": problem(10, 30, 2),
        "sparse": sparse_problem(40),
    }[kind]
    expected = LinearRegression(tol=1e-13).fit(X, y, weights).coef_
    for x_unit, y_unit, weight_unit in itertools.product(
        [1e-129, 1e-99, 1e-85, 1, 1e99, 1e129], [1e-129, 1, 1e128], [1e-29, 1, 1e29]
    ):
        model = LinearRegression(tol=1e-13).fit(X * x_unit, y * y_unit, weights * weight_unit)
        assert_allclose(model.coef_ * (x_unit / y_unit), expected, 0, 1e-10)


def test_sparse_iteration_matches_the_twin_at_any_thread_count(isa, route):
    X, y, weights = sparse_problem(3001)  # Enough values for four stripes of rows.
    one, *others = (LinearRegression(tol=1e-12, n_jobs=n).fit(X, y, weights) for n in (1, 2, 7))
    twin = reference.LinearRegression(tol=1e-12).fit(X, y, weights)
    assert set(route) == {"iteration"}
    assert_fit(one, (twin.coef_, twin.intercept_), tol=1e-9)
    for other in others:
        assert_fit(other, (one.coef_, one.intercept_), tol=0)


@pytest.mark.parametrize("tol", [0, 1e-6])
def test_sparse_iteration_with_nothing_to_fit(tol):
    X, y, weights = sparse_problem(100)
    model = LinearRegression(tol=tol)
    assert_fit(model.fit(X, 0 * y, weights), (0, 0), tol=0)
    assert_fit(model.fit(X, 0 * y + 0.1, weights), (0, 0.1), tol=1e-15)
    assert_fit(model.fit(sp.csr_array(X.shape), y), (0, y.mean()), tol=1e-15)
    assert_fit(model.fit(X[[1]], [3]), (0, 3), tol=0)


LAYOUTS = {
    "C": np.asarray,
    "fortran": np.asfortranarray,
    "backwards": lambda X: np.asfortranarray(X[::-1])[::-1],
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "frame": pd.DataFrame,
    "mixed frame": lambda X: pd.DataFrame(X).astype({0: np.float32}),
    "csr": sp.csr_array,
}


def holding(coef, intercept, **params):
    model = LinearRegression(**params)
    model.coef_, model.intercept_ = coef, intercept
    return model


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("targets", [1, 8, 9])
@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (513, 2), (33, 65), (9001, 17), (9, 2100)])
def test_predictions_from_any_layout(isa, shape, targets, dtype):
    rng = np.random.default_rng(0)
    X = rng.standard_normal(shape, np.float32).astype(dtype)
    coef, intercept = (rng.normal(size=s).astype(dtype) for s in ((targets, shape[1]), targets))
    expected = X.astype(float) @ coef.T.astype(float) + intercept
    first = holding(coef, intercept, n_jobs=1).predict(X)
    tol = 100 * np.finfo(dtype).eps * np.sqrt(shape[1])
    for (name, layout), n_jobs in zip(LAYOUTS.items(), itertools.cycle([2, 7])):
        found = holding(coef, intercept, n_jobs=n_jobs).predict(layout(X))
        assert found.dtype == dtype
        assert_allclose(found, expected, 0, tol, err_msg=name)
        if name != "csr":
            assert_array_equal(found, first, name)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("targets", [1, 9])
def test_predict_names_a_bad_value_even_under_a_zero_coefficient(isa, layout, targets):
    model = holding(np.zeros((targets, 3)), 0.0, n_jobs=2)
    for row, (value, word) in itertools.product(
        [0, 5000], [(np.nan, "NaN.*column 2, row {}"), (-np.inf, "infinity.*{}"), (1e200, "large")]
    ):
        X = np.ones((5001, 3))
        X[row, 2] = value
        with pytest.raises(ValueError, match=word.format(row)):
            model.predict(LAYOUTS[layout](X))


@pytest.mark.parametrize(
    ("coef", "intercept"),
    [
        ([1, 2, 3], 4),
        (np.arange(6.0)[::-2], np.array([0.5])),
        (np.arange(3, dtype=">f4"), np.float32(1)),
        (np.arange(6.0).reshape(3, 2).T, [1, 2]),
        (np.ones((9, 3), bool), 1),
        (pd.Series([1.0, 2, 3]), 0),
    ],
)
def test_replaced_coefficients_are_used(coef, intercept):
    X, y, _ = problem(20, 3)
    model = LinearRegression().fit(X, y)
    model.predict(X)
    model.coef_, model.intercept_ = coef, intercept
    assert_allclose(model.predict(X), X @ np.array(coef).T + intercept, 0, 1e-14, strict=True)


@pytest.mark.parametrize(
    ("coef", "intercept"),
    [(coef, 0) for coef in (None, 1, [], [1, 2], np.ones((0, 3)), np.ones((1, 1, 3)), list("abc"))]
    + [(np.ones((2, 3)), intercept) for intercept in (None, "a", [], [1, 2, 3])],
)
def test_coefficients_that_do_not_fit_are_refused(coef, intercept):
    X, y, _ = problem(20, 3)
    model = LinearRegression().fit(X, y)
    model.coef_, model.intercept_ = coef, intercept
    with pytest.raises((TypeError, ValueError)):
        model.predict(X)


@pytest.mark.parametrize(("shape", "dtype"), [((700, 513), np.float64), ((90, 3000), np.float32)])
def test_a_saved_model_of_many_columns_is_small_and_has_its_singular_values(shape, dtype):
    X, y, _ = problem(*shape)
    X = X.astype(dtype)
    model = LinearRegression().fit(X, y)
    saved = pickle.dumps(model)
    assert len(saved) < 50 * X.shape[1]
    expected = np.linalg.svd(X - X.mean(axis=0, dtype=float), compute_uv=False).astype(dtype)
    for each in model, pickle.loads(saved):
        assert_allclose(each.singular_, expected, 2 * np.finfo(dtype).eps, 1e-11, strict=True)
        assert each.rank_ == min(len(X) - 1, X.shape[1])
    assert_array_equal(each.predict(X), model.predict(X))
