"""No lower bound exceeds the truth, and a search can stop and resume anywhere."""

import numpy as np
import pytest
from cases import correlated, random_terms
from sklearn.exceptions import ConvergenceWarning

from pyfastsub import BestSubset, _core
from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._runtime import allowance
from pyfastsub._solvers.candidates import Candidates
from pyfastsub._solvers.subsets import SubsetProblem, keep_alive

IN, OUT = 1, 2  # of a sub-problem's choices


@pytest.mark.parametrize("seed", range(12))
def test_no_bound_exceeds_the_least_rss_under_its_node(seed, instruction_set):
    """With no time, each call takes one step and hands back its nodes with their bounds."""
    rng = np.random.default_rng(seed)
    X, y = correlated(rng, int(rng.integers(27, 100)), 24)
    X[:, 3] = X[:, 11] + 10.0 ** -(seed // 2) * rng.standard_normal(len(y))
    groups = [(0, 1), (2, 3, 4), (5, 6)] if seed % 2 else [(j,) for j in range(7)]
    terms = {f"t{i}": group for i, group in enumerate([*groups, *zip(range(7, 24))])}
    n_terms = len(terms)
    nothing = [()] * n_terms
    candidates = Candidates(
        list(zip(range(n_terms))), list(terms.values()), nothing, nothing, [], []
    )
    problem = SubsetProblem(QRSummary.from_rows(np.column_stack([X, y])), candidates)

    incumbents = _core.Incumbents(50, np.ones(25), None, [])  # many, so that little is pruned
    parts, tightest = problem.whole(24), 0
    for _ in range(60):
        parts, _ = _core.search(problem.core, False, incumbents, parts, 1, 0, 0, keep_alive)
        part = parts[rng.integers(len(parts))]
        parts.sort(key=lambda other: other is part)
        choices = np.frombuffer(part.__getstate__()[0], np.uint8)
        settled = {
            "include": np.flatnonzero(choices == IN),
            "exclude": np.flatnonzero(choices == OUT),
        }
        path = BestSubset(method="exhaustive", terms=terms, **settled).fit(X, y).path_
        ratios = np.array(part.lower)[path["size"]] / (1 - path.r2)
        ratios = ratios[np.isfinite(ratios) & (path["size"] < path["size"].max() - 3)]
        assert (ratios <= 1 + 1e-11).all()
        tightest = max([tightest, *ratios])
    assert tightest > 0.99


@pytest.mark.parametrize("method", ["bound", "exhaustive"])
@pytest.mark.parametrize("all_sizes", [True, False])
def test_a_time_limit_leaves_true_bounds_and_flags(method, all_sizes):
    rng = np.random.default_rng(0)
    X, y = correlated(rng, 56, 50)
    options = {"criterion": "aic", "n_best": 2, **random_terms(rng, 50)[0]}
    exact = BestSubset(**options).fit(X, y).path_.set_index(["size", "rank"])
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        model = BestSubset(method=method, all_sizes=all_sizes, time_limit=0, **options).fit(X, y)
    path = model.path_.set_index(["size", "rank"])
    truth = exact.rss[path.index]
    assert (path.rss_bound <= truth * (1 + 1e-12)).all()
    assert (path.rss_bound > 0).all()
    assert (path.rss >= truth * (1 - 1e-12)).all()
    assert (path.rss == truth)[path.optimal].all()
    assert not model.optimal_
    assert "proven optimal: no" in str(model.summary())


def test_a_time_limit_still_gives_the_size_asked_for(monkeypatch):
    monkeypatch.setattr(allowance, "_SECONDS_TO_START", 0)
    X, y = correlated(np.random.default_rng(2), 200, 150)
    with pytest.warns(ConvergenceWarning):
        assert len(BestSubset(size=70, time_limit=0).fit(X, y).selected_) == 70


def test_a_perfect_fit_is_in_doubt_while_a_smaller_one_may_exist():
    rng = np.random.default_rng(3)
    X = rng.standard_normal((30, 90))
    y = X[:, 2:5].sum(axis=1)
    X[:, 89] = X[:, 88] + 1e-3 * y  # a pair that no greedy step finds
    model = BestSubset("bic", max_size=6, time_limit=0, n_jobs=1)
    with pytest.warns(ConvergenceWarning):
        model.fit(X, y)
    assert (model.selected_, model.optimal_) == (["x2", "x3", "x4"], False)
    assert model.set_params(time_limit=None, max_size=3).fit(X, y).selected_ == ["x88", "x89"]


def test_a_time_limit_lifts_the_refusal():
    X, y = correlated(np.random.default_rng(1), 60, 401)
    with pytest.warns(ConvergenceWarning, match="is not proven"):
        model = BestSubset(time_limit=0.3).fit(X, y)
    assert not model.optimal_
    assert model.score(X, y) > 0.5
