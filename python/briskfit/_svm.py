"""Support vector machines for classification, regression and novelty detection."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, OutlierMixin, RegressorMixin
from sklearn.utils import compute_class_weight
from sklearn.utils._param_validation import Hidden, Interval, StrOptions

from briskfit._checks import Array
from briskfit._estimator import unchanged_on_error
from briskfit._svm_base import BaseSVM
from briskfit._targets import checked_labels, checked_quantities, encoded
from briskfit._threads import work_for

_C = [Interval(Real, 0, None, closed="right")]
_NU = [Interval(Real, 0, 1, closed="right")]


class _Classifier(ClassifierMixin, BaseSVM):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseSVM._parameter_constraints,
        "probability": ["boolean", Hidden(StrOptions({"deprecated"}))],
        "class_weight": [StrOptions({"balanced"}), dict, None],
        "decision_function_shape": [StrOptions({"ovr", "ovo"})],
        "break_ties": ["boolean"],
        "random_state": ["random_state"],
    }
    probability: bool | str
    class_weight: Any
    decision_function_shape: str
    break_ties: bool

    @unchanged_on_error
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of X and their classes y, and return self."""
        if self.probability not in (False, "deprecated"):
            raise ValueError(
                "probability=True is not supported. For probabilities, use "
                f"CalibratedClassifierCV({type(self).__name__}(), ensemble=False)."
            )
        work = work_for(self.n_jobs)
        rows = self._training_rows(X, y, work)
        y = checked_labels(y, rows)
        self.classes_, labels = encoded(y)
        count = len(self.classes_)
        if count < 2:
            raise ValueError("The number of classes has to be greater than one, but y has 1 class.")
        self.class_weight_ = (
            np.ones(count)
            if self.class_weight is None
            else compute_class_weight(self.class_weight, classes=self.classes_, y=y)
        )
        if not np.all(np.isfinite(self.class_weight_) & (self.class_weight_ >= 0)):
            raise ValueError(f"class_weight must be finite and not negative: {self.class_weight}.")
        weights = self._row_weights(sample_weight, rows) * self.class_weight_[labels]
        totals = np.bincount(labels, weights)
        if np.count_nonzero(totals) < 2:
            raise ValueError(
                "All samples with positive weights belong to the same class, but two classes are "
                "needed. Check sample_weight and class_weight."
            )
        self._check_balance(totals[totals > 0])
        self._train(rows, labels, count, weights, np.zeros(len(labels)), work)
        return self

    def decision_function(self, X: Any) -> Array:
        """Return decision values: for two classes, one that is positive for the second.

        For more, ``decision_function_shape="ovo"`` gives one for each pair, positive for its first
        class. "ovr" gives each class's votes, plus a fraction that grows with its confidence.
        """
        self._require_fit(X)
        if len(self.classes_) == 2:
            return self._decisions(X).ravel()
        if self.decision_function_shape == "ovo":
            return self._decisions(X)
        return self._votes(X, confidence=True)

    def predict(self, X: Any) -> Array:
        """Return the class with the most votes. A tie goes to the first, or see `break_ties`."""
        self._require_fit(X)
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'.")
        if len(self.classes_) == len(self.n_support_) == 2:
            return np.take(self.classes_, self._decisions(X).ravel() >= 0)
        return np.take(self.classes_, self._votes(X, self.break_ties).argmax(axis=1))

    def _check_balance(self, class_weights: Array) -> None:
        """Refuse classes whose total weights make the problem infeasible."""

    def _votes(self, X: Any, confidence: bool) -> Array:
        work = work_for(self.n_jobs)
        return np.concatenate(
            [
                self._engine.tally_votes(batch, len(self.classes_), confidence, work)
                for batch in self._decide(self._query_rows(X, work), work)
            ]
        )


class SVC(_Classifier):
    """C-support vector classification, with scikit-learn's interface and solution.

    X may be dense or sparse. Several classes are trained one against one.

    Parameters
    ----------
    C : float, default=1.0
        The price of a margin violation. More fits the training rows more closely.
    kernel : {"rbf", "linear", "poly", "sigmoid", "precomputed"} or callable, default="rbf"
        A callable gets two sets of rows and returns their matrix of kernel values.
    degree : int, default=3
    gamma : {"scale", "auto"} or float, default="scale"
        "scale" is ``1 / (n_features * X.var())``, and "auto" is ``1 / n_features``.
    coef0 : float, default=0.0
    shrinking : bool, default=True
        Leave settled rows out of the updates until the end.
    probability : bool
        True is refused. Use ``CalibratedClassifierCV(SVC(), ensemble=False)``.
    tol : float, default=1e-3
        Stop when the KKT gap is at most this.
    cache_size : float, default=200
        The most megabytes of kernel values to keep, over all threads.
    class_weight : dict, "balanced" or None, default=None
    verbose : int, default=False
        Show a progress bar.
    max_iter : int, default=-1
        The most steps for each pair of classes. -1 means 1,000 a row, and at least 10 million.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
    break_ties : bool, default=False
        Settle a tied vote by the summed decision values.
    random_state
        Has no effect: training is deterministic.
    n_jobs : int or None, default=None
        Threads. None uses all usable cores. The result does not depend on it.

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_
        In scikit-learn's layout and sign.
    dual_objective_ : array with a value for each pair of classes
        The value of the dual, to be maximised: ``sum(alpha) - dual_coef' K dual_coef / 2``.
    kkt_gap_ : array with a value for each pair of classes
        The worst violation of the optimality conditions; at most `tol` on convergence.
    classes_, class_weight_, n_iter_, fit_status_, shape_fit_, n_features_in_, feature_names_in_
    """

    __module__ = "briskfit"
    _formulation = "c_svc"
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **_Classifier._parameter_constraints,
        "C": _C,
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = "deprecated",
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())


