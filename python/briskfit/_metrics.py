"""Maps the metrics that the engines can search onto Minkowski spaces."""

import dataclasses
import math
import warnings
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import DistanceMetric
from sklearn.metrics.pairwise import _VALID_METRICS
from sklearn.utils._param_validation import Interval, StrOptions

from briskfit._checks import Array, Rows, same_kind_as, unit_rows

EARTH_RADIUS_KM = 6371.0088

_ORDERS = {
    **dict.fromkeys(("euclidean", "l2"), 2.0),
    **dict.fromkeys(("manhattan", "cityblock", "l1"), 1.0),
    **dict.fromkeys(("chebyshev", "infinity"), math.inf),
}
METRIC_NAMES = {*_VALID_METRICS, *_ORDERS, "p", "great_circle_km", "precomputed"} - {"wminkowski"}
SEARCH_CONSTRAINTS = {
    "metric": [StrOptions(METRIC_NAMES), callable, DistanceMetric],
    "metric_params": [dict, None],
    "algorithm": [StrOptions({"auto", "ball_tree", "kd_tree", "brute"})],
    "leaf_size": [Interval(Integral, 1, None, closed="left")],
    "p": [Interval(Real, 0, None, closed="right"), None],
    "n_jobs": [Integral, None],
}

Metric: TypeAlias = str | Callable[..., float] | DistanceMetric


@dataclasses.dataclass(frozen=True)
class Geometry:
    """A metric that rises and falls with the p-norm between images of the rows."""

    p: float = 2.0

    def stored(self, X: Rows) -> Rows:
        """The images of rows to search among."""
        return X

    def queries(self, X: Rows) -> Rows:
        return self.stored(X)

    def mutual(self, X: Rows, radius: float) -> Rows:
        """Images that are right for finding X's own pairs within `radius`."""
        return self.stored(X)

    def image_radius(self, radius: Any) -> Any:
        """For one radius, or an array of them."""
        return radius

    def distances(self, image_distances: Array) -> Array:
        return image_distances


class _Squared(Geometry):
    def image_radius(self, radius: Any) -> Any:
        root = np.sqrt(radius)
        return np.nextafter(root, np.where(root * root < radius, np.inf, root))

    def distances(self, image_distances: Array) -> Array:
        return np.square(image_distances)


class _Cosine(Geometry):
    """1 - cosine is half the squared distance between unit rows.

    As in scikit-learn, a row of zeros is at distance 1 from every other row. Two more axes arrange
    that: one for stored rows of zeros, and one for queries.
    """

    def stored(self, X: Rows) -> Rows:
        return self._images(X, 0)

    def queries(self, X: Rows) -> Rows:
        return self._images(X, 1)

    def mutual(self, X: Rows, radius: float) -> Rows:
        return self._images(X, 0, apart=radius < 1)

    def image_radius(self, radius: Any) -> Any:
        # Orthogonal rows are common, and rounding in their lengths must not decide their fate.
        return np.sqrt(2 * radius) * (1 + 2.0**-46 * (radius >= 1))

    def distances(self, image_distances: Array) -> Array:
        distances = np.minimum(np.square(image_distances) / 2, 2)
        return np.where(np.abs(distances - 1) < 2.0**-46, 1, distances)

    @staticmethod
    def _images(X: Rows, axis: int, apart: bool = False) -> Rows:
        unit, is_zero = unit_rows(X.astype(np.float64, copy=False))
        extra = np.zeros((X.shape[0], 2))
        extra[is_zero, axis] = 1 + 2 * apart * np.arange(is_zero.sum())
        if sp.issparse(X):
            return sp.hstack([unit, sp.csr_array(extra)], format="csr")
        return np.hstack([unit, extra])


