"""The search among logistic and Poisson models, against statsmodels and against listing them."""

import itertools

import numpy as np
import pandas as pd
import pytest
from likelihoods import KINDS, all_models, columns_of, draw, least_deviance
from numpy.testing import assert_allclose
from scipy.special import expit

from pyfastsub import BackwardStepwise, BestSubset, ForwardStepwise

pytestmark = [
    pytest.mark.filterwarnings("ignore::pyfastsub.SeparationWarning"),
    pytest.mark.parametrize("family", ["binomial", "poisson"]),
]


def fit(kind, family, table, y, weights, offset, **options):
    model = kind(family=family, formula=". - o + offset(o)", **options)
    return model.fit(table.assign(o=offset), y, weights)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_every_model_has_the_infimum_of_its_deviance(family, kind, seed):
    data = draw(family, kind, seed, 5)
    models = all_models(family, *data)
    path = fit(BestSubset, family, *data, criterion="aic", n_best=100).path_
    assert set(path.terms) == set(models)
    sizes, deviances, separated = zip(*map(models.get, path.terms), strict=True)
    assert (tuple(path["size"]), tuple(path.separated)) == (sizes, separated)
    assert_allclose(path.deviance, deviances, rtol=1e-8, atol=1e-9)
    assert path.optimal.all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_the_bound_prunes_no_model_that_matters(family, kind, seed, instruction_set):
    data = draw(family, kind, seed, 11)
    options = {"criterion": "aic", "n_best": 1 + seed}
    listed = fit(BestSubset, family, *data, method="exhaustive", **options)
    bound = fit(BestSubset, family, *data, all_sizes=True, **options)
    assert bound.path_.optimal.all()
    assert_allclose(bound.path_[["size", "deviance"]], listed.path_[["size", "deviance"]], 1e-10)
    alone = fit(BestSubset, family, *data, criterion="aic", all_sizes=False)
    assert (alone.selected_, alone.optimal_) == (listed.selected_, True)


@pytest.mark.parametrize(
    ("kind", "seed"), [("factors", 46), ("factors", 53), ("factors", 67), ("collinear", 41)]
)
def test_rounding_error_is_not_fitted_as_a_column(family, kind, seed):
    """Beside a separated baseline, or an exact dependency among nearly equal columns."""
    data = draw(family, kind, seed, 10 + seed % 3)
    listed, bound = (
        fit(BestSubset, family, *data, n_best=2, method=method)
        for method in ("exhaustive", "bound")
    )
    assert_allclose(bound.path_.deviance, listed.path_.deviance, rtol=1e-10)
    for row in bound.path_[::3].itertuples():
        _, *expected = least_deviance(family, columns_of(data[0], row.terms), *data[1:])
        assert [row.deviance, row.separated] == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("seed", [404, 432, 606])
def test_a_separated_model_is_no_trap_for_the_next(family, seed):
    table, y, weights, offset = draw(family, "factors", seed, 10 + seed % 3)
    options = {"family": family, "formula": ". + offset(o) - o + x0:x3 + x1:x4", "all_sizes": True}
    listed, bound = (
        BestSubset(method=method, **options).fit(table.assign(o=offset), y, weights).path_
        for method in ("exhaustive", "bound")
    )
    assert_allclose(bound.deviance, listed.deviance, rtol=1e-10)


@pytest.mark.parametrize("kind", KINDS)
def test_rules_prune_the_same_models(family, kind):
    data = draw(family, kind, 4, 11)
    rules = {"requires": {"x3": ["x0"], "x6": "x7"}, "conflicts": [[1, 2, 5], [7, 8]], "include": 9}
    every = fit(BestSubset, family, *data, include=9, n_best=1000, method="exhaustive").path_

    def is_allowed(terms):
        has = {int(term[1:]) for term in terms}
        needs = all(b in has for a, b in [(3, 0), (6, 7)] if a in has)
        return needs and all(len(has.intersection(group)) < 2 for group in rules["conflicts"])

    best = every[every.terms.map(is_allowed)].groupby("size").deviance.min()
    path = fit(BestSubset, family, *data, **rules).path_
    assert path.terms.map(is_allowed).all()
    assert_allclose(path[["size", "deviance"]], best.reset_index(), rtol=1e-10)


