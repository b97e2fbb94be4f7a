"""A regressor's predictions against the truth."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import AutoLocator
from sklearn.base import is_regressor
from sklearn.metrics import PredictionErrorDisplay, r2_score, root_mean_squared_error

from briskfit.nn import Sequential
from briskfit.plot import _canvas as canvas
from briskfit.plot._inputs import one_column, target_name, unwrap


def predicted_vs_actual(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each row's actual value against its prediction, with R² and the RMSE of all rows.

    Parameters
    ----------
    model : fitted regressor, a pipeline that ends in one, or `nn.Sequential`
        It must have one output.
    X : array, table or sparse matrix
        Rows that the model has not seen give the honest picture.
    y : array of shape (n_samples,)
        The actual values.
    ax : matplotlib.axes.Axes, optional
        The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(model, Sequential) and not is_regressor(final := unwrap(model)[1]):
        raise TypeError(
            f"plot.predicted_vs_actual needs a regressor, not {type(final).__name__}. For a "
            "classifier, use plot.boundary or sklearn.metrics.ConfusionMatrixDisplay."
        )
    predicted = np.asarray(model.predict(X), np.float64)
    if predicted.size != len(predicted):
        raise ValueError(
            f"The model has {predicted.shape[1]} outputs, but the picture shows one. Pass a column "
            "of y and of the predictions to sklearn.metrics.PredictionErrorDisplay."
        )
    predicted = predicted.ravel()
    actual = one_column(y, len(predicted), "y").astype(np.float64)
    scores = f"RMSE {root_mean_squared_error(actual, predicted):.4g}"
    if len(actual) > 1:
        scores = f"R² {r2_score(actual, predicted):.3f}, {scores}"
    shown = canvas.sample(len(actual))

    ax = canvas.axes_for(ax)
    display = PredictionErrorDisplay(y_true=actual[shown], y_pred=predicted[shown]).plot(
        ax,
        kind="actual_vs_predicted",
        scatter_kwargs={"alpha": 0.6, **canvas.dot_style(len(shown))},
        line_kwargs={"linewidth": 1},
    )
    # The display puts its ticks at the ends of the data, which are seldom round numbers.
    ax.xaxis.set_major_locator(AutoLocator())
    ax.yaxis.set_major_locator(AutoLocator())
    name = target_name(y) or "value"
    canvas.name_axes(ax, f"Predicted {name}", f"Actual {name}")
    canvas.legend(ax, [(canvas.key("tab:blue"), scores), (display.line_, "Perfect prediction")])
    canvas.note_sample(ax, len(shown), len(actual))
    return ax
