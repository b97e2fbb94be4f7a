"""DBSCAN on Dask arrays and DataFrames.

Each box is clustered with a halo of 2 eps. So it sees every neighbour of the rows within eps of it,
and knows exactly which of them are core. Farther out it may miss a core row, but never invents one,
since no weight is negative. Each local component is thus part of one true cluster, and is named by
its first core row. Components that share a core row are joined, which gives the true clusters.
"""

import math
import operator
from collections import Counter, defaultdict
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self

import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp
from dask.delayed import Delayed, delayed
from scipy.sparse.csgraph import connected_components
from sklearn.base import ClusterMixin
from sklearn.utils._param_validation import Interval

from briskfit import _briskfit, _dbscan
from briskfit._checks import Array
from briskfit._estimator import unchanged_on_error
from briskfit._metrics import Geometry, Metric, effective_metric, geometry_of
from briskfit._threads import work_for
from briskfit.dask._chunks import Chunk, Chunks, LazyEstimator, header, threads_per_task
from briskfit.dask._partitions import Boxes

# By default, a partition with its halo may hold this many times an even share of the rows.
_MOST_SHARES = 4


class DBSCAN(ClusterMixin, LazyEstimator):
    """DBSCAN on a Dask array or DataFrame of few columns, with the labels of `briskfit.DBSCAN`.

    The rows are regrouped into spatial partitions, each with a halo of ``2 * eps``, and a task
    holds one partition. The parameters that are not listed here are those of `briskfit.DBSCAN`.

    Parameters
    ----------
    metric : str, default="euclidean"
        "euclidean", "manhattan", "chebyshev", "minkowski", "sqeuclidean", "haversine" or
        "great_circle_km".
    n_partitions : int or None, default=None
        None means as many as X has chunks with rows. The labels do not depend on it.
    max_partition_rows : int or None, default=None
        If a partition with its halo would hold more, `fit` raises a ValueError before it moves the
        rows. None means four times an even share, but never all the rows in one of several.
    n_jobs : int or None, default=None
        Threads in each task. None means 1, since Dask runs a task on every core.

    Attributes
    ----------
    labels_ : Dask array of shape (n_samples,)
        In the order and chunks of X. It stays on the workers, and is not saved with the model.
    core_sample_indices_ : Dask array of shape (n_core_samples,)
        Likewise.
    n_features_in_, feature_names_in_
    """

    __module__ = "briskfit.dask"

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **_dbscan.DBSCAN._parameter_constraints,
        "n_partitions": [Interval(Integral, 1, None, closed="left"), None],
        "max_partition_rows": [Interval(Integral, 1, None, closed="left"), None],
    }

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: Metric = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        n_partitions: int | None = None,
        max_partition_rows: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.n_partitions = n_partitions
        self.max_partition_rows = max_partition_rows
        self.n_jobs = n_jobs

    @unchanged_on_error
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X, and return self. No weight may be negative; y is ignored."""
        geometry = self._geometry()
        chunks = Chunks(X, sample_weight, self.n_jobs, geometry.stored, geometry.p)
        self._note_features(header(X))
        radius = float(geometry.image_radius(float(self.eps)))
        count = min(self.n_partitions or len(chunks), chunks.count)
        # No coordinate differs by more than the p-norm, and the margin covers its rounding.
        boxes = Boxes(chunks, count, 2 * radius * (1 + 1e-6))
        traffic = dask.compute(*chunks.map(_traffic, boxes=boxes))
        self._require_room(traffic, count, chunks.count)

        density = _Density(geometry.p, radius, self.min_samples, threads_per_task(self.n_jobs))
        codes = chunks.joined(_code_tasks(chunks, boxes, traffic, density), np.intp).persist()
        # On a cluster `persist` returns at once, but a failure belongs to `fit`.
        codes.sum().compute()
        self.labels_ = codes >> 1
        self.core_sample_indices_ = da.arange(chunks.count, chunks=codes.chunks)[codes & 1 == 1]
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> da.Array:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def _geometry(self) -> Geometry:
        metric, params = effective_metric(self.metric, self.p, self.metric_params)
        geometry = geometry_of(metric, params)
        if geometry is None or metric == "cosine":
            raise ValueError(
                f"metric={self.metric!r} is not supported on Dask, where space is cut into boxes. "
                "Use a Minkowski metric without weights, 'sqeuclidean', 'haversine' or "
                "'great_circle_km'."
            )
        return geometry

    def _require_room(self, traffic: tuple[Counter[Any], ...], count: int, rows: int) -> None:
        loads: Counter[int] = Counter()
        for sent in traffic:
            for (box, _), size in sent.items():
                loads[box] += size
        default = min(math.ceil(_MOST_SHARES * rows / count), rows - (count > 1))
        largest, limit = max(loads.values()), self.max_partition_rows or default
        if largest > limit:
            raise ValueError(
                f"eps={self.eps} is too large to cut these rows into {count} partitions: with its "
                f"halo of 2 * eps, one would hold {largest} of the {rows} rows, and the limit is "
                f"{limit}. Lower eps, replace repeated rows by sample_weight, or raise "
                "max_partition_rows if a worker has the memory."
            )


class _Piece(NamedTuple):
    """Rows in ascending order of their numbers in X, and the box that owns each."""

    numbers: Array
    owners: Array
    rows: Array
    weights: Array | None


class _Clustered(NamedTuple):
    """`names` has each core row's component, one in reach for a border row, and -1 for noise."""

    numbers: Array
    owners: Array
    rows: Array
    is_core: Array
    names: Array


