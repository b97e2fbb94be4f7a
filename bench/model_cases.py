"""Trees, forests, linear regression and dense networks."""

import numpy as np
from sklearn.metrics import r2_score

from briskfit.bench import _jobs as jobs
from briskfit.bench._demo import split
from briskfit.bench._race import Case, Job
from inputs import friedman, noise, noisy, real, text


def held_out_score(result, y_test, **_):
    is_class = hasattr(result[0], "classes_")
    return np.mean(result[1] == y_test) if is_class else r2_score(y_test, result[1])


def job(name, slack, **peers):
    """Random choices differ between libraries, so the check is a test score no worse by `slack`."""
    contenders = jobs.by_library(jobs.fit_and_predict, **peers)
    return Job(
        name,
        contenders,
        "sklearn",
        held_out_score,
        lambda ours, theirs: ours >= theirs - slack,
        "test score {:.4f}".format,
    )


TREE = job("tree", 0.03, sklearn="sklearn.tree")
FOREST = job("forest", 0.015, sklearn="sklearn.ensemble", intelex="sklearnex.ensemble")
LINEAR = job("linear", 1e-6, sklearn="sklearn.linear_model", intelex="sklearnex.linear_model")
NETWORK = job("network", 0.05, sklearn="sklearn.neural_network")


def seeded(model, X, y, **params):
    return split(X, y, model=model, random_state=0, **params)


def line(rows, columns):
    X, rng = noise(rows, columns), np.random.default_rng(1)
    y = X @ rng.normal(size=columns) + rng.normal(size=len(X))
    return split(X, y, model="LinearRegression")


def network(model, X, y, layers, epochs, **params):
    """Every epoch runs, in both libraries."""
    options = {"hidden_layer_sizes": layers, "max_iter": epochs, "n_iter_no_change": epochs}
    return seeded(model, X, y, **options, **params)


CASES = [
    Case(TREE, "letter", lambda: seeded("DecisionTreeClassifier", *real("letter", True))),
    Case(TREE, "noisy 30kx50", lambda: seeded("DecisionTreeClassifier", *noisy(30_000))),
    Case(TREE, "friedman 100k", lambda: seeded("DecisionTreeRegressor", *friedman(100_000))),
    Case(TREE, "fashion", lambda: seeded("DecisionTreeClassifier", *real("fashion_test"))),
    Case(TREE, "text 5k", lambda: seeded("DecisionTreeClassifier", *text(5000, topics=4))),
    Case(FOREST, "letter", lambda: seeded("RandomForestClassifier", *real("letter", True))),
    Case(FOREST, "noisy 10kx50", lambda: seeded("RandomForestClassifier", *noisy(10_000))),
    Case(FOREST, "friedman 10k", lambda: seeded("RandomForestRegressor", *friedman(10_000))),
    Case(LINEAR, "1Mx20", lambda: line(10**6, 20)),
    Case(LINEAR, "20kx500", lambda: line(20_000, 500)),
    Case(LINEAR, "500x13", lambda: line(500, 13), twin=True),
    Case(
        NETWORK,
        "13-20-10-1, 500 rows, 1000 epochs",
        lambda: network("MLPRegressor", *friedman(500, 13), (20, 10), 1000, batch_size=32),
    ),
    Case(
        NETWORK,
        "letter 16-100-26",
        lambda: network("MLPClassifier", *real("letter", True), (100,), 30),
    ),
    Case(
        NETWORK,
        "fashion 784-128-10",
        lambda: network("MLPClassifier", *real("fashion_test", True), (128,), 10),
    ),
]
