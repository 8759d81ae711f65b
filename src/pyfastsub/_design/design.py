"""What was learned about X at fit, replayed on new rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from pyfastsub._design.coding import Coding
from pyfastsub._design.columns import Columns
from pyfastsub._design.expressions import Expression, State
from pyfastsub._design.families import GAUSSIAN, Family
from pyfastsub._design.formula import Formula, Variable, inputs_of
from pyfastsub._design.lazy import header_of, map_rows, select_columns
from pyfastsub._design.response import check_one_response, left_side, pair_with_rows, read_offset
from pyfastsub._design.rows import Rows
from pyfastsub._design.tables import Table, as_table, is_lazy
from pyfastsub._design.terms import Direction, Term, borrowed_from_outside, find_terms
from pyfastsub._design.training_table import TrainingTable
from pyfastsub._design.unseen import check_levels
from pyfastsub._design.variables import VariableReader, in_all_rows
from pyfastsub._design.wording import listing, suggestion
from pyfastsub._runtime.types import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Design:
    """The names, terms and coding of the design columns. It holds no rows."""

    input_names: tuple[str, ...]
    has_header: bool  # X's columns had labels, by which those of new rows are matched
    named: bool  # and those labels were all strings
    coding: Coding
    terms: tuple[Term, ...]  # after the user's grouping
    states: dict[Expression, State]
    missing: str
    response: Variable | None = None  # the formula's left side
    offsets: tuple[Expression, ...] = ()
    family: Family = GAUSSIAN

    @property
    def coef_names(self) -> tuple[str, ...]:
        return self.coding.coef_names

    def find_terms(self, wanted: Any, parameter: str) -> tuple[int, ...]:
        """The sorted positions of the terms that `parameter` gives by name or position."""
        return find_terms(self.terms, wanted, parameter)

    def borrowed_by(self, terms: Iterable[int], beside: Iterable[int] = ()) -> list[Direction]:
        """What these terms span, but neither they nor those `beside` them have columns for."""
        chosen = [self.terms[i] for i in terms]
        return list(borrowed_from_outside(chosen, [self.terms[i] for i in beside]))

    def matrix(self, X: Any, terms: Sequence[int] | None = None, *, warn: bool = True) -> Floats:
        """The design columns of these terms, in design order. Rows are treated as by `predict`."""
        table = as_table(X)
        chosen = self.terms if terms is None else [self.terms[i] for i in terms]
        reader, wanted = self._reader(table, chosen)
        rows = reader.rows
        n_rows = reader.n_rows
        out = np.empty((n_rows, np.count_nonzero(wanted)), order=table.order)
        if n_rows:
            columns = Columns(self.coding, reader, wanted)
            columns.write(slice(None) if rows is None else rows, out)
            if not np.isfinite(out).all():
                raise columns.non_finite_error()
            check_levels(columns, warn)
        return in_all_rows(out, rows, table.n_rows)

    def y_for(self, X: Any, y: Any = None) -> Any:
        """The response for X's rows, in their order: the given y, or the values of the left side.

        Like a given y, those may be labels, have gaps, and are lazy if X is.
        """
        check_one_response(y, self.response, self.input_names)
        if self.response is None:
            return y if is_lazy(X) else pair_with_rows(X, y, None, None)[0]
        if is_lazy(X):
            self._find_inputs(header_of(X), inputs_of([self.response]))
            return map_rows(self.y_for, X)
        return left_side(self._reader(as_table(X), [], [self.response])[0], self.response)

    def has_response_in(self, table: Table) -> bool:
        if self.response is None:
            return False
        places = self._find_inputs(table, ())
        return places is None or bool(places[list(inputs_of([self.response]))].min() >= 0)

    def offset(self, X: Any) -> Floats:
        """The sum of the offsets in each row: zeros if there are none."""
        return self.predict(X, np.zeros(len(self.coef_names)), 0.0)

    def predict(
        self, X: Any, coef: Floats, intercept: float, *, guess: bool = True, offset: bool = True
    ) -> Floats:
        """`matrix(X) @ coef + intercept + offset(X)`. Terms with no coefficient but 0 are not read.

        A level that training did not see is predicted at the training mean, with a warning, or as
        NaN without `guess`. With `missing="drop"`, a row that lacks a value that is read gets NaN.
        With "fill", only one that lacks an offset does.

        For a Dask collection the result is one too, and nothing is computed yet.
        """
        terms, offsets = self._used_by(coef), self.offsets if offset else ()
        if is_lazy(X):
            self._find_inputs(header_of(X), _inputs(terms, offsets))  # fail now, not later
            each = partial(self.predict, coef=coef, intercept=intercept, guess=guess, offset=offset)
            lazy: Floats = map_rows(each, X)
            return lazy
        table = as_table(X)
        reader, wanted = self._reader(table, terms, offsets)
        rows, coef = reader.rows, coef[wanted]
        prediction = np.empty(reader.n_rows)
        if len(prediction):
            columns = Columns(self.coding, reader, wanted)
            with np.errstate(invalid="ignore", over="ignore"):
                for start, block in columns.blocks(rows, len(coef)):
                    prediction[start : start + block.shape[0]] = block @ coef + intercept
                if (shift := read_offset(reader, offsets)) is not None:
                    prediction += shift if rows is None else shift[rows]
            if not np.isfinite(prediction).all():
                raise columns.non_finite_error()
            check_levels(columns, warns=guess)
            if not guess:
                prediction[columns.are_unseen(slice(None) if rows is None else rows)] = np.nan
        return in_all_rows(prediction, rows, table.n_rows)

    def training_rows(self, X: Any, y: Any, sample_weight: Any) -> Rows:
        """The rows that a fit would count, coded as at fit. Nothing is learned from them."""
        table, inputs = as_table(X), sorted(set(_inputs(self.terms, ())))
        read = Formula(tuple((i,) for i in inputs), True, self.response, self.offsets)
        check_one_response(y, self.response, self.input_names)
        places = self._find_inputs(table, _inputs(self.terms, read.outside_terms))
        reader = VariableReader(table, self.input_names, places, self.states)
        return TrainingTable(reader, y, sample_weight, read, self.missing, self.family).rows(
            self.coding
        )

    def select_inputs(self, X: Any, inputs: Iterable[int]) -> Any:
        """These columns of X, matched as `predict` matches them, in X's kind of container."""
        table = header_of(X) if is_lazy(X) else as_table(X)
        inputs = [int(i) for i in inputs]
        places = self._find_inputs(table, inputs)
        columns = inputs if places is None else places[inputs].tolist()
        return select_columns(X, columns) if is_lazy(X) else table.select(columns)

    def _used_by(self, coef: Floats) -> list[Term]:
        nonzero = set(np.flatnonzero(coef).tolist())
        return [term for term in self.coding.terms if not nonzero.isdisjoint(term.columns)]

    def _reader(
        self, table: Table, terms: Sequence[Term], others: Sequence[Variable] = ()
    ) -> tuple[VariableReader, Bools]:
        """The rows that these terms and variables can be computed for, and the terms' columns."""
        wanted = np.zeros(len(self.coef_names), bool)
        wanted[[column for term in terms for column in term.columns]] = True
        places = self._find_inputs(table, _inputs(terms, others))
        reader = VariableReader(table, self.input_names, places, self.states)
        reader.fills = self.missing == "fill"
        if self.missing != "raise":
            reader.keep_complete(sorted(set(_inputs([] if reader.fills else terms, others))))
        return reader, wanted

    def _find_inputs(self, table: Table, needed: Iterable[int]) -> Ints | None:
        """Where each input is in this table: by name if both have names, else by position."""
        names = self.input_names
        given = table.names if self.has_header and table.has_header else self._by_position(table)
        if given == names:
            return None
        place = {name: i for i, name in enumerate(given)}
        if absent := list(dict.fromkeys(names[i] for i in needed if names[i] not in place)):
            unknown = [name for name in given if name not in names]
            raise ValueError(
                f"X lacks columns that the model uses: {listing(map(repr, absent))}. "
                + (suggestion(absent[0], unknown) if unknown else "Add them.")
            )
        return np.array([place.get(name, -1) for name in names], np.intp)

    def _by_position(self, table: Table) -> tuple[str, ...]:
        """The inputs that the table's columns stand for: all, or all but the response's own."""
        names = self.input_names
        if len(table.names) != len(names) and self.response is not None:
            own = set(inputs_of([self.response])).difference(_inputs(self.terms, self.offsets))
            names = tuple(name for i, name in enumerate(names) if i not in own)
        if len(table.names) != len(names):
            raise ValueError(
                f"X has {len(table.names)} features, but pyfastsub is expecting {len(names)} "
                "features as input. Without names, columns are matched by position."
            )
        return names


def _inputs(terms: Iterable[Term], others: Sequence[Variable]) -> Iterable[int]:
    return chain((column for term in terms for column in term.inputs), inputs_of(others))
