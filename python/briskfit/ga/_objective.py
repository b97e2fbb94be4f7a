"""Calls the user's objective and constraints: plainly, through joblib, or as compiled code."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import joblib
import numpy as np
from scipy import LowLevelCallable
from scipy.optimize import LinearConstraint, NonlinearConstraint

from briskfit._checks import Array
from briskfit._threads import work_for
from briskfit.ga._optimizer import Optimizer, constraint_columns

_SIGNATURES = {
    f"double (double {const}*, {size}, void *)"
    for const in ("", "const ")
    for size in ("size_t", "unsigned long", "ulong", "Py_ssize_t", "npy_intp", "intptr_t", "long")
    if "long" not in size or np.dtype("long").itemsize == 8
}


def _excess_function(constraint: Any) -> Callable[[Any], Any]:
    """A function that is at most 0 where the constraint holds."""
    if isinstance(constraint, LinearConstraint | NonlinearConstraint):

        def excess(x: Any) -> Array:
            is_linear = isinstance(constraint, LinearConstraint)
            values = np.asarray(x @ constraint.A.T if is_linear else constraint.fun(x))
            return np.maximum(constraint.lb - values, values - constraint.ub)

        return excess
    if callable(constraint):
        return constraint
    raise TypeError(
        "Each constraint must be a function that is at most 0 at feasible points, or SciPy's "
        f"LinearConstraint or NonlinearConstraint, not {constraint!r}."
    )


def _pieces(batch: Any, count: int, size: int) -> list[Any]:
    """A vectorized batch of `size` points, cut into `count` smaller ones."""
    cuts = [slice(i * size // count, (i + 1) * size // count) for i in range(count)]
    if isinstance(batch, Mapping):
        return [{name: column[cut] for name, column in batch.items()} for cut in cuts]
    if isinstance(batch, list):
        return [[column[cut] for column in batch] for cut in cuts]
    return [batch[cut] for cut in cuts]


class Objective:
    """Evaluates the points that an Optimizer has asked for."""

    def __init__(self, f: Any, constraints: Any, n_jobs: int | None, optimizer: Optimizer) -> None:
        self._f, self._n_jobs, self._optimizer = f, n_jobs, optimizer
        self._vectorized = optimizer._vectorized
        listed = constraints if isinstance(constraints, list | tuple) else [constraints]
        self._constraints = [_excess_function(c) for c in listed if c is not None]
        self._parallel: joblib.Parallel | None = None
        self._is_compiled = isinstance(f, LowLevelCallable)
        self.finished: list[Any] = []  # The values so far, while a generation is under way.
        if self._is_compiled and f.signature not in _SIGNATURES:
            raise ValueError(
                "A compiled objective must have the signature "
                f"'double (double const *, size_t, void *)', not {f.signature!r}."
            )
        if not (self._is_compiled or callable(f)):
            raise TypeError(f"The objective must be a function, not {f!r}.")

    @contextlib.contextmanager
    def workers(self) -> Iterator[None]:
        if self._is_compiled or joblib.effective_n_jobs(self._n_jobs) == 1:
            yield
            return
        with joblib.Parallel(self._n_jobs) as self._parallel:
            yield

    def values(self) -> Any:
        optimizer, f = self._optimizer, self._f
        if self._is_compiled:
            points = optimizer._asked_points(vectorized=True)
            if not isinstance(points, np.ndarray) or points.dtype == object:
                raise ValueError("A compiled objective needs a space whose points are one array.")
            capsule, matrix = tuple.__getitem__(f, 0), points.reshape(len(points), -1)
            return optimizer._engine.evaluate_compiled(capsule, matrix, work_for(self._n_jobs))
        points = optimizer._asked_points(self._vectorized)
        if self._parallel is None:
            if self._vectorized:
                return f(points)
            values = self.finished = []
            for point in points:  # Not map, which would take a StopIteration from f for its end.
                values.append(f(point))
            self.finished = []
            return values
        if not self._vectorized:
            return self._parallel(map(joblib.delayed(f), points))
        size = len(optimizer._asked[0])
        pieces = _pieces(points, min(joblib.effective_n_jobs(self._n_jobs), size), size)
        return np.concatenate(
            [np.atleast_1d(v) for v in self._parallel(map(joblib.delayed(f), pieces))]
        )

    def excesses(self) -> Array | None:
        if not self._constraints:
            return None
        columns, count = [], len(self._optimizer._asked[0])
        for constraint in self._constraints:
            points = self._optimizer._asked_points(self._vectorized)
            values = constraint(points) if self._vectorized else [constraint(x) for x in points]
            columns.append(constraint_columns(values, count))
        return np.hstack(columns)
