"""The training rows, served in blocks."""

import copy
from typing import Any, NamedTuple, NoReturn

import numpy as np

from pyfastsub._design.coding import Coding
from pyfastsub._design.columns import Columns
from pyfastsub._design.families import Family
from pyfastsub._design.filling import Observed
from pyfastsub._design.numbers import Index
from pyfastsub._design.variables import VariableReader
from pyfastsub._runtime.types import Floats, Ints


class Target(NamedTuple):
    """The response and the offset, each with an entry for every row of X."""

    given: Any  # y as it came, or the values of the left side: it may hold labels
    y: Floats
    offset: Floats | None
    family: Family

    def less_offset(self, rows: Index) -> Floats:
        """What least squares fits. Under any other link the offset is not on y's scale."""
        if self.offset is None or not self.family.is_gaussian:
            return self.y[rows]
        return self.y[rows] - self.offset[rows]


class Rows:
    """The rows that count: those of positive weight that were not dropped. X is not copied.

    Every `index` holds positions among these rows.
    """

    def __init__(
        self,
        coding: Coding,
        reader: VariableReader,
        target: Target,
        weights: Floats | None,
        n_dropped: int,
    ) -> None:
        """`weights` has an entry for every row that counts."""
        self._columns, self.target, self._positions = Columns(coding, reader), target, reader.rows
        self.kept: Ints | None = reader.rows  # positions among the given rows; None for all
        self.n_given: int = reader.table.n_rows
        self.n_rows: int = self.n_given if self.kept is None else len(self.kept)
        self.n_columns: int = len(coding.coef_names)
        self.n_dropped, self.weights = n_dropped, weights

    @property
    def has_transforms(self) -> bool:
        """Whether some columns, as of a spline or with filled gaps, follow the training rows."""
        return bool(self._columns.reader.learners or self._columns.coding.indicated)

    def y(self, index: Index) -> Floats:
        """The response in these rows, with no offset taken from it."""
        return self.target.y[self._in_table(index)]

    def offset(self, index: Index) -> Floats:
        """The sum of the formula's offsets in these rows: zeros if it has none."""
        offset = self.target.offset
        return np.zeros_like(self.y(index)) if offset is None else offset[self._in_table(index)]

    def block(self, index: Index, out: Floats | None = None) -> Floats:
        """`[design, y - offset]` for these rows, in `out` or a new array."""
        rows = self._in_table(index)
        y = self.target.less_offset(rows)
        if out is None:
            out = np.empty((len(y), self.n_columns + 1), order=self._columns.reader.table.order)
        self._columns.write(rows, out)
        out[:, -1] = y
        return out

    @property
    def sparse(self) -> Any:
        """The design for every row of X, if it is made of the columns of a sparse X."""
        return self._columns.sparse

    def sparse_rows(self, index: Ints | None) -> tuple[Any, Floats, Any]:
        """`sparse`, y, and a weight for every row of X: 0 unless it is among these, or counts."""
        index = np.arange(self.n_rows) if index is None else index
        weights = np.ones(len(index)) if self.weights is None else self.weights[index]
        y = self.target.less_offset(slice(None))
        return self.sparse, y, np.bincount(np.asarray(self._in_table(index)), weights, len(y))

    def times(self, index: Ints, coef: Floats) -> Floats:
        """The product of these rows' design with `coef`."""
        if self.sparse is None:
            values = self.block(index)
            design = values[:, :-1]
        else:
            design = self.sparse[self._in_table(index)]
            values = design.data
        if not np.isfinite(values).all():
            self.explain_non_finite()
        return np.asarray(design @ coef)

    def take(self, index: Ints, counts: Ints | None = None) -> "Rows":
        """These rows as if they were all that the user gave, with weights times `counts`.

        They stay coded as they are, so `relearn(index).take(index)` is a fit to them alone.
        """
        taken = copy.copy(self)
        taken._positions = np.asarray(self._in_table(index))
        taken.kept, taken.n_dropped, taken.n_given, taken.n_rows = None, 0, len(index), len(index)
        taken.weights = None if self.weights is None else self.weights[index]
        if counts is not None:
            taken.weights = counts.astype(np.float64) * (
                1 if taken.weights is None else taken.weights
            )
        return taken

    def relearn(self, train: Ints, counts: Ints | None = None) -> "Rows":
        """The same rows and columns, coded as a fit to `take(train, counts)` would code them."""
        rows, coding, reader = self, self._columns.coding, self._columns.reader
        if reader.learners:
            rows = self._coded(coding, reader.relearn(np.asarray(self._in_table(train))))
        if not coding.indicated:
            return (
                rows.trained_on(rows.level_weights(train), np.empty(0)) if coding.levels else rows
            )
        taken, every = rows.take(train, counts), slice(None)
        return rows.trained_on(taken.level_weights(every), taken.observed(every).mean)

    def observed(self, index: Index) -> Observed:
        """What these rows hold in each column of numbers whose gaps are filled."""
        weights = None if self.weights is None else self.weights[index]
        return self._columns.observed(self._in_table(index), weights)

    def level_weights(self, index: Index) -> Floats:
        """The total weight in these rows of each level, factor after factor."""
        rows, weights = self._in_table(index), None if self.weights is None else self.weights[index]
        totals = [
            np.bincount(self._columns.codes[factor][rows], weights, len(levels))[: len(levels)]
            for factor, levels in self._columns.coding.levels.items()
        ]
        return np.concatenate([np.empty(0), *totals])

    def trained_on(self, level_weights: Floats, means: Floats) -> "Rows":
        """The same rows, with these means in their gaps.

        Each level that has no weight is coded as the mean of the others.
        """
        if level_weights.all() and not (self._columns.has_unseen or len(means)):
            return self
        coding = self._columns.coding.trained_on(level_weights).filled_with(means)
        return self._coded(coding, self._columns.reader)

    def explain_non_finite(self) -> NoReturn:
        """Raises the error for a NaN or infinity that turned up in a block."""
        raise self._columns.non_finite_error({"y": self.target.y})

    def _coded(self, coding: Coding, reader: VariableReader) -> "Rows":
        rows = copy.copy(self)
        rows._columns = Columns(coding, reader)
        return rows

    def _in_table(self, index: Index) -> Index:
        return index if self._positions is None else self._positions[index]
