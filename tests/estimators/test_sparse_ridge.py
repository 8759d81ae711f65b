"""BestSubset with a ridge penalty, against a solve of every subset."""

import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import combinations
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold

from pyfastsub import OLS, BestSubset, Ridge, compare, stability
from pyfastsub._runtime import allowance
from pyfastsub._solvers import ridge_subsets


@pytest.fixture
def wide_search(monkeypatch):
    for limit in ("", "_FOR_ONE_SIZE", "_IF_TALL"):
        monkeypatch.setattr(ridge_subsets, f"_MOST_STACKED{limit}", 0)


@pytest.fixture(params=["stacked", "wide"])
def either_search(request):
    if request.param == "wide":
        request.getfixturevalue("wide_search")


def draw(seed, n, p, correlation=0.6, n_effects=3):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    y = X[:, np.linspace(0, p - 1, n_effects).astype(int)].sum(axis=1) + rng.standard_normal(n)
    return X * rng.uniform(0.1, 10, p) + rng.normal(size=p), y


def standardised(X, y, weights=None, intercept=True):
    weights = np.ones(len(y)) if weights is None else weights
    Z = np.column_stack([X, y])
    if intercept:
        Z = (Z - np.average(Z, axis=0, weights=weights)) * (np.ptp(Z, axis=0) > 0)
    sd = np.sqrt(np.average(Z**2, axis=0, weights=weights))[:-1]
    Z = Z * np.sqrt(weights)[:, None]
    return Z[:, :-1] / np.where(sd > 0, sd, 1), Z[:, -1]


def objective(Z, y, alpha, penalised, free=()):
    rows = np.sqrt(alpha) * np.eye(len(penalised), len(penalised) + len(free))
    A, b = np.vstack([Z[:, [*penalised, *free]], rows]), np.append(y, np.zeros(len(rows)))
    return np.sum((b - A @ np.linalg.lstsq(A, b, rcond=1e-13)[0]) ** 2)


def counting(Z, free):
    """The columns that vary beside the unpenalised ones."""
    return np.linalg.norm(Z - Z[:, free] @ np.linalg.lstsq(Z[:, free], Z)[0], axis=0) > 1e-9


def brute_force(Z, y, alpha, terms, included=(), admits=lambda chosen: True):
    """By size, the sorted objectives of all the models."""
    free, by_size = [j for name in included for j in terms[name]], {}
    rank = np.linalg.matrix_rank(Z[:, free]) if free else 0
    counts = counting(Z, free)
    optional = [name for name in terms if name not in included and counts[terms[name]].any()]
    for count in range(1 + len(optional)):
        for chosen in filter(admits, map(set, combinations(optional, count))):
            columns = [j for name in chosen for j in terms[name] if counts[j]]
            value = objective(Z, y, alpha, columns, free)
            by_size.setdefault(rank + len(columns), []).append(value)
    return {size: sorted(values) for size, values in sorted(by_size.items())}


def assert_equals_brute_force(model, by_size, n_best=1):
    expected = [(size, value) for size, values in by_size.items() for value in values[:n_best]]
    assert model.path_["size"].tolist() == [size for size, _ in expected]
    floor = 1e-22 * expected[0][1]
    np.testing.assert_allclose(model.path_["objective"], [v for _, v in expected], 1e-8, floor)
    assert model.path_["optimal"].all()


def singles(p):
    return {f"x{j}": [j] for j in range(p)}


