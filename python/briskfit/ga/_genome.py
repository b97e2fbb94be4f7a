"""How the variables of a space are laid out as genes.

A population is a list of matrices, one for each chromosome, with an individual in each row.
Variables of one kind share a chromosome; each permutation has its own.
"""

import functools
from collections.abc import Mapping, Sequence
from numbers import Real as RealNumber
from typing import Any, Literal

import numpy as np
from scipy.optimize import Bounds

from briskfit._checks import Array, Engine
from briskfit.ga._spaces import (
    Binary,
    Categorical,
    Integer,
    Permutation,
    Real,
    RealColumns,
    Variable,
)

Kind = Literal["real", "integer", "category", "bits", "permutation"]
Population = list[Array]
# Each gene's low and high, and whether genes are whole numbers.
GeneBounds = tuple[Array, Array, bool]

_DTYPES = {"bits": bool, "permutation": np.int64}


def _variable(entry: Any) -> Variable:
    if isinstance(entry, Variable):
        return entry
    if isinstance(entry, Sequence | np.ndarray) and not isinstance(entry, str) and len(entry) == 2:
        return Real(*entry)
    raise ValueError(
        "Each variable needs bounds (low, high), or a Real, Integer, Categorical, Binary or "
        f"Permutation, not {entry!r}."
    )


def _kind(variable: Variable) -> Kind:
    if isinstance(variable, Real):
        return "real" if variable.bits is None else "bits"
    if isinstance(variable, Integer | Categorical):
        return "integer" if isinstance(variable, Integer) else "category"
    return "bits" if isinstance(variable, Binary) else "permutation"


def _gene_count(variable: Variable) -> int:
    return int(getattr(variable, "n", None) or getattr(variable, "bits", None) or 1)


def _gene_range(variable: Variable) -> tuple[float, float]:
    if isinstance(variable, Real):
        return variable._gene_range()
    if isinstance(variable, Integer):
        return variable.low, variable.high
    assert isinstance(variable, Categorical)
    return 0, len(variable.values) - 1


class Chromosome:
    def __init__(self, kind: Kind, variables: list[Any], places: list[int]) -> None:
        self.kind, self.variables, self.places = kind, variables, places
        self.widths = np.array([_gene_count(variable) for variable in variables])
        self.size = int(self.widths.sum())
        self.dtype = np.dtype(_DTYPES.get(kind, np.float64))
        self.bounds: GeneBounds | None = None
        if kind not in _DTYPES:
            low, high = np.array([_gene_range(v) for v in variables], float).T.copy()
            self.bounds = low, high, kind != "real"
        self.has_reals = isinstance(variables[0], Real)
        if self.has_reals:
            self._columns = RealColumns(variables)
            self._gray = np.array([variable.gray for variable in variables], np.uint8)

    def random(self, words: Array) -> Array:
        """Individuals spread evenly over the space, from two random words for each gene."""
        units = (words[..., 0] * 2.0**21 + (words[..., 1] >> 11)) / 2**53
        if self.bounds is None:
            return units < 0.5 if self.kind == "bits" else np.argsort(units, kind="stable")
        low, high, whole = self.bounds
        genes = low + (np.floor(units * (high - low + 1)) if whole else units * (high - low))
        return np.minimum(genes, high)

    def numbers(self, genes: Array, engine: Engine) -> Array:
        """The values of Reals or Integers, with a column for each."""
        if not self.has_reals:
            return genes.astype(np.int64)
        if self.kind == "bits":
            genes = engine.decode_bits(genes, self.widths, self._gray)
        return self._columns.values(genes)

    def values(self, genes: Array, engine: Engine) -> list[Array]:
        """For each variable, an array of every individual's value."""
        if self.has_reals or self.kind == "integer":
            return list(self.numbers(genes, engine).T)
        if self.kind == "category":
            return [
                np.fromiter(variable.values, object)[column]
                for variable, column in zip(self.variables, genes.astype(np.intp).T, strict=True)
            ]
        return np.split(genes.copy(), np.cumsum(self.widths)[:-1], axis=1)

    def genes_of(self, values: list[Any]) -> Array:
        """One individual's genes, from a value for each variable."""
        genes = np.concatenate([np.ravel(g) for g in map(_genes_of, self.variables, values)])
        if self.kind == "real" and self.bounds:
            genes = np.clip(genes, *self.bounds[:2])  # A logarithm can round past its bound.
        return self.checked(genes[None], "x0")[0]

    def checked(self, genes: Any, source: str) -> Array:
        """Genes from the user, as a valid matrix."""
        genes = np.asarray(genes)
        if genes.ndim != 2 or genes.shape[1] != self.size or genes.dtype.kind not in "biuf":
            raise ValueError(
                f"{source} must give numbers in shape (n, {self.size}): {genes.shape}."
            )
        if self.kind == "permutation":
            is_valid = np.sort(genes) == np.arange(self.size)
        elif self.bounds is None:
            is_valid = (genes == 0) | (genes == 1)
        else:
            low, high, whole = self.bounds
            is_valid = (genes >= low) & (genes <= high) & ((genes == np.floor(genes)) | (not whole))
        if not is_valid.all():
            raise ValueError(
                f"{source} gave {self.kind} genes that are outside the space's bounds."
            )
        return np.array(genes, dtype=self.dtype, order="C")


def _are_same(choice: Any, value: Any) -> bool:
    if isinstance(choice, np.ndarray) or isinstance(value, np.ndarray):
        return np.array_equal(choice, value)
    return choice is value or np.array_equal(choice == value, True)


