"""Linear regression."""

import functools
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from scipy import linalg
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval

from briskfit._checks import Array, Rows, as_rows, check_values, checked_rows, checked_weights
from briskfit._estimator import Estimator, unchanged_on_error
from briskfit._least_squares import LeastSquares
from briskfit._tables import plain_columns
from briskfit._targets import checked_quantities
from briskfit._threads import work_for

# `singular_` costs more than the rest of a wide fit, so it waits for its first use. A saved model
# holds the matrix that it needs only if that has at most this many values.
_LARGEST_SAVED_ROOT = 1 << 18
_DEFAULT_TOL = 1e-6
# For more, BLAS gains more on the products than it loses by a second pass over X.
_MOST_ENGINE_TARGETS = 8


class LinearRegression(MultiOutputMixin, RegressorMixin, Estimator):
    """Ordinary least squares, with scikit-learn's interface and the accuracy of an SVD.

    The rank is judged on columns scaled to equal length, so units never drop a column. Where
    columns are dependent, the coefficients are the shortest that fit, unless their rounding would
    spoil the predictions, as it can between very unlike units. X may be dense or sparse.

    Parameters
    ----------
    fit_intercept : bool, default=True
    copy_X : bool, default=True
        Has no effect: X is never changed.
    tol : float, default=1e-6
        Where the iteration for sparse X of over 512 columns stops. Otherwise, only singular values
        that rounding could explain count as zero; a `tol` above the default also drops those below
        `tol` times the largest.
    n_jobs : int or None, default=None
        Threads. None uses all usable cores. The result does not depend on it.
    positive : bool, default=False
        Allow no negative coefficient.

    Attributes
    ----------
    coef_ : array of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or array of shape (n_targets,)
    rank_, singular_
        Of the centred X. Absent after the sparse iteration.
    data_min_, data_max_ : arrays of shape (n_features,)
        The range of the training rows whose weight is not zero.
    n_features_in_, feature_names_in_
    """

    __module__ = "briskfit"

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "fit_intercept": ["boolean"],
        "copy_X": ["boolean"],
        "tol": [Interval(Real, 0, None, closed="left")],
        "n_jobs": [Integral, None],
        "positive": ["boolean"],
    }

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = _DEFAULT_TOL,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive

    @unchanged_on_error
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the rows of X to y, of one or several columns, and return self."""
        work = work_for(self.n_jobs)
        rows = as_rows(X, work=work)
        self._note_features(X, y)
        y = checked_quantities(y, rows, several=True)
        weights = checked_weights(sample_weight, rows)
        self._singular_count = min(rows.shape)
        check = functools.partial(check_values, rows=rows, original=X)
        if weights is not None and not weights.all():
            check(self._engine.max_abs(rows, work))
            rows, y, weights = rows[weights > 0], y[weights > 0], weights[weights > 0]
        problem = LeastSquares(
            rows, y.reshape(len(y), -1), weights, check, self.fit_intercept, self._engine, work
        )
        found = problem.solve(self.positive, self.tol * (self.tol > _DEFAULT_TOL), self.tol)
        with np.errstate(over="ignore", invalid="ignore"):
            coefficients = found.coefficients.T.astype(rows.dtype, order="C")
            # The intercept makes up for the rounding of the coefficients at the mean.
            intercepts = (found.y_mean - (coefficients * found.x_mean).sum(axis=1)).astype(
                rows.dtype
            )
        if not (np.isfinite(coefficients).all() and np.isfinite(intercepts).all()):
            raise ValueError(f"The coefficients are too large for {rows.dtype}. Rescale X or y.")
        self.coef_ = coefficients[0] if y.ndim == 1 else coefficients
        self.intercept_ = intercepts[0] if y.ndim == 1 else intercepts
        if not self.fit_intercept:
            self.intercept_ = 0.0
        self.data_min_, self.data_max_ = problem.ranges[0], problem.ranges[1]
        self._rank, self._root = found.rank, found.root
        return self

    def predict(self, X: Any) -> Array:
        """Return ``X @ coef_.T + intercept_``."""
        self._require_fit(X)
        work = work_for(self.n_jobs)
        # A table is stored by column, and one pass over it takes less time than making rows.
        columns = plain_columns(X)
        rows = as_rows(X, work=work) if columns is None else columns.T
        coefficients = np.asarray(self.coef_)
        if coefficients.ndim > 2 or coefficients.shape[-1:] != rows.shape[1:]:
            self._query_rows(X)
            raise ValueError(f"coef_ must have {rows.shape[1]} columns: the model was altered.")
        table = coefficients.reshape(-1, rows.shape[1])
        if len(table) > _MOST_ENGINE_TARGETS:
            return self._query_rows(X) @ table.T + self.intercept_
        intercepts = np.zeros(len(table))
        intercepts += self.intercept_
        values, magnitude = self._engine.linear_outputs(
            rows if columns is None else columns, columns is not None, table, intercepts, work
        )
        check_values(max(magnitude, 1), rows, X)
        self._check_columns(X)
        values = values.astype(np.result_type(rows.dtype, table.dtype), copy=False)
        return values if coefficients.ndim == 2 else values[:, 0]

    def in_range(self, X: Any) -> Array:
        """Return whether each row lies, in every column, within the range seen in training.

        A line goes on for ever, but outside that range no data support it.
        """
        rows = self._query_rows(X)
        if not sp.issparse(rows):
            return np.all((rows >= self.data_min_) & (rows <= self.data_max_), axis=1)
        low, high = self.data_min_[rows.indices], self.data_max_[rows.indices]
        needs_value = (self.data_min_ > 0) | (self.data_max_ < 0)
        faults = ((rows.data < low) | (rows.data > high)).astype(int) - needs_value[rows.indices]
        running = np.concatenate([[0], np.cumsum(faults)])
        return np.diff(running[rows.indptr]) + needs_value.sum() == 0

    @property
    def rank_(self) -> int:
        self._require_fit()
        if self._rank is None:
            raise AttributeError("The sparse iteration does not find the rank.")
        return self._rank

    @property
    def singular_(self) -> Array:
        self._require_fit()
        if self._root is None:
            raise AttributeError("The sparse iteration does not find the singular values.")
        if self._root.ndim == 2:
            self._root = linalg.svdvals(self._root, check_finite=False)
        # Rows of zero weight were dropped, and with them some values that are zero.
        return np.pad(self._root, (0, self._singular_count))[: self._singular_count].astype(
            self.coef_.dtype
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        if np.size(vars(self).get("_root", ())) > _LARGEST_SAVED_ROOT:
            self._root = self.singular_
        return super().__getstate__()

    def _query_rows(self, X: Any) -> Rows:
        self._require_fit(X)
        rows, _ = checked_rows(X, self._engine, work_for(self.n_jobs), beside=1)
        self._check_columns(X)
        return rows

    def _check_columns(self, X: Any) -> None:
        if "n_features_in_" in vars(self):  # Absent if the user set coef_ and intercept_ by hand.
            self._check_features(X)
