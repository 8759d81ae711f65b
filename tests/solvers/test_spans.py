"""A model is the span of its terms, however they overlap and however they are spelt."""

import itertools

import numpy as np
import pandas as pd
import pytest
from cases import METHODS
from numpy.testing import assert_allclose
from oracles import shapley
from scipy.special import softmax
from spans import (
    Case,
    assert_average_by_aic,
    assert_best_of_each_size,
    assert_rows_are_models,
    overlapping_table,
)

from pyfastsub import (
    OLS,
    BackwardStepwise,
    BestSubset,
    ForwardStepwise,
    ModelAverage,
    r2_shares,
    rss_spread,
)


@pytest.mark.parametrize("seed", range(60))
def test_the_best_subsets_are_those_of_brute_force(seed):
    case = Case.draw(seed)
    n_best, least = [1, 3][seed % 2], case.fit(case.forced)[0]
    for method in METHODS:
        for max_size in (least + 1 + seed % 6, None):
            options = {"method": method, "n_best": n_best, "max_size": max_size, **case.options}
            model = BestSubset("aic", all_sizes=True, **options).fit(*case.data)
            assert_best_of_each_size(model, case, n_best, max_size or np.inf)
    assert_rows_are_models(model, case)
    assert_allclose(model.ols().predict(case.table), model.predict(case.table), atol=1e-7)


@pytest.mark.parametrize("seed", range(8))
def test_many_overlapping_terms_reach_the_fast_kernels(seed, instruction_set):
    rng = np.random.default_rng([seed, 1])
    table = overlapping_table(rng, 120).join(
        pd.DataFrame(rng.normal(size=(120, 9))).add_prefix("z")
    )
    dummies = pd.get_dummies(table).to_numpy(float)
    y = dummies @ (rng.normal(size=dummies.shape[1]) * 0.3) + rng.standard_normal(120)
    options = {"formula": ". + season:crossed + u:region", "n_best": 3, "all_sizes": True}
    bound, exhaustive = (BestSubset("bic", method=m, **options).fit(table, y) for m in METHODS)
    assert bound.path_.equals(exhaustive.path_)
    alone = BestSubset("bic", formula=options["formula"], all_sizes=False).fit(table, y)
    assert (alone.selected_, alone.optimal_) == (bound.selected_, True)


@pytest.mark.parametrize("seed", range(40))
def test_the_average_is_over_each_model_once(seed):
    case = Case.draw([seed, 2], n=[40, 90][seed % 2])
    assert_average_by_aic(ModelAverage("aic", **case.options).fit(*case.data), case)

    table = rss_spread(*case.data, **case.options).table
    sizes, rss, _ = map(np.array, zip(*case.models.values(), strict=True))
    expected = pd.Series(rss).groupby(sizes).agg(["count", "min", "max"])
    assert_allclose(table.reset_index(), expected.reset_index(), rtol=1e-7)


@pytest.mark.parametrize("seed", range(15))
def test_shares_take_each_set_of_terms_as_its_own_formula(seed):
    case = Case.draw([seed, 3], n_terms=6, n=50)
    options = {"formula": case.options["formula"], "fit_intercept": bool(case.intercept)}
    shares = r2_shares(*case.data, **options)
    expected = shapley(lambda terms: 1 - case.fit(terms)[1] / case.fit([])[1], list(shares.index))
    assert_allclose(shares, expected, atol=1e-9)


@pytest.mark.parametrize("selector", [ForwardStepwise, BackwardStepwise])
@pytest.mark.parametrize("seed", range(40))
def test_each_step_is_the_best_by_the_criterion(selector, seed):
    case = Case.draw([seed, 4], n=90)
    model = selector("bic", **case.options).fit(*case.data)
    assert_rows_are_models(model, case)
    path, fits = list(map(frozenset, model.path_.terms)), case.allowed
    assert model.path_["size"].iloc[[0, -1]].tolist() == [
        extreme(fit[0] for fit in fits.values()) for extreme in (min, max)
    ]

    def score(chosen):
        return case.criterion(np.log(90), *fits[chosen][:2])

    steps = itertools.pairwise(path)
    for now, then in steps if selector is ForwardStepwise else (step[::-1] for step in steps):
        if selector is ForwardStepwise:
            # A term that is needed, but adds nothing itself, comes along.
            free = {t for t in case.terms if case.fit(now | {t})[0] == fits[now][0]}
            options = [now | {t} | (case.needs(t) & free) for t in set(case.terms) - free]
        else:
            options = [now - {term} for term in now]
        best = min(score(chosen) for chosen in options if chosen in fits)
        assert score(then) == pytest.approx(best)


