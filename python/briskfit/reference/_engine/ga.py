"""Genetic operators, one individual at a time, on the same random words as the compiled ones."""

import ctypes
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .base import Array, Seed, random_words


def _units(seed: Seed, *shape: int, stream: int = 0) -> Array:
    words = random_words((seed[0], seed[1] + stream), math.prod(shape))
    return ((words + 0.5) / 2**32).reshape(shape)


def _index(unit: Any, bound: Any) -> Any:
    return (np.floor(unit * 2**32).astype(np.uint64) * bound >> 32).astype(np.int64)


def _two_places(first_unit: float, second_unit: float, count: int) -> list[int]:
    first, second = _index(first_unit, count), _index(second_unit, count - 1)
    return sorted([first, second + (second >= first)])


def _nan_last(scores: Array) -> Array:
    return np.where(np.isnan(scores), np.inf, scores)


def _proportional_weights(scores: Array) -> Array:
    finite, best = np.isfinite(scores), scores.min()
    if not np.isfinite(best) or best == scores[finite].max():
        return (scores == best).astype(float)
    worst = scores[finite].max()
    return np.where(finite, (worst / 2 - scores / 2) / (worst / 2 - best / 2), 0)


def select(name: str, parameter: float, scores: Array, count: int, seed: Seed) -> Array:
    scores, size = _nan_last(scores), len(scores)
    best_first = np.argsort(scores, kind="stable")
    if name == "tournament":
        rivals = _index(_units(seed, count, int(parameter)), size)
        return rivals[np.arange(count), scores[rivals].argmin(axis=1)]
    if name == "truncation":
        return best_first[_index(_units(seed, count), max(math.ceil(parameter * size), 1))]
    if name == "rank":
        weights = parameter - (2 * parameter - 2) * (np.argsort(best_first) / max(size - 1, 1))
    else:
        weights = _proportional_weights(scores)
    wheel = np.cumsum(weights)
    if name != "sus":
        return np.searchsorted(wheel, _units(seed, count) * wheel[-1])
    offset, *shuffling = _units(seed, count + 1)
    chosen = np.searchsorted(wheel, (np.arange(count) + offset) / count * wheel[-1])
    for i, unit in enumerate(shuffling):
        j = _index(unit, i + 1)
        chosen[[i, j]] = chosen[[j, i]]
    return chosen


def _order_child(own: Array, mate: Array, begin: int, end: int) -> Array:
    kept = list(own[begin:end])
    rest = [value for value in np.roll(mate, -end) if value not in kept]
    return np.roll(kept + rest, begin)


def _pmx_child(own: Array, mate: Array, begin: int, end: int) -> Array:
    displaced = dict(zip(own[begin:end], mate[begin:end], strict=True))
    child = own.copy()
    for at in [*range(begin), *range(end, len(own))]:
        child[at] = mate[at]
        while child[at] in displaced:
            child[at] = displaced[child[at]]
    return child


def _mixing_weights(name: str, parameter: float, couples: int, genes: int, seed: Seed) -> Array:
    """How far each gene of each child lies from its own parent's towards the mate's."""
    if name == "blend":
        return _units(seed, 2 * couples, genes, stream=1) * (1 + 2 * parameter) - parameter
    words = random_words((seed[0], seed[1] + 1), couples * genes).reshape(couples, genes)
    twice = ((words >> 2) + 0.5) / 2**29
    spread = np.where(twice <= 1, twice, 1 / (2 - twice)) ** (1 / (parameter + 1))
    return np.repeat((words & 1) * (1 + np.where(words & 2, spread, -spread)) / 2, 2, axis=0)


