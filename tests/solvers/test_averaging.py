"""The exact average, with its standard errors, equals a brute force and MuMIn."""

import json
import math
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cases import correlated
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import norm
from spans import Case

from pyfastsub import OLS, ModelAverage

MUMIN = json.loads((Path(__file__).parents[1] / "reference/averaging.json").read_text("utf-8"))


def fit_as_lm(X, y, weights, intercept, directions):
    """For sums of columns: size, RSS, and coefficients and variances with the intercept last."""
    root, p = np.sqrt(weights), X.shape[1]
    data = np.column_stack([X, np.ones(len(y))]) * root[:, None]
    kept = np.zeros((p + 1, 0))
    for columns in [[p]] * intercept + directions:
        more = np.column_stack([kept, np.isin(range(p + 1), columns)])
        if np.linalg.matrix_rank(data @ more, rtol=1e-11) > kept.shape[1]:
            kept = more
    inverse = kept @ np.linalg.pinv(data @ kept)
    coef = inverse @ (y * root)
    rss, freedom = np.sum((y * root - data @ coef) ** 2), len(y) - kept.shape[1]
    variance = (inverse**2).sum(axis=1) * rss / max(freedom, 1)
    return kept.shape[1] - intercept, rss, coef, variance, kept.any(axis=1)


def assert_equals_brute_force(model, table, y, weights, sets, rtol=1e-7):
    """`sets` are the models before `max_size`, as lists of terms' positions."""
    design, n, intercept = model._fit.design, len(y), int(model.fit_intercept)
    X, weights = design.matrix(table), np.ones(n) if weights is None else weights
    names, prior = list(model.inclusion_.index), model.prior_inclusion or 0.5
    chances = np.array([prior.get(t, 0.5) if isinstance(prior, dict) else prior for t in names])
    rows = []
    for terms in map(sorted, sets):
        own = sorted([column] for term in terms for column in design.terms[term].columns)
        sums = [list(columns) for _, columns in design.borrowed_by(terms)]
        size, rss, *estimates = fit_as_lm(X, y, weights, intercept, own + sums)
        if size < n - intercept and size <= (
            math.inf if model.max_size is None else model.max_size
        ):
            loglik = (np.log(weights).sum() - n * (np.log(2 * np.pi * rss / n) + 1)) / 2
            value = -2 * loglik + {"aic": 2, "bic": np.log(n)}[model.criterion] * (
                size + intercept + 1
            )
            rows.append((np.isin(range(len(names)), terms), size, loglik, value, *estimates))
    holds, sizes, logliks, values, coefs, variances, given = map(np.array, zip(*rows, strict=True))
    log_weights = -values / 2 + holds @ np.log(chances / (1 - chances))

    def moments(column, among):
        if not among.any():
            return np.nan, np.nan
        share, coef = softmax(log_weights[among]), coefs[among, column]
        return share @ coef, np.sqrt(
            share @ (variances[among, column] + (coef - share @ coef) ** 2)
        )

    def check(found, columns, among):
        mean, stderr = np.transpose([moments(j, among[:, j]) for j in columns])
        assert_allclose(found[1], stderr, rtol=rtol, atol=1e-100)
        assert_allclose(found[0] - mean, 0 * mean, atol=rtol * np.nanmax(np.abs([*mean, 0])))

    full = (
        np.append(model.coef_, model.intercept_),
        np.append(model.stderr_, model.intercept_stderr_),
    )
    check(full, range(X.shape[1] + 1), given | True)
    check((model.conditional_coef_, model.conditional_stderr_), range(X.shape[1]), given)
    assert_allclose(model.inclusion_, softmax(log_weights) @ holds, rtol=rtol, atol=1e-200)
    assert not model.inclusion_error_.any()

    top, best = model.top_models_, np.argsort(-log_weights)[: model.n_top]
    assert_allclose(top.weight, softmax(log_weights)[best], rtol=rtol, atol=1e-200)
    assert_allclose(top.cumulative_weight, top.weight.cumsum())
    listed = [
        np.flatnonzero((holds == np.isin(names, terms)).all(axis=1))[0] for terms in top.terms
    ]
    assert len(set(listed)) == len(top)
    assert_allclose(log_weights[listed], log_weights[best], rtol=rtol)
    assert_array_equal(top.df, sizes[listed] + intercept + 1)
    assert_allclose(top[["loglik", model.criterion]].T, [logliks[listed], values[listed]], rtol)
    assert_allclose(top.delta, values[listed] - values[listed[0]], atol=1e-5)


