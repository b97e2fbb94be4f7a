"""Genetic algorithms: population 200 for 500 generations, on vectorised NumPy objectives.

Every peer runs its own genetic algorithm, with the operators that its documentation suggests for
that kind of gene, and with elitist survival where it has a choice.
"""

import numpy as np
from scipy.stats import loguniform
from sklearn.model_selection import RandomizedSearchCV
from sklearn.svm import SVC

import briskfit
from briskfit import ga
from briskfit.bench import _jobs as jobs
from briskfit.bench._race import Case, Job, Unsupported
from inputs import real


def with_genoxide(f, space, population, generations, seed=0):
    import genoxide as gx

    if isinstance(space, ga.Binary):
        genes = gx.Binary(space.n), gx.UniformCrossover(), gx.BitFlip(rate=1 / space.n)
    elif isinstance(space, ga.Permutation):
        genes = gx.Permutation(space.n), gx.OrderCrossover(), gx.InversionMutation()
    else:
        mutation = gx.PolynomialMutation(rate=1 / len(space))
        genes = gx.Real(space), gx.SimulatedBinaryCrossover(), mutation

    def call():
        search = gx.Ga(
            genes[0],
            population_size=population,
            select=gx.Tournament(2),
            crossover=genes[1],
            mutation=genes[2],
            scheme=gx.MuPlusLambda(population),
            objective="minimize",
            seed=seed,
        )
        return search.run(f, generations=generations, batch=True).best_fitness

    return call


def with_pymoo(f, space, population, generations, seed=0):
    from pymoo.algorithms.soo.nonconvex.ga import GA
    from pymoo.core.problem import Problem
    from pymoo.operators.crossover.ox import OrderCrossover
    from pymoo.operators.crossover.ux import UniformCrossover
    from pymoo.operators.mutation.bitflip import BitflipMutation
    from pymoo.operators.mutation.inversion import InversionMutation
    from pymoo.operators.sampling.rnd import BinaryRandomSampling, PermutationRandomSampling
    from pymoo.optimize import minimize

    class Objective(Problem):
        def _evaluate(self, x, out, *args, **kwargs):
            out["F"] = f(x)

    if isinstance(space, ga.Binary):
        kinds = BinaryRandomSampling, UniformCrossover, BitflipMutation
    elif isinstance(space, ga.Permutation):
        kinds = PermutationRandomSampling, OrderCrossover, InversionMutation
    else:
        kinds = ()
    low, high = np.tile([[0], [1]], space.n) if kinds else np.transpose(space)
    roles = ("sampling", "crossover", "mutation")

    def call():
        operators = {role: kind() for role, kind in zip(roles, kinds, strict=False)}
        problem = Objective(n_var=len(low), xl=low, xu=high)
        stop = ("n_gen", generations + 1)
        return minimize(problem, GA(population, **operators), stop, seed=seed).F.item()

    return call


def with_pygmo(f, space, population, generations, seed=0):
    import pygmo

    if not isinstance(space, list):
        raise Unsupported("real genes only")

    class Objective:
        def fitness(self, x):
            return f(x[None])

        def get_bounds(self):
            return tuple(np.transpose(space))

    def call():
        start = pygmo.population(Objective(), population, seed=seed)
        return pygmo.algorithm(pygmo.sga(generations, seed=seed)).evolve(start).champion_f.item()

    return call


def with_pygad(f, space, population, generations, seed=0):
    import pygad

    if not isinstance(space, list):
        raise Unsupported("real genes only")

    def call():
        search = pygad.GA(
            generations,
            population // 2,
            lambda _, points, __: -f(points),
            fitness_batch_size=population,
            sol_per_pop=population,
            num_genes=len(space),
            init_range_low=space[0][0],
            init_range_high=space[0][1],
            random_seed=seed,
            suppress_warnings=True,
        )
        search.run()
        return -search.best_solution()[1]

    return call


PEERS = {"genoxide": with_genoxide, "pymoo": with_pymoo, "pygmo": with_pygmo, "pygad": with_pygad}
GA = Job(
    **{**vars(jobs.GA), "contenders": jobs.by_library(jobs.evolve) | PEERS, "oracle": "genoxide"}
)


def sphere(x):
    return np.square(x).sum(axis=1)


def rastrigin(x):
    return (x * x - 10 * np.cos(2 * np.pi * x) + 10).sum(axis=1)


