"""Sums over all subsets equal brute force."""

import math

import numpy as np
import pytest
from cases import correlated, random_terms, with_products
from numpy.testing import assert_allclose, assert_array_equal
from oracles import qr_rss, refit, residual_ss, shapley
from scipy.special import softmax

from pyfastsub import BestSubset, ModelAverage, r2_shares, rss_spread


def assert_average(model, X, y, rss, weights=None, rtol=1e-8):
    n = len(y)
    penalty = {"bic": np.log(n), "aic": 2}[model.criterion]
    chance = softmax([-(n * np.log(value) + penalty * len(row)) / 2 for row, value in rss.items()])
    fits = [np.append(*refit(X, y, row, weights)) for row in rss]
    assert_allclose([*model.coef_, model.intercept_], chance @ fits, rtol=rtol, atol=1e-10)
    holds = [[term.columns[0] in row for term in model._fit.design.terms] for row in rss]
    assert_allclose(model.inclusion_, chance @ holds, rtol=rtol, atol=1e-12)
    assert_allclose(model.top_models_.weight, np.sort(chance)[::-1][:10], rtol=rtol)


@pytest.mark.parametrize("seed", range(12))
def test_average_under_random_options(seed, instruction_set):
    rng = np.random.default_rng(seed)
    p = [1, 2, 3, 5, 8, 11][seed % 6]
    X, y = correlated(rng, 25, p)
    options, rules = random_terms(rng, p)
    weights = rng.uniform(0.5, 2, 25)
    model = ModelAverage(["bic", "aic"][seed // 6], **options).fit(X, y, weights)
    assert_average(model, X, y, rules.filter(qr_rss(X, y, weights)), weights)


def test_average_under_hierarchy():
    rng = np.random.default_rng(0)
    table, formula, design, rules = with_products(rng, 30, 4)
    y = design[:, 5] + rng.standard_normal(30)
    model = ModelAverage("bic", formula=formula).fit(table, y)
    assert_average(model, design, y, rules.filter(qr_rss(design, y)))


@pytest.mark.parametrize("gap", [0, 1e-2, 1e-5])
def test_average_with_dependent_columns(gap):
    rng = np.random.default_rng(1)
    X, y = correlated(rng, 30, 9)
    X[:, 6], X[:, 2] = X[:, 0] - X[:, 4] + gap * rng.standard_normal(30), 1.0
    assert_average(ModelAverage("bic").fit(X, y), X, y, qr_rss(X, y), rtol=1e-6)


def test_average_gives_saturated_models_no_weight():
    X, y = correlated(np.random.default_rng(2), 7, 9)
    assert_average(ModelAverage("bic").fit(X, y), X, y, qr_rss(X, y, max_size=5), rtol=1e-6)


def test_perfect_fits_share_the_weight_by_their_penalties():
    X = np.random.default_rng(3).standard_normal((100, 12))
    model = ModelAverage().fit(X, X[:, 2] - 2 * X[:, 7])
    assert_allclose(model.inclusion_, np.where(np.isin(range(12), [2, 7]), 1, 0.1 / 1.1))
    assert_allclose(model.coef_, np.eye(12)[2] - 2 * np.eye(12)[7], atol=1e-12)


def test_a_million_rows_do_not_overflow():
    rng = np.random.default_rng(4)
    X = rng.standard_normal((1_000_000, 3))
    y = X @ [1, 0.004, 0] + rng.standard_normal(len(X))
    assert_average(ModelAverage("bic").fit(X, y), X, y, qr_rss(X, y), rtol=1e-6)


@pytest.mark.parametrize("wide_terms", [False, True])
def test_gray_steps_and_splits_equal_sums_over_conditions(wide_terms):
    """Too many terms for brute force, so settle some each way and recombine."""
    p, n_settled = (36, 6) if wide_terms else (25, 5)
    X, y = correlated(np.random.default_rng(5), 60, p)
    terms = {f"g{i}": [2 * i, 2 * i + 1] for i in range(18)} if wide_terms else None
    whole = ModelAverage("aic", terms=terms).fit(X, y)
    log_weights, coefs, inclusions = [], [], []
    for pattern in np.ndindex((2,) * n_settled):
        settled = {
            "include": np.flatnonzero(pattern),
            "exclude": np.flatnonzero(1 - np.r_[pattern]),
        }
        part = ModelAverage("aic", terms=terms, **settled).fit(X, y)
        best = part.top_models_.iloc[0]
        log_weights.append(-best.aic / 2 - np.log(best.weight))
        coefs.append(part.coef_)
        inclusions.append(part.inclusion_)
    assert_allclose(whole.coef_, softmax(log_weights) @ coefs, rtol=1e-8, atol=1e-12)
    assert_allclose(whole.inclusion_, softmax(log_weights) @ inclusions, rtol=1e-8)


@pytest.mark.parametrize("seed", range(8))
def test_shares_equal_the_definition(seed, instruction_set):
    rng = np.random.default_rng([seed, 1])
    p = [1, 4, 7, 8][seed % 4]
    X, y = correlated(rng, 6 if seed == 7 else 30, p)
    if seed in (2, 3):
        X[:, 3], X[:, 5] = X[:, 0] + X[:, 1], 2.0
    options, rules = random_terms(rng, p) if seed >= 5 else ({}, None)
    shares = r2_shares(X, y, **options)
    groups = {name: [int(x[1:]) for x in xs] for name, xs in (options.get("terms") or {}).items()}

    def r2(names):
        columns = [j for name in names for j in groups.get(name) or [int(name[1:])]]
        return 1 - residual_ss(X, y, columns) / residual_ss(X, y, [])

    first, never = options.get("include", []), options.get("exclude", [])
    players = [name for name in shares.index if name not in first + never]
    assert_allclose(shares[players], shapley(r2, players, first), atol=1e-11)
    assert_allclose(shares[first], shapley(r2, first), atol=1e-11)
    assert not shares[never].any()
    assert rules is None or shares.sum() == pytest.approx(r2(first + players))


def test_shares_of_independent_blocks_do_not_mix():
    rng = np.random.default_rng(6)
    basis = np.linalg.qr(rng.standard_normal((40, 26)))[0]
    blocks = [basis[:, i : i + 13] @ rng.standard_normal((13, 13)) for i in (0, 13)]
    y = rng.standard_normal(40)
    apart = [r2_shares(block, y, fit_intercept=False) for block in blocks]
    assert_allclose(r2_shares(np.hstack(blocks), y, fit_intercept=False), np.concatenate(apart))


@pytest.mark.parametrize("seed", range(6))
def test_spread_counts_every_subset(seed, instruction_set):
    rng = np.random.default_rng([seed, 2])
    X, y = correlated(rng, 30, 12)
    X[:, 5] = X[:, 8] if seed == 0 else X[:, 5]
    options, rules = random_terms(rng, 12)
    rss, spread = rules.filter(qr_rss(X, y)), rss_spread(X, y, n_bins=17, **options)
    assert list(spread.table.index) == sorted({len(row) for row in rss})
    for size, row in spread.table.iterrows():
        values = [value for columns, value in rss.items() if len(columns) == size]
        assert_allclose(row, [len(values), min(values), max(values)], rtol=1e-9)
        inside = np.clip(values, spread.edges[0], spread.edges[-1])
        assert_array_equal(spread.counts.loc[size], np.histogram(inside, spread.edges)[0])


def test_spread_visits_each_of_many_subsets_once():
    X, y = correlated(np.random.default_rng(7), 50, 26)
    table = rss_spread(X, y).table
    assert list(table.n_models) == [math.comb(26, size) for size in range(27)]
    assert_allclose(table.lowest, BestSubset().fit(X, y).path_.rss, rtol=1e-9)


@pytest.mark.parametrize("summarise", [r2_shares, rss_spread])
@pytest.mark.parametrize("shape", [(200, 41), (20, 30)])
def test_too_many_terms_are_refused(summarise, shape):
    with pytest.raises(ValueError, match=f"2\\^{shape[1]} subsets.*exclude="):
        summarise(*correlated(np.random.default_rng(0), *shape))


def test_a_partial_sum_is_never_returned():
    with pytest.raises(TimeoutError, match="time_limit"):
        r2_shares(*correlated(np.random.default_rng(0), 100, 38), time_limit=0.05)
