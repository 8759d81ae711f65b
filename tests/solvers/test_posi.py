"""The walk against a brute force on the same draws, and the constant against closed forms."""

import itertools

import numpy as np
import pandas as pd
import pytest
from datasets import correlated
from numpy.testing import assert_allclose
from scipy import integrate, stats

from pyfastsub import BestSubset, IntervalWarning, Lasso, valid_intervals
from pyfastsub._analysis.intervals import _model_space
from pyfastsub._estimators.fitted import Submodel
from pyfastsub._runtime.threads import keep_alive
from pyfastsub._solvers import posi

N_ROWS = 60


def unit(columns):
    norms = np.linalg.norm(columns, axis=0)
    return columns / np.where(norms > 1e-12, norms, np.inf)


def span_of(columns):
    left, singular, _ = np.linalg.svd(columns, full_matrices=False)
    return left[:, singular > 1e-12]


def allowed_sets(model, design):
    names = [term.name for term in design.terms]
    rules = model.get_params()
    for count in range(1, len(names) + 1):
        for terms in itertools.combinations(range(len(names)), count):
            chosen = {names[i] for i in terms}
            needed = {
                names[j] for i in terms for j in design.terms[i].needs if rules.get("hierarchy")
            }
            needed.update(*(v for k, v in (rules.get("requires") or {}).items() if k in chosen))
            if (
                needed.union(rules["include"] or ()) <= chosen
                and chosen.isdisjoint(rules.get("exclude") or ())
                and all(len(chosen.intersection(c)) < 2 for c in rules.get("conflicts") or ())
            ):
                yield terms


def check_against_brute_force(model, X, weights=None):
    rng = np.random.default_rng(0)
    design, sample = model._read(X, rng.standard_normal(N_ROWS), weights, None)
    space, weights = (
        _model_space(model, design, sample),
        np.ones(N_ROWS) if weights is None else weights,
    )

    def prepared(columns):
        centre = np.average(columns, 0, weights) if model.fit_intercept else 0
        return unit((columns - centre) * np.sqrt(weights)[:, None])

    kept = [j for columns in space.columns for j in columns]
    size, largest, directions = getattr(model, "size", None), getattr(model, "max_size", None), []
    for terms in allowed_sets(model, design):
        submodel = Submodel(design, terms)
        columns = prepared(submodel.matrix(X, warn=True))[:, submodel.positions_of(kept)]
        rank = span_of(columns).shape[1]
        if rank <= (largest or rank) and rank == (size or rank):
            for j in range(columns.shape[1]):
                if (others := span_of(np.delete(columns, j, axis=1))).shape[1] < rank:
                    left = columns[:, j] - others @ (others.T @ columns[:, j])
                    directions.append(left - others @ (others.T @ left))
    whole = prepared(design.matrix(X))
    if space._sums:
        sums = [design.matrix(X)[:, list(each)].sum(axis=1) for each in space._sums]
        whole = np.column_stack([whole, prepared(np.column_stack(sums))])
    axes = whole @ np.linalg.pinv(space.vectors).T
    assert_allclose(axes.T @ axes, np.eye(space.rank), atol=1e-6)
    draws = unit(rng.standard_normal((space.rank, 300))).T.copy()
    cosines = unit(np.transpose(directions) * 1e12).T @ axes
    found = space.largest_cosines(draws, 1, keep_alive)
    assert_allclose(found, abs(cosines @ draws.T).max(axis=0), atol=3e-5)
    n_distinct = len(cosines) - np.triu(abs(cosines @ cosines.T) > 1 - 1e-9, 1).any(axis=0).sum()
    assert np.exp(space._log_pairs) > n_distinct - 1e-6
    return round(np.exp(space._log_pairs)), len(directions)


def table(seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(correlated(N_ROWS, 5, 0.7, seed=seed)[0], columns=list("abcde"))
    return X.assign(g=rng.choice(list("pqr"), N_ROWS), h=rng.choice(list("stuv"), N_ROWS))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"max_size": 1},
        {"max_size": 4},
        {"size": 3},
        {"size": 9},
        {"include": ["c", "g"], "exclude": ["a"]},
        {"include": ["h"], "max_size": 4},
        {"requires": {"a": ["e", "g"], "e": ["b"]}},
        {"requires": {"a": ["b"], "b": ["a"]}, "conflicts": [["a", "g", "c"], ["d", "h"]]},
        {"formula": "(a + b + g)**2 + poly(c, 2)"},
        {"formula": "a * b * c", "max_size": 4},
        {"terms": {"both": ["a", "d"]}},
    ],
    ids=str,
)
def test_visits_and_counts_every_coefficient(settings):
    counted, n_directions = check_against_brute_force(BestSubset(**settings), table())
    assert counted == n_directions


@pytest.mark.parametrize(
    "model",
    [
        BestSubset(fit_intercept=False),
        BestSubset(fit_intercept=False, include=["h"], max_size=6),
        BestSubset(formula="(a + g + h)**2", hierarchy=False),
        BestSubset(formula="(a + b + g)**2", hierarchy=False, exclude=["a"], size=4),
        Lasso(formula="a * g + a * h", include=["g"]),
    ],
    ids=repr,
)
def test_borrowed_columns(model):
    check_against_brute_force(model, table(), 0.5 + np.arange(N_ROWS) % 5)


