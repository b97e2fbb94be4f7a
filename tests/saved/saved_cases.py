"""The saved models and the checkpoint. Run this file to write them for a new format version.

    PYTHONPATH=tests python tests/saved/saved_cases.py

A version's files stand for those that users hold, so they are never written again.
"""

import pickle
from pathlib import Path

import numpy as np

import briskfit
from briskfit import ga, nn
from briskfit._saving import FORMAT_VERSION
from estimators import ESTIMATORS, answers, make, sample

SPACE = {
    "real": (-1, 1),
    "whole": ga.Integer(-3, 9),
    "flags": ga.Binary(5),
    "tour": ga.Permutation(4),
}


def folder(version):
    return Path(__file__).parent / f"v{version}"


def fitted_models(X, y):
    yield from (make(cls).fit(X, y) for cls in ESTIMATORS)
    yield briskfit.KDTree(X)
    budget = {"cv": 2, "population_size": 4, "max_generations": 1, "random_state": 0}
    yield briskfit.GASearchCV(briskfit.SVC(), {"C": (0.1, 10)}, **budget).fit(X, y)
    yield briskfit.GAFeatureSelector(briskfit.SVC(), **budget).fit(X, y)
    layers = [nn.Input(shape=(X.shape[1],)), nn.Dense(4, "tanh"), nn.Dense(3, "softmax")]
    network = nn.Sequential(layers, random_state=0)
    network.compile(optimizer="adam", loss="sparse_categorical_crossentropy")
    network.fit(X, y, epochs=3)
    yield network


def responses(model, queries):
    found = {"query": model.query(queries, 3)} if hasattr(model, "query") else {}
    return {name: np.asarray(value) for name, value in (found | answers(model, queries)).items()}


def cost(p):
    misplaced = np.sum(p["tour"] != np.arange(4))
    return p["real"] ** 2 + abs(p["whole"] - 4) + p["flags"].sum() + misplaced


def search(checkpoint, generations, f=cost):
    options = {"population_size": 10, "max_generations": generations, "random_state": 0}
    result = ga.minimize(f, SPACE, checkpoint=checkpoint, **options)
    return {"fun": result.fun, "nfev": result.nfev, **result.x}


def write(target):
    target.mkdir()
    X, y = sample(45)
    queries = X[:12] + np.random.default_rng(1).normal(0, 0.7, (12, X.shape[1]))
    np.save(target / "queries.npy", queries)
    for model in fitted_models(X, y):
        name = type(model).__name__
        (target / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=5))
        np.savez(target / f"{name}.npz", **responses(model, queries))
    search(target / "search.checkpoint", 3)
    np.savez(target / "search.npz", **search(None, 8))


if __name__ == "__main__":
    write(folder(FORMAT_VERSION))
