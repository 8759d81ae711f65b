"""Computes design columns for any rows of a table."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pyfastsub._design.coding import Coding, Part, Product
from pyfastsub._design.filling import GapCopier, Observed, as_columns, filled, observe
from pyfastsub._design.formula import Variable, inputs_of
from pyfastsub._design.numbers import Index, NumberCopier, read_blocks, read_rows
from pyfastsub._design.tables import SparseTable
from pyfastsub._design.variables import VariableReader
from pyfastsub._runtime.caching import cached_property
from pyfastsub._runtime.types import Bools, Floats, Ints


class Columns:
    """The design columns that are `wanted`, or all. Only the inputs that they use are read.

    A gap in a factor is an error, and one among numbers comes out as NaN. A level that training did
    not see is coded as the mean of the training rows, before any product is formed. If the reader
    `fills`, a gap in a factor is a level, and one among numbers is filled, also before products.
    """

    def __init__(self, coding: Coding, reader: VariableReader, wanted: Bools | None = None) -> None:
        self.coding, self.reader = coding, reader
        inputs, targets, products = coding.copied_from, coding.copied_to, list(coding.products)
        if wanted is not None:
            narrowed = np.cumsum(wanted) - 1
            inputs, targets = inputs[wanted[targets]], narrowed[targets[wanted[targets]]]
            products = [Product(p.parts, narrowed[p.start]) for p in products if wanted[p.start]]
        places, copied = inputs if reader.places is None else reader.places[inputs], inputs
        self._to_fill = None  # the copied columns, which in training have no gaps
        if reader.table.non_numeric:  # numbers held as objects must be converted first
            plain = np.array([place not in reader.table.non_numeric for place in places], bool)
            boxed = zip(inputs[~plain].tolist(), targets[~plain].tolist(), strict=True)
            products += [Product((Part(column, ("",)),), target) for column, target in boxed]
            places, targets, copied = places[plain], targets[plain], inputs[plain]
        if coding.means and not reader.is_training:
            self._to_fill = targets, np.ravel([coding.means[i] for i in copied.tolist()])
        self._copies = places, targets
        variables = dict.fromkeys(part.variable for p in products for part in p.parts)
        self._inputs = inputs, variables
        self._gap_copier = None
        if coding.indicated:
            self._gap_copier, products = self._copy_gapped(products)
            variables = dict.fromkeys(part.variable for p in products for part in p.parts)
        self._products = products
        self._values = {variable: self._read(variable) for variable in variables}
        self.codes = {v: codes for v, codes in self._values.items() if v in coding.levels}
        # For each factor that has a level of no weight, in training or in these rows: the shares,
        # with a last one for the levels that have no column.
        self._shares = {
            variable: np.array([*shares, 0])
            for variable, codes in self.codes.items()
            if (shares := (coding.shares or {}).get(variable))
            and (not all(shares) or codes.max(initial=0) == len(shares))
        }
        self.has_unseen = bool(self._shares)

    @cached_property
    def sparse(self) -> Any:
        """The columns as `SparseTable.by_columns`, or None unless they are those of a sparse X."""
        table, places = self.reader.table, self._copies[0]
        if not isinstance(table, SparseTable) or self._products or self.coding.means:
            return None
        is_all = np.array_equal(places, np.arange(len(table.names)))
        return table.by_columns if is_all else SparseTable(table.data[:, places]).by_columns

    @cached_property
    def _copier(self) -> NumberCopier:
        return NumberCopier(self.reader.table, *self._copies)

    def write(self, rows: Index, out: Floats) -> None:
        """Fills the first columns of `out` for these rows of the table."""
        self._copier.write(rows, out)
        if self._gap_copier:
            self._gap_copier.write(rows, out)
        if self._to_fill:
            targets, means = self._to_fill
            gaps, columns = np.nonzero(np.isnan(out[:, targets]))
            out[gaps, targets[columns]] = means[columns]
        if not self._products:
            return
        values = {variable: read_rows(vector, rows) for variable, vector in self._values.items()}
        if self.coding.means:
            indicated = set(self.coding.indicated)
            for v in values.keys() & self.coding.means.keys():
                values[v] = filled(values[v], self.coding.means[v], v in indicated)
        with np.errstate(invalid="ignore", over="ignore"):  # left for the caller to notice
            for product in self._products:
                # Held transposed, so that the inner loops run along the rows.
                first, *others = (
                    _part_columns(part, values[part.variable], self._shares.get(part.variable))
                    for part in product.parts
                )
                for other in others:
                    first = np.multiply(first[:, None], other, dtype=np.float64)
                    first = first.reshape(first.shape[0] * len(other), len(out))
                out.T[product.start : product.start + len(first)] = first

    def observed(self, rows: Index, weights: Floats | None) -> Observed:
        """What these rows hold of the variables that have an indicator."""
        reader, means = self.reader, self.coding.means
        plain = self._plain_indicated()
        positions = np.arange(reader.table.n_rows)[rows] if isinstance(rows, slice) else rows
        columns = np.array([*plain.values()], np.intp)
        found = dict(zip(plain, observe(reader.table, columns, positions, weights), strict=True))

        def computed(variable: Variable) -> Observed:
            values = as_columns(read_rows(self._values[variable], rows))
            return Observed.of(
                np.broadcast_to(values, (len(values), len(means[variable]))), weights
            )

        return Observed.side_by_side(found.get(v) or computed(v) for v in self.coding.indicated)

    def blocks(self, rows: Ints | None, width: int) -> Iterable[tuple[int, Any]]:
        """As `read_blocks`, but sparse columns come as one sparse block."""
        if self.sparse is None:
            return read_blocks(self.write, self.reader.table, rows, width)
        return [(0, self.sparse if rows is None else self.sparse[rows])]

    def are_unseen(self, rows: Index) -> Any:
        """A mask of those of these rows that hold a level that training did not see."""
        return np.any([shares[self.codes[v][rows]] == 0 for v, shares in self._shares.items()], 0)

    def non_finite_error(self, vectors: Mapping[str, Floats] | None = None) -> ValueError:
        """The error that says which of the inputs, and of these further vectors, have gaps."""
        copied, variables = self._inputs
        return self.reader.non_finite_error(inputs_of([*copied.tolist(), *variables]), vectors)

    def _plain_indicated(self) -> dict[Variable, int]:
        """The variables with an indicator that are numeric columns, and their places."""
        reader = self.reader
        inputs = (v for v in self.coding.indicated if isinstance(v, int))
        return {i: reader.place(i) for i in inputs if reader.is_numeric(i)}

    def _copy_gapped(self, products: list[Product]) -> tuple[GapCopier, list[Product]]:
        """A copier for the products that are just one of those, and the other products."""
        plain = self._plain_indicated()
        alone = {p.start: p.parts[0].variable for p in products if len(p.parts) == 1}
        alone = {start: variable for start, variable in alone.items() if variable in plain}
        places = np.array([plain[variable] for variable in alone.values()], np.intp)
        means = np.ravel([self.coding.means[variable] for variable in alone.values()])
        copier = GapCopier(self.reader.table, places, np.array([*alone], np.intp), means)
        return copier, [product for product in products if product.start not in alone]

    def _read(self, variable: Variable) -> Any:
        if (levels := self.coding.levels.get(variable)) is None:
            return self.reader.numbers(variable)
        if levels == (None,):  # it was empty in training, so its values can mean nothing
            return np.zeros(self.reader.table.n_rows, np.uint8)
        codes = self.reader.labels(variable).as_levels(levels, self.reader.rows, self.reader.fills)
        if codes is None:
            raise self.non_finite_error()
        return codes


def _part_columns(part: Part, values: Any, shares: Floats | None) -> Any:
    """One row for each column of the part."""
    if part.first_level is None:
        return np.atleast_2d(values.T)
    levels = np.arange(part.first_level, part.first_level + len(part.suffixes), dtype=values.dtype)
    if shares is None:
        return levels[:, None] == values
    columns = np.where(shares[values] > 0, levels[:, None] == values, shares[levels, None])
    if part.first_level:  # the baseline is the first level that training saw
        columns[levels == np.argmax(shares > 0)] = 0
    return columns
