import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from plot_reading import axis_names, dots, legend, texts
from sklearn.cluster import AgglomerativeClustering
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import briskfit
from briskfit import DBSCAN, KMeans, plot


def test_kmeans_has_a_colour_and_a_numbered_centre_for_each_cluster(blobs):
    X, _ = blobs
    model = KMeans(3, random_state=0).fit(X)
    ax = plot.clusters(model, X)
    rows, centers = dots(ax)
    assert_array_equal(rows, X)
    assert_array_equal(centers, model.cluster_centers_)
    colors = list(map(tuple, ax.collections[0].get_facecolors()))
    assert len(set(colors)) == len(set(zip(colors, model.labels_, strict=True))) == 3
    assert texts(ax) == ["0", "1", "2"]


def test_dbscan_separates_core_border_and_noise(blobs):
    X, _ = blobs
    model = DBSCAN(0.7).fit(X)
    ax = plot.clusters(model, X)
    assert legend(ax) == ["Core", "Border", "Noise"]
    for drawn, kind in zip(dots(ax), ["core", "border", "noise"], strict=True):
        assert_array_equal(drawn, X[model.point_kind_ == kind])


def test_dbscan_does_not_give_training_labels_to_other_rows(blobs):
    X, _ = blobs
    model, other = DBSCAN(0.7).fit(X), X[::-1]
    ax = plot.clusters(model, other)
    assert legend(ax) == ["Noise"]
    assert_array_equal(dots(ax)[-1], other[model.predict(other) < 0])


def test_all_noise(blobs):
    X, _ = blobs
    ax = plot.clusters(DBSCAN(1e-6).fit(X), X)
    assert legend(ax) == ["Noise"]
    assert_array_equal(dots(ax)[-1], X)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_wide_rows_and_their_centres_share_one_projection(blobs, container):
    X = container(blobs[0] @ np.random.default_rng(0).normal(size=(2, 6)))
    model = KMeans(3, random_state=0).fit(X)
    ax = plot.clusters(model, X)
    rows, centers = dots(ax)
    assert_allclose(centers, [rows[model.labels_ == k].mean(axis=0) for k in range(3)], atol=1e-8)
    assert ax.get_xlabel().startswith("Principal component 1")


def test_pipeline_is_drawn_in_the_units_of_the_table(blobs):
    X = pd.DataFrame(blobs[0] * [1000, 1], columns=["km", "age"])
    model = make_pipeline(StandardScaler(), KMeans(3, random_state=0)).fit(X)
    ax = plot.clusters(model, X)
    assert_array_equal(dots(ax)[0], X)
    assert_allclose(dots(ax)[1], model[0].inverse_transform(model[1].cluster_centers_))
    assert axis_names(ax) == ("km", "age")


def test_pipeline_from_text():
    notes = ["red wine", "white wine", "wine", "fast car", "old car", "car"]
    model = make_pipeline(CountVectorizer(), KMeans(2, metric="cosine", random_state=0)).fit(notes)
    rows, centers = dots(plot.clusters(model, notes))
    assert rows.shape == (6, 2)
    assert_allclose(
        centers, [rows[model[-1].labels_ == k].mean(axis=0) for k in range(2)], atol=1e-9
    )


def test_one_column_is_drawn_against_the_cluster(blobs):
    X = blobs[0][:, :1]
    model = KMeans(2, random_state=0).fit(X)
    assert_array_equal(dots(plot.clusters(model, X))[0], np.column_stack([X, model.labels_]))


def test_a_sample_is_fixed_announced_and_keeps_a_tiny_cluster():
    X = np.random.default_rng(0).normal(size=(200_000, 2))
    X[777] = 1000
    model = KMeans(2, init=X[776:778], n_init=1).fit(X)
    first, second = plot.clusters(model, X), plot.clusters(model, X)
    rows = dots(first)[0]
    assert_array_equal(rows, dots(second)[0])
    assert len(rows) <= 20_001
    assert rows.max() == 1000
    assert f"Showing {len(rows):,} of 200,000 rows" in texts(first)


def test_models_fitted_on_dask(blobs):
    on_dask, (X, _) = pytest.importorskip("briskfit.dask", exc_type=ImportError), blobs
    array = pytest.importorskip("dask.array").from_array(X, (60, 2))
    dbscan = on_dask.DBSCAN(0.7).fit(array)
    is_noise = dbscan.labels_.compute() < 0
    clustered, noise = dots(plot.clusters(dbscan, X))
    assert_array_equal(clustered, X[~is_noise])
    assert_array_equal(noise, X[is_noise])
    kmeans = on_dask.KMeans(2, random_state=0).fit(array)
    assert legend(plot.boundary(kmeans, X)) == ["Cluster 0", "Cluster 1"]


def test_rows_that_cannot_be_drawn(blobs):
    X, _ = blobs
    distances = 1 - np.eye(6)
    with pytest.raises(ValueError, match="no positions"):
        plot.clusters(DBSCAN(metric="precomputed").fit(distances), distances)
    with pytest.raises(ValueError, match="cannot label new rows"):
        plot.clusters(AgglomerativeClustering().fit(X), X[:5])
    with pytest.raises(ValueError, match="no direction"):
        plot.clusters(DBSCAN().fit(np.ones((6, 3))), np.ones((6, 3)))


def test_choose_k_draws_the_table_in_order_and_marks_the_choice(blobs):
    choice = briskfit.choose_k(blobs[0], [4, 1, 3, 2], random_state=0)
    table = np.sort(choice.table, order="k")
    ax = plot.choose_k(choice)
    assert_array_equal(ax.lines[0].get_ydata(), table["silhouette"])
    assert_array_equal(ax.figure.axes[1].lines[0].get_ydata(), table["inertia"])
    assert legend(ax)[-1] == "Chosen: k = 3"
    assert "lower is better" in plot.choose_k(choice, criterion="davies_bouldin").get_ylabel()
    with pytest.raises(ValueError, match="criterion must be"):
        plot.choose_k(choice, criterion="elbow")


def test_choose_k_draws_the_score_that_made_the_choice(blobs):
    choice = briskfit.choose_k(blobs[0], [2, 3], random_state=0)
    choice.table["silhouette"] = 0.9, 0.1
    assert plot.choose_k(choice).get_ylabel().startswith("Calinski")


def test_k_distances_counts_the_core_rows_of_dbscan(blobs):
    X, _ = blobs
    ax = plot.k_distances(X, min_samples=4, eps=0.8, metric="manhattan")
    assert_array_equal(ax.lines[0].get_ydata(), briskfit.k_distances(X, 4, metric="manhattan"))
    core = len(DBSCAN(0.8, min_samples=4, metric="manhattan").fit(X).core_sample_indices_)
    assert legend(ax) == [f"eps = 0.8: {core} of 120 rows are core"]


def test_a_long_curve_is_thinned_but_keeps_its_ends():
    X = np.random.default_rng(0).normal(size=(10_000, 2))
    drawn = plot.k_distances(X).lines[0].get_ydata()
    assert len(drawn) < len(X)
    assert_array_equal(drawn[[0, -1]], briskfit.k_distances(X)[[0, -1]])