@pytest.mark.usefixtures("either_search")
class TestEitherSearch:
    @pytest.mark.parametrize("alpha", [1e-9, 0.01, 1, 30, 1e6])
    @pytest.mark.parametrize(("n", "n_best"), [(6, 1), (8, 3), (40, 1)])
    def test_every_size(self, alpha, n, n_best):
        X, y = draw(n, n, 9)
        model = BestSubset(alpha=alpha, n_best=n_best, max_size=9).fit(X, y)
        by_size = brute_force(*standardised(X, y), alpha, singles(9))
        assert_equals_brute_force(model, by_size, n_best)
        assert model.optimal_
        assert model.gap_ == 0

    @pytest.mark.parametrize("seed", [*range(24), 205, 313])
    def test_terms_rules_weights_copies_and_constants(self, seed):
        rng = np.random.default_rng(seed)
        X, y = draw(seed, int(rng.choice([7, 12, 30])), 12, rng.choice([0, 0.7, 0.98]))
        for target, source, factor in zip(*rng.choice(12, (2, 3)), [1, -2, 0], strict=True):
            X[:, target] = factor * X[:, source]
        table = pd.DataFrame(X, columns=list(singles(12)))
        terms = {"a": [0, 1, 2], "b": [3, 4]} | {f"x{j}": [j] for j in range(5, 12)}
        varying = [name for name, columns in terms.items() if X[:, columns].any()]
        names = rng.permutation(varying).tolist()
        included, weights = names[: seed % 2], rng.uniform(0.2, 3, len(y))
        (child, parent), rivals = names[1:3], names[3:6]
        alpha, n_best, intercept = (
            10 ** rng.uniform(-2, 2),
            int(rng.choice([1, 1, 4])),
            seed % 5 > 0,
        )
        Z, response = standardised(X, y, weights, intercept)
        fixed = [j for name in included for j in terms[name]]
        is_parent_empty = not counting(Z, fixed)[terms[parent]].any()

        def admits(chosen):
            has_parent = parent in chosen or is_parent_empty
            return (child not in chosen or has_parent) and len(chosen & {*rivals}) < 2

        model = BestSubset(
            alpha=alpha,
            n_best=n_best,
            max_size=12,
            fit_intercept=intercept,
            terms={name: [f"x{j}" for j in terms[name]] for name in "ab"},
            include=included,
            requires={child: [parent]},
            conflicts=[rivals],
        ).fit(table, y, weights)
        assert_equals_brute_force(
            model, brute_force(Z, response, alpha, terms, included, admits), n_best
        )
        residuals = y - model.intercept_path_[:, None] - model.coef_path_ @ X.T
        np.testing.assert_allclose(model.path_["rss"], residuals**2 @ weights, 1e-7, 1e-12)

    def test_each_row_is_ridge_on_its_terms(self):
        X, y = draw(0, 25, 8)
        table = pd.DataFrame(X).add_prefix("x").assign(group=np.resize(list("abcd"), 25))
        weights = np.linspace(0.5, 2, 25)
        model = BestSubset(alpha=4, include=["x2"], exclude=["x0"]).fit(table, y, weights)
        assert model.path_["size"].tolist() == list(range(1, 11))
        for row in model.path_.itertuples():
            kept = table[list(row.terms)]
            ridge = Ridge(4, include=["x2"]).fit(kept, y, weights)
            np.testing.assert_allclose(model.at(row.size).predict(table), ridge.predict(kept))
            assert row.df == pytest.approx(ridge.path_["df"][0])

    def test_an_interaction_enters_after_its_parts(self):
        X, y = draw(1, 9, 4)
        table = pd.DataFrame(X, columns=list("abcd"))
        pairs = list(combinations("abcd", 2))
        design = np.column_stack([X, *(table[a] * table[b] for a, b in pairs)])
        terms = {name: [j] for j, name in enumerate([*"abcd", *pairs])}
        by_size = brute_force(
            *standardised(design, y), 2, terms, admits=lambda s: all({*t} <= s for t in s)
        )
        model = BestSubset(alpha=2, formula="(a + b + c + d)**2", max_size=10).fit(table, y)
        assert_equals_brute_force(model, by_size)

    def test_copies_share_the_penalty_and_the_earliest_win(self):
        X, _ = draw(2, 10, 6, 0)
        X = np.column_stack([X, 3 - X[:, 1], X[:, 1], 2 * X[:, 1]])
        model = BestSubset(alpha=20, max_size=4).fit(X, X[:, 1])
        assert model.path_["terms"].tolist() == [("x1", "x6", "x7", "x8")[:k] for k in range(5)]

    def test_beside_a_perfect_included_term_the_earliest_win(self):
        X, _ = draw(0, 10, 30)
        model = BestSubset(alpha=1, size=5, include=[2]).fit(X, X[:, 2])
        assert model.selected_ == list(singles(5))
        assert model.optimal_

    def test_tolerance(self):
        X, y = draw(5, 12, 10, 0.95)
        model = BestSubset(alpha=0.1, tolerance=0.2, max_size=10).fit(X, y)
        best = [values[0] for values in brute_force(*standardised(X, y), 0.1, singles(10)).values()]
        assert (model.path_["objective"] <= 1.2 * np.array(best)).all()
        assert (model.path_["objective_bound"] <= np.array(best) * (1 + 1e-9)).all()

    def test_criteria_count_effective_degrees_of_freedom(self):
        X, y = draw(3, 60, 8)
        model = BestSubset(alpha=40).fit(X, y)
        path = model.path_
        assert (path["df"][1:] < path["size"][1:] * 60 / 100 + 1e-12).all()
        deviance = 60 * (np.log(2 * np.pi * path["rss"] / 60) + 1)
        np.testing.assert_allclose(path["aic"], deviance + 2 * (path["df"] + 2))
        np.testing.assert_allclose(path["bic"], deviance + np.log(60) * (path["df"] + 2))
        noise = np.sum((y - OLS().fit(X, y).predict(X)) ** 2) / (60 - 9)
        np.testing.assert_allclose(path["cp"], path["rss"] / noise - 60 + 2 * (path["df"] + 1))
        assert (model.criterion_, model.chosen_row_) == ("bic", path["bic"].argmin())
        for name, row in {"aic": path["aic"].argmin(), "adj_r2": path["adj_r2"].argmax()}.items():
            assert model.at(criterion=name).chosen_row_ == row
            assert BestSubset(name, alpha=40).fit(X, y).chosen_row_ == row

    @pytest.mark.parametrize("size", [None, 2])
    def test_a_list_of_alphas_is_tuned_with_the_size(self, size):
        X, y = draw(4, 24, 7)
        alphas, folds, errors = [0.01, 3, 300], list(KFold(4).split(X)), np.zeros((3, 8))
        for train, test in folds:
            for row, alpha in enumerate(alphas):
                fit = BestSubset(alpha=alpha, max_size=7).fit(X[train], y[train])
                predictions = fit.intercept_path_[:, None] + fit.coef_path_ @ X[test].T
                errors[row] += np.sum((y[test] - predictions) ** 2, axis=1) / 24
        model = BestSubset(alpha=alphas, cv=folds, size=size, max_size=7).fit(X, y)
        best = (errors.min(axis=1) if size is None else errors[:, size]).argmin()
        assert model.alpha_ == alphas[best]
        assert len(model.selected_) == (size or errors[best].argmin())
        np.testing.assert_allclose(model.path_["cv_mse"], errors[best])
        assert model.optimal_
        other = model.at(size=3)
        np.testing.assert_allclose(clone(other).fit(X, y).coef_, other.coef_)


