"""Reads y, the offset and the weights, and pairs them with the rows of X."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from pyfastsub._design.families import AS_PROPORTIONS, GAUSSIAN, Family
from pyfastsub._design.formula import Variable, name_of
from pyfastsub._design.labels import Labels, is_number
from pyfastsub._design.numbers import NumberCopier, read_rows
from pyfastsub._design.row_order import check_pairing
from pyfastsub._design.tables import Table, as_array, is_lazy
from pyfastsub._design.variables import VariableReader
from pyfastsub._runtime.types import Floats
from pyfastsub._runtime.warning import warn

_FIRST_ROWS = 4  # that a column must share with y before all of it is compared


def check_one_response(y: Any, response: Variable | None, names: Sequence[str]) -> None:
    """The response comes either as y or from the formula's left side."""
    if y is None and response is None:
        raise ValueError(
            "This requires y to be passed, but the target y is None. Pass it, or name its column "
            "in a formula such as 'price ~ .'."
        )
    if y is not None and response is not None:
        raise ValueError(
            f"y was given, but the formula's left side, {name_of(response, names)!r}, already "
            "takes the response from X. Leave out y, or the left side."
        )


def left_side(reader: VariableReader, response: Variable) -> Any:
    """Its value in every row, as a user would have passed it for y: numbers or labels."""
    if isinstance(response, int):
        is_numbers = reader.is_measurement(response)
    else:
        is_numbers = not isinstance(reader.computed(response), Labels)
    if is_numbers:
        return read_rows(reader.numbers(response), slice(None))
    return reader.labels(response).as_column()


def read_offset(reader: VariableReader, offsets: Sequence[Variable]) -> Floats | None:
    """Their sum in every row, or None if there are none."""
    each = [_as_numbers(reader.numbers(v), name_of(v, reader.names), reader.table) for v in offsets]
    return np.sum(each, axis=0) if each else None


def read_response(
    y: Any, table: Table, name: str = "y", family: Family = GAUSSIAN
) -> tuple[Floats, Family]:
    """The one place where a response, given or from a left side, becomes numbers."""
    array = as_array(_in_row_order(table.data, y, "y"))
    if array.ndim == 2 and array.shape[1] == 1:
        if not hasattr(y, "columns"):
            message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
            warn(message, DataConversionWarning)
        array = array[:, 0]
    if array.shape[1:] == (2,) and family.name == "binomial":
        raise ValueError(f"{name} has two columns. {AS_PROPORTIONS}")
    _check_shape(array, name, table)
    return family.read(array, name)


def read_weights(sample_weight: Any, table: Table) -> Floats:
    array = as_array(_in_row_order(table.data, sample_weight, "sample_weight"))
    weights = _as_numbers(array, "sample_weight", table)
    if n_negative := np.count_nonzero(weights < 0):
        raise ValueError(
            f"sample_weight is negative in {n_negative} of {len(weights)} rows. Weights must be "
            "positive, or 0 to leave a row out."
        )
    return weights


def find_response_in(
    reader: VariableReader, inputs: Sequence[int], y: Floats, y_name: Any
) -> list[str]:
    """The inputs that equal y, or that share its name and its ranks, as when y is their log."""
    table, rows = reader.table, reader.rows
    index = slice(None) if rows is None else rows
    first_rows = slice(0, _FIRST_ROWS) if rows is None else rows[:_FIRST_ROWS]
    columns = np.array([i for i in inputs if i not in table.non_numeric], np.intp)
    head = np.empty((len(y[first_rows]), len(columns)))
    NumberCopier(table, columns, np.arange(len(columns))).write(first_rows, head)
    suspects = columns[(head == y[first_rows, None]).all(axis=0)].tolist()
    found = [i for i in suspects if np.array_equal(read_rows(table.vector(i), index), y[index])]
    for i in table.non_numeric.intersection(inputs):
        labels = reader.labels(i)
        if is_number(labels.values[labels.codes[first_rows][0]]):  # such as Decimal
            found += [i] if np.array_equal(labels.floats(np.nan)[index], y[index]) else []
    if isinstance(y_name, str) and y_name in table.names and table.names.index(y_name) in columns:
        namesake = table.names.index(y_name)
        steps = np.diff(y[index][np.argsort(read_rows(table.vector(namesake), index))])
        if (steps >= 0).all() or (steps <= 0).all():
            found.append(namesake)
    return [table.names[i] for i in found]


def _as_numbers(array: Any, name: str, table: Table) -> Floats:
    _check_shape(array, name, table)
    if array.dtype.kind in "biuf":
        return np.asarray(array, dtype=np.float64)
    return Labels.of(array, name).as_numbers(name, None)


def _check_shape(array: Any, name: str, table: Table) -> None:
    if array.ndim != 1:
        raise ValueError(
            f"{name} should be a 1d array with one number for each row of X, but its shape is "
            f"{array.shape}."
        )
    if len(array) != table.n_rows:
        raise ValueError(
            f"X has {table.n_rows} rows but {name} has {len(array)}: inconsistent numbers of "
            "samples. Take both from the same table."
        )


def pair_with_rows(X: Any, y: Any, sample_weight: Any, groups: Any) -> tuple[Any, Any, Any]:
    """The three in the order of X's rows, so that from here on positions will do."""
    return (
        _in_row_order(X, y, "y"),
        _in_row_order(X, sample_weight, "sample_weight"),
        _in_row_order(X, groups, "groups"),
    )


def _in_row_order(X: Any, values: Any, name: str) -> Any:
    """Pairs by index where both indexes are labels. An index 0, 1, 2, ... may be an accident."""
    if values is None or type(values) is np.ndarray:
        return values
    if is_lazy(values) and not is_lazy(X):
        check_pairing(X, values, name)
        values = values.compute()
    if not (isinstance(X, pd.DataFrame) and isinstance(values, pd.Series | pd.DataFrame)):
        return values
    ours, theirs = X.index, values.index
    if len(ours) != len(theirs) or ours.equals(theirs):
        return values
    reordered = ours.is_unique and theirs.is_unique and ours.isin(theirs).all()
    counting = pd.RangeIndex(len(ours))
    if ours.equals(counting) or theirs.equals(counting):
        if not reordered:
            return values
    elif reordered:
        return values.reindex(ours)
    raise ValueError(
        f"The index of {name} {'is ordered differently' if reordered else 'differs'} from X's, so "
        f"it is unclear which rows belong together. Pass {name}.loc[X.index] to pair them by "
        f"label, or {name}.to_numpy() to pair them by position."
    )
