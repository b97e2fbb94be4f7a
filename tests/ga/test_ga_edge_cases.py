"""Objectives on which genetic algorithms tend to go wrong, with every selection method."""

import functools
import pickle
import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.utils import check_random_state

from briskfit import ga
from ga_cases import BOX, SELECTIONS, Recorded, assert_same_result, sphere


@pytest.fixture(params=SELECTIONS)
def minimize(request):
    settings = {"population_size": 60, "max_generations": 150, "vectorized": True}
    return functools.partial(ga.minimize, selection=request.param, random_state=0, **settings)


@pytest.mark.parametrize("shift", [-1000, -10, 1e6])
def test_the_sign_and_size_of_the_values_do_not_matter(minimize, shift):
    assert minimize(lambda x: sphere(x) + shift, [(-5, 5)] * 5).fun - shift < 0.3


@pytest.mark.parametrize("constant", [0, 7, -7])
def test_a_constant(minimize, constant):
    result = minimize(lambda x: np.full(len(x), constant), BOX)
    assert result.fun == constant
    assert np.all(np.abs(result.x) <= 5)


@pytest.mark.parametrize("hole", [np.nan, np.inf])
def test_points_without_a_value_rank_last(minimize, hole):
    assert minimize(lambda x: np.where(x[:, 0] < 0, hole, sphere(x - 1)), BOX).fun < 0.1


def test_nan_everywhere(minimize):
    with pytest.raises(ValueError, match="NaN"):
        minimize(lambda x: np.full(len(x), np.nan), BOX)


@pytest.mark.parametrize("elitism", [1.0, 0])
@pytest.mark.parametrize("generations", [1, 2, 30])
def test_the_result_is_the_best_point_ever_seen(minimize, generations, elitism):
    f = Recorded(lambda x: np.sin(1000 * x[:, 0]) + np.cos(777 * x[:, 1]))
    options = {"population_size": 20, "max_generations": generations, "elitism": elitism}
    result = minimize(f, [(0, 1)] * 2, **options)
    assert result.fun == np.min(f.values)
    assert_array_equal(result.x, np.vstack(f.points)[np.argmin(f.values)])


def test_bounds_hold_even_when_they_meet(minimize):
    f = Recorded(lambda x: x @ [1, -1, 1])
    low, high = [-3, 0.1, 2], [-1, 0.3, 2]
    assert minimize(f, np.c_[low, high]).fun == pytest.approx(-1.3, abs=0.02)
    assert_array_equal(np.clip(f.points, low, high), f.points)


def test_only_random_state_decides_the_result(minimize):
    def run(global_seed, random_state):
        generators = random, check_random_state(None)
        for generator in generators:
            generator.seed(global_seed)
        before = pickle.dumps((random.getstate(), generators[1].get_state()))
        result = minimize(lambda x: np.floor(sphere(x)), BOX, random_state=random_state)
        assert pickle.dumps((random.getstate(), generators[1].get_state())) == before
        return result

    assert_same_result(run(1, 0), run(2, 0))
    assert np.all(run(1, 0).x != run(1, 1).x)


@pytest.mark.parametrize("vectorized", [True, False])
@pytest.mark.parametrize("space", [BOX, ga.Binary(9), [ga.Integer(0, 9)] * 3], ids=str)
def test_the_objective_may_overwrite_its_argument(minimize, space, vectorized):
    def overwriting(x):
        value = sphere(x)
        x[...] = 1
        return value

    options = {"vectorized": vectorized, "max_generations": 150 if vectorized else 3}
    assert_same_result(minimize(overwriting, space, **options), minimize(sphere, space, **options))


def test_the_objectives_error_reaches_the_caller(minimize):
    with pytest.raises(ZeroDivisionError):
        minimize(lambda _: 1 / 0, BOX)


@pytest.mark.parametrize(
    ("changes", "word"),
    [
        *[({"space": s}, "bounds") for s in ([(1, 0)], [(0, np.inf)], [(np.nan, 1)], [], None)],
        ({"selection": "best"}, "selection"),
        ({"population_size": 0}, "population"),
        ({"f": lambda x: sphere(x)[1:]}, "shape"),
    ],
)
def test_bad_input(minimize, changes, word):
    with pytest.raises(ValueError, match=word):
        minimize(**{"f": sphere, "space": BOX} | changes)
