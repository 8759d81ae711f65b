"""One view of every container that X can be. Nothing here copies a long table."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from functools import lru_cache
from numbers import Integral
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from pyfastsub._design.labels import Labels, nested_values_error
from pyfastsub._design.wording import listing
from pyfastsub._runtime.caching import cached_property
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
        self.non_numeric, self.booleans = _find_kinds(kinds)

    @abstractmethod
    def matrix(self, columns: Ints) -> tuple[Any, Ints] | None:
        """A matrix that holds these numeric columns and their places in it, if that is cheap."""

    @abstractmethod
    def vector(self, column: int) -> Any:
        """A numeric column: an array, or anything whose slices NumPy can convert."""

    def labels(self, column: int) -> Labels:
        """Any column, as distinct values and codes."""
        return Labels.of(self.vector(column), self.names[column])

    @abstractmethod
    def select(self, columns: list[int]) -> Any:
        """These columns, in the kind of container that the user gave."""


class _Array(Table):
    def __init__(self, array: Any) -> None:
        super().__init__(array, None, "" if array.dtype.kind in "biuf" else "O" * array.shape[1])
        if sparse.issparse(array) or not array.flags.f_contiguous:
            self.order = "C"

    def matrix(self, columns: Ints) -> tuple[Any, Ints]:
        return self.data, columns

    def vector(self, column: int) -> Any:
        return self.data[:, column]

    def select(self, columns: list[int]) -> Any:
        return self.data[:, columns]


class SparseTable(_Array):
    """Compressed by rows or by columns. The other form is made if it is needed."""

    @cached_property
    def by_columns(self) -> Any:
        """In float64, with no entry repeated. It may share X's arrays."""
        columns = sparse.csc_array(self.data)
        if not columns.has_canonical_format:
            columns = columns.copy()
            columns.sum_duplicates()
        positions = (np.asarray(each, np.int32) for each in (columns.indices, columns.indptr))
        return sparse.csc_array((np.asarray(columns.data, np.float64), *positions), columns.shape)

    @cached_property
    def _by_rows(self) -> Any:
        return self.data.tocsr()

    def matrix(self, columns: Ints) -> tuple[Any, Ints]:
        return self._by_rows, columns

    def vector(self, column: int) -> Any:
        return self.by_columns[:, [column]].toarray()[:, 0]

    def not_all_finite(self, columns: list[int]) -> list[int]:
        """Those of these columns that hold NaN or infinity."""
        matrix = self.by_columns
        found = matrix.indptr.searchsorted(np.flatnonzero(~np.isfinite(matrix.data)), "right") - 1
        return list(filter(set(found.tolist()).__contains__, columns))