@pytest.mark.parametrize("seed", range(10))
def test_swaps_keep_to_models(seed):
    case = Case.draw([seed, 5], n=90)
    for selector in (ForwardStepwise, BackwardStepwise):
        assert_rows_are_models(selector(swaps=True, **case.options).fit(*case.data), case)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("hierarchy", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_baselines_and_orders_change_nothing(seed, hierarchy, intercept):
    rng = np.random.default_rng([seed, 6])
    table = overlapping_table(rng, 100)[["finish", "quality", "season", "u", "w"]]
    table.loc[0, "season"] = "rare"
    y = (table.finish == table.finish[1]) * table.u + table.w + rng.standard_normal(100)
    terms = ["finish", "quality", "season", "u", "w", "finish:u", "quality:w"]

    def answers(table, terms):
        options = {"formula": " + ".join(terms), "fit_intercept": intercept}
        best = BestSubset(hierarchy=hierarchy, cv=4, **options).fit(table, y)
        average = ModelAverage(hierarchy=hierarchy, **options).fit(table, y)
        return [
            best.path_.drop(columns="terms").to_numpy(float),
            best.predict(table),
            average.predict(table),
            average.inclusion_.sort_index(),
            r2_shares(table, y, **options).sort_index(),
        ]

    levels = {name: rng.permutation(table[name].unique()) for name in table.columns[:3]}
    respelt = table.astype({name: pd.CategoricalDtype(order) for name, order in levels.items()})
    other = answers(respelt[rng.permutation(table.columns)], rng.permutation(terms))
    for expected, found in zip(answers(table, terms), other, strict=True):
        assert_allclose(found, expected, rtol=1e-7, atol=1e-9)


def test_the_later_of_aliased_columns_gets_zero_as_in_lm():
    rng = np.random.default_rng(7)
    table = overlapping_table(rng, 200)[["finish", "altitude", "quality", "town"]]
    dummies = pd.get_dummies(table).to_numpy(float)
    y = 3 * dummies @ rng.standard_normal(dummies.shape[1]) + rng.standard_normal(200)
    model = BestSubset(include="altitude").fit(table, y)
    assert model.selected_ == list(table)
    assert_allclose(model.coef_, OLS().fit(table, y).coef_, atol=1e-9)
    assert np.count_nonzero(model.coef_) == model.path_["size"].max() == len(model.coef_) - 2


@pytest.mark.parametrize("seed", range(4))
def test_factors_of_many_levels_equal_brute_force(seed):
    """They are decided apart from the other terms, by other code."""
    rng = np.random.default_rng([seed, 8])
    firm = rng.integers(0, 70, 400)
    worker = rng.integers(0, 60, 400) if seed % 2 else firm // 5
    table = pd.DataFrame({"u": rng.normal(size=400), "firm": firm, "worker": worker})
    table = table.astype({"firm": "category", "worker": "category"})
    table = table.assign(age=rng.integers(0, 9, 70)[firm] * 1.0, v=rng.normal(size=400))
    y = (rng.normal(size=70)[firm] + table.u + rng.standard_normal(400)).to_numpy()
    case = Case(table, y, list(table), ["age"] * (seed // 2), True, True, np.ones(400))
    for method in METHODS:
        model = BestSubset("aic", method=method, n_best=2, **case.options).fit(table, y)
        assert_best_of_each_size(model, case, 2)
    for selector in (ForwardStepwise, BackwardStepwise):
        assert_rows_are_models(selector(swaps=True, **case.options).fit(table, y), case)
    weights = softmax([-case.criterion(2, *fit[:2]) / 2 for fit in case.models.values()])
    average = ModelAverage("aic", **case.options).fit(table, y)
    assert_allclose(average.predict(table), weights @ [fit[2] for fit in case.models.values()])
