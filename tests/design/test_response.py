import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import DataConversionWarning

from pyfastsub._design import read_training_data


@pytest.mark.parametrize(
    "container",
    [list, pd.Series, pd.DataFrame, pl.Series, pa.array, pd.array, lambda y: y.astype(object)],
)
def test_y_in_any_container(container, frame, y, read):
    assert_array_equal(read(frame, container(y))[1][:, -1], y)


def test_a_column_vector_warns_as_in_scikit_learn(frame, y, read):
    with pytest.warns(DataConversionWarning):
        _, block = read(frame, y[:, None])
    assert_array_equal(block[:, -1], y)


def test_labelled_rows_are_paired_by_label(frame, y):
    frame.index = [f"row{i}" for i in range(60)]
    weights = np.arange(60.0) + 1
    backwards = [pd.Series(values, frame.index)[::-1] for values in (y, weights)]
    _, rows = read_training_data(frame, *backwards)
    assert_array_equal(rows.block(slice(None))[:, -1], y)
    assert_array_equal(rows.weights, weights)


def test_an_index_that_was_reset_is_paired_by_position(frame, y, read):
    assert_array_equal(read(frame.set_axis(range(0, 120, 2)), pd.Series(y))[1][:, -1], y)


@pytest.mark.parametrize(
    ("x_index", "y_index"),
    [
        (range(60), range(59, -1, -1)),
        (range(59, -1, -1), range(60)),
        (range(1, 61), range(2, 62)),
        ([1, 2] * 30, [2, 1] * 30),
    ],
)
def test_unclear_pairing_is_refused(x_index, y_index, frame, y, read):
    with pytest.raises(ValueError, match=r"y\.loc\[X\.index\]"):
        read(frame.set_axis(x_index), pd.Series(y, y_index))


def test_y_left_in_x_is_refused(frame, read, convert):
    with pytest.raises(ValueError, match="'a' of X is the response"):
        read(convert(frame), frame["a"].to_numpy())
    with pytest.raises(ValueError, match="'b' of X is the response"):
        read(convert(frame), np.log(frame["b"]))


def test_y_left_in_x_as_objects_is_refused(frame, read):
    with pytest.raises(ValueError, match="'a' of X is the response"):
        read(frame.astype(object), frame["a"].to_numpy())


def test_what_only_resembles_y_left_in_x_is_accepted(frame, read):
    assert read(frame, frame["a"] + frame["b"])[1].shape == (60, 7)
    assert read(frame, frame["a"].shift(-1), missing="drop")[1].shape == (59, 7)
    assert read(frame, frame["a"], formula="b + town")[1].shape == (60, 4)


def test_a_constant_y_can_be_fitted_only_through_the_origin(frame, read):
    with pytest.raises(ValueError, match="y is constant: it is 7"):
        read(frame, np.full(60, 7))
    assert_array_equal(read(frame, np.full(60, 7), fit_intercept=False)[1][:, -1], 7)


@pytest.mark.parametrize(
    ("bad_y", "message"),
    [
        (None, "y is None"),
        ("Salary", "y should be a 1d array"),
        (np.ones((60, 2)), r"shape is \(60, 2\)"),
        (np.arange(59), "60 rows but y has 59"),
        (["333", "1,5"] * 30, "'y' must hold numbers.*'1,5'"),
        (pd.date_range("2020", periods=60), "'y' must hold numbers"),
        (np.r_[np.inf, 1:60], "infinity in 'y'"),
    ],
)
def test_refused_y(bad_y, message, frame, read):
    with pytest.raises(ValueError, match=message):
        read(frame, bad_y)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.arange(60) - 2, "sample_weight is negative in 2 of 60"),
        (np.zeros(60), "sample_weight is zero"),
        (np.ones(61), "sample_weight has 61"),
        (np.ones((60, 2)), "sample_weight should be a 1d"),
        (np.r_[np.nan, 1:60], "NaN.*'sample_weight'"),
        (np.r_[np.inf, 1:60], "infinity in 'sample_weight'"),
    ],
)
def test_refused_weights(weights, message, frame, y, read):
    with pytest.raises(ValueError, match=message):
        read(frame, y, weights)


@pytest.mark.parametrize("n_rows", [0, 1])
def test_too_few_rows(n_rows, frame, y, read, convert):
    with pytest.raises(ValueError, match=f"{n_rows} sample"):
        read(convert(frame)[:n_rows], y[:n_rows])
