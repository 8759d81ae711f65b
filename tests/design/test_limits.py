import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from pyfastsub._design import read_training_data


def factors(n_rows, *levels):
    codes = {f"f{i}": pd.Categorical(np.arange(n_rows) % n) for i, n in enumerate(levels)}
    return pd.DataFrame(codes)


def crossed(sign, count):
    return sign.join(f"f{i}" for i in range(count))


def width(X, formula=None):
    return read_training_data(X, np.arange(X.shape[0]) + 0.5, formula=formula)[1].n_columns


@pytest.mark.parametrize(
    ("n_rows", "levels", "formula", "message"),
    [
        (500, [100] * 4, crossed(":", 4), "'f0:f1:f2:f3', has 99,999,999 columns"),
        (100, [100] * 3, crossed(":", 3), "'f0:f1:f2', has 999,999 columns"),
        (60_000, [3, 30_000], None, "'f1', has 29,999 columns"),
        (100, [2] * 25, crossed(":", 25), "f24' is too large.*33,554,432 columns"),
        (100, [2] * 25, crossed("*", 25), "too large.*50,000 terms"),
        (100, [2] * 25, ".**25", "too large.*50,000 terms"),
        (100, [2] * 2000, ".:.", "too large"),
    ],
)
def test_a_design_that_is_too_large_is_refused(n_rows, levels, formula, message):
    with pytest.raises(ValueError, match=message):
        width(factors(n_rows, *levels), formula)


@pytest.mark.parametrize("shape", [(100_000, 100_000), (10, 10**9)])
def test_a_huge_sparse_table_is_refused(shape):
    with pytest.raises(ValueError, match=f"X is sparse.*{shape[1]:,} columns"):
        width(sparse.coo_array(shape))


def test_large_jobs_are_allowed():
    assert width(factors(10_000, 5000)) == 4999
    assert width(sparse.csr_array((1_000_000, 2000))) == 2000
    assert width(sparse.csr_array((1000, 100_000))) == 100_000
    assert width(np.broadcast_to(1.0, (10_000, 100_000))) == 100_000
    assert width(np.ones((9, 8)), ".**7") == 254
    assert width(np.ones((9, 8)), ".**1000000000") == 255
    assert width(np.ones((9, 25)), ":".join(f"x{i}" for i in range(25))) == 1
