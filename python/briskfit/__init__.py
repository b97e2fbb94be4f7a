"""Classical machine learning with scikit-learn's answers, several times faster on a CPU."""

import importlib
from typing import TYPE_CHECKING, Any

from briskfit._briskfit import version as __version__
from briskfit._config import show_config

if TYPE_CHECKING:
    from briskfit import bench, ga, nn, reference
    from briskfit import dask as dask
    from briskfit import plot as plot
    from briskfit._cluster_scores import ChoiceOfK, choose_k, silhouette_samples, silhouette_score
    from briskfit._dbscan import DBSCAN, k_distances
    from briskfit._forest import RandomForestClassifier, RandomForestRegressor
    from briskfit._kdtree import KDTree
    from briskfit._kmeans import KMeans
    from briskfit._linear import LinearRegression
    from briskfit._mlp import MLPClassifier, MLPRegressor
    from briskfit._neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
    from briskfit._seeding import kmeans_plusplus
    from briskfit._svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM
    from briskfit._tree import DecisionTreeClassifier, DecisionTreeRegressor
    from briskfit._tree_structure import Tree
    from briskfit.ga import GAFeatureSelector, GASearchCV

# Importing scikit-learn takes most of a second, so each name loads on first use.
_SUBMODULES = ("bench", "dask", "ga", "nn", "plot", "reference")
_NAMES_BY_MODULE = {
    "_cluster_scores": ("ChoiceOfK", "choose_k", "silhouette_samples", "silhouette_score"),
    "_dbscan": ("DBSCAN", "k_distances"),
    "_kdtree": ("KDTree",),
    "_kmeans": ("KMeans",),
    "_seeding": ("kmeans_plusplus",),
    "_neighbors": ("KNeighborsClassifier", "KNeighborsRegressor", "NearestNeighbors"),
    "_svm": ("SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM"),
    "_forest": ("RandomForestClassifier", "RandomForestRegressor"),
    "_linear": ("LinearRegression",),
    "_mlp": ("MLPClassifier", "MLPRegressor"),
    "_tree": ("DecisionTreeClassifier", "DecisionTreeRegressor"),
    "_tree_structure": ("Tree",),
    "ga": ("GAFeatureSelector", "GASearchCV"),
}

# `dask` and `plot` need extras, so `from briskfit import *` leaves them out.
__all__ = [
    "DBSCAN",
    "SVC",
    "SVR",
    "ChoiceOfK",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "GAFeatureSelector",
    "GASearchCV",
    "KDTree",
    "KMeans",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "LinearRegression",
    "MLPClassifier",
    "MLPRegressor",
    "NearestNeighbors",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "Tree",
    "__version__",
    "bench",
    "choose_k",
    "ga",
    "k_distances",
    "kmeans_plusplus",
    "nn",
    "reference",
    "show_config",
    "silhouette_samples",
    "silhouette_score",
]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"briskfit.{name}")
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            globals()[name] = getattr(importlib.import_module(f"briskfit.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'briskfit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
