"""What the pictures share: the axes, the colours, and names that appear as typed."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from pyfastsub._report.summary import printable
from pyfastsub._runtime.types import Floats, Ints

Axes: TypeAlias = Any  # matplotlib's, which need not be installed

# Okabe and Ito's palette for colour-blind readers, less the yellow, which is faint on white.
BLUE, VERMILION, GREEN, SKY = "#0072B2", "#D55E00", "#009E73", "#56B4E9"
COLOURS = (BLUE, VERMILION, GREEN, "#CC79A7", "#E69F00", SKY, "#000000")
GREY = "#B8B8B8"

AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
AXIS_LABELS = {"size": "Size (columns)", "alpha": "Penalty alpha", "n_components": "Components"}

_LONGEST_NAME = 60
_NAMES_SHARE = 0.6  # the most room that names may take, as a share of the width of the axes
_INCHES_PER_CHARACTER = 0.075
_FONT_POINTS = 9
_LINE_SPACING = 1.4
_POINTS_PER_INCH = 72


def require_matplotlib() -> Any:
    """Its class of axes."""
    try:
        from matplotlib import axes
    except ImportError as error:
        raise ImportError(
            "Pictures need matplotlib, the extra 'plot'. Run `pip install matplotlib`, or "
            '`pip install ".[plot]"` in a clone of pyfastsub.'
        ) from error
    return axes.Axes


def prepare(ax: Axes | None, names: Sequence[str] = (), min_height: float = 4) -> Axes:
    """The user's axes, or new ones with room for a line per name."""
    axes_type = require_matplotlib()
    if ax is not None:
        if not isinstance(ax, axes_type):
            raise TypeError(f"ax must be None or one matplotlib Axes, not {type(ax).__name__}.")
        return ax
    from matplotlib import pyplot

    longest = max((len(printable(name)) for name in names), default=0)
    width = 6 + _INCHES_PER_CHARACTER * min(longest, _LONGEST_NAME)
    height = max(min_height, 1.3 + 0.2 * len(names))
    _, ax = pyplot.subplots(figsize=(width, height), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def label_of(name: str, ax: Axes) -> str:
    """A name on one line, short enough to leave room for the picture. Its two ends are kept."""
    label = printable(name)
    room = _NAMES_SHARE * ax.bbox.width / ax.figure.dpi / _INCHES_PER_CHARACTER
    half = max(2, int(min(_LONGEST_NAME, room)) // 2)
    return label if len(label) <= 2 * half else f"{label[:half]}…{label[1 - half :]}"


def font_size(ax: Axes, n_lines: int) -> float:
    """The size at which this many lines fit the height of the axes."""
    points = ax.bbox.height / ax.figure.dpi * _POINTS_PER_INCH
    return float(min(_FONT_POINTS, points / max(n_lines, 1) / _LINE_SPACING))


def name_rows(ax: Axes, names: Sequence[str], n_in_all: int) -> None:
    """Label rows 0, 1, ... from the top down, and say so if they are not all that there are."""
    labels = [label_of(name, ax) for name in names]
    ax.set_yticks(range(len(names)), labels, fontsize=font_size(ax, len(names)), **AS_TYPED)
    ax.set_ylim(max(len(names), 1) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    if len(names) < n_in_all:
        ax.set_ylabel(f"{len(names)} of {n_in_all} terms")


def path_axis(ax: Axes, name: str, values: Floats | Ints) -> None:
    """Make x the column `name` of a path, with the simplest model on the left."""
    ax.set_xlabel(AXIS_LABELS[name])
    if name != "alpha":
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        return
    if values.all():
        ax.set_xscale("log")
    elif values.any():
        ax.set_xscale("symlog", linthresh=np.min(values[values > 0]))
    ax.xaxis.set_inverted(True)


def legend_above(ax: Axes, n_columns: int = 2) -> None:
    """Outside the axes, a legend hides no data."""
    from pyfastsub._report.plots.legend import add_legend

    if ax.get_legend_handles_labels()[0]:
        add_legend(ax, n_columns, _FONT_POINTS)