class _Frame(Table):
    """A pandas, polars or pyarrow table.

    pandas' own columns are used as they are, since narwhals would add half to a small fit.
    """

    def __init__(self, data: Any) -> None:
        self._converted: dict[bytes, Any] = {}
        self._is_pandas = isinstance(data, pd.DataFrame)
        if self._is_pandas:
            super().__init__(
                data, data.columns.tolist(), "".join([t.kind for t in data.dtypes.tolist()])
            )
            return
        is_arrow = _library_of(data) == "pyarrow"
        header = data.column_names if is_arrow else list(data.columns)
        _names(header, named=True)  # before narwhals refuses duplicates in words of its own
        self._frame = nw.from_arrow(data, backend="pyarrow") if is_arrow else nw.from_native(data)
        kinds = (
            "f" if t.is_float() or t.is_integer() else "b" if t == nw.Boolean else "O"
            for t in self._frame.schema.dtypes()
        )
        super().__init__(data, header, "".join(kinds))

    def matrix(self, columns: Ints) -> tuple[Any, Ints] | None:
        if self.n_rows > _SHORT:
            return None
        if (key := columns.tobytes()) not in self._converted:
            frame: Any = self.data if self._is_pandas else self._frame
            if columns.tolist() != list(range(len(self.names))):
                frame = frame.take(columns, axis=1) if self._is_pandas else frame[:, columns]
            self._converted[key] = (
                frame.to_numpy(np.float64) if self._is_pandas else frame.to_numpy()
            )
        return self._converted[key], np.arange(len(columns))

    def vector(self, column: int) -> Any:
        if self._is_pandas:
            series = self.data.iloc[:, column]
            return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array
        series = self._frame.get_column(self.names[column])
        native = series.to_native()
        n_chunks = native.n_chunks() if series.implementation.is_polars() else native.num_chunks
        return np.asarray(native) if n_chunks == 1 and not series.null_count() else native

    def labels(self, column: int) -> Labels:
        if self._is_pandas:
            return super().labels(column)
        series = self._frame.get_column(name := self.names[column])
        if series.dtype.is_nested():
            raise nested_values_error(name)
        if series.implementation.is_polars():
            return _polars_labels(series.to_native())
        return Labels.of(pd.arrays.ArrowExtensionArray(series.to_native()), name)

    def select(self, columns: list[int]) -> Any:
        if self._is_pandas:
            return self.data.iloc[:, columns]
        return (
            self.data.select(columns)
            if _library_of(self.data) == "pyarrow"
            else self._frame[:, columns].to_native()
        )


def _polars_labels(series: Any) -> Labels:
    """narwhals gives no codes, and pandas reads polars' text only by way of pyarrow."""
    import polars as pl

    if series.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return Labels.of(series.to_numpy(), series.name)
    declared, ordered = series.dtype != pl.String, series.dtype == pl.Enum
    if not ordered:
        series = series.cast(pl.Enum(series.unique().drop_nulls().cast(pl.String)))
    codes = series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    return Labels(codes, series.dtype.categories.to_list(), declared=declared, ordered=ordered)


def is_lazy(data: Any) -> bool:
    return type(data) is not np.ndarray and _library_of(data) == "dask"


def _library_of(data: Any) -> str:
    """The package that an object's type comes from, found without importing any."""
    return type(data).__module__.partition(".")[0]


def as_table(X: Any) -> Table:
    if isinstance(X, pd.DataFrame):
        return _Frame(X)
    if is_lazy(X):
        raise TypeError(
            "This method takes no Dask collection, as fit and predict do. Pass X.compute()."
        )
    library = _library_of(X)
    if library == "polars" and hasattr(X, "collect"):
        raise TypeError("X is a polars LazyFrame. Pass X.collect().")
    if library in ("polars", "pyarrow") and hasattr(X, "columns"):
        return _Frame(X)
    array = X if sparse.issparse(X) else as_array(X)
    if array.dtype.names:
        return _Frame(pd.DataFrame(array))
    if array.ndim != 2:
        raise ValueError(
            f"X must be a table or a 2-D array, but this {type(X).__name__} has shape "
            f"{array.shape}. Reshape your data: one predictor is X.reshape(-1, 1) or "
            "frame[['name']], and one row is X.reshape(1, -1)."
        )
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported: X must hold real numbers.")
    if sparse.issparse(array):
        return SparseTable(array if array.format == "csc" else array.tocsr())
    return _Array(array)


def as_array(values: Any) -> Any:
    """Like `numpy.asarray`, but masked entries are missing and numbers beside text stay numbers."""
    if isinstance(values, np.ma.MaskedArray):
        return np.where(values.mask, np.nan if values.dtype.kind in "biuf" else None, values.data)  # type: ignore[arg-type]
    array = np.asarray(values)
    return np.asarray(values, dtype=object) if array.dtype.kind in "UST" else array


@lru_cache(maxsize=8)
def _find_kinds(kinds: str) -> tuple[frozenset[int], ...]:
    """The columns that are not numeric, and the booleans."""
    return tuple(frozenset(m.start() for m in re.finditer(k, kinds)) for k in ("[^biuf]", "b"))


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
