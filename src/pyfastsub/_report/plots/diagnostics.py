"""Residuals against fitted values, against normal quantiles and against leverage."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from pyfastsub._report.plots.canvas import BLUE, VERMILION, Axes, legend_above
from pyfastsub._report.plots.points import name_points, prepare_panels, scatter
from pyfastsub._runtime.types import Floats

_FULL_LEVERAGE = 1 - 1e-10
_MOST_BINS, _FEWEST_IN_BIN = 10, 20
_GUIDE: dict[str, Any] = {"color": "#666666", "linewidth": 0.8}


def draw_diagnostics(
    fitted: Floats,
    residuals: Floats,
    leverage: Floats | None,
    scale: float,
    names: Any,
    max_labels: int,
    ax: Axes | None,
    label: str = "Residual",
) -> Axes:
    """A residual's standard deviation is taken as `scale` * sqrt(1 - leverage).

    `names` is an array with one for each row. Without `leverage` there is no third panel.
    """
    axes = prepare_panels(ax, 2 if leverage is None else 3)

    def draw(ax: Axes, x: Floats, y: Floats, badness: Floats) -> None:
        scatter(ax, x, y, BLUE)
        worst = np.argsort(-badness, kind="stable")[: min(max_labels, len(y) - np.isnan(y).sum())]
        name_points(ax, x[worst], y[worst], list(map(str, names[worst])))

    draw(axes[0], fitted, residuals, np.abs(residuals))
    _add_trend(axes[0], fitted, residuals)
    axes[0].set(xlabel="Fitted value", ylabel=label)

    # A row of leverage 1 is fitted exactly whatever its y, so its residual has no scale.
    room = 1 if leverage is None else np.where(leverage < _FULL_LEVERAGE, 1 - leverage, np.nan)
    standard = residuals / scale / np.sqrt(room)
    draw(axes[1], _normal_scores(standard), standard, np.abs(standard))
    _add_quartile_line(axes[1], standard)
    ylabel = f"{label} over its root mean square" if leverage is None else "Standardised residual"
    axes[1].set(xlabel="Normal quantile", ylabel=ylabel)

    if leverage is not None:
        cook = standard**2 * leverage / room / (leverage.sum() or 1)
        draw(axes[2], leverage, standard, cook)
        _add_cook_contours(axes[2], leverage.sum(), float(np.nanmax(cook)))
        n_hidden = np.isnan(standard).sum()
        hidden = f" (not shown: {n_hidden} of leverage 1)" if n_hidden else ""
        axes[2].set(xlabel=f"Leverage{hidden}", ylabel=ylabel)
    return axes


def _add_trend(ax: Axes, fitted: Floats, residuals: Floats) -> None:
    """The mean residual in bins of equal count, which shows curvature."""
    ax.axhline(0, **_GUIDE)
    if (n_bins := min(_MOST_BINS, len(fitted) // _FEWEST_IN_BIN)) > 2:
        ranks = np.sort(fitted).searchsorted(fitted)  # equal values share a bin
        bins = np.unique(ranks * n_bins // len(fitted), return_inverse=True)[1]
        means = (np.bincount(bins, values) / np.bincount(bins) for values in (fitted, residuals))
        ax.plot(*means, color=VERMILION, linewidth=1.3)


def _normal_scores(values: Floats) -> Floats:
    """The quantile of each value's rank, at the plotting positions of R's `qqnorm`."""
    n = np.count_nonzero(~np.isnan(values))
    shift = 3 / 8 if n <= 10 else 1 / 2
    ranks = values.argsort(kind="stable").argsort() + 1
    return np.where(np.isnan(values), np.nan, ndtri((ranks - shift) / (n + 1 - 2 * shift)))


def _add_quartile_line(ax: Axes, values: Floats) -> None:
    quartiles = [0.25, 0.75]
    ax.axline(*zip(ndtri(quartiles), np.nanquantile(values, quartiles), strict=True), **_GUIDE)


def _add_cook_contours(ax: Axes, trace: float, largest: float) -> None:
    """At the customary 0.5 and 1 and, where every row is far inside those, at the largest."""
    ax.axhline(0, **_GUIDE)
    ax.set(xlim=(0, ax.get_xlim()[1]), ylim=ax.get_ylim())
    h = np.linspace(0, min(ax.get_xlim()[1], 1), 300)[1:]
    levels = (largest, 0.5) if largest < 0.25 else (0.5, 1)
    for level, style in zip(levels, (":", "--"), strict=True):
        edge = np.sqrt(level * trace * (1 - h) / h)
        if edge[-1] < np.abs(ax.get_ylim()).max():
            both = np.r_[h, np.nan, h], np.r_[edge, np.nan, -edge]
            ax.plot(
                *both, style, color=VERMILION, linewidth=1, label=f"Cook's distance {level:.2g}"
            )
    legend_above(ax)
