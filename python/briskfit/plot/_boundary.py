"""The regions into which a model divides two features."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from sklearn.base import is_classifier, is_clusterer, is_outlier_detector

from briskfit._checks import Array, as_rows, same_kind_as
from briskfit.plot import _canvas as canvas
from briskfit.plot._inputs import (
    column_names,
    one_column,
    same_rows,
    target_name,
    transformed,
    unwrap,
)

_GRID = 300
_MOST_IN_LEGEND = 18
_POLES = {"great_circle_km": 90, "haversine": math.pi / 2}


def boundary(model: Any, X: Any, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the region of each prediction, and the rows on top.

    An SVM gets rings round its support vectors, and with two classes, its margins. Inside a
    pipeline, the rings need X to be the training rows.

    Parameters
    ----------
    model : fitted classifier, clusterer or outlier detector, or a pipeline that ends in one
    X : array or table of shape (n_samples, 2)
        Sets the range of the picture. Rows with a missing value are not drawn.
    y : array of shape (n_samples,), optional
        The true labels, which colour the rows. The default is the model's predictions.
    ax : matplotlib.axes.Axes, optional
        The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    steps, final = unwrap(model)
    is_detector = is_outlier_detector(final)
    if not (is_classifier(final) or is_clusterer(final) or is_detector):
        raise TypeError(
            "plot.boundary needs a classifier, a clusterer or an outlier detector, not "
            f"{type(final).__name__}. For a regressor, use plot.predicted_vs_actual."
        )
    if not hasattr(model, "predict"):
        raise TypeError(f"{type(final).__name__} has no predict method, so it has no regions.")
    rows = as_rows(X)
    if rows.shape[1] != 2:
        raise ValueError(
            f"plot.boundary draws two features, but X has {rows.shape[1]}. Fit the model on two "
            "columns, or on PCA(2).fit_transform(X)."
        )
    rows = same_kind_as(rows, sparse=False)
    truth = None if y is None else one_column(y, len(rows), "y")
    drawable = np.flatnonzero(np.isfinite(rows).all(axis=1))
    if not len(drawable):
        raise ValueError("Every row of X has a missing or infinite value, so none can be drawn.")
    shown = drawable[canvas.sample(len(drawable), _groups(truth, drawable))]
    points = rows[shown]

    # The margin must not pass a pole: a metric on the sphere refuses such latitudes.
    pole = math.inf if steps else _POLES.get(getattr(final, "metric", ""), math.inf)
    xx, yy = np.meshgrid(_span(points[:, 0], pole), _span(points[:, 1]))
    grid = _like(X, np.column_stack([xx.ravel(), yy.ravel()]))
    regions = one_column(model.predict(grid), xx.size, "The prediction").reshape(xx.shape)
    labels = model.predict(_like(X, points)) if truth is None else truth[shown]
    classes = _classes(final, regions, labels)
    colors, names = _colors_and_names(final, classes)

    ax = canvas.axes_for(ax)
    # Contours of the class numbers would show slivers of class 1 between classes 0 and 2.
    for label, color in zip(classes, colors, strict=True):
        if (inside := regions == label).any():
            ax.contourf(xx, yy, inside.astype(float), [0.5, 1.5], colors=[color], alpha=0.18)
    style = canvas.dot_style(len(points))
    ax.scatter(*points.T, facecolors=colors[np.searchsorted(classes, labels)], zorder=2, **style)
    entries: list[canvas.Entry] = []
    if len(classes) <= _MOST_IN_LEGEND:
        entries += [(canvas.key(color), name) for color, name in zip(colors, names, strict=True)]

    if hasattr(final, "support_vectors_"):
        if is_detector or len(classes) == 2:
            values = model.decision_function(grid).reshape(xx.shape)
            entries += _draw_levels(ax, xx, yy, values, margins=not is_detector)
        vectors = _support_vectors(steps, final, X, rows, shown)
        if len(vectors):
            # Beneath the dots, or crowded rings would hide the classes along the boundary.
            style.update(s=2.4 * style["s"], linewidths=0.6)
            ax.scatter(*vectors.T, facecolors="none", edgecolors="0.15", zorder=1.5, **style)
            ring = canvas.key("0.15", markerfacecolor="none", markersize=8, markeredgewidth=0.6)
            entries.append((ring, "Support vector"))
    ax.set(xlim=(xx.min(), xx.max()), ylim=(yy.min(), yy.max()))
    canvas.name_axes(ax, *column_names(X, model, 2))
    canvas.legend(ax, entries, target_name(y))
    canvas.note_sample(ax, len(shown), len(rows))
    return ax


def _groups(truth: Array | None, drawable: Array) -> Array | None:
    """The labels, in a type that NumPy can search quickly."""
    if truth is None:
        return None
    return truth[drawable].astype(str) if truth.dtype == object else truth[drawable]


def _span(values: Array, limit: float = math.inf) -> Array:
    low, high = float(values.min()), float(values.max())
    margin = 0.07 * (high - low or abs(high) or 1)
    return np.linspace(max(low - margin, -limit), min(high + margin, limit), _GRID)


def _like(X: Any, points: Array) -> Any:
    """`points` in the same kind of table as X, since a pipeline may pick columns by name."""
    if not hasattr(X, "columns"):
        return points
    if hasattr(X, "iloc"):
        return type(X)(points, columns=X.columns)
    return type(X)(dict(zip(X.columns, points.T, strict=True)))


def _classes(model: Any, regions: Array, labels: Array) -> Array:
    """All the labels, sorted. Those of the model keep their colours whichever rows are drawn."""
    if is_classifier(model):
        known = np.asarray(model.classes_)
    elif is_outlier_detector(model):
        known = np.array([-1, 1])
    else:
        known = np.union1d(np.asarray(getattr(model, "labels_", labels)), regions)
    if strangers := set(labels.tolist()) - set(known.tolist()):
        raise ValueError(
            f"y has the label {min(strangers, key=str)!r}, which the model never predicts: its "
            f"labels are {np.array2string(known, threshold=10, separator=', ')}. Pass those, or "
            "leave y out."
        )
    return known


def _colors_and_names(model: Any, classes: Array) -> tuple[Array, list[str]]:
    if is_outlier_detector(model):
        return canvas.palette(4)[[3, 0]], ["Outlier", "Inlier"]
    if is_classifier(model):
        return canvas.palette(len(classes)), [str(label) for label in classes]
    colors = canvas.palette(max(classes.max() + 1, 1))[classes]
    colors[classes < 0] = 0.6, 0.6, 0.6, 1
    return colors, ["Noise" if label < 0 else f"Cluster {label}" for label in classes]


def _draw_levels(
    ax: Axes, xx: Array, yy: Array, values: Array, margins: bool
) -> list[canvas.Entry]:
    def draw(levels: list[int], style: Any, width: float) -> bool:
        if levels := [level for level in levels if values.min() < level < values.max()]:
            ax.contour(xx, yy, values, levels, colors="0.15", linestyles=style, linewidths=width)
        return bool(levels)

    draw([0], "solid", 1.2)
    if margins and draw([-1, 1], "dashed", 0.8):
        return [(Line2D([], [], color="0.15", linestyle="dashed", linewidth=0.8), "Margin")]
    return []


def _support_vectors(steps: list[Any], svm: Any, X: Any, rows: Array, shown: Array) -> Array:
    """Those to ring, in the units of X. A sample of the rows shows its own share of them."""
    if same_rows(as_rows(transformed(steps, X)), svm.support_, svm.support_vectors_):
        return rows[np.intersect1d(svm.support_, shown)]
    if steps:
        return rows[:0]
    vectors = same_kind_as(svm.support_vectors_, sparse=False)
    return vectors[canvas.sample(len(vectors))]
