"""The best subsets under a ridge penalty, proven size by size."""

from dataclasses import replace

import numpy as np

from pyfastsub._runtime.allowance import Allowance
from pyfastsub._runtime.threads import keep_alive
from pyfastsub._solvers.best_subset import best_subsets
from pyfastsub._solvers.proof import Goal, Proof, Search
from pyfastsub._solvers.ridge_subsets import RidgeSubsets
from pyfastsub._solvers.scoring import Scoring

_WORK_OF_GLANCE = 1e9
_WORK_OF_STACKED_GLANCE = 1e10  # of which a straight attempt gets a fifth
_MOST_SMALL_VALUES = 10_000


def good_subsets(ridge: RidgeSubsets, goal: Goal, allowance: Allowance) -> Proof:
    """A good model of each size, with nothing proven."""
    search = _start(ridge, goal, allowance)
    return Proof.of(search, np.zeros(goal.max_size + 1), is_complete=False)


def prove_every_size(ridge: RidgeSubsets, goal: Goal, allowance: Allowance) -> Proof:
    if ridge.is_stacked:
        return best_subsets(ridge.posed(), goal, allowance)
    return _climb(ridge, goal, allowance, in_step=allowance.is_repeatable)


def glance(ridge: RidgeSubsets, goal: Goal, allowance: Allowance) -> Proof:
    """Proves the sizes that a fraction of a second will."""
    if ridge.is_stacked:
        work = min(_WORK_OF_STACKED_GLANCE, allowance.work_left)
        return best_subsets(ridge.posed(), goal, replace(allowance, executor=None, work=work))
    return _climb(ridge, goal, allowance, in_step=False, most_work=_WORK_OF_GLANCE)


def is_small(ridge: RidgeSubsets) -> bool:
    """Whether a glance is likely to take no longer than the rest of a small fit."""
    return ridge.n_columns * len(ridge.summary.root) <= _MOST_SMALL_VALUES


def _climb(
    ridge: RidgeSubsets,
    goal: Goal,
    allowance: Allowance,
    *,
    in_step: bool,
    most_work: float = np.inf,
) -> Proof:
    """The smallest sizes come first, since each takes several times the work of the last."""
    search, floor, is_complete = _start(ridge, goal, allowance), np.zeros(goal.max_size + 1), True
    if most_work < np.inf:  # One thread ends at the same place on every run.
        allowance = replace(allowance, n_jobs=1, executor=None, work=min(most_work, allowance.work))
    with allowance.bar:
        for size in range(ridge.min_size + 1, goal.max_size + 1):
            parts = search.problem.whole(size)
            search, left = allowance.run(search, parts, repeatably=in_step)
            floor[size] = search.floor(left)[size]
            if left or (allowance.work_left <= 0 and size < goal.max_size):
                is_complete = False
                break
    return Proof.of(search, floor, is_complete=is_complete)


def prove_size(
    ridge: RidgeSubsets, goal: Goal, size: int, allowance: Allowance, known: Proof | None = None
) -> Proof:
    """With the `known` models of the other sizes. It is complete if this size's search was."""
    if known is not None and is_proven(known, size):
        return replace(known, is_complete=True)
    size = min(size, goal.max_size)  # which is less only where a penalty of 0 meets a low rank
    scoring = Scoring.of_size(size, goal.max_size, ridge.summary.tss)
    goal = replace(goal, scoring=scoring, all_sizes=False)
    proof = best_subsets(ridge.posed(size), goal, allowance)
    return proof if known is None else _with_size_from(known, proof, size)


def is_proven(proof: Proof, size: int | None = None) -> bool:
    """Whether this size, or else each, has its best models or is proven to have none."""
    is_settled = proof.floor == np.inf
    is_settled[proof.sizes] = True
    is_settled[proof.sizes[~proof.optimal]] = False
    return bool((is_settled if size is None else is_settled[size : size + 1]).all())


def _with_size_from(proof: Proof, other: Proof, size: int) -> Proof:
    """With the other's models of this size, unless they are worse."""
    theirs = np.flatnonzero(other.sizes == size)
    first, end = proof.sizes.searchsorted([size, size + 1])
    best = proof.unexplained[first:end].min(initial=np.inf)
    if not other.is_complete and other.unexplained[theirs].min(initial=np.inf) > best * (1 + 1e-11):
        return replace(proof, is_complete=False)
    rows = [*range(first), *(len(proof.sizes) + theirs).tolist(), *range(end, len(proof.sizes))]
    terms, floor = [*proof.terms, *other.terms], proof.floor.copy()
    floor[size] = other.floor[size]
    sizes, scaled, unexplained = (
        np.concatenate([getattr(proof, name), getattr(other, name)])[rows]
        for name in ("sizes", "scaled", "unexplained")
    )
    models = [terms[row] for row in rows]
    return Proof(sizes, scaled, unexplained, models, floor, other.is_complete, proof.has_all_sizes)


def _start(ridge: RidgeSubsets, goal: Goal, allowance: Allowance) -> Search:
    problem = ridge.posed()
    models = problem.local_search(goal.max_size, None).start(*allowance.for_start(), keep_alive)
    return Search.starting_from(problem, goal, models)
