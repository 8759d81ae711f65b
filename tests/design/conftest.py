import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pyfastsub._design import read_training_data


def _convert_dtypes(frame, **options):
    with np.errstate(invalid="ignore"):  # pandas 2 tries infinity as an integer
        return frame.convert_dtypes(**options)


CONVERTERS = {
    "pandas": lambda frame: frame,
    "pandas-nullable": _convert_dtypes,
    "pandas-arrow": lambda frame: _convert_dtypes(frame, dtype_backend="pyarrow"),
    "polars": pl.from_pandas,
    "polars-chunks": lambda frame: pl.concat(
        [pl.from_pandas(frame)[:7], pl.from_pandas(frame)[7:]], rechunk=False
    ),
    "pyarrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    "pyarrow-batch": lambda frame: (
        pa.table(frame.reset_index(drop=True)).combine_chunks().to_batches()[0]
    ),
    "pyarrow-chunks": lambda frame: pa.Table.from_batches(
        pa.Table.from_pandas(frame, preserve_index=False).to_batches(max_chunksize=7)
    ),
}


@pytest.fixture(params=CONVERTERS)
def convert(request):
    """Turns a pandas frame into each kind of table in turn."""
    return CONVERTERS[request.param]


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "a": rng.normal(size=60),
            "town": rng.choice(["Rome", "Bern", "Oslo"], 60),
            "b": rng.integers(1, 50, 60),
            "owner": rng.random(60) < 0.5,
            "sex": rng.choice(["m", "f"], 60),
        }
    )


@pytest.fixture
def dummies(frame):
    """The design of `frame`, as pandas codes it."""
    coded = pd.get_dummies(frame, drop_first=True)
    return coded[["a", "town_Oslo", "town_Rome", "b", "owner", "sex_m"]].to_numpy(float)


@pytest.fixture
def y():
    return np.random.default_rng(1).normal(size=60)


@pytest.fixture(scope="session")
def read():
    """Reads training data as a fit does, and returns the design and all of `[design y]`."""

    def read(*args, **options):
        design, rows = read_training_data(*args, **options)
        block = rows.block(slice(None))
        if not np.isfinite(block).all():
            rows.explain_non_finite()
        return design, block

    return read
