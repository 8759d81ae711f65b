"""The training rows, served in blocks."""

from typing import NoReturn

import numpy as np

from pyfastsub._types import Floats, Ints
from pyfastsub.design.coding import Coding
from pyfastsub.design.columns import Columns
from pyfastsub.design.expressions import Expression, State
from pyfastsub.design.numbers import Index
from pyfastsub.design.source import Source


class Rows:
    """The rows that count: those of positive weight that were not dropped. X is not copied."""

    def __init__(
        self, coding: Coding, source: Source, y: Floats, weights: Floats | None, n_dropped: int
    ) -> None:
        """`y` has an entry for every row of X, and `weights` for every row that counts."""
        self._coding, self._source, self._y = coding, source, y
        self._columns = Columns(coding, source)
        self.kept: Ints | None = source.rows  # positions in X; None when all rows count
        self.n_given: int = source.table.n_rows
        self.n_rows: int = self.n_given if self.kept is None else len(self.kept)
        self.n_columns: int = len(coding.coef_names)
        self.n_dropped = n_dropped
        self.weights = weights
        self.learns_from_rows: bool = bool(source.learners)

    def block(self, index: Index, out: Floats | None = None) -> Floats:
        """`[design y]` for these positions among the rows that count, in `out` or a new array."""
        rows = self._in_table(index)
        y = self._y[rows]
        if out is None:
            out = np.empty((len(y), self.n_columns + 1), order=self._source.table.order)
        self._columns.write(rows, out)
        out[:, -1] = y
        return out

    def relearn(self, train: Ints) -> "Rows":
        """The same rows and columns, with the formula's transforms learned from `train` alone."""
        rows = train if self.kept is None else self.kept[train]
        states: dict[Expression, State] = {expression: {} for expression in self._source.learners}
        for expression, state in states.items():
            expression.evaluate(self._source.series(expression, rows), state)
        source = self._source.with_states(states)
        return Rows(self._coding, source, self._y, self.weights, self.n_dropped)

    def explain_non_finite(self) -> NoReturn:
        """Raises the error for a NaN or infinity that turned up in a block."""
        raise self._columns.gap_error({"y": self._y})

    def _in_table(self, index: Index) -> Index:
        return index if self.kept is None else self.kept[index]
