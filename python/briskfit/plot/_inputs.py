"""Reads what a picture needs from models and tables."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from briskfit._checks import Array


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """The transformers and the fitted final model, inside any pipelines and searches."""
    steps: list[Any] = []
    while True:
        if isinstance(model, Pipeline):
            steps += [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
            model = model.steps[-1][1]
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        else:
            break
    if not hasattr(model, "__sklearn_tags__"):
        raise TypeError(f"model must be a fitted estimator, not {type(model).__name__}.")
    check_is_fitted(model)
    return steps, model


def transformed(steps: list[Any], X: Any) -> Any:
    for step in steps:
        X = step.transform(X)
    return X


def column_names(X: Any, model: Any, count: int) -> list[str]:
    """The table's own names, or else those that the model was fitted with, or else x0, x1, ..."""
    names = getattr(X, "columns", getattr(model, "feature_names_in_", ()))
    if len(names) == count:
        return [str(name) for name in names]
    return [f"x{column}" for column in range(count)]


def output_names(steps: list[Any], names: Any) -> list[str] | None:
    """The names of the columns that the transformers produce, if they all can tell."""
    try:
        for step in steps:
            names = step.get_feature_names_out(names)
    except (AttributeError, ValueError):
        return None
    return None if names is None else [str(name) for name in names]


def target_name(y: Any) -> str | None:
    name = next(iter(y.columns)) if hasattr(y, "columns") else getattr(y, "name", None)
    return None if name is None or name == "" else str(name)


def one_column(values: Any, count: int, name: str) -> Array:
    column = np.asarray(values)
    if column.shape not in ((count,), (count, 1)):
        raise ValueError(
            f"{name} must have one value for each of the {count} rows of X, "
            f"but its shape is {column.shape}."
        )
    return column.ravel()


def same_rows(rows: Any, indices: Array, stored: Any) -> bool:
    """Whether `rows` has, at `indices`, the rows that a model stored from its training data."""
    if stored.shape != (len(indices), rows.shape[1]) or np.any(indices >= rows.shape[0]):
        return False
    # fit_transform and transform may round differently.
    return not len(indices) or abs(rows[indices] - stored).max() <= 1e-6 * abs(stored).max()
