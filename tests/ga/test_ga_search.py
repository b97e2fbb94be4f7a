"""minimize, maximize, pareto and ask-and-tell, as a user drives them."""

import itertools
import pickle

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy.optimize import LinearConstraint, NonlinearConstraint

from briskfit import ga
from ga_cases import (
    BOX,
    MIXED,
    Recorded,
    assert_same_result,
    every_selection,
    mixed_cost,
    search,
    sphere,
)


@pytest.mark.parametrize(
    ("stop", "generations", "evaluations"),
    [
        ({}, 100, 2020),
        ({"max_generations": 0}, 0, 20),
        ({"max_evaluations": 7}, 0, 7),
        ({"max_evaluations": 45}, 2, 45),
        ({"max_time": 0}, 0, 20),
        ({"max_stagnation": 4}, 4, 100),
        ({"target": 1}, 0, 20),
    ],
    ids=str,
)
def test_stops(stop, generations, evaluations):
    f = Recorded(lambda _: 1)
    result = ga.minimize(f, BOX, population_size=20, **stop)
    assert (result.nit, result.nfev, len(f.values)) == (generations, evaluations, evaluations)
    assert result.stop_reason == next(iter(stop), "max_generations")
    assert result.success and result.stop_reason in result.message


@pytest.mark.parametrize(("run", "sign"), [(ga.minimize, 1), (ga.maximize, -1)])
def test_a_target_stops_the_first_generation_that_reaches_it(run, sign):
    result = search(lambda x: sign * sphere(x), BOX, run, target=sign * 0.01, max_generations=None)
    assert sign * result.history["best"][-2] > 0.01 >= sign * result.fun >= 0


def test_maximize_mirrors_minimize():
    low, high = search(), search(lambda x: -sphere(x), BOX, ga.maximize)
    assert_array_equal(high.population, low.population)
    assert_array_equal(high.population_values, -low.population_values)
    assert_array_equal(high.history["median"], -low.history["median"])


def test_history_and_callback_follow_the_search():
    f, seen = Recorded(), []
    result = search(f, population_size=21, callback=seen.append)
    assert_array_equal(result.history["generation"], range(11))
    assert_array_equal(result.history["evaluations"], [so_far.nfev for so_far in seen])
    assert_array_equal(result.history["best"], np.minimum.accumulate(f.values)[20::21])
    assert_array_equal(result.history["median"], [np.median(r.population_values) for r in seen])
    assert_array_equal(seen[3].history, result.history[:4])


@pytest.mark.parametrize("stop", [lambda: True, lambda: next(iter([]))], ids=["true", "raises"])
def test_a_callback_stops_the_search(stop):
    result = search(callback=lambda so_far: so_far.nit == 3 and stop())
    assert (result.nit, result.stop_reason) == (3, "callback")


def test_only_verbose_prints(capsys):
    quiet = search()
    assert capsys.readouterr() == ("", "")
    assert_same_result(search(verbose=1), quiet)
    shown = capsys.readouterr().err
    assert "10/10" in shown and f"{quiet.fun:.6g}" in shown


@every_selection
@pytest.mark.parametrize(("elitism", "count"), [(1, 1), (5, 5), (0.25, 5), (1.0, 20)])
def test_the_elite_never_gets_worse(selection, elitism, count):
    seen = []
    wild = {"mutation": ga.Reset(rate=1), "callback": seen.append}
    search(selection=selection, elitism=elitism, **wild)
    assert np.all(np.diff([r.population_values[:count] for r in seen], axis=0) <= 0)


@pytest.mark.parametrize(("elitism", "kept"), [(0, 0), (1, 1), (0.07, 7), (1.0, 100)])
def test_only_the_elite_outlives_worse_children(elitism, kept):
    optimizer = ga.Optimizer(BOX, elitism=elitism, mutation=ga.Reset(rate=1), random_state=0)
    for value in (0, 1):
        optimizer.tell([value] * len(optimizer.ask()))
    assert np.sum(optimizer.result().population_values == 0) == kept


