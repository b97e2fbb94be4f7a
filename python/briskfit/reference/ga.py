"""Twins of `briskfit.ga`. From the same seed, they make the same draws."""

import functools
from typing import Any

from briskfit import ga
from briskfit.ga import Binary, Categorical, Integer, Permutation, Real
from briskfit.reference import _engine

__all__ = ["Binary", "Categorical", "Integer", "Permutation", "Real"]


def _twin(compiled: Any) -> Any:
    __all__.append(compiled.__name__)
    return type(compiled.__name__, (compiled,), {"_engine": _engine, "__module__": __name__})


Optimizer = _twin(ga.Optimizer)

Tournament = _twin(ga.Tournament)
Roulette = _twin(ga.Roulette)
Rank = _twin(ga.Rank)
SUS = _twin(ga.SUS)
Truncation = _twin(ga.Truncation)

OnePoint = _twin(ga.OnePoint)
TwoPoint = _twin(ga.TwoPoint)
Uniform = _twin(ga.Uniform)
Blend = _twin(ga.Blend)
SBX = _twin(ga.SBX)
Differential = _twin(ga.Differential)
Order = _twin(ga.Order)
PMX = _twin(ga.PMX)

BitFlip = _twin(ga.BitFlip)
Reset = _twin(ga.Reset)
Gaussian = _twin(ga.Gaussian)
Polynomial = _twin(ga.Polynomial)
Swap = _twin(ga.Swap)
Inversion = _twin(ga.Inversion)

minimize = functools.partial(ga.minimize, _optimizer=Optimizer)
maximize = functools.partial(ga.maximize, _optimizer=Optimizer)
pareto = functools.partial(ga.pareto, _optimizer=Optimizer)
__all__ += ["maximize", "minimize", "pareto"]
