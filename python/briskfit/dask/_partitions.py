"""Cuts space into boxes with about equal numbers of rows, and finds the rows near each box."""

from collections.abc import Iterator
from typing import NamedTuple

import dask
import numpy as np

from briskfit._checks import Array
from briskfit.dask._chunks import Chunk, Chunks

_SAMPLED_PER_BOX = 512


class Cut(NamedTuple):
    """Rows below `value` belong to `low`. A side is another cut, or the number of a box."""

    axis: int
    value: float
    low: "Cut | int"
    high: "Cut | int"


def _sample(chunk: Chunk, share: float) -> Array:
    count = len(chunk.rows)
    chosen = np.random.default_rng(chunk.first).choice(count, int(np.ceil(share * count)), False)
    return chunk.rows[chosen].astype(np.float64)


def _places_near(ordered: Array, share: float) -> list[float]:
    """The middles of the gaps on both sides of a quantile, which may be a run of equal values."""
    value = ordered[int(share * len(ordered))]
    before = ordered[max(np.searchsorted(ordered, value, "left") - 1, 0)]
    after = ordered[min(np.searchsorted(ordered, value, "right"), len(ordered) - 1)]
    return [(before + value) / 2, (value + after) / 2]


def _cuts(sample: Array, boxes: range, halo: float) -> Cut | int:
    if len(boxes) == 1 or len(sample) < 2:
        return boxes[0]
    half = len(boxes) // 2
    share = half / len(boxes)

    def load(place: tuple[int, float]) -> float:
        offsets = sample[:, place[0]] - place[1]
        return max(np.mean(offsets <= halo) / share, np.mean(offsets >= -halo) / (1 - share))

    places = [
        (axis, float(value))
        for axis, ordered in enumerate(np.sort(sample, axis=0).T)
        for value in _places_near(ordered, share)
    ]
    axis, value = min(places, key=load)
    is_low = sample[:, axis] < value
    low, high = sample[is_low], sample[~is_low]
    return Cut(axis, value, _cuts(low, boxes[:half], halo), _cuts(high, boxes[half:], halo))


class Boxes:
    """A KD-tree over a sample. Each cut is the one that leaves the lighter load, halo included."""

    def __init__(self, chunks: Chunks, count: int, halo: float) -> None:
        share = min(_SAMPLED_PER_BOX * count / chunks.count, 0.25)
        sample = np.concatenate(dask.compute(*chunks.map(_sample, share=share)))
        self._root, self._halo = _cuts(sample, range(count), halo), halo

    def route(self, rows: Array) -> tuple[Array, dict[int, Array]]:
        """Each row's own box, and for each box the ascending rows in it or in its halo."""
        owners, members = np.empty(len(rows), np.int32), {}
        everyone, inside = np.arange(len(rows)), np.ones(len(rows), bool)
        for box, listed, is_inside in self._descend(self._root, rows, everyone, inside):
            owners[listed[is_inside]], members[box] = box, listed
        return owners, members

    def _descend(
        self, node: Cut | int, rows: Array, listed: Array, is_inside: Array
    ) -> Iterator[tuple[int, Array, Array]]:
        if not len(listed):
            return
        if not isinstance(node, Cut):
            yield node, listed, is_inside
            return
        offsets = np.subtract(rows[listed, node.axis], node.value, dtype=np.float64)
        for side, is_near, is_on_side in (
            (node.low, offsets <= self._halo, offsets < 0),
            (node.high, offsets >= -self._halo, offsets >= 0),
        ):
            yield from self._descend(side, rows, listed[is_near], (is_inside & is_on_side)[is_near])
