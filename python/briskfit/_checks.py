"""Turns data as users hold it into what the engines read, or says what is wrong with it.

scikit-learn is imported where it is used: that takes most of a second, which `KDTree` can spare.
"""

import math
from typing import Any, NoReturn, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from briskfit._tables import FLOATS, in_c_order, plain_rows, without_categories
from briskfit._threads import Work

Array: TypeAlias = NDArray[Any]
# A float32 or float64 array in C order, or a CSR matrix in canonical form.
Rows: TypeAlias = Any
# The extension, or its NumPy twin.
Engine: TypeAlias = Any

_ALONE = Work(1)
# Sums of squares of values within these magnitudes neither overflow nor vanish in float64.
_LARGEST_EXPONENT = 130
LARGEST_VALUE = 1.000001 * 10.0**_LARGEST_EXPONENT  # Anything above it is surely refused.


def as_rows(X: Any, name: str = "X", work: Work = _ALONE, *, accept_sparse: bool = True) -> Rows:
    """Convert X, copying only if its type or layout demands it. The values are not checked."""
    rows = plain_rows(X, work) if accept_sparse or not sp.issparse(X) else None
    if rows is None:
        from sklearn.utils import check_array

        try:
            rows = check_array(
                without_categories(X),
                accept_sparse="csr" if accept_sparse else False,
                dtype=list(FLOATS),
                ensure_all_finite=False,
                input_name=name,
            )
        except (TypeError, ValueError) as error:
            _blame_a_cell(X, name, error)
            raise
        rows = rows if sp.issparse(rows) else in_c_order(rows, work)
    if not isinstance(rows, np.ndarray) and not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def checked_rows(
    X: Any,
    engine: Engine,
    work: Work,
    name: str = "X",
    *,
    beside: float = 0,
    power: float = 2,
    original: Any = None,
) -> tuple[Rows, float]:
    """Convert X, and refuse values that are not finite or whose `power` float64 cannot hold.

    Also returns the largest magnitude, or `beside` if that is larger: the magnitude of the values
    that X will be compared with. If X came from a table, `original`, errors name its columns.
    """
    rows = as_rows(X, name, work)
    magnitude = max(engine.max_abs(rows, work), beside)
    check_values(magnitude, rows, X if original is None else original, name, power)
    return rows, magnitude


def check_values(
    magnitude: float, rows: Rows, original: Any, name: str = "X", power: float = 2
) -> None:
    """Refuse `rows` if their greatest magnitude is not finite, or is out of range."""
    if not math.isfinite(magnitude):
        refuse_non_finite(rows, original, name)
    check_magnitude(magnitude, name, power)


def check_magnitude(magnitude: float, name: str, power: float = 2) -> None:
    limit = _LARGEST_EXPONENT * (2 / power if 2 < power < math.inf else 1)
    if magnitude and abs(math.log10(magnitude)) > limit:
        raise ValueError(
            f"The values of {name} are too {'large' if magnitude > 1 else 'small'}: the greatest "
            f"magnitude is {magnitude:.3g}, and distances need it between {10**-limit:.3g} and "
            f"{10**limit:.3g}. Rescale the data."
        )


def _column_name(X: Any, column: int) -> str:
    return f"column {list(X.columns)[column]!r}" if hasattr(X, "columns") else f"column {column}"


def refuse_non_finite(rows: Rows, original: Any, name: str) -> NoReturn:
    values = rows.data if sp.issparse(rows) else rows.ravel()
    at = int(np.argmin(np.isfinite(values)))
    if sp.issparse(rows):
        row, column = np.searchsorted(rows.indptr, at, side="right") - 1, rows.indices[at]
    else:
        row, column = divmod(at, rows.shape[1])
    place = f"{_column_name(original, column)}, row {row}"
    if np.isnan(values[at]):
        raise ValueError(_missing_value_message(name, place))
    raise ValueError(
        f"Input {name} contains infinity in {place}, but values must be finite. "
        "Drop or clip those rows."
    )


