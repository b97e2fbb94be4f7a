"""Data and comparisons that the tests of linear regression share."""

import numpy as np
from numpy.testing import assert_allclose


def problem(rows, columns, targets=None, condition=1.0, noise=0.1):
    """Columns of similar length, whose singular values span about `condition`."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    if condition > 1:
        rotation = np.linalg.qr(rng.normal(size=(columns, columns)))[0]
        X = X * np.geomspace(1, 1 / condition, columns) @ rotation
    y = X @ rng.normal(size=(columns, targets) if targets else columns) + 3
    return X, y + noise * rng.normal(size=y.shape), rng.uniform(0.1, 3, rows)


def by_svd(X, y, weights=None, fit_intercept=True):
    """The shortest coefficients, and the intercept."""
    X, weights = X.astype(float), np.ones(len(y)) if weights is None else weights
    x_mean, y_mean = (np.average(a, axis=0, weights=weights) * fit_intercept for a in (X, y))
    roots = np.sqrt(weights)
    coef = np.linalg.lstsq(((X - x_mean).T * roots).T, ((y - y_mean).T * roots).T, rcond=1e-12)[0]
    return coef.T, y_mean - x_mean @ coef


def assert_fit(model, expected, tol=1e-10):
    assert_allclose(model.coef_, expected[0], atol=tol, rtol=0)
    assert_allclose(model.intercept_, expected[1], atol=tol, rtol=0)
