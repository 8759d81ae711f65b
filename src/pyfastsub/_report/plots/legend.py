"""A legend that stays inside its figure. Importing this module imports matplotlib."""

from typing import Any

from matplotlib.legend import Legend
from matplotlib.transforms import Bbox

_GAP_INCHES = 0.14  # clears a multiplier such as 1e7 atop the y axis
_EDGE_PIXELS = 1
_MOST_OF_HEIGHT = 0.4


def add_legend(ax: Any, most_columns: int, points: float) -> None:
    """With as many columns, and then as large a type, as suit the size of the axes."""
    figure = ax.figure.figure.bbox  # the whole one, if the axes are in a subfigure
    width, height = min(1.1 * ax.bbox.width, 0.9 * figure.width), _MOST_OF_HEIGHT * ax.bbox.height

    def scale(columns: int) -> float:
        box = _LegendAbove(ax, columns, points).get_window_extent()
        return float(min(1, width / box.width, height / box.height))

    columns = max(range(most_columns, 0, -1), key=scale)
    ax.legend_ = _LegendAbove(ax, columns, points * scale(columns))


class _LegendAbove(Legend):
    """Finds its place whenever it is drawn, since a layout or the user may yet move the axes."""

    _inches = (0.0, 0.0)

    def __init__(self, ax: Any, columns: int, points: float) -> None:
        style: dict[str, Any] = {"frameon": False, "borderaxespad": 0, "loc": "lower left"}
        super().__init__(
            ax, *ax.get_legend_handles_labels(), ncols=columns, fontsize=points, **style
        )
        self._inches = self.get_window_extent().size / ax.figure.dpi

    def set_bbox_to_anchor(self, bbox: Any, transform: Any = None) -> None:
        self._is_placed_by_user = bbox is not None
        super().set_bbox_to_anchor(bbox, transform)

    def get_bbox_to_anchor(self) -> Any:
        if self._is_placed_by_user:
            return super().get_bbox_to_anchor()
        ax: Any = self.axes
        figure, dpi = ax.figure.figure.bbox, ax.figure.dpi
        width, height = (1.03 * inches * dpi + _EDGE_PIXELS for inches in self._inches)
        left = max(figure.x0, min(ax.bbox.x0, figure.x1 - width))
        return Bbox.from_bounds(left, min(self._wanted_bottom(), figure.y1 - height), 0, 0)

    def get_tightbbox(self, renderer: Any = None) -> Bbox:
        """Asks a layout for room above the axes, even while there is none."""
        box = self.get_window_extent(renderer)
        rise = 0 if self._is_placed_by_user else self._wanted_bottom() - box.y0
        return Bbox.union([box, box.translated(0, rise)])

    def remove(self) -> None:
        ax: Any = self.axes
        ax.legend_ = None

    def _wanted_bottom(self) -> float:
        ax: Any = self.axes
        return float(ax.bbox.y1 + _GAP_INCHES * ax.figure.dpi)
