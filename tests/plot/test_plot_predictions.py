import numpy as np
import pandas as pd
import pytest
from matplotlib.contour import ContourSet
from numpy.testing import assert_allclose, assert_array_equal
from plot_reading import axis_names, dots, legend, texts
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import briskfit
from briskfit import SVC, LinearRegression, nn, plot


def contours(ax, filled):
    return [c for c in ax.collections if isinstance(c, ContourSet) and c.filled == filled]


def test_each_region_holds_the_rows_of_its_class(blobs):
    X, y = blobs
    ax = plot.boundary(SVC().fit(X, y), X, y)
    inside = [region.get_paths()[0].contains_points(X) for region in contours(ax, filled=True)]
    assert_array_equal(inside, y == np.arange(3)[:, None])
    assert legend(ax) == ["0", "1", "2", "Support vector"]


def test_margins_and_support_vectors_are_in_the_units_of_the_table(blobs):
    X, y = pd.DataFrame(blobs[0] * [1e4, 1e-3], columns=["a", "b"]), blobs[1] == 0
    scale = make_column_transformer((StandardScaler(), ["b", "a"]))
    model = make_pipeline(scale, SVC(kernel="linear")).fit(X, y)
    ax = plot.boundary(model, X, y)
    assert_array_equal(dots(ax)[1], X.iloc[np.sort(model[-1].support_)])
    paths = [path for lines in contours(ax, filled=False) for path in lines.get_paths()]
    for path, level in zip(paths, [0, -1, 1], strict=True):
        values = model.decision_function(pd.DataFrame(path.vertices, columns=X.columns))
        assert_allclose(values, level, atol=1e-6)
    assert "Support vector" not in legend(plot.boundary(model, X[::-1]))


def test_a_search_shows_its_support_vectors_beside_new_rows(blobs):
    X, y = blobs
    search = GridSearchCV(SVC(), {"C": [1]}, cv=2).fit(X, y)
    assert_array_equal(
        dots(plot.boundary(search, X[:9]))[1], search.best_estimator_.support_vectors_
    )


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (briskfit.OneClassSVM(nu=0.1), ["Outlier", "Inlier", "Support vector"]),
        (briskfit.KMeans(2, random_state=0), ["Cluster 0", "Cluster 1"]),
        (briskfit.DBSCAN(2), ["Noise", "Cluster 0", "Cluster 1", "Cluster 2"]),
    ],
)
def test_boundary_without_labels(blobs, model, expected):
    assert legend(plot.boundary(model.fit(blobs[0]), blobs[0])) == expected


@pytest.mark.parametrize(("metric", "pole"), [("great_circle_km", 90), ("haversine", np.pi / 2)])
def test_the_picture_stops_at_the_poles(metric, pole):
    X = pole * np.array([[-0.99, 0], [0, 1], [0.99, 0]])
    model = briskfit.KNeighborsClassifier(1, metric=metric).fit(X, [0, 1, 2])
    assert plot.boundary(model, X).get_xlim() == (-pole, pole)


def test_boundary_says_that_it_skipped_rows_with_gaps(blobs):
    X, y = blobs
    X[0, 0] = np.nan
    ax = plot.boundary(briskfit.DecisionTreeClassifier().fit(X, y), X, y)
    assert_array_equal(dots(ax)[0], X[1:])
    assert texts(ax) == ["Showing 119 of 120 rows"]


def test_boundary_refuses_data_that_does_not_fit(blobs):
    X, y = blobs
    model = SVC().fit(X, y)
    with pytest.raises(ValueError, match="two features, but X has 4"):
        plot.boundary(model, np.hstack([X, X]))
    with pytest.raises(ValueError, match="each of the 120 rows"):
        plot.boundary(model, X, y[1:])
    with pytest.raises(ValueError, match="label 3, which the model never predicts"):
        plot.boundary(model, X, y + 1)


def test_predicted_vs_actual_samples_the_dots_but_scores_every_row():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 1))
    y = pd.Series(X[:, 0] + rng.normal(size=len(X)), name="price")
    model = LinearRegression().fit(X, y)
    ax = plot.predicted_vs_actual(model, X, y)
    assert set(map(tuple, dots(ax)[0])) < set(zip(model.predict(X), y, strict=True))
    rmse = np.sqrt(np.mean((model.predict(X) - y) ** 2))
    assert legend(ax)[0] == f"R² {model.score(X, y):.3f}, RMSE {rmse:.4g}"
    assert axis_names(ax) == ("Predicted price", "Actual price")
    assert texts(ax) == ["Showing 20,000 of 30,000 rows"]


def test_predicted_vs_actual_takes_one_output(blobs):
    X, y = blobs
    network = nn.Sequential([nn.Dense(1, input_dim=2)], random_state=0)
    ax = plot.predicted_vs_actual(network, X, y)
    assert_array_equal(dots(ax)[0], np.column_stack([network.predict(X), y]))
    with pytest.raises(ValueError, match="2 outputs"):
        plot.predicted_vs_actual(LinearRegression().fit(X, X), X, X)
