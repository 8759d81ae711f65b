"""A bar per term: inclusion probabilities, selection frequencies and shares of R²."""

from collections.abc import Collection

import pandas as pd

from pyfastsub._report.plots.canvas import (
    BLUE,
    GREY,
    Axes,
    font_size,
    legend_above,
    name_rows,
    prepare,
)
from pyfastsub._runtime.parameters import integer


def plot_shares(shares: pd.Series, *, max_terms: int = 60, ax: Axes | None = None) -> Axes:
    """Draw the result of `r2_shares` as bars, and return the axes.

    Parameters
    ----------
    shares : Series
    max_terms : int, default 60
        Only this many of the largest shares are drawn.
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> plot_shares(r2_shares(*load_diabetes(return_X_y=True))).get_xlabel()
    'Share of R² (total 0.518)'
    """
    if not (isinstance(shares, pd.Series) and pd.api.types.is_numeric_dtype(shares)):
        raise TypeError("plot_shares takes the Series that r2_shares(X, y) returns.")
    whole = "uncentred R²" if shares.name == "uncentred_r2_share" else "R²"
    label = f"Share of {whole} (total {shares.sum():.3f})"
    return _draw_bars(shares, label, "{:.3f}", max_terms, ax)


def draw_proportions(
    values: pd.Series,
    label: str,
    max_terms: int,
    ax: Axes | None,
    selected: Collection[str] | None = None,
) -> Axes:
    """Bars on a scale from 0 to 1. Those of terms outside `selected` are grey."""
    ax = _draw_bars(values, label, "{:.2f}", max_terms, ax, selected)
    ax.set(xlim=(0, 1.1), xticks=[0, 0.25, 0.5, 0.75, 1])
    return ax


def _draw_bars(
    values: pd.Series,
    label: str,
    number_format: str,
    max_terms: int,
    ax: Axes | None,
    selected: Collection[str] | None = None,
) -> Axes:
    integer(1)("max_terms", max_terms)
    shown = values.sort_values(ascending=False, kind="stable").head(max_terms)
    names = list(map(str, shown.index))
    ax = prepare(ax, names, min_height=3)
    is_in = shown.index.isin(shown.index if selected is None else selected)
    for mask, colour, title in [(is_in, BLUE, "Chosen on all rows"), (~is_in, GREY, "Not chosen")]:
        if mask.any():
            bars = ax.barh(mask.nonzero()[0], shown[mask], color=colour, label=title)
            ax.bar_label(bars, fmt=number_format, padding=3, fontsize=font_size(ax, len(names)))
    name_rows(ax, names, len(values))
    ax.margins(x=0.12)
    ax.set_xlabel(label)
    if selected is not None:
        legend_above(ax)
    return ax
