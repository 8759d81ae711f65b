"""One view of every container that X can be. Nothing here copies a long table."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from functools import lru_cache
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from pyfastsub._design.labels import Labels, nested_values_error
from pyfastsub._design.wording import listing
from pyfastsub._runtime.types import Ints

# Up to this many rows, converting a data frame whole beats visiting its columns one by one.
_SHORT = 2048


class Table(ABC):
    order: Literal["C", "F"] = "F"  # the memory order that is quickest to copy rows into

    def __init__(self, data: Any, header: list[Any] | None, kinds: str) -> None:
        """`kinds` has NumPy's letter for each column's type. It may be empty if all are numbers."""
        self.data = data
        self.n_rows: int = data.shape[0]
        self.has_header = header is not None
        self.named = header is not None and set(map(type, header)) <= {str, np.str_}
        self.names = _default_names(data.shape[1]) if header is None else _names(header, self.named)
        self.non_numeric = frozenset(found.start() for found in re.finditer("[^biuf]", kinds))
        self.booleans = frozenset(found.start() for found in re.finditer("b", kinds))
        self._converted: dict[bytes, Any] = {}

    def matrix(self, columns: Ints) -> tuple[Any, Ints] | None:
        """A matrix that holds these numeric columns and their places in it, if that is cheap."""
        if self.n_rows > _SHORT:
            return None
        key = columns.tobytes()
        if key not in self._converted:
            self._converted[key] = self._convert(columns.tolist())
        return self._converted[key], np.arange(len(columns))

    def _convert(self, columns: list[int]) -> Any:
        return np.array([np.asarray(self.vector(column), np.float64) for column in columns]).T

    @abstractmethod
    def vector(self, column: int) -> Any:
        """A numeric column: an array, or anything whose slices NumPy can convert."""

    @abstractmethod
    def labels(self, column: int) -> Labels:
        """Any column, as distinct values and codes."""

    @abstractmethod
    def select(self, columns: list[int]) -> Any:
        """These columns, in the kind of container that the user gave."""

    def _is_whole(self, columns: list[int]) -> bool:
        return columns == list(range(len(self.names)))


class _Array(Table):
    def __init__(self, array: Any) -> None:
        super().__init__(array, None, "" if array.dtype.kind in "biuf" else "O" * array.shape[1])
        if sparse.issparse(array) or not array.flags.f_contiguous:
            self.order = "C"

    def matrix(self, columns: Ints) -> tuple[Any, Ints]:
        return self.data, columns

    def vector(self, column: int) -> Any:
        if sparse.issparse(self.data):
            return self.data[:, [column]].toarray()[:, 0]
        return self.data[:, column]

    def labels(self, column: int) -> Labels:
        return Labels.of(self.vector(column), self.names[column])

    def select(self, columns: list[int]) -> Any:
        return self.data[:, columns]


class _Pandas(Table):
    def __init__(self, frame: Any) -> None:
        self._dtypes = frame.dtypes.tolist()
        super().__init__(frame, frame.columns.tolist(), "".join([t.kind for t in self._dtypes]))

    def _convert(self, columns: list[int]) -> Any:
        frame = self.data if self._is_whole(columns) else self.data.take(columns, axis=1)
        return frame.to_numpy(np.float64)

    def vector(self, column: int) -> Any:
        series = self.data.iloc[:, column]
        return series.to_numpy() if isinstance(self._dtypes[column], np.dtype) else series.array

    def labels(self, column: int) -> Labels:
        return Labels.of(self.vector(column), self.names[column])

    def select(self, columns: list[int]) -> Any:
        return self.data.iloc[:, columns]


class _Polars(Table):
    def __init__(self, frame: Any) -> None:
        import polars as pl

        kinds = [
            "f" if t.is_float() or t.is_integer() else "b" if t == pl.Boolean else "O"
            for t in frame.dtypes
        ]
        super().__init__(frame, frame.columns, "".join(kinds))

    def _convert(self, columns: list[int]) -> Any:
        return self.select(columns).to_numpy()

    def vector(self, column: int) -> Any:
        series = self.data.to_series(column)
        return series.to_numpy() if series.n_chunks() == 1 and not series.has_nulls() else series

    def labels(self, column: int) -> Labels:
        import polars as pl

        series = self.data.to_series(column)
        if series.dtype.is_nested():
            raise nested_values_error(series.name)
        if series.dtype not in (pl.String, pl.Categorical, pl.Enum):
            return Labels.of(series.to_numpy(), series.name)
        declared, ordered = series.dtype != pl.String, series.dtype == pl.Enum
        if not ordered:
            series = series.cast(pl.Enum(series.unique().drop_nulls().cast(pl.String)))
        codes = series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        return Labels(codes, series.dtype.categories.to_list(), declared=declared, ordered=ordered)

    def select(self, columns: list[int]) -> Any:
        return self.data if self._is_whole(columns) else self.data[:, columns]


class _Arrow(Table):
    def __init__(self, table: Any) -> None:
        from pyarrow import types  # type: ignore[import-untyped]

        kinds = [
            "f" if types.is_floating(t) or types.is_integer(t) else "b" if t == "bool" else "O"
            for t in table.schema.types
        ]
        super().__init__(table, table.schema.names, "".join(kinds))

    def vector(self, column: int) -> Any:
        values = self.data.column(column)
        in_one_piece = getattr(values, "num_chunks", 1) == 1 and not values.null_count
        return np.asarray(values) if in_one_piece else values

    def labels(self, column: int) -> Labels:
        values = pd.arrays.ArrowExtensionArray(self.data.column(column))
        return Labels.of(values, self.names[column])

    def select(self, columns: list[int]) -> Any:
        return self.data.select(columns)


def is_lazy(data: Any) -> bool:
    return _library_of(data) == "dask"


def _library_of(data: Any) -> str:
    """The package that an object's type comes from, found without importing any."""
    return type(data).__module__.partition(".")[0]


