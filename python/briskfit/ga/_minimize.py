"""Whole searches in one call."""

import os
from collections.abc import Callable
from typing import Any

from scipy.optimize import OptimizeResult

from briskfit.ga._objective import Objective
from briskfit.ga._optimizer import Optimizer
from briskfit.ga._search import Search, Stops


def minimize(
    f: Any,
    space: Any,
    *,
    constraints: Any = None,
    max_generations: int | None = None,
    max_evaluations: int | None = None,
    max_time: float | None = None,
    target: float | None = None,
    max_stagnation: int | None = None,
    callback: Callable[[OptimizeResult], Any] | None = None,
    verbose: int = 0,
    n_jobs: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    checkpoint_every: int = 10,
    _optimizer: type[Optimizer] = Optimizer,
    _several_objectives: bool = False,
    **options: Any,
) -> OptimizeResult:
    """Search `space` for the least value of `f` with a genetic algorithm.

    If the search is interrupted or `f` raises, the exception carries the best result so far as
    its attribute ``ga_result``.

    Parameters
    ----------
    f : function or scipy.LowLevelCallable
        Maps a point to a number; NaN ranks last. With ``vectorized=True``, it maps a matrix with
        an individual in each row to an array. See `get_include` for compiled functions.
    space : list, dict, or one variable
        For example ``[(low, high), ...]``. See `Optimizer`.
    constraints : function or list of functions, optional
        Called like `f`; a point is feasible where all their values are at most 0. SciPy's
        ``LinearConstraint`` and ``NonlinearConstraint`` work too.
    max_generations, max_evaluations, max_time, target, max_stagnation : optional
        Stop after this many generations beyond the first population, calls of `f` or seconds; at
        this value; or after this many generations without improvement. If none of the first three
        is given, `max_generations` is 100, or 10,000 with one of the last two.
    callback : function, optional
        Gets the result so far after each generation, and stops the search by returning True.
    verbose : int, default=0
        Show a progress bar.
    n_jobs : int or None, default=None
        joblib workers for a slow `f`. For a compiled one, threads; None then uses all cores.
    checkpoint : path, optional
        Saved every `checkpoint_every` generations, at the end, and on an error. If the file
        exists, the search resumes from it, and ends with the bits of an unbroken run, unless
        `max_evaluations` had cut a generation short.
    **options
        Passed to `Optimizer`: `population_size`, `vectorized`, `random_state`, `selection`,
        `crossover`, `mutation`, `elitism` and `x0`.

    Returns
    -------
    scipy.optimize.OptimizeResult
        ``x`` and ``fun`` are the best point ever evaluated and its value. Also ``success``,
        ``message``, ``stop_reason``, ``constraint_violation``, ``nit``, ``nfev``, ``population``,
        ``population_values``, and ``history``: a structured array with the ``generation``,
        ``evaluations``, ``best`` value so far and ``median`` value of each generation.
    """
    optimizer = _optimizer(space, **options)
    stops = Stops(max_generations, max_evaluations, max_time, target, max_stagnation)
    objective = Objective(f, constraints, n_jobs, optimizer)
    search = Search(optimizer, objective, stops, _several_objectives, checkpoint, checkpoint_every)
    search.resume(options.get("random_state"))
    return search.run(callback, verbose)


def maximize(f: Any, space: Any, **options: Any) -> OptimizeResult:
    """Search `space` for the greatest value of `f`. The options are those of `minimize`."""
    return minimize(f, space, maximize=True, **options)


def pareto(f: Any, space: Any, **options: Any) -> OptimizeResult:
    """Minimise several objectives at once, by NSGA-II (Deb, Pratap, Agarwal and Meyarivan).

    `f` returns a value for each objective; `maximize` may be a list that flags those to maximise.
    The result's ``x`` and ``fun`` hold the points of the last population that no other dominates.
    The other options are those of `minimize`, but for `target` and `max_stagnation`.
    """
    for name in ("target", "max_stagnation"):
        if options.get(name) is not None:
            raise ValueError(f"{name} needs a single objective. Stop pareto with a callback.")
    return minimize(f, space, _several_objectives=True, **options)
