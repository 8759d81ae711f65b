"""The values of a design's variables in one table."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyfastsub._design.expressions import Expression, State, has_learned
from pyfastsub._design.formula import Variable, name_of
from pyfastsub._design.labels import Labels
from pyfastsub._design.missing import MissingCounts, count_missing
from pyfastsub._design.numbers import Index, read_rows
from pyfastsub._design.tables import Table
from pyfastsub._runtime.types import Bools, Floats, Ints


class VariableReader:
    """Reads each variable on first use. Results have an entry for every row of the table."""

    def __init__(
        self,
        table: Table,
        names: Sequence[str],
        places: Ints | None = None,
        states: Mapping[Expression, State] | None = None,
    ) -> None:
        """Without `states` these are training rows, and the expressions learn from them."""
        self.table = table
        self.names = names  # of the inputs, as at fit
        self.places = places  # where each input is in this table; None if where it was at fit
        self.states = dict(states or {})
        self.is_training = states is None
        self.fills = False  # gaps are no error: an expression has one wherever any input has
        self.rows: Ints | None = None  # those that count; the others may hold anything
        self._labels: dict[int, Labels] = {}
        self._computed: dict[Expression, Floats | Labels] = {}

    @property
    def n_rows(self) -> int:
        return self.table.n_rows if self.rows is None else len(self.rows)

    @property
    def index(self) -> Index:
        return slice(None) if self.rows is None else self.rows

    @property
    def learners(self) -> list[Expression]:
        """The expressions whose transforms have learned something from the rows."""
        return [expression for expression, state in self.states.items() if has_learned(state)]

    def place(self, column: int) -> int:
        return column if self.places is None else int(self.places[column])

    def is_numeric(self, column: int) -> bool:
        return self.place(column) not in self.table.non_numeric

    def is_measurement(self, column: int) -> bool:
        """Whether a formula sees numbers here. To it, a boolean column is a factor."""
        return self.is_numeric(column) and self.place(column) not in self.table.booleans

    def labels(self, variable: Variable) -> Labels:
        if isinstance(variable, int):
            if variable not in self._labels:
                self._labels[variable] = self.table.labels(self.place(variable))
            return self._labels[variable]
        result = self.computed(variable)
        return (
            result
            if isinstance(result, Labels)
            else Labels.of(result.reshape(len(result), -1)[:, 0], variable.text)
        )

    def numbers(self, variable: Variable) -> Any:
        """A vector to be read with `read_rows`, or an expression's vector or matrix."""
        if isinstance(variable, int) and self.is_numeric(variable):
            return self.table.vector(self.place(variable))
        if isinstance(variable, Expression) and isinstance(
            v := self.computed(variable), np.ndarray
        ):
            return v
        return self.labels(variable).as_numbers(name_of(variable, self.names), self.rows)

    def computed(self, expression: Expression) -> Floats | Labels:
        if expression not in self._computed:
            self._computed[expression] = self._compute(expression)
        return self._computed[expression]

    def relearn(self, train: Ints) -> "VariableReader":
        """The same rows, with the transforms learned from these rows of the table alone."""
        states: dict[Expression, State] = {}
        for expression in self.learners:
            rows = train
            if self.fills:
                rows = train[~self._count_missing(expression.inputs, train)[1]]
            if len(rows):  # else its columns are constant in training, whatever it knows
                states[expression] = {}
                expression.learn(self._series(expression, rows), states[expression], is_fold=True)
        other = copy.copy(self)
        other.states = self.states | states
        other._computed = {e: value for e, value in self._computed.items() if e not in states}
        return other

    def count_missing(
        self, inputs: Iterable[int], vectors: Mapping[str, Floats] | None = None
    ) -> MissingCounts:
        """What is wrong with these inputs and further vectors in the rows that count."""
        counts = self._count_missing(inputs, self.rows, vectors)[0]
        return MissingCounts(counts.n_rows, infinite=counts.infinite) if self.fills else counts

    def keep_complete(
        self, inputs: Iterable[int], vectors: Mapping[str, Floats] | None = None
    ) -> MissingCounts:
        """Leaves out the rows in which any of these has a gap, and says what they lacked."""
        counts, incomplete = self._count_missing(inputs, self.rows, vectors)
        if incomplete.any():
            self.rows = self._among_rows(~incomplete)
        return counts

    def non_finite_error(
        self, inputs: Iterable[int], vectors: Mapping[str, Floats] | None = None
    ) -> ValueError:
        return self.count_missing(inputs, vectors).error(self.is_training)

    def _count_missing(
        self, inputs: Iterable[int], rows: Ints | None, vectors: Mapping[str, Floats] | None = None
    ) -> tuple[MissingCounts, Bools]:
        """The counts in these rows, and which of them are incomplete."""
        inputs = list(inputs)
        numeric = [self.place(i) for i in inputs if self.is_numeric(i)]
        labels = {self.names[i]: self.labels(i) for i in inputs if not self.is_numeric(i)}
        others = (
            (name, each.floats(0)) for name, each in labels.items() if not each.is_whole_text()
        )
        return count_missing(self.table, numeric, chain(others, (vectors or {}).items()), rows)

    def _compute(self, expression: Expression) -> Floats | Labels:
        # A comparison would turn a missing value into False without a trace.
        counts, incomplete = self._count_missing(expression.inputs, self.rows)
        if counts.infinite or (counts.missing and not self.fills):
            raise self.non_finite_error(expression.inputs)
        if incomplete.all():
            return Labels(np.full(self.table.n_rows, -1), [], declared=False, ordered=False)
        rows = self._among_rows(~incomplete) if counts.missing else self.rows
        is_new = self.is_training and expression not in self.states
        run = expression.learn if is_new else expression.evaluate
        result = run(self._series(expression, rows), self.states.setdefault(expression, {}))
        return self._checked(result, expression.text, rows)

    def _among_rows(self, mask: Bools) -> Ints:
        return np.flatnonzero(mask) if self.rows is None else self.rows[mask]

    def _series(self, expression: Expression, rows: Ints | None) -> list[Any]:
        """These rows of the expression's inputs. Integers become floats, which cannot wrap."""
        index = slice(None) if rows is None else rows
        return [
            pd.Series(read_rows(self.numbers(i), index), dtype=np.float64, copy=True)
            if self.is_measurement(i)
            else self.labels(i).as_series(rows)
            for i in expression.inputs
        ]

    def _checked(self, result: Any, name: str, rows: Ints | None) -> Floats | Labels:
        """An expression's result for these rows, put in their places."""
        is_numeric = result.dtype.kind in "iuf"
        values: Any = np.asarray(result, np.float64) if is_numeric else result.array
        undefined = ~np.isfinite(np.c_[values]).all(axis=1) if is_numeric else values.isna()
        if undefined.any():
            raise ValueError(
                f"formula: {name!r} is NaN or infinity in {undefined.sum()} of {undefined.size} "
                "rows. Change the expression, or drop the rows where it is undefined."
            )
        if is_numeric:
            return in_all_rows(values, rows, self.table.n_rows)
        labels = Labels.of(values, name)
        labels.codes = in_all_rows(labels.codes, rows, self.table.n_rows, 0)
        return labels


def in_all_rows(
    values: NDArray[Any], rows: Ints | None, n_rows: int, fill: float = np.nan
) -> NDArray[Any]:
    """The values of these rows in their places, and `fill` in the others."""
    if rows is None:
        return values
    spread = np.full((n_rows, *values.shape[1:]), fill, values.dtype)
    spread[rows] = values
    return spread
