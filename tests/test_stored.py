"""Models that a release pickled open whole in this one. Run this file to store a new release's."""

import pickle
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyfastsub as fs

STORED = Path(__file__).parent / "stored"


def table():
    row = np.arange(40)
    X = pd.DataFrame({"a": np.sin(row), "b": np.cos(row**2), "c": row / 9, "d": row % 2 == 0})
    X["kind"] = np.array(["p", "q", "r"])[row % 3]
    return X, 3 * X.a + X.c**2 + (X.kind == "q") + np.sin(row**3)


def contents(model, X):
    """All that a user can get from a fitted model, as one vector."""
    parts = [model.predict(X), model.coef_]
    if hasattr(model, "path_"):
        parts += [model.path_.select_dtypes("number"), model.coef_path_]
    if hasattr(model, "transform"):
        parts.append(pd.DataFrame(model.transform(X)).select_dtypes("number"))
    if hasattr(model, "ols"):
        parts.append(model.at(size=model.path_["size"].max()).ols().predict_interval(X))
    parts += [getattr(model, name, 0) for name in ("stderr_", "inclusion_", "vip_")]
    return np.concatenate([np.ravel(part) for part in parts]).tolist()


@pytest.mark.parametrize("file", sorted(STORED.glob("*.pickle")), ids=lambda file: file.stem)
def test_stored_models_open_whole(file):
    for model, expected in pickle.loads(file.read_bytes()):
        assert_allclose(contents(model, table()[0]), expected, rtol=1e-9, atol=1e-12)
        assert type(model).__name__ in str(model.summary())


if __name__ == "__main__":
    formula = "a * kind + poly(c, 2) + bs(b, df=4) + log(c + 1)"
    models = [
        *(fs.BestSubset("cv", n_best=2), fs.BestSubset(formula=formula), fs.ModelAverage()),
        *(fs.ForwardStepwise(terms={"ab": ["a", "b"]}), fs.BackwardStepwise(), fs.OLS()),
        *(fs.Ridge(n_alphas=5), fs.Lasso(n_alphas=5), fs.PCR(), fs.PLS()),
    ]
    fitted = [(model.fit(*table()), contents(model, table()[0])) for model in models]
    with (STORED / f"{version('pyfastsub')}.pickle").open("xb") as file:
        pickle.dump(fitted, file, protocol=4)
