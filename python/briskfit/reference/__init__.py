"""Plain NumPy twins of briskfit's algorithms: slow, short, and the oracle for the tests.

A twin has the same constructor, methods and attributes as the class of the same name. It shares
that class's input checks, and swaps the compiled engine for the textbook code in `_engine`.
"""

import functools
from typing import ClassVar

import briskfit
from briskfit._checks import Engine
from briskfit.reference import _engine, ga, nn


class KMeans(briskfit.KMeans):
    _engine: ClassVar[Engine] = _engine


class KDTree(briskfit.KDTree):
    _engine: ClassVar[Engine] = _engine


class DBSCAN(briskfit.DBSCAN):
    _engine: ClassVar[Engine] = _engine


class NearestNeighbors(briskfit.NearestNeighbors):
    _engine: ClassVar[Engine] = _engine


class KNeighborsClassifier(briskfit.KNeighborsClassifier):
    _engine: ClassVar[Engine] = _engine


class KNeighborsRegressor(briskfit.KNeighborsRegressor):
    _engine: ClassVar[Engine] = _engine


class SVC(briskfit.SVC):
    _engine: ClassVar[Engine] = _engine


class NuSVC(briskfit.NuSVC):
    _engine: ClassVar[Engine] = _engine


class SVR(briskfit.SVR):
    _engine: ClassVar[Engine] = _engine


class NuSVR(briskfit.NuSVR):
    _engine: ClassVar[Engine] = _engine


class OneClassSVM(briskfit.OneClassSVM):
    _engine: ClassVar[Engine] = _engine


class DecisionTreeClassifier(briskfit.DecisionTreeClassifier):
    _engine: ClassVar[Engine] = _engine


class DecisionTreeRegressor(briskfit.DecisionTreeRegressor):
    _engine: ClassVar[Engine] = _engine


class RandomForestClassifier(briskfit.RandomForestClassifier):
    _engine: ClassVar[Engine] = _engine
    _tree_class = DecisionTreeClassifier


class RandomForestRegressor(briskfit.RandomForestRegressor):
    _engine: ClassVar[Engine] = _engine
    _tree_class = DecisionTreeRegressor


class LinearRegression(briskfit.LinearRegression):
    _engine: ClassVar[Engine] = _engine


class MLPClassifier(briskfit.MLPClassifier):
    _engine: ClassVar[Engine] = _engine


class MLPRegressor(briskfit.MLPRegressor):
    _engine: ClassVar[Engine] = _engine


choose_k = functools.partial(briskfit.choose_k, _estimator=KMeans)
k_distances = functools.partial(briskfit.k_distances, _engine=_engine)
kmeans_plusplus = functools.partial(briskfit.kmeans_plusplus, _engine=_engine)
silhouette_samples = functools.partial(briskfit.silhouette_samples, _engine=_engine)
silhouette_score = functools.partial(briskfit.silhouette_score, _engine=_engine)

__all__ = [
    "DBSCAN",
    "SVC",
    "SVR",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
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
    "choose_k",
    "ga",
    "k_distances",
    "kmeans_plusplus",
    "nn",
    "silhouette_samples",
    "silhouette_score",
]