def subsets(p, largest=None):
    sizes = range((p if largest is None else largest) + 1)
    return [chosen for size in sizes for chosen in combinations(range(p), size)]


@pytest.mark.parametrize("criterion", ["aicc", "aic", "bic"])
def test_cement_equals_mumin(criterion):
    table, expected = pd.DataFrame(MUMIN["data"]), MUMIN[criterion]
    model = ModelAverage(criterion, n_top=16).fit(table.drop(columns="y"), table.y)
    top = model.top_models_.rename(columns={criterion: "criterion"})
    for column in ("df", "loglik", "criterion", "delta", "weight"):
        assert_allclose(top[column], expected[column], rtol=1e-9)
    assert_allclose(model.inclusion_, expected["inclusion"], rtol=1e-9)
    for kind, prefix in [("full", ""), ("conditional", "conditional_")]:
        assert_allclose(model.summary().table[[prefix + "coef", prefix + "stderr"]], expected[kind])
        coef, stderr = np.transpose(expected[kind])
        limits = model.conf_int(0.9, conditional=bool(prefix))
        assert_allclose(limits.T, norm.interval(0.9, coef, stderr))
        assert list(limits.index) == ["(Intercept)", "X1", "X2", "X3", "X4"]
    assert_allclose([model.intercept_stderr_, *model.stderr_], np.transpose(expected["full"])[1])


