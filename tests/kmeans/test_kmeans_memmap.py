"""A large mapped file is clustered where it lies, with the answer that an array gets."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import briskfit
from briskfit import _seeding

# The limit covers the heap, but not a read-only mapping.
UNDER_A_LIMIT = """
import resource, sys
import numpy as np
from briskfit import KMeans

X = np.load(sys.argv[1], mmap_mode="r")
model = KMeans(20, max_iter=3, random_state=0, n_jobs=2)
model.fit(np.array(X[:20_000]))
used = next(int(line.split()[1]) for line in open("/proc/self/status") if "VmData" in line)
resource.setrlimit(resource.RLIMIT_DATA, (used * 1024 + 100 * len(X), resource.RLIM_INFINITY))
print((model.fit(X).predict(X) == model.labels_).all())
"""


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("columns", [1, 3, 40])
def test_a_file_gives_the_arrays_clustering(tmp_path, monkeypatch, metric, dtype, columns):
    monkeypatch.setattr(_seeding, "_LARGEST_SKETCHED_FILE", 0)
    X = np.random.default_rng(0).normal(size=(9001, columns)).astype(dtype)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert _seeding.is_large_file(np.asarray(mapped)) and not _seeding.is_large_file(X)
    found, expected = (
        briskfit.KMeans(20, max_iter=10, metric=metric, random_state=0).fit(data)
        for data in (mapped, X)
    )
    assert_array_equal(found.labels_, expected.labels_)
    assert_allclose(found.cluster_centers_, expected.cluster_centers_, rtol=1e-12)


@pytest.mark.caps_memory
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_file_needs_under_100_bytes_a_row(tmp_path):
    np.save(tmp_path / "X.npy", np.random.default_rng(0).random((250_000, 128), np.float32))
    command = [sys.executable, "-c", UNDER_A_LIMIT, tmp_path / "X.npy"]
    assert subprocess.check_output(command, text=True) == "True\n"
