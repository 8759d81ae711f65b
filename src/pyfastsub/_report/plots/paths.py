"""Coefficient paths, labelled by name."""

from collections.abc import Sequence
from itertools import cycle, product

import numpy as np
from sklearn.isotonic import isotonic_regression

from pyfastsub._report.plots.canvas import (
    AS_TYPED,
    COLOURS,
    GREY,
    Axes,
    font_size,
    label_of,
    legend_above,
    path_axis,
    prepare,
)
from pyfastsub._runtime.parameters import integer
from pyfastsub._runtime.types import Floats, Ints

_STYLES = list(product(("-", "--", "-."), COLOURS))
_FEWEST_LABEL_SLOTS = 14  # a few labels stay near their lines, not spread over the whole height


def draw_path(
    along: str,
    x: Floats | Ints,
    coef: Floats,
    names: Sequence[str],
    chosen: tuple[float, Floats],
    max_labels: int,
    ax: Axes | None,
) -> Axes:
    """A line per column of `coef` that is ever nonzero. `chosen` is one model's x and coef."""
    integer(0)("max_labels", max_labels)
    reach = np.abs(coef).max(axis=0)
    by_importance = np.lexsort((-reach, -np.abs(chosen[1])))
    drawn = by_importance[reach[by_importance] > 0]
    named, others = drawn[:max_labels], drawn[max_labels:]
    named = named[np.argsort(coef[-1, named], kind="stable")]  # neighbours get different colours
    ax = prepare(ax, [names[j] for j in named])
    marker = "o" if len(x) == 1 else ""
    ax.axhline(0, color="black", linewidth=0.5)
    ax.axvline(chosen[0], color="black", linestyle=":", label=f"Chosen: {along} = {chosen[0]:.4g}")
    if len(others):
        # One line with breaks draws thousands of paths at once.
        broken = np.vstack([coef[:, others], np.full(len(others), np.nan)]).T.ravel()
        places = np.tile(np.append(x, np.nan), len(others))
        label = f"{len(others):,} more"
        ax.plot(places, broken, color=GREY, linewidth=0.6, marker=marker, label=label)
    lines = [
        ax.plot(x, coef[:, j], color=colour, linestyle=dashes, linewidth=1.4, marker=marker)[0]
        for j, (dashes, colour) in zip(named, cycle(_STYLES))
    ]
    path_axis(ax, along, x)
    ax.margins(x=0.01)
    legend_above(ax)

    low, high = ax.get_ylim()
    n_slots = max(len(named), _FEWEST_LABEL_SLOTS)
    heights = _spread((coef[-1, named] - low) / (high - low), 1 / n_slots)
    for j, line, height in zip(named, lines, heights, strict=True):
        ax.annotate(
            label_of(names[j], ax),
            (x[-1], coef[-1, j]),
            (1.07, height),
            textcoords="axes fraction",
            verticalalignment="center",
            fontsize=font_size(ax, n_slots),
            arrowprops={"arrowstyle": "-", "color": line.get_color(), "lw": 0.6, "relpos": (0, 0.5)}
            | {"patchA": None},
            **AS_TYPED,
        )
    return ax


def _spread(wanted: Floats, gap: float) -> Floats:
    """The heights within 0 to 1 that are nearest to these rising ones, and `gap` apart."""
    if not len(wanted):
        return wanted
    steps = gap * np.arange(len(wanted))
    heights: Floats = np.clip(isotonic_regression(wanted - steps), gap / 2, 1 - gap / 2 - steps[-1])
    return heights + steps
