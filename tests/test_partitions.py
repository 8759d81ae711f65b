from collections import Counter
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, ShuffleSplit, TimeSeriesSplit

from pyfastsub import OLS, PCR, PLS, BestSubset, ForwardStepwise, Lasso, Ridge, partitions

N_ROWS = 300
UNEVEN = [0, 0, 1, 40, 40, 45, 60, 100, 150, 220, 299, 300, 300]  # with empty partitions
ALPHAS = [100.0, 10.0, 1.0]


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(N_ROWS, 3)), columns=["a", "b", "c"])
    table["town"] = rng.choice(["Rome", "Oslo"], N_ROWS)
    table.loc[46:58, "town"] = "Bern"  # the baseline, in one partition only
    table["owner"] = rng.random(N_ROWS) < 0.5
    table["w"] = rng.integers(0, 4, N_ROWS)
    table["y"] = 2 * table["a"] + (table["town"] == "Oslo") + rng.normal(size=N_ROWS)
    return table


def partitioned(table, cuts=UNEVEN, reads=None):
    def read(start, stop):
        if reads is not None:
            reads[start, stop] += 1
        return table.iloc[start:stop]

    parts = [dask.delayed(read)(*span) for span in pairwise(cuts)]
    return dd.from_delayed(parts, meta=table.iloc[:0], verify_meta=False)


def predictors(table):
    return table.drop(columns=["y", "w"])


def assert_same_fit(model, table, lazy, **options):
    ours, theirs = (
        clone(model).fit(predictors(t), t["y"], t["w"], **options) for t in (lazy, table)
    )
    assert ours.coef_names_ == theirs.coef_names_
    assert (ours.n_rows_, ours.n_dropped_) == (theirs.n_rows_, theirs.n_dropped_)
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-7, atol=1e-10)
    assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-7, atol=1e-10)
    if hasattr(model, "cv"):
        assert_allclose(ours.path_["cv_mse"], theirs.path_["cv_mse"], rtol=1e-7)
    else:
        assert_allclose(ours.press_, theirs.press_)
    return ours


def test_parquet_on_a_cluster(table, tmp_path):
    table.loc[[3, 50, 299], "b"] = np.nan
    dd.from_pandas(table, npartitions=9).to_parquet(tmp_path)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        LocalCluster(processes=True, dashboard_address="127.0.0.1:0", **options) as cluster,
        Client(cluster),
    ):
        lazy = dd.read_parquet(tmp_path)
        assert_same_fit(Ridge(missing="drop"), table, lazy)
        model = assert_same_fit(OLS(formula="a * town + exp(b)", missing="drop"), table, lazy)
        assert_allclose(model.predict(lazy.dropna()).compute(), model.predict(table.dropna()))
        with pytest.raises(ValueError, match=r"'b' \(3 of 300 rows\)"):
            Ridge().fit(predictors(lazy), lazy["y"])


@pytest.mark.parametrize("cuts", [[0, 300], UNEVEN], ids=["one", "uneven"])
@pytest.mark.parametrize(
    "model",
    [
        OLS(),
        OLS(fit_intercept=False),
        OLS(formula="a * owner + C(b > 0) + C(town) + poly(c, 2, raw=True)"),
        BestSubset(criterion="cv"),
        ForwardStepwise(criterion="cv"),
        Lasso(),
        PCR(),
        PLS(),
        Ridge(alpha=ALPHAS),
        Ridge(alpha=ALPHAS, cv=0.25),
        Ridge(alpha=ALPHAS, cv=TimeSeriesSplit(3)),
        Ridge(alpha=ALPHAS, cv=ShuffleSplit(3, train_size=0.5, random_state=0)),
        Ridge(alpha=ALPHAS, cv=[(np.r_[0:200, 0:50], np.r_[180:300])]),
    ],
    ids=str,
)
def test_any_partitioning_gives_the_fit_in_memory(model, cuts, table):
    assert_same_fit(model, table, partitioned(table, cuts))


def test_grouped_folds(table):
    model = Ridge(alpha=ALPHAS, cv=GroupKFold(3))
    assert_same_fit(model, table, partitioned(table), groups=np.arange(N_ROWS) % 7)


def test_a_partition_of_dropped_rows_takes_its_level_with_it(table):
    table.loc[45:59, "a"] = np.nan
    model = assert_same_fit(Ridge(alpha=ALPHAS, missing="drop"), table, partitioned(table))
    assert "town[Oslo]" not in model.coef_names_


