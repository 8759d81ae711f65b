"""The cloud of every subset's RSS."""

import numpy as np
import pandas as pd

from pyfastsub._report.plots.canvas import VERMILION, Axes, legend_above, path_axis, prepare
from pyfastsub._runtime.types import Floats


def draw_spread(table: pd.DataFrame, counts: pd.DataFrame, edges: Floats, ax: Axes | None) -> Axes:
    ax = prepare(ax)
    from matplotlib.colors import LinearSegmentedColormap, LogNorm

    sizes = table.index.to_numpy()
    # Even a lone model must show against the white of an empty bin.
    shades = LinearSegmentedColormap.from_list("models", ["#A9CCE3", "#00263D"])
    scale = LogNorm(1, max(10, counts.to_numpy().max()))
    for size, row in zip(sizes, counts.to_numpy(), strict=True):
        strip = np.ma.masked_equal(row[:, None], 0)
        mesh = ax.pcolormesh([size - 0.35, size + 0.35], edges, strip, cmap=shades, norm=scale)
    ax.plot(sizes, table["lowest"], "o-", color=VERMILION, markersize=4, label="Best of each size")
    ax.figure.colorbar(mesh, ax=ax, label=f"Subsets per bin, of {table['n_models'].sum():,}")
    ax.use_sticky_edges = False
    ax.margins(0.03)
    path_axis(ax, "size", sizes)
    ax.set_ylabel("Residual sum of squares")
    legend_above(ax)
    return ax
