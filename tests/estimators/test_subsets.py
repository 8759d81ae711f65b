"""Best subset and stepwise selection as a user meets them: R's numbers, options and errors."""

import datasets
import numpy as np
import pandas as pd
import pytest
from cases import METHODS, assert_path_is_best, correlated
from numpy.testing import assert_allclose
from oracles import qr_rss, refit, residual_ss
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from sklearn.model_selection import PredefinedSplit

from pyfastsub import OLS, BackwardStepwise, BestSubset, ForwardStepwise

REFERENCE = datasets.reference_cases("subsets")
BY_METHOD = {"exhaustive": BestSubset, "forward": ForwardStepwise, "backward": BackwardStepwise}
every_selector = pytest.mark.parametrize("selector", BY_METHOD.values())


def small():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((50, 6)), columns=[f"x{j}" for j in range(1, 7)])
    return X, 5 * X.x5 + X.x1 + rng.standard_normal(50), rng


def used(model, row):
    return [model.coef_names_[j] for j in np.flatnonzero(model.coef_path_[row])]


@pytest.mark.parametrize("name", [name for name in REFERENCE if not name.endswith("_terms")])
def test_leaps_numbers(name):
    case, settings = REFERENCE[name], REFERENCE[name]["settings"]
    X, y = datasets.LOADERS[case["data"]]()
    X = pd.DataFrame(OLS().fit(X, y)._fit.design.matrix(X), columns=case["columns"])
    weights = settings["weights"] and 0.5 + np.arange(len(y)) % 5 / 2
    model = BY_METHOD[settings["method"]](include=settings["force_in"])
    variants = [{"method": m, "n_best": settings["nbest"]} for m in METHODS]
    for options in variants if isinstance(model, BestSubset) else [{}]:
        path = model.set_params(**options).fit(X, y, weights).path_[1:]
        expected = pd.DataFrame(case["models"])
        assert [list(terms) for terms in path.terms] == list(expected.variables)
        ours = path[["size", "rank", "rss", "r2", "adj_r2", "cp"]]
        assert_allclose(ours, expected[["size", "rank", "rss", "rsq", "adjr2", "cp"]], rtol=1e-9)
        assert np.ptp(path.bic.to_numpy() - expected.bic) < 1e-8


@pytest.mark.parametrize("method", METHODS)
def test_credit_by_whole_terms(method):
    model = BestSubset(method=method).fit(*datasets.credit())
    expected = pd.DataFrame(REFERENCE["credit_exhaustive_terms"]["models_by_n_columns"])
    assert_allclose(model.path_[1:][["rss", "aic", "bic"]], expected[["rss", "aic_lm", "bic_lm"]])
    assert model.at(size=4).selected_ == ["Income", "Limit", "Cards", "Student"]


def test_textbook_choices():
    model = BestSubset().fit(*datasets.hitters())
    assert model.selected_ == ["AtBat", "Hits", "Walks", "CRBI", "Division", "PutOuts"]
    assert (model.criterion_, model.optimal_) == ("bic", True)
    forward = ForwardStepwise(size=4).fit(*datasets.credit())
    assert forward.selected_ == ["Income", "Limit", "Rating", "Student"]
    assert not forward.optimal_


@pytest.mark.parametrize("method", BY_METHOD)
def test_cross_validation_numbers(method):
    case = datasets.reference_cases("cv")[f"hitters_{method}"]
    X, y = datasets.hitters()
    model = BY_METHOD[method]("cv", cv=PredefinedSplit(np.arange(len(y)) % 10)).fit(X, y)
    assert_allclose(model.path_.cv_mse, case["pooled_mse"], rtol=1e-9)
    assert_allclose(model.path_.cv_se, case["se"], rtol=1e-9)
    assert model.chosen_row_ == case["best"]
    assert model.set_params(rule="1se").fit(X, y).chosen_row_ == case["best_1se"]


@every_selector
def test_ols_is_the_classical_fit_of_the_chosen_terms(selector):
    X, y = datasets.credit()
    model = selector().fit(X, y).at(size=9)
    direct = OLS().fit(X[model.selected_], y)
    assert_allclose(model.ols().stderr_, direct.stderr_)
    assert_allclose(model.ols().predict(X), model.predict(X))
    assert "p" not in model.summary().columns


