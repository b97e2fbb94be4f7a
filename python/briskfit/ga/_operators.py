"""Selection, crossover and mutation. Each operator can also be called alone, on a matrix."""

import dataclasses
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state

from briskfit import _briskfit
from briskfit._checks import Array, Engine
from briskfit.ga._genome import GeneBounds, Kind
from briskfit.ga._spaces import WIDEST_RANGE, require_count

Seed = tuple[int, int]

_ANY_VALUES: tuple[Kind, ...] = ("real", "integer", "category", "bits")
_NUMBERS: tuple[Kind, ...] = ("real", "integer")
# This many times the widest range is still finite, so no step turns a gene into NaN.
_LARGEST_PARAMETER = 1_000_000


def random_key(random_state: Any) -> int:
    """The generator's key. A `numpy.random.Generator` is accepted beside the usual kinds."""
    if not isinstance(random_state, np.random.Generator):
        random_state = check_random_state(random_state)
    return int.from_bytes(random_state.bytes(8), "little")


def _require_range(value: Any, name: str, low: float, high: float) -> None:
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise ValueError(f"{name} must be a number from {low} to {high}, not {value!r}.")


@dataclasses.dataclass(frozen=True)
class Operator:
    name: ClassVar[str]
    _engine: ClassVar[Engine] = _briskfit

    @property
    def _parameter(self) -> float:
        return 0.0


class Selection(Operator):
    def __call__(self, scores: Any, n: int | None = None, random_state: Any = None) -> Array:
        """Return the row numbers of `n` parents. Lower scores are better, and NaN is worst."""
        scores = np.asarray(scores, dtype=np.float64)
        if scores.ndim != 1 or len(scores) == 0:
            raise ValueError(f"scores must have a value for each individual: shape {scores.shape}.")
        n = len(scores) if n is None else n
        require_count(n, "n", 0)
        seed = random_key(random_state), 0
        return self._engine.select(self.name, self._parameter, scores, n, seed)


@dataclasses.dataclass(frozen=True)
class Tournament(Selection):
    """Each parent is the best of `size` individuals drawn at random."""

    name = "tournament"
    size: int = 3

    def __post_init__(self) -> None:
        require_count(self.size, "size", most=10_000)

    @property
    def _parameter(self) -> float:
        return self.size


class Roulette(Selection):
    """An individual's chance is in proportion to how far its score is below the worst."""

    name = "roulette"


class SUS(Selection):
    """Stochastic universal sampling: the roulette wheel, spun once with evenly spaced pointers."""

    name = "sus"


@dataclasses.dataclass(frozen=True)
class Rank(Selection):
    """Chances fall evenly with rank. The best is `pressure` times as likely as the average."""

    name = "rank"
    pressure: float = 2.0

    def __post_init__(self) -> None:
        _require_range(self.pressure, "pressure", 1, 2)

    @property
    def _parameter(self) -> float:
        return self.pressure


@dataclasses.dataclass(frozen=True)
class Truncation(Selection):
    """Parents are drawn evenly from the best `share` of the population."""

    name = "truncation"
    share: float = 0.5

    def __post_init__(self) -> None:
        _require_range(self.share, "share", 0, 1)

    @property
    def _parameter(self) -> float:
        return self.share


class Variation(Operator):
    """A crossover or a mutation."""

    kinds: ClassVar[tuple[Kind, ...]]
    _needs_bounds: ClassVar[bool] = False

    def _prepare(self, population: Any, bounds: Any) -> tuple[Array, GeneBounds | None, Any]:
        """A copy of the genes as the engine wants them, their bounds, and the dtype to return."""
        given = np.asarray(population)
        if given.ndim != 2 or given.size == 0 or given.dtype.kind not in "biuf":
            raise ValueError(
                "The population must be a matrix of numbers with an individual in each row, not "
                f"{given.dtype} of shape {given.shape}."
            )
        if not self._needs_bounds:
            wide = np.float64 if given.dtype.kind == "f" else np.int64
            special = {"bit_flip": bool, "order": np.int64, "pmx": np.int64}.get(self.name)
            with np.errstate(invalid="ignore"):
                genes = np.array(given, dtype=special or wide, order="C")
            if special and not np.array_equal(genes, given):
                raise ValueError(f"{self.name} needs a population of {self.kinds[0]} genes.")
            if self.name in ("order", "pmx") and np.any(
                np.sort(genes) != np.arange(genes.shape[1])
            ):
                raise ValueError(
                    "Each row of the population must be a permutation of 0, ..., n - 1."
                )
            return genes, None, given.dtype
        limits = np.asarray(np.nan if bounds is None else bounds, dtype=np.float64)
        if limits.shape not in ((2,), (given.shape[1], 2)) or not np.all(
            abs(limits) < WIDEST_RANGE
        ):
            raise ValueError(f"{self.name} needs finite bounds: one (low, high), or one per gene.")
        low, high = np.broadcast_to(limits, (given.shape[1], 2)).T.copy()
        if not np.all((low <= given) & (given <= high)):
            raise ValueError("The population has genes that are NaN or outside the bounds.")
        if whole := given.dtype.kind != "f":
            low, high = np.ceil(low), np.floor(high)
        # A narrow dtype could not hold every value within the bounds.
        genes = np.array(given, dtype=np.float64, order="C")
        return genes, (low, high, whole), np.int64 if whole else np.float64


