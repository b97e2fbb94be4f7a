"""Picks a few rows out of all the chunks: for the start of k-means, and for its empty clusters."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from briskfit import _briskfit
from briskfit._checks import Array
from briskfit.dask._chunks import Chunk, Chunks, reduced


class Picks(NamedTuple):
    """Rows in ascending order of key, and then of number."""

    keys: Array
    numbers: Array
    rows: Array


def _least_in(chunk: Chunk, keys_of: Callable[[Chunk], Array], count: int) -> Picks:
    keys = keys_of(chunk)
    bound = np.partition(keys, count - 1)[count - 1] if count < len(keys) else np.inf
    listed = np.flatnonzero((keys <= bound) & (keys < np.inf))
    listed = listed[np.argsort(keys[listed], kind="stable")[:count]]
    return Picks(keys[listed], chunk.first + listed, chunk.rows[listed])


def _least_among(count: int, *parts: Picks) -> Picks:
    keys, numbers, rows = map(np.concatenate, zip(*parts, strict=True))
    listed = np.lexsort((numbers, keys))[:count]
    return Picks(keys[listed], numbers[listed], rows[listed])


def _least(chunks: Chunks, count: int, keys_of: Callable[..., Array], **arguments: Any) -> Picks:
    """The `count` rows with the least keys. A row whose key is infinite is never picked."""
    parts = chunks.map(_least_in, keys_of=functools.partial(keys_of, **arguments), count=count)
    return reduced(functools.partial(_least_among, count), parts).compute()


def _labels_and_costs(chunk: Chunk, centers: Array, metric: str) -> tuple[Array, Array]:
    labels = _briskfit.nearest_centers(chunk.rows, centers, metric, chunk.work)
    return labels, _briskfit.center_costs(chunk.rows, centers, labels, metric, chunk.work)


def _arrival_times(chunk: Chunk, seed: int, centers: Array | None, metric: str) -> Array:
    rates = np.ones(len(chunk.rows)) if chunk.weights is None else chunk.weights
    if centers is not None:
        rates = rates * _labels_and_costs(chunk, centers, metric)[1]
    waits = np.random.default_rng([seed, chunk.first]).standard_exponential(len(rates))
    with np.errstate(all="ignore"):
        return np.where(rates > 0, waits / rates, np.inf)


def drawn_rows(
    chunks: Chunks,
    count: int,
    random_state: np.random.RandomState,
    centers: Array | None = None,
    metric: str = "euclidean",
) -> Array:
    """Draw up to `count` rows, with chances in proportion to weight times the cost to `centers`.

    The first arrivals in a race of exponential waits are such a draw without replacement. The race
    needs no total of the chances, which would take a pass of its own.
    """
    seed = random_state.randint(2**31 - 1)
    return _least(chunks, count, _arrival_times, seed=seed, centers=centers, metric=metric).rows


def _closeness(chunk: Chunk, centers: Array, metric: str) -> Array:
    labels, costs = _labels_and_costs(chunk, centers, metric)
    # Copies of one row can differ from their mean by rounding, and must not be split for that.
    rounding = 1e-6 if metric == "cosine" and chunk.rows.dtype == np.float32 else 1e-12
    noise = np.square(rounding * centers, dtype=np.float64).sum(axis=1)
    movable = costs > noise[labels] / (2 if metric == "cosine" else 1)
    if chunk.weights is not None:
        movable &= chunk.weights > 0
    return np.where(movable, -costs, np.inf)


def refills(chunks: Chunks, centers: Array, metric: str, sizes: Array) -> dict[int, int]:
    """Give each empty cluster the farthest row that its own can spare: {row number: cluster}."""
    # A cluster withholds only its last row, so one row for each cluster is enough to choose from.
    farthest = _least(chunks, len(centers), _closeness, centers=centers, metric=metric)
    if not len(farthest.rows):
        return {}
    labels = _briskfit.nearest_centers(farthest.rows, centers, metric, (1, None))
    empty, sizes = np.flatnonzero(sizes == 0).tolist(), sizes.copy()
    moves: dict[int, int] = {}
    for number, label in zip(farthest.numbers.tolist(), labels, strict=True):
        if len(moves) < len(empty) and sizes[label] > 1:
            sizes[label] -= 1
            moves[number] = empty[len(moves)]
    return moves