@dataclasses.dataclass(frozen=True)
class _Sphere(Geometry):
    """An arc on a sphere rises and falls with its chord."""

    in_degrees: bool = False

    @property
    def _scale(self) -> float:
        return EARTH_RADIUS_KM if self.in_degrees else 1.0

    def stored(self, X: Rows) -> Rows:
        name = "great_circle_km" if self.in_degrees else "haversine"
        if X.shape[1] != 2:
            raise ValueError(
                f"metric={name!r} needs 2 columns, latitude and longitude, but X has {X.shape[1]}."
            )
        latitude, longitude = np.array((X.toarray() if sp.issparse(X) else X).T, float, order="C")
        # The slack admits a pole that has been rounded to float32.
        farthest = np.abs(latitude).max(initial=0)
        if farthest > (90 if self.in_degrees else math.pi / 2 + 1e-7):
            raise ValueError(
                f"A latitude of {farthest:g} is beyond the poles. "
                + (
                    "The first column must be the latitude, in degrees from -90 to 90."
                    if self.in_degrees
                    else "metric='haversine' takes radians, latitude first. For degrees, and "
                    "distances in kilometres, use metric='great_circle_km'."
                )
            )
        if self.in_degrees:
            latitude, longitude = np.radians(latitude), np.radians(longitude)
        ring = np.cos(latitude)
        return np.column_stack(
            [ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)]
        )

    def image_radius(self, radius: Any) -> Any:
        angle = np.minimum(radius / self._scale, np.pi)
        return np.where(angle < np.pi, 2 * np.sin(angle / 2), np.inf)[()]

    def distances(self, image_distances: Array) -> Array:
        return 2 * self._scale * np.arcsin(np.minimum(image_distances / 2, 1))


def effective_metric(
    metric: Metric, p: float | None, metric_params: dict[str, Any] | None
) -> tuple[Metric, dict[str, Any]]:
    """The metric and its parameters, with Minkowski's special cases under their own names."""
    params = dict(metric_params or {})
    if metric not in ("minkowski", "p"):
        return metric, params
    if "p" in params and p is not None:
        warnings.warn(
            "Parameter p is found in metric_params. The corresponding parameter from __init__ is "
            "ignored. Give p in one place only.",
            SyntaxWarning,
            stacklevel=2,
        )
    order = params.pop("p", p)
    order = 2 if order is None else order
    if not isinstance(order, Real) or not float(order) > 0:
        raise ValueError(f"p must be positive for the Minkowski metric, not {order!r}.")
    weights = params.pop("w", None)
    named = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}
    if weights is None and order in named:
        return named[float(order)], params
    return "minkowski", {**params, "p": order, "w": weights}


def complete_params(X: Rows, metric: Metric, params: dict[str, Any]) -> dict[str, Any]:
    """Add the parameters that come from the data. SciPy would estimate them for each batch."""
    if metric == "seuclidean" and "V" not in params:
        return {**params, "V": np.var(same_kind_as(X, False), axis=0, ddof=1, dtype=np.float64)}
    if metric == "mahalanobis" and "VI" not in params:
        covariance = params["V"] if "V" in params else np.cov(same_kind_as(X, False).T)
        return {"VI": np.linalg.inv(np.atleast_2d(covariance))}
    return params


def geometry_of(metric: Metric, params: dict[str, Any]) -> Geometry | None:
    """None for an effective metric that needs every pairwise distance."""
    if metric == "minkowski" and params["w"] is None and len(params) == 2:
        return Geometry(float(params["p"]))
    if not isinstance(metric, str):
        return None
    geometry = Geometry(_ORDERS[metric]) if metric in _ORDERS else _MAPPED.get(metric)
    # Only p is forgiven: scikit-learn's own DBSCAN ignores it beside these metrics.
    if geometry is not None and set(params) - {"p"}:
        raise ValueError(f"metric={metric!r} takes no metric_params, but got {sorted(params)}.")
    return geometry


_MAPPED = {
    "sqeuclidean": _Squared(),
    "cosine": _Cosine(),
    "haversine": _Sphere(),
    "great_circle_km": _Sphere(in_degrees=True),
}
