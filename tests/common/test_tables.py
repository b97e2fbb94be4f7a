"""The quick paths for arrays, tables and CSR against scikit-learn's checks, which they bypass."""

import itertools
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.utils import check_array

import briskfit
from briskfit import _briskfit, _estimator, _targets
from briskfit._checks import as_rows
from briskfit._threads import Work
from estimators import assert_same, fitted_attributes

DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
# Both sides of the length from which a table is read column by column, and off a tile's edge.
LENGTHS = [5, 8191, 8192, 8257]


def values_of(dtype, shape, seed=0):
    """Values from the whole range of the type, so that a narrower one on the way would show."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    if dtype.kind == "f":
        return rng.normal(size=shape).astype(dtype)
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype.name, endpoint=True).astype(dtype)


def unaligned(X):
    """A copy by column, one byte off its alignment."""
    copy = np.ndarray(X.shape, X.dtype, np.empty(X.nbytes + 1, np.uint8), offset=1, order="F")
    copy[...] = X
    return copy


def table_of(dtypes, rows):
    return pd.DataFrame({f"c{i}": values_of(dtype, rows, i) for i, dtype in enumerate(dtypes)})


def assert_converts_as_sklearn(X, threads=1):
    expected = check_array(X, dtype=[np.float64, np.float32], ensure_all_finite=False)
    found = as_rows(X, work=Work(threads))
    assert type(found) is np.ndarray
    assert found.flags.c_contiguous
    assert found.flags.aligned
    assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("rows", [5, 8192])
@pytest.mark.parametrize(
    "dtype", ["Int64", "Float64", "boolean", "category", pd.SparseDtype(float, 0)]
)
@pytest.mark.parametrize("others", [[], ["f8"]])
@pytest.mark.filterwarnings("ignore:pandas.DataFrame with sparse columns found")
def test_tables_of_the_types_of_pandas_itself(rows, dtype, others):
    plain = table_of([bool, *others], rows).astype(float)
    found = as_rows(plain.astype({"c0": dtype}))
    assert_array_equal(found.toarray() if sp.issparse(found) else found, plain.values, strict=True)


@pytest.mark.parametrize("rows", [6, 8192])
@pytest.mark.parametrize("other", [int, bool, float])
def test_a_gap_in_a_categorical_column_is_a_missing_value(rows, other):
    X = pd.DataFrame(
        {"grade": pd.Categorical([None] + [1] * (rows - 1)), "b": np.ones(rows, other)}
    )
    assert_array_equal(as_rows(X)[:2], [[np.nan, 1], [1, 1]])
    for call in briskfit.KMeans(2).fit, briskfit.KDTree:
        with pytest.raises(ValueError, match=r"NaN.*column 'grade', row 0"):
            call(X)
    for kind in "LinearRegression", "DecisionTreeClassifier", "KNeighborsRegressor", "MLPRegressor":
        with pytest.raises(ValueError, match="NaN"):
            getattr(briskfit, kind)().fit(np.ones((rows, 1)), X)
    assert X["grade"].dtype == "category"


@pytest.mark.parametrize("rows", [5, 8192])
def test_tables_of_any_two_types(rows):
    for dtypes in itertools.combinations_with_replacement(DTYPES, 2):
        assert_converts_as_sklearn(table_of(dtypes, rows))


@pytest.mark.parametrize("rows", LENGTHS)
@pytest.mark.parametrize(
    "dtypes",
    [
        DTYPES * 3,
        ["i1", "u1", "f2"],
        ["f2", "u1", "i1", "?"],
        ["?", "i2", "u2", "f2", "f4"],
        [">f4", "f4", ">i2"],
        [">f8", ">i8", "f4"],
        ["g", "f4"],
    ],
    ids=lambda dtypes: ",".join(dtypes[:5]),
)
def test_tables_of_many_types(dtypes, rows):
    for threads in 1, 2, 7:
        assert_converts_as_sklearn(table_of(dtypes, rows), threads)


TABLE_VIEWS = {
    "backwards": lambda table: table.iloc[::-1],
    "every other row": lambda table: table.iloc[1::2],
    "columns backwards": lambda table: table.iloc[:, ::-1],
    "one column": lambda table: table.iloc[:, 2:3],
    "one label for all rows": lambda table: table.set_axis(np.zeros(len(table)), axis=0),
    "unaligned": lambda table: pd.DataFrame(
        {name: unaligned(column.to_numpy()) for name, column in table.items()}, copy=False
    ),
    "over a C array": lambda table: pd.DataFrame(np.array(table, float, order="C"), copy=False),
    "not finite": lambda table: table.assign(c2=np.resize([np.nan, np.inf, -np.inf], len(table))),
    "nullable": lambda table: table.astype({"c1": "Int32", "c3": "boolean"}),
    "categories": lambda table: table.astype({"c3": "category"}),
}


@pytest.mark.parametrize("rows", [6, 16400])
@pytest.mark.parametrize("view", TABLE_VIEWS)
def test_views_of_tables(view, rows):
    table = TABLE_VIEWS[view](table_of(["f8", "i4", "f4", "?", "i8", "u2", "f8"], rows))
    before = table.copy()
    assert_converts_as_sklearn(table, threads=2)
    assert table.equals(before)


ARRAY_VIEWS = {
    "C": np.ascontiguousarray,
    "fortran": np.asfortranarray,
    "rows backwards": lambda X: np.asfortranarray(X)[::-1],
    "columns backwards": lambda X: np.asfortranarray(X)[:, ::-1],
    "strided columns": lambda X: np.asfortranarray(X.repeat(3, axis=0))[::3],
    "strided rows": lambda X: X.repeat(2, axis=1)[::-1, ::2],
    "one row repeated": lambda X: np.broadcast_to(X[0], X.shape),
    "one column repeated": lambda X: np.broadcast_to(X[:, :1], X.shape),
    "unaligned": unaligned,
    "unaligned rows": lambda X: unaligned(X.T).T,
    "field of records": lambda X: np.rec.fromarrays([X.T, X.T != 0])["f0"].T,
}


@pytest.mark.parametrize("view", ARRAY_VIEWS)
@pytest.mark.parametrize("shape", [(63, 130), (257, 33), (8193, 1), (1, 8193), (3, 3000)], ids=str)
def test_arrays_of_any_type_and_layout(view, shape):
    for dtype in *DTYPES, ">f4", ">f8", ">i4":
        assert_converts_as_sklearn(ARRAY_VIEWS[view](values_of(dtype, shape)), threads=2)


def happenings(call):
    """What a call returns, or its error; and its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = call()
        except (TypeError, ValueError) as error:
            result = {"error": repr(error)}
    return result | {"warnings": [repr(one.message) for one in caught]}


