"""CART: every split of every node is tried, and its two sides are measured from scratch."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from briskfit._tree_structure import NODE

from .base import Array, dense, random_words, weighted_median


@dataclasses.dataclass
class _Draft:
    rows: Array
    depth: int
    path: int  # Names the node's random stream.
    value: Array
    loss: float  # Weight times impurity, summed over the outputs.
    gain: float = -np.inf
    split: tuple[float, int, bool] | None = None  # Threshold, feature, and if NaN goes left.
    children: tuple["_Draft", ...] = ()


@dataclasses.dataclass
class _Grower:
    X: Array
    y: Array
    classes: int
    criterion: str
    weights: Array
    options: dict[str, Any]
    key: int

    def measure(self, rows: Array) -> tuple[Array, float]:
        """The value of a leaf with these rows, and its loss."""
        y, weights = self.y[rows], self.weights[rows]
        if self.criterion in ("gini", "entropy"):
            counts = [np.bincount(column.astype(int), weights, self.classes) for column in y.T]
            value = np.array(counts) / weights.sum()
            shares = value[value > 0]
            surprise = 1 - shares if self.criterion == "gini" else -np.log2(shares)
            return value, weights.sum() * (shares @ surprise)
        if self.criterion == "absolute_error":
            center = np.array([weighted_median(column, weights) for column in y.T])
            return center[:, None], np.sum(weights @ np.abs(y - center))
        center = y[0] + weights @ (y - y[0]) / weights.sum()
        if self.criterion == "squared_error":
            return center[:, None], np.sum(weights @ np.square(y - center))
        ratios = np.divide(y, center, out=np.ones_like(y), where=y > 0)
        return center[:, None], np.sum(weights @ (y * np.log(ratios)))

    def candidates(self, values: Array, share: float | None) -> Iterator[tuple[float, bool | None]]:
        """Thresholds, and whether missing values go left."""
        levels = np.unique(values[~np.isnan(values)])
        middles = levels[:-1] / 2 + levels[1:] / 2
        thresholds = np.where(middles < levels[1:], np.maximum(middles, levels[:-1]), levels[:-1])
        if share is not None:
            drawn = levels[0] * (1 - share) + levels[-1] * share
            thresholds = np.array([drawn if levels[0] <= drawn < levels[-1] else levels[0]])
            thresholds = thresholds[: len(levels) - 1]
        if not np.isnan(values).any():
            yield from ((threshold, None) for threshold in thresholds)
            return
        yield from ((threshold, False) for threshold in thresholds)
        if share is None or len(levels) == 1:
            yield np.inf, False
        yield from ((threshold, True) for threshold in thresholds)

    def gain(self, draft: _Draft, goes_left: Array) -> float:
        options, sides = self.options, (draft.rows[goes_left], draft.rows[~goes_left])
        lightest = options["min_weight_fraction_leaf"] * self.weights.sum() * (1 - 1e-12)
        for rows in sides:
            if len(rows) < options["min_samples_leaf"] or self.weights[rows].sum() < lightest:
                return -np.inf
            if self.criterion == "poisson" and not self.y[rows].any(axis=0).all():
                return -np.inf
        return draft.loss - sum(self.measure(rows)[1] for rows in sides)

    def draft(self, rows: Array, depth: int, path: int) -> _Draft:
        draft, options = _Draft(rows, depth, path, *self.measure(rows)), self.options
        if np.all(self.y[rows] == self.y[rows[0]]):
            draft.loss = 0
            return draft
        if depth >= options["max_depth"] or len(rows) < options["min_samples_split"]:
            return draft
        is_class = self.criterion in ("gini", "entropy")
        margin = 1e-11 * (self.weights[rows].sum() * self.y.shape[1] if is_class else draft.loss)
        features = list(range(self.X.shape[1]))
        words = iter(random_words((self.key, path), 2 * len(features)).tolist())
        all_constant = True
        for at in range(len(features)):
            if at >= options["max_features"] and not all_constant:
                break
            other = at + (next(words) * (len(features) - at) >> 32)
            features[at], features[other] = features[other], features[at]
            share = (next(words) + 0.5) / 2**32 if options["random_thresholds"] else None
            values = self.X[rows, features[at]]
            if len(np.unique(values)) == 1:
                continue
            all_constant = False
            for threshold, missing_left in self.candidates(values, share):
                goes_left = (values <= threshold) | (np.isnan(values) & bool(missing_left))
                if (gain := self.gain(draft, goes_left)) > draft.gain + margin:
                    side = 2 * goes_left.sum() > len(rows) if missing_left is None else missing_left
                    draft.gain, draft.split = gain, (threshold, features[at], side)
        least = options["min_impurity_decrease"] * self.weights.sum() * self.y.shape[1]
        if least and draft.gain + margin < least:
            draft.split = None
        if draft.gain <= margin:
            draft.gain = 0
        return draft

    def grow(self) -> _Draft:
        root = self.draft(np.flatnonzero(self.weights > 0), 0, 1)
        leaves = [root]  # From left to right.
        while len(leaves) != self.options["max_leaf_nodes"] and any(leaf.split for leaf in leaves):
            gains = np.array([leaf.gain if leaf.split else -np.inf for leaf in leaves])
            at = int(np.argmax(gains >= gains.max() - 1e-10 * abs(gains.max())))
            draft, children = leaves[at], []
            assert draft.split
            goes_left = _goes_left(self.X[draft.rows], *draft.split)
            for side, rows in enumerate((draft.rows[goes_left], draft.rows[~goes_left])):
                mixed = (draft.path * 2 + side) * 0x9E3779B97F4A7C15 % 2**64
                children.append(self.draft(rows, draft.depth + 1, mixed ^ mixed >> 32))
            leaves[at : at + 1] = draft.children = tuple(children)
        return root

    def prune(self, root: _Draft) -> None:
        price = self.options["ccp_alpha"] * self.weights.sum() * self.y.shape[1]
        costs: dict[int, float] = {}
        for draft in reversed(_in_order(root) if price else []):
            below = sum(costs[id(child)] for child in draft.children) if draft.children else np.inf
            if draft.loss + price <= below * (1 + 1e-12):
                draft.children = ()
            costs[id(draft)] = min(draft.loss + price, below)

    def arrays(self) -> tuple[Any, ...]:
        self.prune(root := self.grow())
        order = _in_order(root)
        number = {id(draft): at for at, draft in enumerate(order)}
        nodes = np.array([(-2, -1, -1, -2, 0)] * len(order), NODE)
        for at, draft in enumerate(order):
            if draft.children and draft.split:
                children = (number[id(child)] for child in draft.children)
                nodes[at] = draft.split[0], *children, *draft.split[1:]
        weights = np.array([self.weights[draft.rows].sum() for draft in order])
        impurity = np.array([draft.loss for draft in order]) / weights / self.y.shape[1]
        samples, values = np.array([len(d.rows) for d in order]), np.array([d.value for d in order])
        return nodes, impurity, samples, weights, values, max(draft.depth for draft in order)


def _goes_left(X: Array, threshold: Any, feature: Any, missing_left: Any) -> Array:
    values = X[np.arange(len(X)), feature]
    return np.where(np.isnan(values), np.not_equal(missing_left, 0), values <= threshold)


def _in_order(root: _Draft) -> list[_Draft]:
    order, stack = [], [root]
    while stack:
        order.append(stack.pop())
        stack += reversed(order[-1].children)
    return order


def bootstrap_counts(weights: Array | None, rows: int, draws: int, key: int) -> Array:
    words = random_words((key, 0), draws).astype(np.int64)
    if weights is None:
        drawn = words * rows >> 32
    else:
        running = np.cumsum(weights)
        drawn = np.searchsorted(running, (words + 0.5) / 2**32 * running[-1])
    return np.bincount(drawn, minlength=rows).astype(np.float64)


def grow_trees(
    X: Any,
    y: Array,
    classes: int,
    criterion: str,
    weights: Array | None,
    options: dict[str, Any],
    keys: list[int],
    *,
    draws: int,
    balanced: bool,
    work: Any,
) -> list[tuple[Any, ...]]:
    trees = []
    for key in keys:
        own = np.ones(len(y)) if weights is None else weights
        if draws:
            own = counts = bootstrap_counts(weights, len(y), draws, key)
            for labels in y.T.astype(int) if balanced else []:
                sizes = np.bincount(labels, counts)
                own = own * (draws / (np.count_nonzero(sizes) * np.maximum(sizes, 1)))[labels]
        trees.append(_Grower(dense(X), y, classes, criterion, own, options, key).arrays())
    return trees


def find_leaves(X: Any, has_gaps: bool, trees: list[Array], work: Any) -> Array:
    X = dense(X)
    leaves = np.zeros((len(X), len(trees)), np.intp)
    for at, nodes in zip(leaves.T, trees, strict=True):
        while len(rows := np.flatnonzero(nodes["left"][at] >= 0)):
            node = nodes[at[rows]]
            goes_left = _goes_left(X[rows], node["threshold"], node["feature"], node["missing"])
            at[rows] = np.where(goes_left, node["left"], node["right"])
    return leaves


def find_paths(X: Any, has_gaps: bool, trees: list[Array], work: Any) -> tuple[Array, Array]:
    offsets, passed = [0], []
    for row in dense(X):
        first = 0
        for nodes in trees:
            passed.append(first + (at := 0))
            while (node := nodes[at])["left"] >= 0:
                goes_left = _goes_left(row[None], *node[["threshold", "feature", "missing"]].item())
                passed.append(first + (at := int(node["left" if goes_left[0] else "right"])))
            first += len(nodes)
        offsets.append(len(passed))
    return np.array(offsets), np.array(passed, np.int32)


def mean_values(
    X: Any, has_gaps: bool, trees: list[Array], values: list[Array], work: Any
) -> Array:
    leaves = find_leaves(X, has_gaps, trees, work).T
    return np.mean([own[at] for own, at in zip(values, leaves, strict=True)], axis=0)
