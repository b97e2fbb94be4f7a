"""The genetic algorithm, one generation at a time."""

import math
import os
import struct
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from scipy.optimize import OptimizeResult

from briskfit import _briskfit
from briskfit._checks import Array, Engine
from briskfit._saving import versioned, without_version
from briskfit.ga._breeding import Breeder, stream_of
from briskfit.ga._checkpoint import read_checkpoint, write_checkpoint
from briskfit.ga._genome import Genome, Population
from briskfit.ga._operators import random_key
from briskfit.ga._spaces import require_count

_HISTORY = np.dtype([("generation", "i8"), ("evaluations", "i8"), ("best", "f8"), ("median", "f8")])
# Kept as bytes, so that a callback in a long run does not pay to convert every line again.
_LINE = struct.Struct("=qqdd")


class Optimizer:
    """A genetic algorithm that you drive: `ask` for points, evaluate them, and `tell` the values.

    Parameters
    ----------
    space : list, dict, or one variable
        Each variable is ``(low, high)``, or a `Real`, `Integer`, `Categorical`, `Binary` or
        `Permutation`. A point has the same form; for a list of numbers it is an array.
    population_size : int, default=100
        Also the number of children in each generation.
    selection : str, operator or function, optional
        "tournament" (the default), "roulette", "rank", "sus" or "truncation". A function gets
        ``(scores, n, rng)``, where lower scores are better, and returns n row numbers.
    crossover : str, operator, function, or a list of them, optional
        "one_point", "two_point", "uniform", "blend", "sbx", "differential", "order" or "pmx".
        Each kind of gene takes the first that suits it, or its default. A function gets
        ``(parents, rng)``, where rows 0 and 1 are mates and so on, and returns as many children.
    mutation : str, operator, function, or a list of them, optional
        "bit_flip", "reset", "gaussian", "polynomial", "swap" or "inversion". A function gets
        ``(children, rng)`` and returns them changed. Functions see genes, one kind at a time:
        bits, a category's index, or with `log` a real's logarithm.
    elitism : int or float, default=1.0
        How many of the best individuals compete with the children for a place in the next
        generation: a count, or as a float a share. 0 replaces the whole population.
    x0 : point or list of points, optional
        Join the first generation.
    maximize : bool, default=False
        With several objectives, may be a list with a flag for each.
    vectorized : bool, default=False
        `ask` returns all points in one piece: a matrix with an individual in each row, or in the
        form of the space with an array for each variable.
    random_state : int, RandomState, Generator or None, default=None

    Attributes
    ----------
    generation : int
        Generations told so far, not counting the first population.
    evaluations : int
    """

    __module__ = "briskfit.ga"
    _engine: ClassVar[Engine] = _briskfit

    def __init__(
        self,
        space: Any,
        *,
        population_size: int = 100,
        selection: Any = None,
        crossover: Any = None,
        mutation: Any = None,
        elitism: float = 1.0,
        x0: Any = None,
        maximize: Any = False,
        vectorized: bool = False,
        random_state: Any = None,
    ) -> None:
        require_count(population_size, "population_size", most=2**31 - 1)
        self._settings = {
            "space": space,
            "population_size": population_size,
            "selection": selection,
            "crossover": crossover,
            "mutation": mutation,
            "elitism": elitism,
            "x0": x0,
            "maximize": maximize,
            "vectorized": vectorized,
        }
        self._genome = Genome(space, self._engine)
        self._breeder = Breeder(self._genome, selection, crossover, mutation, self._engine)
        self._size, self._vectorized = int(population_size), vectorized
        self._elite = _elite_count(elitism, self._size)
        self._signs = np.where(maximize, -1.0, 1.0).ravel()
        self._any_maximized = bool(np.any(maximize))
        self._starts = None if x0 is None else self._genome.population_of(x0)
        if self._starts and not 0 < len(self._starts[0]) <= self._size:
            raise ValueError(f"x0 must have from 1 to population_size={self._size} points.")
        self._key = random_key(random_state)

        self.generation = self.evaluations = 0
        # The population is in order, best first. Scores are signed so that lower is better.
        self._population: Population = []
        self._scores = np.empty((0, 1))
        self._violations: Array | None = None
        self._asked: Population = []
        self._best: Population = []
        self._best_standing = math.inf, math.inf  # Its violation and its score.
        self._improved_at = 0
        self._history = bytearray()

    def ask(self, n: int | None = None) -> Any:
        """Return the next generation's points, or the first `n` of them.

        Until `tell` is called, asking again gives the same points.
        """
        if n is not None:
            require_count(n, "n", most=self._size)
        self._breed(n or self._size)
        return self._asked_points(self._vectorized)

    def tell(self, values: Any, constraints: Any = None) -> None:
        """Report a value for each asked point, or a row of values for several objectives.

        NaN ranks last. `constraints` has a value or a row for each point, and a point is feasible
        where all are at most 0. Feasible points beat the others, which rank by their summed excess.
        """
        if not self._asked:
            raise ValueError("There is nothing to tell: call ask() first.")
        count = len(self._asked[0])
        scores = _as_columns(values, count, "The objective")
        if len(self._signs) not in (1, scores.shape[1]):
            raise ValueError(
                f"maximize must have one flag for each of {scores.shape[1]} objectives."
            )
        if self._any_maximized:
            scores = scores * self._signs
        if scores.shape[1] > 1:  # Or a point could reach the front on its other values alone.
            scores = np.where(np.isnan(scores).any(axis=1, keepdims=True), np.nan, scores)
        violations = None
        if constraints is not None:
            violations = np.maximum(constraint_columns(constraints, count), 0).sum(axis=1)
            # A point without a value must not win by being feasible.
            violations[np.isnan(violations) | np.isnan(scores).any(axis=1)] = np.inf
        self._advance(scores, violations)

    def result(self) -> OptimizeResult:
        """Return the best point so far as `x` and `fun`, with `nit`, `nfev`, `history` and more.

        With several objectives, `x` and `fun` hold the points that no other dominates.
        """
        if not self._best:
            raise ValueError(
                "The objective returned NaN for every point, so there is no best one."
                if self.evaluations
                else "There is no result yet: call ask() and tell() first."
            )
        values = self._scores * self._signs
        violation, score = self._best_standing
        if values.shape[1] == 1:
            x, fun = self._genome.points(self._best)[0], score * self._signs[0]
            values = values[:, 0]
        else:
            front = self._front()
            x = self._genome.points([genes[front] for genes in self._population])
            fun = values[front]
        history = np.frombuffer(self._history.copy(), _HISTORY)
        for field in ("best", "median"):
            history[field] *= self._signs[0]
        return OptimizeResult(
            x=x,
            fun=fun,
            success=violation == 0,
            constraint_violation=violation,
            nit=self.generation,
            nfev=self.evaluations,
            history=history,
            population=self._genome.points(self._population) if self._population else [],
            population_values=values,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a checkpoint. An older one at `path` is replaced only once this one is complete."""
        write_checkpoint(path, self._state())

    def restore(self, path: str | os.PathLike[str]) -> None:
        """Continue from a checkpoint of the same space, exactly as the saved run would have."""
        state = read_checkpoint(path)
        if state["problem"] != self._problem():
            raise ValueError(
                f"The checkpoint {os.fspath(path)!r} belongs to another space, population_size or "
                "direction. Use another path, or delete the file to start afresh."
            )
        self._set_state(state)

    def __getstate__(self) -> dict[str, Any]:
        return versioned({"settings": self._settings, "state": self._state(), "asked": self._asked})

    def __setstate__(self, saved: dict[str, Any]) -> None:
        saved = without_version(saved, "Optimizer")
        Optimizer.__init__(self, **saved["settings"], random_state=0)
        self._set_state(saved["state"])
        self._asked = saved["asked"]

    def _breed(self, count: int) -> None:
        if self._population:
            self._asked = self._breeder.children(
                self._population, self._merits(), self._size, self._key, self.generation + 1
            )
        else:
            self._asked = self._first_population()
        if count < self._size:
            self._asked = [genes[:count] for genes in self._asked]

    def _asked_points(self, vectorized: bool) -> Any:
        return (self._genome.batch if vectorized else self._genome.points)(self._asked)

    def _first_population(self) -> Population:
        population = []
        for step, chromosome in enumerate(self._genome.chromosomes):
            seed, shape = (self._key, stream_of(0, step)), (self._size, chromosome.size, 2)
            genes = chromosome.random(
                self._engine.random_words(seed, math.prod(shape)).reshape(shape)
            )
            if self._starts:
                genes[: len(self._starts[step])] = self._starts[step]
            population.append(genes)
        return population

    def _merits(self) -> Array:
        """What selection goes by: the scores, or where they are not the whole story, the ranks."""
        if self._scores.shape[1] == 1 and (self._violations is None or not self._violations.any()):
            return self._scores[:, 0]
        return np.arange(len(self._scores), dtype=np.float64)

    def _advance(self, scores: Array, violations: Array | None) -> None:
        young, has_elders = (self._asked, scores, violations), bool(self._population)
        old = (self._population, self._scores, self._violations) if has_elders else young
        # The elders also make up the numbers after a short generation.
        elite = max(self._elite, self._size - len(scores)) if has_elders else 0
        generation, evaluations = self.generation + has_elders, self.evaluations + len(scores)
        population, scores, violations = self._engine.survive(young, old, elite, self._size)
        self._note_best(population, scores, violations, generation)
        line = generation, evaluations, self._best_standing[1], scores.item(len(scores) // 2, 0)
        self._history[generation * _LINE.size :] = _LINE.pack(*line)
        # One step, so that Ctrl-C cannot leave half a generation behind.
        self.__dict__.update(
            _population=population,
            _scores=scores,
            _violations=violations,
            _asked=[],
            generation=generation,
            evaluations=evaluations,
        )

    def _note_best(
        self, population: Population, scores: Array, violations: Array | None, generation: int
    ) -> None:
        """Remember the best individual ever seen. It is the first, unless that one has no value."""
        row = int(np.isnan(scores[:, 0]).argmin()) if math.isnan(scores.item(0)) else 0
        standing = 0.0 if violations is None else violations.item(row), scores.item(row, 0)
        if not math.isnan(standing[1]) and (standing < self._best_standing or not self._best):
            best = [genes[row : row + 1] for genes in population]
            self.__dict__.update(_best=best, _best_standing=standing, _improved_at=generation)

    def _front(self) -> Array:
        """The distinct individuals that no other dominates, in order of their first objective."""
        fronts = self._engine.pareto_fronts(self._scores, self._violations)
        rows = np.flatnonzero((fronts == 0) & ~np.isnan(self._scores).any(axis=1))
        genes = np.hstack([part[rows] for part in self._population])
        rows = rows[np.unique(genes, axis=0, return_index=True)[1]]
        return rows[np.argsort(self._scores[rows, 0], kind="stable")]

    def _problem(self) -> str:
        return repr((self._genome.signature, self._size, self._signs.tolist()))

    def _state(self) -> dict[str, Any]:
        return {
            "problem": self._problem(),
            "key": self._key,
            "generation": self.generation,
            "evaluations": self.evaluations,
            "improved_at": self._improved_at,
            "population": self._population,
            "scores": self._scores,
            "violations": [] if self._violations is None else [self._violations],
            "best": self._best,
            "best_standing": np.array(self._best_standing),
            "history": np.frombuffer(self._history.copy(), _HISTORY),
        }

    def _set_state(self, state: dict[str, Any]) -> None:
        self._key, self._improved_at = state["key"], state["improved_at"]
        self.generation, self.evaluations = state["generation"], state["evaluations"]
        self._population, self._scores = state["population"], state["scores"]
        self._violations = next(iter(state["violations"]), None)
        self._best, self._best_standing = state["best"], tuple(state["best_standing"].tolist())
        self._history, self._asked = bytearray(state["history"].astype(_HISTORY).tobytes()), []


def _elite_count(elitism: Any, size: int) -> int:
    if isinstance(elitism, Integral) and 0 <= int(elitism) <= size:
        return int(elitism)
    if isinstance(elitism, Real) and 0 <= float(elitism) <= 1:
        return math.ceil(round(float(elitism) * size, 9))  # 0.07 * 100 is a hair above 7.
    raise ValueError(
        f"elitism must be a count up to population_size={size}, or a share up to 1.0: {elitism!r}."
    )


def constraint_columns(values: Any, count: int) -> Array:
    return _as_columns(values, count, "A constraint", flags_allowed=False)


def _as_columns(values: Any, count: int, source: str, flags_allowed: bool = True) -> Array:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{source} must give values of the same shape for all points.") from error
    if array.dtype.kind not in "biuf" and not all(isinstance(value, Real) for value in array.flat):
        raise TypeError(f"{source} must give real numbers, not values like {array.flat[0]!r}.")
    if not flags_allowed and array.dtype == bool:
        # True would count as 1, and so as broken: the opposite of what `x <= limit` means.
        raise TypeError(f"{source} must give numbers, not True or False: write x - 1 for x <= 1.")
    if array.ndim not in (1, 2) or len(array) != count or array.size == 0:
        raise ValueError(
            f"{source} must give a value for each of the {count} points, but its values have "
            f"shape {array.shape}."
        )
    return array.astype(np.float64, copy=False).reshape(count, -1)