@pytest.mark.parametrize(
    "X",
    [
        np.empty((0, 3)),
        np.empty((3, 0), int),
        np.ones(3),
        np.ones((2, 2, 2)),
        np.ones((2, 2), complex),
        table_of(["f8", "i4"], 0),
        pd.DataFrame(index=range(3)),
        pd.DataFrame({"a": [1j], "b": [1]}),
        pd.DataFrame(np.ones((3, 2)), columns=["x", "x"]),
        pd.Series([1.0, 2.0]),
        sp.csr_array((0, 3)),
        sp.csr_matrix((3, 0)),
        sp.csr_array(np.ones(3)),
        sp.csr_array(np.ones((2, 2), complex)),
    ],
    ids=lambda X: f"{type(X).__name__}{X.shape}",
)
def test_what_sklearn_refuses_is_refused_in_its_words(X):
    expected = happenings(lambda: check_array(X, "csr", dtype=[np.float64], input_name="X"))
    assert "error" in expected
    assert happenings(lambda: as_rows(X)) == expected


NAMES = {
    "text": ["a", "b", "c"],
    "objects": pd.Index(["a", "b", "c"], dtype=object),
    "reordered": ["c", "b", "a"],
    "others": ["a", "b", "z"],
    "fewer": ["a", "b"],
    "repeated": ["a", "a", "c"],
    "range": range(3),
    "short range": range(2),
    "integers": [5, 3, 1],
    "repeated integers": [1, 1, 2],
    "floats": [0.5, 1.5, np.nan],
    "mixed": ["a", 1, "c"],
    "missing": ["a", None, "c"],
    "levels": pd.MultiIndex.from_product([["a"], ["x", "y", "z"]]),
    "np.str_": pd.Index(list(np.array(["a", "b", "c"])), dtype=object),
    "some np.str_": pd.Index(["a", np.str_("b"), "c"], dtype=object),
    "categories": pd.CategoricalIndex(["a", "b", "c"]),
}


@pytest.mark.parametrize("fitted_on", [*NAMES, "array", "csr"])
def test_feature_names_are_noted_and_checked_as_by_sklearn(fitted_on, monkeypatch):
    values = values_of("f8", (6, 3))
    forms = {
        key: pd.DataFrame(values[:, : len(names)], columns=names) for key, names in NAMES.items()
    }
    forms |= {"array": values, "csr": sp.csr_array(values), "narrow array": values[:, :2]}

    def story():
        # The first fit leaves names that the second must replace or remove.
        model = briskfit.LinearRegression().fit(forms["others"], values[:, 0])
        fit = happenings(lambda: fitted_attributes(model.fit(forms[fitted_on], values[:, 1])))
        names = getattr(model, "feature_names_in_", np.empty(0))
        return {"fit": fit, "types": repr([names.dtype, *map(type, names)])} | {
            key: happenings(lambda X=X: {"values": model.predict(X)}) for key, X in forms.items()
        }

    found = story()
    monkeypatch.setattr(_estimator, "plain_feature_names", lambda X: None)
    assert_same(found, story())


