"""Data in every form that users hold it in, and data that must be refused."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags

import briskfit
from briskfit._checks import as_rows
from estimators import (
    ESTIMATORS,
    answers,
    assert_same,
    every_estimator,
    make,
    outcome,
    queries,
    sample,
)

X, Y = sample()


def read_only(X):
    return np.frombuffer(X.tobytes(), X.dtype).reshape(X.shape)


def with_cell(value, dtype=np.float64):
    changed = X.astype(dtype)
    changed[7, 1] = value
    return changed


FORMS = {
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "backwards": lambda X: X[::-1].copy()[::-1],
    "read-only": read_only,
    "unaligned": lambda X: np.frombuffer(b" " + X.tobytes(), offset=1).reshape(X.shape),
    "list": np.ndarray.tolist,
    **{kind: lambda X, kind=kind: X.astype(kind) for kind in (">f8", "object", "float16", "uint8")},
    **{kind: lambda X, kind=kind: pd.DataFrame(X).astype(kind) for kind in ("Int64", "Float64")},
}
REFUSED = {
    "no rows": (X[:0], "sample"),
    "no columns": (X[:, :0], "feature"),
    "one axis": (X[:, 0], "2D"),
    "three axes": (X[:, :, None], "dim"),
    "complex": (X + 1j, "(?i)complex"),
    "infinity": (with_cell(-np.inf), "infinity in column 1, row 7"),
    "NaN": (with_cell(np.nan, np.float32), "NaN .* column 1, row 7"),
    "sparse NaN": (sp.csr_array(with_cell(np.nan)), "NaN .* column 1, row 7"),
    "None": (with_cell(None, object), "NaN .* column 1, row 7"),
    "NA": (pd.DataFrame(with_cell(np.nan)).astype("Int64"), "NaN .* column 1, row 7"),
    "NA object": (pd.DataFrame(with_cell(pd.NA, object)), "NaN .* column 1, row 7"),
    "text": (pd.DataFrame(with_cell("?", object)), "text in column 1"),
}
MISSING = ("NaN", "None", "NA")
TAKE_MISSING = [cls for cls in ESTIMATORS if get_tags(cls()).input_tags.allow_nan]


@every_estimator
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_any_form_gives_the_float64_answer(cls, form):
    given = form(X.copy())
    assert_same(outcome(make(cls).fit(given, Y), given), outcome(make(cls).fit(X, Y), X))
    assert_array_equal(np.asarray(given, np.float64), X)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_any_form_gives_the_same_tree(form):
    assert_array_equal(briskfit.KDTree(form(X)).query(form(X), 3), briskfit.KDTree(X).query(X, 3))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rows_in_c_order_are_not_copied(tmp_path, dtype):
    np.save(tmp_path / "X.npy", X.astype(dtype))
    for given in read_only(X.astype(dtype)), np.load(tmp_path / "X.npy", mmap_mode="r"):
        assert np.shares_memory(as_rows(given), given)


@pytest.mark.parametrize("cls", TAKE_MISSING)
@pytest.mark.parametrize("kind", MISSING)
def test_any_mark_of_a_missing_value_is_nan(cls, kind):
    given, plain = REFUSED[kind][0], with_cell(np.nan)
    assert_same(outcome(make(cls).fit(given, Y), given), outcome(make(cls).fit(plain, Y), plain))


@pytest.mark.parametrize(
    ("cls", "kind"),
    [(c, k) for c in ESTIMATORS for k in REFUSED if not (c in TAKE_MISSING and k in MISSING)],
)
def test_bad_rows_are_refused_and_leave_the_model_as_it_was(cls, kind):
    bad, words = REFUSED[kind]
    model = make(cls).fit(X, Y)
    before = outcome(model, X)
    for call in lambda bad: model.fit(bad, Y[: bad.shape[0]]), *queries(model):
        with pytest.raises((ValueError, TypeError), match=words):
            call(bad)
    assert_same(outcome(model, X), before)


@every_estimator
@pytest.mark.parametrize("column", [-1, 3, 2**31 - 1])
def test_a_sparse_index_out_of_range_is_refused(cls, column):
    damaged = sp.csr_array(X)
    damaged.indices[-1] = column
    with pytest.raises(ValueError, match="damaged"):
        make(cls).fit(damaged, Y)


@every_estimator
def test_queries_need_a_fit_and_the_same_columns(cls):
    model = make(cls)
    for query in queries(model):
        with pytest.raises(NotFittedError, match="fit"):
            query(X)
    for query in queries(model.fit(X, Y)):
        with pytest.raises(ValueError, match="feature"):
            query(X[:, :2])


@every_estimator
def test_a_second_fit_forgets_the_first(cls):
    other, target = sample(60, 4)
    model = make(cls).fit(pd.DataFrame(other, columns=list("abcd")), target % 2)
    assert_same(outcome(model.fit(X, Y), X), outcome(make(cls).fit(X, Y), X))


@every_estimator
def test_a_row_is_answered_alike_alone_and_in_a_batch(cls):
    model = make(cls).fit(X, Y)
    for name, alone in answers(model, X[:1]).items():
        batch = np.asarray(getattr(model, name)(X))
        assert_allclose(alone, batch[:, :1] if name == "kneighbors" else batch[:1], 1e-9)


def test_one_row():
    row = [[1, 2]]
    assert briskfit.SVR().fit(row, [3]).predict(row) == pytest.approx([3])
    assert briskfit.KNeighborsRegressor(1).fit(row, [3]).predict(row) == [3]
    assert briskfit.KNeighborsClassifier(1).fit(row, [3]).predict(row) == [3]
    assert_array_equal(briskfit.KMeans(1).fit(row).cluster_centers_, row)
    assert briskfit.DBSCAN().fit_predict(row) == [-1]
    with pytest.raises(ValueError, match="n_neighbors"):
        briskfit.KNeighborsRegressor(2).fit(row, [3]).predict(row)


def test_constant_rows_predict_the_majority():
    assert briskfit.SVC().fit(np.full((4, 2), 0.1), [0, 1, 1, 1]).predict([[9, 9]]) == [1]


def test_neighbors_far_from_the_origin():
    rows = np.full((4, 20), 1e9)
    rows[:, 0] += [0, 1, 10, 11]
    distances, indices = briskfit.NearestNeighbors(n_neighbors=2).fit(rows).kneighbors(rows)
    assert_array_equal(indices, [[0, 1], [1, 0], [2, 3], [3, 2]])
    assert_array_equal(distances, [[0, 1]] * 4)


def test_neighbors_at_distance_zero_share_all_the_weight():
    model = briskfit.KNeighborsRegressor(3, weights="distance").fit([[0], [0], [1]], [2, 4, 100])
    assert model.predict([[0]]) == [3]
