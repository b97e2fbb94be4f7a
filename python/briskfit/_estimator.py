"""What all estimators share: the engine, input checks, atomic fits and the saved format."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import make_constraint
from sklearn.utils.validation import check_is_fitted, validate_data

from briskfit import _briskfit
from briskfit._checks import Engine
from briskfit._saving import versioned, without_version
from briskfit._tables import plain_feature_names

Method = TypeVar("Method", bound=Callable[..., Any])


def unchanged_on_error(fit: Method) -> Method:
    """Check the parameters, then fit. An error or Ctrl-C leaves the estimator as it was."""

    @functools.wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not get_config()["skip_parameter_validation"]:
            self._validate_params()
        before = self.__dict__.copy()
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Method, guarded)


class Estimator(BaseEstimator):
    """Subclasses keep what they derive from fitted arrays in `_derived`, which is not saved."""

    _engine: ClassVar[Engine] = _briskfit

    # scikit-learn works these two out afresh on every call, which takes longer than a small fit.
    @classmethod
    @functools.cache
    def _get_param_names(cls) -> list[str]:
        return super()._get_param_names()

    @classmethod
    @functools.cache
    def _compiled_constraints(cls) -> dict[str, list[Any]]:
        constraints = cls._parameter_constraints.items()
        return {name: [make_constraint(one) for one in choices] for name, choices in constraints}

    def _validate_params(self) -> None:
        values = vars(self)
        for name, choices in self._compiled_constraints().items():
            if name in values and not any(one.is_satisfied_by(values[name]) for one in choices):
                super()._validate_params()

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store each of a constructor's `locals()` under its own name."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _note_features(self, X: Any, y: Any = "no_validation") -> None:
        names = plain_feature_names(X)
        if names is None or y is None:
            validate_data(self, X, y, skip_check_array=True)
            return
        self.__dict__.pop("feature_names_in_", None)
        if names:
            self.feature_names_in_ = np.array(names, dtype=object)
        self.n_features_in_ = X.shape[1]

    def _require_fit(self, X: Any = None) -> None:
        """Also refuse a table with other columns, which says more than any fault in its values."""
        if "n_features_in_" not in self.__dict__:
            check_is_fitted(self)
        if "feature_names_in_" in self.__dict__ and hasattr(X, "columns"):
            names = plain_feature_names(X) or list(X.columns)
            if names != self._fitted_names():
                self._check_features(X)

    def _check_features(self, X: Any) -> None:
        if plain_feature_names(X) != self._fitted_names() or X.shape[1] != self.n_features_in_:
            validate_data(self, X, reset=False, skip_check_array=True)

    def _fitted_names(self) -> list[str]:
        names = self.__dict__.get("feature_names_in_")
        return [] if names is None else np.asarray(names).tolist()

    def _derive(self) -> Any:
        """Build `_derived` from the fitted attributes."""

    def __getstate__(self) -> dict[str, Any]:
        state = self.__dict__.copy()
        if "_derived" in state:
            state["_derived"] = None
        return versioned(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(without_version(state, type(self).__name__))
        if "_derived" in state:
            self._derived = self._derive()