@pytest.mark.parametrize("method", METHODS)
class TestReportedElsewhere:
    def test_a_sum_of_two_columns(self, method):
        X, y, _ = small()
        X["x3"] = X.x1 + X.x2
        model = BestSubset(method=method, n_best=3).fit(X, y)
        assert model.dependencies_ == {"x3": ["x1", "x2"]}
        assert "x3 is a linear combination of x1, x2" in str(model.summary())
        for row, terms in enumerate(model.path_.terms):
            columns = X.columns.get_indexer(terms)
            assert_allclose(model.coef_path_[row], refit(X, y, columns)[0], atol=1e-10)
            assert model.path_.rss[row] == pytest.approx(residual_ss(X.to_numpy(), y, columns))

    def test_near_copy_and_constant(self, method):
        X, y, rng = small()
        X["x2"], X["x3"] = X.x1 + 1e-8 * rng.standard_normal(50), 7.0
        model = BestSubset(method=method).fit(X, y)
        assert_path_is_best(model, qr_rss(X, y), rtol=1e-6)
        assert not model.coef_path_[:, 2].any()
        assert model.dependencies_ == {"x3": []}

    def test_include(self, method):
        X, y, _ = small()
        model = BestSubset(method=method, include=["x4", "x6"], n_best=2).fit(X, y)
        assert all({"x4", "x6"} <= set(terms) for terms in model.path_.terms)
        assert model.path_["size"][0] == 2

    def test_a_factor_enters_whole(self, method):
        X, y, rng = small()
        X["f"] = rng.choice(list("abcd"), 50)
        model = BestSubset(method=method).fit(X, y + 9 * (X.f == "c"))
        for row, (size, terms) in enumerate(
            zip(model.path_["size"], model.path_.terms, strict=True)
        ):
            assert sum(name.startswith("f[") for name in used(model, row)) == 3 * ("f" in terms)
            assert size == len(terms) + 2 * ("f" in terms)
        assert "f" in model.selected_

    @pytest.mark.parametrize("max_size", range(7))
    def test_a_pair_that_matters_only_together(self, method, max_size):
        X, _, rng = small()
        X["x2"] = X.x1 + 0.05 * rng.standard_normal(50)
        y = 20 * (X.x1 - X.x2) + 0.1 * rng.standard_normal(50)
        X["x3"], X["x4"] = y + rng.standard_normal(50), y + rng.standard_normal(50)
        model = BestSubset(method=method, max_size=max_size).fit(X, y)
        assert_path_is_best(model, qr_rss(X, y, max_size=max_size))


@pytest.mark.parametrize(("n", "p", "max_size"), [(50, 100, 4), (40, 35, None)])
def test_the_default_does_not_chase_noise_when_rows_are_few(n, p, max_size):
    sizes = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        model = BestSubset(max_size=max_size).fit(rng.standard_normal((n, p)), rng.normal(size=n))
        assert model.criterion_ == "ebicc"
        sizes.append(len(model.selected_))
    assert sum(size <= 3 for size in sizes) >= 9


def test_an_empty_cell_does_not_bar_an_interaction():
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"a": rng.choice(list("pqr"), 200), "b": rng.choice(list("uvw"), 200)})
    X = X[(X.a != "p") | (X.b != "w")]
    y = 5.0 * ((X.a == "q") & (X.b == "v")) + rng.standard_normal(len(X))
    model = BestSubset(formula="a * b").fit(X, y)
    assert (model.selected_, model.path_["size"].max()) == (["a", "b", "a:b"], 7)
    assert model.path_.rss.min() == pytest.approx(OLS(formula="a * b").fit(X, y).rss_)


def test_include_and_exclude_follow_the_hierarchy():
    X, y, _ = small()
    formula = "x1 * x2 + x3 * x5"
    path = BestSubset(formula=formula, include="x1:x2", exclude="x3").fit(X, y).path_
    assert list(path.terms) == [("x1", "x2", "x1:x2"), ("x1", "x2", "x5", "x1:x2")]
    with pytest.raises(ValueError, match="'x1:x2' is in include and by hierarchy needs 'x1'"):
        BestSubset(formula=formula, include="x1:x2", exclude="x1").fit(X, y)


@every_selector
def test_everything_excluded_leaves_the_mean(selector):
    X, y, _ = small()
    model = selector(exclude=list(X)).fit(X, y)
    assert_allclose(model.predict(X), y.mean())


@every_selector
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criterion": "BIC"}, "criterion must be"),
        ({"size": 7}, "size=7 is too large"),
        ({"size": 3, "max_size": 2}, "above max_size"),
        ({"max_size": 1, "include": ["x1", "x2"]}, "max_size=1 is below the 2 columns"),
        ({"include": ["x1"], "exclude": [0]}, "'x1' is in include and also in exclude"),
        ({"include": ["x11"]}, "include"),
        ({"size": 1, "terms": {"a": ["x1", "x2", "x3"], "b": ["x4", "x5", "x6"]}}, "size=1"),
        ({"size": 2.0}, "size must be"),
    ],
)
def test_bad_options_are_named(selector, options, message):
    with pytest.raises(ValueError, match=message):
        selector(**options).fit(*small()[:2])


