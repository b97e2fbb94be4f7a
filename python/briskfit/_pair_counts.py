"""Sums the weights of the pairs of points that lie within each of several radii."""

import dataclasses
import itertools
import math
from typing import Any

import numpy as np

from briskfit._checks import Array
from briskfit._threads import Work

# Listing this many pairs takes about as long as one point's search at one radius.
_PAIRS_PER_SEARCH = 8
_FEWEST_LISTED_RADII = 6
_BATCH_PAIRS = 1 << 20
# A search compares p-th powers. Their roots, which are listed, err by far less than this share
# unless the power is too small to keep its digits.
_DOUBT, _LEAST_POWER = 1e-12, 1e-290


@dataclasses.dataclass(frozen=True)
class PairCounter:
    """A pair is one of `points` and a row of `index`. Weights of None are all 1."""

    index: Any
    points: Array
    p: float
    point_weights: Array | None
    row_weights: Array | None
    work: Work

    def totals(self, radii: Array) -> Array:
        """Whole numbers, unless there are weights."""
        is_plain = self.point_weights is self.row_weights is None
        totals = np.zeros(len(radii), np.intp if is_plain else np.float64)
        in_doubt = np.ones(len(radii), bool)
        if len(radii) >= _FEWEST_LISTED_RADII:
            counts = self._search(radii.max(), None)
            if counts.sum() < _PAIRS_PER_SEARCH * len(radii) * len(counts):
                in_doubt = self._add_listed_pairs(radii, counts, totals)
        for at in np.flatnonzero(in_doubt):
            sums = self._search(radii[at], self.row_weights)
            sums = sums if self.point_weights is None else sums * self.point_weights
            totals[at] = np.sum(sums, dtype=totals.dtype)
        return totals

    def _search(self, radius: float, weights: Array | None) -> Array:
        return self.index.weight_within(self.points, np.array([radius]), self.p, weights, self.work)

    def _add_listed_pairs(self, radii: Array, counts: Array, totals: Array) -> Array:
        """Serves all radii by one search, and marks those that rounding leaves in doubt."""
        in_doubt = radii < _LEAST_POWER ** (1 / self.p if self.p < math.inf else 1)
        batches = np.cumsum(counts) // _BATCH_PAIRS
        cuts = [*np.flatnonzero(np.diff(batches, prepend=-1)), len(counts)]
        for start, stop in itertools.pairwise(cuts):
            offsets, rows, distances = self.index.within(
                self.points[start:stop],
                radii.max(keepdims=True),
                self.p,
                distances=True,
                later_rows_only=False,
                work=self.work,
            )
            ascending = np.sort(distances)
            below = np.searchsorted(ascending, radii * (1 - _DOUBT))
            in_doubt |= below != np.searchsorted(ascending * (1 - _DOUBT), radii, "right")
            if totals.dtype == np.intp:
                totals += below
                continue
            weights = np.ones(len(rows)) if self.row_weights is None else self.row_weights[rows]
            if self.point_weights is not None:
                weights *= self.point_weights[start:stop].repeat(np.diff(offsets))
            totals += np.r_[0, np.cumsum(weights[np.argsort(distances)])][below]
        return in_doubt
