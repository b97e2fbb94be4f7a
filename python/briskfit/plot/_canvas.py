"""What every picture shares: axes, literal text, colours, legends and samples."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from briskfit._checks import Array

MAX_POINTS = 20_000
GREY = "0.45"
# Keeps matplotlib from reading "$" or "_" in a user's names as mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}

Entry = tuple[Artist, str]


def axes_for(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    """The given axes, or those of a new figure."""
    if ax is None:
        return plt.subplots(figsize=size, layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(
            f"ax must be one matplotlib Axes, not {type(ax).__name__}. "
            "Of a grid from plt.subplots, pass one cell, such as axes.flat[0]."
        )
    return ax


def name_axes(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(x, **LITERAL)
    ax.set_ylabel(y, **LITERAL)


def whole_ticks() -> MaxNLocator:
    return MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])


def palette(count: int) -> Array:
    """RGBA rows for `count` groups. None is grey, which stands for noise; they repeat after 18."""
    paired = mpl.colormaps["tab20"](np.delete(np.arange(20), [14, 15]))
    return np.concatenate([paired[::2], paired[1::2]])[np.arange(count) % len(paired)]


def dot_style(count: int) -> dict[str, Any]:
    """Dots shrink as they multiply, and many become an image so that a PDF stays small."""
    size = float(np.clip(600 / np.sqrt(max(count, 1)), 4, 30))
    return {"s": size, "linewidths": 0, "rasterized": count > 5_000}


def key(color: Any, marker: str = "o", **style: Any) -> Line2D:
    """A marker for the legend, whose size does not depend on that of the dots."""
    return Line2D([], [], color=color, marker=marker, linestyle="", **style)


def legend(ax: Axes, entries: Sequence[Entry], title: str | None = None) -> None:
    if not entries:
        return
    # Some versions of matplotlib drop a label that starts with "_", so the text goes in afterwards.
    box = ax.legend(
        [handle for handle, _ in entries],
        ["label"] * len(entries),
        loc="best",
        fontsize="small",
        title=title,
        title_fontsize="small",
        ncols=1 + (len(entries) > 8),
    )
    box.get_title().set(**LITERAL)
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set(text=label, **LITERAL)


def sample(count: int, groups: Array | None = None) -> Array:
    """The rows to draw, in order: all, or a fixed sample that misses none of the `groups`."""
    if count <= MAX_POINTS:
        return np.arange(count)
    chosen = np.random.default_rng(0).choice(count, MAX_POINTS, replace=False)
    if groups is not None:
        missed = np.flatnonzero(~np.isin(groups, groups[chosen]))
        firsts = missed[np.unique(groups[missed], return_index=True)[1]]
        chosen = np.concatenate([chosen, firsts[:MAX_POINTS]])
    return np.sort(chosen)


def note_sample(ax: Axes, shown: int, count: int) -> None:
    if shown < count:
        ax.text(
            0.99,
            0.01,
            f"Showing {shown:,} of {count:,} rows",
            transform=ax.transAxes,
            ha="right",
            va="bottom",
            fontsize="small",
            color="0.25",
            bbox={"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1},
            zorder=6,
        )