@pytest.mark.parametrize("size", [1, 2, 3])
def test_tiny_populations_improve(size):
    best = search(mixed_cost, MIXED, population_size=size, max_generations=30).history["best"]
    assert best[-1] < best[0]


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize(
    "constraints",
    [
        lambda x: 3 - x.sum(axis=-1),
        [lambda x: 1 - x[..., 0], lambda x: 1 - x[..., 1:]],
        LinearConstraint([1, 1, 1], lb=3),
        NonlinearConstraint(lambda x: x, 1, [2, 3, 4]),
    ],
    ids=["function", "list", "linear", "nonlinear"],
)
def test_constraints(constraints, vectorized):
    options = {"population_size": 40, "max_generations": 70, "vectorized": vectorized}
    result = search(constraints=constraints, **options)
    assert result.success and result.constraint_violation == 0
    assert 3 - 1e-12 <= result.fun < 3.1


def test_impossible_constraints_give_the_least_violation_and_no_success():
    result = search(constraints=lambda x: 6 - x[0], target=1e9, max_generations=40)
    assert not result.success and "constraints" in result.message
    assert result.constraint_violation == pytest.approx(1, abs=0.01)


def test_a_feasible_point_without_a_value_does_not_win():
    result = search(lambda x: np.nan if x[0] <= 0 else 1, constraints=lambda x: x[0])
    assert result.fun == 1 and not result.success


@pytest.mark.parametrize(
    ("f", "space"),
    [
        (sphere, BOX),
        (lambda p: p["a"] + p["b"].sum(axis=-1), {"a": (0, 1), "b": ga.Binary(4)}),
        (lambda p: p[0] + p[1].sum(axis=-1), [(0, 1), ga.Binary(4)]),
    ],
    ids=["vector", "dict", "list"],
)
@pytest.mark.parametrize("vectorized", [False, True])
def test_workers_and_vectorizing_do_not_change_the_result(f, space, vectorized):
    with joblib.parallel_config("threading"):
        found = search(f, space, vectorized=vectorized, n_jobs=3, max_generations=3)
    assert_same_result(found, search(f, space, max_generations=3))


def test_worker_processes_give_the_same_result():
    assert_same_result(search(lambda x: x @ x, n_jobs=2), search(lambda x: x @ x))


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
def test_generators_serve_as_random_state(make):
    assert_same_result(search(random_state=make(1)), search(random_state=make(1)))


def test_ask_and_tell_is_the_same_search_even_across_pickling():
    optimizer = ga.Optimizer(MIXED, population_size=20, crossover=ga.Differential(), random_state=0)
    for _ in range(11):
        points = pickle.loads(pickle.dumps(optimizer)).ask()
        assert_equal(optimizer.ask(), points)
        optimizer = pickle.loads(pickle.dumps(optimizer))
        optimizer.tell([mixed_cost(point) for point in points])
    expected = search(mixed_cost, MIXED, crossover="differential")
    assert_same_result(search(mixed_cost, MIXED, crossover=ga.Differential), expected)
    assert_same_result(optimizer.result(), {name: expected[name] for name in optimizer.result()})


def test_short_generations_fill_the_population_and_keep_it_full():
    optimizer, sizes = ga.Optimizer(BOX, population_size=10, elitism=0, random_state=0), []
    for n in (4, 4, None, 1):
        optimizer.tell(sphere(optimizer.ask(n)))
        sizes.append(len(optimizer.result().population))
    assert sizes == [4, 8, 10, 10]


def test_misuse_of_ask_and_tell_is_refused_and_harmless():
    optimizer = ga.Optimizer(BOX, population_size=2)
    for call in (optimizer.result, lambda: optimizer.tell([1, 2])):
        with pytest.raises(ValueError, match=r"ask\(\)"):
            call()
    optimizer.tell(sphere(optimizer.ask()))
    optimizer.ask()
    for arguments in [([1],), ([[1, 2], [3]],), ([[1, 2], [3, 4]],), ([1, 2], [0, 0])]:
        with pytest.raises(ValueError, match="shape"):
            optimizer.tell(*arguments)
    optimizer.tell([-1, 2])
    assert (optimizer.result().fun, optimizer.evaluations) == (-1, 4)


