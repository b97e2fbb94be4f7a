"""Multi-layer perceptrons for classification and regression."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags, column_or_1d
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.metaestimators import available_if

from briskfit._checks import Array, Rows
from briskfit._estimator import unchanged_on_error
from briskfit._mlp_base import BaseMLP
from briskfit._network import Lesson
from briskfit._targets import checked_labels, checked_quantities, encoded


class MLPClassifier(ClassifierMixin, BaseMLP):
    """A dense network that minimises cross-entropy, with scikit-learn's interface.

    X may be dense or sparse, and float32 is trained as float32. A seed gives other starting
    weights and batches than it does in scikit-learn.

    Parameters
    ----------
    hidden_layer_sizes : tuple of ints, default=(100,)
    activation : {"relu", "logistic", "tanh", "identity"}, default="relu"
    solver : {"adam", "sgd", "lbfgs"}, default="adam"
    alpha : float, default=0.0001
        The L2 penalty on the weights.
    batch_size : int or "auto", default="auto"
        "auto" is 200. A batch has at most all the rows.
    learning_rate : {"constant", "invscaling", "adaptive"}, default="constant"
        For SGD: divide `learning_rate_init` by the rows seen to the power `power_t`, or by 5
        whenever progress stalls.
    max_iter : int, default=200
        Epochs, or for L-BFGS iterations; that also stops after `max_fun` evaluations.
    tol, n_iter_no_change : default=1e-4 and 10
        Stop after more than this many epochs without an improvement of `tol`.
    early_stopping : bool, default=False
        Judge progress on a held-out `validation_fraction`, and keep the best epoch's weights.
    momentum, nesterovs_momentum
        For SGD.
    beta_1, beta_2, epsilon
        For Adam.
    shuffle, random_state, warm_start
    verbose : int, default=False
        Show a progress bar.
    n_jobs : int or None, default=None
        Threads. None uses all usable cores. The result does not depend on it.

    Attributes
    ----------
    coefs_, intercepts_ : lists with an array for each layer
    loss_, best_loss_, loss_curve_, validation_scores_, best_validation_score_
    classes_, n_iter_, t_, n_layers_, n_outputs_, out_activation_, n_features_in_, feature_names_in_
    """

    __module__ = "briskfit"
    _announced: Array | None  # The classes that partial_fit may meet; None in fit.

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: Any = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    @unchanged_on_error
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of X and their classes, or a 0/1 matrix of labels, and return self."""
        self._announced = None
        self._fit(X, y, sample_weight, incremental=False)
        return self

    @available_if(BaseMLP._learns_in_steps)
    @unchanged_on_error
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Train for one more epoch, and return self. The first call must list all `classes`."""
        if not hasattr(self, "coefs_") and classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        self._announced = announced = self.classes_ if classes is None else np.unique(classes)
        if not np.array_equal(announced, vars(self).get("classes_", announced)):
            raise ValueError(f"classes={classes} differs from the first call's {self.classes_}.")
        self._fit(X, y, sample_weight, incremental=True)
        return self

    def predict(self, X: Any) -> Array:
        """Return each row's likeliest class, or for several labels a 0/1 matrix."""
        outputs = self._outputs(X)
        chosen = self._choices(outputs)
        if chosen.ndim == 2:
            return chosen.astype(int)
        if len(self.classes_) not in ((1, 2) if self.n_outputs_ == 1 else (self.n_outputs_,)):
            raise ValueError("classes_ does not fit the last layer: the model was altered.")
        return np.take(self.classes_, chosen, mode="clip")

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class, or of each label."""
        outputs = self._outputs(X)
        return np.hstack([1 - outputs, outputs]) if self.n_outputs_ == 1 else outputs

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _choices(self, outputs: Array) -> Array:
        if self.out_activation_ == "softmax":
            return outputs.argmax(axis=1)
        return outputs[:, 0] > 0.5 if self.n_outputs_ == 1 else outputs > 0.5

    def _targets(self, y: Any, X: Rows, is_first: bool) -> Array:
        y = checked_labels(y, X, several=True)
        if not is_first:
            had_labels = self.out_activation_ == "logistic" and self.n_outputs_ > 1
            if had_labels != (y.ndim == 2):
                kind = "a 0/1 matrix of labels" if had_labels else "a vector of classes"
                raise ValueError(f"y must be {kind}, as it was in the last fit.")
        if y.ndim == 2:
            if not np.isin(y, (0, 1)).all():
                raise ValueError("With several columns, y must hold only 0 and 1.")
            if is_first:
                self.classes_, self.out_activation_ = np.arange(y.shape[1]), "logistic"
            if self._announced is not None and len(self._announced) != y.shape[1]:
                raise ValueError(f"classes must number the {y.shape[1]} columns of y, from 0.")
            return y
        found, places = encoded(y)
        if is_first:
            self.classes_ = found if self._announced is None else self._announced
            self.out_activation_ = "softmax" if len(self.classes_) > 2 else "logistic"
        elif self._announced is None and not np.array_equal(found, self.classes_):
            raise ValueError(
                "warm_start can only be used where `y` has the same classes as in the previous "
                f"call to fit. Previously got {self.classes_}, `y` has {found}."
            )
        if not np.isin(found, self.classes_).all():
            raise ValueError(f"y has classes that are not in classes_, {self.classes_}.")
        wanted = np.arange(len(self.classes_)) if len(self.classes_) > 2 else np.ones(1)
        return np.searchsorted(self.classes_, found)[places, None] == wanted

    def _validation_score(self, outputs: Array, held_out: Lesson) -> float:
        is_right = self._choices(outputs) == self._choices(held_out.targets)
        is_right = is_right.reshape(len(outputs), -1).all(axis=1)
        return float(np.average(is_right, weights=held_out.weights))


class MLPRegressor(RegressorMixin, BaseMLP):
    """A dense network for one or several targets, with scikit-learn's interface.

    `loss` is "squared_error" (the default), or "poisson" for counts. The rest is as for
    `MLPClassifier`.
    """

    __module__ = "briskfit"
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseMLP._parameter_constraints,
        "loss": [StrOptions({"squared_error", "poisson"})],
    }

    def __init__(
        self,
        loss: str = "squared_error",
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: Any = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    @unchanged_on_error
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of X and their targets y, and return self."""
        self._fit(X, y, sample_weight, incremental=False)
        return self

    @available_if(BaseMLP._learns_in_steps)
    @unchanged_on_error
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one more epoch, and return self."""
        self._fit(X, y, sample_weight, incremental=True)
        return self

    def predict(self, X: Any) -> Array:
        """Return the predicted targets."""
        outputs = self._outputs(X)
        return outputs[:, 0] if self.n_outputs_ == 1 else outputs

    def _targets(self, y: Any, X: Rows, is_first: bool) -> Array:
        y = checked_quantities(y, X, several=True)
        if y.shape[1:] == (1,):
            y = column_or_1d(y, warn=True)
        if self.loss == "poisson" and y.min() < 0:
            raise ValueError("loss='poisson' needs targets that are not negative.")
        if is_first:
            self.out_activation_ = "exp" if self.loss == "poisson" else "identity"
        return y.reshape(len(y), -1)

    def _validation_score(self, outputs: Array, held_out: Lesson) -> float:
        return float(r2_score(held_out.targets, outputs, sample_weight=held_out.weights))