def _genes_of(variable: Variable, value: Any) -> Any:
    if isinstance(variable, Real):
        if not (isinstance(value, RealNumber) and variable.low <= float(value) <= variable.high):
            raise ValueError(f"x0 has the value {value!r}, outside the bounds of {variable}.")
        if variable.bits is not None:
            return variable.encode(value)
        return np.log(float(value)) if variable.log else value
    if isinstance(variable, Categorical):
        for index, choice in enumerate(variable.values):
            if _are_same(choice, value):
                return index
        raise ValueError(f"x0 has the value {value!r}, which is not one of {variable.values}.")
    if np.shape(value) != (() if isinstance(variable, Integer) else (variable.n,)):
        raise ValueError(f"x0 has a value of shape {np.shape(value)} for {variable}.")
    return value


class Genome:
    def __init__(self, space: Any, engine: Engine) -> None:
        self._engine = engine
        self._is_single = isinstance(space, Variable)
        self._names = list(space) if isinstance(space, Mapping) else None
        if isinstance(space, Bounds):
            space = np.column_stack(np.broadcast_arrays(space.lb, space.ub))
        entries = [space] if self._is_single else space
        entries = list(entries.values()) if isinstance(entries, Mapping) else entries
        if not isinstance(entries, Sequence | np.ndarray) or len(entries) == 0:
            raise ValueError(f"The space must list the bounds of at least one variable: {space!r}.")
        self.variables = [_variable(entry) for entry in entries]

        groups: dict[tuple[Kind, Any], list[int]] = {}
        for place, variable in enumerate(self.variables):
            apart = place if isinstance(variable, Permutation) else isinstance(variable, Real)
            groups.setdefault((_kind(variable), apart), []).append(place)
        self.chromosomes = [
            Chromosome(kind, [self.variables[place] for place in places], places)
            for (kind, _), places in groups.items()
        ]
        self.size = sum(chromosome.size for chromosome in self.chromosomes)
        # A list of numbers reaches the objective as one array.
        is_list = not self._is_single and self._names is None
        self.is_vector = is_list and all(isinstance(v, Real | Integer) for v in self.variables)

    def batch(self, population: Population) -> Any:
        """The whole population, as a vectorized objective gets it. Shares no memory with it."""
        if self.is_vector and len(population) == 1:
            return self.chromosomes[0].numbers(population[0], self._engine)
        if self._is_single and isinstance(self.variables[0], Binary | Permutation):
            return population[0].copy()
        columns = self._columns(population)
        if self.is_vector:
            return np.column_stack(columns)
        return self._arranged(columns)

    def points(self, population: Population) -> Any:
        """The individuals, one by one, as a plain objective gets them."""
        if self.is_vector:
            return self.batch(population)
        columns = [c.tolist() if c.ndim == 1 else c for c in self._columns(population)]
        return [self._arranged(list(values)) for values in zip(*columns, strict=True)]

    def population_of(self, x0: Any) -> Population:
        """Genes for one point, or for a list of points."""
        points = [x0] if self._is_one_point(x0) else list(x0)
        rows = [self._values_of(point) for point in points]
        return [
            np.array([c.genes_of([row[place] for place in c.places]) for row in rows], c.dtype)
            for c in self.chromosomes
        ]

    @functools.cached_property
    def signature(self) -> str:
        """Text that differs between spaces whose genes mean different things."""

        def describe(variable: Any) -> Any:
            if isinstance(variable, Categorical):
                plain = str | RealNumber | tuple | None
                return [
                    repr(v) if isinstance(v, plain) else type(v).__name__ for v in variable.values
                ]
            return [float(value or 0) for value in vars(variable).values()]

        kinds = [(type(variable).__name__, describe(variable)) for variable in self.variables]
        return repr((self._names, kinds))

    def _columns(self, population: Population) -> list[Array]:
        by_place: dict[int, Array] = {}
        for chromosome, genes in zip(self.chromosomes, population, strict=True):
            values = chromosome.values(genes, self._engine)
            by_place.update(zip(chromosome.places, values, strict=True))
        return [by_place[place] for place in range(len(self.variables))]

    def _arranged(self, values: list[Any]) -> Any:
        if self._names is not None:
            return dict(zip(self._names, values, strict=True))
        return values[0] if self._is_single else values

    def _is_one_point(self, x0: Any) -> bool:
        if isinstance(x0, Mapping) or not isinstance(x0, Sequence | np.ndarray):
            return True
        if self._names is not None or len(x0) == 0:
            return False
        # Compare how deeply the first value is nested with how deep the first variable is.
        first, variable = x0 if self._is_single else x0[0], self.variables[0]
        if isinstance(variable, Categorical):
            return any(_are_same(choice, first) for choice in variable.values)
        depth = 0
        while (
            isinstance(first, Sequence | np.ndarray) and not isinstance(first, str) and len(first)
        ):
            first, depth = first[0], depth + 1
        return depth == isinstance(variable, Binary | Permutation)

    def _values_of(self, point: Any) -> list[Any]:
        if self._names is not None:
            if not isinstance(point, Mapping) or set(point) != set(self._names):
                raise ValueError(f"Each point of x0 must be a dict with the keys {self._names}.")
            return [point[name] for name in self._names]
        values = list(point) if np.iterable(point) and not self._is_single else [point]
        if len(values) != len(self.variables):
            raise ValueError(f"Each point of x0 needs {len(self.variables)} values: {point!r}.")
        return values
