"""Makes the children of one generation, with the operators that suit each chromosome."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from briskfit._checks import Array, Engine
from briskfit.ga import _operators as operators
from briskfit.ga._genome import Chromosome, Genome, Population
from briskfit.ga._operators import Crossover, Mutation, Operator, Seed, Selection, Variation

_DEFAULT_CROSSOVERS = {
    "real": operators.Differential(rate=1),
    "integer": operators.Differential(rate=1),
    "category": operators.Uniform(),
    "bits": operators.Uniform(rate=1),
    "permutation": operators.Order(rate=0.3),
}
_DEFAULT_MUTATIONS = {
    "real": operators.Polynomial(),
    "integer": operators.Polynomial(5),
    "category": operators.Reset(),
    "bits": operators.BitFlip(),
    "permutation": operators.Inversion(),
}


def stream_of(generation: int, step: int) -> int:
    """Each step of each generation has two streams of its own."""
    return generation << 20 | step << 1


def _resolved(choice: Any, role: str, known: Sequence[type[Operator]]) -> Any:
    if isinstance(choice, type) and issubclass(choice, Operator):
        choice = choice()
    by_name = {kind.name: kind for kind in known}
    name = choice.name if isinstance(choice, Operator) else choice
    if isinstance(name, str) and name in by_name:
        return by_name[name]() if isinstance(choice, str) else choice
    if callable(choice) and not isinstance(choice, Operator):
        return choice
    raise ValueError(f"{role} must be one of {list(by_name)} or a function, not {choice!r}.")


def _for_chromosomes(
    choice: Any, role: str, known: Sequence[type[Operator]], defaults: Any, genome: Genome
) -> list[Any]:
    """Each chromosome takes the first chosen operator that suits it, or else its default."""
    choices = [] if choice is None else choice if isinstance(choice, list | tuple) else [choice]
    chosen = [_resolved(one, role, known) for one in choices]
    kinds = [chromosome.kind for chromosome in genome.chromosomes]
    for one in chosen:
        if isinstance(one, Variation) and not set(one.kinds) & set(kinds):
            raise ValueError(
                f"{role}={one.name!r} works on {' or '.join(one.kinds)} genes, "
                f"but this space has only {' and '.join(sorted(set(kinds)))} genes."
            )
    return [
        next((one for one in chosen if kind in getattr(one, "kinds", [kind])), defaults[kind])
        for kind in kinds
    ]


def generator_for(seed: Seed) -> np.random.Generator:
    return np.random.Generator(np.random.Philox(key=seed[1] << 64 | seed[0]))


class Breeder:
    def __init__(
        self, genome: Genome, selection: Any, crossover: Any, mutation: Any, engine: Engine
    ) -> None:
        self._engine = engine
        if selection is None:
            # Orderings recombine poorly, so they gain more from refining the best few.
            has_order = any(c.kind == "permutation" for c in genome.chromosomes)
            selection = operators.Tournament(12) if has_order else operators.Tournament()
        self._selection = _resolved(selection, "selection", operators.SELECTIONS)
        crossovers = _for_chromosomes(
            crossover, "crossover", operators.CROSSOVERS, _DEFAULT_CROSSOVERS, genome
        )
        mutations = _for_chromosomes(
            mutation, "mutation", operators.MUTATIONS, _DEFAULT_MUTATIONS, genome
        )
        genes = sum(c.size for c in genome.chromosomes if c.kind != "permutation")
        # Built-in operators become the arguments that the engine takes.
        self._steps = [
            (
                chromosome,
                (x.name, x._parameter, x.rate) if isinstance(x, Crossover) else x,
                (m.name, m._parameter, m._rate_for(genes)) if isinstance(m, Mutation) else m,
            )
            for chromosome, x, m in zip(genome.chromosomes, crossovers, mutations, strict=True)
        ]

    def children(
        self, population: Population, scores: Array, count: int, key: int, generation: int
    ) -> Population:
        engine, stream = self._engine, stream_of(generation, 0)
        parents = self._parents(scores, count, (key, stream))
        children = []
        for number, (chromosome, crossover, mutation) in enumerate(self._steps):
            genes, stream = population[number], stream + 4
            if isinstance(crossover, tuple):
                genes = engine.cross(*crossover, genes, parents, chromosome.bounds, (key, stream))
            else:
                genes = _call_own(crossover, "crossover", genes[parents], chromosome, (key, stream))
            if isinstance(mutation, tuple):
                engine.mutate(*mutation, genes, chromosome.bounds, (key, stream + 2))
            else:
                genes = _call_own(mutation, "mutation", genes, chromosome, (key, stream + 2))
            children.append(genes)
        return children

    def _parents(self, scores: Array, count: int, seed: Seed) -> Array:
        selection = self._selection
        if isinstance(selection, Selection):
            return self._engine.select(selection.name, selection._parameter, scores, count, seed)
        parents = np.asarray(selection(scores.copy(), count, generator_for(seed)))
        if (
            parents.shape != (count,)
            or parents.dtype.kind not in "iu"
            or not np.all((parents >= 0) & (parents < len(scores)))
        ):
            raise ValueError(f"selection must return {count} row numbers below {len(scores)}.")
        return parents


def _call_own(
    function: Callable[..., Any], role: str, genes: Array, chromosome: Chromosome, seed: Seed
) -> Array:
    """Run the user's operator. Numbers that it takes out of bounds are put back."""
    result = np.asarray(function(genes, generator_for(seed)))
    if result.shape != genes.shape:
        raise ValueError(f"{role} must return shape {genes.shape}, not {result.shape}.")
    if chromosome.bounds:
        low, high, whole = chromosome.bounds
        result = np.clip(np.rint(result) if whole else result, low, high)
    return chromosome.checked(result, role)