def _missing_value_message(name: str, place: str) -> str:
    return (
        f"Input {name} contains NaN (a missing value) in {place}, but values must be finite. "
        "Drop those rows, or put sklearn.impute.SimpleImputer() first in a pipeline."
    )


def _blame_a_cell(X: Any, name: str, error: Exception) -> None:
    """If a table failed to convert because of text or pd.NA, raise an error that says where."""
    try:
        cells = np.asarray(X, dtype=object)
    except ValueError:
        return
    if cells.ndim != 2:
        return
    for column, values in enumerate(cells.T):
        for row, cell in enumerate(values):
            try:
                float(cell)
            except (TypeError, ValueError):
                if type(cell).__name__ == "NAType":
                    place = f"{_column_name(X, column)}, row {row}"
                    raise ValueError(_missing_value_message(name, place)) from error
                if isinstance(cell, str):
                    raise ValueError(
                        f"Input {name} has text in {_column_name(X, column)}: could not convert "
                        f"string {cell!r} to float. Encode it with pandas.get_dummies({name}) or "
                        "OneHotEncoder; if it marks a missing cell, read it with na_values=."
                    ) from error
                break


def checked_weights(sample_weight: Any, X: Any, *, allow_negative: bool = False) -> Array | None:
    if sample_weight is None:
        return None
    from sklearn.utils.validation import _check_sample_weight

    weights = _check_sample_weight(
        sample_weight, X, dtype=np.float64, ensure_non_negative=not allow_negative
    )
    if not 1e-30 <= np.abs(weights).max() <= 1e30:
        raise ValueError(
            "sample_weight is out of range: its greatest magnitude must be finite, and between "
            "1e-30 and 1e30. Rescale it."
        )
    return weights


def is_nearly_dense(X: Rows) -> bool:
    """Whether a sparse matrix is quicker as an array, and at most a few times larger."""
    return X.shape[1] <= 16 + 8 * X.nnz / max(X.shape[0], 1)


def same_kind_as(X: Rows, sparse: bool) -> Rows:
    if sp.issparse(X) == sparse:
        return X
    return sp.csr_array(X) if sparse else X.toarray()


def csr_output(*args: Any, **kwargs: Any) -> Any:
    """A CSR matrix or array, whichever scikit-learn is configured to return."""
    from sklearn import get_config

    kind = sp.csr_matrix if get_config()["sparse_interface"] == "spmatrix" else sp.csr_array
    return kind(*args, **kwargs)


def owners_of(offsets: Array) -> Array:
    """The row that each entry belongs to, where row i has those from offsets[i] to the next."""
    return np.arange(len(offsets) - 1).repeat(offsets[1:] - offsets[:-1])


def unit_rows(X: Rows) -> tuple[Rows, Array]:
    """X with each row scaled to length 1, and the mask of the rows that are all zero."""
    if sp.issparse(X):
        owner = owners_of(X.indptr)
        squares = np.bincount(owner, np.square(X.data, dtype=np.float64), X.shape[0])
    else:
        squares = np.einsum("ij,ij->i", X, X, dtype=np.float64)
    lengths = np.sqrt(squares)
    for row in np.flatnonzero(squares < 1e-290):
        # The squares may have underflowed, and hypot's do not.
        values = X.data[X.indptr[row] : X.indptr[row + 1]] if sp.issparse(X) else X[row]
        lengths[row] = math.hypot(*values[values != 0])
    is_zero = lengths == 0
    lengths[is_zero] = 1
    if sp.issparse(X):
        unit = (X.data / lengths[owner]).astype(X.dtype, copy=False)
        return type(X)((unit, X.indices, X.indptr), shape=X.shape), is_zero
    return np.divide(X, lengths[:, None], out=np.empty_like(X), casting="same_kind"), is_zero


def directions(X: Rows, name: str = "X") -> Rows:
    """Unit rows, for a use in which a row of zeros makes no sense."""
    unit, is_zero = unit_rows(X)
    if is_zero.any():
        raise ValueError(
            f"Row {is_zero.argmax()} of {name} is all zeros, so it has no direction and no cosine "
            f"distance. Drop the zero rows ({is_zero.sum()} in all), or use metric='euclidean'."
        )
    return unit
