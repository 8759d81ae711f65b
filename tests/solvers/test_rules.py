"""`requires` and `conflicts`, beside the other rules among terms."""

import itertools

import numpy as np
import pandas as pd
import pytest
from cases import METHODS
from numpy.testing import assert_allclose
from spans import Case, assert_average_by_aic, assert_best_of_each_size, assert_rows_are_models

from pyfastsub import BackwardStepwise, BestSubset, ForwardStepwise, ModelAverage

SELECTORS = [BestSubset, ForwardStepwise, BackwardStepwise, ModelAverage]


def regression(seed, n, p):
    rng = np.random.default_rng([seed, p])
    X = rng.standard_normal((n, p)) + rng.standard_normal((n, 1))
    return X, X @ (rng.standard_normal(p) * (rng.random(p) < 0.6)) + 2 * rng.standard_normal(n)


@pytest.mark.parametrize("seed", range(60))
def test_the_best_subsets_are_those_of_brute_force(seed):
    case = Case.draw([seed, 5]).with_rules(seed)
    n_best, least = [1, 3][seed % 2], case.fit(case.forced)[0]
    for method, max_size in itertools.product(METHODS, (least + 1 + seed % 6, None)):
        options = {"method": method, "n_best": n_best, "max_size": max_size, **case.options}
        model = BestSubset("aic", all_sizes=True, **options).fit(*case.data)
        assert_best_of_each_size(model, case, n_best, max_size or np.inf)
    assert_rows_are_models(model, case)


@pytest.mark.parametrize("seed", range(30))
def test_the_average_is_over_the_allowed_models(seed):
    case = Case.draw([seed, 6], n=60).with_rules(seed)
    assert_average_by_aic(ModelAverage("aic", **case.options).fit(*case.data), case)


@pytest.mark.parametrize("selector", [ForwardStepwise, BackwardStepwise])
@pytest.mark.parametrize("seed", range(20))
def test_steps_keep_to_the_rules_and_go_as_far_as_they_allow(selector, seed):
    case = Case.draw([seed, 7], n=90).with_rules(seed)
    model = selector("bic", swaps=bool(seed % 2), **case.options).fit(*case.data)
    assert_rows_are_models(model, case)
    last = frozenset(model.path_.terms.iloc[-1])
    if not seed % 2:
        assert all(
            fit[0] == case.allowed[last][0] for terms, fit in case.allowed.items() if terms > last
        )


def test_backward_starts_from_the_better_of_two_rivals_and_a_swap_exchanges_them():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 3))
    X[:, 0] = X[:, 1] + X[:, 2] + X[:, 0]  # the best alone, and useless beside the others
    y = X[:, 1] + X[:, 2] + 0.1 * rng.standard_normal(200)
    options = {"size": 2, "conflicts": [[0, 1]]}
    assert BackwardStepwise(**options).fit(X, y).selected_ == ["x1", "x2"]
    assert ForwardStepwise(**options).fit(X, y).selected_ == ["x0", "x2"]
    assert ForwardStepwise(swaps=True, **options).fit(X, y).selected_ == ["x1", "x2"]


@pytest.mark.parametrize(("n", "p", "max_size"), [(80, 17, None), (12, 17, 5), (9, 30, 3)])
@pytest.mark.parametrize("seed", range(3))
def test_the_fast_kernels_agree_with_a_filtered_list(n, p, max_size, seed, instruction_set):
    X, y = regression(seed, n, p)
    order = np.random.default_rng(seed).permutation(p).tolist()
    conflicts = [order[:3], order[2:5], order[5:7], order[6:8], [order[0], order[7]]]
    requires = {order[8]: [order[1]], order[9]: order[10:12]}
    model = BestSubset("bic", max_size=max_size, requires=requires, conflicts=conflicts).fit(X, y)

    root = np.linalg.qr(np.c_[X, y] - np.c_[X, y].mean(axis=0), mode="r")
    best = {0: root[:, -1] @ root[:, -1]}
    for size in range(1, (max_size or p) + 1):
        sets = np.array(list(itertools.combinations(range(p), size)))
        holds = np.zeros((len(sets), p), bool)
        np.put_along_axis(holds, sets, True, axis=1)
        kept = [holds[:, group].sum(axis=1) < 2 for group in conflicts]
        kept += [holds[:, needs].all(axis=1) | ~holds[:, term] for term, needs in requires.items()]
        if len(sets := sets[np.all(kept, axis=0)]):
            columns = root.T[np.c_[sets, np.full(len(sets), p)]].transpose(0, 2, 1)
            best[size] = (np.linalg.qr(columns, mode="r")[:, -1, -1] ** 2).min()
    assert_allclose(model.path_[["size", "rss"]], list(best.items()), rtol=1e-8)
    assert model.path_.optimal.all()


def test_sizes_that_conflicts_bar_cost_no_search():
    X, y = regression(0, 300, 48)
    model = BestSubset("bic", conflicts=np.arange(48).reshape(-1, 4).tolist()).fit(X, y)
    assert model.path_["size"].tolist() == list(range(13))
    assert model.path_.optimal.all()
    with pytest.raises(ValueError, match=r"no model of size=13.*rules may bar"):
        BestSubset(size=13, conflicts=model.conflicts).fit(X, y)


@pytest.fixture
def table():
    X, y = regression(1, 60, 5)
    return pd.DataFrame(X, columns=list("abcde")), y


@pytest.mark.parametrize("selector", SELECTORS)
@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (
            {"requires": {"a": "b"}, "conflicts": [["b", "a"]]},
            "'a' could never enter: 'a' requires 'b', but conflicts allows only one of 'a' and 'b'",
        ),
        (
            {"requires": {"a": ["b", "c"], "c": "d"}, "conflicts": [["b", "d"]]},
            "'a' requires 'b' and 'a' requires 'c', which requires 'd', but conflicts",
        ),
        ({"formula": "a * b", "conflicts": [["a", "a:b"]]}, "'a:b' by hierarchy needs 'a'"),
        (
            {"include": ["a", "b"], "conflicts": [["a", "b", "c"]]},
            "'a' is in include and 'b' is in include, but conflicts",
        ),
        (
            {"include": "a", "requires": {"a": "b"}, "exclude": "b"},
            "'a' is in include and requires 'b', but 'b' is in exclude",
        ),
        ({"requires": {"a": "bb"}}, r"requires\['a'\]: there is no term 'bb'"),
        ({"requires": [("a", "b")]}, "requires must be a dict"),
        ({"conflicts": ["a", "b"]}, "conflicts must be a list of lists"),
        ({"conflicts": [["a", "a"]]}, "at least two different terms"),
    ],
)
def test_contradictions_are_named(table, selector, rules, message):
    with pytest.raises(ValueError, match=message):
        selector(**rules).fit(*table)


def test_what_a_rule_bars_just_stays_out(table):
    def terms(**rules):
        return set().union(*BestSubset(**rules).fit(*table).path_.terms)

    assert "a:b" not in terms(formula="(a + b + c)**2", conflicts=[["a", "b"]])
    assert terms(include="a", conflicts=[["a", "b"]], requires={"c": "b"}) == set("ade")
    assert terms(exclude="a", conflicts=[["a", "b"]], requires={"a": "b"}) == set("bcde")