@pytest.mark.usefixtures("wide_search")
@pytest.mark.parametrize("seed", range(12))
def test_the_wide_search_agrees_with_least_squares_on_stacked_rows(seed):
    rng = np.random.default_rng(seed)
    X, y = draw(seed, 25, 44, [0.3, 0.9, 0.995][seed % 3], 5)
    alpha, n_best = 10 ** rng.uniform(-1, 2), 1 + seed % 2
    Z, response = standardised(X, y)
    stacked = np.vstack([Z, np.sqrt(alpha) * np.eye(44)]), np.append(response, np.zeros(44))
    settings = {"max_size": 6, "n_best": n_best, "all_sizes": True}
    expected = BestSubset(fit_intercept=False, **settings).fit(*stacked).path_
    path = BestSubset(alpha=alpha, **settings).fit(X, y).path_
    assert path["terms"].tolist() == expected["terms"].tolist()
    np.testing.assert_allclose(path["objective"], expected["rss"], rtol=1e-9)
    assert BestSubset(alpha=alpha, size=6).fit(X, y).selected_ == list(path["terms"].iloc[-n_best])


def test_the_default_on_wide_data_claims_only_what_it_proves():
    X, y = draw(0, 200, 600, 0.5, 5)
    model = BestSubset(alpha=10).fit(X, y)
    assert model.selected_ == ["x0", "x149", "x299", "x449", "x599"]
    assert model.path_["optimal"][model.chosen_row_]
    assert (model.optimal_, model.gap_, model.alpha_) == (False, 0, 10)
    assert "for its size" in str(model.summary())
    assert not model.at(criterion="ebic").optimal_
    assert model.at(size=5).optimal_


def test_the_path_grows_to_a_large_model(monkeypatch):
    monkeypatch.setattr(allowance, "_AUTOMATIC_WORK", 2e9)
    X, y = draw(0, 300, 320, 0, 22)
    with pytest.warns(ConvergenceWarning):
        model = BestSubset(alpha=0.1).fit(X, y)
    assert len(model.selected_) == 22


def test_a_tiny_penalty_on_wide_data_finds_what_least_squares_does(monkeypatch):
    monkeypatch.setattr(allowance, "_AUTOMATIC_WORK", 5e9)
    X, y = draw(0, 40, 200)
    model = BestSubset(alpha=1e-12, size=3).fit(X, y)
    assert model.optimal_
    np.testing.assert_allclose(model.coef_, BestSubset(size=3).fit(X, y).coef_)


