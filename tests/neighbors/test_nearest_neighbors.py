"""NearestNeighbors and the k-NN estimators against their twins and against scikit-learn."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import neighbors
from sklearn.metrics import DistanceMetric

from briskfit import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors, reference
from neighbor_cases import (
    METRICS,
    THREADS,
    as_lists,
    column,
    largest_gap,
    on,
    on_every_route,
    places,
    rows_and_queries,
    sparse_rows,
    telling_radius,
)

ROWS, QUERIES = np.split(np.random.default_rng(0).uniform(-1, 1, (110, 5)), [90])


def assert_same_graph(ours, theirs, **tolerance):
    assert (type(ours), ours.shape) == (type(theirs), theirs.shape)
    assert_array_equal(ours.indptr, theirs.indptr)
    assert_array_equal(ours.indices, theirs.indices)
    assert_allclose(ours.data, theirs.data, **tolerance)


def assert_matches_twin(X, queries, k, metric):
    k = min(k, X.shape[0])
    twin = reference.NearestNeighbors(**metric).fit(X)
    nearest = twin.kneighbors_graph(queries, k, "distance")
    radius = telling_radius(nearest.data, metric.get("p", 2))
    within = twin.radius_neighbors_graph(queries, radius, "distance")
    for n_jobs in THREADS:
        model = NearestNeighbors(n_jobs=n_jobs, **metric).fit(X)
        assert_same_graph(model.kneighbors_graph(queries, k, "distance"), nearest, rtol=1e-14)
        found = model.radius_neighbors_graph(queries, radius, "distance")
        assert_same_graph(found, within, rtol=1e-14)


@on_every_route
@given(rows_and_queries(), st.sampled_from([5, 1, 64, 65]), st.sampled_from(METRICS))
def test_matches_twin(isa, route, case, k, metric):
    with on(route):
        assert_matches_twin(*case, k, metric)


@given(
    st.integers(0, 999),
    st.sampled_from([120, 2000]),
    st.sampled_from([np.float64, np.float32]),
    st.sampled_from(METRICS),
)
def test_sparse_rows_match_twin(seed, columns, dtype, metric):
    X = sp.csr_array(sparse_rows(np.random.default_rng(seed), 90), dtype=dtype)
    X.resize(90, columns)
    assert_matches_twin(X[:70], X[60:], 5, metric)


@pytest.mark.parametrize("metric", METRICS, ids=str)
@pytest.mark.parametrize("columns", [31, 32, 65, 1001])
@pytest.mark.parametrize("dtypes", ["ff", "dd", "fd"])
def test_long_rows_whose_costs_differ_by_rounding_alone(isa, metric, columns, dtypes):
    rng = np.random.default_rng(0)
    X = rng.permuted(np.tile(rng.lognormal(size=columns), (40, 1)), axis=1).astype(dtypes[0])
    assert_matches_twin(X, np.full((3, columns), 0.1, dtypes[1]), 19, metric)


@pytest.mark.parametrize("n", [2047, 2048])
@pytest.mark.parametrize("spread", [1, 1e-4, 0], ids=["loose", "tight", "copies"])
def test_trials_of_the_routes_keep_the_answer(isa, n, spread):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4, 26))[rng.integers(4, size=n)] + spread * rng.normal(size=(n, 26))
    assert_matches_twin(X, X[:40], 5, {})


@on_every_route
@pytest.mark.parametrize("metric", METRICS[:3], ids=str)
@pytest.mark.parametrize("factor", [1e8, 1e16, 1e30, 1e100])
def test_queries_far_outside_the_rows(isa, route, metric, factor):
    X = np.random.default_rng(0).normal(size=(400, 9))
    with on(route):
        assert_matches_twin(X, np.vstack([X[:5] * factor, X[5:20]]), 3, metric)


def test_minkowski_near_ties_are_settled_as_in_the_twin(isa):
    rng = np.random.default_rng(0)
    assert_matches_twin(rng.normal(size=(300, 9)), 1e14 * rng.normal(size=(40, 9)), 70, {"p": 3})


def assert_matches_scikit_learn(X, queries, **options):
    peer = neighbors.NearestNeighbors(**options).fit(X)
    model = pickle.loads(pickle.dumps(NearestNeighbors(**options).fit(X)))
    for points in (queries, None):
        distances, indices = peer.kneighbors(points)
        assert_allclose(model.kneighbors(points)[0], distances, strict=True)
        found = model.kneighbors(points, return_distance=False)
        assert_array_equal(found, indices.astype(np.intp), strict=True)
        radius = np.median(distances) * (1 + 1e-6)
        expected = peer.radius_neighbors(points, radius, sort_results=True)
        found = model.radius_neighbors(points, radius, sort_results=True)
        assert (found[1].dtype, found[1].shape) == (object, expected[1].shape)
        assert as_lists(found[1]) == as_lists(expected[1])
        assert_allclose(np.concatenate(found[0]), np.concatenate(expected[0]))
        unsorted = model.radius_neighbors(points, radius, return_distance=False)
        assert as_lists(unsorted) == [sorted(row) for row in expected[1]]
        for mode in ("connectivity", "distance"):
            graphs = (each.kneighbors_graph(points, 3, mode) for each in (model, peer))
            assert_same_graph(*graphs)
            graph = peer.radius_neighbors_graph(points, radius, mode).sorted_indices()
            assert_same_graph(model.radius_neighbors_graph(points, radius, mode), graph)


@pytest.mark.parametrize(
    "options",
    [
        *METRICS,
        {"p": 1.5},
        {"p": np.inf},
        {"p": 3, "metric_params": {"w": np.arange(1.0, 6)}},
        {"metric": "correlation"},
        {"metric": "braycurtis"},
        {"metric": "seuclidean", "metric_params": {"V": np.arange(1.0, 6)}},
        {"metric": largest_gap},
        {"metric": DistanceMetric.get_metric("manhattan"), "algorithm": "ball_tree"},
    ],
)
def test_metrics_match_scikit_learn(options):
    assert_matches_scikit_learn(ROWS, QUERIES, **options)


def test_haversine_matches_scikit_learn():
    X = np.radians(places(np.random.default_rng(1), 110))
    X = X[X[:, 0] < np.pi / 2]
    assert_matches_scikit_learn(X[20:], X[:20], metric="haversine")


@pytest.mark.parametrize("sparse", [False, True])
def test_precomputed_matches_scikit_learn(sparse):
    if sparse:
        search = neighbors.NearestNeighbors(n_neighbors=30).fit(ROWS)
        D = [search.kneighbors_graph(X, mode="distance") for X in (ROWS, QUERIES)]
    else:
        D = [cdist(X, ROWS) for X in (ROWS, QUERIES)]
    assert_matches_scikit_learn(*D, metric="precomputed")


@pytest.mark.parametrize("metric", ["jaccard", "dice", "hamming"])
def test_boolean_rows_need_no_warning(metric):
    X = ROWS > -0.5
    distances, indices = NearestNeighbors(metric=metric).fit(X).kneighbors(X)
    D = cdist(X, X, metric)
    assert_allclose(distances, np.sort(D)[:, :5])
    assert_array_equal(indices, np.argsort(D, kind="stable")[:, :5])


@pytest.mark.parametrize("fitted", [np.array, sp.csr_array])
@pytest.mark.parametrize("asked", [np.array, sp.coo_matrix])
def test_dense_and_sparse_rows_mix(fitted, asked):
    X = sparse_rows(np.random.default_rng(0), 80)
    expected = NearestNeighbors().fit(X).kneighbors(X)
    assert_array_equal(NearestNeighbors().fit(fitted(X)).kneighbors(asked(X)), expected)


@on_every_route
def test_a_large_offset_costs_no_digits(route):
    X = 1e9 + np.pad(column([0, 1, 10, 11]), [(0, 0), (0, 19)])
    with on(route):
        distances, indices = NearestNeighbors(n_neighbors=2).fit(X).kneighbors(X)
    assert_array_equal(indices, [[0, 1], [1, 0], [2, 3], [3, 2]])
    assert_array_equal(distances, [[0, 1]] * 4)


def test_a_row_is_not_its_own_neighbour_among_copies():
    indices = NearestNeighbors(n_neighbors=2).fit(np.ones((5, 2))).kneighbors()[1]
    assert_array_equal(indices, [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1]])


def fading(distances):
    return np.exp(-distances)


@pytest.mark.parametrize("weights", ["uniform", "distance", fading])
@pytest.mark.parametrize("outputs", [(), (2,)])
@pytest.mark.parametrize("Model", [KNeighborsClassifier, reference.KNeighborsClassifier])
def test_classifier_matches_scikit_learn(Model, weights, outputs):
    y = np.random.default_rng(0).choice(["c", "a", "b"], (len(ROWS), *outputs))
    model = pickle.loads(pickle.dumps(Model(4, weights=weights).fit(ROWS, y)))
    peer = neighbors.KNeighborsClassifier(4, weights=weights).fit(ROWS, y)
    assert_array_equal(model.classes_, peer.classes_)
    for X in (QUERIES, ROWS, None):
        assert_array_equal(model.predict(X), peer.predict(X), strict=True)
        assert_allclose(model.predict_proba(X), peer.predict_proba(X), strict=True)


@pytest.mark.parametrize("weights", ["uniform", "distance", fading])
@pytest.mark.parametrize("outputs", [(), (1,), (3,)])
@pytest.mark.parametrize("Model", [KNeighborsRegressor, reference.KNeighborsRegressor])
def test_regressor_matches_scikit_learn(Model, weights, outputs):
    y = np.random.default_rng(0).normal(size=(len(ROWS), *outputs))
    model = pickle.loads(pickle.dumps(Model(weights=weights).fit(ROWS, y)))
    peer = neighbors.KNeighborsRegressor(weights=weights).fit(ROWS, y)
    for X in (QUERIES, ROWS, None):
        assert_allclose(model.predict(X), peer.predict(X), strict=True)


def test_exact_matches_share_the_vote():
    model = KNeighborsRegressor(3, weights="distance").fit(column([0, 0, 1]), [2, 4, 100])
    assert_array_equal(model.predict([[0]]), [3])


@pytest.mark.parametrize("Model", [KNeighborsClassifier, KNeighborsRegressor])
def test_one_row(Model):
    assert_array_equal(Model(1).fit([[1, 2]], [3]).predict([[9, 9]]), [3])
    with pytest.raises(ValueError, match="n_neighbors"):
        Model(2).fit([[1, 2]], [3]).predict([[1, 2]])


@pytest.mark.parametrize(
    ("call", "word"),
    [
        (lambda model: model.kneighbors(n_neighbors=len(ROWS)), "n_neighbors"),
        (lambda model: model.kneighbors(QUERIES, 0), "n_neighbors"),
        (lambda model: model.kneighbors(QUERIES[:, :2]), "features"),
        (lambda model: model.kneighbors_graph(mode="weight"), "mode"),
        (lambda model: model.radius_neighbors(radius=-1), "radius"),
        (lambda model: model.radius_neighbors(None, 1, False, True), "return_distance"),
    ],
)
def test_bad_queries(call, word):
    with pytest.raises(ValueError, match=word):
        call(NearestNeighbors().fit(ROWS))


def test_a_graph_with_too_few_distances_is_refused():
    graph = neighbors.kneighbors_graph(ROWS, 2, mode="distance")
    with pytest.raises(ValueError, match="only 2"):
        NearestNeighbors(metric="precomputed").fit(graph).kneighbors(graph)


def test_weights_that_are_all_zero_are_refused():
    model = KNeighborsClassifier(weights=np.zeros_like).fit(ROWS, np.arange(len(ROWS)) % 2)
    with pytest.raises(ValueError, match="zero weight"):
        model.predict(QUERIES)
