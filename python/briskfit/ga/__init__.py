"""Genetic algorithms with compiled operators."""

from pathlib import Path

from briskfit.ga._feature_selection import GAFeatureSelector
from briskfit.ga._minimize import maximize, minimize, pareto
from briskfit.ga._operators import (
    PMX,
    SBX,
    SUS,
    BitFlip,
    Blend,
    Differential,
    Gaussian,
    Inversion,
    OnePoint,
    Order,
    Polynomial,
    Rank,
    Reset,
    Roulette,
    Swap,
    Tournament,
    Truncation,
    TwoPoint,
    Uniform,
)
from briskfit.ga._optimizer import Optimizer
from briskfit.ga._parameters import Layers
from briskfit.ga._spaces import Binary, Categorical, Integer, Permutation, Real
from briskfit.ga._tuning import GASearchCV

__all__ = [
    "PMX",
    "SBX",
    "SUS",
    "Binary",
    "BitFlip",
    "Blend",
    "Categorical",
    "Differential",
    "GAFeatureSelector",
    "GASearchCV",
    "Gaussian",
    "Integer",
    "Inversion",
    "Layers",
    "OnePoint",
    "Optimizer",
    "Order",
    "Permutation",
    "Polynomial",
    "Rank",
    "Real",
    "Reset",
    "Roulette",
    "Swap",
    "Tournament",
    "Truncation",
    "TwoPoint",
    "Uniform",
    "get_include",
    "maximize",
    "minimize",
    "pareto",
]


def get_include() -> str:
    """Return the folder to add to Cython's include path for ``cimport briskfit_ga``.

    Its ``as_objective(function)`` wraps a ``noexcept nogil`` function as a `LowLevelCallable`,
    which `minimize` calls on all threads without the GIL.
    """
    return str(Path(__file__).parent / "include")
