"""Finds the missing and infinite values, and says where they are."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from pyfastsub._design.numbers import NumberCopier, read_blocks
from pyfastsub._design.tables import SparseTable, Table
from pyfastsub._design.wording import listing
from pyfastsub._runtime.types import Bools, Floats, Ints


class NonFiniteError(ValueError):
    """The data hold NaN or infinity."""


@dataclass
class MissingCounts:
    """How many of `n_rows` rows are missing, and how many infinite, in each column."""

    n_rows: int
    missing: Counter[str] = field(default_factory=Counter)
    infinite: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: "MissingCounts") -> "MissingCounts":
        return MissingCounts(
            self.n_rows + other.n_rows, self.missing + other.missing, self.infinite + other.infinite
        )

    def error(self, is_training: bool) -> NonFiniteError:
        sentences = []
        if self.missing:
            sentences.append(f"There are missing values (NaN) in {self.by_column(self.missing)}.")
            if empty := [repr(name) for name, n in self.missing.items() if n == self.n_rows > 1]:
                sentences.append(f"Entirely empty: {listing(empty)}.")
            sentences.append(
                'Pass missing="fill" to fill the gaps in X, or missing="drop" to leave out the '
                "incomplete rows."
                if is_training
                else 'Fill them in, drop those rows, or fit with missing="drop" to have NaN '
                'predicted, or with missing="fill".'
            )
        if self.infinite:
            counts = self.by_column(self.infinite)
            sentences.append(f"There is infinity in {counts}. Correct or drop those rows.")
        overflow = "The values are so large that they overflow to infinity. Rescale the columns."
        return NonFiniteError(" ".join(sentences) or overflow)

    def by_column(self, counts: Counter[str]) -> str:
        return listing(f"{name!r} ({n} of {self.n_rows} rows)" for name, n in counts.most_common())


def count_missing(
    table: Table, numeric: list[int], others: Iterable[tuple[str, Floats]], rows: Ints | None
) -> tuple[MissingCounts, Bools]:
    """The counts in the table's `numeric` columns and in `others`, and the incomplete `rows`."""
    n_rows = table.n_rows if rows is None else len(rows)
    counts, incomplete = MissingCounts(n_rows), np.zeros(n_rows, bool)

    def add(names: list[str], block: Floats, start: int) -> None:
        if not (is_finite := np.isfinite(block)).all():
            suspects = np.flatnonzero(~is_finite.all(axis=1))
            missing, infinite = np.isnan(block[suspects]), np.isinf(block[suspects])
            incomplete[start + suspects] |= missing.any(axis=1)
            for counter, found in (
                (counts.missing, missing.sum(0)),
                (counts.infinite, infinite.sum(0)),
            ):
                counter.update({names[j]: int(found[j]) for j in np.flatnonzero(found)})

    if isinstance(table, SparseTable):
        numeric = table.not_all_finite(numeric)
    names = [table.names[column] for column in numeric]
    copier = NumberCopier(table, np.array(numeric, np.intp), np.arange(len(numeric)))
    for start, block in read_blocks(copier.write, table, rows, len(numeric)):
        add(names, block, start)
    for name, column in others:
        add([name], (column if rows is None else column[rows])[:, None], 0)
    return counts, incomplete