@pytest.mark.parametrize("selector", [ForwardStepwise, BackwardStepwise])
@pytest.mark.parametrize("kind", ["plain", "leverage", "factors"])
def test_each_step_is_the_best_by_the_criterion(family, selector, kind):
    data = draw(family, kind, 1, 5)
    models = {frozenset(t): 2 * fit[0] + fit[1] for t, fit in all_models(family, *data).items()}
    path = list(map(frozenset, fit(selector, family, *data, criterion="aic").path_.terms))
    assert list(map(len, path)) == list(range(6))
    for now, then in itertools.pairwise(path if selector is ForwardStepwise else path[::-1]):
        rivals = [terms for terms in models if len(terms) == len(then) and len(terms ^ now) == 1]
        assert models[then] == pytest.approx(min(map(models.get, rivals)), rel=1e-9)


@pytest.mark.parametrize("size", [1e4, 1e8, 1e13])
@pytest.mark.parametrize("sign", [1, -1])
def test_one_huge_value_hides_nothing(family, size, sign):
    table, y, weights, offset = draw(family, "strong", 0, 5)
    slope = np.sign(np.corrcoef(table.x0, y)[0, 1])
    table.loc[0, "x0"] = -sign * slope * size  # y is 0 there, which the slope explains or defies
    found = BestSubset(family=family, size=1).fit(table[["x0"]], y).path_.deviance[1]
    rest = table[1:], ["x0"] * (sign > 0)
    _, expected, _ = least_deviance(family, columns_of(*rest), y[1:], weights[1:], offset[1:])
    assert found == pytest.approx(expected, rel=max(100 / size, 1e-16 * size))


@pytest.mark.parametrize("seed", range(25))
def test_trials_of_very_different_sizes(family, seed):
    """Newton's method overshoots, and leaves light rows with their means at the wrong edge."""
    rng = np.random.default_rng(seed)
    X = (rng.random((15, 9)) < 0.15) * 1.0
    weights, offset = np.round(10 ** rng.uniform(0, 8, 15)), rng.normal(0, 3, 15)
    y = rng.binomial(weights.astype(int), expit(X @ rng.normal(0, 4, 9) - 3)) / weights
    data = pd.DataFrame(X).add_prefix("x"), y, weights, offset
    listed, bound = (fit(BestSubset, family, *data, method=m) for m in ("exhaustive", "bound"))
    assert_allclose(bound.path_.deviance, listed.path_.deviance, rtol=1e-7, atol=1e-4)
    for coef, intercept in zip(bound.coef_path_, bound.intercept_path_, strict=True):
        predictor = X @ coef + intercept + offset
        means = expit(predictor) if family == "binomial" else np.exp(predictor)
        score = (weights * (y - means)) @ np.c_[X[:, coef != 0], np.ones(15)]
        assert np.abs(score).max() < 1e-10 * weights.sum()


def test_more_columns_than_rows(family):
    table, y, weights, offset = draw(family, "few rows", 0, 8)
    noise = np.random.default_rng(0).standard_normal((len(y), 22))
    table = table.join(pd.DataFrame(noise).add_prefix("z"))
    path = BestSubset(family=family, max_size=1).fit(table, y).path_
    each = [least_deviance(family, columns_of(table, [t]), y, weights, offset)[1] for t in table]
    assert path.deviance[1] == pytest.approx(min(each), rel=1e-9)
    assert BestSubset(family=family, max_size=3).fit(table, y).optimal_


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kind", ["plain", "leverage", "factors"])
def test_a_stopped_search_has_true_bounds(family, kind, monkeypatch):
    data = draw(family, kind, 0, 24)
    truth = fit(BestSubset, family, *data, criterion="aic", all_sizes=True)
    monkeypatch.setattr("pyfastsub._runtime.allowance._AUTOMATIC_WORK", 2e7)
    monkeypatch.setattr("pyfastsub._runtime.executors._LEAST_WORK_PER_TASK", 1e5)
    stopped, again = (
        fit(BestSubset, family, *data, criterion="aic", all_sizes=True, n_jobs=n) for n in (1, 3)
    )
    assert not stopped.path_.optimal.all()
    assert stopped.path_.equals(again.path_)
    best = truth.path_.set_index("size").deviance[stopped.path_["size"]].to_numpy()
    assert (stopped.path_.deviance_bound <= best * (1 + 1e-10)).all()
    assert stopped.path_.aic.min() - truth.path_.aic.min() <= stopped.gap_ + 1e-9
