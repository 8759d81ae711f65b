"""The training rows, served in blocks."""

from typing import Any, NoReturn

import numpy as np

from pyfastsub._design.coding import Coding
from pyfastsub._design.columns import Columns
from pyfastsub._design.expressions import Expression, State
from pyfastsub._design.formula import Variable
from pyfastsub._design.labels import Codes
from pyfastsub._design.numbers import Index
from pyfastsub._design.source import Source
from pyfastsub._runtime.types import Floats, Ints


class Rows:
    """The rows that count: those of positive weight that were not dropped. X is not copied.

    Attributes
    ----------
    learns_from_rows
        Whether `relearn` can change anything: there are transforms that learn, or factors.
    level_codes
        If factors are all that it can change, each one's level in each row. Otherwise None.
    """

    level_codes: list[Codes] | None = None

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
        self.learns_from_rows: bool = bool(source.learners or coding.levels)
        if not source.learners:
            everything = self._in_table(slice(None))
            self.level_codes = [codes[everything] for codes in self._columns.codes.values()]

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
        """The same rows and columns, coded as a fit to `train` alone would code them."""
        learned = self
        states: dict[Expression, State] = {expression: {} for expression in self._source.learners}
        if states:
            rows = train if self.kept is None else self.kept[train]
            for expression, state in states.items():
                expression.learn(self._source.series(expression, rows), state, is_fold=True)
            learned = self._with(self._coding, self._source.with_states(states))
        coding = self._coding.trained_on(learned.level_weights(train))
        shares = [*(coding.shares or {}).values(), *(self._coding.shares or {}).values()]
        if not states and all(map(all, shares)):
            return self
        return self._with(coding, learned._source)

    def level_weights(self, index: Index) -> dict[Variable, Floats]:
        """For each factor, the total weight of each level in these rows."""
        rows, weights = self._in_table(index), None if self.weights is None else self.weights[index]
        totals: dict[Variable, Any] = {}
        for variable, codes in self._columns.codes.items():
            n_levels = len(self._coding.levels[variable])
            totals[variable] = np.bincount(codes[rows], weights, n_levels)[:n_levels]
        return totals

    def explain_non_finite(self) -> NoReturn:
        """Raises the error for a NaN or infinity that turned up in a block."""
        raise self._columns.gap_error({"y": self._y})

    def _with(self, coding: Coding, source: Source) -> "Rows":
        return Rows(coding, source, self._y, self.weights, self.n_dropped)

    def _in_table(self, index: Index) -> Index:
        return index if self.kept is None else self.kept[index]
