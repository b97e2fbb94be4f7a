"""Maps a space of hyperparameters onto the variables of a genetic algorithm."""

import dataclasses
import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from numbers import Integral, Number
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils._param_validation import make_constraint

from briskfit.ga._spaces import Categorical, Integer, Real, Variable

# A distribution without ends is searched between these quantiles.
_TAIL = 1e-4


@dataclasses.dataclass(frozen=True)
class Layers:
    """Tuples for ``hidden_layer_sizes``: `depth` layers, each of its own `width`.

    Both are a fixed whole number, ``(low, high)`` or an `Integer`.
    """

    __module__ = "briskfit.ga"

    depth: Any
    width: Any

    def __post_init__(self) -> None:
        for name in ("depth", "width"):
            value = getattr(self, name)
            if not isinstance(value, Integer):
                ends = list(value) if np.iterable(value) else [value, value]
                if len(ends) != 2:
                    raise ValueError(f"The {name} of Layers must be a number or (low, high).")
                value = Integer(*ends)
            if value.low < 1:
                raise ValueError(f"The {name} of Layers must be at least 1, not {value.low}.")
            object.__setattr__(self, name, value)


class _Parameter(NamedTuple):
    variables: list[Variable]
    # From the variables' values: something hashable that identifies the value, and the value.
    read: Callable[..., tuple[Hashable, Any]]


def _same(value: Any) -> tuple[Hashable, Any]:
    return (value.tobytes() if isinstance(value, np.ndarray) else value), value


def _one_of(values: Sequence[Any], ordered: bool) -> _Parameter:
    if len(values) == 0:
        raise ValueError("A list of values in the space must not be empty.")
    variable = Integer(0, len(values) - 1) if ordered else Categorical(range(len(values)))
    first: dict[Any, int] = {}

    def read(index: int) -> tuple[Hashable, Any]:
        value = values[index]
        is_plain = isinstance(value, Number | str | None)
        return first.setdefault((type(value), value), index) if is_plain else index, value

    return _Parameter([variable], read)


def _quantile_of(distribution: Any) -> _Parameter:
    # SciPy's newer distributions all have a pmf, and their base classes are not public.
    family = type(getattr(distribution, "dist", distribution)).__mro__
    is_discrete = any(base.__name__ in ("rv_discrete", "DiscreteDistribution") for base in family)
    quantile = getattr(distribution, "ppf", None) or distribution.icdf

    def read(share: float) -> tuple[Hashable, Any]:
        return _same((int if is_discrete else float)(quantile(share)))

    return _Parameter([Real(_TAIL, 1 - _TAIL)], read)


def _takes_fraction(estimator: Any, name: str, fraction: float) -> bool:
    """Go by the parameter's declared constraints, or failing those by its present value."""
    current = estimator.get_params()
    path, _, own_name = name.rpartition("__")
    constraints = getattr(current.get(path) if path else estimator, "_parameter_constraints", {})
    if not isinstance(constraints.get(own_name), list):
        return isinstance(current.get(name), float)
    return any(make_constraint(c).is_satisfied_by(fraction) for c in constraints[own_name])


def _parameter(name: str, entry: Any, estimator: Any) -> _Parameter:
    if isinstance(entry, Layers):
        variables = [entry.depth] + [entry.width] * int(entry.depth.high)
        return _Parameter(variables, lambda depth, *widths: _same(widths[:depth]))
    if isinstance(entry, Categorical):
        return _one_of(entry.values, ordered=False)
    if isinstance(entry, Variable):
        return _Parameter([entry], _same)
    if hasattr(entry, "ppf") or hasattr(entry, "icdf"):
        return _quantile_of(entry)
    if not isinstance(entry, Sequence | np.ndarray) or isinstance(entry, str):
        raise TypeError(
            f"The space's entry for {name!r} must be a list of values, bounds (low, high), a SciPy "
            f"distribution, or a Real, Integer, Categorical or Layers, not {entry!r}."
        )
    values = entry.tolist() if isinstance(entry, np.ndarray) else entry
    if isinstance(values, range):
        return _one_of(values, ordered=True)
    are_numbers = all(isinstance(v, Number) and not isinstance(v, bool) for v in values)
    if isinstance(values, tuple) and len(values) == 2 and are_numbers:
        has_whole_ends = all(isinstance(v, Integral) for v in values)
        is_whole = has_whole_ends and not _takes_fraction(estimator, name, values[1] - 0.5)
        return _Parameter([Integer(*values) if is_whole else Real(*values)], _same)
    return _one_of(sorted(values) if are_numbers else values, ordered=are_numbers)


class ParameterSpace:
    def __init__(self, space: Any, estimator: Any) -> None:
        if not isinstance(space, Mapping) or not space:
            raise TypeError(f"space must be a dict from parameter names to ranges, not {space!r}.")
        current = estimator.get_params()
        for name in space:
            # A step's own parameters are unknown until the search has chosen the step.
            if name not in current and not any(
                str(name).startswith(f"{other}__") for other in space
            ):
                raise ValueError(
                    f"{name!r} is not a parameter of {type(estimator).__name__}. "
                    f"Its parameters are {sorted(current)}."
                )
        self._parameters = {n: _parameter(n, entry, estimator) for n, entry in space.items()}
        variables = itertools.chain(*(p.variables for p in self._parameters.values()))
        self.variables = dict(enumerate(variables))

    def candidate(self, point: dict[int, Any]) -> tuple[Hashable, dict[str, Any]]:
        """A key that is equal for equal settings, and the settings."""
        values = iter(point.values())
        keys, settings = zip(
            *(
                p.read(*itertools.islice(values, len(p.variables)))
                for p in self._parameters.values()
            ),
            strict=True,
        )
        return keys, dict(zip(self._parameters, settings, strict=True))
