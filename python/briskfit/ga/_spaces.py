"""The kinds of value that a search can range over."""

import dataclasses
import math
from collections.abc import Iterable
from numbers import Integral
from numbers import Real as RealNumber
from typing import Any

import numpy as np

from briskfit import _briskfit
from briskfit._checks import Array

# Genes are float64, which holds whole numbers exactly up to here.
_MOST_VALUES, _MOST_BITS = 2**53, 53
WIDEST_RANGE = 1e300


def require_count(value: Any, name: str, least: int = 1, most: float = math.inf) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        limits = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be a whole number, {limits}, not {value!r}.")


def _require_bounds(low: Any, high: Any) -> None:
    numbers = isinstance(low, RealNumber) and isinstance(high, RealNumber)
    if not (numbers and low <= high and abs(float(high) - float(low)) < WIDEST_RANGE):
        raise ValueError(
            f"The bounds ({low!r}, {high!r}) are not valid: they must be finite numbers, "
            "with low <= high."
        )


@dataclasses.dataclass(frozen=True)
class Real:
    """A number from `low` to `high`, both included.

    With `log`, it is searched on a logarithmic scale. With `bits`, it is a string of that many
    bits, which spell one of ``2**bits`` evenly spaced values: in plain binary, or with `gray` in
    the Gray code, where neighbouring values differ in one bit.
    """

    __module__ = "briskfit.ga"

    low: float
    high: float
    log: bool = False
    bits: int | None = None
    gray: bool = False

    def __post_init__(self) -> None:
        _require_bounds(self.low, self.high)
        if self.log and self.low <= 0:
            raise ValueError(f"With log=True the bounds must be positive, but low is {self.low}.")
        if self.bits is not None:
            require_count(self.bits, "bits", most=_MOST_BITS)
        elif self.gray:
            raise ValueError("gray=True needs a number of bits.")

    def encode(self, values: Any) -> Array:
        """Return the nearest bit string to each value, most significant bit first."""
        values = np.asarray(values, dtype=np.float64)
        if not np.all((values >= self.low) & (values <= self.high)):
            raise ValueError(f"The values must lie within the bounds ({self.low}, {self.high}).")
        low, high = self._gene_range()
        share = ((np.log(values) if self.log else values) - low) / ((high - low) or 1)
        number = np.rint(np.clip(share, 0, 1) * (2 ** self._width() - 1)).astype(np.int64)
        number = number ^ (number >> 1) if self.gray else number
        return (number[..., None] >> np.arange(self._width())[::-1] & 1).astype(bool)

    def decode(self, bits: Any) -> Any:
        """Return the value of each bit string: an array whose last axis holds 0 and 1, or text."""
        digits = np.asarray([ord(c) - ord("0") for c in bits] if isinstance(bits, str) else bits)
        if digits.shape[-1:] != (self._width(),) or not np.isin(digits, (0, 1)).all():
            raise ValueError(f"A bit string here has {self.bits} bits, each 0 or 1.")
        matrix = np.ascontiguousarray(digits.reshape(-1, self._width()), dtype=bool)
        numbers = _briskfit.decode_bits(matrix, np.array([self.bits]), np.array([self.gray]))
        return RealColumns([self]).values(numbers).reshape(digits.shape[:-1])[()]

    def _width(self) -> int:
        if self.bits is None:
            raise ValueError("Only a Real with bits= has bit strings.")
        return int(self.bits)

    def _gene_range(self) -> tuple[float, float]:
        return (math.log(self.low), math.log(self.high)) if self.log else (self.low, self.high)


class RealColumns:
    """Turns the genes of several Reals, or the numbers that their bits spell, into values."""

    def __init__(self, reals: list[Real]) -> None:
        self._low, self._high = np.array([(r.low, r.high) for r in reals], float).T
        self._is_log = np.array([bool(r.log) for r in reals])
        self._any_log = bool(self._is_log.any())
        self._steps = None
        if reals[0].bits is not None:
            self._steps = np.array([2.0 ** r._width() - 1 for r in reals])
            self._start, self._end = np.array([r._gene_range() for r in reals], float).T

    def values(self, genes: Array) -> Array:
        if self._steps is None and not self._any_log:
            return genes.copy()
        if self._steps is None:
            values = genes.copy()
        else:
            share = genes / self._steps
            values = self._start * (1 - share) + self._end * share
        if self._any_log:
            np.exp(values, out=values, where=self._is_log)
        return np.minimum(np.maximum(values, self._low, out=values), self._high, out=values)


@dataclasses.dataclass(frozen=True)
class Integer:
    """A whole number from `low` to `high`, both included."""

    __module__ = "briskfit.ga"

    low: int
    high: int

    def __post_init__(self) -> None:
        _require_bounds(self.low, self.high)
        if self.low % 1 or self.high % 1 or max(-self.low, self.high) > _MOST_VALUES // 2:
            raise ValueError(
                f"The bounds of an Integer must be whole numbers within 2**52 of zero, not "
                f"({self.low!r}, {self.high!r})."
            )


@dataclasses.dataclass(frozen=True, eq=False, init=False)
class Categorical:
    """One of `values`, which may be any objects and have no order."""

    __module__ = "briskfit.ga"

    values: tuple[Any, ...]

    def __init__(self, values: Iterable[Any]) -> None:
        # A set's order changes from one process to the next, and a seed's result would too.
        if isinstance(values, str | set | frozenset) or not isinstance(values, Iterable):
            raise TypeError(f"Categorical takes a list of values, not {values!r}.")
        object.__setattr__(self, "values", tuple(values))
        if not self.values:
            raise ValueError("Categorical needs at least one value.")


@dataclasses.dataclass(frozen=True)
class Binary:
    """An array of `n` Booleans."""

    __module__ = "briskfit.ga"

    n: int

    def __post_init__(self) -> None:
        require_count(self.n, "n")


@dataclasses.dataclass(frozen=True)
class Permutation:
    """An array that holds each of 0, 1, ..., n - 1 once."""

    __module__ = "briskfit.ga"

    n: int

    def __post_init__(self) -> None:
        require_count(self.n, "n")


Variable = Real | Integer | Categorical | Binary | Permutation
