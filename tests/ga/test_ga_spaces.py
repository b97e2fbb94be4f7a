"""Every kind of space: the form of its points, bit strings, start points and good defaults."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import stats
from scipy.optimize import Bounds

from briskfit import ga
from ga_cases import BOX, MIXED, Recorded, mixed_cost, search, sphere

SPACES_AND_POINTS = [
    (BOX, [1.0, -5.0, 5.0]),
    (np.array(BOX), np.array([1.0, 2.0, 3.0])),
    (Bounds([0, 1], 4), [0.5, 4.0]),
    ([ga.Integer(0, 5)] * 2, [3, 5]),
    ([ga.Integer(0, 5), (0, 1), ga.Real(0, 3, bits=2)], [3, 0.25, 2]),
    (ga.Real(0, 1), 0.5),
    (ga.Integer(-(2**52), 2**52), 2**52 - 1),
    (ga.Categorical(["ab", "c"]), "c"),
    (ga.Categorical([(1, 2), (3, 4)]), (3, 4)),
    (ga.Categorical([np.zeros(2), np.ones(3)]), np.ones(3)),
    (ga.Binary(3), [True, False, True]),
    (ga.Permutation(3), [2, 0, 1]),
    ([ga.Permutation(2), ga.Permutation(3), ga.Categorical([None, 1])], [[1, 0], [0, 2, 1], None]),
    ({"a": (0, 1), "b": ga.Binary(2)}, {"a": 1.0, "b": [False, True]}),
]


@pytest.mark.parametrize(("space", "point"), SPACES_AND_POINTS)
def test_start_points_come_first(space, point):
    assert_equal(ga.Optimizer(space, x0=point).ask()[0], point)
    assert_equal(list(ga.Optimizer(space, x0=[point, point]).ask()[:2]), [point, point])


@pytest.mark.parametrize("space", [space for space, _ in SPACES_AND_POINTS])
def test_a_population_can_start_another_search(space):
    first = search(lambda _: 0, space, max_generations=2)
    again = ga.Optimizer(space, population_size=20, x0=first.population)
    assert_equal(again.ask(), first.population)


def test_points_of_a_mixed_space_are_valid_and_plain():
    f = Recorded(mixed_cost)
    result = search(f, MIXED, population_size=40, max_generations=60)
    assert result.fun < 0.05
    assert mixed_cost(result.x) == result.fun
    for p in f.points:
        assert list(p) == list(MIXED)
        assert [type(p[name]) for name in ("real", "log", "coded", "whole")] == [float] * 3 + [int]
        assert -1 <= p["real"] <= 1 and 1e-3 <= p["log"] <= 1e3 and -3 <= p["whole"] <= 9
        assert p["flags"].dtype == bool and sorted(p["tour"]) == [0, 1, 2, 3]


def test_a_vectorized_batch_holds_the_same_points():
    points, batch = (ga.Optimizer(MIXED, vectorized=v, random_state=0).ask() for v in (False, True))
    for name in MIXED:
        assert_equal(list(batch[name]), [point[name] for point in points])


def test_the_first_population_is_spread_evenly():
    batch = ga.Optimizer(MIXED, population_size=5000, vectorized=True, random_state=0).ask()
    for units in ((batch["real"] + 1) / 2, (np.log10(batch["log"]) + 3) / 6):
        assert stats.kstest(units, "uniform").pvalue > 1e-3
    for name, count in {"coded": 64, "whole": 13, "flags": 32, "tour": 24}.items():
        _, counts = np.unique(batch[name], axis=0, return_counts=True)
        assert len(counts) == count
        assert stats.chisquare(counts).pvalue > 1e-3


def test_textbook_bit_strings():
    plain, gray = ga.Real(0, 7, bits=3), ga.Real(0, 7, bits=3, gray=True)
    assert (plain.decode("110"), gray.decode("110")) == (6, 4)
    assert_array_equal(plain.encode([0, 5.4]), [[0, 0, 0], [1, 0, 1]])
    assert_array_equal(np.sum(np.diff(gray.encode(range(8)), axis=0), axis=1), 1)
    assert_allclose(ga.Real(1, 1000, log=True, bits=2).decode([[0, 1], [1, 1]]), [10, 1000])


@given(bits=st.integers(1, 53), gray=st.booleans(), value=st.floats(-3, 5))
def test_decoding_undoes_encoding_to_half_a_step(bits, gray, value):
    real = ga.Real(-3, 5, bits=bits, gray=gray)
    assert abs(real.decode(real.encode(value)) - value) <= 4 / (2**bits - 1) + 4e-15
    assert_array_equal(real.decode(real.encode([-3, 5])), [-3, 5])


def tour_length(tours):
    cities = np.exp(2j * np.pi * np.random.default_rng(0).permutation(20) / 20)[tours]
    return np.abs(cities - np.roll(cities, 1, axis=1)).sum(axis=1)


@pytest.mark.parametrize(
    ("f", "space", "least"),
    [
        (lambda x: sphere(x - 1), [(-5, 5)] * 10, 0),
        (lambda x: sphere(x - 7), [ga.Integer(-50, 50)] * 10, 0),
        (sphere, [ga.Real(-4, 11, bits=4, gray=True)] * 10, 0),
        (lambda bits: -bits.sum(axis=1), ga.Binary(200), -200),
        (lambda xs: sum(x != "c" for x in xs), [ga.Categorical(list("abcde"))] * 10, 0),
        (tour_length, ga.Permutation(20), 40 * np.sin(np.pi / 20)),
    ],
    ids=["real", "integer", "coded", "bits", "category", "permutation"],
)
def test_default_operators_find_the_optimum(f, space, least):
    result = ga.minimize(f, space, vectorized=True, max_generations=200, random_state=0)
    assert result.fun == pytest.approx(least, abs=1e-6)


@pytest.mark.parametrize(
    ("call", "word"),
    [
        (lambda: ga.Real(0, 1, log=True), "positive"),
        (lambda: ga.Real(0, 1, bits=54), "bits"),
        (lambda: ga.Real(0, 1, gray=True), "bits"),
        (lambda: ga.Real(0, 1).encode(0), "bits"),
        (lambda: ga.Real(0, 1, bits=2).encode(2), "bounds"),
        (lambda: ga.Real(0, 1, bits=2).decode("12"), "0 or 1"),
        (lambda: ga.Integer(0, 1.5), "whole"),
        (lambda: ga.Categorical([]), "at least one"),
        (lambda: ga.Categorical({1, 2}), "list"),
        (lambda: ga.Binary(0), "whole"),
        (lambda: ga.Permutation(2.5), "whole"),
        (lambda: ga.Layers(0, 5), "depth"),
        (lambda: ga.Layers(1, [2, 4, 8]), "width"),
    ],
)
def test_bad_variables(call, word):
    with pytest.raises((ValueError, TypeError), match=word):
        call()


@pytest.mark.parametrize(
    ("space", "x0"),
    [
        *[(BOX, x0) for x0 in ([0, 0], [0, 0, 6], [0, np.nan, 0], ["a"] * 3, 0.5, [], [[]])],
        (BOX, np.zeros((101, 3))),
        (ga.Integer(0, 3), 1.5),
        (ga.Binary(2), [0, 2]),
        (ga.Permutation(3), [0, 1, 1]),
        (ga.Categorical(["a"]), "b"),
        ({"a": (0, 1)}, {"b": 0}),
    ],
)
def test_bad_start_points(space, x0):
    with pytest.raises(ValueError, match="x0"):
        ga.Optimizer(space, x0=x0)
