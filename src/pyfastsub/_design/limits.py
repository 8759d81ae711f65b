"""How large a design may be. Each check comes before the work that it guards."""

from numbers import Integral
from typing import Any

MOST_VALUES = 2**28  # held at once: 2 GiB
MOST_COLUMNS = 250_000
MOST_SPARSE_COLUMNS = 2_000_000
MOST_TERMS = 50_000  # that one operator of a formula may make
MOST_PAIRS = 1_000_000  # of terms that are multiplied, or of a term and one within it
MOST_FACTORS = 12  # in one term
MOST_BASIS_COLUMNS = 1000


def check_size(n_rows: int, n_columns: int, cause: str, most_columns: int = MOST_COLUMNS) -> None:
    values = min(n_rows, 4 * n_columns) * n_columns  # the tallest block that is read
    if n_columns > most_columns or values > MOST_VALUES:
        raise ValueError(
            f"The design is too large: {cause}. With {n_rows:,} rows and {n_columns:,} columns a "
            f"fit would hold {values:,} values at once, and the limits are {MOST_VALUES:,} values "
            f"and {most_columns:,} columns. Use fewer columns, levels or interactions."
        )


def check_sparse_size(n_rows: int, n_columns: int, stays_sparse: bool) -> None:
    if n_columns > MOST_SPARSE_COLUMNS:
        raise ValueError(
            f"The design is too large: X is sparse with {n_columns:,} columns, and the limit is "
            f"{MOST_SPARSE_COLUMNS:,}. Drop the empty or rare ones."
        )
    if not stays_sparse:
        cause = (
            f"X is sparse, but all its {n_columns:,} columns are made dense. Only Lasso keeps "
            "them sparse, unless it has terms, an alpha of 0 or missing='fill'"
        )
        check_size(n_rows, n_columns, cause, MOST_SPARSE_COLUMNS)


def check_basis(parameter: str, width: Any, n_rows: int, least: int = 1) -> None:
    if not isinstance(width, Integral) or not least <= int(width) <= MOST_BASIS_COLUMNS:
        shown = repr(width) if isinstance(width, int | float | str) else "a column or a list"
        raise ValueError(
            f"{parameter} must be a whole number from {least} to {MOST_BASIS_COLUMNS}, not {shown}."
        )
    if n_rows * int(width) > MOST_VALUES:
        raise ValueError(
            f"{width} columns of {n_rows:,} rows are over the limit of {MOST_VALUES:,} values."
        )
