"""Pictures of fitted models. Each function takes `ax=` and returns the matplotlib axes.

Needs matplotlib: ``pip install "briskfit[plot]"``. Axes carry the names of a pandas or Polars
table's columns. Of more than 20,000 rows, a fixed sample is drawn, and the picture says so.
"""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError(
        'briskfit.plot needs matplotlib. Install it with: pip install "briskfit[plot]"'
    ) from error

from briskfit.plot._boundary import boundary
from briskfit.plot._choosing import choose_k, k_distances
from briskfit.plot._clusters import clusters
from briskfit.plot._history import history
from briskfit.plot._pareto import pareto
from briskfit.plot._regression import predicted_vs_actual
from briskfit.plot._tree import tree

__all__ = [
    "boundary",
    "choose_k",
    "clusters",
    "history",
    "k_distances",
    "pareto",
    "predicted_vs_actual",
    "tree",
]
