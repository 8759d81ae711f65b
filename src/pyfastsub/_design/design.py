"""What was learned about X at fit, replayed on new rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pyfastsub._design.coding import Coding
from pyfastsub._design.columns import Columns
from pyfastsub._design.expressions import Expression, State
from pyfastsub._design.lazy import header_of, map_rows, select_columns
from pyfastsub._design.numbers import read_blocks
from pyfastsub._design.tables import Table, as_table, is_lazy
from pyfastsub._design.terms import Direction, Term, borrowed_from_outside, find_terms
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
        n_rows = table.n_rows if rows is None else len(rows)
        out = np.empty((n_rows, np.count_nonzero(wanted)), order=table.order)
        if n_rows:
            columns = Columns(self.coding, reader, wanted)
            columns.write(slice(None) if rows is None else rows, out)
            if not np.isfinite(out).all():
                raise columns.non_finite_error()
            check_levels(columns, warn)
        return in_all_rows(out, rows, table.n_rows)

    def predict(self, X: Any, coef: Floats, intercept: float, *, guess: bool = True) -> Floats:
        """`matrix(X) @ coef + intercept`. Terms whose coefficients are all 0 are not read.

        A level that training did not see is predicted at the training mean, with a warning, or as
        NaN without `guess`. With `missing="drop"`, a row that lacks a value that is read gets NaN.

        For a Dask collection the result is one too, and nothing is computed yet.
        """
        if is_lazy(X):
            self._find_inputs(header_of(X), _inputs(self._used_by(coef)))  # fail now, not later
            lazy: Floats = map_rows(partial(self.predict, coef=coef, intercept=intercept), X)
            return lazy
        table = as_table(X)
        reader, wanted = self._reader(table, self._used_by(coef))
        rows, coef = reader.rows, coef[wanted]
        prediction = np.empty(table.n_rows if rows is None else len(rows))
        if len(prediction):
            columns = Columns(self.coding, reader, wanted)
            with np.errstate(invalid="ignore", over="ignore"):
                for start, block in read_blocks(columns.write, table, rows, len(coef)):
                    prediction[start : start + len(block)] = block @ coef + intercept
            if not np.isfinite(prediction).all():
                raise columns.non_finite_error()
            check_levels(columns, warns=guess)
            if not guess:
                prediction[columns.are_unseen(slice(None) if rows is None else rows)] = np.nan
        return in_all_rows(prediction, rows, table.n_rows)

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

    def _reader(self, table: Table, terms: Sequence[Term]) -> tuple[VariableReader, Bools]:
        """The rows that these terms can be computed for, and which design columns are theirs."""
        wanted = np.zeros(len(self.coef_names), bool)
        wanted[[column for term in terms for column in term.columns]] = True
        places = self._find_inputs(table, _inputs(terms))
        reader = VariableReader(table, self.input_names, places, self.states)
        if self.missing == "drop":
            _, incomplete = reader.count_missing(sorted(set(_inputs(terms))))
            reader.rows = np.flatnonzero(~incomplete) if incomplete.any() else None
        return reader, wanted

    def _find_inputs(self, table: Table, needed: Iterable[int]) -> Ints | None:
        """Where each input is in this table: by name if both have names, else by position."""
        names = self.input_names
        if not (self.has_header and table.has_header):
            if len(table.names) != len(names):
                raise ValueError(
                    f"X has {len(table.names)} features, but pyfastsub is expecting {len(names)} "
                    "features as input. Without names, columns are matched by position."
                )
            return None
        if table.names == names:
            return None
        place = {name: i for i, name in enumerate(table.names)}
        if absent := list(dict.fromkeys(names[i] for i in needed if names[i] not in place)):
            unknown = [name for name in table.names if name not in names]
            raise ValueError(
                f"X lacks columns that the model uses: {listing(map(repr, absent))}. "
                + (suggestion(absent[0], unknown) if unknown else "Add them.")
            )
        return np.array([place.get(name, -1) for name in names], np.intp)


def _inputs(terms: Iterable[Term]) -> Iterable[int]:
    return (column for term in terms for column in term.inputs)
