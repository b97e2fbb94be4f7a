"""Backpropagation and its optimisers, a layer at a time, in float64."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from .base import Array, Seed, dense, shuffled

# Each activation, and how it turns derivatives at its outputs y into derivatives at its inputs.
_ACTIVATIONS: dict[str, tuple[Callable[..., Array], Callable[..., Array]]] = {
    "identity": (lambda z: z, lambda y, d: d),
    "relu": (lambda z: np.maximum(z, 0), lambda y, d: d * (y > 0)),
    "logistic": (special.expit, lambda y, d: d * y * (1 - y)),
    "tanh": (np.tanh, lambda y, d: d * (1 - y * y)),
    "exp": (np.exp, lambda y, d: d * y),
    "softmax": (
        lambda z: special.softmax(z, axis=1),
        lambda y, d: y * (d - (y * d).sum(axis=1, keepdims=True)),
    ),
}


def _layers(units: list[int], parameters: Array) -> list[Array]:
    """Views of each layer's weights, with its biases as the last row."""
    ends = np.cumsum([(inputs + 1) * outputs for inputs, outputs in itertools.pairwise(units)])
    parts = np.split(parameters, ends[:-1])
    return [part.reshape(-1, outputs) for part, outputs in zip(parts, units[1:], strict=True)]


def _forward(layout: Any, parameters: Array, X: Any) -> list[Array]:
    values = [dense(X)]
    for layer, name in zip(_layers(layout[0], parameters), layout[1], strict=True):
        values.append(_ACTIVATIONS[name][0](values[-1] @ layer[:-1] + layer[-1]))
    return values


@np.errstate(all="ignore")
def network_outputs(layout: Any, parts: list[Array], X: Any, work: Any) -> Array:
    parameters = np.concatenate(parts, axis=None)
    return _forward(layout, parameters, X)[-1].astype(parameters.dtype)


def _losses(link: str, outputs: Array, targets: Array, least: float) -> Array:
    if link == "identity":
        return np.square(outputs - targets) / 2
    if link == "exp":
        return special.xlogy(targets, targets / outputs) - targets + outputs
    losses = -targets * np.log(np.maximum(outputs, least))
    if link == "logistic":
        losses -= (1 - targets) * np.log(np.maximum(1 - outputs, least))
    return losses


@np.errstate(all="ignore")
def network_objective(
    layout: Any, parameters: Array, lesson: Any, with_gradient: bool, work: Any
) -> tuple[float, Array]:
    X, targets, weights, cross_entropy, scale, alpha = lesson
    weights = np.ones(len(targets)) if weights is None else weights
    total, names = weights.sum() or np.inf, layout[1]
    values, layers = _forward(layout, parameters, X), _layers(layout[0], parameters)
    link, least = names[-1] if cross_entropy else "identity", float(np.finfo(parameters.dtype).eps)
    loss = scale * weights @ _losses(link, values[-1], targets, least).sum(axis=1)
    loss += alpha / 2 * sum(np.sum(np.square(layer[:-1], dtype=float)) for layer in layers)

    # With its own link, a cross-entropy has this simple derivative at the last layer's inputs.
    deltas = (values[-1] - targets) * (scale * weights / total)[:, None]
    gradient = np.empty_like(parameters)
    for at, part in reversed(list(enumerate(_layers(layout[0], gradient)))):
        if at + 1 < len(layers) or not cross_entropy:
            deltas = _ACTIVATIONS[names[at]][1](values[at + 1], deltas)
        part[:-1] = values[at].T @ deltas + alpha / total * layers[at][:-1]
        part[-1] = deltas.sum(axis=0)
        deltas = deltas @ layers[at][:-1].T
    return float(loss / total), gradient


@np.errstate(all="ignore")
def train_epoch(
    layout: Any,
    state: Array,
    lesson: Any,
    update: Any,
    steps: int,
    batch: int,
    shuffle: Seed | None,
    with_outputs: bool,
    work: Any,
) -> tuple[float, int, Array]:
    parameters, first, second = state
    rule, rate, keep, keep_square, epsilon = update
    order = np.arange(len(lesson.targets))
    order = order if shuffle is None else shuffled(order, shuffle)
    total, outputs = 0.0, np.empty_like(lesson.targets)
    for start in range(0, len(order), batch):
        rows, steps = order[start : start + batch], steps + 1
        outputs[rows] = network_outputs(layout, [parameters], lesson.X[rows], work)
        loss, gradient = network_objective(layout, parameters, lesson.subset(rows), True, work)
        total += loss * len(rows)
        second[:] = keep_square * second + (1 - keep_square) * gradient**2
        if rule == "adam":
            first[:] = keep * first + (1 - keep) * gradient
            corrected = rate * np.sqrt(1 - keep_square**steps) / (1 - keep**steps)
            parameters -= corrected * first / (np.sqrt(second) + epsilon)
        elif rule == "rmsprop":
            parameters -= rate * gradient / np.sqrt(second + epsilon)
        else:
            first[:] = keep * first - rate * gradient
            parameters += first if rule == "sgd" else keep * first - rate * gradient
    return total / len(order), steps, outputs
