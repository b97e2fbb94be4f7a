"""Runs an Optimizer on an objective until a stopping rule holds."""

import contextlib
import dataclasses
import math
import os
import time
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from briskfit._progress import progress_bar
from briskfit._threads import Work
from briskfit.ga._objective import Objective
from briskfit.ga._optimizer import Optimizer
from briskfit.ga._spaces import require_count

_DEFAULT_GENERATIONS = 100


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
        if not isinstance(checkpoint, str | os.PathLike | None):
            raise TypeError(f"checkpoint must be the path of a file, not {checkpoint!r}.")
        self._checkpoint, self._checkpoint_every = checkpoint, checkpoint_every

    def resume(self, random_state: Any) -> None:
        """Load the checkpoint if there is one. Otherwise write it, so that a bad path fails now."""
        optimizer, key = self._optimizer, self._optimizer._key
        if self._checkpoint is None or not os.path.exists(self._checkpoint):
            self._save()
            return
        optimizer.restore(self._checkpoint)
        if isinstance(random_state, Integral) and optimizer._key != key:
            other = "random_state"
        elif optimizer.evaluations and (optimizer._scores.shape[1] > 1) != self._several:
            other = "number of objectives"
        else:
            return
        raise ValueError(
            f"The checkpoint {os.fspath(self._checkpoint)!r} belongs to another {other}. "
            "Use another path, or delete the file to start afresh."
        )

    def run(self, callback: Callable[[OptimizeResult], Any] | None, verbose: int) -> OptimizeResult:
        try:
            with (
                self._objective.workers(),
                progress_bar(Work(1), verbose, "GA", "best", self._stops.max_generations) as work,
            ):
                reason = self._evolve(callback, work)
            self._save()
        except BaseException as error:
            self._rescue(error)
            raise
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
            result = error.__dict__["ga_result"] = self._result("error")
            best = f"{len(result.fun)} points" if self._several else f"f({result.x}) = {result.fun}"
            error.add_note(f"The best so far, {best}, is in this exception's ga_result.")