def ellipsoid(x):
    return np.square(x) @ np.logspace(0, 4, x.shape[1])


def rosenbrock(x):
    x = x + 1
    return (100 * np.square(x[:, 1:] - np.square(x[:, :-1])) + np.square(x[:, :-1] - 1)).sum(axis=1)


def ackley(x):
    x = 6 * x
    spread, ripple = np.sqrt(np.square(x).mean(axis=1)), np.cos(2 * np.pi * x).mean(axis=1)
    return 20 + np.e - 20 * np.exp(-0.2 * spread) - np.exp(ripple)


def moved(f, genes, rotated=False):
    """f with its optimum away from the centre and, if rotated, with no gene separable."""
    rng = np.random.default_rng(1)
    shift = rng.uniform(-3, 3, genes)
    turn = np.linalg.qr(rng.normal(size=(genes, genes)))[0]
    return (lambda x: f((x - shift) @ turn if rotated else x - shift)), [(-5.12, 5.12)] * genes


def knapsack(items):
    rng = np.random.default_rng(1)
    weights = rng.integers(1, 100, items).astype(float)
    values, capacity = weights + rng.integers(0, 50, items), weights.sum() / 3
    return (lambda x: 60 * np.maximum(x @ weights - capacity, 0) - x @ values), ga.Binary(items)


def salesman(cities):
    places = np.random.default_rng(1).random((cities, 2))
    legs = np.linalg.norm(places[:, None] - places, axis=2).ravel()
    return (lambda x: legs[x * cities + np.roll(x, 1, axis=1)].sum(axis=1)), ga.Permutation(cities)


PROBLEMS = {
    "Rastrigin 30": (rastrigin, [(-5.12, 5.12)] * 30),
    "sphere 200": (sphere, [(-5.0, 7.0)] * 200),
    "sphere 5": (sphere, [(-5.0, 7.0)] * 5),
    "shifted Rastrigin 30": moved(rastrigin, 30),
    "shifted Ackley 30": moved(ackley, 30),
    "shifted Rosenbrock 20": moved(rosenbrock, 20),
    "rotated Rastrigin 20": moved(rastrigin, 20, rotated=True),
    "rotated Ackley 20": moved(ackley, 20, rotated=True),
    "rotated ellipsoid 20": moved(ellipsoid, 20, rotated=True),
    "OneMax 1000": (lambda x: -np.count_nonzero(x, axis=1), ga.Binary(1000)),
    "knapsack 300": knapsack(300),
    "salesman 100": salesman(100),
}


def inputs_of(name):
    f, space = PROBLEMS[name]
    return {"f": f, "space": space, "population": 200, "generations": 500}


TIMED = ("Rastrigin 30", "sphere 200", "sphere 5", "OneMax 1000", "knapsack 300", "salesman 100")
CASES = [
    Case(
        GA,
        name,
        lambda name=name: inputs_of(name),
        twin=name == "sphere 5",
        without=() if name == "Rastrigin 30" else ("pymoo", "pygad"),
    )
    for name in TIMED
]


def tune(search):
    return lambda X, y: lambda: search().fit(X, y)


def genetic_search():
    space = {"C": ga.Real(1e-2, 1e3, log=True), "gamma": ga.Real(1e-4, 1, log=True)}
    options = {"cv": 3, "max_evaluations": 300, "n_jobs": -1, "random_state": 0}
    return briskfit.GASearchCV(briskfit.SVC(), space, **options)


def random_search():
    space = {"C": loguniform(1e-2, 1e3), "gamma": loguniform(1e-4, 1)}
    return RandomizedSearchCV(SVC(), space, cv=3, n_iter=300, n_jobs=-1, random_state=0)


def thousand_rows(name):
    X, y = real(name, scaled=True)
    rows = np.random.default_rng(0).permutation(len(X))[:1000]
    return {"X": X[rows], "y": y[rows]}


TUNING = Job(
    "tuning",
    {"briskfit": tune(genetic_search), "sklearn": tune(random_search)},
    "sklearn",
    lambda search, **_: (search.best_score_, len(search.cv_results_["params"])),
    lambda ours, theirs: ours[0] >= theirs[0] - 0.005 and ours[1] == theirs[1],
    lambda answer: f"score {answer[0]:.4f} from {answer[1]} candidates",
)
CASES.append(Case(TUNING, "SVC on 1k rows of spam", lambda: thousand_rows("spam")))
