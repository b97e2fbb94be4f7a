"""Rows coloured by their cluster."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from matplotlib.axes import Axes
from sklearn.base import is_clusterer
from sklearn.decomposition import PCA

from briskfit._checks import Array, Rows, as_rows, same_kind_as, unit_rows
from briskfit.plot import _canvas as canvas
from briskfit.plot._inputs import column_names, output_names, same_rows, transformed, unwrap

_MOST_NUMBERED = 30


def clusters(model: Any, X: Any, *, ax: Axes | None = None) -> Axes:
    """Draw rows in the colour of their cluster.

    k-means gets numbered centres; with the cosine metric, or in the units before a pipeline, they
    are drawn at the clusters' means. DBSCAN's core, border and noise rows get a marker each; core
    and border are told apart only if X holds the training rows.

    Parameters
    ----------
    model : fitted clusterer, or a pipeline that ends in one
    X : array, table or sparse matrix
        More than two columns are projected on their first two principal components; with the
        cosine metric, after scaling rows to length 1. With a pipeline, two numeric columns are
        drawn as given, and anything else as the clusterer sees it.
    ax : matplotlib.axes.Axes, optional
        The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    steps, final = unwrap(model)
    if not is_clusterer(final):
        raise TypeError(
            f"plot.clusters needs a clusterer such as KMeans or DBSCAN, not "
            f"{type(final).__name__}. For a classifier, use plot.boundary."
        )
    metric = getattr(final, "metric", None)
    if metric == "precomputed":
        raise ValueError(
            "With metric='precomputed', X holds distances, so the rows have no positions to draw. "
            "Scatter your own coordinates with c=model.labels_."
        )
    seen = transformed(steps, X)
    rows = as_rows(seen)
    labels, is_core = _assignment(final, seen, rows)
    centers = getattr(final, "cluster_centers_", None)
    names = column_names(seen, final, rows.shape[1])
    if steps and (given := _two_columns(X)) is not None:
        rows, names = given, column_names(X, model, 2)
        centers = None if centers is None else _means(rows, labels, len(centers))
    elif steps and not hasattr(seen, "columns"):
        names = output_names(steps, getattr(X, "columns", None)) or names

    shown = canvas.sample(len(labels), labels)
    points = rows[shown]
    if rows.shape[1] > 2:
        points = unit_rows(points)[0] if metric == "cosine" else points
        points, centers, names = _projected(points, centers)
    else:
        points = same_kind_as(points, sparse=False)
    if metric == "cosine" and centers is not None:
        # These centres are directions of length 1, which would be drawn outside their clusters.
        centers = _means(points, labels[shown], len(centers))

    ax = canvas.axes_for(ax)
    if rows.shape[1] == 1:
        points, names = np.column_stack([points, labels[shown]]), [names[0], "Cluster"]
        if centers is not None:
            centers = np.column_stack([centers, np.arange(len(centers))])
        ax.yaxis.set_major_locator(canvas.whole_ticks())
    colors = canvas.palette(labels.max() + 1 if centers is None else len(centers))
    entries = _draw_rows(
        ax, points, labels[shown], None if is_core is None else is_core[shown], colors
    )
    if centers is not None:
        _draw_centers(ax, centers, colors)
        entries.append((canvas.key("black", markerfacecolor="white", markersize=9), "Centre"))
    canvas.name_axes(ax, *names)
    canvas.legend(ax, entries)
    canvas.note_sample(ax, len(shown), len(labels))
    return ax


def _assignment(model: Any, X: Any, rows: Rows) -> tuple[Array, Array | None]:
    """Each row's cluster, and for DBSCAN's training rows, whether it is core."""
    # Without `components_`, as on Dask, nothing can show that X holds the training rows.
    core = getattr(model, "core_sample_indices_", None) if hasattr(model, "components_") else None
    count = rows.shape[0]
    could_be_training = count == len(getattr(model, "labels_", ()))
    if core is not None and could_be_training and same_rows(rows, core, model.components_):
        is_core = np.zeros(count, bool)
        is_core[core] = True
        return model.labels_, is_core
    if hasattr(model, "predict"):
        return model.predict(X), None
    if core is not None or not could_be_training:
        raise ValueError(
            f"{type(model).__name__} cannot label new rows. Pass the X that it was fitted on."
        )
    return np.asarray(model.labels_), None


def _two_columns(X: Any) -> Rows | None:
    """X as rows, if it is two columns of finite numbers."""
    try:
        rows = as_rows(X, accept_sparse=False) if np.shape(X)[1:] == (2,) else None
    except (TypeError, ValueError):
        return None
    return rows if rows is not None and np.isfinite(rows).all() else None


def _means(points: Array, labels: Array, count: int) -> Array:
    """Each cluster's mean; NaN for one without rows."""
    sizes = np.bincount(labels, minlength=count)
    sums = [np.bincount(labels, column, count) for column in points.T]
    return np.column_stack(sums) / np.where(sizes, sizes, np.nan)[:, None]


def _projected(rows: Rows, centers: Array | None) -> tuple[Array, Array | None, list[str]]:
    names = ["Principal component 1", "Principal component 2"]
    if abs(rows.max(axis=0) - rows.min(axis=0)).max() == 0:
        raise ValueError("All the rows of X are the same, so there is no direction to project on.")
    # The sparse solver needs more rows than components.
    rows = rows.toarray() if sp.issparse(rows) and rows.shape[0] <= 2 else rows
    pca = PCA(2, random_state=0).fit(rows.astype(np.float64, copy=False))
    shares = pca.explained_variance_ratio_
    names = [f"{name} ({share:.0%} of variance)" for name, share in zip(names, shares, strict=True)]
    return pca.transform(rows), None if centers is None else pca.transform(centers), names


def _draw_rows(
    ax: Axes, points: Array, labels: Array, is_core: Array | None, colors: Array
) -> list[canvas.Entry]:
    style, entries = canvas.dot_style(len(points)), list[canvas.Entry]()
    is_noise = labels < 0
    is_solid = ~is_noise if is_core is None else is_core
    is_border = ~is_noise & ~is_solid
    ax.scatter(*points[is_solid].T, facecolors=colors[labels[is_solid]], alpha=0.8, **style)
    if is_core is not None and is_core.any():
        entries.append((canvas.key("0.2"), "Core"))
    style["linewidths"] = 0.9
    if is_border.any():
        edges: Any = colors[labels[is_border]]
        ax.scatter(*points[is_border].T, facecolors="none", edgecolors=edges, **style)
        entries.append((canvas.key("0.2", markerfacecolor="none"), "Border"))
    if is_noise.any():
        ax.scatter(*points[is_noise].T, color=canvas.GREY, marker="x", zorder=0.9, **style)
        entries.append((canvas.key(canvas.GREY, "x"), "Noise"))
    return entries


def _draw_centers(ax: Axes, centers: Array, colors: Array) -> None:
    numbered = len(centers) <= _MOST_NUMBERED
    size, width = (210, 2.2) if numbered else (25, 1)
    rims = (0.75 * colors[:, :3]).tolist()
    ax.scatter(centers[:, 0], centers[:, 1], size, "white", edgecolors=rims, lw=width, zorder=3)
    for label, (x, y) in enumerate(centers if numbered else ()):
        if np.isfinite(x):
            ax.text(x, y, str(label), ha="center", va="center_baseline", fontsize=8, zorder=4)
