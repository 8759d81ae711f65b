import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from pyfastsub._design import read_training_data


@pytest.mark.parametrize("repeats", [1, 40], ids=["short", "long"])
def test_every_kind_of_table_gives_the_same_design(frame, dummies, y, convert, repeats):
    X = convert(pd.concat([frame] * repeats, ignore_index=True))
    expected = np.tile(np.column_stack([dummies, y]), (repeats, 1))
    design, rows = read_training_data(X, np.tile(y, repeats))
    assert design.coef_names == ("a", "town[Oslo]", "town[Rome]", "b", "owner[True]", "sex[m]")
    assert [term.columns for term in design.terms] == [(0,), (1, 2), (3,), (4,), (5,)]
    assert design.named
    for index in [slice(None), slice(5, 20), np.array([41, 3, 17]), np.array([], int)]:
        assert_array_equal(rows.block(index), expected[index])


@pytest.mark.parametrize(
    "container",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        np.ma.masked_array,
        sparse.csr_matrix,
        sparse.coo_array,
        lambda X: X.astype(np.float32),
        lambda X: X.astype(np.uint8),
        lambda X: X.astype(object),
        pd.DataFrame,
        lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0.0)),
    ],
)
def test_arrays_of_any_form(container, y):
    X = np.random.default_rng(0).integers(0, 4, (60, 3)).astype(float)
    design, rows = read_training_data(container(X), y)
    assert design.coef_names == ("x0", "x1", "x2")
    assert not design.named
    index, out = np.array([9, 2, 30]), np.empty((3, 4))
    assert rows.block(index, out) is out
    assert_array_equal(out, np.column_stack([X, y])[index])
    assert_array_equal(design.predict(container(X), np.array([1.0, 0, 2]), 3), X @ [1, 0, 2] + 3)


def test_rows_of_mixed_values(frame, dummies, y, read):
    for X in [frame.to_numpy().tolist(), frame.to_numpy(), frame.to_records(index=False)]:
        assert_array_equal(read(X, y)[1][:, :-1], dummies)


def test_overwriting_a_block_leaves_the_input_alone(y):
    X = np.arange(120.0).reshape(60, 2)
    X.flags.writeable = y.flags.writeable = False
    _, rows = read_training_data(X, y)
    rows.block(slice(None))[:] = 0
    assert_array_equal(rows.block(slice(None)), np.column_stack([X, y]))


@pytest.mark.parametrize("missing", ["raise", "drop"])
def test_memory_mapped_array_streams(tmp_path, missing):
    X = np.memmap(tmp_path / "X", np.float32, "w+", shape=(100_000, 40))
    y = np.arange(100_000.0)
    tracemalloc.start()
    design, rows = read_training_data(X, y, missing=missing)
    rows.block(slice(0, 1000))
    design.predict(X, np.ones(40), 0.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame])
def test_decimals_are_numbers(convert, y, read):
    X = convert({"price": [Decimal(i) / 4 for i in range(60)]})
    assert_array_equal(read(X, y)[1][:, 0], np.arange(60) / 4)
    assert_array_equal(read(X, y, formula="I(price * 0.5)")[1][:, 0], np.arange(60) / 8)


def test_column_names_that_are_not_strings(frame, y, read):
    X = frame[["a", "b"]].set_axis([2019, 2020], axis=1)
    design, block = read(X, y)
    assert design.coef_names == ("x2019", "x2020")
    assert_array_equal(design.matrix(X[[2020, 2019]]), block[:, :-1])
    design, _ = read(X.set_axis(["a", 7], axis=1), y)
    assert (design.coef_names, design.named) == (("a", "7"), False)


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (np.ones(60), ValueError, "Reshape your data"),
        (np.ones((60, 0)), ValueError, r"0 feature\(s\)"),
        (np.ones((60, 2)) * 1j, ValueError, "Complex data"),
        (pd.DataFrame({"z": np.arange(60) * 1j}), ValueError, "Complex data.*'z'"),
        (pd.DataFrame(np.ones((60, 2)), columns=["a", "a"]), ValueError, "duplicate.*'a'"),
        (pd.DataFrame({"Unnamed: 0": range(60)}), ValueError, "'Unnamed: 0'.*index_col"),
        (pd.DataFrame({"tags": [[1]] * 60}), TypeError, "'tags' holds lists"),
        (pd.DataFrame({"tags": [(1, 2)] * 60}), TypeError, "'tags' holds lists"),
        (pl.DataFrame({"tags": [[1]] * 60}), TypeError, "'tags' holds lists"),
        (pl.LazyFrame({"a": range(60)}), TypeError, "collect"),
    ],
)
def test_refused_tables(X, error, message, y):
    with pytest.raises(error, match=message):
        read_training_data(X, y)


def test_a_saved_index_is_no_predictor():
    table = pa.Table.from_pandas(pd.DataFrame({"a": [1.0, 4, 2, 8]}, index=[3, 0, 9, 4]))
    with pytest.raises(ValueError, match="saved pandas index"):
        read_training_data(table, [1, 2, 3, 5])
