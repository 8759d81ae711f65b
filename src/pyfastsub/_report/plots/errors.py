"""Cross-validated errors: along a path, and between methods."""

from itertools import cycle

import numpy as np
import pandas as pd

from pyfastsub._report.plots.canvas import (
    BLUE,
    COLOURS,
    GREEN,
    GREY,
    VERMILION,
    Axes,
    legend_above,
    name_rows,
    path_axis,
    prepare,
)
from pyfastsub._selection.path import FURTHER_AXES
from pyfastsub._selection.validation import held_out, row_by_rule

_ERROR_LABELS = {
    "cv_mse": "Cross-validated mean squared error",
    "cv_deviance": "Cross-validated mean deviance",
}
# Errors that span more than this ratio would flatten the minimum on a linear scale.
_WIDEST_LINEAR_RANGE = 20


def draw_cv(path: pd.DataFrame, along: str, ax: Axes | None) -> Axes:
    """A path with further axes has a curve for each of their values, and bars on the lowest."""
    errors = held_out(path)
    path = path[path[errors].notna()]
    x, mse, se = (path[name].to_numpy() for name in (along, errors, "cv_se"))
    further = [path[name].map(f"{name} = {{:g}}".format) for name in FURTHER_AXES if name in path]
    curves = np.array([", ".join(each[i] for each in further) for i in path.index])
    ax = prepare(ax)
    lowest = int(mse.argmin())
    marks = [("Minimum", lowest, VERMILION, "o", "--")]
    has_se = not np.isnan(se[lowest])  # one validation set gives none
    on, look = curves == curves[lowest], {"ecolor": GREY, "linewidth": 1, "label": curves[lowest]}
    ax.errorbar(x[on], mse[on], se[on] if has_se else None, fmt=".-", color=BLUE, **look)
    others, colours = dict.fromkeys(curves[~on]), COLOURS[1:]
    for name, colour in zip(others, cycle(colours)):
        on = curves == name
        look = {"color": colour, "label": name} if len(others) <= len(colours) else {"color": GREY}
        ax.plot(x[on], mse[on], ".-", markersize=2, linewidth=0.8, zorder=1, **look)
    if has_se:
        series = path["l1_ratio"].to_numpy() if "l1_ratio" in path else None
        marks.append(("Within one SE", row_by_rule(mse, se, "1se", series), GREEN, "s", ":"))
        ax.axhline(mse[lowest] + se[lowest], color=GREEN, linestyle=":", linewidth=1)
    for title, row, colour, marker, dashes in marks:
        label = f"{title}: {along} = {x[row]:.4g}"
        ax.axvline(x[row], color=colour, linestyle=dashes, linewidth=1)
        ax.plot(x[row], mse[row], marker, color=colour, ms=10, mfc="none", mew=1.8, label=label)
    if mse.max() > _WIDEST_LINEAR_RANGE * mse.min() > 0:
        ax.set_yscale("log")
    path_axis(ax, along, x)
    ax.set_ylabel(_ERROR_LABELS[errors])
    legend_above(ax)
    return ax


def plot_comparison(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the result of `compare`, and return the axes.

    The thick bar is the standard error of the gap to the best method, taken fold by fold. A method
    whose thick bar reaches the dashed line is not told apart from the best.

    Parameters
    ----------
    table : DataFrame
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> plot_comparison(compare([OLS(), Lasso()], *load_diabetes(return_X_y=True))).get_xlabel()
    'Cross-validated mean squared error'
    """
    if not (isinstance(table, pd.DataFrame) and {"cv_se", "excess_se"} <= {*table}):
        raise TypeError("plot_comparison takes the table that compare(estimators, X, y) returns.")
    names, rows, mse = list(map(str, table.index)), np.arange(len(table)), table[held_out(table)]
    ax = prepare(ax, names, min_height=3)
    bars = [("cv_se", GREY, 1.5, "± SE"), ("excess_se", BLUE, 5, "± SE of the gap to the best")]
    for column, colour, width, label in bars:
        if (se := table[column]).notna().any():
            ax.hlines(rows, mse - se, mse + se, color=colour, linewidth=width, label=label)
    ax.axvline(mse.min(), color=VERMILION, linestyle="--", linewidth=1, label="Best")
    ax.plot(mse, rows, "o", color="black", markerfacecolor="white")
    name_rows(ax, names, len(names))
    ax.locator_params(axis="x", nbins=6)
    ax.set_xlabel(_ERROR_LABELS[held_out(table)])
    legend_above(ax, 3)
    return ax
