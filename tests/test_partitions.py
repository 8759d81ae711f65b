from collections import Counter
from contextlib import ExitStack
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
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    PredefinedSplit,
    ShuffleSplit,
    TimeSeriesSplit,
)

from pyfastsub import OLS, PCR, PLS, BestSubset, ForwardStepwise, Lasso, Ridge
from pyfastsub._data import partitions
from pyfastsub._data.qr_summary import QRSummary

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


def test_groups_in_memory_are_paired_by_their_index(table):
    groups = pd.Series(np.arange(N_ROWS) // 11)
    table.index = groups.index = np.random.default_rng(1).permutation(N_ROWS) + 1000
    model, lazy = Ridge(alpha=ALPHAS, cv=GroupKFold(3)), dd.from_pandas(table, 4)  # which sorts
    assert_same_fit(model, table, lazy, groups=groups)


def keyed(table):
    return dd.from_pandas(table.assign(key=np.arange(N_ROWS) % 40), 4)


def merged(table):
    towns = pd.DataFrame({"key": range(40), "size": np.sqrt(np.arange(40))})
    return keyed(table).merge(dd.from_pandas(towns, 2), on="key", broadcast=False)


SHUFFLES = {
    "merge": merged,
    "shuffle": lambda table: keyed(table).shuffle("key"),
    "set_index": lambda table: keyed(table).set_index("key", drop=False),
}


@pytest.fixture(params=["disk", "tasks", "p2p"])
def shuffle_method(request):
    with ExitStack() as stack:
        settings = {"scheduler": "threads", "dataframe.shuffle.method": request.param}
        stack.enter_context(dask.config.set(settings))
        if request.param == "p2p":
            options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
            cluster = LocalCluster(n_workers=2, threads_per_worker=1, **options)
            stack.enter_context(Client(stack.enter_context(cluster)))
        yield


def assert_columns_stay_paired(lazy):
    table, columns = lazy.compute(), ["a", "b", "town"]
    model = Ridge(alpha=ALPHAS, cv=GroupKFold(3))
    ours, theirs = (clone(model).fit(t[columns], t["y"], t["w"], t["key"]) for t in (lazy, table))
    assert_allclose(ours.path_["cv_mse"], theirs.path_["cv_mse"])
    assert_allclose(*(ours.score(t[columns], t["y"], t["w"]) for t in (lazy, table)))
    assert_allclose(*(OLS().fit(t[columns], t["y"]).press_ for t in (lazy, table)))


def assert_split_pieces_are_refused(lazy):
    X, y = lazy[["a", "b"]], lazy["y"]
    model = OLS().fit(X, y)
    for data in [
        (X.persist(), y),
        (X, y.persist()),
        (X.persist(), y.persist()),
        (X.compute(), y),
        (X, y.compute()),
        (X, y, lazy["w"].persist()),
        (X.to_dask_array(), y.to_dask_array()),
        (X.to_dask_array(lengths=True), y.compute().to_numpy()),
    ]:
        for method in (OLS().fit, model.score):
            with pytest.raises(ValueError, match=r"cannot be paired.*table\.persist"):
                method(*data)
    for groups in (lazy["key"].compute(), lazy["key"].persist()):
        with pytest.raises(ValueError, match="groups cannot be paired"):
            Ridge(cv=GroupKFold(3)).fit(X, y, groups=groups)
    for cv in (PredefinedSplit(np.arange(N_ROWS) % 3), [(np.r_[0:200], np.r_[200:300])]):
        with pytest.raises(ValueError, match="lists rows by position"):
            Ridge(cv=cv).fit(X, y)


def test_a_merged_table_under_each_shuffle_method(shuffle_method, table):
    assert_columns_stay_paired(merged(table))
    assert_split_pieces_are_refused(merged(table))


@pytest.mark.parametrize("kind", ["shuffle", "set_index"])
def test_other_shuffles(kind, table):
    assert_columns_stay_paired(SHUFFLES[kind](table))
    assert_split_pieces_are_refused(SHUFFLES[kind](table))


@pytest.mark.parametrize("kind", SHUFFLES)
def test_persisting_the_table_is_the_cure(kind, table):
    lazy = SHUFFLES[kind](table).persist()
    X, y, groups = lazy[["a", "b"]], lazy["y"], lazy["key"].compute()
    model = Ridge(alpha=ALPHAS, cv=GroupKFold(3))
    expected = clone(model).fit(X.compute(), y.compute(), groups=groups)
    for data in [(X, y), (X.to_dask_array(lengths=True), y.to_dask_array(lengths=True))]:
        assert_allclose(model.fit(*data, groups=groups).path_["cv_mse"], expected.path_["cv_mse"])
        assert_allclose(model.score(*data), expected.score(X.compute(), y.compute()))


def test_a_rising_index_shows_that_pieces_belong_together(table):
    table["id"] = np.random.default_rng(1).permutation(N_ROWS)
    expected = OLS().fit(table[["a", "b"]], table["y"])
    for lazy in (
        partitioned(table),
        dd.from_pandas(table, 4).set_index("id", divisions=[0, 99, 299]),
    ):
        X, y = lazy[["a", "b"]], lazy["y"]
        for data in [(X.persist(), y), (X.persist(), y.persist()), (X.compute(), y)]:
            assert_allclose(OLS().fit(*data).coef_, expected.coef_)
            assert_allclose(expected.score(*data), expected.r2_)


def restless(table):
    """Each partition comes in a new order every time, whatever Dask's own shuffles do."""
    rng = np.random.default_rng(0)

    def read(span):
        return table.iloc[rng.permutation(np.arange(*span))].reset_index(drop=True)

    parts = [dask.delayed(read)(span) for span in pairwise(UNEVEN)]
    return dd.from_delayed(parts, meta=table.iloc[:0], verify_meta=False)


def test_groups_stay_whole_when_rows_change_places(table):
    table["key"] = [f"firm {i % 13}" for i in range(N_ROWS)]
    assert_columns_stay_paired(restless(table))


@pytest.mark.parametrize("cv", [3, KFold(3)], ids=str)
def test_each_row_is_in_one_fold_when_rows_change_places(cv, table):
    lazy = restless(table)
    _, sample = OLS()._read(lazy[["a"]], lazy["y"], lazy["w"], None)
    sample.split(cv, 0)
    folds = [sample.fold(number) for number in range(3)]
    expected = np.average(table[["a", "y"]], axis=0, weights=table["w"])
    for factors in [*folds, [test for _, test in folds]]:
        assert_allclose(QRSummary.merge(list(factors)).mean, expected)


def test_a_number_of_folds_with_lazy_groups(table):
    table["key"] = np.arange(N_ROWS) % 13
    lazy = partitioned(table)
    fits = [Ridge(ALPHAS, cv=3).fit(t[["a"]], t["y"], t["w"], t["key"]) for t in (lazy, table)]
    assert_allclose(*(fit.path_["cv_mse"] for fit in fits))


def test_rows_that_change_partitions_are_refused(table):
    rng = np.random.default_rng(0)
    part = dask.delayed(lambda: table.assign(key=rng.integers(0, 9, N_ROWS)))()
    lazy = dd.from_delayed([part], meta=table.assign(key=0).iloc[:0], verify_meta=False)
    with pytest.raises(ValueError, match=r"other rows.*table = table\.persist"):
        Ridge(cv=GroupKFold(3)).fit(lazy[["a"]], lazy["y"], groups=lazy["key"])


@pytest.mark.parametrize("cv", [KFold(4), TimeSeriesSplit(6), 5])
@pytest.mark.parametrize("formula", [None, "town * a"])
@pytest.mark.parametrize("rare", ["Aachen", "Zug"])
def test_a_level_that_a_fold_lacks_is_predicted_as_in_memory(cv, formula, rare, table):
    table.loc[200, ["town", "w", "y"]] = rare, 2, 9.0
    assert_same_fit(Ridge(ALPHAS, cv=cv, formula=formula), table, partitioned(table))


def test_folds_that_lack_a_level_come_from_one_order_of_the_rows(table):
    table.loc[200, "town"] = "Aachen"
    orders = []

    def shuffled():
        orders.append(table.sample(frac=1, random_state=len(orders)))
        return orders[-1]

    lazy = dd.from_delayed([dask.delayed(shuffled)()], meta=table.iloc[:0], verify_meta=False)
    ours = Ridge(ALPHAS, cv=KFold(4)).fit(predictors(lazy), lazy["y"])
    theirs = Ridge(ALPHAS, cv=KFold(4)).fit(predictors(orders[-1]), orders[-1]["y"])
    assert_allclose(ours.path_["cv_mse"], theirs.path_["cv_mse"])
