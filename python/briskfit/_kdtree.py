"""A KD-tree with SciPy's interface."""

import functools
import math
from numbers import Real
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp

from briskfit import _briskfit
from briskfit._checks import Array, Engine, check_magnitude, checked_rows, owners_of
from briskfit._pair_counts import PairCounter
from briskfit._saving import versioned, without_version
from briskfit._tables import array_if_small
from briskfit._threads import Work, work_for

_ENTRY = np.dtype([("i", np.intp), ("j", np.intp), ("v", np.float64)])


class KDTree:
    """Exact nearest-neighbour and radius search, with the interface of `scipy.spatial.KDTree`.

    Ties go to the lower index, and lists of neighbours are always sorted. Queries are exact
    whatever `eps` is. `workers` defaults to all usable cores.

    Parameters
    ----------
    data : array of shape (n, m)
        Must be finite. It is not copied if it is float32 or float64 in C order, so do not change
        it while the tree is in use, or pass ``copy_data=True``.
    leafsize, compact_nodes, balanced_tree
        Checked, but they have no effect: the layout is chosen for the CPU.
    copy_data : bool, default=False
    boxsize : float or array of shape (m,), optional
        Makes space periodic, with every coordinate in [0, boxsize). A length of 0 leaves that
        axis open.

    Attributes
    ----------
    data : float64 array of shape (n, m)
    n, m, leafsize, boxsize
    mins, maxes : arrays of shape (m,)
    """

    __module__ = "briskfit"
    _engine: ClassVar[Engine] = _briskfit
    n: int
    m: int
    leafsize: int
    boxsize: Array | None
    _rows: Array
    _magnitude: float
    _index: Any

    def __init__(
        self,
        data: Any,
        leafsize: int = 10,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: Any = None,
    ) -> None:
        if not isinstance(leafsize, Real) or not leafsize >= 1:
            raise ValueError(f"leafsize must be at least 1, not {leafsize!r}.")
        if sp.issparse(data):
            raise TypeError("KDTree needs dense data. NearestNeighbors takes sparse matrices.")
        if len(shape := np.shape(data)) != 2 or shape[1] == 0:
            raise ValueError(
                f"data must be 2D, of shape (n, m) with at least one feature, not of shape {shape}."
            )
        work = work_for(None)
        self.n, self.m = shape
        self._rows, self._magnitude = self._finite_rows(data, "data", 0, 2, work)
        if copy_data:
            self._rows = self._rows.copy()
        self.leafsize = int(leafsize)
        self.boxsize = None if boxsize is None else self._checked_box(boxsize)
        periods = [] if self.boxsize is None else [side or math.inf for side in self.boxsize]
        self._index = self._engine.Index(self._rows, 2, any_metric=True, periods=periods, work=work)

    @functools.cached_property
    def data(self) -> Array:
        return self._rows.astype(np.float64, copy=False)

    @property
    def mins(self) -> Array:
        return self.data.min(axis=0) if self.n else np.zeros(self.m)

    @property
    def maxes(self) -> Array:
        return self.data.max(axis=0) if self.n else np.zeros(self.m)

    def query(
        self,
        x: Any,
        k: Any = 1,
        eps: float = 0.0,
        p: float = 2.0,
        distance_upper_bound: float = math.inf,
        workers: int | None = None,
    ) -> tuple[Any, Any]:
        """Return the distances and indices of the nearest neighbours of each point of x.

        `k` is how many, or a list of ranks from 1; with ``k=1`` that last axis is dropped. Only
        neighbours nearer than `distance_upper_bound` count. A missing one has an infinite
        distance and the index `n`.
        """
        ranks = np.asarray(k)
        is_whole = ranks.dtype.kind in "iu" and ranks.ndim < 2 and ranks.size > 0
        if not is_whole or (ranks.min() if ranks.ndim else k) < 1:
            raise ValueError(f"k must be a whole number of at least 1, or a list of them: {k!r}.")
        if math.isnan(distance_upper_bound):
            raise ValueError("distance_upper_bound must not be NaN.")
        work = work_for(workers, "workers")
        points, shape = self._points(x, p, eps, work)
        # Every rank beyond n is the same missing neighbour.
        count = min(int(ranks.max()), self.n + 1) if ranks.ndim else int(k)
        distances, indices = self._index.nearest(points, count, p, distance_upper_bound, work)
        if ranks.ndim:
            columns = np.minimum(ranks.astype(np.int64), count) - 1
            distances, indices = distances[:, columns], indices[:, columns]
        if ranks.ndim or k > 1:
            shape += distances.shape[1:]
        elif not shape:
            return distances.item(), indices[0, 0]
        return distances.reshape(shape), indices.reshape(shape)

    def query_ball_point(
        self,
        x: Any,
        r: Any,
        p: float = 2.0,
        eps: float = 0.0,
        workers: int | None = None,
        return_sorted: bool | None = None,
        return_length: bool = False,
    ) -> Any:
        """Return the indices within distance r of x: a list, or for many points an array of lists.

        `r` is one radius, or one for each point. With `return_length`, returns only how many.
        """
        work = work_for(workers, "workers")
        points, shape = self._points(x, p, eps, work)
        radii = _radii(r, shape)
        if return_length:
            counts = self._index.weight_within(points, radii, p, None, work)
            return counts.astype(np.intp).reshape(shape)[()]
        offsets, indices, _ = self._within(points, radii, p, work)
        lists = self._engine.to_lists(offsets, indices, self.n)
        return np.fromiter(lists, object, len(lists)).reshape(shape)[()]

    def query_radius_csr(
        self,
        x: Any,
        r: Any,
        p: float = 2.0,
        workers: int | None = None,
        return_distance: bool = False,
    ) -> tuple[Array, ...]:
        """Like `query_ball_point`, but return two arrays, which is much quicker than lists.

        Returns ``(offsets, indices)``: point i of the flattened x has the neighbours
        ``indices[offsets[i]:offsets[i + 1]]``. With `return_distance`, their distances follow.
        """
        work = work_for(workers, "workers")
        points, shape = self._points(x, p, 0, work)
        found = self._within(points, _radii(r, shape), p, work, distances=return_distance)
        return found if return_distance else found[:2]

    def query_ball_tree(
        self, other: Any, r: float, p: float = 2.0, eps: float = 0.0
    ) -> list[list[int]]:
        """For each point of this tree, list the points of `other` within distance r."""
        other = self._companion(other)
        return list(other.query_ball_point(self._rows, float(r), p, eps))

    def query_pairs(
        self, r: float, p: float = 2.0, eps: float = 0.0, output_type: str = "set"
    ) -> Any:
        """Return the pairs (i, j), i < j, within distance r, as a "set" or an "ndarray"."""
        if output_type not in ("set", "ndarray"):
            raise ValueError(f"output_type must be 'set' or 'ndarray', not {output_type!r}.")
        work = work_for(None)
        points, _ = self._points(self._rows, p, eps, work)
        offsets, second, _ = self._within(points, _radii(r, ()), p, work, later_rows_only=True)
        first = owners_of(offsets)
        if output_type == "set":
            return set(zip(first.tolist(), second.tolist(), strict=True))
        return np.column_stack([first, second])

    def count_neighbors(
        self, other: Any, r: Any, p: float = 2.0, weights: Any = None, cumulative: bool = True
    ) -> Any:
        """Count the pairs of a point here and a point of `other` within distance r.

        `r` may be a 1-D array. `weights` is a pair of arrays, either of which may be None, or one
        array if `other` is this tree; a pair of points then counts as the product of its weights.
        With ``cumulative=False``, r must ascend, and each entry counts what the last one did not.
        """
        radii = _numeric_radii(r)
        if radii.ndim > 1:
            raise ValueError(f"r must be a number or a 1D array, not of shape {radii.shape}.")
        if not cumulative and np.any(np.diff(radii.ravel()) < 0):
            raise ValueError("With cumulative=False, r must be in ascending order.")
        if not isinstance(weights, tuple):
            if weights is not None and other is not self:
                raise ValueError("For two trees, weights must be a tuple with an entry for each.")
            weights = (weights, weights)
        other = self._companion(other)
        ours, theirs = _point_weights(weights[0], self.n), _point_weights(weights[1], other.n)
        work = work_for(None)
        points, _ = other._points(self._rows, p, 0, work)
        totals = PairCounter(other._index, points, p, ours, theirs, work).totals(radii.ravel())
        if not cumulative:
            totals = np.diff(totals, prepend=0)
        if radii.ndim:
            return totals
        return totals.item() if ours is theirs is None else totals[0]

    def sparse_distance_matrix(
        self, other: Any, max_distance: float, p: float = 2.0, output_type: str = "dok_matrix"
    ) -> Any:
        """Return the distances of at most `max_distance` from these points to those of `other`.

        `output_type` is "dok_matrix", "coo_matrix", "dok_array", "coo_array", "dict", or "ndarray"
        for a record array with the fields i, j and v.
        """
        kinds = ("dok_matrix", "coo_matrix", "dok_array", "coo_array", "dict", "ndarray")
        if output_type not in kinds:
            raise ValueError(f"output_type must be one of {kinds}, not {output_type!r}.")
        other = self._companion(other)
        offsets, j, v = other.query_radius_csr(
            self._rows, float(max_distance), p, return_distance=True
        )
        i = owners_of(offsets)
        if output_type == "ndarray":
            return np.rec.fromarrays([i, j, v], dtype=_ENTRY).view(_ENTRY, np.ndarray)
        if output_type == "dict":
            return dict(zip(zip(i.tolist(), j.tolist(), strict=True), v.tolist(), strict=True))
        coo = sp.coo_array if output_type.endswith("array") else sp.coo_matrix
        return coo((v, (i, j)), shape=(self.n, other.n)).asformat(output_type[:3])

    def __getstate__(self) -> dict[str, Any]:
        return versioned({"data": self._rows, "leafsize": self.leafsize, "boxsize": self.boxsize})

    def __setstate__(self, state: dict[str, Any]) -> None:
        KDTree.__init__(self, **without_version(state, "KDTree"))

    def _finite_rows(
        self, values: Any, name: str, beside: float, p: float, work: Work
    ) -> tuple[Array, float]:
        if len(values) == 0:
            return np.empty((0, self.m)), beside
        return checked_rows(
            array_if_small(values),
            self._engine,
            work,
            name,
            beside=beside,
            power=p,
            original=values,
        )

    def _checked_box(self, boxsize: Any) -> Array:
        sides = np.asarray(boxsize, dtype=np.float64)
        if sides.shape not in ((), (1,), (self.m,)) or not np.all(
            np.isfinite(sides) & (sides >= 0)
        ):
            raise ValueError(
                f"boxsize must be one length or {self.m}, finite and not negative: {boxsize!r}."
            )
        sides = np.broadcast_to(sides, self.m).copy()
        outside = (sides > 0) & ((self.mins < 0) | (self.maxes >= sides))
        if outside.any():
            raise ValueError(
                f"Column {outside.argmax()} of data leaves the periodic box: coordinates must be "
                "at least 0 and below boxsize. Wrap them with data % boxsize."
            )
        check_magnitude(max(self._magnitude, sides.max()), "boxsize")
        return sides

    def _points(self, x: Any, p: float, eps: float, work: Work) -> tuple[Array, tuple[int, ...]]:
        """The query points as a matrix, and the shape that they came in."""
        if not p >= 1:
            raise ValueError(f"p must be from 1 to infinity, not {p!r}.")
        if not eps >= 0:
            raise ValueError(f"eps must not be negative, but is {eps!r}.")
        if sp.issparse(x):
            raise TypeError("KDTree needs dense points. NearestNeighbors takes sparse matrices.")
        x = x if type(x) is np.ndarray or hasattr(x, "columns") else np.asarray(x)
        if x.shape[-1:] != (self.m,):
            raise ValueError(
                f"x must hold points of length {self.m}, the dimension of the tree, "
                f"but has shape {x.shape}."
            )
        matrix = x if len(x.shape) == 2 else x.reshape(-1, self.m)
        points, _ = self._finite_rows(matrix, "x", self._magnitude, p, work)
        if self.boxsize is not None:
            points = points.astype(np.float64)
            np.mod(points, self.boxsize, out=points, where=self.boxsize > 0)
        return points, x.shape[:-1]

    def _within(
        self,
        points: Array,
        radii: Array,
        p: float,
        work: Work,
        *,
        distances: bool = False,
        later_rows_only: bool = False,
    ) -> tuple[Array, Array, Array]:
        return self._index.within(
            points, radii, p, distances=distances, later_rows_only=later_rows_only, work=work
        )

    def _companion(self, other: Any) -> "KDTree":
        """`other`, which may be one of SciPy's trees, as a tree in this one's space."""
        if not hasattr(other, "query_ball_tree"):
            raise TypeError(f"other must be a KDTree, not {type(other).__name__}.")
        if other.m != self.m:
            raise ValueError(f"The trees differ in dimension: {self.m} and {other.m}.")
        if not np.array_equal(other.boxsize, self.boxsize):  # type: ignore[arg-type]
            raise ValueError(f"The trees differ in boxsize: {self.boxsize} and {other.boxsize}.")
        return other if isinstance(other, KDTree) else type(self)(other.data, boxsize=self.boxsize)


def _numeric_radii(r: Any) -> Array:
    radii = np.asarray(r, dtype=np.float64)
    if np.isnan(radii).any() if radii.ndim else math.isnan(radii):
        raise ValueError("r must not be NaN.")
    return radii


def _radii(r: Any, shape: tuple[int, ...]) -> Array:
    radii = _numeric_radii(r)
    if radii.ndim == 0:
        return radii.reshape(1)
    try:
        return np.broadcast_to(radii, shape).ravel()
    except ValueError:
        raise ValueError(
            f"r must be one radius or have shape {shape}, one for each point, not {radii.shape}."
        ) from None


def _point_weights(weights: Any, count: int) -> Array | None:
    if weights is None:
        return None
    values = np.asarray(weights, dtype=np.float64)
    if values.shape != (count,) or not np.isfinite(values).all():
        raise ValueError(f"weights must be {count} finite numbers, one for each point of its tree.")
    return values
