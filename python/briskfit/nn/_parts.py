"""Layers, optimisers, losses and metrics, with Keras's names and defaults."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from briskfit._checks import Array
from briskfit._network import Update

# Keras's names, and the engine's.
ACTIVATIONS = {
    "linear": "identity",
    "relu": "relu",
    "sigmoid": "logistic",
    "tanh": "tanh",
    "softmax": "softmax",
}
# Each loss, and the last activation that it needs.
LOSSES = {
    "mean_squared_error": None,
    "mse": None,
    "binary_crossentropy": "sigmoid",
    "categorical_crossentropy": "softmax",
    "sparse_categorical_crossentropy": "softmax",
}


def _squared_error(outputs: Array, targets: Array, loss: str) -> Array:
    return np.square(outputs - targets).mean(axis=1)


def _absolute_error(outputs: Array, targets: Array, loss: str) -> Array:
    return np.abs(outputs - targets).mean(axis=1)


def _accuracy(outputs: Array, targets: Array, loss: str) -> Array:
    if outputs.shape[1] == 1 or loss == "binary_crossentropy":
        return ((outputs > 0.5) == targets).mean(axis=1)
    return outputs.argmax(axis=1) == targets.argmax(axis=1)


# Each gives a value for every row.
METRICS: dict[str, Callable[[Array, Array, str], Array]] = {
    **dict.fromkeys(("mse", "mean_squared_error"), _squared_error),
    **dict.fromkeys(("mae", "mean_absolute_error"), _absolute_error),
    **dict.fromkeys(("accuracy", "acc"), _accuracy),
}


def require_name(name: Any, known: Mapping[str, Any], role: str) -> None:
    if not isinstance(name, str) or name not in known:
        raise ValueError(f"{role} must be one of {list(known)}, not {name!r}.")


def require_count(value: Any, name: str, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def _width_of(shape: Any, name: str) -> int:
    if np.shape(shape) != (1,):
        raise ValueError(f"{name} must be (n_features,), for rows of a table, not {shape!r}.")
    require_count(shape[0], name)
    return int(shape[0])


class Input:
    """Tells a `Sequential` its number of features: ``Input(shape=(13,))``."""

    __module__ = "briskfit.nn"

    def __init__(self, shape: tuple[int]) -> None:
        self.input_dim = _width_of(shape, "shape")


class Dense:
    """A layer in which each of `units` outputs is ``activation(inputs @ weights + bias)``.

    `activation` is "relu", "sigmoid", "tanh", "softmax", or "linear" (the default). The first layer
    may give the number of features, as `input_dim` or `input_shape`; else the first data do.
    """

    __module__ = "briskfit.nn"

    def __init__(
        self,
        units: int,
        activation: str | None = None,
        *,
        input_dim: int | None = None,
        input_shape: tuple[int] | None = None,
        name: str | None = None,
    ) -> None:
        require_count(units, "units")
        self.units, self.activation, self.name = int(units), activation or "linear", name
        require_name(self.activation, ACTIVATIONS, "activation")
        if input_dim is not None:
            require_count(input_dim, "input_dim")
        self.input_dim = input_dim if input_shape is None else _width_of(input_shape, "input_shape")

    def __repr__(self) -> str:
        return f"Dense({self.units}, activation={self.activation!r})"


@dataclasses.dataclass
class Optimizer:
    def update(self) -> Update:
        raise NotImplementedError

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            limit = math.inf if name in ("learning_rate", "epsilon") else 1
            if name == "nesterov":
                if value not in (True, False):
                    raise ValueError(f"nesterov must be True or False, not {value!r}.")
            elif not isinstance(value, Real) or not 0 <= float(value) < limit:
                raise ValueError(f"{name} must be at least 0 and below {limit}, not {value!r}.")


@dataclasses.dataclass
class Adam(Optimizer):
    """Kingma and Ba's optimiser."""

    __module__ = "briskfit.nn"

    learning_rate: float = 0.001
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-7

    def update(self) -> Update:
        return Update("adam", self.learning_rate, self.beta_1, self.beta_2, self.epsilon)


@dataclasses.dataclass
class SGD(Optimizer):
    """Gradient descent, with momentum if asked."""

    __module__ = "briskfit.nn"

    learning_rate: float = 0.01
    momentum: float = 0.0
    nesterov: bool = False

    def update(self) -> Update:
        return Update("nesterov" if self.nesterov else "sgd", self.learning_rate, self.momentum)


@dataclasses.dataclass
class RMSprop(Optimizer):
    """Divides each gradient by the root of its running mean square."""

    __module__ = "briskfit.nn"

    learning_rate: float = 0.001
    rho: float = 0.9
    epsilon: float = 1e-7

    def update(self) -> Update:
        return Update("rmsprop", self.learning_rate, 0.0, self.rho, self.epsilon)


OPTIMIZERS = {"adam": Adam, "sgd": SGD, "rmsprop": RMSprop}


@dataclasses.dataclass
class History:
    """What `Sequential.fit` returns: `history` has a list of each figure, epoch by epoch."""

    __module__ = "briskfit.nn"

    history: dict[str, list[float]]
    epoch: list[int]
