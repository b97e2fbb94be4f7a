import numpy as np
import pytest

matplotlib = pytest.importorskip("matplotlib")
matplotlib.use("Agg")
plt = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def blobs():
    """Three separate groups of 40 rows, and each row's group."""
    y = np.repeat(np.arange(3), 40)
    return np.array([[0, 0], [8, 1], [3, 9]])[y] + np.random.default_rng(0).normal(size=(120, 2)), y
