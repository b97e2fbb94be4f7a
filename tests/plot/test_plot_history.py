import numpy as np
import pytest
from numpy.testing import assert_array_equal
from plot_reading import axis_names, dots, legend
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import briskfit
from briskfit import ga, nn, plot

BUDGET = {"population_size": 8, "max_generations": 3, "random_state": 0}


def curves(ax):
    return [line.get_ydata() for line in ax.lines]


def front_of(count):
    return ga.pareto(
        lambda x: [(x[0] - k) ** 2 + x[1] for k in range(count)], [(0, 3)] * 2, **BUDGET
    )


def test_kmeans_in_a_pipeline_keeps_its_last_step_on_the_scale(blobs):
    model = make_pipeline(StandardScaler(), briskfit.KMeans(3, tol=0, random_state=0)).fit(blobs[0])
    record = model[-1].history_
    ax = plot.history(model)
    assert_array_equal(curves(ax), [record["rows_moved"]])
    assert ax.get_ylim()[0] <= record["rows_moved"][-1] == 0
    assert_array_equal(curves(plot.history(model, metric="center_shift")), [record["center_shift"]])
    with pytest.raises(ValueError, match="rows_moved"):
        plot.history(model, metric="loss")


def test_minimize():
    result = ga.minimize(lambda x: x[0] ** 2 - 1, [(-3, 3)], **BUDGET)
    ax = plot.history(result)
    assert_array_equal(curves(ax), [result.history["best"], result.history["median"]])
    assert ax.get_yscale() == "linear"
    with pytest.raises(ValueError, match=r"Use plot\.history"):
        plot.pareto(result)


@pytest.mark.parametrize("kind", ["search", "several metrics", "selector"])
def test_searches_end_at_their_best_score(blobs, kind):
    model, space = briskfit.KNeighborsClassifier(), {"n_neighbors": ga.Integer(1, 60)}
    if kind == "selector":
        search = briskfit.GAFeatureSelector(model, cv=2, **BUDGET)
    else:
        scoring = (
            {} if kind == "search" else {"scoring": ["accuracy", "f1_macro"], "refit": "f1_macro"}
        )
        search = briskfit.GASearchCV(model, space, cv=2, **scoring, **BUDGET)
    best, _, baseline = curves(plot.history(search.fit(*blobs)))
    assert best[-1] == pytest.approx(search.best_score_)
    assert np.all(np.diff(best) >= 0)
    assert baseline[0] == search.baseline_score_


def test_mlp(blobs):
    model = briskfit.MLPClassifier(4, early_stopping=True, tol=1, random_state=0).fit(*blobs)
    assert_array_equal(curves(plot.history(model)), [model.loss_curve_])
    ax = plot.history(model, metric="validation_score")
    assert_array_equal(curves(ax), [model.validation_scores_])


def test_sequential_and_its_history(blobs):
    network = nn.Sequential([nn.Dense(1, input_dim=2)], random_state=0)
    network.compile(optimizer="adam", loss="mse", metrics=["mae"])
    with pytest.raises(NotFittedError, match="Call fit"):
        plot.history(network)
    fit = network.fit(*blobs, epochs=3, validation_data=blobs)
    ax = plot.history(fit)
    assert_array_equal(curves(ax), [fit.history["loss"], fit.history["val_loss"]])
    assert legend(ax) == ["Training", "Validation"]
    assert axis_names(plot.history(network, metric="mae")) == ("Epoch", "MAE")


@pytest.mark.parametrize(
    ("loss", "scale"), [([5, 1], "linear"), ([5, 0.01], "log"), ([5, 0.01, 0], "symlog")]
)
def test_scale_follows_the_range(loss, scale):
    assert plot.history(nn.History({"loss": loss}, list(range(len(loss))))).get_yscale() == scale


@pytest.mark.parametrize("name", ["accuracy", "acc"])
def test_a_score_keeps_a_linear_scale(name):
    assert plot.history(nn.History({name: [0.001, 0.9]}, [0, 1])).get_yscale() == "linear"


def test_two_objectives():
    result = front_of(2)
    ax = plot.pareto(result, names=["cost", "weight"])
    assert_array_equal(dots(ax)[0], result.fun)
    assert set(map(tuple, np.vstack(dots(ax)))) == set(map(tuple, result.population_values))
    assert axis_names(ax) == ("cost", "weight")
    with pytest.raises(ValueError, match="2 names"):
        plot.pareto(result, names=["cost"])
    with pytest.raises(ValueError, match=r"Use plot\.pareto"):
        plot.history(result)


def test_a_third_objective_is_the_colour():
    result = front_of(3)
    assert_array_equal(plot.pareto(result).collections[0].get_array(), result.fun[:, 2])


def test_more_objectives_are_parallel_lines():
    result = front_of(4)
    scaled = (result.fun - result.fun.min(axis=0)) / np.ptp(result.fun, axis=0)
    assert_array_equal(curves(plot.pareto(result)), scaled)
