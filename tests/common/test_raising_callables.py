"""An error in a user's function reaches the user as it is, and spoils nothing."""

import numpy as np
import pytest

import briskfit
from briskfit import ga
from estimators import answers, assert_same, sample

X, Y = sample(30)
SEARCH = {"cv": 2, "population_size": 4, "max_generations": 1, "error_score": "raise"}


class Refusal(Exception):
    pass


class Breakable:
    """A function that raises while `broken` is set. Clones of an estimator share it."""

    def __init__(self, function):
        self.function, self.broken = function, False

    def __call__(self, *args, **kwargs):
        if self.broken:
            raise Refusal
        return self.function(*args, **kwargs)

    def __deepcopy__(self, memo):
        return self


def gap(a, b):
    return np.abs(a - b).sum()


def accuracy(model, X, y):
    return model.score(X, y)


MODELS = {
    "init": (lambda f: briskfit.KMeans(3, init=f, n_init=1), lambda X, k, random_state: X[:k]),
    "kernel": (lambda f: briskfit.SVC(kernel=f), lambda A, B: A @ B.T),
    "DBSCAN metric": (lambda f: briskfit.DBSCAN(4, metric=f), gap),
    "k-NN metric": (lambda f: briskfit.KNeighborsClassifier(metric=f), gap),
    "weights": (lambda f: briskfit.KNeighborsRegressor(weights=f), lambda d: 1 / (1 + d)),
    "search": (
        lambda f: briskfit.GASearchCV(briskfit.SVC(), {"C": (1, 2)}, scoring=f, **SEARCH),
        accuracy,
    ),
    "selector": (
        lambda f: briskfit.GAFeatureSelector(briskfit.SVC(), scoring=f, **SEARCH),
        accuracy,
    ),
}


@pytest.mark.parametrize(("build", "function"), MODELS.values(), ids=MODELS)
def test_a_model_outlives_an_error_in_its_function(build, function):
    function = Breakable(function)
    model = build(function).fit(X, Y)
    before = answers(model, X)
    function.broken = True
    with pytest.raises(Refusal):
        # The neighbour models call their functions only to answer queries.
        answers(model, X) if hasattr(model, "kneighbors") else model.fit(X[:20, :2], Y[:20])
    function.broken = False
    assert_same(answers(model, X), before)


def test_a_search_resumes_after_an_error_in_its_callback(tmp_path):
    def search(**options):
        box = [(-5, 5)] * 3
        return ga.minimize(np.linalg.norm, box, max_generations=6, random_state=0, **options)

    def callback(so_far):
        if so_far.nit == 3:
            raise Refusal

    with pytest.raises(Refusal) as caught:
        search(callback=callback, checkpoint=tmp_path / "run")
    assert caught.value.ga_result.nit == 3
    np.testing.assert_equal(dict(search(checkpoint=tmp_path / "run")), dict(search()))
