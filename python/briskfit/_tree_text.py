"""A decision tree in words."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from briskfit._checks import Array
from briskfit._tree_structure import LEAF, Tree

# A node's prediction, as text.
Verdict = Callable[[int], str]


def condition(tree: Tree, node: int, goes_left: bool, names: Sequence[Any], gaps: Array) -> str:
    """`gaps` marks the features that had missing values in training."""
    feature, threshold = tree.feature[node], tree.threshold[node]
    if np.isinf(threshold):
        return f"{names[feature]} is {'not ' * goes_left}missing"
    # Fifteen digits hide the noise of a midpoint, and a few digits could be wrong for large values.
    text = f"{names[feature]} {'<=' if goes_left else '>'} {threshold:.15g}"
    takes_missing = gaps[feature] and bool(tree.missing_go_to_left[node]) == goes_left
    return text + " or missing" * bool(takes_missing)


def _shared_verdict(tree: Tree, node: int, verdict: Verdict) -> str | None:
    """What all the leaves under a node predict, if they agree, so that it can stand as a leaf."""
    left, right = tree.children_left, tree.children_right
    # Breadth first, since the nearest leaves usually settle it.
    shared, queue = None, [node]
    for below in queue:
        if left[below] != LEAF:
            queue += left[below], right[below]
        elif shared is None:
            shared = verdict(below)
        elif verdict(below) != shared:
            return None
    return shared


def rules(tree: Tree, verdict: Verdict, names: Sequence[Any], gaps: Array) -> str:
    tree.parents()  # Refuses a cycle, on which the walk would never end.
    lines = []
    stack: list[tuple[int, int, str]] = [(0, -1, "")]
    while stack:
        node, depth, test = stack.pop()
        text = f"{'    ' * depth}if {test}:" if test else ""
        if (shared := _shared_verdict(tree, node, verdict)) is not None:
            count = tree.n_node_samples[node]
            text += f"{' ' * bool(test)}{shared} ({count} row{'s' * int(count != 1)})"
        else:
            for goes_left, children in ((False, tree.children_right), (True, tree.children_left)):
                stack.append(
                    (children[node], depth + 1, condition(tree, node, goes_left, names, gaps))
                )
        if text:
            lines.append(text)
    return "\n".join(lines)


def conditions(
    tree: Tree, verdict: Verdict, path: Array, row: Array, names: Sequence[Any]
) -> list[str]:
    """What the row met on its path, as far as the line of `rules` that gives its prediction.

    A later, tighter bound on a feature replaces an earlier one.
    """
    while len(path) > 1 and _shared_verdict(tree, path[-2], verdict) is not None:
        path = path[:-1]
    found: dict[tuple[int, bool | None], str] = {}
    no_gaps = np.zeros(len(row), bool)
    bounded = {tree.feature[node] for node in path[:-1] if np.isfinite(tree.threshold[node])}
    for node, child in itertools.pairwise(path):
        feature, goes_left = tree.feature[node], bool(child == tree.children_left[node])
        if np.isnan(row[feature]):
            found[feature, None] = f"{names[feature]} is missing"
        # Any bound already says that the value is not missing.
        elif np.isfinite(tree.threshold[node]) or feature not in bounded:
            found[feature, goes_left] = condition(tree, node, goes_left, names, no_gaps)
    return list(found.values())
