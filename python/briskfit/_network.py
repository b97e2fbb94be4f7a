"""What MLPs and `nn.Sequential` share: how the engine's dense networks are laid out and trained.

The parameters are one array: for each layer its weights, an input to a row, and then its biases.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from briskfit._checks import Array, Engine, Rows
from briskfit._threads import Work

DIVERGENCE_CURE = (
    "Scale the features and the targets, for example with StandardScaler, or lower the learning "
    "rate."
)


class Layout(NamedTuple):
    units: list[int]  # From the inputs to the outputs.
    activations: list[str]


class Lesson(NamedTuple):
    """See cpp/nn/network.h."""

    X: Rows
    targets: Array
    weights: Array | None
    cross_entropy: bool
    scale: float = 1.0
    alpha: float = 0.0

    def subset(self, rows: Array | slice) -> "Lesson":
        weights = None if self.weights is None else self.weights[rows]
        return self._replace(X=self.X[rows], targets=self.targets[rows], weights=weights)

    def split(self, kept: Array | slice, held_out: Array | slice) -> tuple["Lesson", "Lesson"]:
        parts = self.subset(kept), self.subset(held_out)
        if any(part.weights is not None and not part.weights.any() for part in parts):
            raise ValueError(
                "sample_weight is zero for all the training rows or all the validation rows. "
                "Drop the rows whose weight is zero."
            )
        return parts


class Update(NamedTuple):
    rule: str  # "sgd", "nesterov", "adam" or "rmsprop".
    rate: float
    first: float = 0.0
    second: float = 0.0
    epsilon: float = 0.0


def in_turn(weights: Sequence[Any], biases: Sequence[Any], dtype: Any) -> list[Array]:
    """Each layer's weights and then its biases, copied only if the engine could not read them."""
    parts = itertools.chain(*zip(weights, biases, strict=True))
    return [np.ascontiguousarray(part, dtype) for part in parts]


def packed(parts: list[Array]) -> Array:
    return np.concatenate(parts, axis=None)


def unpacked(parameters: Array, units: Sequence[int]) -> list[Array]:
    """Views of the parameters, as `in_turn` gives them."""
    parts: list[Array] = []
    start = 0
    for inputs, outputs in itertools.pairwise(units):
        layer = parameters[start : start + (inputs + 1) * outputs].reshape(-1, outputs)
        parts += layer[:-1], layer[-1]
        start += layer.size
    return parts


def uniform_values(engine: Engine, key: int, layer: int, bound: float, *shape: int) -> Array:
    """Starting values between -bound and bound. Odd streams serve layers, and even ones epochs."""
    words = engine.random_words((key, 2 * layer + 1), math.prod(shape))
    return (((words + 0.5) / 2**31 - 1) * bound).reshape(shape)


class Trainer:
    """Runs epochs on a copy of the parameters. `memory` carries an optimiser from call to call."""

    def __init__(
        self, engine: Engine, layout: Layout, parameters: Array, key: int, memory: Any = None
    ) -> None:
        self._engine, self._layout, self._key = engine, layout, key
        self._state = np.zeros((3, len(parameters)), parameters.dtype)
        self._state[0], self._steps = parameters, 0
        if memory is not None and memory[0].shape == self._state[1:].shape:
            self._state[1:], self._steps = memory

    @property
    def parameters(self) -> Array:
        return self._state[0]

    @property
    def memory(self) -> tuple[Array, int]:
        return self._state[1:].copy(), self._steps

    def epoch(
        self,
        lesson: Lesson,
        update: Update,
        batch: int,
        shuffle: bool,
        work: Work,
        with_outputs: bool = False,
    ) -> tuple[float, Array | None]:
        """Returns the mean loss, and each row's outputs as its batch saw them."""
        seed = (self._key, 2 * self._steps) if shuffle else None
        loss, self._steps, outputs = self._engine.train_epoch(
            self._layout, self._state, lesson, update, self._steps, batch, seed, with_outputs, work
        )
        return loss, outputs


def predictions(engine: Engine, layout: Layout, parts: list[Array], X: Rows, work: Work) -> Array:
    outputs = engine.network_outputs(layout, parts, X, work)
    if not np.isfinite(outputs).all():
        raise ValueError(
            f"The network's outputs are not finite: X or the weights are too large for "
            f"{outputs.dtype}. {DIVERGENCE_CURE}"
        )
    return outputs


def require_finite(values: Any) -> None:
    if not (math.isfinite(values) if isinstance(values, float) else np.isfinite(values).all()):
        raise ValueError(
            f"Training diverged: the loss or the weights are NaN or not finite. {DIVERGENCE_CURE}"
        )
