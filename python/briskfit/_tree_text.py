"""A decision tree in words."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from briskfit._checks import Array
from briskfit._tree_structure import LEAF, Tree


def condition(tree: Tree, node: int, goes_left: bool, names: Sequence[Any], gaps: Array) -> str:
    """`gaps` marks the features that had missing values in training."""
    feature, threshold = tree.feature[node], tree.threshold[node]
    if np.isinf(threshold):
        return f"{names[feature]} is {'not ' * goes_left}missing"
    # Fifteen digits hide the noise of a midpoint, and a few digits could be wrong for large values.
    text = f"{names[feature]} {'<=' if goes_left else '>'} {threshold:.15g}"
    takes_missing = gaps[feature] and bool(tree.missing_go_to_left[node]) == goes_left
    return text + " or missing" * bool(takes_missing)


def merged_leaves(tree: Tree, verdicts: Sequence[Any]) -> list[bool]:
    """Whether all the leaves under each node share one verdict, so that it can stand as a leaf."""
    left, right = tree.children_left.tolist(), tree.children_right.tolist()
    is_leaf, shared = [child == LEAF for child in left], list(verdicts)
    for node in reversed(range(tree.node_count)):
        a, b = left[node], right[node]
        if a != LEAF and is_leaf[a] and is_leaf[b] and shared[a] == shared[b]:
            is_leaf[node], shared[node] = True, shared[a]
    return is_leaf


def rules(tree: Tree, verdicts: Sequence[str], names: Sequence[Any], gaps: Array) -> str:
    is_leaf, lines = merged_leaves(tree, verdicts), []
    stack: list[tuple[int, int, str]] = [(0, -1, "")]
    while stack:
        node, depth, test = stack.pop()
        text = f"{'    ' * depth}if {test}:" if test else ""
        if is_leaf[node]:
            leaf, count = node, tree.n_node_samples[node]
            while tree.children_left[leaf] != LEAF:
                leaf = tree.children_left[leaf]
            text += f"{' ' * bool(test)}{verdicts[leaf]} ({count} row{'s' * int(count != 1)})"
        else:
            for goes_left, children in ((False, tree.children_right), (True, tree.children_left)):
                stack.append(
                    (children[node], depth + 1, condition(tree, node, goes_left, names, gaps))
                )
        if text:
            lines.append(text)
    return "\n".join(lines)


def conditions(tree: Tree, path: Array, row: Array, names: Sequence[Any]) -> list[str]:
    """What the row met on its path. A later, tighter bound on a feature replaces an earlier one."""
    found: dict[tuple[int, bool | None], str] = {}
    no_gaps = np.zeros(len(row), bool)
    for node, child in itertools.pairwise(path):
        feature, goes_left = tree.feature[node], bool(child == tree.children_left[node])
        if np.isnan(row[feature]):
            found[feature, None] = f"{names[feature]} is missing"
        # Any bound already says that the value is not missing.
        elif np.isfinite(tree.threshold[node]) or (feature, True) not in found:
            found[feature, goes_left] = condition(tree, node, goes_left, names, no_gaps)
    return list(found.values())
