"""Times contenders on a case, each in a process of its own."""

import dataclasses
import importlib
import multiprocessing
import os
import time
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from typing import Any, Self

# Takes a case's inputs, does what should not be timed, and returns the call to time.
Contender = Callable[..., Callable[[], Any]]

# A first run this long is its own warm-up.
_LONG_SECONDS = 4.0
# These pin OpenBLAS to an older CPU's kernels, which would slow the peers.
_HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


@dataclasses.dataclass(frozen=True)
class Job:
    """A task, the ways to do it, and how to compare their answers with the oracle's."""

    name: str
    contenders: Mapping[str, Contender]
    oracle: str
    answer: Callable[..., Any]  # (result, **inputs) -> something small
    agrees: Callable[[Any, Any], bool]
    describe: Callable[[Any], str] = str

    def against(self, peers: Mapping[str, Contender]) -> "Job":
        return dataclasses.replace(self, contenders={**self.contenders, **peers})


@dataclasses.dataclass(frozen=True)
class Case:
    job: Job
    name: str
    inputs: Callable[[], dict[str, Any]]
    twin: bool = False  # Small enough for the NumPy twin.
    without: tuple[str, ...] = ()  # Peers that would take far too long.

    @property
    def contenders(self) -> list[str]:
        absent = self.without if self.twin else (*self.without, "twin")
        return [name for name in self.job.contenders if name not in absent]


class Unsupported(Exception):
    """The contender, or its data, is not available for this case."""


@dataclasses.dataclass(frozen=True)
class Entry:
    """A contender on case number `case` of the list CASES in `module`."""

    module: str
    case: int
    contender: str


def _measure(entry: Entry, budget: float) -> tuple[list[float], Any]:
    warnings.simplefilter("ignore")
    case = importlib.import_module(entry.module).CASES[entry.case]
    inputs = case.inputs()
    try:
        call = case.job.contenders[entry.contender](**inputs)
    except ImportError as error:
        raise Unsupported(f"{error.name} is not installed") from None

    times, result = repeat_timed(call, budget)
    return times, case.job.answer(result, **inputs)


def repeat_timed(
    call: Callable[[], Any], budget: float, long: float = _LONG_SECONDS
) -> tuple[list[float], Any]:
    """Warm up, then time runs for about `budget` seconds. Returns the times and a result."""

    def timed() -> tuple[float, Any]:
        start = time.perf_counter()
        result = call()
        return time.perf_counter() - start, result

    first, result = timed()
    times = [first] if first > long else []
    # With three runs, one pause of the machine or of the garbage collector cannot be the median.
    least = 3 if first < long / 4 else 1
    while len(times) < least or (sum(times) < budget and len(times) < 200):
        times.append(timed()[0])
    return times, result


def _stop_joblib_workers() -> None:
    """A process waits for its children as it exits, and idle ones linger for five minutes."""
    for child in multiprocessing.active_children():
        child.terminate()


class Track:
    """One process for each contender, because their thread pools disturb each other."""

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self._environment = environment or {}
        self._processes: dict[str, ProcessPoolExecutor] = {}

    def __enter__(self) -> Self:
        self._before = dict(os.environ)
        for name in _HANDICAPS:
            os.environ.pop(name, None)
        os.environ.update(self._environment)
        return self

    def __exit__(self, *error: object) -> None:
        for process in self._processes.values():
            process.submit(_stop_joblib_workers)
            process.shutdown()
        os.environ.clear()
        os.environ.update(self._before)

    def measure(self, entry: Entry, budget: float) -> tuple[list[float], Any]:
        """The times of about `budget` seconds of runs, and the answer."""
        return self.call(entry.contender, _measure, entry, budget)

    def call(self, contender: str, function: Callable[..., Any], *args: Any) -> Any:
        if contender not in self._processes:
            spawn = multiprocessing.get_context("spawn")
            self._processes[contender] = ProcessPoolExecutor(1, spawn)
        # The last contender's threads spin for a moment before they sleep.
        time.sleep(0.1)
        return self._processes[contender].submit(function, *args).result()


def format_seconds(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"
