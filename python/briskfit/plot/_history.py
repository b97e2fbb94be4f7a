"""How a fit or a search progressed."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from scipy.optimize import OptimizeResult
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from briskfit._checks import Array
from briskfit.nn import History, Sequential
from briskfit.plot import _canvas as canvas


class _Chart(NamedTuple):
    step_name: str
    value_name: str
    steps: Array
    curves: dict[str, Any]
    baseline: float | None = None
    is_score: bool = False


def history(source: Any, *, metric: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the course of a fit or a search. Values that fall a hundredfold get a log scale.

    Parameters
    ----------
    source : fitted model, pipeline or result
        `KMeans`: the rows that moved in each iteration. `GASearchCV` or `GAFeatureSelector`: the
        best score so far, the median of each generation's new candidates, and the baseline. The
        result of `ga.minimize` or `ga.maximize`: the best value and the median. An MLP, an
        `nn.Sequential` or its `History`: the loss in each epoch, with any validation loss.
    metric : str, optional
        Another recorded figure: "center_shift" for k-means, "validation_score" for an MLP with
        early stopping, or a metric that a `Sequential` was compiled with.
    ax : matplotlib.axes.Axes, optional
        The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    charts = _charts(source)
    if metric is not None and metric not in charts:
        raise ValueError(f"This history records {list(charts)}, but not metric={metric!r}.")
    chart = charts[metric or next(iter(charts))]

    ax = canvas.axes_for(ax)
    entries: list[canvas.Entry] = []
    marker = "o" if len(chart.steps) <= 40 else ""
    for place, (name, values) in enumerate(chart.curves.items()):
        (line,) = ax.plot(chart.steps, values, marker=marker, markersize=4, zorder=3 - place / 10)
        entries.append((line, name))
    if chart.baseline is not None and np.isfinite(chart.baseline):
        entries.append((ax.axhline(chart.baseline, color=canvas.GREY, linestyle="--"), "Baseline"))
    if not chart.is_score:
        _scale(ax, np.concatenate(list(chart.curves.values())))
    ax.xaxis.set_major_locator(canvas.whole_ticks())
    canvas.name_axes(ax, chart.step_name, chart.value_name)
    canvas.legend(ax, entries if len(entries) > 1 else [])
    return ax


def _scale(ax: Axes, values: Array) -> None:
    positive = values[np.isfinite(values) & (values > 0)]
    if np.any(values < 0) or not len(positive) or positive.max() < 100 * positive.min():
        return
    is_count = values.dtype.kind == "i"
    if np.any(values == 0):
        # A log scale would hide the step that reached zero.
        ax.set_yscale(
            "symlog", linthresh=1 if is_count else 10 ** np.floor(np.log10(positive.min()))
        )
    else:
        ax.set_yscale("log")
    if is_count:
        ax.yaxis.set_major_formatter("{x:,.0f}")


def _charts(source: Any) -> dict[str, _Chart]:
    """What `source` recorded, by metric, with the default first."""
    while isinstance(source, Pipeline):
        source = source[-1]
    if isinstance(source, Sequential):
        if source.history is None:
            raise NotFittedError("This Sequential has no history. Call fit first.")
        source = source.history
    if isinstance(source, History):
        return _network(source.history)
    if isinstance(source, OptimizeResult) and "history" in source:
        return _optimization(source)
    if hasattr(source, "__sklearn_tags__"):
        check_is_fitted(source)
    if "generation" in getattr(source, "cv_results_", ()):
        return _search(source)
    if hasattr(source, "history_"):
        steps = np.arange(1, len(source.history_) + 1)
        names = {"rows_moved": "Rows that changed cluster", "center_shift": "Squared centre shift"}
        return {
            field: _Chart("Iteration", name, steps, {name: source.history_[field]})
            for field, name in names.items()
        }
    if len(getattr(source, "loss_curve_", ())):
        scores = getattr(source, "validation_scores_", None)
        return _network(
            {"loss": source.loss_curve_} | ({"validation_score": scores} if scores else {})
        )
    raise TypeError(
        f"{type(source).__name__} has no history to draw. plot.history takes KMeans, GASearchCV, "
        "GAFeatureSelector, the result of ga.minimize, an MLP trained by 'adam' or 'sgd', or an "
        "nn.Sequential or its History."
    )


def _network(record: Mapping[str, Any]) -> dict[str, _Chart]:
    charts = {}
    for metric, values in record.items():
        if metric.startswith("val_"):
            continue
        curves = {"Training": values}
        if f"val_{metric}" in record:
            curves["Validation"] = record[f"val_{metric}"]
        name = metric.upper() if metric in ("mse", "mae") else metric.replace("_", " ").capitalize()
        is_score = metric.endswith(("acc", "accuracy", "score"))
        charts[metric] = _Chart(
            "Epoch", name, np.arange(1, len(values) + 1), curves, None, is_score
        )
    return charts


def _optimization(result: OptimizeResult) -> dict[str, _Chart]:
    if np.ndim(result.fun) > 0:
        raise ValueError("This search had several objectives, so no single best. Use plot.pareto.")
    record = result.history
    curves = {"Best so far": record["best"], "Median": record["median"]}
    return {"value": _Chart("Generation", "Objective value", record["generation"], curves)}


def _search(search: Any) -> dict[str, _Chart]:
    results, scoring = search.cv_results_, search.scoring
    # With several metrics, the search follows the one that `refit` names.
    metric = "score" if "mean_test_score" in results else search.refit
    scores, born = np.asarray(results[f"mean_test_{metric}"]), np.asarray(results["generation"])
    steps = np.arange(born.max() + 1)
    best, median = np.full((2, len(steps)), np.nan)
    for step in steps:
        # A candidate whose fit failed scores NaN.
        if len(fresh := scores[(born == step) & ~np.isnan(scores)]):
            best[step], median[step] = fresh.max(), np.median(fresh)
    curves = {"Best so far": np.fmax.accumulate(best), "Median of new candidates": median}
    name = f"Cross-validated {scoring if isinstance(scoring, str) else metric}"
    return {metric: _Chart("Generation", name, steps, curves, search.baseline_score_, True)}