class _Numbering(NamedTuple):
    """The ascending names that a merge replaced, their replacements, and all that remain."""

    merged: Array
    replacements: Array
    clusters: Array

    def labels_of(self, names: Array) -> Array:
        is_merged, names = np.isin(names, self.merged), names.copy()
        names[is_merged] = self.replacements[np.searchsorted(self.merged, names[is_merged])]
        return np.searchsorted(self.clusters, names)


class _Density(NamedTuple):
    p: float
    radius: float
    min_samples: int
    n_jobs: int

    def cluster(self, *pieces: _Piece) -> _Clustered:
        *columns, weight_parts = zip(*pieces, strict=True)
        numbers, owners, rows = map(np.concatenate, columns)
        weights = None
        if weight_parts[0] is not None:
            weights = _dbscan._exactly_summable(np.concatenate(weight_parts), self.min_samples)
        labels, is_core, _ = _briskfit.dbscan(
            rows, self.p, self.radius, weights, self.min_samples, work_for(self.n_jobs)
        )
        _, firsts = np.unique(labels[is_core], return_index=True)
        names = np.append(numbers[is_core][firsts], -1)[labels]
        return _Clustered(numbers, owners, rows, is_core, names)

    def label(self, box: int, part: _Clustered, numbering: _Numbering) -> tuple[Array, Array]:
        """The numbers of the box's own rows, and their codes: 2 * label, plus 1 if core."""
        names, components = np.unique(part.names[part.is_core], return_inverse=True)
        # Ranks keep the labels' order, and fit the index's 32 bits.
        clusters, ranks = np.unique(numbering.labels_of(names), return_inverse=True)
        labels = np.full(len(part.rows), -1, np.intp)
        labels[part.is_core] = clusters[ranks[components]]
        is_own = part.owners == box
        is_border = is_own & ~part.is_core & (part.names >= 0)
        if is_border.any():
            # Merging may have changed which of the clusters in reach has the smallest label.
            work, cores = work_for(self.n_jobs), part.rows[part.is_core]
            index = _briskfit.CoreIndex(cores, ranks[components], self.p, self.radius, work)
            labels[is_border] = clusters[index.predict(part.rows[is_border], work)]
        return part.numbers[is_own], (2 * labels + part.is_core)[is_own]


def _traffic(chunk: Chunk, boxes: Boxes) -> Counter[tuple[int, int]]:
    """How many rows the chunk has for each pair of a box and the rows' owner."""
    owners, members = boxes.route(chunk.rows)
    sent: Counter[tuple[int, int]] = Counter()
    for box, listed in members.items():
        for owner, size in zip(*np.unique(owners[listed], return_counts=True), strict=True):
            sent[box, int(owner)] = int(size)
    return sent


def _split(chunk: Chunk, boxes: Boxes) -> dict[int, _Piece]:
    rows, weights, first, _ = chunk
    owners, members = boxes.route(rows)
    return {
        box: _Piece(first + at, owners[at], rows[at], None if weights is None else weights[at])
        for box, at in members.items()
    }


def _borrowed_cores(part: _Clustered, owner: int) -> tuple[Array, Array]:
    listed = part.is_core & (part.owners == owner)
    return part.numbers[listed], part.names[listed]


def _components(part: _Clustered, *lent: tuple[Array, Array]) -> tuple[Array, Array]:
    """A box's names, and the distinct pairs of names that it and another box give to one row."""
    links = [np.empty((0, 2), np.intp)]
    for numbers, names in lent:
        links.append(np.column_stack([names, part.names[np.searchsorted(part.numbers, numbers)]]))
    return np.unique(part.names[part.is_core]), np.unique(np.concatenate(links), axis=0)


def _merge(*components: tuple[Array, Array]) -> _Numbering:
    names, links = map(np.concatenate, zip(*components, strict=True))
    linked, ends = np.unique(links.ravel(), return_inverse=True)
    edges = (np.ones(len(links), bool), (ends[::2], ends[1::2]))
    _, groups = connected_components(sp.csr_array(edges, (len(linked),) * 2), directed=False)
    least = linked[np.unique(groups, return_index=True)[1]][groups]
    merged = linked != least
    return _Numbering(linked[merged], least[merged], np.setdiff1d(names, linked[merged]))


def _between(coded: tuple[Array, Array], start: int, stop: int) -> tuple[Array, Array]:
    numbers, codes = coded
    run = slice(*np.searchsorted(numbers, [start, stop]))
    return numbers[run] - start, codes[run].copy()


def _in_order(*runs: tuple[Array, Array]) -> Array:
    places, codes = map(np.concatenate, zip(*runs, strict=True))
    ordered = np.empty_like(codes)
    ordered[places] = codes
    return ordered


def _code_tasks(
    chunks: Chunks, boxes: Boxes, traffic: tuple[Counter[Any], ...], density: _Density
) -> list[Delayed]:
    """For each chunk, the codes of its rows. Only pairs that exchange rows get a task."""
    pieces = defaultdict(list)
    for split, sent in zip(chunks.map(_split, boxes=boxes), traffic, strict=True):
        for box in {box for box, _ in sent}:
            pieces[box].append(delayed(operator.getitem)(split, box))
    parts = {box: delayed(density.cluster)(*pieces[box]) for box in pieces}

    lent = defaultdict(list)
    for box, owner in set().union(*traffic):
        if box != owner:
            lent[owner].append(delayed(_borrowed_cores)(parts[box], owner))
    numbering = delayed(_merge)(*(delayed(_components)(parts[box], *lent[box]) for box in parts))
    coded = {box: delayed(density.label)(box, parts[box], numbering) for box in parts}

    tasks = []
    for sent, start, stop in zip(traffic, chunks.starts[:-1], chunks.starts[1:], strict=True):
        runs = [delayed(_between)(coded[box], start, stop) for box, owner in sent if box == owner]
        tasks.append(delayed(_in_order)(*runs))
    return tasks
