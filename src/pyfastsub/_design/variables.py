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
from pyfastsub._design.numbers import read_rows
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
        self._is_training = states is None
        self.rows: Ints | None = None  # those that count; the others may hold anything
        self._labels: dict[int, Labels] = {}
        self._computed: dict[Expression, Floats | Labels] = {}

    @property
    def n_rows(self) -> int:
        return self.table.n_rows if self.rows is None else len(self.rows)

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
            # A comparison would turn a missing value into False without a trace.
            counts, _ = self.count_missing(expression.inputs)
            if counts.missing or counts.infinite:
                raise counts.error(self._is_training)
            is_new = self._is_training and expression not in self.states
            run = expression.learn if is_new else expression.evaluate
            result = run(
                self._series(expression, self.rows), self.states.setdefault(expression, {})
            )
            self._computed[expression] = self._checked(result, expression.text)
        return self._computed[expression]

    def relearn(self, train: Ints) -> "VariableReader":
        """The same rows, with the transforms learned from these rows of the table alone."""
        states: dict[Expression, State] = {expression: {} for expression in self.learners}
        for expression, state in states.items():
            expression.learn(self._series(expression, train), state, is_fold=True)
        other = copy.copy(self)
        other.states = self.states | states
        other._computed = {e: value for e, value in self._computed.items() if e not in states}
        return other

    def count_missing(
        self, inputs: Iterable[int], vectors: Mapping[str, Floats] | None = None
    ) -> tuple[MissingCounts, Bools]:
        """What these inputs and further vectors lack, and which of the rows are incomplete."""
        inputs = list(inputs)
        numeric = [self.place(i) for i in inputs if self.is_numeric(i)]
        labels = {self.names[i]: self.labels(i) for i in inputs if not self.is_numeric(i)}
        others = (
            (name, each.floats(0)) for name, each in labels.items() if not each.is_whole_text()
        )
        return count_missing(self.table, numeric, chain(others, (vectors or {}).items()), self.rows)

    def keep_complete(
        self, inputs: Iterable[int], vectors: Mapping[str, Floats] | None = None
    ) -> MissingCounts:
        """Leaves out the rows in which any of these has a gap, and says what they lacked."""
        counts, incomplete = self.count_missing(inputs, vectors)
        if incomplete.any():
            self.rows = self._among_rows(~incomplete)
        return counts

    def non_finite_error(
        self, inputs: Iterable[int], vectors: Mapping[str, Floats] | None = None
    ) -> ValueError:
        return self.count_missing(inputs, vectors)[0].error(self._is_training)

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

    def _checked(self, result: Any, name: str) -> Floats | Labels:
        """An expression's result for the rows that count, put in those rows' places."""
        is_numeric = result.dtype.kind in "iuf"
        values: Any = np.asarray(result, np.float64) if is_numeric else result.array
        undefined = ~np.isfinite(np.c_[values]).all(axis=1) if is_numeric else values.isna()
        if undefined.any():
            raise ValueError(
                f"formula: {name!r} is NaN or infinity in {undefined.sum()} of {undefined.size} "
                "rows. Change the expression, or drop the rows where it is undefined."
            )
        if is_numeric:
            return in_all_rows(values, self.rows, self.table.n_rows)
        labels = Labels.of(values, name)
        labels.codes = in_all_rows(labels.codes, self.rows, self.table.n_rows, 0)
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