def cross(
    name: str,
    parameter: float,
    rate: float,
    population: Array,
    parents: Array,
    bounds: Any,
    seed: Seed,
) -> Array:
    count, genes = len(parents), population.shape[1]
    couples = (count + 1) // 2
    if name in ("blend", "sbx"):
        weights = _mixing_weights(name, parameter, couples, genes, seed)
    coins = random_words((seed[0], seed[1] + 1), couples * -(-genes // 32)).reshape(couples, -1)
    draws, places = _units(seed, couples, 3), np.arange(genes)
    children = population[parents]
    for c in range(count):
        chance, *cuts = draws[c // 2]
        if chance >= rate:
            continue
        own, mate = population[parents[c]], population[parents[(c ^ 1) % count]]
        begin, end = _two_places(cuts[0], cuts[1], genes + 1)
        if name == "one_point":
            children[c] = np.where(places > _index(cuts[0], genes - 1), mate, own)
        elif name == "two_point":
            children[c, begin:end] = mate[begin:end]
        elif name == "uniform" or (name == "differential" and _index(cuts[0], 2**32) % 2):
            children[c] = np.where(coins[c // 2, places // 32] >> places % 32 & 1, mate, own)
        elif name in ("order", "pmx"):
            children[c] = (_order_child if name == "order" else _pmx_child)(own, mate, begin, end)
        else:
            low, high, whole = bounds
            if name == "differential":
                to, start = population[np.sort(parents[np.array([c + 2, c + 3]) % count])]
                mixed = own / 2 + mate / 2 + (to - start) * (parameter * (0.5 + cuts[c % 2]))
            else:
                mixed = own + weights[c] * (mate - own)
            mixed = np.clip(mixed, low, high)
            children[c] = np.floor(mixed + 0.5) if whole else mixed
    return children


def _rare_places(count: int, rate: float, seed: Seed) -> Array:
    """Places chosen with probability `rate` each, by drawing the geometric gaps between them."""
    if rate in (0, 1):
        return np.arange(count * int(rate))
    gaps = np.floor(np.log(_units(seed, count)) * (1 / math.log1p(-rate)))
    places = np.cumsum(gaps + 1) - 1
    return places[places < count].astype(np.intp)


def mutate(
    name: str, parameter: float, rate: float, population: Array, bounds: Any, seed: Seed
) -> None:
    count, genes = population.shape
    if name in ("swap", "inversion"):
        for row, (chance, *cuts) in zip(population, _units(seed, count, 3), strict=True):
            if chance < rate and genes > 1:
                i, j = _two_places(cuts[0], cuts[1], genes)
                places = np.array([i, j]) if name == "swap" else np.arange(i, j + 1)
                row[places] = row[places[::-1]]
        return
    rows, columns = np.divmod(_rare_places(population.size, rate, seed), genes)
    if name == "bit_flip":
        population[rows, columns] ^= True
        return
    low, high, whole = bounds[0][columns], bounds[1][columns], bounds[2]
    u, v = _units(seed, len(rows), 2, stream=1).T
    if name == "reset":
        values = low + (np.floor(u * (high - low + 1)) if whole else u * (high - low))
    else:
        if name == "gaussian":
            steps = parameter * np.sqrt(-2 * np.log(u)) * np.cos(2 * np.pi * v)
        else:
            steps = np.copysign(1 - u ** (1 / (parameter + 1)), v - 0.5)
        steps *= high - low
        steps = np.copysign(np.ceil(np.abs(steps)), steps) if whole else steps
        values = population[rows, columns] + steps
    population[rows, columns] = np.clip(values, low, high)


def pareto_fronts(scores: Array, violations: Array | None) -> Array:
    scores = _nan_last(scores)
    broken = np.zeros(len(scores)) if violations is None else _nan_last(violations)
    no_worse = (scores[:, None] <= scores).all(axis=2)
    dominates = np.where(
        broken[:, None] == broken, no_worse & ~no_worse.T, broken[:, None] < broken
    )
    fronts = np.full(len(scores), -1)
    while (left := fronts < 0).any():
        fronts[left & ~dominates[left].any(axis=0)] = fronts.max() + 1
    return fronts


def _crowding(scores: Array) -> Array:
    distances = np.zeros(len(scores))
    for values in scores.T:
        order = np.argsort(values, kind="stable")
        ranked = values[order]
        if ranked[-1] > ranked[0]:
            distances[order[[0, -1]]] = np.inf
            if np.isfinite(span := ranked[-1] - ranked[0]):
                distances[order[1:-1]] += (ranked[2:] - ranked[:-2]) / span
    return distances


def _copies(parts: list[Array], standings: Array) -> Iterator[bool]:
    seen = set()
    for i, standing in enumerate(standings):
        key = (*standing, *(part[i].tobytes() for part in parts))
        yield key in seen
        seen.add(key)


Generation = tuple[list[Array], Array, Array | None]


def survive(young: Generation, old: Generation, elite: int, count: int) -> Generation:
    if young[1].shape[1] != old[1].shape[1] or (young[2] is None) != (old[2] is None):
        raise ValueError("Every generation needs the same shape of genes, values and constraints.")

    def joined(children: Any, elders: Any) -> Any:
        return None if children is None else np.concatenate([children, elders[:elite]])

    parts, values, violations = (
        list(map(joined, young[0], old[0])),
        *map(joined, young[1:], old[1:]),
    )
    scores = _nan_last(values)
    broken = np.zeros(len(scores)) if violations is None else _nan_last(violations)
    is_copy = np.fromiter(_copies(parts, np.column_stack([broken, scores])), bool)
    if scores.shape[1] == 1:
        order = np.lexsort((scores[:, 0], broken, is_copy))
    else:
        fronts, crowding = pareto_fronts(scores, violations), np.zeros(len(scores))
        for front in np.unique(fronts):
            members = (fronts == front) & ~is_copy
            crowding[members] = _crowding(scores[members])
        order = np.lexsort((-crowding, fronts, is_copy))
    kept = order[:count]
    return (
        [part[kept] for part in parts],
        values[kept],
        None if violations is None else broken[kept],
    )


def decode_bits(bits: Array, widths: Array, gray: Array) -> Array:
    numbers = []
    for digits, is_gray in zip(np.split(bits, np.cumsum(widths)[:-1], axis=1), gray, strict=True):
        digits = np.logical_xor.accumulate(digits, axis=1) if is_gray else digits
        numbers.append(digits @ 2.0 ** np.arange(digits.shape[1])[::-1])
    return np.column_stack(numbers)


def evaluate_compiled(function: Any, points: Array, work: Any) -> Array:
    def capsule_field(name: str, *extra: Any) -> Any:
        read = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, *[ctypes.c_void_p] * len(extra))
        return read((f"PyCapsule_Get{name}", ctypes.pythonapi))(function, *extra)

    signature = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)
    call = signature(capsule_field("Pointer", capsule_field("Name")))
    user_data = capsule_field("Context")
    rows = np.ascontiguousarray(points, dtype=np.float64)
    return np.array([call(row.ctypes.data, len(row), user_data) for row in rows])
