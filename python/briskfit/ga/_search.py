"""Runs an Optimizer on an objective until a stopping rule holds."""

import contextlib
import dataclasses
import math
import os
import time
from collections.abc import Callable, Iterator, Mapping
from numbers import Integral, Real
from typing import Any

import joblib
import numpy as np
from scipy import LowLevelCallable
from scipy.optimize import LinearConstraint, NonlinearConstraint, OptimizeResult

from briskfit._checks import Array
from briskfit._progress import progress_bar
from briskfit._threads import Work, work_for
from briskfit.ga._optimizer import Optimizer
from briskfit.ga._spaces import require_count

_DEFAULT_GENERATIONS = 100
_SIGNATURES = {
    f"double (double {const}*, {size}, void *)"
    for const in ("", "const ")
    for size in ("size_t", "unsigned long", "Py_ssize_t", "npy_intp", "intptr_t", "long")
    if "long" not in size or np.dtype("long").itemsize == 8
}


@dataclasses.dataclass(frozen=True)
class Stops:
    max_generations: int | None
    max_evaluations: int | None
    max_time: float | None
    target: float | None
    max_stagnation: int | None

    def __post_init__(self) -> None:
        for name, least in (("max_generations", 0), ("max_evaluations", 1), ("max_stagnation", 1)):
            if getattr(self, name) is not None:
                require_count(getattr(self, name), name, least)
        for name, lowest in (("max_time", 0), ("target", -math.inf)):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and lowest <= float(value)):
                raise ValueError(f"{name} must be a number of at least {lowest}, not {value!r}.")
        # A target may never be reached, and a score may creep down for ever.
        if self.max_generations is self.max_evaluations is self.max_time is None:
            limit = _DEFAULT_GENERATIONS if self.target is self.max_stagnation is None else 10_000
            object.__setattr__(self, "max_generations", limit)

    def reason(self, optimizer: Optimizer, started: float) -> str | None:
        if not optimizer.evaluations:
            return None
        violation, score = optimizer._best_standing
        if (
            self.target is not None
            and violation == 0
            and score <= self.target * optimizer._signs[0]
        ):
            return "target"
        if self.max_generations is not None and optimizer.generation >= self.max_generations:
            return "max_generations"
        if self.max_evaluations is not None and optimizer.evaluations >= self.max_evaluations:
            return "max_evaluations"
        if (
            self.max_stagnation
            and optimizer.generation - optimizer._improved_at >= self.max_stagnation
        ):
            return "max_stagnation"
        if self.max_time is not None and time.monotonic() - started >= self.max_time:
            return "max_time"
        return None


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
            self.finished = []
            self.finished.extend(map(f, points))
            values, self.finished = self.finished, []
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
        columns = []
        for constraint in self._constraints:
            points = self._optimizer._asked_points(self._vectorized)
            columns.append(
                constraint(points) if self._vectorized else list(map(constraint, points))
            )
        return np.column_stack(columns)


class Search:
    def __init__(
        self,
        optimizer: Optimizer,
        objective: Objective,
        stops: Stops,
        several_objectives: bool,
        checkpoint: Any,
        checkpoint_every: int,
    ) -> None:
        require_count(checkpoint_every, "checkpoint_every")
        self._optimizer, self._objective, self._stops = optimizer, objective, stops
        self._several = several_objectives
        self._checkpoint, self._checkpoint_every = checkpoint, checkpoint_every

    def resume(self, random_state: Any) -> None:
        """Load the checkpoint if there is one. Otherwise write it, so that a bad path fails now."""
        optimizer, key = self._optimizer, self._optimizer._key
        if self._checkpoint is None or not os.path.exists(self._checkpoint):
            self._save()
            return
        optimizer.restore(self._checkpoint)
        if isinstance(random_state, Integral) and optimizer._key != key:
            raise ValueError(
                f"The checkpoint {os.fspath(self._checkpoint)!r} belongs to another random_state. "
                "Use another path, or delete the file to start afresh."
            )

    def run(self, callback: Callable[[OptimizeResult], Any] | None, verbose: int) -> OptimizeResult:
        try:
            with (
                self._objective.workers(),
                progress_bar(Work(1), verbose, "GA", "best", self._stops.max_generations) as work,
            ):
                reason = self._evolve(callback, work)
        except BaseException as error:
            self._rescue(error)
            raise
        self._save()
        return self._result(reason)

    def _evolve(self, callback: Callable[[OptimizeResult], Any] | None, work: Work) -> str:
        optimizer, stops, started = self._optimizer, self._stops, time.monotonic()
        while not (reason := stops.reason(optimizer, started)):
            left = (stops.max_evaluations or math.inf) - optimizer.evaluations
            optimizer._breed(int(min(optimizer._size, left)))
            self._tell(self._objective.values())
            if self._checkpoint is not None and optimizer.generation % self._checkpoint_every == 0:
                self._save()
            if work.progress:
                work.progress(
                    optimizer.generation, optimizer._best_standing[1] * optimizer._signs[0]
                )
            if callback is not None and optimizer._best:
                try:
                    if callback(optimizer.result()):
                        return "callback"
                except StopIteration:
                    return "callback"
        return reason

    def _tell(self, values: Any) -> None:
        optimizer = self._optimizer
        if not optimizer.evaluations:
            shape = np.shape(values[:1] if isinstance(values, list) else values)
            if shape and (math.prod(shape[1:]) > 1) != self._several:
                raise ValueError(
                    f"The objective gives values of shape {shape[1:]} for a point. minimize and "
                    "maximize need one number, and pareto needs two or more."
                )
        optimizer.tell(values, self._objective.excesses())

    def _save(self) -> None:
        if self._checkpoint is not None:
            self._optimizer.save(self._checkpoint)

    def _result(self, reason: str) -> OptimizeResult:
        result = self._optimizer.result()
        message = f"Stopped by {reason}." if result.success else "No point met the constraints."
        result.update(
            stop_reason=reason, message=message, success=result.success and reason != "error"
        )
        return result

    def _rescue(self, error: BaseException) -> None:
        """Keep what the search has found: in the checkpoint, and on the exception."""
        optimizer, finished = self._optimizer, self._objective.finished
        # Nothing that goes wrong here may hide the error that stopped the search.
        with contextlib.suppress(Exception):
            self._save()
        with contextlib.suppress(Exception):
            if finished:
                optimizer._asked = [genes[: len(finished)] for genes in optimizer._asked]
                self._tell(finished)
        with contextlib.suppress(Exception):
            result = error.ga_result = self._result("error")  # type: ignore[attr-defined]
            best = f"{len(result.fun)} points" if self._several else f"f({result.x}) = {result.fun}"
            error.add_note(f"The best so far, {best}, is in this exception's ga_result.")