@pytest.mark.parametrize("cls", [briskfit.DecisionTreeClassifier, briskfit.LinearRegression])
def test_series_targets_are_read_as_by_sklearn(cls, monkeypatch):
    X, whole = values_of("f8", (12, 2)), pd.Series(np.arange(12) % 3, index=np.arange(12)[::-1])
    targets = [whole.astype(dtype) for dtype in (*DTYPES, "Int64", "Float32", "category", object)]
    targets += [whole[::-1], whole[:11], whole + 0.5, whole - 1, whole * 1j, whole.astype(str)]
    targets += [whole.replace(2, bad) for bad in (np.nan, np.inf)]
    targets += [pd.Series(unaligned(whole.to_numpy(float)), copy=False)]

    def story():
        def fitted(y):
            predicted = cls().fit(X, y).predict(X)
            return {"values": predicted, "type": str(predicted.dtype)}

        return dict(enumerate(happenings(lambda y=y: fitted(y)) for y in targets))

    found = story()
    monkeypatch.setattr(_targets, "plain_vector", lambda y: None)
    assert_same(found, story())


@pytest.mark.parametrize("kind", [sp.csr_array, sp.csr_matrix])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "?"])
def test_csr_with_repeats_and_disorder_is_put_right_in_a_copy(kind, dtype):
    X = kind((np.array([1, 2, 3, 0, 5], dtype), [2, 0, 1, 1, 0], [0, 2, 2, 5]), shape=(3, 4))
    found = as_rows(X)
    assert_array_equal(X.indices, [2, 0, 1, 1, 0])
    assert_array_equal(found.indices, [0, 2, 0, 1])
    expected = check_array(X, "csr", dtype=[np.float64, np.float32])
    assert type(found) is kind
    assert_array_equal(found.toarray(), expected.toarray(), strict=True)


def is_accepted(X):
    try:
        _briskfit.max_abs(X, Work(1))
    except ValueError:
        return False
    return True


def test_the_core_accepts_just_the_well_formed_among_all_small_csr_matrices():
    X = sp.csr_array((3, 2))
    X.data, accepted = np.ones(4), 0
    for columns in itertools.product(range(-1, 3), repeat=4):
        # Offsets that start above 0 or end below 4 leave values that belong to no row.
        for offsets in itertools.combinations_with_replacement(range(5), 4):
            rows = [(-1, *columns[a:b], 2) for a, b in itertools.pairwise(offsets)]
            is_sound = all(a < b for row in rows for a, b in itertools.pairwise(row))
            X.indices, X.indptr = np.int32(columns), np.int32(offsets)
            assert is_accepted(X) == is_sound, (columns, offsets)
            accepted += is_sound
    assert accepted > 1000


@pytest.mark.parametrize("offsets", [[-1, 1, 2], [0, 2, 1], [0, 1, 3], [2, 1, 2]])
def test_the_core_refuses_offsets_that_fall_or_leave_the_values(offsets):
    X = sp.csr_array(np.eye(2))
    X.indptr = np.int32(offsets)
    assert not is_accepted(X)


def test_one_repeat_or_fall_is_seen_anywhere_in_a_long_csr_matrix():
    X = sp.csr_array(values_of("?", (30, 9)) * (np.arange(30) % 4 > 0)[:, None] * 1.0)
    sound = X.indices
    assert is_accepted(X)
    for at in np.setdiff1d(np.arange(X.nnz), X.indptr):
        for pair in sound[[at, at]], sound[[at, at - 1]]:
            X.indices = np.r_[sound[: at - 1], pair, sound[at + 1 :]]
            assert not is_accepted(X), at


def test_a_kdtree_is_built_and_asked_without_importing_sklearn():
    script = """
import sys
import numpy as np
from briskfit import KDTree
for points in np.eye(3), np.eye(3, dtype=int), np.asfortranarray(np.eye(100, dtype="f4")):
    tree = KDTree(points)
    assert tree.query(points[1])[1] == 1
    assert tree.query(points.tolist(), k=2)[1][2, 0] == 2
    assert tree.query_ball_point(points[1], 0.5) == [1]
assert "sklearn" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_any_byte_but_zero_is_true():
    assert_converts_as_sklearn(np.full((100, 100), 255, np.uint8, order="F").view(bool))
