"""The entry to the input stage at fit."""

import re
from collections.abc import Sequence
from typing import Any

from scipy import sparse

from pyfastsub._design.design import Design
from pyfastsub._design.families import GAUSSIAN, Family
from pyfastsub._design.formula import Formula, inputs_of, parse_formula
from pyfastsub._design.lazy import header_of
from pyfastsub._design.limits import check_sparse_size
from pyfastsub._design.partitioned import PartitionedRows
from pyfastsub._design.rows import Rows
from pyfastsub._design.tables import Table, as_table, is_lazy
from pyfastsub._design.terms import group_terms
from pyfastsub._design.training_table import TrainingTable
from pyfastsub._design.variables import VariableReader


def read_training_data(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    formula: str | None = None,
    terms: Any = None,
    missing: str = "raise",
    fit_intercept: bool = True,
    n_threads: int = 1,
    family: Family = GAUSSIAN,
    keeps_sparse: bool = False,
) -> tuple[Design, Rows | PartitionedRows]:
    """Checks the training data, and returns its design and the rows that count.

    Numeric columns are not scanned for NaN and infinity, which would cost a pass over them.
    Whoever meets one in a block calls `Rows.explain_non_finite`.
    """
    if missing not in ("raise", "drop", "fill"):
        raise ValueError(f'missing must be "raise", "drop" or "fill", not {missing!r}.')
    if sparse.issparse(X) and X.ndim == 2 and formula is None:
        check_sparse_size(X.shape[0], X.shape[1], keeps_sparse)
    table = header_of(X) if is_lazy(X) else as_table(X)
    parsed = _read_header(table, formula, fit_intercept)
    rows: Rows | PartitionedRows
    if is_lazy(X):
        if not family.is_gaussian:
            raise TypeError(
                f"family={family.name!r} needs the rows in memory, not in a Dask collection. Call "
                "compute() on X and y, on a sample if need be."
            )
        rows = PartitionedRows((X, y, sample_weight), table, parsed, missing, fit_intercept)
        coding, states = rows.coding, rows.states
    else:
        training = TrainingTable(
            VariableReader(table, table.names), y, sample_weight, parsed, missing, family
        )
        profile = training.profile(n_threads).checked(fit_intercept, parsed, family)
        coding, states = profile.coding(table, parsed), profile.states
        rows, family = training.rows(coding), training.target.family
    grouped = coding.terms if terms is None else group_terms(coding.terms, terms)
    header = table.names, table.has_header, table.named
    outside_terms = (parsed.response, parsed.offsets) if parsed else (None, ())
    return Design(*header, coding, grouped, states, str(missing), *outside_terms, family), rows


def _read_header(table: Table, formula: str | None, fit_intercept: bool) -> Formula | None:
    if not table.names:
        raise ValueError(
            f"X has 0 feature(s) (shape=({table.n_rows}, 0)) while a minimum of 1 is required."
        )
    if formula is not None:
        parsed = parse_formula(formula, table.names, fit_intercept)
        if "." in formula:  # which brings in columns that nobody named
            used = (table.names[i] for i in inputs_of(parsed.variables))
            _refuse_saved_index([name for name in used if name not in formula])
        return parsed
    if table.named:
        _refuse_saved_index(table.names)
    if not fit_intercept and (table.non_numeric or table.booleans):  # coded as "0 + ." is
        return Formula(tuple((i,) for i in range(len(table.names))), has_intercept=False)
    return None


def _refuse_saved_index(names: Sequence[str]) -> None:
    if unnamed := re.search(r"(?m)^Unnamed: \d+$", "\n".join(names)):
        raise ValueError(
            f"Column {unnamed[0]!r} had no name in its file. Drop it if it is empty or holds row "
            "numbers (index_col=0 in pandas.read_csv), skip any title above the header "
            "(skiprows=), or give it a name."
        )
    if "__index_level_0__" in names:
        raise ValueError(
            "Column '__index_level_0__' is a saved pandas index, not a predictor. Drop it, or save "
            "the table with index=False (preserve_index=False in pyarrow)."
        )
