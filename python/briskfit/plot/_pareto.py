"""The trade-off that a search with several objectives found."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from scipy.optimize import OptimizeResult

from briskfit._checks import Array
from briskfit.plot import _canvas as canvas


def pareto(
    result: OptimizeResult, *, names: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the points that no other dominates.

    Two objectives are the two axes, with the rest of the population in grey. A third is shown as
    colour. With more, each point is a line across the objectives, each scaled to its own range.

    Parameters
    ----------
    result : scipy.optimize.OptimizeResult
        What `ga.pareto` returned.
    names : list of str, optional
        A name for each objective.
    ax : matplotlib.axes.Axes, optional
        The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(result, OptimizeResult):
        raise TypeError(f"plot.pareto needs the result of ga.pareto, not {type(result).__name__}.")
    front = np.asarray(result.fun)
    if front.ndim != 2:
        raise ValueError("This search had one objective, so it has no front. Use plot.history.")
    count = front.shape[1]
    if names is None:
        names = [f"Objective {place + 1}" for place in range(count)]
    if isinstance(names, str) or len(names) != count:
        raise ValueError(f"names must list {count} names, one for each objective, not {names!r}.")

    ax = canvas.axes_for(ax)
    if count > 3:
        _draw_parallel(ax, front, names)
        return ax
    style = canvas.dot_style(len(front))
    if count == 3:
        dots = ax.scatter(front[:, 0], front[:, 1], c=front[:, 2], **style)
        ax.figure.colorbar(dots, ax=ax).set_label(names[2], **canvas.LITERAL)
    else:
        ax.scatter(*front.T, color="C0", zorder=2, **style)
        # If no point met the constraints, the front holds those that came closest.
        label = "Pareto front" if result.get("success", True) else "Least infeasible"
        entries: list[canvas.Entry] = [(canvas.key("C0"), label)]
        on_front = set(map(tuple, front))
        rest = [
            point for point in result.get("population_values", ()) if tuple(point) not in on_front
        ]
        if rest:
            ax.scatter(*np.transpose(rest), color="0.7", **style)
            entries.append((canvas.key("0.7"), "Rest of the population"))
        canvas.legend(ax, entries)
    canvas.name_axes(ax, names[0], names[1])
    return ax


def _draw_parallel(ax: Axes, front: Array, names: Sequence[str]) -> None:
    front = np.ma.masked_invalid(front)
    low, high = front.min(axis=0), front.max(axis=0)
    ax.plot(((front - low) / np.where(high > low, high - low, 1)).T, color="C0", alpha=0.35, lw=1)
    paper = {"facecolor": "white", "linewidth": 0, "pad": 1}
    for height, ends in (-0.05, low), (1.05, high):
        for place, end in enumerate(ends.filled(np.nan)):
            ax.text(place, height, f"{end:.3g}", ha="center", va="center", size="small", bbox=paper)
    ax.set(xlim=(-0.5, len(names) - 0.5), ylim=(-0.1, 1.1))
    ax.set_xticks(range(len(names)), names, rotation=30, ha="right", **canvas.LITERAL)
    ax.set_yticks([0, 1], ["Lowest", "Highest"])
    ax.grid(axis="x", color="0.3")
