"""The compiled k-means against its NumPy twin, on every route."""

import itertools

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import briskfit
from briskfit import reference
from routes import forced

pytestmark = pytest.mark.filterwarnings("ignore:Number of distinct clusters")

METRICS = ["euclidean", "manhattan", "cosine"]
LAYOUTS = {"float64": np.asarray, "float32": np.float32, "csr": sp.csr_array}
# On both sides of the direct routes (4 and 16 rows), vectors, tiles, batches and blocks.
ROWS = [1, 4, 5, 16, 17, 31, 32, 33, 47, 48, 49, 63, 64, 65, 97, 127, 129, 257, 513]
COLUMNS = [1, 2, 3, 7, 8, 9, 15, 16, 17, 33]
CLUSTERS = [1, 2, 3, 7, 15, 16, 17, 33]

seeds = st.integers(0, 2**32 - 1)
threads = st.sampled_from([1, 2, 7])
routes = st.fixed_dictionaries(
    {
        "sketch_coding": st.sampled_from([None, "int16", "float"]),
        "center_groups": st.sampled_from([None, 1, 2, 5, 1000]),
        "neighbor_search": st.sampled_from([None, "tree"]),
    }
)

# Each turns normal draws into data that strains a low-precision filter in its own way.
STRAINS = {
    "ties": lambda X, rng: np.ceil(np.abs(X)),
    "near ties": lambda X, rng: np.ceil(np.abs(X)) + 1e-7 * X,
    "duplicates": lambda X, rng: X[rng.integers(len(X) // 8 + 1, size=len(X))],
    "offset": lambda X, rng: X + 1e6,
    "two far groups": lambda X, rng: X + rng.choice([-1e5, 1e5], (len(X), 1)),
    "outliers": lambda X, rng: X * np.where(rng.random((len(X), 1)) < 0.03, 1e12, 1),
    "column scales": lambda X, rng: X * 10.0 ** rng.integers(-9, 9, X.shape[1]),
    "mostly zero": lambda X, rng: X * (np.abs(X) == np.abs(X).max(axis=1, keepdims=True)),
    "tiny": lambda X, rng: X * 1e-25,
    "huge": lambda X, rng: X * 1e25,
}


@st.composite
def problems(draw, strained=False):
    """Rows, weights and a number of clusters. Unless strained, no two distances are equal."""
    rng = np.random.default_rng(draw(seeds))
    rows = draw(st.sampled_from(ROWS if strained else ROWS[1:]))
    columns = draw(st.sampled_from(COLUMNS if strained else COLUMNS[1:]))
    X = rng.normal(size=(rows, columns))
    if strained:
        X = STRAINS[draw(st.sampled_from(list(STRAINS)))](X, rng)
    else:
        X += draw(st.sampled_from([0, 5])) * rng.normal(size=(6, columns))[np.arange(rows) % 6]
    k = min(draw(st.sampled_from(CLUSTERS)), rows if strained else max(rows // 3, 1))
    weights = draw(st.sampled_from([None, rng.uniform(0.1, 3, rows), (np.arange(rows) + 1) % 4]))
    return LAYOUTS[draw(st.sampled_from(list(LAYOUTS)))](X), weights, k


def twin_with_centers_of(model):
    twin = reference.KMeans(metric=model.metric)
    twin.cluster_centers_, twin.n_features_in_ = model.cluster_centers_, model.n_features_in_
    return twin


def assert_same_fit(X, weights, k, **params):
    model = briskfit.KMeans(k, **params).fit(X, sample_weight=weights)
    twin = reference.KMeans(k, **params).fit(X, sample_weight=weights)
    rounding = 1e-6 if X.dtype == np.float32 else 1e-11
    assert_array_equal(model.labels_, twin.labels_)
    assert_allclose(model.cluster_centers_, twin.cluster_centers_, rounding, rounding, strict=True)
    assert_allclose(model.inertia_, twin.inertia_, rounding, rounding)
    assert_array_equal(model.history_["rows_moved"], twin.history_["rows_moved"])
    assert_allclose(model.history_["center_shift"], twin.history_["center_shift"], 1e-5, 1e-11)
    assert model.stop_reason_ == twin.stop_reason_


@pytest.mark.parametrize("metric", METRICS)
@given(problem=problems(), route=routes, n_jobs=threads, seed=seeds)
def test_fit_follows_the_twin_step_by_step(isa, metric, problem, route, n_jobs, seed):
    with forced(**route):
        assert_same_fit(*problem, metric=metric, random_state=seed, n_jobs=n_jobs)


@pytest.mark.parametrize("metric", METRICS)
@given(problem=problems(strained=True), route=routes, n_jobs=threads, steps=st.integers(1, 9))
def test_labels_and_distances_are_exact_on_hard_data(isa, metric, problem, route, n_jobs, steps):
    # Rounding may steer two fits apart here, so the twin judges the compiled fit's own centres.
    X, weights, k = problem
    model = briskfit.KMeans(k, metric=metric, max_iter=steps, tol=0, random_state=0, n_jobs=n_jobs)
    with forced(**route):
        predicted = model.fit(X, sample_weight=weights).predict(X)
    twin = twin_with_centers_of(model)
    assert_array_equal(model.labels_, twin.predict(X))
    assert_array_equal(predicted, model.labels_)
    score = twin.score(X, sample_weight=weights)
    assert_allclose([model.score(X, sample_weight=weights), -model.inertia_], score, 1e-10)
    rounding = 1e-4 if X.dtype == np.float32 else 1e-10
    assert_allclose(model.transform(X), twin.transform(X), rounding, strict=True)


@pytest.mark.parametrize("n_jobs", [1, 2, 7])
@pytest.mark.parametrize("groups", [1, 4])
@pytest.mark.parametrize("coding", ["int16", "float"])
def test_fit_spanning_several_blocks(isa, coding, groups, n_jobs):
    X = np.random.default_rng(0).normal(size=(8193, 8))
    with forced(sketch_coding=coding, center_groups=groups):
        assert_same_fit(X, None, 12, max_iter=4, random_state=0, n_jobs=n_jobs)


@pytest.mark.parametrize("metric", METRICS[:2])
@pytest.mark.parametrize(("columns", "k"), [(1, 8), (2, 16), (3, 48), (4, 192), (5, 256)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_tree_of_the_rows_settles_ties_as_bounds_do(isa, metric, columns, k, dtype):
    # The least sizes at which a fit takes a tree by itself. Two centres start at the same point.
    X = np.random.default_rng(0).integers(0, 40 // columns, (8192, columns)).astype(dtype)
    params = {"metric": metric, "init": X[np.r_[0, : k - 1]], "max_iter": 4, "tol": 0}
    with forced(neighbor_search="tiles"):
        expected = briskfit.KMeans(k, **params).fit(X)
    for n_jobs, route in (1, None), (2, None), (7, "tree"):
        with forced(neighbor_search=route):
            model = briskfit.KMeans(k, n_jobs=n_jobs, **params).fit(X)
        assert_array_equal(model.labels_, expected.labels_)
        assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
        assert_array_equal(model.history_["rows_moved"], expected.history_["rows_moved"])
    assert_array_equal(model.labels_[::16], twin_with_centers_of(model).predict(X[::16]))


@pytest.mark.parametrize("metric", METRICS)
def test_a_tree_of_the_rows_follows_the_twin_as_clusters_empty(isa, metric):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(4500, 3)), rng.integers(0, 3, 4500)
    start = np.vstack([X[:10], X[:3], 50 + X[:3]])
    with forced(neighbor_search="tree"):
        assert_same_fit(X, weights, 16, metric=metric, init=start, max_iter=6, n_jobs=2)


def holding(centers, **params):
    model = briskfit.KMeans(len(centers), **params)
    model.cluster_centers_, model.n_features_in_ = centers, centers.shape[1]
    return model


@pytest.mark.parametrize("metric", METRICS[:2])
@pytest.mark.parametrize(("columns", "k"), [(1, 1), (2, 5), (3, 70), (17, 33), (40, 80)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_predict_among_ties_and_far_rows(isa, metric, columns, k, dtype):
    rng = np.random.default_rng(0)
    centers, X = (rng.integers(-2, 3, (rows, columns)).astype(dtype) for rows in (k, 2100))
    X[::3] += 1e-6 * rng.normal(size=(700, columns))
    X[[300, 1500, -2, -1]] *= np.array([[1e4], [1e9], [1e20], [1e37]])
    # The twin is slow on many columns, so it judges the far rows and a sample of the rest.
    judged = np.r_[0:2100:5, 2090:2100]
    expected = twin_with_centers_of(holding(centers, metric=metric)).predict(X[judged])
    for n_jobs, coding in (1, None), (2, "int16"), (7, "float"):
        with forced(sketch_coding=coding):
            model = holding(centers, metric=metric, n_jobs=n_jobs)
            assert_array_equal(model.predict(X)[judged], expected)
            assert_array_equal(model.predict(X[judged]), expected)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("coding", ["int16", "float"])
@pytest.mark.parametrize(("columns", "k"), [(1, 1), (3, 5), (33, 20)])
def test_predict_refuses_one_bad_value_anywhere(isa, metric, coding, columns, k):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(5003, columns))
    faults = [(np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity")]
    large = [(1e200, "too large"), (-2e130, "too large")]
    for dtype, unit in (np.float64, 1), (np.float64, 1e128), (np.float64, 1e-99), (np.float32, 1):
        X = (values * unit).astype(dtype)
        model = holding(X[:k].copy(), metric=metric, n_jobs=2)
        for (value, word), row in itertools.product(
            faults + large * (dtype == np.float64), [0, 4100, 5002]
        ):
            before, X[row, -1] = X[row, -1], value
            with forced(sketch_coding=coding), pytest.raises(ValueError, match=word):
                model.predict(X)
            X[row, -1] = before


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("k", [5, 17])
def test_wide_sparse_rows(isa, metric, k):
    rng = np.random.default_rng(0)
    X = rng.random((200, 150)) * (rng.random((200, 150)) < 0.05)
    X[:, 0] = rng.random(200)
    X = sp.csr_array(X)
    assert_same_fit(X, None, k, metric=metric, max_iter=5, random_state=0)
    # So few rows are measured without a table of the centres.
    model = briskfit.KMeans(k, metric=metric, random_state=0).fit(X)
    assert_array_equal(model.predict(X[:3]), model.labels_[:3])
    assert_allclose(model.transform(X[:3]), twin_with_centers_of(model).transform(X[:3]), 1e-10)


@pytest.mark.parametrize("rows", [2047, 2048, 4097])
@pytest.mark.parametrize("k", [20, 257])
def test_clusters_too_tight_for_the_coarse_sketch(isa, rows, k):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 8)) + rng.choice([-1e5, 1e5], (rows, 1))
    model = briskfit.KMeans(k, init=X[:k], max_iter=4, tol=0).fit(X)
    assert_array_equal(model.labels_, twin_with_centers_of(model).predict(X))
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("metric", METRICS[:2])
@pytest.mark.parametrize("scale", [0, 1e-30, 1e8, 1e13, 1e30])
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_queries_on_another_scale_than_the_centers(isa, metric, scale, layout):
    X = np.random.default_rng(0).normal(size=(70, 9))
    model = briskfit.KMeans(17, metric=metric, random_state=0).fit(layout(X))
    twin, queries = twin_with_centers_of(model), layout(X * scale)
    assert_array_equal(model.predict(queries), twin.predict(queries))
    assert_allclose(model.transform(queries), twin.transform(queries), 1e-4)


@pytest.mark.parametrize("far", [1e10, 1e20, 1e30, 1e38])
def test_a_far_center_leaves_small_float32_distances_intact(isa, far):
    centers = np.float32([[0], [1], [far]])
    model = briskfit.KMeans(3, init=centers).fit(centers)
    assert_allclose(model.transform(np.float32([[0.3]] * 5)), [[0.3, 0.7, far]] * 5, 1e-5)


@pytest.mark.parametrize("metric", METRICS)
@given(problem=problems(), route=routes, n_jobs=threads, trials=st.sampled_from([None, 1, 33]))
def test_seeding_picks_the_twins_rows(isa, metric, problem, route, n_jobs, trials):
    X, weights, k = problem
    params = {"sample_weight": weights, "metric": metric, "n_local_trials": trials}
    with forced(**route):
        _, chosen = briskfit.kmeans_plusplus(X, k, random_state=0, n_jobs=n_jobs, **params)
    assert_array_equal(chosen, reference.kmeans_plusplus(X, k, random_state=0, **params)[1])


@pytest.mark.parametrize("metric", METRICS)
@given(problem=problems(strained=True), n_jobs=threads, seed=seeds)
def test_silhouettes_match_the_twin(isa, metric, problem, n_jobs, seed):
    X, _, k = problem
    X = X[np.arange(np.clip(X.shape[0], 3, 129)) % X.shape[0]]
    labels = np.random.default_rng(seed).integers(min(k + 1, X.shape[0] - 1), size=X.shape[0])
    labels[:2] = 0, 1
    found = briskfit.silhouette_samples(X, labels, metric=metric, n_jobs=n_jobs)
    assert_allclose(found, reference.silhouette_samples(X, labels, metric=metric), atol=1e-9)
