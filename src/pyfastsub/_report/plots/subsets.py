"""The map of which terms are in each model."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from pyfastsub._report.plots.canvas import AXIS_LABELS, SKY, Axes, legend_above, name_rows, prepare
from pyfastsub._runtime.parameters import integer
from pyfastsub._runtime.types import Floats

_CHOSEN = "#003F63"  # differs from the other models in lightness, not only in hue
_POINTS_PER_CHARACTER = 6
_MOST_RULED_MODELS = 100


def draw_path_map(path: pd.DataFrame, chosen: int, max_terms: int, ax: Axes | None) -> Axes:
    ax = _draw_map(list(path["terms"]), chosen, "Chosen model", max_terms, ax)
    firsts = path.loc[path["rank"] == 1, "size"]
    _label_models(ax, firsts.astype(str), len(path))
    ax.set_xlabel(AXIS_LABELS["size"] + ", best first within each" * (len(firsts) < len(path)))
    return ax


def draw_top_map(top_models: pd.DataFrame, max_terms: int, ax: Axes | None) -> Axes:
    ax = _draw_map(list(top_models["terms"]), 0, "Heaviest model", max_terms, ax)
    _label_models(ax, top_models["weight"].map("{:.3f}".format), len(top_models))
    ax.set_xlabel("Weight of each model")
    return ax


def draw_weighted_map(top_models: pd.DataFrame, max_terms: int, ax: Axes | None) -> Axes:
    edges = np.append(0, top_models["weight"].cumsum())
    ax = _draw_map(list(top_models["terms"]), 0, "Heaviest model", max_terms, ax, edges)
    ax.set_xlabel(f"Cumulative weight of the best {len(top_models)}")
    return ax


def _draw_map(
    models: Sequence[tuple[str, ...]],
    chosen: int,
    title: str,
    max_terms: int,
    ax: Axes | None,
    edges: Floats | None = None,
) -> Axes:
    """A column per model, between these `edges` or else at its number, and a row per term that any
    of them holds, the commonest on top."""
    if edges is None:
        edges = np.arange(-0.5, len(models), dtype=np.float64)
    integer(1)("max_terms", max_terms)
    used = [name for name, _ in Counter(name for model in models for name in model).most_common()]
    kept = set(sorted(used, key=lambda name: name not in models[chosen])[:max_terms])
    names = [name for name in used if name in kept]
    ax = prepare(ax, names, min_height=3)
    holds = np.array([[name in model for name in names] for model in map(set, models)], bool)
    columns, rows = holds.nonzero()
    widths = np.diff(edges)
    gaps = 0.08 * np.minimum(widths, widths.mean()) * (len(models) <= _MOST_RULED_MODELS)
    left, right = (edges[:-1] + gaps / 2)[columns], (edges[1:] - gaps / 2)[columns]
    low, high = rows - 0.45, rows + 0.45
    cells = np.array([[left, low], [right, low], [right, high], [left, high]]).transpose(2, 0, 1)

    from matplotlib.collections import PolyCollection

    for mask, colour in [(columns != chosen, SKY), (columns == chosen, _CHOSEN)]:
        ax.add_collection(PolyCollection(list(cells[mask]), color=colour, linewidth=0))
    ax.axvspan(*edges[chosen : chosen + 2], fill=False, edgecolor=_CHOSEN, label=title)
    ax.set_xlim(edges[0], edges[-1])
    name_rows(ax, names, len(used))
    legend_above(ax)
    return ax


def _label_models(ax: Axes, labels: pd.Series, n_models: int) -> None:
    """Of these labels, indexed by column, as many as there is room for."""
    width = min(ax.bbox.width / ax.figure.dpi, 5) * 72  # names take the rest of a wide figure
    room = (labels.str.len().max() + 0.8) * _POINTS_PER_CHARACTER
    step = math.ceil(room / width * n_models)
    shown: list[int] = []
    for column in labels.index:
        if not shown or column - shown[-1] >= step:
            shown.append(column)
    ax.set_xticks(shown, labels[shown], fontsize=9)
