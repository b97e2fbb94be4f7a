"""Weighted least squares, by the quickest route that keeps the digits of an SVD.

Every route works on columns scaled to equal length, so that units never decide the rank.
"""

import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy import linalg, optimize
from sklearn.exceptions import ConvergenceWarning

from briskfit._checks import Array, Engine, Rows, same_kind_as
from briskfit._empty_columns import UsedColumns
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
        check_magnitude: Callable[[float], None],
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
        # The first pass over X, whichever route makes it, finds each column's range.
        self._check_magnitude, self.ranges = check_magnitude, np.empty(0)

    def solve(self, positive: bool, cutoff: float, sparse_tol: float) -> Solution:
        """Singular values below `cutoff` times the largest count as zero, as do those of noise."""
        if sp.issparse(self._X) and self._features > _MOST_SPARSE_COLUMNS and not positive:
            return self._by_iteration(sparse_tol)
        self._cutoff = max(cutoff, 8 * self._rounding, self._summing_error)
        if self._rows > self._features:
            solution = self._by_normal_equations(positive)
        else:
            solution = None if positive else self._by_products_of_rows()
        return solution or self._by_orthogonal_factors(positive)

    def _note_ranges(self, ranges: Array | None = None) -> None:
        if not self.ranges.size:
            ranges = self._engine.column_ranges(self._X, self._work) if ranges is None else ranges
            self._check_magnitude(float(np.abs(ranges).max()))
            self.ranges, self._is_constant = ranges, np.equal(*ranges)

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
        sums, ranges = self._engine.scatter(X, Y, self._weights, shift, self._work)
        self._note_ranges(ranges)
        offsets = sums[-1, :-1] / self._total * self._centered
        scatter = sums[:-1, :-1] - np.outer(offsets, sums[-1, :-1])
        squares, means = np.diag(scatter)[:d], shift + offsets
        # Constant columns take no part. A shift far from the mean would have cost digits.
        used = np.flatnonzero(np.diag(sums)[:d])
        if len(used) == 0 or np.any(squares < 1e-2 * np.diag(sums)[:d]):
            return None
        takes_part = ~self._is_constant if self._centered else self.ranges.any(axis=0)
        if np.any(squares[takes_part] < 1e-290):  # The squares may have underflowed.
            return None
        lengths = np.sqrt(squares[used])
        gram = scatter[_square(used, d)] / np.outer(lengths, lengths)
        upper = self._engine.cholesky(gram, 1 / _REFINABLE, self._work)
        is_basic = np.diag(upper) > 0
        basic, dependent = used[is_basic], used[~is_basic]
        within = _square(np.flatnonzero(is_basic), len(used))
        factor, basic_lengths = upper[within], lengths[is_basic, None]
        inverse_condition = _inverse_condition(factor, gram[within])
        scales = self._scales(np.sqrt(squares), means[:d])
        shrinkage = (lengths / scales[used]).min()
        least = max(1 / _REFINABLE, self._summing_error, (10 * self._cutoff / shrinkage) ** 2)
        is_exact = inverse_condition > 1 / _WELL_CONDITIONED and len(dependent) == 0
        if inverse_condition < least or (positive and not is_exact):
            return None

        def solved(moments: Array) -> Array:
            scaled = moments[basic] / basic_lengths
            if not positive:
                return _solved(factor, scaled) / basic_lengths
            return (
                _non_negative(factor, linalg.solve_triangular(factor, scaled, "T")) / basic_lengths
            )

        # Columns that seem to depend on the basic ones are fitted along with the targets.
        fitted, extra = np.r_[dependent, d : len(shift)], len(dependent)
        found = solved(scatter[:d, fitted])
        if not is_exact:
            probes = np.zeros((len(fitted), len(sums)))
            probes[:, basic], probes[np.arange(len(fitted)), fitted] = -found.T, 1
            probes[:, -1] = -np.einsum("ij,j->i", probes[:, :-1], offsets)
            moments = self._engine.scatter_times(X, Y, self._weights, shift, probes, self._work).T
            moments = moments[:-1] - np.outer(offsets, moments[-1])
            step = solved(moments)
            found += step
            # Each residual's squared length, from the rows themselves, after that step.
            left = np.einsum("ij,ji->i", probes[:, :-1], moments) - (step * moments[basic]).sum(0)
            if np.sum(left[:extra] / np.square(scales[dependent])) > self._cutoff**2:
                return None
        coefficients, root = np.zeros((d, Y.shape[1])), np.zeros((d, d))
        coefficients[basic] = found[:, extra:]
        if extra:
            # Rounding in a share that is truly zero would count for much between unlike units.
            shares = found[:, :extra]
            shares[np.abs(shares) * basic_lengths < 1e-14 * np.sqrt(squares[dependent])] = 0
            directions = np.zeros((len(basic), d))
            directions[np.arange(len(basic)), basic], directions[:, dependent] = 1, shares
            directions *= basic_lengths / scales
            shortest = _shortest(directions, found[:, extra:] * basic_lengths, scales, squares > 0)
            coefficients = self._unless_it_cancels(shortest, coefficients, scales)
        root[_square(used, d)] = upper * lengths
        return Solution(coefficients, means[:d], means[d:], len(basic), root)

    def _by_products_of_rows(self) -> Solution | None:
        """With no more rows than columns, the shortest solution is a combination of the rows."""
        self._note_ranges()
        d, everything = self._features, slice(None)
        means, centered = self._centering([everything])
        table = centered(everything)
        X, Y = table[:, :d], table[:, d:]
        if not 1e-100 < (size := np.abs(X).max()) < 1e100:
            return None
        gram = X @ X.T
        if self._centered:
            # Centred rows have one dependence. Filling it in changes nothing for centred targets.
            roots = np.sqrt(self._row_weights() / self._total)
            gram += np.outer(roots, roots * (np.trace(gram) / len(gram)))
        factor = self._engine.cholesky(gram, 0, self._work)
        inverse_condition = _inverse_condition(factor, gram)
        # No singular value may come near the cutoff once the columns are scaled.
        largest = self._scales(np.sqrt(np.einsum("ij,ij->j", X, X)), means[:d]).max()
        least = max(1 / _REFINABLE, d * (10 * self._cutoff * largest / size) ** 2)
        if not inverse_condition > least:
            return None
        # A row's share is a target over a square of X, which only targets near 1 keep in range.
        units = np.ldexp(1.0, np.frexp(np.abs(Y).max(axis=0))[1])
        coefficients = np.zeros((d, Y.shape[1]))
        for _ in range(3):  # Two steps of refinement follow the first.
            coefficients += X.T @ _solved(factor, Y / units - X @ coefficients)
        coefficients *= units
        return Solution(coefficients, means[:d], means[d:], self._rows - self._centered, X)

    def _blocks(self, step: int) -> "list[slice]":
        return [slice(start, start + step) for start in range(0, self._rows, step)]

    def _block(self, rows: slice) -> Array:
        return np.hstack([same_kind_as(self._X[rows], sparse=False), self._Y[rows]])

    def _row_weights(self) -> Array:
        return np.ones(self._rows) if self._weights is None else self._weights

    def _centering(self, blocks: "list[slice]") -> tuple[Array, Callable[[slice], Array]]:
        """The means of [X, Y], and a function that gives a block of it, centred and weighted."""
        weights = self._row_weights()
        # Two steps, so that a constant column becomes exactly zero and an offset costs no digits.
        first = int(weights.argmax())
        anchor = self._block(slice(first, first + 1))[0] * self._centered
        offsets = sum(weights[rows] @ (self._block(rows) - anchor) for rows in blocks) / self._total
        offsets *= self._centered

        def centered(rows: slice) -> Array:
            block = self._block(rows)
            block -= anchor
            block -= offsets
            return block if self._weights is None else block * np.sqrt(weights[rows, None])

        return anchor + offsets, centered

    def _by_orthogonal_factors(self, positive: bool) -> Solution:
        self._note_ranges()
        d, width = self._features, self._features + self._Y.shape[1]
        blocks = self._blocks(max(4 * width, (1 << 16) // width))
        means, centered = self._centering(blocks)

        # A QR factorisation of [X, Y], a block of rows at a time.
        reduced = np.empty((0, width))
        for rows in blocks:
            reduced = np.vstack([reduced, centered(rows)])
            if len(reduced) > width:
                reduced = linalg.qr(reduced, mode="raw", overwrite_a=True, check_finite=False)[1]
        root, targets = reduced[:d, :d], reduced[:d, d:]
        if len(reduced) <= width:
            root, targets = reduced[:, :d], reduced[:, d:]

        scales = self._scales(np.hypot.reduce(root, axis=0, initial=0), means[:d])
        left, singular, right = linalg.svd(root / scales, full_matrices=False, check_finite=False)
        rank = int(np.sum(singular > self._cutoff * max(singular[0], 1)))
        if positive:
            coefficients = _non_negative(root / scales, targets) / scales[:, None]
        else:
            coordinates = left[:, :rank].T @ targets / singular[:rank, None]
            used = np.abs(root).max(axis=0) > 0
            coefficients = _shortest(right[:rank], coordinates, scales, used)
            if rank < used.sum():
                balanced = right[:rank].T @ coordinates / scales[:, None] * used[:, None]
                coefficients = self._unless_it_cancels(coefficients, balanced, scales)
        return Solution(coefficients, means[:d], means[d:], rank, root)

    def _unless_it_cancels(self, shortest: Array, other: Array, scales: Array) -> Array:
        """For each target the shortest solution, or `other` if it would lose half of its digits.

        Dependent columns in large units can stand in for one in far smaller units by their rounding
        alone. That makes the coefficients shorter, but the terms of a prediction huge.
        """
        terms, other_terms = (np.abs(b * scales[:, None]).max(axis=0) for b in (shortest, other))
        return np.where(terms * math.sqrt(self._rounding) <= other_terms, shortest, other)

    def _by_iteration(self, tol: float) -> Solution:
        self._note_ranges()
        used = UsedColumns(self._X, passes=4)
        X, Y = used.X.astype(np.float64, copy=False), self._Y
        weights = self._row_weights()
        x_mean = X.T @ weights / self._total * self._centered
        # BLAS would wake its threads, which then spin on the cores that the iteration needs.
        y_mean = np.einsum("i,ij->j", weights, Y) / self._total * self._centered
        squares = sp.csc_array((X.data**2, X.indices, X.indptr), X.shape[::-1]) @ weights
        lengths = np.sqrt(np.maximum(squares - self._total * x_mean**2, 1e-12 * squares))
        # Centring leaves a constant column only its rounding, which must not be fitted.
        if self._centered:
            lengths[used.narrowed(self._is_constant)] = 0
        # Scaling would change which solution is the shortest, so only columns in far smaller or
        # larger units than the rest, which the iteration would otherwise miss, are brought in.
        typical = np.median(lengths[lengths > 0]) if lengths.any() else 1
        limited = np.clip(lengths, typical / 100, typical * 100)
        factors = np.divide(limited, lengths, out=np.zeros(len(lengths)), where=lengths > 0)
        # With the matrix and the target near 1 in size, no product in the iteration can overflow.
        roots = np.sqrt(weights / weights.max())
        factors *= math.sqrt(weights.max()) / typical
        columns, most_steps = [], 10 * min(self._X.shape) + 100
        for target in (Y - y_mean).T * roots:
            size = np.abs(target).max() or 1
            column, converged = self._engine.lsqr(
                X, roots, x_mean, factors, target / size, tol, most_steps, self._work
            )
            if not converged:
                warnings.warn(
                    f"The sparse solver stopped short of tol={tol}. Raise tol, or pass a dense X.",
                    ConvergenceWarning,
                    stacklevel=5,
                )
            columns.append(column * size * factors)
        return Solution(used.widened(np.array(columns)).T, used.widened(x_mean), y_mean)


def _square(chosen: Array, size: int) -> Any:
    """Indexes those rows and columns of a matrix; without a copy, if they are its first `size`."""
    return np.s_[:size, :size] if len(chosen) == size else np.ix_(chosen, chosen)


# LAPACK reads by column, so the transpose of an upper factor serves as a lower one without a copy.
def _inverse_condition(factor: Array, matrix: Array) -> float:
    return linalg.lapack.dpocon(factor.T, np.abs(matrix).sum(axis=0).max(), "L")[0]


def _solved(factor: Array, targets: Array) -> Array:
    return linalg.lapack.dpotrs(factor.T, targets, lower=True)[0]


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
