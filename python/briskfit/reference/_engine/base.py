"""Distances, column statistics and random numbers."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# A key and a stream.
Seed: TypeAlias = tuple[int, int]


def dense(X: Any) -> Array:
    return np.asarray(X.toarray() if sp.issparse(X) else X, dtype=np.float64)


def costs(A: Array, B: Array, p: float, periods: Sequence[float] = ()) -> Array:
    """Distances before the root is taken, from each row of A to each of B, in column order."""
    if A.shape[1] != B.shape[1]:
        raise ValueError(f"X has {A.shape[1]} features, but the model has {B.shape[1]}.")
    total = np.zeros((len(A), len(B)))
    for column in range(A.shape[1]):
        gap = np.abs(A[:, column, None] - B[:, column])
        if periods:
            gap = np.minimum(gap, periods[column] - gap)
        if p == np.inf:
            total = np.maximum(total, gap)
        else:
            # float_power is the C library's pow, from which NumPy's own differs in the last bit.
            total += gap**p if p in (1, 2) else np.float_power(gap, p)
    return total


def max_abs(X: Any, work: Any) -> float:
    values = X.data if sp.issparse(X) else X
    return float(np.abs(values).max(initial=0)) if np.isfinite(values).all() else np.nan


def column_moments(X: Any, work: Any) -> tuple[Array, Array]:
    X = dense(X)
    return X[0] + (X - X[0]).mean(axis=0), (X - X[0]).var(axis=0)


def column_ranges(X: Any, work: Any) -> Array:
    return np.array([dense(X).min(axis=0), dense(X).max(axis=0)])


def weighted_median(values: Array, weights: Array) -> float:
    order = np.argsort(values)
    shares = np.cumsum(weights[order]) / weights.sum()
    low, high = np.argmax(shares >= 0.5 - 2.0**-40), np.argmax(shares > 0.5 + 2.0**-40)
    return (values[order[low]] + values[order[high]]) / 2


def philox(counters: Sequence[Array], key: int) -> list[Array]:
    """Philox4x32-10, by Salmon, Moraes, Dror and Shaw, on four arrays of 32-bit words."""
    mask = 0xFFFFFFFF
    x0, x1, x2, x3 = counters
    k0, k1 = key & mask, key >> 32
    for _ in range(10):
        low, high = x0 * 0xD2511F53, x2 * 0xCD9E8D57
        x0, x1, x2, x3 = (high >> 32) ^ x1 ^ k0, high & mask, (low >> 32) ^ x3 ^ k1, low & mask
        k0, k1 = (k0 + 0x9E3779B9) & mask, (k1 + 0xBB67AE85) & mask
    return [x0, x1, x2, x3]


def random_words(seed: Seed, count: int) -> Array:
    """Eight counters at a time give first their words 0 and 1, and then their words 2 and 3."""
    key, stream = seed
    position = np.arange(-(-count // 32) * 8, dtype=np.uint64)
    stream_words = [np.full_like(position, half) for half in (stream & 0xFFFFFFFF, stream >> 32)]
    words = np.stack(philox([position & 0xFFFFFFFF, position >> 32, *stream_words], key), axis=1)
    return words.reshape(-1, 8, 2, 2).transpose(0, 2, 1, 3).ravel()[:count].astype(np.uint32)


def shuffled(values: Array, seed: Seed) -> Array:
    """Fisher and Yates."""
    values = values.copy()
    for i, word in enumerate(random_words(seed, len(values)).tolist()):
        j = word * (i + 1) >> 32
        values[i], values[j] = values[j], values[i]
    return values