def as_table(X: Any) -> Table:
    if isinstance(X, pd.DataFrame):
        return _Pandas(X)
    if is_lazy(X):
        raise TypeError(
            "This method takes no Dask collection, as fit and predict do. Pass X.compute()."
        )
    library = _library_of(X)
    if library == "polars" and hasattr(X, "collect"):
        raise TypeError("X is a polars LazyFrame. Pass X.collect().")
    if library in ("polars", "pyarrow") and hasattr(X, "columns"):
        return _Polars(X) if library == "polars" else _Arrow(X)
    array = X if sparse.issparse(X) else as_array(X)
    if array.dtype.names:
        return _Pandas(pd.DataFrame(array))
    if array.ndim != 2:
        raise ValueError(
            f"X must be a table or a 2-D array, but this {type(X).__name__} has shape "
            f"{array.shape}. Reshape your data: one predictor is X.reshape(-1, 1) or "
            "frame[['name']], and one row is X.reshape(1, -1)."
        )
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported: X must hold real numbers.")
    return _Array(array.tocsr() if sparse.issparse(array) else array)


def as_array(values: Any) -> Any:
    """Like `numpy.asarray`, but masked entries are missing and numbers beside text stay numbers."""
    if isinstance(values, np.ma.MaskedArray):
        return np.where(values.mask, np.nan if values.dtype.kind in "biuf" else None, values.data)  # type: ignore[arg-type]
    array = np.asarray(values)
    return np.asarray(values, dtype=object) if array.dtype.kind in "UST" else array


@lru_cache(maxsize=8)
def _default_names(n_columns: int) -> tuple[str, ...]:
    return tuple(f"x{i}" for i in range(n_columns))


def _names(header: list[Any], named: bool) -> tuple[str, ...]:
    numbered = not named and all(isinstance(label, Integral) for label in header)
    names = tuple(f"x{label}" for label in header) if numbered else tuple(map(str, header))
    if len(set(names)) < len(names):
        repeated = [repr(name) for name, count in Counter(names).items() if count > 1]
        raise ValueError(
            f"X has duplicate column names: {listing(repeated)}. Rename or drop the repeats."
        )
    return names
