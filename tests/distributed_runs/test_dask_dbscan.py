import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import briskfit
from briskfit.dask import DBSCAN
from briskfit.dask._chunks import Chunks
from briskfit.dask._partitions import Boxes

X = np.random.default_rng(0).uniform(0, 40, (2000, 2))


def assert_same_fit(rows, chunks, weights=None, n_partitions=None, limit=None, **options):
    expected = briskfit.DBSCAN(**options).fit(rows, sample_weight=weights)
    array = da.from_array(rows, chunks)
    model = DBSCAN(n_partitions=n_partitions, max_partition_rows=limit, **options)
    labels = model.fit_predict(array, sample_weight=weights)
    assert_array_equal(labels.compute(), expected.labels_, strict=True)
    assert_array_equal(model.core_sample_indices_.compute(), expected.core_sample_indices_)
    assert labels.chunks == array.chunks[:1]
    return expected.labels_


@given(
    seed=st.integers(0, 2**16),
    count=st.integers(1, 400),
    columns=st.integers(1, 3),
    eps=st.sampled_from([1, 2, 3]),
    min_samples=st.integers(1, 7),
    n_partitions=st.integers(1, 9),
    weighted=st.booleans(),
)
def test_grids_with_repeats_and_pairs_at_exactly_eps(seed, count, columns, weighted, **options):
    random = np.random.default_rng(seed)
    rows = random.integers(0, 2 * count ** (1 / columns) + 1, (count, columns))
    weights = np.append(1, random.integers(0, 20, count - 1) / 10) if weighted else None
    assert_same_fit(rows, (150, -1), weights, limit=count, **options)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "options",
    [
        {"eps": 1},
        {"eps": 1.2, "metric": "manhattan"},
        {"eps": 0.8, "metric": "chebyshev"},
        {"eps": 0.9, "metric": "minkowski", "p": 3},
        {"eps": 0.8, "metric": "sqeuclidean"},
        {"eps": 100, "metric": "great_circle_km"},
    ],
    ids=lambda options: options.get("metric", "euclidean"),
)
def test_tangled_clusters_in_empty_and_uneven_chunks(options, dtype):
    chunks = ((0, 1, 1200, 0, 799, 0), (1, 1))
    labels = assert_same_fit(X.astype(dtype), chunks, n_partitions=11, **options)
    assert labels.min() == -1 and labels.max() > 20


def test_one_cluster_winds_through_every_partition():
    angles = np.random.default_rng(0).permutation(np.linspace(6, 30, 3000))
    rows = angles[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    assert not assert_same_fit(rows, (1000, 2), n_partitions=16, eps=0.6, min_samples=3).any()


def test_a_cluster_crosses_the_date_line():
    longitudes = np.arange(-179.5, 180)
    rows = np.column_stack([0 * longitudes, longitudes])[np.abs(longitudes) > 20]
    options = {"eps": 120, "min_samples": 2, "metric": "great_circle_km"}
    assert not assert_same_fit(rows, (80, 2), **options).any()


def test_all_noise_and_all_alone():
    assert (assert_same_fit(X, (700, 2), eps=1e-6) == -1).all()
    assert_array_equal(assert_same_fit(X, (700, 2), eps=1e-6, min_samples=1), np.arange(len(X)))


def test_a_filtered_dataframe():
    table = pd.DataFrame(X, columns=["x", "y"])
    frame = dd.from_pandas(table, npartitions=4)
    model = DBSCAN(1).fit(frame[frame.x > 9])
    assert list(model.feature_names_in_) == ["x", "y"]
    assert_array_equal(model.labels_.compute(), briskfit.DBSCAN(1).fit_predict(table[table.x > 9]))


def test_partitions_of_skewed_rows_are_balanced():
    rows = np.sort(np.random.default_rng(0).lognormal(0, 2, (40_000, 2)), axis=0)
    boxes = Boxes(Chunks(da.from_array(rows, (9000, 2)), None, None), 7, 1e-3)
    loads = [len(listed) for listed in boxes.route(rows)[1].values()]
    assert len(loads) == 7 and max(loads) < 1.2 * len(rows) / 7


@pytest.mark.parametrize(("eps", "n_partitions"), [(30, 2), (5, 16)])
def test_an_eps_that_defeats_the_partitions_is_refused(eps, n_partitions):
    with pytest.raises(ValueError, match=f"eps={eps} is too large.*max_partition_rows"):
        DBSCAN(eps, n_partitions=n_partitions).fit(da.from_array(X, 500))
    assert_same_fit(X, 1000, n_partitions=n_partitions, limit=len(X), eps=eps)


@pytest.mark.parametrize("metric", ["cosine", "precomputed", "canberra"])
def test_metrics_without_boxes_are_refused(metric):
    with pytest.raises(ValueError, match="not supported on Dask"):
        DBSCAN(metric=metric).fit(da.from_array(X, 500))


def test_negative_weights_are_refused():
    with pytest.raises(ValueError, match="Negative"):
        DBSCAN().fit(da.from_array(X, 500), sample_weight=X[:, 0] - 1)
