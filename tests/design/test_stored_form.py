"""Designs and summaries are dataclasses of built-in values, from which they can be rebuilt."""

from dataclasses import fields, is_dataclass, replace
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pyfastsub._data.qr_summary import QRSummary


def rebuilt(value):
    if is_dataclass(value):
        return type(value)(**{f.name: rebuilt(getattr(value, f.name)) for f in fields(value)})
    if type(value) is dict:
        return {rebuilt(key): rebuilt(item) for key, item in value.items()}
    if type(value) in (tuple, list):
        return type(value)(map(rebuilt, value))
    if type(value) is np.ndarray and value.dtype.kind in "biuf":
        return value.copy()
    assert value is None or type(value) in (bool, int, float, str, bytes), type(value)
    return value


@pytest.mark.parametrize(
    "levels",
    [
        pd.interval_range(0.0, 3.0),
        pd.date_range("2020-01-01", periods=3, tz="Europe/Rome"),
        pd.date_range("2020-01-01", periods=3).date,
        pd.period_range("2020-01", periods=3, freq="M"),
        [Decimal("0.10"), Decimal(2), Decimal("1.5")],
        pd.Index([np.int8(3), np.float32(0.5), np.str_("x")], dtype=object),
    ],
)
@pytest.mark.parametrize(
    "formula", [None, "c * poly(a, 2) + cr(a, df=3) + I(c.cat.codes * scale(b))"]
)
def test_a_rebuilt_design_gives_the_same_columns(levels, formula, frame, y, read):
    X = frame.assign(c=pd.Categorical.from_codes(np.arange(60) % 3, levels))
    design, block = read(X, y, formula=formula)
    assert_allclose(rebuilt(design).matrix(X[1:3]), block[1:3, :-1], atol=1e-12)


def test_a_rebuilt_summary_is_the_same():
    summary = QRSummary.from_rows(np.array([[0.3, 1], [0.1 + 0.2, 2], [0.3, 4]]), np.ones(3))
    assert_array_equal(rebuilt(summary).exact.gram, summary.exact.gram)


@pytest.mark.parametrize("formula", ["scale(a)", "poly(a, 2)", "bs(a, df=4)", "ns(a, df=2)"])
def test_what_was_learned_is_never_learned_again(formula, frame, y, read):
    with pytest.raises(ValueError, match="learned at fit is missing"):
        replace(read(frame, y, formula=formula)[0], states={}).matrix(frame)
