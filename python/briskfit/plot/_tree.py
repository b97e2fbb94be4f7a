"""A decision tree as boxes and branches."""

import textwrap
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.text import Text
from sklearn.utils import check_scalar

from briskfit._checks import Array
from briskfit._tree_structure import LEAF
from briskfit.plot import _canvas as canvas
from briskfit.plot._inputs import column_names, output_names, unwrap

_FONT_SIZE = 11.0
_PADDING = 0.4  # Round a box's text, in font sizes.
_MOST_TIPS = 128


def tree(
    model: Any,
    *,
    max_depth: int | None = 3,
    feature_names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a decision tree. Rows that meet a node's condition go left.

    Colour shows the predicted class, stronger in purer nodes, or the predicted value. Text shrinks
    to fit the axes. Thresholds are rounded; the model's `rules` method gives them in full.

    Parameters
    ----------
    model : fitted decision tree, or a pipeline that ends in one
        Of a forest, pass one of its `estimators_`.
    max_depth : int or None, default=3
        The levels of splits to draw, or None for all. A node that goes deeper has a dashed box.
    feature_names : list of str, optional
        The default is the names that the model was fitted with.
    ax : matplotlib.axes.Axes, optional
        The default is a new figure, sized to the tree.

    Returns
    -------
    matplotlib.axes.Axes
    """
    steps, final = unwrap(model)
    if not hasattr(final, "tree_"):
        cure = " Pass one tree, such as estimators_[0]." if hasattr(final, "estimators_") else ""
        raise TypeError(f"plot.tree needs a decision tree, not {type(final).__name__}.{cure}")
    if max_depth is not None:
        check_scalar(max_depth, "max_depth", Integral, min_val=0)
    nodes, count = final.tree_, final.n_features_in_
    if feature_names is None:
        feature_names = output_names(steps, None) or column_names(None, final, count)
    names = list(feature_names)
    if len(names) != count:
        raise ValueError(f"feature_names must have {count} names, not {len(names)}.")
    places, tips = _layout(nodes, max_depth)
    levels = 1 + max(depth for _, depth in places.values())
    colors = _colors(final, list(places))

    ax = canvas.axes_for(ax, (max(5, 1.45 * len(tips)), max(2.5, 1.25 * levels)))
    boxes, answers = {}, []
    for (node, place), color in zip(places.items(), colors, strict=True):
        rows = nodes.n_node_samples[node]
        lines = [_verdict(final, node), f"{rows:,} row{'s' * int(rows != 1)}"]
        is_cut = node in tips and nodes.children_left[node] != LEAF
        if is_cut:
            lines.append("splits further")
        elif node not in tips:
            lines.insert(0, _condition(final, node, names))
            children = nodes.children_left[node], nodes.children_right[node]
            for child, answer in zip(children, ("yes", "no"), strict=True):
                answers.append(_draw_branch(ax, place, places[child], answer))
        frame = {"boxstyle": f"round,pad={_PADDING}", "fc": color, "ec": "0.35", "lw": 0.8}
        frame["ls"] = "--" if is_cut else "-"
        boxes[place] = _text(ax, place, "\n".join(lines), frame)
    ax.set(xlim=(-0.5, len(tips) - 0.5), ylim=(levels - 0.5, -0.5))
    ax.set_axis_off()
    ax.add_artist(_FontFitter(ax, boxes, answers))
    return ax


def _layout(nodes: Any, max_depth: int | None) -> tuple[dict[int, tuple[float, int]], set[int]]:
    """Each drawn node's place across and its depth, and the nodes at which the drawing ends."""
    depths, across, stack = {}, dict[int, float](), [(0, 0)]
    left, right = nodes.children_left, nodes.children_right
    while stack:
        node, depth = stack.pop()
        depths[node] = depth
        if left[node] == LEAF or depth == max_depth:
            across[node] = len(across)
        else:
            stack += (int(right[node]), depth + 1), (int(left[node]), depth + 1)
        if len(across) + len(stack) > _MOST_TIPS:
            raise ValueError(
                f"The picture would be more than {_MOST_TIPS} boxes wide, too many to read. "
                "Lower max_depth, or print the model's rules()."
            )
    tips = set(across)
    for node in reversed(depths):
        if node not in tips:
            across[node] = (across[left[node]] + across[right[node]]) / 2
    return {node: (across[node], depth) for node, depth in depths.items()}, tips


def _number(value: float, digits: int) -> str:
    """Rounded, but never in the digits before the point: a threshold may be a timestamp."""
    if 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:,.1f}".removesuffix(".0")
    return f"{value:,.{digits}g}"


