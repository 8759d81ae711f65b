"""Dask collections as partitions of rows. Dask is imported only when one is passed."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pyfastsub._design.row_order import check_pairing, is_lazy_frame
from pyfastsub._design.tables import Table, as_table, is_lazy
from pyfastsub._runtime.types import Floats


def header_of(X: Any) -> Table:
    """A table with X's columns and no rows."""
    return as_table(X._meta if is_lazy_frame(X) else np.empty((0, *X.shape[1:]), X.dtype))


def known_lengths(X: Any) -> tuple[int, ...] | None:
    """The number of rows in each partition, if Dask knows without reading them."""
    return None if is_lazy_frame(X) or np.isnan(X.shape[0]) else X.chunks[0]


def partitions_of(X: Any) -> list[Any]:
    # Optimised one by one, X and y would no longer share their reads, nor their partitioning.
    if is_lazy_frame(X):
        return list(X.to_delayed(optimize_graph=False))
    return list(_in_whole_rows(X).to_delayed(optimize_graph=False).flat)


def partitions_beside(X: Any, values: Any, name: str) -> list[Any]:
    """The partitions of y, the weights or the groups, one for each of X's."""
    import dask.array

    check_pairing(X, values, name)
    lengths = known_lengths(X)
    if lengths is not None and not (is_lazy(values) and known_lengths(values) is None):
        array = values if is_lazy(values) else dask.array.from_array(np.asarray(values))
        if array.shape[:1] != X.shape[:1]:
            raise ValueError(f"X has {X.shape[0]} rows, but {name} has shape {array.shape}.")
        return partitions_of(array.rechunk({0: lengths}))
    parts = partitions_of(values) if is_lazy(values) else []
    if len(parts) != len(partitions_of(X)):
        raise ValueError(
            f"X is a Dask collection, so {name} must be one too, partitioned in the same way. "
            "Take both from the same Dask DataFrame."
        )
    return parts


def compute_beside(X: Any, **vectors: Any) -> list[Any]:
    """X and these in memory, from one computation, so that their rows stay paired."""
    import dask

    for name, values in vectors.items():
        if values is not None:
            check_pairing(X, values, name)
    given = [X, *vectors.values()]
    parts = dask.compute(*(partitions_of(data) if is_lazy(data) else None for data in given))
    return [data if p is None else _joined(p) for data, p in zip(given, parts, strict=True)]


def map_rows(function: Callable[[Any], Floats], X: Any) -> Any:
    """One lazy number for each row: a Series with a DataFrame's index, or else an array."""
    if is_lazy_frame(X):
        return X.map_partitions(_as_series, function, meta=(None, np.float64))
    return _in_whole_rows(X).map_blocks(function, drop_axis=1, meta=np.empty(0))


def select_columns(X: Any, columns: list[int]) -> Any:
    return X[list(X.columns[columns])] if is_lazy_frame(X) else X[:, columns]


def _joined(parts: list[Any]) -> Any:
    return pd.concat(parts) if hasattr(parts[0], "index") else np.concatenate(parts)


def _in_whole_rows(array: Any) -> Any:
    return array.rechunk({1: -1}) if array.ndim > 1 and array.numblocks[1] > 1 else array


def _as_series(partition: Any, function: Callable[[Any], Floats]) -> Any:
    return pd.Series(function(partition), index=partition.index)
