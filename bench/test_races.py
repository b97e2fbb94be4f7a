"""Every contender on every case. Select some with -k, for example -k "DBSCAN and cities"."""

import functools
import importlib
import re
import statistics

import pytest

from briskfit.bench._race import Entry, Unsupported

MODULES = ("kmeans_cases", "neighbor_cases", "svm_cases", "ga_cases", "model_cases")


class Replay:
    """A clock for pytest-benchmark that advances by times measured in a contender's process."""

    now = 0.0

    @classmethod
    def read(cls):
        return cls.now

    @classmethod
    def advance(cls, times):
        cls.now += next(times)


def entries():
    for module in MODULES:
        for number, case in enumerate(importlib.import_module(module).CASES):
            for contender in case.contenders:
                name = re.sub(r"[^\w.]+", "_", f"{case.job.name} {case.name} {contender}")
                group = f"{case.job.name}: {case.name}"
                mark = pytest.mark.benchmark(group=group, timer=Replay.read)
                yield pytest.param(case, Entry(module, number, contender), id=name, marks=mark)


@pytest.fixture(scope="session")
def measure(track, pytestconfig):
    budget = 0.02 if pytestconfig.getoption("--quick") else 0.5
    return functools.cache(lambda entry: track.measure(entry, budget))


@pytest.mark.parametrize(("case", "entry"), list(entries()))
def test_race(case, entry, benchmark, measure, record):
    try:
        times, answer = measure(entry)
        _, expected = measure(Entry(entry.module, entry.case, case.job.oracle))
    except Unsupported as reason:
        pytest.skip(str(reason))
    benchmark.pedantic(Replay.advance, (iter(times),), rounds=len(times))
    agrees = bool(case.job.agrees(answer, expected))
    benchmark.extra_info.update(answer=case.job.describe(answer), agrees=agrees)
    record(case, entry.contender, statistics.median(times), answer, agrees)
    # Some peers are approximate by design. They race all the same, and the table marks them.
    if entry.contender in ("briskfit", "twin"):
        assert agrees, f"{case.job.describe(answer)}, but expected {case.job.describe(expected)}"
