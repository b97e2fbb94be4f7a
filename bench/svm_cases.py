"""Support vector machines."""

import numpy as np

from briskfit.bench import _jobs as jobs
from briskfit.bench._demo import split
from briskfit.bench._race import Case, Job, Unsupported
from inputs import friedman, noisy, real, text

LIBRARIES = {"sklearn": "sklearn.svm", "intelex": "sklearnex.svm"}


def fit_if_offered(library, model, **inputs):
    if not hasattr(library, model):
        raise Unsupported(f"no {model}")
    return jobs.fit_and_predict(library, model, **inputs)


def outputs(result, X_test, **_):
    model = result[0]
    return getattr(model, "decision_function", model.predict)(X_test[:200])


def close_outputs(ours, theirs):
    return np.abs(ours - theirs).max() <= 0.02 * max(1, theirs.std())


def predict_with(library, model, X, y, X_test, y_test, **params):
    fitted = getattr(library, model)(**params).fit(X, y)
    return lambda: (fitted, fitted.predict(X_test))


SVC = jobs.SVC.against(jobs.by_library(jobs.fit_and_predict, **LIBRARIES))
# For the largest cases, which would take scikit-learn many minutes.
LARGE_SVC = Job(**{**vars(SVC), "oracle": "intelex"})
FAMILY = Job(
    "other SVMs",
    jobs.by_library(fit_if_offered, **LIBRARIES),
    "sklearn",
    outputs,
    close_outputs,
    lambda values: f"mean {values.mean():.4g}",
)
PREDICT = Job(
    **{
        **vars(FAMILY),
        "name": "SVM predict",
        "contenders": jobs.by_library(predict_with, sklearn="sklearn.svm"),
    }
)


def svc(X, y, **params):
    return split(X, y, model="SVC", **params)


def one_row(inputs):
    return {**inputs, "X_test": inputs["X_test"][:1]}


CASES = [
    Case(SVC, "spam C=10", lambda: svc(*real("spam", True), C=10), twin=True),
    Case(SVC, "letter C=10", lambda: svc(*real("letter", True), C=10)),
    Case(SVC, "shuttle C=10", lambda: svc(*real("shuttle", True), C=10)),
    Case(SVC, "fashion C=10", lambda: svc(*real("fashion_test", True), C=10)),
    Case(LARGE_SVC, "noisy 30kx50", lambda: svc(*noisy(30_000)), without=("sklearn",)),
    Case(SVC, "spam linear", lambda: svc(*real("spam", True), kernel="linear")),
    Case(SVC, "sonar C=10", lambda: svc(*real("sonar", True), C=10), twin=True),
    Case(SVC, "noisy 5kx10 C=1000", lambda: svc(*noisy(5000, 10), C=1000)),
    Case(SVC, "noisy 10kx20 C=0.01", lambda: svc(*noisy(10_000, 20), C=0.01)),
    Case(SVC, "noisy 8kx30 poly, 5 classes", lambda: svc(*noisy(8000, 30, 5), kernel="poly")),
    Case(LARGE_SVC, "noisy 100kx8", lambda: svc(*noisy(100_000, 8)), without=("sklearn",)),
    Case(SVC, "noisy 500x20k", lambda: svc(*noisy(500, 20_000))),
    Case(SVC, "noisy 2kx2k linear", lambda: svc(*noisy(2000, 2000), kernel="linear")),
    Case(SVC, "text 3k linear", lambda: svc(*text(3000, topics=4), kernel="linear")),
    Case(SVC, "text 3k", lambda: svc(*text(3000, topics=4))),
    Case(FAMILY, "SVR friedman 10k", lambda: split(*friedman(10_000), model="SVR")),
    Case(FAMILY, "NuSVR friedman 5k", lambda: split(*friedman(5000), model="NuSVR")),
    Case(FAMILY, "NuSVC spam", lambda: split(*real("spam", True), model="NuSVC", nu=0.3)),
    Case(
        FAMILY,
        "one-class letter",
        lambda: split(*real("letter", True), model="OneClassSVM", nu=0.1),
    ),
    Case(PREDICT, "spam", lambda: svc(*real("spam", True), C=10)),
    Case(PREDICT, "noisy 8kx30, 5 classes", lambda: svc(*noisy(8000, 30, 5))),
    Case(PREDICT, "spam, one row", lambda: one_row(svc(*real("spam", True), C=10))),
]
