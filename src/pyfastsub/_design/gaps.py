"""Finds the missing and infinite values, and says where they are."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from pyfastsub._design.labels import Labels, is_number
from pyfastsub._design.numbers import NumberCopier, row_blocks
from pyfastsub._design.tables import Table
from pyfastsub._design.wording import listing
from pyfastsub._runtime.types import Bools, Floats, Ints


class GapError(ValueError):
    """The data hold NaN or infinity."""


@dataclass
class Gaps:
    """Counts by column, over `n_rows` rows."""

    n_rows: int
    missing: Counter[str] = field(default_factory=Counter)
    infinite: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: "Gaps") -> "Gaps":
        return Gaps(
            self.n_rows + other.n_rows, self.missing + other.missing, self.infinite + other.infinite
        )

    def error(self, cure_for_missing: str) -> GapError:
        sentences = []
        if self.missing:
            sentences.append(f"There are missing values (NaN) in {self.missing_by_column()}.")
            if empty := [repr(name) for name, n in self.missing.items() if n == self.n_rows > 1]:
                sentences.append(f"Entirely empty: {listing(empty)}.")
            sentences.append(cure_for_missing)
        if self.infinite:
            counts = self._by_column(self.infinite)
            sentences.append(f"There is infinity in {counts}. Correct or drop those rows.")
        overflow = "The values are so large that they overflow to infinity. Rescale the columns."
        return GapError(" ".join(sentences) or overflow)

    def missing_by_column(self) -> str:
        return self._by_column(self.missing)

    def _by_column(self, counts: Counter[str]) -> str:
        return listing(f"{name!r} ({n} of {self.n_rows} rows)" for name, n in counts.most_common())


def find_gaps(
    table: Table,
    numeric: Iterable[int],
    others: Mapping[str, Labels | Floats],
    rows: Ints | None,
) -> tuple[Gaps, Bools]:
    """The gaps in the table's `numeric` columns and in `others`, and which of `rows` lack any."""
    n_rows = table.n_rows if rows is None else len(rows)
    gaps, incomplete = Gaps(n_rows), np.zeros(n_rows, bool)
    columns = np.fromiter(numeric, np.intp)
    copier = NumberCopier(table, columns, np.arange(len(columns)))
    missing, infinite = np.zeros((2, len(columns)), np.intp)
    for span in row_blocks(n_rows, len(columns)):
        block = np.empty((span.stop - span.start, len(columns)), order=table.order)
        copier.write(span if rows is None else rows[span], block)
        suspects = np.flatnonzero(~np.isfinite(block).all(axis=1))
        block = block[suspects]
        missing += np.isnan(block).sum(axis=0)
        infinite += np.isinf(block).sum(axis=0)
        incomplete[span.start + suspects] = np.isnan(block).any(axis=1)
    for i in np.flatnonzero(missing + infinite):
        gaps.missing[table.names[columns[i]]] = int(missing[i])
        gaps.infinite[table.names[columns[i]]] = int(infinite[i])
    for name, column in others.items():
        absent, endless = (mask if rows is None else mask[rows] for mask in _masks(column))
        gaps.missing[name] += int(absent.sum())
        gaps.infinite[name] += int(endless.sum())
        incomplete |= absent
    return Gaps(n_rows, +gaps.missing, +gaps.infinite), incomplete


def _masks(column: Labels | Floats) -> tuple[Bools, Bools]:
    """The rows that are missing, and those that are infinite."""
    if isinstance(column, Labels):
        infinite = [is_number(value) and abs(value) == np.inf for value in column.values]
        return column.missing(), np.array(infinite).take(column.codes)
    return np.isnan(column), np.isinf(column)
