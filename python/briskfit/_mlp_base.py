"""How multi-layer perceptrons are trained."""

import itertools
import math
import warnings
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from scipy import optimize
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import Interval, Options, StrOptions

from briskfit import _network as network
from briskfit._checks import Array, Rows, checked_rows, checked_weights
from briskfit._estimator import Estimator
from briskfit._network import DIVERGENCE_CURE, Layout, Lesson, Trainer, Update
from briskfit._progress import progress_bar
from briskfit._threads import Work, work_for

_SHARE = [Interval(Real, 0, 1, closed="left")]
_COUNT = [Interval(Integral, 1, None, closed="left")]
_POSITIVE = [Interval(Real, 0, None, closed="neither")]
_NOT_NEGATIVE = [Interval(Real, 0, None, closed="left")]


def _warn(message: str) -> None:
    warnings.warn(message, ConvergenceWarning, stacklevel=6)


class BaseMLP(Estimator):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "hidden_layer_sizes": ["array-like", *_COUNT],
        "activation": [StrOptions({"identity", "logistic", "tanh", "relu"})],
        "solver": [StrOptions({"lbfgs", "sgd", "adam"})],
        "batch_size": [StrOptions({"auto"}), *_COUNT],
        "learning_rate": [StrOptions({"constant", "invscaling", "adaptive"})],
        "momentum": [Interval(Real, 0, 1, closed="both")],
        "n_iter_no_change": [*_COUNT, Options(Real, {np.inf})],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
        "n_jobs": [Integral, None],
        **dict.fromkeys(("alpha", "power_t", "tol"), _NOT_NEGATIVE),
        **dict.fromkeys(("learning_rate_init", "epsilon"), _POSITIVE),
        **dict.fromkeys(("max_iter", "max_fun"), _COUNT),
        **dict.fromkeys(("validation_fraction", "beta_1", "beta_2"), _SHARE),
        **{
            n: ["boolean"]
            for n in ("shuffle", "warm_start", "nesterovs_momentum", "early_stopping")
        },
    }
    coefs_: list[Array]
    intercepts_: list[Array]
    out_activation_: str
    loss_curve_: list[float]
    validation_scores_: Any
    best_validation_score_: Any
    best_loss_: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _targets(self, y: Any, X: Rows, is_first: bool) -> Array:
        """What the outputs should be, with a column for each. Sets `out_activation_`."""
        raise NotImplementedError

    def _validation_score(self, outputs: Array, held_out: Lesson) -> float:
        raise NotImplementedError

    def _learns_in_steps(self) -> bool:
        if self.solver == "lbfgs":
            raise AttributeError("partial_fit needs solver='adam' or 'sgd', not 'lbfgs'.")
        return True

    def _fit(self, X: Any, y: Any, sample_weight: Any, incremental: bool) -> None:
        if incremental and self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True.")
        work = work_for(self.n_jobs)
        is_first = "coefs_" not in vars(self) or not (incremental or self.warm_start)
        if not is_first:
            self._require_fit(X)
        rows, _ = checked_rows(X, self._engine, work, beside=1)
        self._note_features(X, y) if is_first else self._check_features(X)
        targets = self._targets(y, rows, is_first)

        if is_first:
            self._key = int(check_random_state(self.random_state).randint(2**63, dtype=np.int64))
            self._initialize([rows.shape[1], *self._hidden_units(), targets.shape[1]], rows.dtype)
        layout, parts = self._network(np.float32)
        parameters = network.packed(parts)
        if targets.shape[1] != self.n_outputs_:
            raise ValueError(
                f"y needs {targets.shape[1]} outputs, but the network has {self.n_outputs_}. "
                "Start afresh with fit and warm_start=False."
            )
        with np.errstate(over="ignore"):
            targets = np.ascontiguousarray(targets, parameters.dtype)
        weights = checked_weights(sample_weight, rows)
        lesson = Lesson(rows, targets, weights, self.out_activation_ != "identity", 1, self.alpha)
        if self.solver == "lbfgs":
            parameters = self._fit_lbfgs(layout, parameters, lesson, work)
        else:
            parameters = self._fit_in_steps(layout, parameters, lesson, incremental, work)
        network.require_finite(parameters)
        parts = network.unpacked(parameters.copy(), layout.units)
        self.coefs_, self.intercepts_ = parts[::2], parts[1::2]

    def _hidden_units(self) -> list[int]:
        sizes = np.ravel(self.hidden_layer_sizes).tolist()
        if not all(isinstance(size, Integral) and int(size) > 0 for size in sizes):
            raise ValueError(f"hidden_layer_sizes must be > 0, and whole numbers: {sizes}.")
        return sizes

    def _initialize(self, units: list[int], dtype: Any) -> None:
        self.n_outputs_, self.n_layers_ = units[-1], len(units)
        self.coefs_, self.intercepts_ = [], []
        for layer, (inputs, outputs) in enumerate(itertools.pairwise(units)):
            # Glorot and Bengio's range.
            bound = math.sqrt((2 if self.activation == "logistic" else 6) / (inputs + outputs))
            values = network.uniform_values(
                self._engine, self._key, layer, bound, inputs + 1, outputs
            )
            self.coefs_.append(values[:-1].astype(dtype))
            self.intercepts_.append(values[-1].astype(dtype))
        self.n_iter_ = self.t_ = self._idle_epochs = 0
        self._memory: Any = None
        self._rate = self.learning_rate_init
        self.loss_curve_, self.best_loss_ = [], None
        self.validation_scores_ = self.best_validation_score_ = None

    def _network(self, least_dtype: Any) -> tuple[Layout, list[Array]]:
        """The fitted attributes are the model, so that users may set them."""
        shapes = [np.shape(weights) for weights in self.coefs_]
        units = [self.n_features_in_, *(np.size(biases) for biases in self.intercepts_)]
        if not shapes or shapes != list(itertools.pairwise(units)) or units[-1] != self.n_outputs_:
            raise ValueError("coefs_ and intercepts_ do not fit each other: the model was altered.")
        activations = [self.activation] * (len(shapes) - 1) + [self.out_activation_]
        dtype = least_dtype if np.asarray(self.coefs_[0]).dtype == np.float32 else np.float64
        return Layout(units, activations), network.in_turn(self.coefs_, self.intercepts_, dtype)

    def _outputs(self, X: Any) -> Array:
        self._require_fit(X)
        work = work_for(self.n_jobs)
        rows, _ = checked_rows(X, self._engine, work, beside=1)
        self._check_features(X)
        return network.predictions(self._engine, *self._network(rows.dtype), rows, work)

    def _fit_lbfgs(self, layout: Layout, start: Array, lesson: Lesson, work: Work) -> Array:
        with progress_bar(work, self.verbose, type(self).__name__, "loss") as shown:
            calls = itertools.count(1)

            def loss_and_gradient(values: Array) -> tuple[float, Array]:
                values = np.ascontiguousarray(values, start.dtype)
                loss, gradient = self._engine.network_objective(layout, values, lesson, True, work)
                if shown.progress:
                    shown.progress(next(calls), self._reported(loss))
                return loss, gradient.astype(np.float64, copy=False)

            options = {"maxfun": self.max_fun, "maxiter": self.max_iter, "gtol": self.tol}
            found = optimize.minimize(
                loss_and_gradient, start.astype(float), jac=True, method="L-BFGS-B", options=options
            )
        network.require_finite(float(found.fun))
        if not found.success:
            _warn(
                f"lbfgs failed to converge after {found.nit} iterations: {found.message}. "
                "Raise max_iter, or scale the data."
            )
        self.n_iter_, self.loss_ = min(found.nit, self.max_iter), self._reported(float(found.fun))
        return found.x.astype(start.dtype)

    def _fit_in_steps(
        self, layout: Layout, start: Array, lesson: Lesson, incremental: bool, work: Work
    ) -> Array:
        if not incremental:
            self._memory, self._rate = None, self.learning_rate_init
        trainer = Trainer(self._engine, layout, start, self._key, self._memory)
        lesson, held_out = self._hold_out(lesson) if self.early_stopping else (lesson, None)
        count, best = len(lesson.targets), start
        batch = min(200 if self.batch_size == "auto" else self.batch_size, count)
        # New lists, so that an error leaves the old ones as they were.
        self.loss_curve_ = list(self.loss_curve_)
        self.validation_scores_ = list(self.validation_scores_ or []) if held_out else None
        if held_out and self.best_validation_score_ is None:
            self.best_validation_score_ = -np.inf
        self.best_loss_ = (
            None if held_out else np.inf if self.best_loss_ is None else self.best_loss_
        )

        epochs = 1 if incremental else self.max_iter
        with progress_bar(work, self.verbose, type(self).__name__, "loss", epochs) as shown:
            for self.n_iter_ in range(1, epochs + 1):
                loss, _ = trainer.epoch(lesson, self._update(), batch, self.shuffle, work)
                self.loss_ = self._reported(loss)
                self.loss_curve_.append(self.loss_)
                self.t_ += count
                if self.learning_rate == "invscaling":
                    self._rate = self.learning_rate_init / (self.t_ + 1) ** self.power_t
                if shown.progress:
                    shown.progress(self.n_iter_, self.loss_)
                if held_out is None:
                    network.require_finite(self.loss_)
                    improvement = self.best_loss_ - self.loss_
                    self.best_loss_ = min(self.best_loss_, self.loss_)
                else:
                    improvement = self._validate(layout, trainer.parameters, held_out, work)
                    best = trainer.parameters.copy() if improvement > 0 else best
                if is_finished := math.isnan(improvement) or self._has_stalled(improvement):
                    break
        # A loss that only grows counts as stalled, and may stop training while it is finite.
        if math.isnan(improvement) or self.loss_ > 1000 * self.loss_curve_[-self.n_iter_] + 1:
            _warn(f"Training diverged: the loss grew to {self.loss_:.3g}. {DIVERGENCE_CURE}")
        elif not (is_finished or incremental):
            _warn(
                f"Stochastic Optimizer: Maximum iterations ({self.max_iter}) reached while the "
                "loss was still falling. Raise max_iter, or scale the data."
            )
        self._memory = trainer.memory
        return best if held_out else trainer.parameters

    def _reported(self, loss: float) -> float:
        """As in scikit-learn, squared errors are summed to train, but reported as a mean."""
        return loss / self.n_outputs_ if self.out_activation_ == "identity" else loss

    def _update(self) -> Update:
        if self.solver == "adam":
            return Update("adam", self.learning_rate_init, self.beta_1, self.beta_2, self.epsilon)
        rate = self.learning_rate_init if self.learning_rate == "constant" else self._rate
        return Update("nesterov" if self.nesterovs_momentum else "sgd", rate, self.momentum)

    def _validate(self, layout: Layout, parameters: Array, held_out: Lesson, work: Work) -> float:
        """Score the held-out rows, and return the gain on the best score, or NaN on divergence."""
        parts = network.unpacked(parameters, layout.units)
        outputs = self._engine.network_outputs(layout, parts, held_out.X, work)
        score = math.nan
        if math.isfinite(self.loss_) and np.isfinite(outputs).all():
            with np.errstate(over="ignore", invalid="ignore"):
                score = self._validation_score(outputs, held_out)
        self.validation_scores_.append(score)
        improvement = score - self.best_validation_score_
        self.best_validation_score_ = max(self.best_validation_score_, score)
        return improvement

    def _has_stalled(self, improvement: float) -> bool:
        self._idle_epochs = self._idle_epochs + 1 if improvement < self.tol else 0
        if self._idle_epochs <= self.n_iter_no_change:
            return False
        if self.solver != "sgd" or self.learning_rate != "adaptive" or self._rate <= 1e-6:
            return True
        self._rate, self._idle_epochs = self._rate / 5, 0
        return False

    def _hold_out(self, lesson: Lesson) -> tuple[Lesson, Lesson]:
        targets = lesson.targets
        parts = train_test_split(
            np.arange(len(targets)),
            test_size=self.validation_fraction,
            random_state=self._key % 2**32,
            stratify=targets[:, 0] if is_classifier(self) and targets.shape[1] == 1 else None,
        )
        if len(parts[1]) < 2:
            raise ValueError("The validation set is too small. Raise validation_fraction.")
        return lesson.split(*parts)