def test_own_operators_are_used_seeded_and_kept_in_bounds():
    def run():
        f = Recorded()
        search(
            f,
            selection=lambda scores, n, rng: np.full(n, scores.argmin()),
            crossover=lambda parents, rng: parents * [1, 0, 0],
            mutation=lambda children, rng: children + rng.uniform(8, 9, (20, 1)) * [0, 1, 0],
        )
        return np.array(f.points)

    points = run()
    best = points[sphere(points[:20]).argmin()]
    assert_array_equal(points[20:], [[best[0], 5, 0]] * 200)
    noisy = {"mutation": lambda children, rng: rng.normal(children)}
    assert_same_result(search(**noisy), search(**noisy))


def test_every_named_operator_makes_progress():
    crossovers = [
        "one_point",
        "two_point",
        "uniform",
        "blend",
        "sbx",
        "differential",
        "order",
        "pmx",
    ]
    mutations = ["bit_flip", "reset", "gaussian", "polynomial", "swap", "inversion"]
    for crossover, mutation in zip(crossovers, itertools.cycle(mutations)):
        best = search(mixed_cost, MIXED, crossover=crossover, mutation=mutation).history["best"]
        assert best[-1] < best[0]


def zdt1(x):
    g = 1 + 9 * x[:, 1:].mean(axis=1)
    return np.c_[x[:, 0], g - np.sqrt(x[:, 0] * g)]


def test_pareto_covers_the_front_of_zdt1():
    result = ga.pareto(zdt1, [(0, 1)] * 30, vectorized=True, max_generations=250, random_state=0)
    assert_array_equal(result.fun, zdt1(result.x))
    assert np.all(np.diff(result.fun, axis=0) * [1, -1] >= 0)
    front = np.c_[np.linspace(0, 1, 500), 1 - np.linspace(0, 1, 500) ** 0.5]
    assert np.linalg.norm(front[:, None] - result.fun, axis=2).min(axis=1).mean() < 0.007


def test_pareto_with_directions_and_constraints_lists_each_point_once():
    options = {"maximize": [False, True], "constraints": lambda n: n - 5}
    result = search(lambda n: (n, n * n), ga.Integer(-3, 9), ga.pareto, **options)
    assert result.x == [-3, 4, 5]
    assert_array_equal(result.fun, [[-3, 9], [4, 16], [5, 25]])


def test_pareto_ranks_a_point_last_if_any_value_is_nan():
    result = search(lambda x: (x, np.nan if x < 0 else -x), ga.Real(-1, 1), ga.pareto)
    assert_allclose(result.population_values.sum(axis=1), 0)
    with pytest.raises(ValueError, match="NaN"):
        search(lambda x: (x[0], np.nan), BOX, ga.pareto)


@pytest.mark.parametrize(
    ("options", "word"),
    [
        *[({name: -1}, name) for name in ("max_generations", "max_evaluations", "max_time")],
        *[({name: 0}, name) for name in ("max_stagnation", "checkpoint_every", "n_jobs")],
        *[({"elitism": value}, "elitism") for value in (-1, 21, 1.5, None)],
        ({"target": np.nan}, "target"),
        ({"checkpoint": True}, "checkpoint"),
        ({"generations": 5}, "generations"),
        ({"f": 3}, "function"),
        ({"f": lambda _: None}, "real numbers"),
        ({"f": lambda _: 1j}, "real numbers"),
        ({"f": lambda x: x}, "pareto"),
        ({"f": np.sum, "vectorized": True}, "shape"),
        ({"run": ga.pareto}, "two or more"),
        ({"run": ga.pareto, "target": 0}, "single objective"),
        ({"run": ga.pareto, "f": lambda x: x, "maximize": [True, False]}, "maximize"),
        ({"constraints": {"type": "ineq"}}, "constraint"),
        ({"constraints": [sphere, lambda x: x[0] <= 1]}, "True or False"),
        ({"constraints": np.sum, "vectorized": True}, "constraint"),
        ({"crossover": "pmx"}, "permutation"),
        ({"mutation": ga.Uniform()}, "mutation"),
        ({"selection": lambda scores, n, rng: np.full(n, 20)}, "selection"),
        ({"crossover": lambda parents, rng: parents[1:]}, "crossover"),
        ({"mutation": lambda children, rng: None}, "mutation"),
        ({"mutation": lambda children, rng: children * np.nan}, "mutation"),
        ({"space": ga.Permutation(3), "mutation": lambda tours, rng: tours * 0}, "mutation"),
    ],
)
def test_bad_input(options, word):
    with pytest.raises((ValueError, TypeError), match=word):
        search(**options)
