"""What each operator promises, checked without an oracle."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from briskfit import ga

MANY = 20_000
SCORES = np.array([3.0, 0.0, 4.0, 1.0])
COUPLES = np.tile([[0.0], [1.0]], (MANY // 2, 6))


@pytest.mark.parametrize(
    ("selection", "weights"),
    [
        (ga.Tournament(1), [1, 1, 1, 1]),
        (ga.Tournament(2), [3, 7, 1, 5]),
        (ga.Roulette(), [1, 4, 0, 3]),
        (ga.SUS(), [1, 4, 0, 3]),
        (ga.Rank(), [1, 3, 0, 2]),
        (ga.Rank(1), [1, 1, 1, 1]),
        (ga.Truncation(0.5), [0, 1, 0, 1]),
    ],
    ids=str,
)
@pytest.mark.parametrize("shift", [0, -1e6])
def test_selection_frequencies(selection, weights, shift):
    shares = np.bincount(selection(SCORES + shift, MANY, 0), minlength=4) / MANY
    assert_allclose(shares, np.divide(weights, sum(weights)), atol=0.012)


def test_sus_gives_each_its_exact_share_in_a_random_order():
    chosen = ga.SUS()(SCORES, 80, 0)
    assert_array_equal(np.bincount(chosen), [10, 40, 0, 30])
    assert np.any(np.diff(chosen) < 0)


@pytest.mark.parametrize("selection", [ga.Roulette(), ga.SUS(), ga.Truncation(), ga.Tournament(50)])
def test_nan_and_infinity_are_not_selected(selection):
    assert set(selection([np.nan, 1, np.inf, 1], 200, 0)) == {1, 3}


@pytest.mark.parametrize(("kind", "cuts"), [(ga.OnePoint, 1), (ga.TwoPoint, 2), (ga.Uniform, 5)])
def test_exchanges_only_move_genes_between_mates(kind, cuts):
    children = kind(rate=1)(COUPLES, 0)
    assert_array_equal(children[::2] + children[1::2], 1)
    assert np.abs(np.diff(children)).sum(axis=1).max() == cuts


def test_uniform_tosses_independent_fair_coins():
    patterns = ga.Uniform(rate=1)(COUPLES, 0)[::2] @ 2 ** np.arange(6)
    assert stats.chisquare(np.bincount(patterns.astype(int))).pvalue > 1e-3


@pytest.mark.parametrize("rate", [0, 0.3, 1])
def test_rate_is_the_share_of_couples_that_mate(rate):
    changed = np.any(ga.OnePoint(rate=rate)(COUPLES, 0) != COUPLES, axis=1)
    assert changed.mean() == pytest.approx(rate, abs=0.015)


def test_blend_is_uniform_on_the_widened_interval():
    children = ga.Blend(0.25, rate=1)(COUPLES, 0, bounds=(-9, 9))
    assert stats.kstest(children.ravel(), stats.uniform(-0.25, 1.5).cdf).pvalue > 1e-3


def test_sbx_keeps_the_mean_and_has_debs_spread():
    children = ga.SBX(2, rate=1)(COUPLES, 0, bounds=(-1e9, 1e9))
    assert_allclose(children[::2] + children[1::2], 1, atol=1e-12)
    crossed = children[::2] != 0
    assert crossed.mean() == pytest.approx(0.5, abs=0.01)
    spread = np.abs(children[::2] - children[1::2])[crossed]
    assert stats.kstest(spread, lambda b: np.where(b < 1, b**3 / 2, 1 - b**-3 / 2)).pvalue > 1e-3


def test_half_of_differentials_children_stay_on_the_populations_line():
    line = np.random.default_rng(0).normal(size=(MANY, 1)) * np.arange(1, 21)
    children = ga.Differential(rate=1)(line, 0, bounds=(-1e9, 1e9))
    on_line = np.isclose(children, children[:, :1] * np.arange(1, 21)).all(axis=1)
    assert on_line.mean() == pytest.approx(0.5, abs=0.015)


@pytest.mark.parametrize("kind", [ga.Order, ga.PMX])
def test_equal_orderings_have_equal_children_and_others_do_not(kind):
    tours = np.random.default_rng(0).random((200, 30)).argsort(axis=1)
    twice = np.repeat(tours, 2, axis=0)
    assert_array_equal(kind(rate=1)(twice, 0), twice)
    assert np.any(kind(rate=1)(tours, 0) != tours, axis=1).mean() > 0.9


@pytest.mark.parametrize(("rate", "expected"), [(None, 1 / 8), (0.002, 0.002), (0.7, 0.7), (1, 1)])
def test_every_bit_flips_at_the_rate(rate, expected):
    shares = ga.BitFlip(rate=rate)(np.zeros((MANY, 8), bool), 0).mean(axis=0)
    assert_allclose(shares, expected, atol=4 * np.sqrt(expected * (1 - expected) / MANY))


@pytest.mark.parametrize(
    ("mutation", "cdf"),
    [
        (ga.Reset(rate=1), stats.uniform(-1, 2).cdf),
        (ga.Gaussian(0.05, rate=1), stats.norm(0, 0.1).cdf),
        (ga.Polynomial(20, rate=1), lambda x: 0.5 + np.sign(x) * (1 - (1 - abs(x) / 2) ** 21) / 2),
    ],
    ids=["reset", "gaussian", "polynomial"],
)
def test_mutation_steps_have_their_distribution(mutation, cdf):
    steps = mutation(np.zeros((MANY, 1)), 0, bounds=(-1, 1)).ravel()
    assert stats.kstest(steps, cdf).pvalue > 1e-3


def test_whole_numbers_reach_both_ends_and_always_move():
    ones = np.ones((MANY, 1), np.int8)
    counts = np.bincount(ga.Reset(rate=1)(ones, 0, bounds=(0, 3)).ravel())
    assert_allclose(counts / MANY, [0.25] * 4, atol=0.012)
    assert set(ga.Gaussian(1e-6, rate=1)(ones, 0, bounds=(0, 3)).ravel()) == {0, 2}


def test_swap_moves_two_values_and_inversion_reverses_a_segment():
    tours = np.tile(np.arange(7), (300, 1))
    assert_array_equal(np.sum(ga.Swap(rate=1)(tours, 0) != tours, axis=1), 2)
    for tour in ga.Inversion(rate=1)(tours, 0):
        first, *_, last = np.flatnonzero(tour != np.arange(7))
        assert_array_equal(tour[first : last + 1], np.arange(last, first - 1, -1))


@pytest.mark.parametrize("operator", [ga.Uniform(), ga.SBX(), ga.Gaussian(), ga.Swap()], ids=str)
def test_any_layout_gives_the_same_and_is_left_alone(operator):
    population = np.random.default_rng(0).random((10, 6))
    odd = np.asfortranarray(population.astype(">f8"))
    odd.flags.writeable = False
    expected = operator(population, 0, bounds=(0, 1))
    assert_array_equal(operator(odd, 0, bounds=(0, 1)), expected)
    assert_array_equal(operator(population.tolist(), 0, bounds=(0, 1)), expected)
    assert_array_equal(population, odd)


@pytest.mark.parametrize(
    ("call", "word"),
    [
        (lambda: ga.Tournament(0), "size"),
        (lambda: ga.Rank(3), "pressure"),
        (lambda: ga.Truncation(np.nan), "share"),
        (lambda: ga.Uniform(rate=2), "rate"),
        (lambda: ga.BitFlip(rate="high"), "rate"),
        (lambda: ga.SBX(-1), "sbx"),
        (lambda: ga.Gaussian(1e308), "gaussian"),
        (lambda: ga.Roulette()([]), "scores"),
        (lambda: ga.Roulette()([1], -1), "n must"),
        (lambda: ga.Uniform()([1, 2]), "matrix"),
        (lambda: ga.Uniform()([["a"]]), "numbers"),
        (lambda: ga.Blend()([[1.0]]), "bounds"),
        (lambda: ga.Reset()([[1.0]], bounds=(-1e308, 1e308)), "bounds"),
        (lambda: ga.Blend()([[2.0]], bounds=(0, 1)), "outside"),
        (lambda: ga.BitFlip()([[2]]), "bits"),
        (lambda: ga.PMX()([[0, 0]]), "permutation"),
        (lambda: ga.Order()([[0, np.nan]]), "permutation"),
    ],
)
def test_bad_input(call, word):
    with pytest.raises(ValueError, match=word):
        call()
