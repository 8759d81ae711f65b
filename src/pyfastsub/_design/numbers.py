"""Copies rows of a table's numeric columns into a float64 block."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pyfastsub._design.tables import Table
from pyfastsub._runtime.types import Floats, Ints

Index = slice | Ints

_BLOCK_CELLS = 1 << 17  # 1 MB, which stays in cache
_FEWEST_BLOCK_ROWS = 1024  # fewer, and the cost of visiting each column dominates
_MOST_BLOCK_CELLS = 1 << 24


class NumberCopier:
    """Writes the table's `columns` to the columns `targets` of a block."""

    def __init__(self, table: Table, columns: Ints, targets: Ints) -> None:
        self._matrix = None
        self._vectors = []
        if len(columns) and (found := table.matrix(columns)):
            self._matrix = found[0]
            self._columns, self._targets = _as_slice(found[1]), _as_slice(targets)
        else:
            vectors = map(table.vector, columns.tolist())
            self._vectors = list(zip(vectors, targets.tolist(), strict=True))

    def write(self, rows: Index, out: Floats) -> None:
        if self._matrix is not None:
            part = self._matrix[rows][:, self._columns]
            out[:, self._targets] = part if isinstance(part, np.ndarray) else part.toarray()
        for vector, target in self._vectors:
            out[:, target] = read_rows(vector, rows)


def read_rows(vector: Any, rows: Index) -> Any:
    """Some rows of a `Table.vector`, as an array with NaN for the missing ones."""
    if isinstance(vector, np.ndarray):
        return vector[rows]
    if isinstance(rows, slice):
        return np.asarray(vector[rows], dtype=np.float64)
    if not len(rows):
        return np.empty(0)
    # Slices are free in every library, whereas gathering may first join the column's chunks.
    first = int(rows.min())
    return read_rows(vector, slice(first, int(rows.max()) + 1))[rows - first]


def read_blocks(
    write: Callable[[Index, Floats], None], table: Table, rows: Ints | None, width: int
) -> Iterator[tuple[int, Floats]]:
    """What `write` makes of these rows of the table, a block at a time, each with its start."""
    n_rows, cells = table.n_rows if rows is None else len(rows), max(width, 1)
    step = max(min(_FEWEST_BLOCK_ROWS, _MOST_BLOCK_CELLS // cells), _BLOCK_CELLS // cells, 1)
    for start in range(0, n_rows, step):
        span = slice(start, min(start + step, n_rows))
        block = np.empty((span.stop - start, width), order=table.order)
        write(span if rows is None else rows[span], block)
        yield start, block


def _as_slice(positions: Ints) -> Index:
    """Consecutive positions as a slice, which copies several times faster."""
    listed = positions.tolist()
    run = range(listed[0], listed[-1] + 1)
    return slice(run.start, run.stop) if listed == list(run) else positions
