"""A formula's left side and its offsets: against R's lm, and against a y made by hand."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from datasets import formula_cases
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import pyfastsub as fs
from pyfastsub._design import read_training_data

CARS, WEIGHTS, CASES = formula_cases()
TABLE = CARS.drop(columns="twice")
X, y, OFFSET = TABLE.drop(columns="mpg"), np.log(TABLE.mpg), TABLE.qsec / 9
FORMULA = "log(mpg) ~ . + offset(qsec / 9)"
KINDS = [fs.OLS, fs.BestSubset, fs.ForwardStepwise, fs.BackwardStepwise, fs.ModelAverage]
KINDS += [fs.Ridge, fs.Lasso, fs.PCR, fs.PLS]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["formula"])
def test_equals_r(case):
    options = {"formula": case["formula"], "fit_intercept": "~ 0" not in case["formula"]}
    weights = WEIGHTS if case["weighted"] else None
    model = fs.OLS(**options).fit(CARS, sample_weight=weights)
    coef = [model.intercept_] * model.fit_intercept + list(model.coef_)
    assert_allclose(coef, [value or 0 for value in case["coef"]], atol=1e-10)
    assert_allclose([model.rss_, model.press_], [case["rss"], case["press"]])
    new = CARS[:3].assign(hp=CARS.hp + 7, qsec=CARS.qsec / 2).drop(columns="mpg")
    full = fs.BestSubset(size=len(CARS) - model.df_residual_ - model.fit_intercept, **options)
    full.fit(CARS, sample_weight=weights)
    assert_allclose(full.path_.aic[full.chosen_row_], case["aic"])
    for each in (model, full.ols()):
        interval = each.predict_interval(new, "confidence")
        assert_allclose(np.c_[each.predict(new), interval], case["new"])
        assert_allclose(each.press(CARS, sample_weight=weights), case["press"])


@pytest.mark.parametrize("kind", KINDS)
def test_every_estimator_fits_what_it_would_by_hand(kind):
    model = pickle.loads(pickle.dumps(kind(formula=FORMULA).fit(TABLE)))
    expected = kind().fit(X, y - OFFSET).predict(X) + OFFSET
    for new in (X, TABLE, TABLE.assign(mpg=np.nan)):
        assert_allclose(model.predict(new), expected)
    assert_allclose(model.score(TABLE), r2_score(y, expected))
    assert_allclose(kind(formula=". + offset(qsec / 9)").fit(X, y).predict(X), expected)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table, pd.DataFrame.convert_dtypes])
@pytest.mark.parametrize("left", ["mpg", "log(mpg)", "`is good`", "mpg > 20"])
def test_incomplete_rows_are_dropped(convert, left):
    table = TABLE.assign(**{"is good": (TABLE.mpg > 20).astype(object)})
    table.loc[0, ["mpg", "is good"]] = None
    table.loc[1, "qsec"] = np.nan
    table.loc[2, ["mpg", "wt"]] = 0, np.nan  # its log is never taken
    formula = f"{left} ~ wt + offset(qsec)"
    model = fs.OLS(formula=formula, missing="drop").fit(convert(table))
    expected = fs.OLS(formula=formula).fit(table[3:])
    assert model.n_dropped_ == 3
    assert_allclose(model.coef_, expected.coef_)
    assert_array_equal(np.flatnonzero(np.isnan(model.predict(convert(table)))), [1, 2])
    table.loc[2, "mpg"] = 1
    assert_allclose(model.score(convert(table)), expected.score(table[3:]))
    assert_allclose(model.press(convert(table)), expected.press_)
    with pytest.raises(ValueError, match=r"missing values.*'(mpg|is good)' \(1 of 32"):
        fs.OLS(formula=formula).fit(convert(table))


def test_an_array_may_lack_the_response_at_predict():
    array = TABLE[["wt", "mpg", "hp"]].to_numpy()
    model = fs.OLS(formula="x1 ~ .").fit(array)
    expected = LinearRegression().fit(array[:, ::2], array[:, 1]).predict(array[:, ::2])
    assert_allclose([model.predict(array), model.predict(array[:, ::2])], [expected] * 2)
    with pytest.raises(ValueError, match=r"lacks columns.*'x1'"):
        model.score(array[:, ::2])


def test_neither_response_nor_offset_is_selected():
    model = fs.BestSubset(size=1, formula="mpg ~ wt + hp + offset(qsec)")
    assert list(model.fit_transform(TABLE).columns) == model.selected_ == ["wt"]
    assert_array_equal(model.get_support(), TABLE.columns == "wt")
    assert list(model.transform(X).columns) == ["wt"]


def test_functions_take_the_table_alone():
    by_hand = X, y - OFFSET
    assert_allclose(fs.r2_shares(TABLE, formula=FORMULA), fs.r2_shares(*by_hand))
    assert_allclose(fs.rss_spread(TABLE, formula=FORMULA).table, fs.rss_spread(*by_hand).table)
    ours = fs.stability(fs.BestSubset(formula=FORMULA), TABLE, n_resamples=5)
    assert ours.choices.equals(fs.stability(fs.BestSubset(), *by_hand, 5).choices)
    piped = make_pipeline(FunctionTransformer(), fs.Ridge(1, formula="np." + FORMULA))
    ours = fs.compare([fs.Ridge(1, formula=FORMULA), piped], TABLE)
    assert_allclose(ours.cv_mse, fs.compare([fs.Ridge(1)], *by_hand).cv_mse.item())


def test_compare_refuses_different_responses():
    for other in (fs.Ridge(formula="mpg ~ ."), fs.Ridge(), LinearRegression()):
        with pytest.raises(ValueError, match=r"left sides differ.*OLS has 'log\(mpg\)'"):
            fs.compare([fs.OLS(formula=FORMULA), other], TABLE)
    scaler = make_column_transformer(
        (StandardScaler(), ["mpg", "wt"]), verbose_feature_names_out=False
    )
    scaled = make_pipeline(scaler.set_output(transform="pandas"), fs.OLS(formula="mpg ~ ."))
    with pytest.raises(ValueError, match="changes the response"):
        fs.compare([scaled], TABLE)


def test_scikit_learn_needs_no_y():
    cv, model = KFold(3, shuffle=True, random_state=0), fs.Ridge(1, formula="log(mpg) ~ .")
    expected = cross_val_score(fs.Ridge(1), X, y, cv=cv)
    for each in (model, make_pipeline(FunctionTransformer(), model)):
        assert_allclose(cross_val_score(each, TABLE, cv=cv), expected)
    search = GridSearchCV(model, {"alpha": [1, 1e4]}, cv=cv).fit(TABLE)
    assert_allclose(search.best_score_, expected.mean())


def test_a_stratified_splitter_sees_the_left_side():
    cv, is_good = StratifiedKFold(3), TABLE.mpg > 20
    model = fs.Ridge(1, cv=cv, formula="mpg > 20 ~ . + offset(wt)", missing="drop")
    splits = list(cv.split(X, is_good))
    expected = fs.Ridge(1, cv=splits).fit(X, is_good - X.wt).path_.cv_mse
    assert_allclose(model.fit(TABLE).path_.cv_mse, expected)
    assert_allclose(fs.compare([model], TABLE, cv=cv).cv_mse, expected)
    gappy = TABLE.assign(mpg=TABLE.mpg.mask(TABLE.index == 4))
    assert model.fit(gappy).n_dropped_ == 1
    assert np.isfinite(fs.compare([model], gappy, cv=cv).cv_mse.item())


@pytest.mark.parametrize("formula", [FORMULA, "mpg ~ wt + offset(log(hp))", "cyl == 'c4' ~ ."])
def test_dask(formula):
    table = TABLE.assign(mpg=TABLE.mpg.mask(TABLE.index < 9))  # all of the first partition
    lazy = dd.from_pandas(table, npartitions=4)
    model = fs.Ridge([1, 9], cv=3, formula=formula, missing="drop").fit(lazy)
    expected = fs.Ridge([1, 9], cv=3, formula=formula, missing="drop").fit(table)
    assert_allclose(model.path_.cv_mse, expected.path_.cv_mse)
    assert_allclose(model.predict(lazy).compute(), expected.predict(table))
    assert_allclose(model.score(lazy), expected.score(table))
    with pytest.raises(ValueError, match=r"'mpg' \(9 of 32"):
        fs.OLS(formula=formula).fit(lazy)


def test_rows_and_design_give_y_and_the_offset_apart():
    design, rows = read_training_data(TABLE, None, np.arange(32), formula=FORMULA)
    taken = rows.take(np.array([4, 2]))
    assert_allclose([taken.y(slice(None)), taken.offset(slice(None))], [y[[5, 3]], OFFSET[[5, 3]]])
    assert_allclose([design.y_for(TABLE), design.offset(X)], [y, OFFSET])
    ordered = TABLE.assign(mpg=pd.Categorical.from_codes(TABLE.index % 2, ["yes", "no"]))
    design, _ = read_training_data(TABLE, None, formula="mpg ~ .")
    assert pd.Series(design.y_for(ordered)).equals(ordered.mpg)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("wt + hp", "requires y to be passed"),
        ("scale(mpg) ~ .", "left side 'scale.mpg.' learns from the rows"),
        ("mpg - mpg.mean() ~ .", "depends on the other rows"),
        ("mpg ~ wt + offset(center(hp))", "offset 'center.hp.' learns"),
        ("log(mpg) ~ . + mpg", "explains the response by itself"),
        ("mpg ~ wt + offset(mpg / 2)", "explains the response by itself"),
        ("MPG ~ .", "Did you mean 'mpg'"),
        ("mpg + ~ .", "left side .* cannot be read"),
        ("mpg ~ wt ~ hp", "'~ hp' is unexpected"),
        ("mpg ~", "ends too soon"),
        ("cbind(mpg, hp) ~ wt", "one response"),
        ("log(mpg - 20) ~ .", "NaN or infinity in 18 of 32"),
        ("1 ~ .", "no column '1'"),
        ("cyl ~ .", "'cyl'"),
        ("mpg ~ wt + offset(cyl)", r"'offset\(cyl\)' must hold numbers"),
        ("mpg ~ wt * offset(hp)", "can only be added"),
        ("mpg ~ wt - offset(hp)", "can only be added"),
        ("mpg ~ offset(hp)", "has no terms"),
    ],
)
def test_what_is_refused(formula, message):
    with pytest.raises(ValueError, match=message):
        fs.OLS(formula=formula).fit(TABLE)


def test_a_response_that_was_read_as_text_is_named():
    table = TABLE.assign(mpg=TABLE.mpg.map("{} mpg".format))
    with pytest.raises(ValueError, match="'mpg' looks like numbers that were read as text"):
        fs.OLS(formula=FORMULA).fit(table)


def test_a_second_response_is_refused():
    model = fs.OLS(formula=FORMULA).fit(TABLE)
    for call in (model.score, model.press, model.fit):
        with pytest.raises(ValueError, match=r"left side, 'log\(mpg\)', already"):
            call(TABLE, y)
    with pytest.raises(ValueError, match=r"'log_mpg' of X is the response"):
        model.fit(TABLE.assign(log_mpg=y))
    with pytest.raises(ValueError, match="had no name in its file"):
        model.fit(TABLE.assign(**{"Unnamed: 0": range(32)}))