class NuSVC(_Classifier):
    """Support vector classification in which `nu` takes the place of C.

    `nu`, in (0, 1], is at least the share of margin errors and at most the share of support
    vectors. Class weights act as sample weights. The rest is as for `SVC`.
    """

    __module__ = "briskfit"
    _formulation = "nu_svc"
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **_Classifier._parameter_constraints,
        "nu": _NU,
    }

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = "deprecated",
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _check_balance(self, class_weights: Array) -> None:
        most = 2 * class_weights.min() / (class_weights.min() + class_weights.max())
        if self.nu > most * (1 + 1e-12):
            raise ValueError(
                f"The specified nu is infeasible: with classes this unequal it can be at most "
                f"{most:.4g}, not {self.nu}. Lower nu, or use class_weight='balanced'."
            )


class _Regressor(RegressorMixin, BaseSVM):
    @unchanged_on_error
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of X and their targets y, and return self."""
        work = work_for(self.n_jobs)
        rows = self._training_rows(X, y, work)
        targets = checked_quantities(y, rows)
        if self._formulation == "nu_svr" and np.isinf(self.C):
            raise ValueError("C must be finite for NuSVR.")
        weights = self._row_weights(sample_weight, rows)
        # An offset in the targets belongs to the intercept, and would only cost the solver digits.
        offset = np.median(targets[weights > 0])
        self._train(rows, np.zeros(len(targets), int), 1, weights, targets - offset, work)
        self.intercept_ += offset
        return self

    def predict(self, X: Any) -> Array:
        """Return the predicted targets."""
        return self._decisions(X).ravel()


class SVR(_Regressor):
    """Support vector regression, in which errors of up to `epsilon` cost nothing.

    The other parameters and the attributes are as for `SVC`; `n_iter_`, `dual_objective_` and
    `kkt_gap_` are single numbers.
    """

    __module__ = "briskfit"
    _formulation = "epsilon_svr"
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseSVM._parameter_constraints,
        "C": _C,
        "epsilon": [Interval(Real, 0, None, closed="left")],
    }

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())


class NuSVR(_Regressor):
    """Support vector regression in which `nu` takes the place of epsilon.

    `nu`, in (0, 1], is at most the share of support vectors. The rest is as for `SVR`.
    """

    __module__ = "briskfit"
    _formulation = "nu_svr"
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseSVM._parameter_constraints,
        "C": _C,
        "nu": _NU,
    }

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())


class OneClassSVM(OutlierMixin, BaseSVM):
    """Learns where the training rows lie, and flags rows that lie elsewhere.

    At most a share `nu`, in (0, 1], of the training rows' weight is flagged. `offset_` is minus
    `intercept_`. The other parameters and attributes are as for `SVR`.
    """

    __module__ = "briskfit"
    _formulation = "one_class"
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseSVM._parameter_constraints,
        "nu": _NU,
    }

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    @unchanged_on_error
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train on the rows of X, and return self. y is ignored."""
        work = work_for(self.n_jobs)
        rows = self._training_rows(X, "no_validation", work)
        weights = self._row_weights(sample_weight, rows)
        zeros = np.zeros(len(weights), int)
        solution, order = self._train(rows, zeros, 1, weights, zeros, work)
        outputs, level = solution.outputs, -solution.intercepts[0]

        # The solver places the boundary only to within `tol`. In that range, take the highest level
        # that leaves at most a share nu outside, by the values that prediction will compute.
        near = np.abs(outputs - level) <= 2 * self.tol
        if near.any():
            self.intercept_ = np.zeros(1)
            outputs[near] = np.concatenate(list(self._decide(rows[order[near]], work))).ravel()
        ranked = np.argsort(outputs, kind="stable")
        below = np.cumsum(weights[order[ranked]])
        highest = outputs[ranked[np.searchsorted(below[:-1], self.nu * below[-1], side="right")]]
        if highest <= level + self.tol:
            level = highest
        # The allowance for rounding follows a typical row: one far row must not move the boundary.
        self.offset_ = np.array([level - 1e-10 * max(np.median(np.abs(outputs)), abs(level))])
        self.intercept_ = -self.offset_
        return self

    def decision_function(self, X: Any) -> Array:
        """Return values that are negative for outliers."""
        return self._decisions(X).ravel()

    def score_samples(self, X: Any) -> Array:
        """Return the decision values before `offset_` is subtracted."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> Array:
        """Return 1 for an inlier, which includes the boundary, and -1 for an outlier."""
        return np.where(self.decision_function(X) >= 0, 1, -1)