@pytest.mark.parametrize(
    "options",
    [
        {"method": "bounds"},
        {"n_best": 0},
        {"tolerance": -1},
        {"time_limit": "1"},
        {"all_sizes": "yes"},
        {"executor": 2},
        {"all_sizes": False, "criterion": "cv"},
    ],
)
def test_bad_search_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        BestSubset(**options).fit(*small()[:2])


@every_selector
def test_included_columns_may_be_aliased(selector):
    X, y, _ = small()
    model = selector(include=["x1", "x2", "x3"]).fit(X.assign(x3=X.x1 - X.x2), y)
    assert (model.path_.terms[0], model.path_["size"][0]) == (("x1", "x2", "x3"), 2)
    assert not model.coef_path_[:, 2].any()


def test_at_names_what_the_path_has():
    model = BestSubset(n_best=2, max_size=3).fit(*small()[:2])
    assert model.at(size=1, rank=2).selected_ == list(model.path_.terms[2])
    with pytest.raises(ValueError, match="the nearest has 3"):
        model.at(size=5)
    with pytest.raises(ValueError, match="n_best"):
        model.at(size=1, rank=3)


@pytest.mark.parametrize(
    ("shape", "options", "cure"),
    [
        ((500, 70), {"method": "exhaustive"}, "method='bound'"),
        ((60, 401), {"all_sizes": True}, "max_size=4"),
        ((60, 401), {}, "max_size=4"),
    ],
)
def test_a_hopeless_search_without_a_limit_is_refused(shape, options, cure):
    with pytest.raises(ValueError, match=f"cannot finish.*{cure}"):
        BestSubset(time_limit=None, **options).fit(*correlated(np.random.default_rng(0), *shape))


def test_a_missing_size_is_put_down_to_its_cause():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({f"f{k}": rng.choice(list("abcdef"[:k]), 90) for k in (3, 4, 5)})
    model = BestSubset(all_sizes=False).fit(X, rng.standard_normal(90))
    skipped = min({2, 3, 4} - set(model.path_["size"]))
    with pytest.raises(ValueError, match="all_sizes=True"):
        model.at(size=skipped)


def test_too_many_dependencies_are_refused():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.eye(6)[rng.integers(0, 6, 900)] for _ in range(18)])
    pairs = {f"pair{j}": [j, j + 1] for j in range(0, 108, 6)}  # Plain terms would not be refused.
    with pytest.raises(ValueError, match=r"18 linear dependencies.*factors in place of"):
        BestSubset(time_limit=None, terms=pairs).fit(X, rng.standard_normal(900))


@pytest.mark.parametrize("criterion", ["aic", "aicc", "ebic", "cp", "adj_r2", "auto"])
@pytest.mark.parametrize("selector", [BestSubset, ForwardStepwise])
def test_at_another_criterion_is_a_fit_by_it(selector, criterion):
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    moved, fresh = selector(size=2).fit(X, y).at(criterion=criterion), selector(criterion).fit(X, y)
    for name in ("selected_", "criterion_", "optimal_"):
        assert getattr(moved, name) == getattr(fresh, name)
    assert_allclose(clone(moved).fit(X, y).predict(X), fresh.predict(X))


@pytest.mark.parametrize("seed", range(12))
def test_at_a_criterion_claims_only_what_the_path_proves(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((60, 14)) + rng.standard_normal((60, 1))
    y = X @ (rng.standard_normal(14) * 0.3) + rng.standard_normal(60)
    for first, second in [("bic", "aic"), ("aic", "bic")]:
        partial = BestSubset(first, all_sizes=False).fit(X, y)
        moved, truth = partial.at(criterion=second), BestSubset(second).fit(X, y)
        excess = moved.path_[second][moved.chosen_row_] - truth.path_[second][truth.chosen_row_]
        assert excess <= moved.gap_ + 1e-9
        assert moved.selected_ == truth.selected_ or not moved.optimal_
        assert moved.optimal_ == (moved.gap_ == 0)
        assert moved.at(criterion=first).optimal_


def test_at_another_rule_is_a_fit_by_it():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    model = BestSubset("bic", cv=5).fit(X, y)
    for rule in ("min", "1se"):
        moved, fresh = model.at(rule=rule), BestSubset(cv=5, rule=rule).fit(X, y)
        assert (moved.selected_, moved.criterion_, moved.optimal_) == (fresh.selected_, "cv", True)
    with pytest.raises(ValueError, match="not cross-validated"):
        BestSubset().fit(X, y).at(rule="1se")
    with pytest.raises(ValueError, match="at takes one of"):
        model.at(3, criterion="aic")
