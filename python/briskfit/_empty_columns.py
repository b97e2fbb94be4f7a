"""Lets a solver skip the empty columns of a sparse matrix, which hashed features mostly are."""

import numpy as np
import scipy.sparse as sp

from briskfit._checks import Array, Rows


class UsedColumns:
    """`X` has the given columns that hold a value, there or in `beside`; or else all of them.

    `passes` is how often a step of the solver visits each column. Where the stored values take
    longer than that, leaving columns out is not worth its own cost.
    """

    def __init__(self, X: Rows, passes: int, beside: Array | None = None) -> None:
        self.X, self._width = X, X.shape[1]
        self._kept: Array | None = None
        if not sp.issparse(X) or not 0 < X.nnz < passes * self._width:
            return
        is_used = np.zeros(self._width, bool) if beside is None else np.asarray(beside.any(axis=0))
        is_used[X.indices] = True
        if 2 * len(kept := np.flatnonzero(is_used)) < self._width:
            numbers = np.empty(self._width, X.indices.dtype)
            numbers[kept] = np.arange(len(kept))
            self.X = sp.csr_array((X.data, numbers[X.indices], X.indptr), (X.shape[0], len(kept)))
            self._kept = kept

    def narrowed(self, values: Array) -> Array:
        return values if self._kept is None else values[..., self._kept]

    def widened(self, values: Array) -> Array:
        """With zeros in the columns that were left out."""
        if self._kept is None:
            return values
        whole = np.zeros((*values.shape[:-1], self._width), values.dtype)
        whole[..., self._kept] = values
        return whole