def _wrapped(name: Any) -> str:
    return textwrap.fill(str(name), 18, break_long_words=False)


def _condition(model: Any, node: int, names: Sequence[str]) -> str:
    feature, threshold = model.tree_.feature[node], model.tree_.threshold[node]
    name = _wrapped(names[feature])
    if np.isinf(threshold):
        return f"{name}\nis not missing"
    bound = f"≤ {_number(threshold, 5)}"
    text = f"{name} {bound}" if len(name) + len(bound) < 18 else f"{name}\n{bound}"
    had_gaps = hasattr(model, "_gaps") and model._gaps[feature]
    return f"{text}\nor missing" if had_gaps and model.tree_.missing_go_to_left[node] else text


def _verdict(model: Any, node: int) -> str:
    values = model.tree_.value[node]
    if not hasattr(model, "classes_"):
        return "\n".join(f"predicts {_number(value, 4)}" for value in values[:, 0])
    classes = [model.classes_] if len(values) == 1 else model.classes_
    return "\n".join(
        f"{_wrapped(labels[shares.argmax()])} ({shares.max():.0%})"
        for labels, shares in zip(classes, values, strict=True)
    )


def _colors(model: Any, drawn: list[int]) -> Array:
    """Tints, by the first output, that are pale enough to carry black text."""
    values = model.tree_.value[drawn, 0]
    if hasattr(model, "classes_"):
        count = values.shape[1]
        hues = canvas.palette(count)[values.argmax(axis=1), :3]
        strength = np.clip((values.max(axis=1) * count - 1) / max(count - 1, 1), 0, 1)
    else:
        hues = canvas.palette(1)[:, :3]
        strength = (values[:, 0] - values.min()) / (np.ptp(values) or 1)
    return 1 - (0.06 + 0.5 * strength[:, None]) * (1 - hues)


def _text(ax: Axes, place: tuple[float, float], text: str, frame: dict[str, Any]) -> Text:
    # Outside the layout, because the text follows the size of the axes and not the reverse.
    return ax.text(
        *place, text, ha="center", va="center", color="black", bbox=frame, in_layout=False,
        **canvas.LITERAL,
    )  # fmt: skip


def _draw_branch(ax: Axes, start: tuple[float, int], end: tuple[float, int], answer: str) -> Text:
    (x0, y0), (x1, y1) = start, end
    middle = (y0 + y1) / 2
    ax.plot([x0, x0, x1, x1], [y0, middle, middle, y1], color=canvas.GREY, linewidth=0.8)
    return _text(ax, (x1, middle), answer, {"fc": "white", "lw": 0, "boxstyle": "square,pad=0.15"})


class _FontFitter(Artist):
    """Sizes the text just before it is drawn: only then is the size of the axes settled."""

    def __init__(self, ax: Axes, boxes: dict[tuple[float, int], Text], answers: list[Text]) -> None:
        super().__init__()
        self._ax, self._boxes, self._answers = ax, boxes, answers
        self.set(zorder=0, in_layout=False)

    def draw(self, renderer: RendererBase) -> None:
        unit = abs(np.diff(self._ax.transData.transform([(0, 0), (1, 1)]), axis=0)[0])
        border = 2 * _PADDING * _FONT_SIZE * self._ax.figure.dpi / 72
        scale, (first, last) = 1.0, self._ax.get_xlim()
        # The boxes come from left to right within each level.
        previous: dict[int, tuple[float, float]] = {}
        for (x, depth), box in self._boxes.items():
            box.set_fontsize(_FONT_SIZE)
            width, height = np.add(box.get_window_extent(renderer).size, border) / unit
            scale = min(scale, 0.74 / height)
            if first < x < last:
                scale = min(scale, 1.9 * min(x - first, last - x) / width)
            if depth in previous:
                left, left_width = previous[depth]
                scale = min(scale, 1.84 * (x - left) / (width + left_width))
            previous[depth] = x, width
        for box in self._boxes.values():
            box.set_fontsize(scale * _FONT_SIZE)
        for answer in self._answers:
            answer.set_fontsize(0.85 * scale * _FONT_SIZE)