def test_a_size_that_no_terms_add_up_to_is_not_searched_for():
    X, y = draw(0, 20, 300)
    terms = {f"t{j}": [3 * j, 3 * j + 1, 3 * j + 2] for j in range(100)}
    model = BestSubset(alpha=20, terms=terms, max_size=8, time_limit=None).fit(X, y)
    assert model.path_["size"].tolist() == [0, 3, 6]
    assert model.optimal_


@pytest.mark.usefixtures("wide_search")
@pytest.mark.parametrize("settings", [{"size": 7}, {"max_size": 7}])
def test_a_stopped_search_is_repeatable_and_its_bounds_hold(monkeypatch, settings):
    X, y = draw(1, 30, 100, 0.8)
    model = BestSubset(alpha=2, **settings)
    proven = clone(model).set_params(all_sizes=True, time_limit=None).fit(X, y)
    monkeypatch.setattr(allowance, "_AUTOMATIC_WORK", 2e8)
    paths = []
    with ThreadPoolExecutor(2) as executor:
        for where in ({"n_jobs": 1}, {"n_jobs": 3}, {"executor": executor}):
            with pytest.warns(ConvergenceWarning):
                stopped = clone(model).set_params(**where).fit(X, y)
            assert not stopped.optimal_
            paths.append(stopped.path_)
    assert (paths[0]["objective_bound"] <= proven.path_["objective"]).all()
    assert (proven.path_["objective"] <= paths[0]["objective"]).all()
    for path in paths[1:]:
        pd.testing.assert_frame_equal(path, paths[0], check_exact=True)


@pytest.mark.usefixtures("wide_search")
def test_other_processes_share_the_search():
    X, y = draw(1, 30, 100, 0.9)
    model = BestSubset(alpha=2, size=6, time_limit=None)
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        shared = clone(model).set_params(executor=executor).fit(X, y)
    pd.testing.assert_frame_equal(shared.path_, model.fit(X, y).path_, check_exact=True)
    assert shared.optimal_


def test_no_penalty_is_least_squares():
    X, y = draw(0, 40, 6)
    plain = BestSubset(cv=5).fit(X, y)
    assert plain.alpha_ == 0
    assert "objective" not in BestSubset(alpha=0).fit(X, y).path_
    tuned = BestSubset(alpha=[0, 1e5], cv=5).fit(X, y)
    assert tuned.alpha_ == 0
    pd.testing.assert_frame_equal(tuned.path_[["terms", "rss"]], plain.path_[["terms", "rss"]])
    np.testing.assert_allclose(tuned.path_["cv_mse"], plain.path_["cv_mse"])


def test_what_follows_a_fit():
    pytest.importorskip("matplotlib").use("agg")
    from matplotlib.figure import Figure

    X, y = draw(0, 40, 60)
    given = X.copy()
    model = BestSubset(alpha=[5, 50], max_size=3, cv=3, n_best=2).fit(X, y)
    np.testing.assert_array_equal(X, given)
    opened = pickle.loads(pickle.dumps(model))
    pd.testing.assert_frame_equal(opened.path_, model.path_)
    assert (opened.alpha_, opened.optimal_) == (model.alpha_, True)
    assert opened.at(rule="1se").optimal_
    np.testing.assert_allclose(
        model.ols().predict(X), OLS().fit(kept := model.transform(X), y).predict(kept)
    )
    for plot in (model.plot_path, model.plot_cv, model.plot_criteria, model.plot_subsets):
        assert plot(ax=Figure().subplots()).has_data()
    fixed = BestSubset(alpha=5, size=3)
    assert compare([fixed], X, y, cv=3)["size"].tolist() == [3]
    assert stability(fixed, X, y, 5).frequency.sum() == pytest.approx(3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": None}, "alpha must be"),
        ({"alpha": []}, "alpha must be"),
        ({"alpha": [1, np.inf]}, "alpha must be"),
        ({"alpha": 1e20}, "cannot be told apart"),
        ({"alpha": [1, 2], "criterion": "bic"}, "no effect with a list of alphas"),
        ({"alpha": 1, "criterion": "cp"}, "error variance of the full model"),
        ({"alpha": 1, "family": "poisson"}, "alpha is for least squares"),
        ({"alpha": 1, "size": 61}, "too large"),
        ({"alpha": 1, "all_sizes": True, "time_limit": None}, "needs a max_size"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(ValueError, match=message):
        BestSubset(**settings).fit(draw(0, 20, 60)[0], np.arange(20))
