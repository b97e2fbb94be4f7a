import pytest

from briskfit._least_squares import LeastSquares


@pytest.fixture
def route(monkeypatch):
    """The routes that fits have tried, in order."""
    tried = []

    def watch(name):
        method = getattr(LeastSquares, f"_by_{name}")
        monkeypatch.setattr(
            LeastSquares, f"_by_{name}", lambda *args: tried.append(name) or method(*args)
        )

    for name in ("normal_equations", "products_of_rows", "orthogonal_factors", "iteration"):
        watch(name)
    return tried
