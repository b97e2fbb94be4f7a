"""Checks a Dask collection, and runs functions on its chunks of rows."""

import contextlib
import functools
import uuid
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp
from dask.delayed import Delayed, delayed
from dask.highlevelgraph import HighLevelGraph

from briskfit import _briskfit
from briskfit._checks import Array, as_rows, check_magnitude, checked_rows, checked_weights
from briskfit._estimator import Estimator
from briskfit._threads import Work, work_for

_FAN_IN = 16


class LazyEstimator(Estimator):
    """Saves no Dask arrays: they refer to the training data, and to a cluster that will be gone."""

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {name: value for name, value in state.items() if not isinstance(value, da.Array)}


class Chunk(NamedTuple):
    """What a task sees. It has at least one row; `first` is that row's number in the whole."""

    rows: Array
    weights: Array | None
    first: int
    work: Work


def threads_per_task(n_jobs: int | None) -> int:
    """Dask already runs a task on every core, so more threads would oversubscribe them."""
    return 1 if n_jobs is None else n_jobs


def row_blocks(X: Any) -> da.Array:
    """X as a Dask array whose blocks hold whole rows."""
    if not isinstance(X, da.Array) and not hasattr(X, "to_dask_array"):
        raise TypeError(
            f"X must be a Dask array or DataFrame, not {type(X).__name__}. Wrap it with "
            "dask.array.from_array, or use the estimator of the same name in briskfit."
        )
    if hasattr(X, "columns") and len(names := X._meta.select_dtypes("category").columns):
        X = X.astype(dict.fromkeys(names, object))  # Or pandas could cast a gap to an integer.
    array = X if isinstance(X, da.Array) else X.to_dask_array()
    if array.ndim != 2 or not array.shape[1] > 0:
        raise ValueError(
            "X must have two dimensions, and a known number of columns that is not zero, but its "
            f"shape is {array.shape}. Use X.reshape(-1, 1) or X.compute_chunk_sizes()."
        )
    return array if array.numblocks[1] == 1 else array.rechunk({1: -1})


def header(X: Any) -> Any:
    """A table in memory with X's columns and no rows, for the checks of features."""
    return X._meta if hasattr(X, "columns") else np.empty((0, X.shape[1]))


def float_type(array: da.Array) -> np.dtype[Any]:
    return np.dtype(np.float32 if array.dtype == np.float32 else np.float64)


def dense_rows(block: Any, dtype: np.dtype[Any]) -> Array:
    if sp.issparse(block):
        raise TypeError("X has sparse chunks. Make them dense with X.map_blocks.")
    return as_rows(block).astype(dtype, copy=False)


@contextlib.contextmanager
def _blaming(number: int) -> Iterator[None]:
    """The checks count rows from the start of the chunk, so an error must name the chunk."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In chunk {number}: {error}") from error


def _as_they_are(rows: Array) -> Array:
    return rows


class _Reader(NamedTuple):
    dtype: np.dtype[Any]
    images: Callable[[Array], Array]
    n_jobs: int

    def survey(self, number: int, block: Any) -> tuple[int, float, Array, Array] | None:
        """The row count, the magnitude, and the images' column means and variances."""
        if block.shape[0] == 0:
            return None
        work = work_for(self.n_jobs)
        with _blaming(number):
            rows = dense_rows(block, self.dtype)
            magnitude = _briskfit.max_abs(rows, work)
            if not np.isfinite(magnitude):
                checked_rows(rows, _briskfit, work)
            return len(rows), magnitude, *_briskfit.column_moments(self.images(rows), work)

    def run(self, function: Callable[..., Any], block: Any, weights: Any, first: int) -> Any:
        rows = self.images(dense_rows(block, self.dtype))
        if weights is not None:
            weights = np.ascontiguousarray(weights, np.float64)
        return function(Chunk(rows, weights, first, work_for(self.n_jobs)))


