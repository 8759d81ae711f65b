import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from pyfastsub._design import read_training_data


@pytest.fixture
def holed(frame):
    frame = frame.astype({"owner": "boolean", "b": "Int64"})
    frame.loc[[1, 2, 3], "a"] = np.nan
    frame.loc[[3, 4], "town"] = [None, "  "]
    frame.loc[5, "b"] = frame.loc[6, "owner"] = pd.NA
    return frame


def test_missing_values_are_counted_by_column(holed, y, convert, read):
    y[7] = np.nan
    with pytest.raises(ValueError, match=r'NaN.*missing="drop"') as error:
        read(convert(holed), y)
    for name, count in {"a": 3, "town": 2, "b": 1, "owner": 1, "y": 1}.items():
        assert f"{name!r} ({count} of 60 rows)" in str(error.value)


@pytest.mark.parametrize("repeats", [1, 40], ids=["short", "long"])
def test_drop_keeps_the_complete_rows_of_positive_weight(holed, dummies, y, convert, repeats):
    weights = np.arange(60.0) + 1
    y[7], weights[8], weights[[1, 9]] = np.nan, np.nan, 0
    X = convert(pd.concat([holed] * repeats, ignore_index=True))
    _, rows = read_training_data(X, np.tile(y, repeats), np.tile(weights, repeats), missing="drop")
    kept = np.r_[0, 10:60]
    assert (rows.n_given, rows.n_rows, rows.n_dropped) == (60 * repeats, 51 * repeats, 7 * repeats)
    assert_array_equal(rows.kept[:51], kept)
    assert_array_equal(rows.weights[:51], weights[kept])
    assert_array_equal(rows.block(slice(0, 51)), np.column_stack([dummies, y])[kept])


def test_rows_of_weight_zero_may_hold_anything(holed, dummies, y, read):
    holed["b"] = holed["b"].astype(object)
    holed.loc[0, "b"], y[0] = "?", np.inf
    _, block = read(holed, y, np.arange(60) > 6)
    assert_array_equal(block[:, :-1], dummies[7:])


@pytest.mark.parametrize("missing", ["raise", "drop"])
@pytest.mark.parametrize("dtype", [float, object])
def test_infinity_is_never_dropped(missing, dtype, y, read):
    X = np.ones((60, 2), dtype)
    X[3, 1] = -np.inf
    with pytest.raises(ValueError, match=r"infinity in 'x1' \(1 of 60"):
        read(X, y, missing=missing)


def test_masked_entries_are_missing(y, read):
    with pytest.raises(ValueError, match=r"NaN.*'x0' \(1 of 60"):
        read(np.ma.masked_equal(np.arange(60)[:, None], 5), y)


def test_columns_that_leave_no_rows_are_blamed(frame, y, read):
    frame.loc[:40, "a"] = np.nan
    frame.loc[30:, "town"] = None
    with pytest.raises(ValueError, match=r"leaves 0 of 60 rows.*'a' \(41 of.*'town' \(30 of"):
        read(frame, y, missing="drop")


def test_an_empty_column_is_named(frame, y, read, convert):
    with pytest.raises(ValueError, match="Entirely empty: 'notes'"):
        read(convert(frame.assign(notes=None)), y)


def test_a_misspelt_option_is_refused(frame, y, read):
    with pytest.raises(ValueError, match=r"missing must be.*'omit'"):
        read(frame, y, missing="omit")
