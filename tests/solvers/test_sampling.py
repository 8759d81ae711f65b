"""A sampled average is within its stated error of the exact one."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_less
from spans import overlapping_table

from pyfastsub import ModelAverage
from pyfastsub._estimators import average
from pyfastsub._solvers import sampling


def growth(normal, p=25):
    X = normal((72, p)) + 0.8 * normal((72, 4)) @ normal((4, p))
    return X, 0.4 * X[:, :10] @ normal(10) + normal(72), {"criterion": "bic"}


def near_duplicates(normal):
    X = normal((500, 26))
    X[:, 1:12:2] = X[:, :12:2] + np.logspace(-1.5, -7, 6) * normal((500, 6))
    return X, X[:, :12:2].sum(axis=1) + normal(500), {}


def suppressors(normal, n=20_000):
    """Each trio helps only whole, and about as much as it costs."""
    X, hidden = normal((n, 25)), normal((n, 4))
    X[:, 8:12] = X[:, :4] + X[:, 4:8] + 1e-3 * hidden
    return X, hidden.sum(axis=1) * np.sqrt(3 * np.log(n) / n) + normal(n), {}


def dependent(normal):
    X = normal((300, 25))
    X[:, 3], X[:, 10] = X[:, :3].sum(axis=1), X[:, 9]
    X[:, 8] = X[:, 4:8].sum(axis=1) + 0.02 * normal(300)
    return X, X[:, [3, 8, 9]].sum(axis=1) + normal(300), {}


def wide(normal):
    X = normal((30, 60))
    return X, X[:, :4].sum(axis=1) + normal(30), {"criterion": "bic", "max_size": 4}


def hierarchy(normal):
    X = pd.DataFrame(normal((150, 7)), columns=list("abcdefg"))
    y = 0.4 * X.a * X.b + X.c * X.d + 0.2 * X.e + normal(150)
    return X, y, {"formula": f"({' + '.join(X)})**2"}


def conflicts(normal):
    X = normal((100, 33)) + normal((100, 1))
    rules = {"conflicts": np.arange(33).reshape(-1, 3).tolist(), "include": [30]}
    return X, X[:, :12].sum(axis=1) + normal(100), rules | {"prior_inclusion": 0.3}


def factors(normal):
    X = overlapping_table(np.random.default_rng(0), 200)
    X = X.join(pd.DataFrame(normal((200, 11))).add_prefix("z"))
    y = 0.2 * X.altitude + X.garage + 0.1 * X.total + X.winter + normal(200)
    return X, y, {"formula": " + ".join([*X, "season:w"]), "hierarchy": False}


def strong(normal):
    X = normal((2000, 35))
    return X, X[:, :12].sum(axis=1) + normal(2000), {"prior_inclusion": {"x34": 1e-30}}


def perfect(normal):
    X = normal((100, 25))
    return X, X[:, 2] - X[:, 7], {}


PROBLEMS = [growth, near_duplicates, suppressors, dependent, wide, hierarchy, conflicts, factors]


@pytest.fixture
def sampled(monkeypatch):
    """Fits by a short sample, however few the models."""

    def fit(X, y, work=1.5e9, **options):
        with monkeypatch.context() as patch:
            patch.setattr(average, "sum_models", lambda *arguments: None)
            patch.setattr(sampling, "_WORK", work)
            return ModelAverage(**options).fit(X, y)

    return fit


def assert_within_error(model, exact):
    error = model.inclusion_error_
    assert ((model.inclusion_ - exact.inclusion_).abs() <= error).all()
    assert not exact.inclusion_error_.any()
    assert error.any()


@pytest.mark.parametrize("problem", [*PROBLEMS, strong, perfect])
def test_the_error_covers_the_exact_answer(problem, sampled):
    X, y, options = problem(np.random.default_rng(0).standard_normal)
    exact, model = ModelAverage(**options).fit(X, y), sampled(X, y, **options)
    assert_within_error(model, exact)
    assert model.inclusion_error_.max() < 0.08
    assert_allclose(model.top_models_.weight, exact.top_models_.weight, rtol=0.2)
    assert_allclose(model.predict(X), exact.predict(X), atol=0.05 * np.std(y))
    if problem is not perfect:
        assert_allclose(model.intercept_stderr_, exact.intercept_stderr_, rtol=0.1)
        common = exact.summary().table.query("inclusion > 0.1 and stderr > 0")
        found = model.summary().table.loc[common.index]
        assert_array_less((found.coef - common.coef).abs(), 0.2 * common.stderr)
        assert np.median(found.stderr / common.stderr) == pytest.approx(1, abs=0.03)


def test_a_term_that_never_entered_has_conditional_figures(sampled):
    X, y, options = strong(np.random.default_rng(1).standard_normal)
    exact, model = ModelAverage(**options).fit(X, y), sampled(X, y, **options)
    assert model.coef_[34] == 0 < model.inclusion_error_["x34"]
    assert_allclose(model.inclusion_["x34"], exact.inclusion_["x34"], rtol=0.05)
    assert_allclose(model.conditional_coef_, exact.conditional_coef_, atol=1e-3)
    assert_allclose(model.conditional_stderr_, exact.conditional_stderr_, rtol=0.01)


def test_chains_that_cannot_meet_say_so(sampled, monkeypatch):
    monkeypatch.setattr(sampling, "_jumps", lambda peaks: [])
    X, y, _ = suppressors(np.random.default_rng(2).standard_normal, n=200_000)
    model = sampled(X, y, work=5e8)
    assert_within_error(model, ModelAverage().fit(X, y))
    assert model.inclusion_error_.max() > 0.3


@pytest.mark.parametrize("seconds", [0, 0.02])
def test_too_short_a_time_gives_a_sample(seconds):
    X, y, options = growth(np.random.default_rng(3).standard_normal, 27)
    model = ModelAverage(time_limit=seconds, **options).fit(X, y)
    assert_within_error(model, ModelAverage(time_limit=None, **options).fit(X, y))
    assert "sampled" in repr(model.summary())
    assert pickle.loads(pickle.dumps(model)).inclusion_error_.equals(model.inclusion_error_)


@pytest.mark.parametrize("problem", PROBLEMS)
def test_the_shortest_sample_is_within_its_error(problem, sampled):
    X, y, options = problem(np.random.default_rng(1).standard_normal)
    model = sampled(X, y, time_limit=0, **options)
    assert_within_error(model, ModelAverage(**options).fit(X, y))


def test_only_the_seed_changes_a_sample(sampled):
    X, y, _ = growth(np.random.default_rng(4).standard_normal)
    with ThreadPoolExecutor(2) as executor:
        first, *same, other = (
            sampled(X, y, work=3e8, **options).summary().table
            for options in [
                {"n_jobs": 1},
                {"n_jobs": 3},
                {"executor": executor},
                {"random_state": 1},
            ]
        )
    assert all(first.equals(table) for table in same)
    assert not first.equals(other)


@pytest.mark.parametrize("shape", [(200, 45), (30, 150)])
def test_many_terms_are_sampled_by_default(shape, monkeypatch):
    monkeypatch.setattr(sampling, "_WORK", 1e9)
    rng = np.random.default_rng(5)
    X = rng.standard_normal(shape)
    model = ModelAverage().fit(X, 2 * X[:, 7] + rng.standard_normal(len(X)))
    assert model.inclusion_.idxmax() == "x7"
    assert 0 < model.inclusion_error_.min() <= model.inclusion_error_.max() < 0.05


def test_a_rugged_landscape_has_large_errors(sampled):
    """By BIC the weight is on nearly saturated models, and every climb finds another."""
    rng = np.random.default_rng(6)
    X, y = rng.standard_normal((25, 80)), rng.standard_normal(25)
    one, other = (sampled(X, y, criterion="bic", random_state=seed) for seed in range(2))
    gap = (one.inclusion_ - other.inclusion_).abs()
    assert (gap <= one.inclusion_error_ + other.inclusion_error_).all()
    assert one.inclusion_error_.max() > 0.5
