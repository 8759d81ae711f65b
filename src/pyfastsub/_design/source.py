"""The values of a design's variables in one table."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pyfastsub._design.expressions import Basis, Expression, State, has_learned
from pyfastsub._design.formula import Variable, name_of
from pyfastsub._design.gaps import Gaps, find_gaps
from pyfastsub._design.labels import Labels
from pyfastsub._design.numbers import read_rows
from pyfastsub._design.tables import Table
from pyfastsub._runtime.types import Bools, Floats, Ints


class Source:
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
        self.cure_for_missing = (
            'Fill them in, drop those rows, or fit with missing="drop" to have NaN predicted.'
        )
        self._labels: dict[int, Labels] = {}
        self._computed: dict[Expression, Basis | Labels] = {}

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
        if isinstance(variable, Expression):
            result = self.computed(variable)
            if isinstance(result, Labels):
                return result
            return Labels.of(result.values[:, 0], variable.text)
        if variable not in self._labels:
            self._labels[variable] = self.table.labels(self.place(variable))
        return self._labels[variable]

    def numbers(self, variable: Variable) -> Any:
        """A vector to be read with `read_rows`, or a matrix for an expression."""
        if isinstance(variable, int) and self.is_numeric(variable):
            return self.table.vector(self.place(variable))
        if isinstance(variable, Expression) and isinstance(basis := self.computed(variable), Basis):
            return basis.values
        return self.labels(variable).as_numbers(name_of(variable, self.names), self.rows)

    def computed(self, expression: Expression) -> Basis | Labels:
        if expression not in self._computed:
            # A comparison would turn a missing value into False without a trace.
            gaps, _ = self.gaps(expression.inputs)
            if gaps.missing or gaps.infinite:
                raise gaps.error(self.cure_for_missing)
            state = self.states.setdefault(expression, {})
            run = expression.learn if self._is_training else expression.evaluate
            result = run(self.series(expression, self.rows), state)
            _check_defined(result, expression)
            self._computed[expression] = self._spread(result, expression.text)
        return self._computed[expression]

    def series(self, expression: Expression, rows: Ints | None) -> list[Any]:
        """These rows of the expression's inputs. Integers become floats, which cannot wrap."""
        index = slice(None) if rows is None else rows
        return [
            pd.Series(read_rows(self.numbers(i), index), dtype=np.float64, copy=True)
            if self.is_measurement(i)
            else self.labels(i).as_series(rows)
            for i in expression.inputs
        ]

    def with_states(self, states: Mapping[Expression, State]) -> "Source":
        """The same rows, with these expressions to be computed afresh."""
        other = Source(self.table, self.names, self.places, self.states | dict(states))
        other.rows, other.cure_for_missing = self.rows, self.cure_for_missing
        other._labels = self._labels
        other._computed = {e: value for e, value in self._computed.items() if e not in states}
        return other

    def gaps(
        self, inputs: Iterable[int], vectors: Mapping[str, Floats] | None = None
    ) -> tuple[Gaps, Bools]:
        """What these inputs and further vectors lack, and which of the rows are incomplete."""
        inputs = list(inputs)
        numeric = [self.place(i) for i in inputs if self.is_numeric(i)]
        labels = {self.names[i]: self.labels(i) for i in inputs if not self.is_numeric(i)}
        return find_gaps(self.table, numeric, {**labels, **(vectors or {})}, self.rows)

    def _spread(self, result: Basis | Any, name: str) -> Basis | Labels:
        """Puts a result for the rows that count in those rows' places."""
        if isinstance(result, Basis):
            return Basis(self._in_place(result.values), result.suffixes)
        labels = Labels.of(result, name)
        labels.codes = self._in_place(labels.codes)
        return labels

    def _in_place(self, values: Any) -> Any:
        if self.rows is None:
            return values
        spread = np.zeros((self.table.n_rows, *values.shape[1:]), values.dtype)
        spread[self.rows] = values
        return spread


def _check_defined(result: Basis | Any, expression: Expression) -> None:
    undefined = ~np.isfinite(result.values).all(1) if isinstance(result, Basis) else result.isna()
    if undefined.any():
        raise ValueError(
            f"formula: {expression.text!r} is NaN or infinity in {undefined.sum()} of "
            f"{undefined.size} rows. Change the expression, or drop the rows where it is undefined."
        )
