"""A long search survives errors, Ctrl-C and restarts."""

import os
import signal

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from briskfit import ga
from ga_cases import BOX, MIXED, Recorded, assert_same_result, mixed_cost, search, sphere


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.checkpoint"


@pytest.mark.parametrize(
    "problem",
    [
        {"f": mixed_cost, "space": MIXED},
        {"f": sphere, "run": ga.maximize, "elitism": 0, "constraints": lambda x: x[0]},
        {"f": lambda x: np.floor(sphere(x)), "max_stagnation": 5},
        {"f": sphere, "mutation": lambda children, rng: rng.normal(children)},
        {"f": lambda x: (sphere(x), sphere(x - 1)), "run": ga.pareto},
    ],
    ids=["mixed", "constrained", "stagnating", "own operator", "pareto"],
)
@pytest.mark.parametrize("calls", [0, 7, 60, 95])
def test_an_interrupted_search_resumes_to_the_same_bits(path, problem, calls):
    breaking = Recorded(problem["f"], KeyboardInterrupt, calls)
    with pytest.raises(KeyboardInterrupt):
        search(**problem | {"f": breaking}, checkpoint=path)
    rest = Recorded(problem["f"])
    result = search(**problem | {"f": rest}, checkpoint=str(path))
    assert_same_result(result, search(**problem))
    assert len(rest.values) == result.nfev - calls // 20 * 20


def test_a_finished_search_is_returned_or_extended(path):
    first = search(checkpoint=path)
    assert_same_result(search(lambda _: 1 / 0, checkpoint=path), first)
    longer = search(checkpoint=path, max_generations=15, random_state=None)
    assert_same_result(longer, search(max_generations=15))


def test_checkpoints_come_at_the_interval(path):
    saved = []

    def look(_):
        optimizer = ga.Optimizer(BOX, population_size=20)
        optimizer.restore(path)
        saved.append(optimizer.generation)

    search(checkpoint=path, checkpoint_every=4, callback=look)
    assert saved == [0, 0, 0, 0, 4, 4, 4, 4, 8, 8, 8]


def test_a_failed_write_leaves_the_old_checkpoint_and_nothing_else(path, monkeypatch):
    def full_disk(_):
        raise OSError("disk full")

    search(checkpoint=path)
    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="disk full") as caught:
        search(checkpoint=path, max_generations=15)
    assert caught.value.ga_result.nit == 15
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_bad_path_fails_before_any_work(path):
    with pytest.raises(FileNotFoundError):
        search(lambda _: 1 / 0, checkpoint=path / "inner")


def test_truncated_and_foreign_files_are_refused_and_kept(path):
    search(checkpoint=path)
    whole, other = path.read_bytes(), path.with_name("other.npz")
    np.savez(other, data=np.arange(3))
    for content in (b"", whole[:100], whole[:-30], b"some notes", other.read_bytes()):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged"):
            search(checkpoint=path)
        assert path.read_bytes() == content


def test_a_changed_byte_is_noticed_or_harmless(path):
    search(checkpoint=path)
    whole, optimizer = path.read_bytes(), ga.Optimizer(BOX, population_size=20)
    optimizer.restore(path)
    expected = optimizer.result()
    for at in range(0, len(whole), 11):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x41]) + whole[at + 1 :])
        try:
            optimizer.restore(path)
        except ValueError as error:
            assert "damaged" in str(error)
        else:
            assert_same_result(optimizer.result(), expected)


@pytest.mark.parametrize(
    "change",
    [
        {"space": [(-5, 6)] * 3},
        {"population_size": 21},
        {"run": ga.maximize},
        {"run": ga.pareto},
        {"random_state": 1},
    ],
)
def test_another_problems_checkpoint_is_refused(path, change):
    search(checkpoint=path)
    with pytest.raises(ValueError, match="belongs to another"):
        search(checkpoint=path, **change)


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt, StopIteration])
@pytest.mark.parametrize("calls", [1, 20, 59])
def test_an_error_carries_the_best_point_so_far(error, calls):
    f = Recorded(error=error, after=calls)
    with pytest.raises(error, match="ga_result") as caught:
        search(f)
    result = caught.value.ga_result
    assert (result.fun, result.nfev, result.success) == (min(f.values), calls, False)
    assert_array_equal(result.x, f.points[np.argmin(f.values)])


def test_ctrl_c_keeps_the_best_point_of_a_vectorized_search():
    with pytest.raises(KeyboardInterrupt) as caught:
        search(
            vectorized=True, callback=lambda r: r.nit == 5 and signal.raise_signal(signal.SIGINT)
        )
    assert caught.value.ga_result.fun == search(max_generations=5).fun
