import importlib
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from plot_reading import axis_names, legend
from sklearn.exceptions import NotFittedError

import briskfit
from briskfit import SVC, DecisionTreeClassifier, KMeans, LinearRegression, ga, plot

# Drawing this raises an error if matplotlib parses it as mathematics.
NOT_MATH = r"$\cost^^$"


def test_every_function_draws_on_the_axes_it_is_given(blobs):
    X, y = blobs
    front = ga.pareto(lambda x: (x[0], -x[0]), [(0, 1)], max_generations=1, random_state=0)
    calls = {
        "boundary": (SVC().fit(X, y), X),
        "choose_k": (briskfit.choose_k(X, [2, 3]),),
        "clusters": (KMeans(3).fit(X), X),
        "history": (KMeans(3).fit(X),),
        "k_distances": (X,),
        "pareto": (front,),
        "predicted_vs_actual": (LinearRegression().fit(X, y), X, y),
        "tree": (DecisionTreeClassifier().fit(X, y),),
    }
    figure, axes = plt.subplots(2, 4)
    for name, ax in zip(plot.__all__, axes.flat, strict=True):
        assert getattr(plot, name)(*calls[name], ax=ax) is ax
        assert ax.has_data()
    figure.canvas.draw()
    assert plt.get_fignums() == [figure.number]
    with pytest.raises(TypeError, match="pass one cell"):
        plot.k_distances(X, ax=axes)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_names_and_labels_stay_as_written(blobs, library):
    tables = pytest.importorskip(library)
    X = tables.DataFrame({NOT_MATH: blobs[0][:, 0], "_b": blobs[0][:, 1]})
    labels = np.array([NOT_MATH, "_hidden", "plain"])[blobs[1]]
    y = tables.DataFrame({NOT_MATH: labels})[NOT_MATH]
    figure, axes = plt.subplots(1, 4)
    plot.clusters(KMeans(3).fit(X), X, ax=axes[0])
    plot.boundary(DecisionTreeClassifier().fit(X, y), X, y, ax=axes[1])
    plot.tree(DecisionTreeClassifier().fit(X, y), ax=axes[2])
    plot.predicted_vs_actual(LinearRegression().fit(X, X[NOT_MATH]), X, X[NOT_MATH], ax=axes[3])
    figure.canvas.draw()
    assert axis_names(axes[0]) == axis_names(axes[1]) == (NOT_MATH, "_b")
    assert legend(axes[1]) == [NOT_MATH, "_hidden", "plain"]
    assert axes[1].get_legend().get_title().get_text() == NOT_MATH
    assert axes[3].get_ylabel() == f"Actual {NOT_MATH}"


@pytest.mark.parametrize(
    ("draw", "right", "wrong"),
    [
        (lambda model, X, y: plot.clusters(model, X), KMeans, SVC),
        (plot.boundary, SVC, LinearRegression),
        (plot.predicted_vs_actual, LinearRegression, SVC),
        (lambda model, X, y: plot.tree(model), DecisionTreeClassifier, SVC),
        (lambda model, X, y: plot.history(model), KMeans, SVC),
    ],
)
def test_unfitted_and_unsuitable_models_leave_no_figure(blobs, draw, right, wrong):
    with pytest.raises(NotFittedError):
        draw(right(), *blobs)
    with pytest.raises(TypeError, match=wrong.__name__):
        draw(wrong().fit(*blobs), *blobs)
    with pytest.raises(TypeError, match="ndarray"):
        draw(blobs[0], *blobs)
    assert not plt.get_fignums()


def test_without_matplotlib_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "briskfit.plot")
    with pytest.raises(ImportError, match=r"briskfit\[plot\]"):
        importlib.import_module("briskfit.plot")
