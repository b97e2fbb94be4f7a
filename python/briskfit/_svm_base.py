"""What all support vector machines share: input, the call to the solver, and decision values."""

import math
import warnings
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import _num_samples, check_is_fitted

from briskfit._checks import (
    Array,
    Rows,
    checked_rows,
    checked_weights,
    csr_output,
    is_nearly_dense,
    same_kind_as,
)
from briskfit._estimator import Estimator
from briskfit._progress import progress_bar
from briskfit._threads import Work, work_for

_ITERATION_LIMIT = 1  # SolverStatus in cpp/svm/dual_problem.h.
# Decision values, or values of a sparse X made dense, to have in memory at once.
_BATCH_VALUES = 1 << 23


class Solution(NamedTuple):
    """What `train_svm` returns: see cpp/svm/svm.h."""

    coefficients: Array
    intercepts: Array
    objectives: Array
    gaps: Array
    iterations: Array
    statuses: Array
    outputs: Array


class _Predictor(NamedTuple):
    sources: tuple[Any, Any]  # The fitted arrays that this was derived from.
    coefficients: Array
    sparse: bool
    vectors: Any  # The engine's support vectors, or for the linear kernel the weights.


class BaseSVM(Estimator):
    _formulation: ClassVar[str]
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "kernel": [StrOptions({"linear", "poly", "rbf", "sigmoid", "precomputed"}), callable],
        "degree": [Interval(Integral, 0, 2**31, closed="left")],
        "gamma": [StrOptions({"scale", "auto"}), Interval(Real, 0, None, closed="left")],
        "coef0": [Interval(Real, None, None, closed="neither")],
        "tol": [Interval(Real, 0, None, closed="neither")],
        "shrinking": ["boolean"],
        "cache_size": [Interval(Real, 0, None, closed="neither")],
        "verbose": ["verbose"],
        "max_iter": [Interval(Integral, -1, None, closed="left")],
        "n_jobs": [Integral, None],
    }
    kernel: Any
    degree: int
    gamma: float | str
    coef0: float
    tol: float
    shrinking: bool
    cache_size: float
    verbose: int
    max_iter: int
    n_jobs: int | None

    @property
    def coef_(self) -> Any:
        """The weights of the features, with a row for each pair of classes. Linear kernel only."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available with kernel='linear'.")
        check_is_fitted(self)
        weights = self._predictor().vectors
        if sp.issparse(self.support_vectors_):
            weights = csr_output(weights, copy=True)
        else:
            weights = weights.view()
        # An edit would have no effect on the model, so it must not pass unnoticed.
        (weights.data if sp.issparse(weights) else weights).flags.writeable = False
        return weights

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def _training_rows(self, X: Any, y: Any, work: Work) -> Rows:
        """X as rows, or for a callable kernel its matrix of kernel values."""
        self.__dict__.pop("_training_data", None)
        if callable(self.kernel):
            # X may be anything that the kernel understands, such as a list of strings.
            self._training_data = X
            rows = self._kernel_matrix(self.kernel(X, X), work)
        elif self.kernel == "precomputed":
            if sp.issparse(X):
                raise TypeError("Sparse precomputed kernels are not supported. Use X.toarray().")
            rows = self._kernel_matrix(X, work)
        else:
            rows, self._magnitude = checked_rows(X, self._engine, work)
        self._note_features(X, y)
        is_matrix = callable(self.kernel) or self.kernel == "precomputed"
        if is_matrix and rows.shape != (_num_samples(X),) * 2:
            raise ValueError(
                f"The kernel matrix must be square, with a row and a column for each of the "
                f"{_num_samples(X)} samples, but has shape {rows.shape}."
            )
        gamma = 0.0 if is_matrix else self._resolved_gamma(rows, work)
        name = "precomputed" if is_matrix else self.kernel
        self._kernel = (name, gamma, float(self.coef0), int(self.degree))
        self.shape_fit_ = getattr(
            X, "shape", rows.shape[:1] if callable(self.kernel) else rows.shape
        )
        return rows

    def _kernel_matrix(self, values: Any, work: Work) -> Array:
        matrix, _ = checked_rows(values, self._engine, work, "kernel matrix", beside=1)
        return same_kind_as(matrix, sparse=False)

    def _resolved_gamma(self, X: Rows, work: Work) -> float:
        if not isinstance(self.gamma, str):
            return float(self.gamma)
        if self.gamma == "auto":
            return 1 / X.shape[1]
        means, variances = self._engine.column_moments(X, work)
        variance = float(variances.mean() + (means - means[0]).var())
        return 1 / (X.shape[1] * variance) if variance > 1e-300 else 1.0

    def _row_weights(self, sample_weight: Any, X: Rows) -> Array:
        """As in scikit-learn, a negative weight counts as zero."""
        weights = checked_weights(sample_weight, X, allow_negative=True)
        if weights is None:
            return np.ones(X.shape[0])
        if not np.any(weights > 0):
            raise ValueError("All samples have zero or negative weights. Some must be positive.")
        return np.maximum(weights, 0)

    def _train(
        self, X: Rows, labels: Array, class_count: int, weights: Array, targets: Array, work: Work
    ) -> tuple[Solution, Array]:
        """Solve and store the model. Returns the solution, and the rows that it is indexed by."""
        used = np.flatnonzero(weights > 0)
        order = used[np.argsort(labels[used], kind="stable")] if class_count > 1 else used
        class_begin = np.searchsorted(labels[order], np.arange(class_count + 1))
        rows = X.toarray() if sp.issparse(X) and is_nearly_dense(X) else X
        # Where the coefficients sum to zero, a shift changes only the intercept, and centred rows
        # lose far fewer digits. A mean would follow one far row away from all the others.
        shift = None
        if self.kernel == "linear" and self._formulation != "one_class" and not sp.issparse(rows):
            samples = 64 if rows.shape[1] < 1024 else 12
            shift = np.median(rows[used[:: 1 + len(used) // samples]].astype(np.float64), axis=0)
        with progress_bar(work, self.verbose, type(self).__name__, "KKT gap") as shown:
            solution = Solution(
                *self._engine.train_svm(
                    rows,
                    order,
                    class_begin,
                    self._kernel,
                    self._formulation,
                    bounds=getattr(self, "C", 1.0) * weights[order],
                    targets=targets[order],
                    nu=getattr(self, "nu", 0.0),
                    epsilon=getattr(self, "epsilon", 0.0),
                    tol=self.tol,
                    max_iter=min(self.max_iter, 2**62),
                    shrinking=self.shrinking,
                    cache_bytes=self.cache_size * 2**20,
                    origin=shift,
                    work=shown,
                )
            )
        if not all(np.isfinite(values).all() for values in solution[:4]):
            raise ValueError(
                "The dual coefficients or intercepts are not finite: the kernel values are too "
                "large, or nu is too small to leave a margin. Scale the data with StandardScaler, "
                "lower gamma, degree or C, or raise nu."
            )
        self._store(X, solution, order, class_begin, work)
        if shift is not None:
            self.intercept_ -= np.einsum("ij,j", self._derived.vectors, shift)
        self._warn_unless_converged(X, solution, work)
        return solution, order

    def _store(
        self, X: Rows, solution: Solution, order: Array, class_begin: Array, work: Work
    ) -> None:
        support = np.flatnonzero(solution.coefficients.any(axis=0))
        self.support_ = order[support].astype(np.int32)
        self.n_support_ = np.diff(np.searchsorted(support, class_begin)).astype(np.int32)
        # With two classes, scikit-learn makes the second one positive.
        sign = -1 if len(class_begin) == 3 else 1
        self.dual_coef_ = sign * solution.coefficients[:, support]
        self.intercept_ = sign * solution.intercepts
        if self._kernel[0] == "precomputed":
            self.support_vectors_ = np.empty((0, 0))
        elif sp.issparse(X):
            self.support_vectors_ = csr_output(X[self.support_].astype(np.float64, copy=False))
            self.dual_coef_ = csr_output(self.dual_coef_)
        else:
            self.support_vectors_ = self._engine.float64_rows(X, self.support_, work)
        per_pair = solution.iterations, solution.objectives, solution.gaps
        self.n_iter_, self.dual_objective_, self.kkt_gap_ = (
            values if len(class_begin) > 2 else values.item() for values in per_pair
        )
        self.fit_status_ = int(solution.statuses.any())
        self._derived = self._derive()

    def _warn_unless_converged(self, X: Rows, solution: Solution, work: Work) -> None:
        if not solution.statuses.any():
            return
        if _ITERATION_LIMIT in solution.statuses:
            steps = solution.iterations.max()
            cause = f"it reached its limit of {steps} steps (max_iter={self.max_iter})"
        else:
            cause = "the kernel values are too large for float64 to resolve"
        cure = "Lower C, gamma or degree, or raise max_iter or tol."
        if self._kernel[0] != "precomputed" and (columns := self._badly_scaled(X, work)):
            cure = (
                f"Badly scaled columns: {columns}. "
                f"Use make_pipeline(StandardScaler(), {type(self).__name__}(...))."
            )
        warnings.warn(
            f"Solver terminated early, with a KKT gap of {solution.gaps.max():.3g} for "
            f"tol={self.tol}: {cause}. {cure}",
            ConvergenceWarning,
            stacklevel=5,
        )

    def _badly_scaled(self, X: Rows, work: Work) -> str:
        means, variances = self._engine.column_moments(X, work)
        sizes = np.sqrt(variances + (0 if self.kernel == "rbf" else np.square(means)))
        worst = [c for c in np.argsort(-sizes, kind="stable")[:5].tolist() if sizes[c] > 30]
        names = getattr(self, "feature_names_in_", range(X.shape[1]))
        return ", ".join(f"{names[c]!r} (values around {sizes[c]:.3g})" for c in worst)

    def _derive(self) -> _Predictor:
        work = work_for(self.n_jobs)
        sources = self.support_vectors_, self.dual_coef_
        vectors: Rows = self.support_vectors_
        coefficients = np.ascontiguousarray(same_kind_as(self.dual_coef_, False), np.float64)
        if self._kernel[0] == "precomputed":
            columns = np.empty((0, self.shape_fit_[0]))
            built = self._engine.SupportVectors(columns, self.support_, self._kernel, work)
            return _Predictor(sources, coefficients, False, built)
        if np.ndim(vectors) != 2 or coefficients.shape[1:] != np.shape(vectors)[:1]:
            raise ValueError("dual_coef_ does not fit support_vectors_: the model was altered.")
        if np.shape(vectors)[0]:
            vectors, _ = checked_rows(vectors, self._engine, work, "support_vectors_", beside=1)
        if sp.issparse(vectors) and is_nearly_dense(vectors):
            vectors = vectors.toarray()
        if self._kernel[0] == "linear":
            built = _linear_weights(coefficients, self._class_begin(), vectors)
        else:
            everyone = np.arange(vectors.shape[0])
            built = self._engine.SupportVectors(vectors, everyone, self._kernel, work)
        return _Predictor(sources, coefficients, sp.issparse(vectors), built)

    def _predictor(self) -> _Predictor:
        """What `fit` derived, unless the user has since replaced the arrays behind it."""
        vectors, coefficients = self._derived.sources
        unchanged = vectors is self.support_vectors_ and coefficients is self.dual_coef_
        return self._derived if unchanged else self._derive()

    def _class_begin(self) -> Array:
        return np.concatenate([[0], np.cumsum(self.n_support_)])

    def _query_rows(self, X: Any, work: Work) -> Rows:
        self._require_fit(X)
        if "_training_data" in self.__dict__:
            return self._kernel_matrix(self.kernel(X, self._training_data), work)
        if self._kernel[0] == "precomputed":
            rows = self._kernel_matrix(X, work)
        else:
            rows, _ = checked_rows(X, self._engine, work, beside=self._magnitude)
        self._check_features(X)
        return rows

    def _decide(self, rows: Rows, work: Work) -> Iterator[Array]:
        """The decision values of every pair of classes, for consecutive batches of rows."""
        predictor, class_begin = self._predictor(), self._class_begin()
        pairs = max(math.comb(len(class_begin) - 1, 2), 1)
        if np.shape(self.intercept_) != (pairs,):
            raise ValueError(f"intercept_ must have shape ({pairs},): the model was altered.")
        is_linear = self._kernel[0] == "linear"
        made_dense = sp.issparse(rows) and not (predictor.sparse or is_linear)
        step = max(_BATCH_VALUES // max(pairs, made_dense * rows.shape[1]), 64)
        for start in range(0, rows.shape[0], step):
            batch = rows if rows.shape[0] <= step else rows[start : start + step]
            if is_linear:
                values = same_kind_as(batch @ predictor.vectors.T, sparse=False)
            else:
                batch = same_kind_as(batch, predictor.sparse)
                values = predictor.vectors.decide(batch, predictor.coefficients, class_begin, work)
            values += self.intercept_
            if not np.isfinite(values).all():
                raise ValueError(
                    "The values of X are too large for this kernel. Check their scale."
                )
            yield values

    def _decisions(self, X: Any) -> Array:
        work = work_for(self.n_jobs)
        batches = list(self._decide(self._query_rows(X, work), work))
        return batches[0] if len(batches) == 1 else np.concatenate(batches)


def _linear_weights(coefficients: Array, class_begin: Array, vectors: Rows) -> Any:
    """A row of feature weights for each pair of classes. Sparse only if that saves much memory."""
    classes = len(class_begin) - 1
    if coefficients.shape != (max(classes - 1, 1), class_begin[-1]):
        raise ValueError("dual_coef_ does not fit n_support_: the model was altered.")
    if classes <= 2:
        # BLAS would wake its threads, which then spin on the cores that the next fit needs.
        is_sparse = sp.issparse(vectors)
        return coefficients @ vectors if is_sparse else np.einsum("ij,jk", coefficients, vectors)
    line, column = np.nonzero(coefficients)
    own = np.searchsorted(class_begin, column, side="right") - 1
    first, second = np.minimum(own, line), np.maximum(own, line + 1)
    pair = first * (2 * classes - first - 3) // 2 + second - 1
    shape = math.comb(classes, 2), coefficients.shape[1]
    weights = sp.csr_array((coefficients[line, column], (pair, column)), shape=shape) @ vectors
    if sp.issparse(weights) and (is_nearly_dense(weights) or math.prod(weights.shape) < 1 << 22):
        return weights.toarray(order="F")
    return weights
