"""A fitted tree's arrays, and what can be read from them."""

import dataclasses
import heapq
from typing import Any

import numpy as np

from briskfit import _briskfit
from briskfit._checks import Array, as_rows
from briskfit._threads import work_for

# Node in cpp/tree/tree.h.
NODE = np.dtype(
    [("threshold", "f8"), ("left", "i4"), ("right", "i4"), ("feature", "i4"), ("missing", "i4")]
)
LEAF = -1


@dataclasses.dataclass(eq=False, repr=False)
class Tree:
    """The `tree_` of a decision tree: scikit-learn's arrays, with an entry for each node.

    Node 0 is the root. A row goes left if its `feature` is at most the `threshold`. `value` has the
    shape (node_count, n_outputs, max_n_classes), and holds class shares or predictions.
    """

    __module__ = "briskfit"

    nodes: Array
    impurity: Array
    n_node_samples: Array
    weighted_n_node_samples: Array
    value: Array
    max_depth: int
    n_features: int
    n_classes: Array

    children_left = property(lambda self: self.nodes["left"])
    children_right = property(lambda self: self.nodes["right"])
    feature = property(lambda self: self.nodes["feature"])
    threshold = property(lambda self: self.nodes["threshold"])
    missing_go_to_left = property(lambda self: self.nodes["missing"])
    node_count = capacity = property(lambda self: len(self.nodes))
    n_leaves = property(lambda self: int(np.sum(self.children_left == LEAF)))
    n_outputs = property(lambda self: self.value.shape[1])
    max_n_classes = property(lambda self: self.value.shape[2])

    def apply(self, X: Any) -> Array:
        """The leaf that each row ends in."""
        return _briskfit.find_leaves(as_rows(X), True, [self.nodes], work_for(None))[:, 0]

    def parents(self) -> Array:
        """Each node's parent; -1 for the root."""
        parents, inner = np.full(self.node_count, -1), np.flatnonzero(self.children_left != LEAF)
        for children in self.children_left[inner], self.children_right[inner]:
            if np.any((children <= inner) | (children >= self.node_count)):
                raise ValueError("tree_ is not a tree: the model was altered.")
            parents[children] = inner
        return parents

    def compute_node_depths(self) -> Array:
        """Each node's depth, counting the root as 1."""
        depths, above = np.ones(self.node_count, np.intp), self.parents()
        # Each round doubles how far every node has looked up.
        while len(nodes := np.flatnonzero(above >= 0)):
            depths[nodes], above[nodes] = depths[nodes] + depths[above[nodes]], above[above[nodes]]
        return depths

    def compute_feature_importances(self, normalize: bool = True) -> Array:
        """How much the splits on each feature lower the weighted impurity."""
        risk, inner = self._risks(), np.flatnonzero(self.children_left != LEAF)
        falls = risk[inner] - risk[self.children_left[inner]] - risk[self.children_right[inner]]
        sums = np.bincount(self.feature[inner], falls, self.n_features).astype(np.float64)
        return sums / sums.sum() if normalize and sums.sum() > 0 else sums

    def pruning_path(self) -> tuple[Array, Array]:
        """Cuts the weakest link again and again: each cut's alpha, and the impurity after it."""
        own, parents = self._risks().tolist(), self.parents().tolist()
        left, right = self.children_left.tolist(), self.children_right.tolist()
        below, leaves = own.copy(), [1] * len(own)

        def link(node: int) -> tuple[float, int]:
            below[node] = below[left[node]] + below[right[node]]
            leaves[node] = leaves[left[node]] + leaves[right[node]]
            return (own[node] - below[node]) / (leaves[node] - 1), node

        heap = sorted(link(node) for node in reversed(range(len(own))) if left[node] != LEAF)
        alphas, impurities, is_gone = [0.0], [below[0]], [False] * len(own)
        while leaves[0] > 1:
            entry = alpha, node = heapq.heappop(heap)
            if is_gone[node]:
                continue
            # Cutting below a node only strengthens it, so a stale entry can be put back later.
            if (fresh := link(node)) > entry:
                heapq.heappush(heap, fresh)
                continue
            below[node], leaves[node], stack = own[node], 1, [node]
            while stack:
                if not is_gone[gone := stack.pop()] and left[gone] != LEAF:
                    stack += left[gone], right[gone]
                is_gone[gone] = True
            while (node := parents[node]) >= 0:
                link(node)
            alphas.append(max(alpha, alphas[-1]))
            impurities.append(below[0])
        return np.array(alphas), np.array(impurities)

    def _risks(self) -> Array:
        return self.impurity * self.weighted_n_node_samples / self.weighted_n_node_samples[0]
