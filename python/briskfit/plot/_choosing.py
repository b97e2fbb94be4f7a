"""Curves that help to choose k for k-means, and eps for DBSCAN."""

from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.utils import check_scalar

from briskfit import _dbscan
from briskfit._checks import Array
from briskfit._cluster_scores import ChoiceOfK
from briskfit.plot import _canvas as canvas

# Each criterion's name, and the sign that makes higher better.
_CRITERIA = {
    "silhouette": ("Silhouette", 1),
    "calinski_harabasz": ("Calinski-Harabasz score", 1),
    "davies_bouldin": ("Davies-Bouldin score", -1),
}
_CURVE_POINTS = 4_000


def choose_k(choice: ChoiceOfK, *, criterion: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw a score and the inertia against k, and mark the chosen k.

    Parameters
    ----------
    choice : ChoiceOfK
        What `briskfit.choose_k` returned.
    criterion : {"silhouette", "calinski_harabasz", "davies_bouldin"}, optional
        The score to draw. The default is the first of these that is best at the chosen k.
    ax : matplotlib.axes.Axes, optional
        The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes of the score. The inertia has twin axes, with its scale on the right.
    """
    if not isinstance(choice, ChoiceOfK):
        raise TypeError(
            f"plot.choose_k needs the result of briskfit.choose_k(X), not {type(choice).__name__}."
        )
    table = np.sort(choice.table, order="k")
    criterion = criterion or _criterion_behind(table, choice.best_k)
    if criterion not in _CRITERIA:
        raise ValueError(f"criterion must be one of {tuple(_CRITERIA)}, not {criterion!r}.")
    name, sign = _CRITERIA[criterion]

    ax = canvas.axes_for(ax)
    (score,) = ax.plot(table["k"], table[criterion], "o-", color="C0")
    best = ax.axvline(choice.best_k, color="C3", linestyle=":")
    twin = ax.twinx()
    (inertia,) = twin.plot(table["k"], table["inertia"], "s--", color=canvas.GREY, markersize=4)
    twin.set_ylabel("Inertia", color=canvas.GREY)
    twin.set_ylim(bottom=0)
    # A legend avoids only the lines of its own axes, so it gets a clear band above both curves.
    for axes in ax, twin:
        low, high = axes.get_ylim()
        axes.set_ylim(low, high + 0.12 * (high - low))
    labels = [name, "Inertia", f"Chosen: k = {choice.best_k}"]
    ax.legend([score, inertia, best], labels, loc="upper right", ncols=3, fontsize="small")
    ax.xaxis.set_major_locator(canvas.whole_ticks())
    better = "higher" if sign > 0 else "lower"
    canvas.name_axes(ax, "Number of clusters, k", f"{name} ({better} is better)")
    return ax


def _criterion_behind(table: Array, best_k: int) -> str:
    for criterion, (_, sign) in _CRITERIA.items():
        merits = np.nan_to_num(sign * table[criterion], nan=-np.inf)
        if merits[table["k"] == best_k].max() == merits.max():
            return criterion
    return "silhouette"


def k_distances(
    X: Any,
    min_samples: int = 5,
    *,
    eps: float | None = None,
    ax: Axes | None = None,
    **search_params: Any,
) -> Axes:
    """Draw the sorted distances from which rows are core. A good `eps` lies at the bend.

    Parameters
    ----------
    X : array, table or sparse matrix
        Every row is measured.
    min_samples : int, default=5
        As in `DBSCAN`: a row counts itself.
    eps : float, optional
        Marked with a line, and with the share of rows that it makes core.
    ax : matplotlib.axes.Axes, optional
        The default is a new figure.
    **search_params
        Passed to `briskfit.k_distances`: `metric`, `metric_params`, `p` and `n_jobs`.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if eps is not None:
        check_scalar(eps, "eps", Real, min_val=0, include_boundaries="neither")
    curve = _dbscan.k_distances(X, min_samples, **search_params)
    # The curve only rises, so between these ranks it cannot stray by as much as a pixel.
    ranks = np.linspace(0, len(curve) - 1, min(len(curve), _CURVE_POINTS)).round().astype(np.intp)

    ax = canvas.axes_for(ax)
    ax.plot(ranks + 1, curve[ranks], color="C0")
    if eps is not None:
        line, core = ax.axhline(eps, color="C3", linestyle=":"), np.count_nonzero(curve <= eps)
        canvas.legend(ax, [(line, f"eps = {eps:g}: {core:,} of {len(curve):,} rows are core")])
    ax.set_ylim(bottom=0)
    ax.xaxis.set_major_locator(canvas.whole_ticks())
    canvas.name_axes(ax, "Rows, sorted by distance", f"Distance that takes in {min_samples} rows")
    return ax