@pytest.mark.parametrize("seed", range(40))
def test_overlapping_terms_priors_and_sizes(seed):
    case, rng = Case.draw([seed, 20], n_terms=6 + seed % 2), np.random.default_rng(seed)
    priors = [None, 0.2, dict(zip(case.terms[:4], rng.uniform(0.01, 0.99, 4), strict=True))]
    max_size = [None, case.fit(case.forced)[0] + int(rng.integers(0, 7))][seed % 4 // 2]
    model = ModelAverage("aic", prior_inclusion=priors[seed % 3], max_size=max_size, **case.options)
    names = list(model.fit(*case.data).inclusion_.index)
    sets = [list(map(names.index, chosen)) for chosen in case.models]
    assert_equals_brute_force(model, *case.data, sets)


@pytest.mark.parametrize("order", [["town", "altitude", "u"], ["altitude", "town", "u"]])
def test_an_included_column_is_aliased_as_in_lm(order):
    case = Case.draw(0, n=90)
    model = ModelAverage("aic", include="altitude").fit(case.table[order], case.y)
    sets = [chosen for chosen in subsets(3) if order.index("altitude") in chosen]
    assert_equals_brute_force(model, case.table[order], case.y, None, sets)


@pytest.mark.parametrize("seed", range(10))
def test_rules_and_groups(seed, instruction_set):
    rng = np.random.default_rng([seed, 21])
    X, y = correlated(rng, [40, 12][seed % 2], 15)
    names = ["pair", *(f"x{j}" for j in range(2, 12)), "trio"]
    first, second, third, *others = rng.permutation(12).tolist()
    groups = [others[:4], others[3:6], [first, *others[6:]]]
    model = ModelAverage(
        "bic",
        terms={"pair": ["x0", "x1"], "trio": ["x12", "x13", "x14"]},
        conflicts=[[names[term] for term in group] for group in groups],
        requires={names[second]: [names[first]], names[third]: [names[second]]},
        max_size=[None, 4, 2][seed % 3],
        prior_inclusion={names[first]: 0.9, "trio": 0.3},
        fit_intercept=seed < 7,
    ).fit(X + 3, y)
    sets = [
        chosen
        for chosen in map(set, subsets(12, 6))
        if all(len(chosen.intersection(group)) < 2 for group in groups)
        and (first in chosen) >= (second in chosen) >= (third in chosen)
    ]
    assert_equals_brute_force(model, X + 3, y, None, sets)


@pytest.mark.parametrize("kind", ["plain", "duplicate", "near", "strong"])
def test_a_wide_table_with_max_size(kind, instruction_set):
    rng = np.random.default_rng(22)
    X, y = correlated(rng, 12, 27)
    sets = subsets(27, 2)
    if kind in ("duplicate", "near"):
        X[:, 20] = X[:, 3] + (kind == "near") * 1e-5 * rng.standard_normal(12)
        sets = [chosen for chosen in sets if chosen != (3, 20) or kind == "near"]
    y = y + (kind == "strong") * 1e6 * X[:, 11]
    model = ModelAverage("bic", max_size=2).fit(X, y)
    assert_equals_brute_force(model, X, y, None, sets, rtol=1e-6)


def test_growth_in_parts_equals_the_walk():
    """The sum up to a size follows from walks that count each size by a prior."""
    X, y = correlated(np.random.default_rng(23), 60, 26)
    grown = ModelAverage("aic", max_size=7, prior_inclusion=1e-4).fit(X, y / 1e9 + X[::-1, 0])
    walked = ModelAverage("aic", prior_inclusion=1e-4).fit(X, y / 1e9 + X[::-1, 0])
    for name in ("inclusion_", "coef_", "stderr_", "conditional_coef_", "conditional_stderr_"):
        assert_allclose(getattr(grown, name), getattr(walked, name), rtol=1e-7)


@pytest.mark.parametrize(("p", "size"), [(300, 3), (60, 5), (2000, 2)])
def test_every_small_model_counts_once(p, size):
    """If all fit alike, the weights follow from the counts."""
    X = np.eye(p + 30, p + 1)
    model = ModelAverage("aic", max_size=size, fit_intercept=False).fit(X[:, :p], X[:, p])
    weights = np.array([math.comb(p, k) * math.exp(-k) for k in range(size + 1)])
    assert_allclose(model.top_models_.weight[0], 1 / weights.sum())
    assert_allclose(model.inclusion_, weights @ range(size + 1) / weights.sum() / p)


@pytest.mark.parametrize("max_size", [None, 3])
@pytest.mark.parametrize("chance", [1e-30, 1e-150])
def test_terms_of_no_weight_have_conditional_figures(chance, max_size):
    X, y = correlated(np.random.default_rng(24), 50, 9)
    prior = {"x1": chance, "x4": chance, "x8": chance}
    model = ModelAverage("bic", prior_inclusion=prior, max_size=max_size).fit(X, y)
    assert_equals_brute_force(model, X, y, None, subsets(9))


@pytest.mark.parametrize("max_size", [None, 3])
@pytest.mark.parametrize(("n", "t"), [(30, 1e6), (3000, 1e6), (3000, 3e4), (3000, 1e8)])
def test_a_huge_t_keeps_its_standard_error(n, t, max_size):
    rng = np.random.default_rng(25)
    X = rng.standard_normal((n, 14 if max_size else 6))
    y = X[:, [1, 4]].sum(axis=1) * t / np.sqrt(n) + rng.standard_normal(n)
    model = ModelAverage("bic", max_size=max_size).fit(X, y)
    assert_equals_brute_force(model, X, y, None, subsets(X.shape[1], max_size), rtol=1e-6)


def test_sure_priors_include_and_exclude():
    X, y = correlated(np.random.default_rng(26), 50, 6)
    by_prior = ModelAverage("ebic", prior_inclusion={"x0": 1, 2: 0}).fit(X, y)
    by_rule = ModelAverage("ebic", include="x0", exclude="x2").fit(X, y)
    pd.testing.assert_frame_equal(by_prior.summary().table, by_rule.summary().table)
    assert np.isnan(by_prior.conditional_coef_[2])
    assert_allclose(ModelAverage(prior_inclusion=1).fit(X, y).stderr_, OLS().fit(X, y).stderr_)
    assert ModelAverage(prior_inclusion=0, include=3).fit(X, y).top_models_.terms.tolist() == [
        ("x3",)
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior_inclusion": 1.5}, "probability from 0 to 1"),
        ({"prior_inclusion": [0.5] * 4}, "dict of those"),
        ({"prior_inclusion": {"x0": np.nan}}, "probability from 0 to 1"),
        ({"prior_inclusion": {"z": 0.5}}, "prior_inclusion.*'z'"),
        ({"prior_inclusion": {"x0": 0}, "include": "x0"}, "prior_inclusion.*'x0' is in include"),
        ({"max_size": 1, "include": [0, 1]}, "below the 2 columns"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ModelAverage(**options).fit(*correlated(np.random.default_rng(0), 30, 4))


def test_skipped_parts_change_nothing_and_threads_no_bit():
    rng = np.random.default_rng(27)
    X = rng.standard_normal((2000, 38))
    y = X[:, 10:26].sum(axis=1) + rng.standard_normal(2000)
    one, two = (ModelAverage(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    pd.testing.assert_frame_equal(one.summary().table, two.summary().table, check_exact=True)
    assert not one.inclusion_error_.any()
    forced = ModelAverage(include=range(10, 26)).fit(X, y)
    assert_allclose(one.summary().table, forced.summary().table, rtol=1e-8)
