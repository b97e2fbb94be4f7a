"""A stack of dense layers."""

import itertools
import math
import warnings
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state

from briskfit import _briskfit
from briskfit import _network as network
from briskfit._checks import Array, Engine, Rows, checked_rows, checked_weights
from briskfit._network import Layout, Lesson, Trainer
from briskfit._progress import progress_bar
from briskfit._saving import versioned, without_version
from briskfit._targets import checked_quantities
from briskfit._threads import Work, work_for
from briskfit.nn._parts import (
    ACTIVATIONS,
    LOSSES,
    METRICS,
    OPTIMIZERS,
    Dense,
    History,
    Input,
    Optimizer,
    require_count,
    require_name,
)


class Sequential:
    """Dense layers, one after another, with the interface and defaults of Keras.

    Weights start Glorot-uniform and biases at zero. Each `fit` carries on from the last, and runs
    every epoch. float32 data are trained as float32, and all other data as float64.

    Parameters
    ----------
    layers : list of Dense, optional
        More can follow through `add`.
    random_state : int, RandomState or None, default=None
        Decides the starting weights and the order of the batches.
    n_jobs : int or None, default=None
        Threads. None uses all usable cores. The result does not depend on it.
    """

    __module__ = "briskfit.nn"
    _engine: ClassVar[Engine] = _briskfit

    def __init__(
        self,
        layers: Iterable[Dense | Input] | None = None,
        *,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_jobs = n_jobs
        self.layers: list[Dense] = []
        self.history: History | None = None
        self.optimizer: Optimizer | None = None
        self.loss = ""
        self._metrics: list[str] = []
        self._key = int(check_random_state(random_state).randint(2**63, dtype=np.int64))
        self._features: int | None = None
        self._feature_names: list[Any] | None = None
        self._weights: list[Array] = []
        self._biases: list[Array] = []
        self._memory: Any = None
        for layer in layers or ():
            self.add(layer)

    def add(self, layer: Dense | Input) -> None:
        """Put a layer on top."""
        if not isinstance(layer, Dense | Input):
            raise TypeError(f"A layer must be a briskfit.nn.Dense or Input, not {layer!r}.")
        if isinstance(layer, Input) and self.layers:
            raise ValueError("Input must come before every other layer.")
        # As in Keras, only the first layer's input size counts.
        if not self.layers and self._features is None:
            self._features = layer.input_dim
        if isinstance(layer, Dense):
            self.layers.append(layer)
        if self._features is not None:
            self._build(self._features)

    def compile(
        self, optimizer: Any = "rmsprop", loss: Any = None, metrics: Sequence[str] | None = None
    ) -> None:
        """Choose how to train, and start the optimiser afresh. The weights stay as they are.

        `optimizer` is "adam", "sgd", "rmsprop", or an `Adam`, `SGD` or `RMSprop`. `loss` is "mse",
        "binary_crossentropy", "categorical_crossentropy" or "sparse_categorical_crossentropy".
        `metrics` may list "accuracy", "mae" and "mse".
        """
        if not isinstance(optimizer, Optimizer):
            optimizer = optimizer.lower() if isinstance(optimizer, str) else optimizer
            require_name(optimizer, OPTIMIZERS, "optimizer")
            optimizer = OPTIMIZERS[optimizer]()
        require_name(loss, LOSSES, "loss")
        metrics = [metrics] if isinstance(metrics, str) else list(metrics or [])
        for metric in metrics:
            require_name(metric, METRICS, "Each metric")
        is_regression = LOSSES[loss] is None and (
            not self.layers or self.layers[-1].activation not in ("sigmoid", "softmax")
        )
        if is_regression and {"accuracy", "acc"} & set(metrics):
            warnings.warn(
                "accuracy means nothing in a regression, where a prediction is almost never "
                "exactly right. Use metrics=['mae'] instead.",
                stacklevel=2,
            )
        self.optimizer, self.loss, self._metrics, self._memory = optimizer, loss, metrics, None

    def fit(
        self,
        x: Any,
        y: Any,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: Any = 0,
        *,
        validation_split: float = 0.0,
        validation_data: Sequence[Any] | None = None,
        shuffle: bool = True,
        sample_weight: Any = None,
    ) -> History:
        """Train for `epochs` passes in batches of 32, and return each epoch's loss and metrics.

        `validation_data` is ``(x, y)`` or ``(x, y, sample_weight)``; `validation_split` holds out
        that share of the last rows instead. `verbose` shows a progress bar. An error or Ctrl-C
        leaves the weights as they were.
        """
        require_count(epochs, "epochs", 0)
        require_count(batch := 32 if batch_size is None else batch_size, "batch_size")
        work = work_for(self.n_jobs)
        lesson = self._lesson(x, y, sample_weight, work)
        dtype, held_out = lesson.targets.dtype, None
        if validation_data is not None:
            if not isinstance(validation_data, tuple | list) or len(validation_data) not in (2, 3):
                raise ValueError("validation_data must be (x, y) or (x, y, sample_weight).")
            held_x, held_y, held_weights = (*validation_data, None)[:3]
            _require_columns(held_x, _columns(x))
            held_out = self._lesson(held_x, held_y, held_weights, work, dtype)
        elif validation_split:
            lesson, held_out = _split(lesson, validation_split)
        assert self.optimizer is not None
        layout, update = self._layout(), self.optimizer.update()
        trainer = Trainer(self._engine, layout, self._parameters(dtype), self._key, self._memory)
        names = self.metrics_names
        names += [f"val_{name}" for name in names] if held_out else []

        lines = []
        with progress_bar(work, verbose, "epochs", "loss", epochs) as shown:
            for epoch in range(epochs):
                loss, outputs = trainer.epoch(
                    lesson, update, min(batch, 2**62), shuffle, work, bool(self._metrics)
                )
                network.require_finite(loss)
                lines.append([loss, *self._metric_values(outputs, lesson)])
                if held_out:
                    lines[-1] += self._figures(layout, trainer.parameters, held_out, work)
                if shown.progress:
                    shown.progress(epoch + 1, loss)
        network.require_finite(trainer.parameters)
        parts = network.unpacked(trainer.parameters.copy(), layout.units)
        history = {name: [line[at] for line in lines] for at, name in enumerate(names)}
        vars(self).update(_weights=parts[::2], _biases=parts[1::2], _memory=trainer.memory)
        self._feature_names = self._feature_names or _columns(x)
        self.history = History(history, list(range(epochs)))
        return self.history

    def predict(self, x: Any, batch_size: int | None = None, verbose: Any = 0) -> Array:
        """Return the last layer's outputs, of shape (n_samples, units)."""
        work = work_for(self.n_jobs)
        rows = self._rows(x, work)
        parts = network.in_turn(self._weights, self._biases, rows.dtype)
        return network.predictions(self._engine, self._layout(), parts, rows, work)

    def evaluate(
        self,
        x: Any,
        y: Any,
        batch_size: int | None = None,
        verbose: Any = 0,
        sample_weight: Any = None,
        return_dict: bool = False,
    ) -> Any:
        """Return the loss; or, if there are metrics, a list in the order of `metrics_names`."""
        work = work_for(self.n_jobs)
        lesson = self._lesson(x, y, sample_weight, work)
        parameters = self._parameters(lesson.targets.dtype)
        figures = self._figures(self._layout(), parameters, lesson, work)
        if return_dict:
            return dict(zip(self.metrics_names, figures, strict=True))
        return figures if self._metrics else figures[0]

    @property
    def metrics_names(self) -> list[str]:
        return ["loss", *self._metrics]

    def count_params(self) -> int:
        """Return the number of weights and biases."""
        return sum(array.size for array in self.get_weights())

    def summary(self, print_fn: Any = print) -> None:
        """Print each layer's shape and its number of parameters."""
        total = self.count_params()
        rows = [("Layer (type)", "Activation", "Output Shape", "Param #")]
        for number, (layer, weights) in enumerate(zip(self.layers, self._weights, strict=True)):
            name = layer.name or f"dense_{number}".removesuffix("_0")
            count = weights.size + layer.units
            rows.append(
                (f"{name} (Dense)", layer.activation, f"(None, {layer.units})", f"{count:,}")
            )
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            print_fn("   ".join(map(str.ljust, row, widths)).rstrip())
        print_fn(f"Total params: {total:,}")

    def get_weights(self) -> list[Array]:
        """Return copies of each layer's weights and biases, in turn."""
        if self._features is None or not self.layers:
            raise ValueError("The model has no weights yet: give its first layer an input_dim.")
        pairs = zip(self._weights, self._biases, strict=True)
        return [array.copy() for array in itertools.chain(*pairs)]

    def set_weights(self, weights: Sequence[Any]) -> None:
        """Replace the weights with arrays shaped like those of `get_weights`."""
        arrays = [np.array(values, dtype=np.float64) for values in weights]
        shapes = [array.shape for array in self.get_weights()]
        if [a.shape for a in arrays] != shapes or not all(np.isfinite(a).all() for a in arrays):
            raise ValueError(f"The weights must be finite arrays of the shapes {shapes}.")
        self._weights, self._biases = arrays[::2], arrays[1::2]

    def __getstate__(self) -> dict[str, Any]:
        return versioned(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(without_version(state, "Sequential"))

    def _build(self, features: int) -> None:
        """Give weights to the layers that have none."""
        self._features = features
        for number, (inputs, outputs) in enumerate(itertools.pairwise(self._layout().units)):
            if number >= len(self._weights):
                bound = math.sqrt(6 / (inputs + outputs))
                drawn = network.uniform_values(
                    self._engine, self._key, number, bound, inputs, outputs
                )
                self._weights, self._biases = (
                    [*self._weights, drawn],
                    [*self._biases, np.zeros(outputs)],
                )

    def _layout(self) -> Layout:
        units = [self._features or 0, *(layer.units for layer in self.layers)]
        return Layout(units, [ACTIVATIONS[layer.activation] for layer in self.layers])

    def _parameters(self, dtype: Any) -> Array:
        return network.packed(network.in_turn(self._weights, self._biases, dtype))

    def _rows(self, x: Any, work: Work) -> Rows:
        if not self.layers:
            raise ValueError("The model has no layers. Add some with add(Dense(...)).")
        # As in Keras, a vector is one feature.
        if self._features in (None, 1) and np.ndim(x) == 1:
            x = np.asarray(x).reshape(-1, 1)
        _require_columns(x, self._feature_names)
        rows, _ = checked_rows(x, self._engine, work, "x", beside=1)
        self._build(self._features or rows.shape[1])
        if rows.shape[1] != self._features:
            raise ValueError(
                f"x has {rows.shape[1]} features, but the model takes {self._features}."
            )
        return rows

    def _lesson(self, x: Any, y: Any, sample_weight: Any, work: Work, dtype: Any = None) -> Lesson:
        if self.optimizer is None:
            raise ValueError("Call compile(optimizer=..., loss=...) before fit or evaluate.")
        rows, last, needed = self._rows(x, work), self.layers[-1], LOSSES[self.loss]
        if needed not in (None, last.activation) or (needed == "softmax" and last.units == 1):
            raise ValueError(
                f"loss={self.loss!r} needs a last layer with activation={needed!r}"
                f"{' and a unit for each class' * (needed == 'softmax')}, not {last}."
            )
        targets = checked_quantities(y, rows, several=True).reshape(rows.shape[0], -1)
        if self.loss == "sparse_categorical_crossentropy":
            if targets.shape[1] != 1 or not np.isin(targets, range(last.units)).all():
                raise ValueError(f"y must hold class numbers from 0 to {last.units - 1}.")
            targets = targets == np.arange(last.units)
        if targets.shape[1] != last.units:
            raise ValueError(
                f"y has {targets.shape[1]} columns, but the last layer has {last.units} units. For "
                "class numbers, use loss='sparse_categorical_crossentropy'."
            )
        if needed and not 0 <= targets.min() <= targets.max() <= 1:
            raise ValueError(f"loss={self.loss!r} needs targets from 0 to 1.")
        if needed == "softmax" and not np.allclose(targets.sum(axis=1), 1, atol=1e-3):
            raise ValueError("With categorical_crossentropy, each row of y must sum to 1.")
        # The engine sums over the outputs and halves a squared error, where Keras takes the mean.
        scale = {None: 2 / last.units, "sigmoid": 1 / last.units, "softmax": 1.0}[needed]
        targets = np.ascontiguousarray(targets, dtype or rows.dtype)
        return Lesson(rows, targets, checked_weights(sample_weight, rows), bool(needed), scale)

    def _metric_values(self, outputs: Any, lesson: Lesson) -> list[float]:
        values = (METRICS[name](outputs, lesson.targets, self.loss) for name in self._metrics)
        return [float(np.average(by_row, weights=lesson.weights)) for by_row in values]

    def _figures(
        self, layout: Layout, parameters: Array, lesson: Lesson, work: Work
    ) -> list[float]:
        loss, _ = self._engine.network_objective(layout, parameters, lesson, False, work)
        if not self._metrics:
            return [loss]
        parts = network.unpacked(parameters, layout.units)
        outputs = self._engine.network_outputs(layout, parts, lesson.X, work)
        return [loss, *self._metric_values(outputs, lesson)]


def _columns(x: Any) -> list[Any] | None:
    return list(x.columns) if hasattr(x, "columns") else None


def _require_columns(x: Any, names: list[Any] | None) -> None:
    if names is not None and _columns(x) not in (None, names):
        raise ValueError(f"x must have the feature columns of the first fit, in order: {names}.")


def _split(lesson: Lesson, share: float) -> tuple[Lesson, Lesson]:
    count = len(lesson.targets)
    is_share = isinstance(share, Real) and 0 < float(share) < 1
    cut = int(count * (1 - share)) if is_share else 0
    if not 0 < cut < count:
        raise ValueError(
            f"validation_split={share!r} must be a share between 0 and 1 that leaves rows on both "
            f"sides of {count} rows."
        )
    return lesson.split(slice(cut), slice(cut, None))
