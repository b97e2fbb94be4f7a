"""Checks and encodes what supervised models learn to predict."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_y

from briskfit import _briskfit
from briskfit._checks import Array, Rows, check_magnitude
from briskfit._tables import plain_vector, without_categories
from briskfit._threads import Work


def _checked(y: Any, X: Rows, several: bool, numeric: bool) -> Array:
    if (plain := plain_vector(y)) is not None:
        y = plain
    else:
        y = _check_y(without_categories(y), multi_output=several, y_numeric=numeric)
        y = y.toarray() if sp.issparse(y) else y
    if len(y) != X.shape[0]:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: [{X.shape[0]}, {len(y)}]."
            " X and y need a row for each sample."
        )
    return y


def checked_quantities(y: Any, X: Rows, *, several: bool = False) -> Array:
    """y as float64: a vector, or if `several` allows it a matrix with a column for each target."""
    values = np.ascontiguousarray(_checked(y, X, several, numeric=True), dtype=np.float64)
    if not np.isfinite(largest := _briskfit.max_abs(values.reshape(len(values), -1), Work(1))):
        raise ValueError("Input y contains NaN or infinity. Drop those rows.")
    check_magnitude(largest, "y")
    return values


def checked_labels(y: Any, X: Rows, *, several: bool = False, flatten: bool = True) -> Array:
    """Class labels. With `flatten`, a single column becomes a vector, with a warning."""
    y = _checked(y, X, several, numeric=False)
    if y.ndim == 2 and y.shape[1] == 1 and flatten:
        y = column_or_1d(y, warn=True)
    if not _are_plain_classes(y):
        check_classification_targets(y)
    return y


def _are_plain_classes(y: Array) -> bool:
    """Whether y is whole numbers or text, with too few classes for scikit-learn to warn of."""
    most = max(len(y) // 2, 2)
    if y.ndim == 1 and y.dtype.kind in "biu":
        return _span(y) <= most
    return y.ndim == 1 and 0 < len(_distinct_texts(y)) <= most


def _distinct_texts(labels: Array) -> set[str]:
    """Empty unless every label is text. Hashing text is many times quicker than sorting it."""
    if labels.dtype.kind not in "UO":
        return set()
    values = labels.tolist()
    kinds = set(map(type, values))
    others = sorted(kind.__name__ for kind in kinds if not issubclass(kind, str))
    if 0 < len(others) < len(kinds):
        raise TypeError(
            f"The labels mix text with {' and '.join(others)}. "
            "Drop the rows that lack a label, or make every label text."
        )
    return set() if others else set(values)


def _span(whole_numbers: Array) -> int:
    return int(whole_numbers.max()) - int(whole_numbers.min()) + 1


def encoded(labels: Array) -> tuple[Array, Array]:
    """The distinct labels in order, and each label's place among them."""
    if texts := sorted(_distinct_texts(labels)):
        places = map({text: place for place, text in enumerate(texts)}.get, labels.tolist())
        return np.array(texts, labels.dtype), np.fromiter(places, np.intp, len(labels))
    if labels.dtype.kind not in "iu" or labels.min() < 0 or labels.max() > len(labels):
        return np.unique(labels, return_inverse=True)
    numbers = labels.astype(np.intp, copy=False)
    is_used = np.bincount(numbers) > 0
    return np.flatnonzero(is_used).astype(labels.dtype), (np.cumsum(is_used) - 1)[numbers]


def encoded_columns(labels: Array) -> tuple[list[Array], Array]:
    """`encoded` for each column: a list of the classes, and a matrix of places."""
    classes, places = zip(*map(encoded, labels.reshape(len(labels), -1).T), strict=True)
    return list(classes), np.column_stack(places)
