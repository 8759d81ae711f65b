"""The scores and the loadings of PCR and PLS."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np

from pyfastsub._report.plots.canvas import (
    AS_TYPED,
    BLUE,
    COLOURS,
    GREY,
    Axes,
    label_of,
    legend_above,
    name_rows,
    prepare,
)
from pyfastsub._report.plots.points import name_points, scatter
from pyfastsub._runtime.types import Floats

_MOST_TICKS = 6


def draw_scores(
    scores: Floats,
    titles: Sequence[str],
    y: Floats | None,
    names: Any,
    max_labels: int,
    ax: Axes | None,
) -> Axes:
    """Two columns against each other, coloured by any y. The rows farthest out are named."""
    ax = prepare(ax)
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=0)
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    cloud = scatter(ax, scores[:, 0], scores[:, 1], BLUE if y is None else y)
    if y is not None:
        cloud.set_cmap(cloud.get_cmap().with_extremes(bad=GREY))
        ax.figure.colorbar(cloud, ax=ax, label="Response")
    spread = scores.std(axis=0)
    distances = np.hypot(*(scores / np.where(spread > 0, spread, 1)).T)
    far = np.argsort(-distances, kind="stable")[:max_labels]
    name_points(ax, scores[far, 0], scores[far, 1], list(map(str, names[far])))
    ax.set(xlabel=titles[0], ylabel=titles[1])
    return ax


def draw_loadings(
    loadings: Floats, titles: Sequence[str], names: Sequence[str], max_terms: int, ax: Axes | None
) -> Axes:
    """A row of `loadings` for each title: bars by name, or curves if there are too many names."""
    series, places = zip(loadings, titles, cycle(COLOURS)), np.arange(len(names))
    if len(names) <= max_terms:
        ax, thickness = prepare(ax, names), 0.8 / len(titles)
        for k, (values, title, colour) in enumerate(series):
            middles = places - 0.4 + (k + 0.5) * thickness
            ax.barh(middles, values, thickness, color=colour, label=title)
        ax.axvline(0, color=GREY, linewidth=0.8)
        name_rows(ax, names, len(names))
        ax.set_xlabel("Loading")
    else:
        ax = prepare(ax)
        ax.axhline(0, color=GREY, linewidth=0.8)
        for values, title, colour in series:
            ax.plot(places, values, color=colour, linewidth=1, label=title)
        ticks = np.unique(np.linspace(0, len(names) - 1, _MOST_TICKS).round().astype(int))
        labels = [label_of(names[j], ax) for j in ticks]
        ax.set_xticks(ticks, labels, rotation=30, ha="right", **AS_TYPED)
        ax.set(xlabel=f"The {len(names):,} columns, in order", ylabel="Loading")
    legend_above(ax)
    return ax
