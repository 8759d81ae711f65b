"""Criteria against size."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
import pandas as pd

from pyfastsub._report.plots.canvas import COLOURS, Axes, legend_above, path_axis, prepare
from pyfastsub._runtime.parameters import one_of, reject
from pyfastsub._runtime.types import Floats
from pyfastsub._selection.criteria import CRITERIA

_USUAL = ("bic", "cp", "adj_r2")
_HIGHER_IS_BETTER = ("r2", "adj_r2", "d2")
_SHAPES = (("o", "-"), ("s", "--"), ("^", "-."), ("D", ":"), ("v", "-"))


def draw_criteria(
    best: pd.DataFrame,
    criteria: str | Sequence[str] | None,
    choices: Mapping[str, int],
    has_intercept: bool,
    ax: Axes | None,
) -> Axes:
    """`choices` has the size that the model's own criterion chose, which may not be its lowest."""
    names = _names(best, criteria, list(choices))
    sizes = best["size"].to_numpy()
    ax = prepare(ax)
    labels = {
        n: n if has_intercept or n not in _HIGHER_IS_BETTER else f"uncentred {n}" for n in names
    }
    for name, colour, (marker, dashes) in zip(names, cycle(COLOURS), cycle(_SHAPES)):
        values = best[name].to_numpy()
        losses = -values if name in _HIGHER_IS_BETTER else values
        size = choices.get(name, sizes[np.nanargmin(losses)])
        heights = values if len(names) == 1 else _rescaled(losses)
        ax.plot(
            sizes,
            heights,
            color=colour,
            linestyle=dashes,
            marker=marker,
            markevery=(sizes == size).tolist(),
            markersize=10,
            markerfacecolor="none",
            markeredgewidth=1.8,
            label=f"{labels[name]} chooses {size}",
        )
        ax.plot(sizes, heights, ".", color=colour, markersize=4)
        ax.axvline(size, color=colour, linestyle=dashes, linewidth=0.7, alpha=0.6)
    path_axis(ax, "size", sizes)
    if "optimal" in best and not best["optimal"].all():
        ax.set_xlabel(f"{ax.get_xlabel()}; some sizes show the best model found, not proven")
    if len(names) == 1:
        ax.set_ylabel(labels[names[0]])
    else:
        # The curves are flat where the choice is made, and a root scale opens that part up.
        ax.set_yscale("function", functions=(_signed_root, lambda v: v * np.abs(v)))
        ax.set_yticks([0, 0.01, 0.1, 0.25, 0.5, 1], ["best", "1%", "10%", "25%", "50%", "worst"])
        ax.set(ylim=(-0.003, 1.08), ylabel="Place in the criterion's range")
    legend_above(ax, 3)
    return ax


def _names(path: pd.DataFrame, criteria: str | Sequence[str] | None, own: list[str]) -> list[str]:
    defined = [
        name
        for name in (*CRITERIA, "rss", "r2", "cv_mse", "deviance", "d2", "cv_deviance")
        if name in path and path[name].notna().any()
    ]
    if criteria is None:
        usual = ("bic", "aic") if "deviance" in path else _USUAL
        return [name for name in dict.fromkeys([*own, *usual]) if name in defined] or ["rss"]
    names = list(np.atleast_1d(np.asarray(criteria, dtype=object)))
    if not names:
        reject("criteria", criteria, "None, a name or a list of names")
    for name in names:
        if name in CRITERIA and name not in defined:
            raise ValueError(f"{name} is undefined for these data. Plot one of {defined}.")
        one_of(*defined)("criteria", name)
    return names


def _rescaled(losses: Floats) -> Floats:
    """From 0 at the lowest to 1 at the highest. A perfect fit's -inf is 0 too."""
    finite = losses[np.isfinite(losses)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
    if np.isneginf(losses).any():
        low -= high - low or 1  # keeps every imperfect fit well above the perfect ones
    rescaled: Floats = np.maximum((losses - low) / (high - low or 1), 0)
    return rescaled


def _signed_root(values: Floats) -> Floats:
    root: Floats = np.sign(values) * np.sqrt(np.abs(values))
    return root