class Chunks:
    """The chunks of X that hold rows. Making this reads X once, to check and to measure it.

    Nothing is kept in memory: each task reads its chunk afresh, unless the user has persisted X.
    Tasks see ``images(rows)``, and `power` is that of `checked_rows`.
    """

    def __init__(
        self,
        X: Any,
        sample_weight: Any,
        n_jobs: int | None,
        images: Callable[[Array], Array] | None = None,
        power: float = 2,
    ) -> None:
        self.array = row_blocks(X)
        self.dtype = float_type(self.array)
        self._reader = _Reader(self.dtype, images or _as_they_are, threads_per_task(n_jobs))
        blocks = self.array.to_delayed().ravel()
        survey = delayed(self._reader.survey)
        surveys = dask.compute(*(survey(number, block) for number, block in enumerate(blocks)))
        # One size for each block of `array`, the empty ones included.
        self.sizes = tuple(found[0] if found else 0 for found in surveys)
        self.count = sum(self.sizes)
        if self.count == 0:
            raise ValueError("X has no rows, but at least one is required.")

        filled = np.flatnonzero(self.sizes)
        counts, magnitudes, means, variances = map(
            np.array, zip(*filter(None, surveys), strict=True)
        )
        self.magnitude = float(magnitudes.max())
        check_magnitude(self.magnitude, "X", power)
        spread = np.square(means - np.average(means, axis=0, weights=counts))
        self.mean_variance = float(np.average(variances + spread, axis=0, weights=counts).mean())
        # The number of each filled chunk's first row, and then the number of rows.
        self.starts: list[int] = [0, *np.cumsum(counts).tolist()]
        self._blocks = blocks[filled]
        self._weights = self._weight_blocks(sample_weight, tuple(counts.tolist()))

    def __len__(self) -> int:
        return len(self._blocks)

    def map(self, function: Callable[..., Any], **arguments: Any) -> list[Delayed]:
        """A task ``function(chunk, **arguments)`` for each chunk, in the order of the rows."""
        bound = functools.partial(self._reader.run, functools.partial(function, **arguments))
        # The scheduler learns how long tasks take by name, and moves chunks if it expects a wait.
        task, name = delayed(bound), f"{function.__name__.strip('_')}-{uuid.uuid4().hex}"
        inputs = zip(self._blocks, self._weights, self.starts[:-1], strict=True)
        return [task(*given, dask_key_name=(name, number)) for number, given in enumerate(inputs)]

    def joined(self, tasks: list[Any], dtype: Any) -> da.Array:
        """One value for each row, from a task for each chunk, in blocks that line up with X's."""
        # `da.concatenate` would drop the empty blocks.
        name, filled, nothing = f"joined-{tasks[0].key}", iter(tasks), np.empty(0, dtype)
        layer: dict[Any, Any] = {
            (name, number): next(filled).key if size else nothing
            for number, size in enumerate(self.sizes)
        }
        graph = HighLevelGraph.from_collections(name, layer, tasks)
        return da.Array(graph, name, (self.sizes,), meta=nothing)

    def _weight_blocks(self, sample_weight: Any, counts: tuple[int, ...]) -> list[Any]:
        if sample_weight is None:
            return [None] * len(counts)
        if hasattr(sample_weight, "to_dask_array"):
            sample_weight = sample_weight.to_dask_array()
        if np.isscalar(sample_weight):
            sample_weight = da.full(self.count, sample_weight, chunks=(counts,))
        weights = da.asarray(sample_weight)
        if np.isnan(weights.size):
            weights = weights.copy().compute_chunk_sizes()
        if weights.shape != (self.count,):
            raise ValueError(
                f"sample_weight has shape {weights.shape}, but X has {self.count} rows. "
                "Give one weight for each row."
            )
        blocks = list(weights.astype(np.float64).rechunk((counts,)).to_delayed())
        # A chunk may weigh nothing, so the checks apply to the extremes of the whole.
        extremes = np.concatenate(dask.compute(*map(delayed(_extremes), blocks)))
        checked_weights(extremes, extremes)
        return blocks


def _extremes(values: Array) -> Array:
    return np.array([values.min(), values.max()])


def reduced(combine: Callable[..., Any], tasks: list[Delayed]) -> Delayed:
    """Combine results up a tree of a fixed shape, so that timing cannot change the rounding."""
    while len(tasks) > 1:
        groups = (tasks[at : at + _FAN_IN] for at in range(0, len(tasks), _FAN_IN))
        tasks = [delayed(combine)(*group) for group in groups]
    return tasks[0]
