"""Objectives that run without Python."""

import ctypes
import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import LowLevelCallable

from briskfit import ga
from briskfit.reference import ga as twins
from ga_cases import BOX, assert_same_result, search

EXAMPLE = Path(__file__).parents[2] / "examples" / "compiled_objective"
DOUBLES = ctypes.POINTER(ctypes.c_double)


@ctypes.CFUNCTYPE(ctypes.c_double, DOUBLES, ctypes.c_size_t, ctypes.c_void_p)
def distance_to_user_data(x, n, user_data):
    return sum(abs(value - ctypes.cast(user_data, DOUBLES)[0]) for value in x[:n])


def test_the_cython_example(tmp_path, monkeypatch):
    pytest.importorskip("Cython")
    monkeypatch.setenv("CFLAGS", "-O0")
    script = (
        f"import runpy; runpy.run_path({str(EXAMPLE / 'run.py')!r})['build']({str(tmp_path)!r})"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    monkeypatch.syspath_prepend(tmp_path)
    f, space = importlib.import_module("rastrigin").objective, [(-5.12, 5.12)] * 10
    one, two = (ga.minimize(f, space, target=1e-6, n_jobs=n, random_state=0) for n in (1, 2))
    assert_same_result(one, two)
    assert one.stop_reason == "target"
    start = ga.minimize(f, space, max_generations=0, random_state=0)
    assert start.fun == pytest.approx(np.sum(start.x**2 + 10 - 10 * np.cos(2 * np.pi * start.x)))


@pytest.mark.parametrize("space", [[ga.Integer(0, 9)] * 4, ga.Binary(6), ga.Real(0, 5)], ids=str)
@pytest.mark.parametrize("run", [ga.minimize, twins.minimize], ids=["compiled", "twin"])
def test_a_ctypes_function_gets_its_points_and_user_data(space, run):
    centre = ctypes.c_double(3)
    f = LowLevelCallable(distance_to_user_data, ctypes.cast(ctypes.byref(centre), ctypes.c_void_p))
    expected = search(lambda x: np.sum(np.abs(x - 3.0)), space, run)
    assert_same_result(search(f, space, run, n_jobs=2), expected)


def test_unsuitable_signatures_and_spaces_are_refused():
    scalar = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(abs)
    with pytest.raises(ValueError, match="signature"):
        search(LowLevelCallable(scalar), BOX)
    with pytest.raises(ValueError, match="one array"):
        search(LowLevelCallable(distance_to_user_data), {"a": (0, 1)})
