"""Clouds of points, of which a few are named."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyfastsub._report.plots.canvas import AS_TYPED, Axes, label_of, require_matplotlib
from pyfastsub._runtime.types import Floats

_MOST_VECTOR_POINTS = 5000  # more would swell a PDF or an SVG
_NAME_POINTS = 8


def prepare_panels(given: Any, count: int) -> Any:
    """An array of the user's axes, or of new ones side by side."""
    axes_type = require_matplotlib()
    if given is not None:
        axes = np.ravel(given)
        if len(axes) != count or not all(isinstance(ax, axes_type) for ax in axes):
            raise TypeError(f"ax must be None or {count} matplotlib Axes, one for each panel.")
        return axes
    from matplotlib import pyplot

    _, axes = pyplot.subplots(1, count, figsize=(4 * count, 3.9), layout="constrained")
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return axes


def scatter(ax: Axes, x: Floats, y: Floats, colour: Any) -> Any:
    """The more points there are, the smaller and fainter each is."""
    share = float(np.clip((200 / len(x)) ** 0.4, 0.25, 1))
    is_many = len(x) > _MOST_VECTOR_POINTS
    return ax.scatter(
        x, y, 20 * share, colour, alpha=0.8 * share, lw=0, rasterized=is_many, plotnonfinite=True
    )


def name_points(ax: Axes, x: Floats, y: Floats, names: Sequence[str]) -> None:
    """Each name goes on the side that faces the middle, and steps aside from earlier ones."""
    ax.autoscale_view()
    size = ax.bbox.size * 72 / ax.figure.dpi  # in points, like all that follows
    taken: list[tuple[float, float, float]] = []  # left, right and height
    for point, name in zip(np.c_[x, y], names, strict=True):
        label, (across, up) = label_of(name, ax), ax.transLimits.transform(point) * size
        width, side = 0.6 * _NAME_POINTS * len(label), 1 if across < size[0] / 2 else -1
        left, right = sorted((across, across + side * (width + 5)))
        lift = 0.0
        while any(
            a < right and left < b and abs(up + lift - h) <= _NAME_POINTS for a, b, h in taken
        ):
            lift += 2 if up < size[1] / 2 else -2
        taken.append((left, right, up + lift))
        ax.annotate(
            label,
            tuple(point),
            (5 * side, lift),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            va="center",
            fontsize=_NAME_POINTS,
            arrowprops={"arrowstyle": "-", "linewidth": 0.4, "shrinkA": 0} if lift else None,
            **AS_TYPED,
        )