def test_categoricals(table):
    declared = table.astype({"town": pd.CategoricalDtype(["Rome", "Oslo", "Bern"])})
    assert_same_fit(OLS(), declared, partitioned(declared))
    assert_same_fit(OLS(), table, partitioned(table).astype({"town": "category"}))


def test_arrays_in_any_chunks(table):
    X, y = table[["a", "b", "c"]].to_numpy(), table["y"].to_numpy()
    expected = Ridge(alpha=ALPHAS).fit(X, y)
    lazy = da.from_array(X, chunks=(70, 2))
    unknown = dd.from_pandas(table, npartitions=4)
    for data in [
        (lazy, da.from_array(y, chunks=110)),
        (lazy, y),
        (unknown[["a", "b", "c"]].to_dask_array(), unknown["y"].to_dask_array()),
    ]:
        model = Ridge(alpha=ALPHAS).fit(*data)
        assert_allclose(model.path_["cv_mse"], expected.path_["cv_mse"])
        assert_allclose(model.predict(data[0]).compute(), expected.predict(X))


@pytest.mark.parametrize(
    ("columns", "alpha", "passes"),
    [(["a", "owner"], 1.0, 1), (["a"], None, 2), (["town"], 1.0, 2), (["town"], None, 2)],
)
def test_number_of_passes(columns, alpha, passes, table):
    reads = Counter()
    lazy = partitioned(table, [0, 100, 300], reads)
    Ridge(alpha=alpha).fit(lazy[columns], lazy["y"])
    assert list(reads.values()) == [passes, passes]


def test_predict_and_transform_stay_lazy(table):
    model = BestSubset().fit(predictors(table), table["y"])
    reads = Counter()
    lazy = partitioned(table, reads=reads)
    prediction, selected = model.predict(lazy), model.transform(lazy)
    assert not reads
    assert_allclose(prediction.compute(), model.predict(table))
    assert list(selected.columns) == ["a", "town"]
    with pytest.raises(ValueError, match=r"lacks.*'a'"):
        model.predict(lazy.drop(columns="a"))
    with pytest.raises(TypeError, match=r"X\.compute"):
        model.ols().predict_interval(lazy)


@pytest.mark.parametrize("cv", [3, 0.3])
def test_drawn_folds_do_not_depend_on_the_partitioning(cv, table, monkeypatch):
    monkeypatch.setattr(partitions, "_LONGEST_SHUFFLE", 10)
    draws = np.random.default_rng(np.random.default_rng(0).integers(2**63)).random(N_ROWS)
    tests = [draws < cv] if cv < 1 else [np.floor(draws * cv) == fold for fold in range(cv)]
    splits = [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests]
    expected = Ridge(alpha=ALPHAS, cv=splits).fit(predictors(table), table["y"])
    for lazy in [partitioned(table), partitioned(table, [0, 300])]:
        model = Ridge(alpha=ALPHAS, cv=cv).fit(predictors(lazy), lazy["y"])
        assert_allclose(model.path_["cv_mse"], expected.path_["cv_mse"])


@pytest.mark.parametrize(
    ("model", "change", "message"),
    [
        (OLS(formula="poly(a, 3)"), {}, "learns from all the rows"),
        (OLS(formula="bs(a, df=5)"), {}, "learns from all the rows"),
        (Ridge(cv="loo"), {}, "not offered"),
        (OLS(), {"y": 7.0}, "y is constant"),
        (OLS(), {"c": lambda t: t["y"]}, "'c' of X is the response"),
        (OLS(), {"c": lambda t: t["c"].where(t.index % 100 > 0)}, r"'c' \(3 of 300"),
        (OLS(missing="drop"), {"c": np.nan}, "leaves 0 of 300"),
        (OLS(), {"town": [f"id{i}" for i in range(N_ROWS)]}, "300 different values"),
    ],
)
def test_refusals_concern_the_whole_table(model, change, message, table):
    lazy = partitioned(table.assign(**change))
    with pytest.raises(ValueError, match=message):
        model.fit(predictors(lazy), lazy["y"])


def test_y_must_be_partitioned_like_x(table):
    X = predictors(partitioned(table, [0, 100, 300]))
    for y in [table["y"], partitioned(table)["y"]]:
        with pytest.raises(ValueError, match="partitioned in the same way"):
            OLS().fit(X, y)
    with pytest.raises(ValueError, match="rows but y has"):
        OLS().fit(X, partitioned(table, [0, 200, 300])["y"])
