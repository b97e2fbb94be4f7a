"""Weighted least squares, by the quickest route that keeps the digits of an SVD.

Every route works on columns scaled to equal length, so that units never decide the rank.
"""

import math
import warnings
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy import linalg, optimize
from scipy.sparse.linalg import LinearOperator, lsqr
from sklearn.exceptions import ConvergenceWarning

from briskfit._checks import Array, Engine, Rows, same_kind_as
from briskfit._threads import Work

# The normal equations lose a factor of their condition number. Up to the first of these, that
# leaves twelve digits; up to the second, a step of refinement restores them.
_WELL_CONDITIONED, _REFINABLE = 1e4, 1e10
# Above this many columns, a sparse matrix is solved by iteration, in linear memory.
_MOST_SPARSE_COLUMNS = 512


class Solution(NamedTuple):
    coefficients: Array  # A column for each target.
    x_mean: Array
    y_mean: Array
    rank: int | None = None
    root: Array | None = None  # Has the singular values of the centred, weighted X.


class LeastSquares:
    def __init__(
        self,
        X: Rows,
        Y: Array,
        weights: Array | None,
        ranges: Array,
        centered: bool,
        engine: Engine,
        work: Work,
    ) -> None:
        self._X, self._Y, self._weights, self._centered = X, Y, weights, centered
        self._engine, self._work = engine, work
        self._rows, self._features = X.shape
        self._total = self._rows if weights is None else weights.sum()
        # Columns that are dependent but for their rounding differ by about this share.
        self._rounding = 2 * float(np.finfo(X.dtype).eps)
        # Repeated values, as in one-hot columns, round the same way, so their errors add up.
        self._summing_error = max(self._rows * math.ulp(1), 1e-13)
        self._is_constant = np.equal(*ranges)

    def solve(self, positive: bool, cutoff: float, sparse_tol: float) -> Solution:
        """Singular values below `cutoff` times the largest count as zero, as do those of noise."""
        if sp.issparse(self._X) and self._features > _MOST_SPARSE_COLUMNS and not positive:
            return self._by_iteration(sparse_tol)
        self._cutoff = max(cutoff, 8 * self._rounding, self._summing_error)
        if self._rows > self._features and (solution := self._by_normal_equations(positive)):
            return solution
        return self._by_orthogonal_factors(positive)

    def _scales(self, lengths: Array, x_mean: Array) -> Array:
        """Column lengths, raised where the rounding of an offset would pass the cutoff."""
        floors = self._rounding / self._cutoff * np.abs(x_mean) * np.sqrt(self._total)
        return np.where(lengths > 0, np.maximum(lengths, floors), 1)

    def _by_normal_equations(self, positive: bool) -> Solution | None:
        X, Y, d = self._X, self._Y, self._features
        shift = np.zeros(d + Y.shape[1])
        if self._centered:
            step = max(self._rows // 16, 1)
            sample = np.hstack([same_kind_as(X[::step], sparse=False), Y[::step]])
            shift = np.sort(sample, axis=0)[len(sample) // 2]
        sums = self._engine.scatter(X, Y, self._weights, shift, None, self._work)
        offsets = sums[-1, :-1] / self._total * self._centered
        scatter = sums[:-1, :-1] - np.outer(offsets, sums[-1, :-1])
        squares, means = np.diag(scatter)[:d], shift + offsets
        # Constant columns take no part. A shift far from the mean would have cost digits.
        used = np.flatnonzero(np.diag(sums)[:d])
        if len(used) == 0 or np.any(squares < 1e-2 * np.diag(sums)[:d]):
            return None
        if np.any(squares[~self._is_constant] < 1e-290):  # The squares may have underflowed.
            return None
        lengths = np.sqrt(squares[used])
        gram = scatter[np.ix_(used, used)] / np.outer(lengths, lengths)
        factor, failed = linalg.lapack.dpotrf(gram)
        if failed:
            return None
        inverse_condition = linalg.lapack.dpocon(factor, np.abs(gram).sum(axis=0).max())[0]
        shrinkage = (lengths / self._scales(lengths, means[used])).min()
        least = max(1 / _REFINABLE, self._summing_error, (10 * self._cutoff / shrinkage) ** 2)
        if inverse_condition < least:
            return None
        is_exact = inverse_condition > 1 / _WELL_CONDITIONED
        if positive and not is_exact:
            return None

        def solved(moments: Array) -> Array:
            scaled = moments[used] / lengths[:, None]
            result = np.zeros((d, Y.shape[1]))
            if positive:
                result[used] = _non_negative(factor, linalg.solve_triangular(factor, scaled, "T"))
            else:
                result[used] = linalg.lapack.dpotrs(factor, scaled)[0]
            result[used] /= lengths[:, None]
            return result

        coefficients = solved(scatter[:d, d:])
        if not is_exact:
            probes = np.vstack([-coefficients, np.eye(Y.shape[1])])
            probes = np.vstack([probes, -offsets @ probes]).T
            moments = self._engine.scatter(X, Y, self._weights, shift, probes, self._work).T
            coefficients += solved(moments[:d] - np.outer(offsets[:d], moments[-1]))
        root = np.zeros((d, d))
        root[np.ix_(used, used)] = factor * lengths
        return Solution(coefficients, means[:d], means[d:], len(used), root)

    def _blocks(self, step: int) -> "list[slice]":
        return [slice(start, start + step) for start in range(0, self._rows, step)]

    def _block(self, rows: slice) -> Array:
        return np.hstack([same_kind_as(self._X[rows], sparse=False), self._Y[rows]])

    def _by_orthogonal_factors(self, positive: bool) -> Solution:
        d, width = self._features, self._features + self._Y.shape[1]
        blocks = self._blocks(max(4 * width, (1 << 16) // width))
        weights = np.ones(self._rows) if self._weights is None else self._weights
        # Two steps, so that a constant column becomes exactly zero and an offset costs no digits.
        first = int(weights.argmax())
        anchor = self._block(slice(first, first + 1))[0] * self._centered
        offsets = sum(weights[rows] @ (self._block(rows) - anchor) for rows in blocks) / self._total
        offsets *= self._centered

        # A QR factorisation of [X, Y], a block of rows at a time.
        reduced = np.empty((0, width))
        for rows in blocks:
            block = (self._block(rows) - anchor - offsets) * np.sqrt(weights[rows, None])
            reduced = np.vstack([reduced, block])
            if len(reduced) > width:
                reduced = linalg.qr(reduced, mode="raw", overwrite_a=True, check_finite=False)[1]
        root, targets, means = reduced[:d, :d], reduced[:d, d:], anchor + offsets
        if len(reduced) <= width:
            root, targets = reduced[:, :d], reduced[:, d:]

        scales = self._scales(np.hypot.reduce(root, axis=0, initial=0), means[:d])
        left, singular, right = linalg.svd(root / scales, full_matrices=False, check_finite=False)
        rank = int(np.sum(singular > self._cutoff * max(singular[0], 1)))
        if positive:
            coefficients = _non_negative(root / scales, targets) / scales[:, None]
        else:
            coordinates = left[:, :rank].T @ targets / singular[:rank, None]
            coefficients = _shortest(
                right[:rank], coordinates, scales, np.abs(root).max(axis=0) > 0
            )
        return Solution(coefficients, means[:d], means[d:], rank, root)

    def _by_iteration(self, tol: float) -> Solution:
        X, Y = self._X.astype(np.float64, copy=False), self._Y
        weights = np.ones(self._rows) if self._weights is None else self._weights
        roots, transposed = np.sqrt(weights), X.T
        x_mean = transposed @ weights / self._total * self._centered
        y_mean = weights @ Y / self._total * self._centered
        squares = X.power(2).T @ weights
        lengths = np.sqrt(np.maximum(squares - self._total * x_mean**2, 1e-12 * squares))
        # Centring leaves a constant column only its rounding, which must not be fitted.
        if self._centered:
            lengths[self._is_constant] = 0
        # Scaling would change which solution is the shortest, so only columns in far smaller or
        # larger units than the rest, which the iteration would otherwise miss, are brought in.
        typical = np.median(lengths[lengths > 0]) if lengths.any() else 1
        scales = lengths / np.clip(lengths, typical / 100, typical * 100)
        scales[lengths == 0] = np.inf
        operator = LinearOperator(
            X.shape,
            lambda v: roots * (X @ (v / scales) - x_mean @ (v / scales)),
            lambda u: (transposed @ (roots * u) - x_mean * (roots @ u)) / scales,
            dtype=np.float64,
        )
        columns = []
        for target in (Y - y_mean).T:
            options = {"atol": tol, "btol": tol, "conlim": 0, "iter_lim": 10 * min(X.shape) + 100}
            column, reason = lsqr(operator, roots * target, **options)[:2]
            if reason == 7:
                warnings.warn(
                    f"The sparse solver stopped short of tol={tol}. Raise tol, or pass a dense X.",
                    ConvergenceWarning,
                    stacklevel=5,
                )
            columns.append(column / scales)
        return Solution(np.column_stack(columns), x_mean, y_mean)


def _non_negative(matrix: Array, targets: Array) -> Array:
    limit = 30 * matrix.shape[1] + 100
    return np.column_stack([optimize.nnls(matrix, t, maxiter=limit)[0] for t in targets.T])


def _shortest(directions: Array, coordinates: Array, scales: Array, used: Array) -> Array:
    """The shortest b for which directions @ (scales * b) has these coordinates."""
    if len(directions) in (0, used.sum()):
        return directions.T @ coordinates / scales[:, None] * used[:, None]
    # Householder's method keeps the digits of rows of any size if the largest come first.
    order = np.argsort(-scales * used, kind="stable")[: used.sum()]
    basis, triangle, pivots = linalg.qr(
        (directions * scales).T[order], mode="economic", pivoting=True
    )
    result = np.zeros((len(scales), coordinates.shape[1]))
    result[order] = basis @ linalg.solve_triangular(triangle, coordinates[pivots], "T")
    return result
