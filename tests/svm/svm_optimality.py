"""Recomputes a fitted SVM's optimality conditions in float64, from its public attributes alone."""

import itertools
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_less
from scipy.spatial.distance import cdist
from sklearn.base import is_classifier

MACHINES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]


class Audit(NamedTuple):
    """Each field has a value for each pair of classes."""

    gap: np.ndarray
    objective: np.ndarray
    infeasibility: np.ndarray  # Of the bounds and the sums, relative.
    intercept_error: np.ndarray  # How far it lies outside the range that the gradients allow.
    # False where NuSVR's tube has no width: a row's two variables then cancel in `dual_coef_`, and
    # `gap` is that of an equivalent solution.
    recovered: np.ndarray


def dense(X):
    return np.asarray(X.toarray() if sp.issparse(X) else X, dtype=np.float64)


def problem(machine, rows, columns, seed=0, classes=2, density=1.0):
    """Rows, and targets for the machine that are noisy enough to put many rows at their bounds."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)) * (rng.random((rows, columns)) < density)
    signal = np.sin(X.sum(axis=1) / np.sqrt(columns * density)) + rng.normal(0, 0.3, rows)
    ranks = signal.argsort().argsort()
    return X, ranks * classes // rows if machine.endswith("SVC") else signal


def kernel_values(model, X, A, B):
    """The kernel between the rows A and B of the training data X."""
    if model.kernel == "precomputed":
        return X[np.ix_(A, B)]
    gamma = model.gamma
    if isinstance(gamma, str):
        gamma = 1 / X.shape[1] / (X.var() or 1 / X.shape[1] if gamma == "scale" else 1)
    if model.kernel == "rbf":
        return np.exp(-gamma * cdist(X[A], X[B], "sqeuclidean"))
    dots = X[A] @ X[B].T
    if model.kernel == "linear":
        return dots
    inner = gamma * dots + model.coef0
    return inner**model.degree if model.kernel == "poly" else np.tanh(inner)


def audit(model, X, y=None, sample_weight=None):
    """Also reads scikit-learn's models."""
    X = dense(X)
    weights = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float)
    table = np.zeros((model.dual_coef_.shape[0], len(X)))
    table[:, model.support_] = dense(model.dual_coef_)
    if not is_classifier(model):
        rows = np.flatnonzero(weights > 0)
        parts = [(rows, np.ones(len(rows)), table[0, rows], model.intercept_[0])]
    else:
        labels = np.searchsorted(model.classes_, y)
        weights = weights * model.class_weight_[labels]
        flip = -1 if len(model.classes_) == 2 else 1
        parts = []
        for pair, (i, j) in enumerate(itertools.combinations(range(len(model.classes_)), 2)):
            rows = np.flatnonzero(np.isin(labels, [i, j]) & (weights > 0))
            first = labels[rows] == i
            beta = flip * np.where(first, table[j - 1, rows], table[i, rows])
            parts.append((rows, np.where(first, 1, -1), beta, flip * model.intercept_[pair]))
    results = [_audit_pair(model, X, y, weights, *part) for part in parts]
    return Audit(*np.transpose(results))


def _audit_pair(model, X, y, weights, rows, signs, beta, intercept):
    name = type(model).__name__
    params = model.get_params()
    bounds = params.get("C", 1) * weights[rows]
    total = params["nu"] * bounds.sum() if "nu" in params else 0
    outputs = kernel_values(model, X, rows, rows[beta != 0]) @ beta[beta != 0]
    linear = -signs if name == "SVC" else np.zeros(len(rows))
    if name.endswith("SVR"):
        signs, bounds, outputs = np.r_[signs, -signs], np.tile(bounds, 2), np.tile(outputs, 2)
        beta = np.r_[np.maximum(beta, 0), np.minimum(beta, 0)]
        linear = signs * params.get("epsilon", 0) - np.tile(y[rows], 2)
    objective = -beta @ (outputs / 2 + linear)
    # NuSVC reports its solution scaled to a margin of 1, but `tol` applies before that.
    scale = (signs @ beta) / total if name == "NuSVC" else 1
    beta, gradient, level = beta / scale, outputs / scale + linear, -intercept / scale

    alpha = signs * beta
    errors = [-(alpha / bounds).min(), (alpha / bounds)[alpha > 0].max(initial=0) - 1]
    errors.append(abs(beta.sum() - total * (name == "OneClassSVM")) / (alpha.sum() or 1))
    excess = alpha.sum() / total - 1 if name == "NuSVR" else 0

    above_zero, below_bound = alpha > 0, alpha < bounds * (1 - 1e-9)
    rises = np.where(signs > 0, below_bound, above_zero)
    falls = np.where(signs > 0, above_zero, below_bound)
    groups = [signs > 0, signs < 0] if name.startswith("Nu") else [signs != 0]
    least = np.array([gradient[g & rises].min(initial=np.inf) for g in groups])
    greatest = np.array([gradient[g & falls].max(initial=-np.inf) for g in groups])
    low, high = np.minimum(least, greatest).mean(), np.maximum(least, greatest).mean()
    gap, stray = max(0, *greatest - least), max(0, low - level, level - high)
    return gap, objective, max(*errors, excess), stray, excess > -1e-9


def assert_optimal(model, X, y=None, sample_weight=None):
    """The model meets `tol`, and reports its own gap and objective truthfully."""
    found = audit(model, X, y, sample_weight)
    assert model.fit_status_ == 0
    assert_array_less(found.infeasibility, 1e-9)
    assert_array_less(found.gap, model.tol * (1 + 1e-6))
    assert_array_less(found.intercept_error, model.tol / 10)
    assert np.all(model.kkt_gap_ <= model.tol)
    if found.recovered.all():
        assert_allclose(np.ravel(model.kkt_gap_), found.gap, rtol=0, atol=model.tol / 10)
    assert_allclose(np.ravel(model.dual_objective_), found.objective, rtol=1e-4, atol=1e-6)
    return found
