"""Clustering of Dask arrays and DataFrames, beyond memory and beyond one machine."""

try:
    import dask.array  # noqa: F401
except ImportError as error:
    raise ImportError("briskfit.dask needs Dask: pip install 'briskfit[dask]'.") from error

from briskfit.dask._dbscan import DBSCAN
from briskfit.dask._kmeans import KMeans

__all__ = ["DBSCAN", "KMeans"]