@pytest.mark.parametrize("seed", range(25))
def test_random_rules_on_dependent_columns(seed):
    rng, X = np.random.default_rng(seed), table(seed)
    extra = {
        "sum": X["a"] - 2 * X["b"],
        "copy": X["c"],
        "constant": 1.0,
        "coarse": X["h"].isin(["s", "t"]),
        "overlap": X["g"].where(X["g"] == "q", rng.choice(["x", "y"], N_ROWS)),
    }
    X = X.assign(**extra).sample(8, axis=1, random_state=seed)
    a, b, c, d, e, f = rng.permutation(X.columns)[:6]
    options = {"requires": {a: [b], b: [c]}, "conflicts": [[a, d, e]], "include": [f]}
    options[rng.choice(["size", "max_size"])] = int(rng.integers(4, 6))
    settings = {name: value for name, value in options.items() if rng.random() < 0.6}
    check_against_brute_force(BestSubset(**settings), X)


@pytest.mark.parametrize("closeness", [1e-2, 1e-4, 1e-8])
def test_nearly_dependent_columns_keep_their_digits(closeness):
    X = correlated(N_ROWS, 7)[0]
    check_against_brute_force(BestSubset(), X[:, :1] + closeness * X)


def constant_of(X, model=None, **options):
    y = np.random.default_rng(0).standard_normal(len(X))
    return valid_intervals(model or BestSubset(), X, y, **options).attrs


def test_an_orthogonal_design_gives_the_studentised_maximum_modulus():
    X = np.linalg.qr(np.column_stack([np.ones(20), correlated(20, 8)[0]]))[0][:, 1:]
    runs = [constant_of(X, level=0.9, random_state=seed) for seed in range(40)]
    values = [run["constant"] for run in runs]
    assert 0.7 < np.std(values) / np.mean([run["constant_error"] for run in runs]) < 1.4
    s = stats.chi(11, scale=11**-0.5)
    share = integrate.quad(
        lambda v: s.pdf(v) * (2 * stats.norm.cdf(np.mean(values) * v) - 1) ** 8, 0, 5
    )
    assert share[0] == pytest.approx(0.9, abs=5e-4)


def test_one_column_gives_students_t():
    found = constant_of(correlated(12, 5)[0][:, :1])
    assert (found["constant"], found["constant_error"]) == pytest.approx(
        (stats.t.isf(0.025, 10), 0)
    )


def test_threads_agree():
    X = correlated(50, 19, 0.5)[0]
    found = [constant_of(X, BestSubset(n_jobs=n), n_draws=100)["constant"] for n in (1, 3)]
    assert found[0] == found[1]


def test_every_instruction_set(instruction_set):
    check_against_brute_force(BestSubset(include=["a"]), table())


def test_parts_for_threads_miss_no_model():
    """Blocks that are orthogonal to each other have the largest t of either."""
    X = correlated(N_ROWS, 20, 0.8)[0]
    X = np.linalg.qr(X - X.mean(axis=0))[0] @ np.kron(np.eye(2), np.triu(np.ones((10, 10))))
    draws, found = np.random.default_rng(0).standard_normal((100, 20)), []
    for columns in slice(None), slice(10), slice(10, None):
        model = BestSubset()
        space = _model_space(model, *model._read(X[:, columns], X.sum(axis=1), None, None))
        found.append(space.largest_cosines(draws[:, columns] / 9, 2, keep_alive))
    assert_allclose(found[0], np.maximum(*found[1:]), atol=1e-5)


@pytest.mark.parametrize("limit", [{"_MOST_WORK": 1e3}, {"_OVERRUN": 1e-9}])
@pytest.mark.parametrize("max_size", [2, 12])
def test_beyond_reach_the_bound_is_above_the_constant_and_below_the_classical_ones(
    monkeypatch, limit, max_size
):
    X, model = correlated(40, 12, 0.5)[0], BestSubset(max_size=max_size)
    exact = constant_of(X, model)
    monkeypatch.setattr(posi, *next(iter(limit.items())))
    with pytest.warns(IntervalWarning, match="upper bound"):
        bound = constant_of(X, model)
    n_pairs = {2: 12 * 12, 12: 12 * 2**11}[max_size]
    classical = min(stats.t.isf(0.025 / n_pairs, 27), np.sqrt(12 * stats.f.isf(0.05, 12, 27)))
    assert (exact["is_bound"], bound["is_bound"]) == (False, True)
    assert exact["constant"] < bound["constant"] < classical


def test_the_bound_for_many_columns_nears_its_known_share_of_scheffes():
    with pytest.warns(IntervalWarning):
        found = constant_of(correlated(1300, 600)[0], Lasso(alpha=10))
    scheffe = np.sqrt(600 * stats.f.isf(0.05, 600, 699))
    assert found["constant"] / scheffe == pytest.approx(np.sqrt(3) / 2, abs=0.005)


def test_rules_bring_many_terms_within_reach():
    X = correlated(300, 20)[0]
    assert not constant_of(X, BestSubset(formula=".**2", max_size=4))["is_bound"]