@dataclasses.dataclass(frozen=True)
class Crossover(Variation):
    rate: float = dataclasses.field(default=0.9, kw_only=True)

    def __post_init__(self) -> None:
        _require_range(self.rate, "rate", 0, 1)
        _require_range(self._parameter, f"The parameter of {self.name}", 0, _LARGEST_PARAMETER)

    def __call__(self, parents: Any, random_state: Any = None, *, bounds: Any = None) -> Array:
        """Return a child for each row. Rows 0 and 1 mate with probability `rate`, then 2 and 3."""
        genes, limits, dtype = self._prepare(parents, bounds)
        rows, seed = np.arange(len(genes)), (random_key(random_state), 0)
        children = self._engine.cross(
            self.name, self._parameter, self.rate, genes, rows, limits, seed
        )
        return children.astype(dtype, copy=False)


class OnePoint(Crossover):
    """The parents swap all the genes after a random cut."""

    name, kinds = "one_point", _ANY_VALUES


class TwoPoint(Crossover):
    """The parents swap the genes between two random cuts."""

    name, kinds = "two_point", _ANY_VALUES


class Uniform(Crossover):
    """The parents swap each gene with probability one half."""

    name, kinds = "uniform", _ANY_VALUES


@dataclasses.dataclass(frozen=True)
class Blend(Crossover):
    """BLX: each gene is uniform on the parents' interval, widened by `alpha` of it each way."""

    name, kinds, _needs_bounds = "blend", _NUMBERS, True
    alpha: float = 0.5

    @property
    def _parameter(self) -> float:
        return self.alpha


@dataclasses.dataclass(frozen=True)
class SBX(Crossover):
    """Simulated binary crossover of half the genes. A larger `eta` stays nearer the parents."""

    name, kinds, _needs_bounds = "sbx", _NUMBERS, True
    eta: float = 15.0

    @property
    def _parameter(self) -> float:
        return self.eta


@dataclasses.dataclass(frozen=True)
class Differential(Crossover):
    """Half of the couples swap genes at random, which suits genes that act independently.

    The other children start midway between their parents, and step along the difference of two
    other parents, towards the earlier row, by about `scale` of it. Such steps take their size and
    direction from the population, so they also follow valleys that no axis lines up with.
    """

    name, kinds, _needs_bounds = "differential", _NUMBERS, True
    scale: float = 1.1

    @property
    def _parameter(self) -> float:
        return self.scale


class Order(Crossover):
    """A child keeps a segment of its own parent, and has the other values in the mate's order."""

    name, kinds = "order", ("permutation",)


class PMX(Crossover):
    """A child keeps a segment of its own parent, and the mate's positions wherever it can."""

    name, kinds = "pmx", ("permutation",)


@dataclasses.dataclass(frozen=True)
class Mutation(Variation):
    """`rate` is each gene's chance.

    By default an individual has, on average, one bit flipped, or half a gene of another kind
    changed. For `Swap` and `Inversion`, `rate` is each individual's chance, by default 0.9.
    """

    rate: float | None = dataclasses.field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.rate is not None:
            _require_range(self.rate, "rate", 0, 1)
        _require_range(self._parameter, f"The parameter of {self.name}", 0, _LARGEST_PARAMETER)

    def __call__(self, population: Any, random_state: Any = None, *, bounds: Any = None) -> Array:
        """Return a mutated copy of the population."""
        genes, limits, dtype = self._prepare(population, bounds)
        rate, seed = self._rate_for(genes.shape[1]), (random_key(random_state), 0)
        self._engine.mutate(self.name, self._parameter, rate, genes, limits, seed)
        return genes.astype(dtype, copy=False)

    def _rate_for(self, genes: int) -> float:
        if self.rate is not None:
            return self.rate
        if self.kinds == ("permutation",):
            return 0.9
        return min((1 if self.kinds == ("bits",) else 0.5) / genes, 0.5)


class BitFlip(Mutation):
    """Inverts bits."""

    name, kinds = "bit_flip", ("bits",)


class Reset(Mutation):
    """Draws a gene afresh from its whole range."""

    name, kinds, _needs_bounds = "reset", (*_NUMBERS, "category"), True


@dataclasses.dataclass(frozen=True)
class Gaussian(Mutation):
    """Adds normal noise, whose deviation is `sigma` times the gene's range."""

    name, kinds, _needs_bounds = "gaussian", _NUMBERS, True
    sigma: float = 0.1

    @property
    def _parameter(self) -> float:
        return self.sigma


@dataclasses.dataclass(frozen=True)
class Polynomial(Mutation):
    """Deb's polynomial mutation: steps average ``1 / (eta + 2)`` of the gene's range."""

    name, kinds, _needs_bounds = "polynomial", _NUMBERS, True
    eta: float = 20.0

    @property
    def _parameter(self) -> float:
        return self.eta


class Swap(Mutation):
    """Exchanges two values."""

    name, kinds = "swap", ("permutation",)


class Inversion(Mutation):
    """Reverses a segment."""

    name, kinds = "inversion", ("permutation",)


SELECTIONS: list[type[Selection]] = [Tournament, Roulette, Rank, SUS, Truncation]
CROSSOVERS: list[type[Crossover]] = [
    OnePoint,
    TwoPoint,
    Uniform,
    Blend,
    SBX,
    Differential,
    Order,
    PMX,
]
MUTATIONS: list[type[Mutation]] = [BitFlip, Reset, Gaussian, Polynomial, Swap, Inversion]

for _operator in (*SELECTIONS, *CROSSOVERS, *MUTATIONS):
    _operator.__module__ = "briskfit.ga"
