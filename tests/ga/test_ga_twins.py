"""The compiled generator, operators and survival make the same draws as their NumPy twins."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from briskfit import _briskfit, ga
from briskfit.reference import _engine
from briskfit.reference import ga as twins
from briskfit.reference._engine.base import philox
from ga_cases import MIXED, assert_same_result, every_selection, mixed_cost, search

seeds = st.integers(0, 2**32 - 1)
words64 = st.integers(0, 2**64 - 1)
rates = st.sampled_from([0.9, 1, 0.3, 0.01, 0])
row_counts = st.sampled_from([6, 1, 2, 3, 17, 87])
# On both sides of each vector width, of a word of coins, and of a batch of weights.
gene_counts = st.sampled_from(
    [5, 1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 129, 513]
)
ODD_SCORES = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e308, -1e308]

# The Philox4x32-10 vectors that come with Random123: counter, key and output.
KNOWN_ANSWERS = [
    ([0] * 4, 0, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
    ([0xFFFFFFFF] * 4, 2**64 - 1, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
    (
        [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
        0x299F31D0_A4093822,
        [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
    ),
]


def both(name, *parameters, **keywords):
    return [getattr(module, name)(*parameters, **keywords) for module in (ga, twins)]


def scores_with_ties(rng, shape):
    scores = rng.integers(0, rng.choice([2, 9, 10**6]), shape).astype(float)
    return np.where(rng.random(shape) < rng.choice([0, 0.2]), rng.choice(ODD_SCORES, shape), scores)


def permutations(rng, rows, genes):
    return rng.random((rows, genes)).argsort(axis=1)


@pytest.mark.parametrize(("counter", "key", "expected"), KNOWN_ANSWERS)
def test_the_twin_generator_gives_the_published_answers(counter, key, expected):
    words = philox([np.array([word], np.uint64) for word in counter], key)
    assert_array_equal(np.ravel(words), expected)


def test_the_compiled_generator_gives_the_published_answer(isa):
    assert_array_equal(_briskfit.random_words((0, 0), 32)[[0, 1, 16, 17]], KNOWN_ANSWERS[0][2])


@given(key=words64, stream=words64, count=st.sampled_from([0, 1, 31, 32, 33, 255, 256, 257, 1000]))
def test_random_words(isa, key, stream, count):
    seed = key, stream
    assert_array_equal(_briskfit.random_words(seed, count), _engine.random_words(seed, count))


@pytest.mark.parametrize(
    "spec",
    [
        *[("Tournament", size) for size in (1, 3, 1025)],
        *[("Rank", pressure) for pressure in (1.3, 2)],
        *[("Truncation", share) for share in (0, 0.3, 1)],
        ("Roulette",),
        ("SUS",),
    ],
    ids=str,
)
@given(seed=seeds, size=row_counts, count=st.sampled_from([7, 0, 1, 256, 342, 343]))
def test_selection(isa, spec, seed, size, count):
    scores = scores_with_ties(np.random.default_rng(seed), size)
    ours, twin = both(*spec)
    assert_array_equal(ours(scores, count, seed), twin(scores, count, seed))


@pytest.mark.parametrize("name", ["OnePoint", "TwoPoint", "Uniform"])
@given(seed=seeds, rows=row_counts, genes=gene_counts, rate=rates, data=st.data())
def test_exchanges(isa, name, seed, rows, genes, rate, data):
    dtype = data.draw(st.sampled_from([bool, np.float64, np.int64, np.float32, np.uint8]))
    parents = np.random.default_rng(seed).integers(0, 3, (rows, genes)).astype(dtype)
    ours, twin = both(name, rate=rate)
    assert_array_equal(ours(parents, seed), twin(parents, seed), strict=True)
    # The search hands bits over as bytes, which takes another path.
    arguments = ours.name, 0, rate, parents > 0, np.arange(rows)[::-1].copy(), None, (seed, 4)
    assert_array_equal(_briskfit.cross(*arguments), _engine.cross(*arguments), strict=True)


@pytest.mark.parametrize(
    "name", ["Blend", "SBX", "Differential", "Reset", "Gaussian", "Polynomial"]
)
@given(seed=seeds, rows=row_counts, genes=gene_counts, rate=rates, whole=st.booleans())
def test_numeric_operators(isa, name, seed, rows, genes, rate, whole):
    rng = np.random.default_rng(seed)
    low, high = np.sort(rng.integers(-20, 20, (2, genes)), axis=0)
    shape = rows, genes
    population = rng.integers(low, high + 1, shape) if whole else rng.uniform(low, high, shape)
    found, expected = (
        operator(population, seed, bounds=np.c_[low, high]) for operator in both(name, rate=rate)
    )
    assert_allclose(found, expected, rtol=0, atol=1e-11)
    assert found.dtype == population.dtype
    assert np.all((low <= found) & (found <= high))


@pytest.mark.parametrize("name", ["Order", "PMX", "Swap", "Inversion"])
@given(seed=seeds, rows=row_counts, genes=st.sampled_from([5, 1, 2, 3, 16, 33]), rate=rates)
def test_permutation_operators(name, seed, rows, genes, rate):
    population = permutations(np.random.default_rng(seed), rows, genes)
    found, expected = (operator(population, seed) for operator in both(name, rate=rate))
    assert_array_equal(found, expected)
    assert_array_equal(np.sort(found), np.sort(population))


@given(seed=seeds, rows=row_counts, genes=gene_counts, rate=rates)
def test_bit_flip(isa, seed, rows, genes, rate):
    bits = np.random.default_rng(seed).random((rows, genes)) < 0.5
    assert_array_equal(*(operator(bits, seed) for operator in both("BitFlip", rate=rate)))


@given(seed=seeds, widths=st.lists(st.integers(1, 53), min_size=1, max_size=5))
def test_decoding(seed, widths):
    rng = np.random.default_rng(seed)
    gray = rng.integers(0, 2, len(widths), np.uint8)
    arguments = rng.random((9, sum(widths))) < 0.5, np.array(widths), gray
    assert_array_equal(_briskfit.decode_bits(*arguments), _engine.decode_bits(*arguments))


@pytest.mark.filterwarnings("ignore:overflow encountered")
@pytest.mark.parametrize("objectives", [1, 2, 3])
@given(
    seed=seeds,
    rows=st.sampled_from([9, 1, 2, 4, 16, 17, 33, 128, 129, 257]),
    genes=st.sampled_from([1, 2, 8, 9, 65]),
    constrained=st.booleans(),
    share=st.sampled_from([1, 0, 0.5]),
)
def test_survival_and_fronts(isa, objectives, seed, rows, genes, constrained, share):
    rng = np.random.default_rng(seed)
    # Few distinct individuals, so that many are copies.
    pool = rng.random((5, genes)), rng.random((3, genes)) < 0.5

    def generation():
        parts = [part[rng.integers(0, len(part), rows)] for part in pool]
        violations = rng.choice([0, 0, 1, 2, np.inf], rows) if constrained else None
        return parts, scores_with_ties(rng, (rows, objectives)), violations

    young, old = generation(), generation()
    arguments = young, old, int(share * rows), rows
    assert_equal(_briskfit.survive(*arguments), _engine.survive(*arguments))
    assert_array_equal(_briskfit.pareto_fronts(*young[1:]), _engine.pareto_fronts(*young[1:]))


@every_selection
def test_a_whole_search(isa, selection):
    options = {"selection": selection, "crossover": ["two_point", "pmx"], "mutation": "reset"}
    found, expected = (search(mixed_cost, MIXED, m.minimize, **options) for m in (ga, twins))
    assert_allclose(found.history["best"], expected.history["best"], rtol=1e-12)
    assert_allclose(found.population_values, expected.population_values, rtol=1e-12)


def test_a_whole_search_for_a_front(isa):
    def f(bits):
        return bits[:15].sum(), bits[5:] @ -np.arange(15)

    assert_same_result(*(search(f, ga.Binary(20), module.pareto) for module in (ga, twins)))
