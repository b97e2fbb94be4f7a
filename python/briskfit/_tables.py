"""Quick paths for the arrays and tables that most calls get. scikit-learn checks all the others.

Its checks take some 400 microseconds on a DataFrame, which is longer than most predictions.
"""

import math
import sys
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from briskfit import _briskfit
from briskfit._threads import Work

FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_CSR = (sp.csr_array, sp.csr_matrix)
# From this many rows, fetching each column takes less time than pandas' copy of them all.
_LONG_TABLE = 8192
# NumPy lays out fewer values than this as quickly as the extension does.
_FEW_VALUES = 8192


def _is_pandas(value: Any, kind: str) -> bool:
    return type(value) is getattr(sys.modules.get("pandas"), kind, None)


def _holds_numbers(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf" and dtype.itemsize <= 8


def plain_rows(X: Any, work: Work) -> Any:
    """X as floats in C order or as CSR, or None if it needs a closer look."""
    if type(X) is np.ndarray:
        return in_c_order(X, work) if X.ndim == 2 and X.size and _holds_numbers(X.dtype) else None
    if type(X) in _CSR:
        return X if X.ndim == 2 and all(X.shape) and X.dtype in FLOATS else None
    if (common := _common_type(X)) is None:
        return None
    if len(X) < _LONG_TABLE or len(set(X.dtypes.tolist())) == 1:
        return in_c_order(X.to_numpy(common), work)
    columns = [column.to_numpy()[:, None] for _, column in X.items()]
    return _briskfit.rows_from_columns(columns, common == np.float32, work)


def plain_columns(X: Any) -> NDArray[Any] | None:
    """The transpose of X as floats in C order, if X is stored by column. Otherwise None."""
    if (common := _common_type(X)) is not None:
        X = X.to_numpy(common if common in FLOATS else np.float64)
    is_matrix = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in FLOATS
    is_by_column = is_matrix and X.flags.f_contiguous and not X.flags.c_contiguous
    return X.T if is_by_column and X.flags.aligned else None


def array_if_small(X: Any) -> Any:
    """A small DataFrame's values if they are float64, which come sooner than its `dtypes` would.

    Otherwise X. Sparse columns turn dense, so this is only for callers that want no other form.
    """
    if not (_is_pandas(X, "DataFrame") and math.prod(X.shape) < _FEW_VALUES):
        return X
    with np.errstate(invalid="ignore"):
        values = X.to_numpy()
    return values if values.dtype == np.float64 else X


def without_categories(X: Any) -> Any:
    """X with categorical columns as their values, or pandas could cast a gap to an integer."""
    if not _is_pandas(X, "DataFrame"):
        return X
    X = X.copy(deep=False)
    for place, dtype in enumerate(X.dtypes):
        if dtype.name == "category":
            X.isetitem(place, np.asarray(X.iloc[:, place]))
    return X


def _common_type(X: Any) -> Any:
    """The dtype that holds all the columns of a DataFrame of plain numbers. Otherwise None."""
    if not (_is_pandas(X, "DataFrame") and all(X.shape) and X.columns.is_unique):
        return None
    dtypes = set(X.dtypes.tolist())
    return np.result_type(*dtypes) if all(map(_holds_numbers, dtypes)) else None


def in_c_order(X: NDArray[Any], work: Work) -> NDArray[Any]:
    """float32 stays float32, and every other type becomes float64."""
    is_float = X.dtype in FLOATS
    if is_float and X.flags.c_contiguous and X.flags.aligned:
        return X
    if X.size < _FEW_VALUES or abs(X.strides[0]) > abs(X.strides[1]):
        return np.array(X, X.dtype if is_float else np.float64, order="C")
    return _briskfit.rows_from_columns([X], X.dtype == np.float32, work)


def plain_vector(y: Any) -> NDArray[Any] | None:
    """y as a vector of finite numbers, or None if it needs a closer look."""
    if _is_pandas(y, "Series") and _holds_numbers(y.dtype):
        y = y.to_numpy()
    is_plain = type(y) is np.ndarray and y.ndim == 1 and _holds_numbers(y.dtype)
    return y if is_plain and (y.dtype.kind != "f" or np.isfinite(y).all()) else None


def plain_feature_names(X: Any) -> list[str] | None:
    """The names of a matrix's columns, empty if it has none, or None if they need a closer look."""
    if type(X) is np.ndarray or type(X) in _CSR:
        return [] if X.ndim == 2 else None
    if not _is_pandas(X, "DataFrame"):
        return None
    labels = X.columns.tolist()
    kinds = set(map(type, labels))
    if kinds not in ({str}, {int}) or not X.columns.is_unique:
        return None
    return labels if kinds == {str} else []
