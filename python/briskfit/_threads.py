"""How many threads a call may use."""

import functools
import numbers
import os
import time
from collections.abc import Callable
from typing import NamedTuple

import threadpoolctl

from briskfit import _briskfit


class Work(NamedTuple):
    """What every long engine call takes: its threads, and a listener for (steps, figure)."""

    threads: int
    progress: Callable[[int, float], None] | None = None


class _Controller(threadpoolctl.LibController):
    """Lets `threadpoolctl.threadpool_limits` cap the default thread count."""

    user_api = internal_api = "briskfit"
    filename_prefixes = ("_briskfit",)
    check_symbols = ("PyInit__briskfit",)
    limit: int | None = None

    def get_num_threads(self) -> int:
        return default_threads()

    def set_num_threads(self, num_threads: int) -> None:
        # Leaving a `with` block sets the count that it found, which must not linger as a limit.
        _Controller.limit = None
        if num_threads < default_threads():
            _Controller.limit = max(num_threads, 1)

    def get_version(self) -> str:
        return _briskfit.version


threadpoolctl.register(_Controller)


@functools.lru_cache(maxsize=1)
def _usable_cores(process: int, second: int) -> int:
    """Cores left by the affinity mask and the cgroup quota. The arguments make the cache expire."""
    import joblib

    return joblib.cpu_count()


def default_threads() -> int:
    threads = _usable_cores(os.getpid(), int(time.monotonic()))
    for variable in ("BRISKFIT_NUM_THREADS", "OMP_NUM_THREADS"):
        # OpenMP allows a list, with one count for each level of nesting.
        value = os.environ.get(variable, "").partition(",")[0].strip()
        if value.isdecimal() and int(value) > 0:
            threads = min(threads, int(value))
    return min(threads, _Controller.limit or threads)


MOST_THREADS = 1024


def work_for(n_jobs: int | None, name: str = "n_jobs") -> Work:
    """None and -1 mean the default count, -2 one thread fewer, and so on."""
    if n_jobs is None:
        return Work(default_threads())
    if not isinstance(n_jobs, numbers.Integral) or n_jobs == 0:
        raise ValueError(f"{name} must be None or a whole number other than 0, not {n_jobs!r}.")
    count = int(n_jobs) if n_jobs > 0 else default_threads() + 1 + int(n_jobs)
    return Work(min(max(count, 1), MOST_THREADS))
