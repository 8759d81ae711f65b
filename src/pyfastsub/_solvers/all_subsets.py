"""Exact sums over every subset: model weights, Shapley shares and the spread of RSS."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pyfastsub import _core
from pyfastsub._runtime.allowance import Allowance
from pyfastsub._runtime.executors import Parts, Turn
from pyfastsub._runtime.types import Floats, Ints, Listener
from pyfastsub._solvers.best_subset import best_subsets
from pyfastsub._solvers.proof import Goal
from pyfastsub._solvers.scoring import Scoring
from pyfastsub._solvers.subsets import SubsetProblem, Subsets

_MOST_TERMS = 40
# Where columns outnumber rows nearly every subset needs a QR of its own, which is this much slower.
_DOUBLINGS_WHEN_WIDE = 13


@dataclass(frozen=True, eq=False)
class _Walk:
    """One of the core's sums, whose `totals` merge entry by entry through `merges`."""

    problem: SubsetProblem
    function: str
    arguments: tuple[Any, ...]
    merges: tuple[Callable[[Any, Any], Any], ...] = (np.add, np.add, np.add)
    totals: tuple[Any, ...] = ()

    def work(self, parts: Parts, turn: Turn, listener: Listener) -> tuple[Parts, Any, float]:
        left, totals = getattr(_core, self.function)(
            self.problem.core, *self.arguments, parts, turn.n_threads, turn.seconds, listener
        )
        return left, totals, 0

    def including(self, findings: tuple[Any, ...]) -> Self:
        if self.totals:
            pairs = zip(self.merges, self.totals, findings, strict=True)
            findings = tuple(merge(old, new) for merge, old, new in pairs)
        return replace(self, totals=findings)

    def finish(self, allowance: Allowance) -> tuple[Any, ...]:
        with allowance.bar:
            walk, left = allowance.run(self, self.problem.whole(0))
        if left:
            done = 1 - sum(part.share for part in left)
            raise TimeoutError(
                f"time_limit ran out after {done:.0%} of the subsets, and a partial sum would be "
                "wrong. Raise it, or include or exclude some terms: each halves the work."
            )
        return walk.totals


@dataclass(frozen=True, eq=False)
class Average:
    """Each candidate's `inclusion` and the `scaled` coefficients; and some good `models` with their
    `weights`, of which the rows `top` are the heaviest of all, in order."""

    inclusion: Floats
    scaled: Floats
    models: Subsets
    weights: Floats
    top: Ints


def average_models(
    problem: SubsetProblem, scoring: Scoring, n_top: int, allowance: Allowance
) -> Average:
    """Weight each model by exp(-criterion / 2), or by 0 where that is undefined."""
    _refuse_if_hopeless(problem, allowance)
    exponent, largest = -scoring.unit / 2, len(scoring.slope) - 1
    log_priors = np.full(sum(problem.widths) + 1, -np.inf)
    log_priors[: largest + 1] = np.where(
        scoring.offset < np.inf, exponent * np.log(scoring.slope), -np.inf
    )

    goal = Goal(largest, n_top, scoring, all_sizes=False)
    models = best_subsets(problem, goal, allowance)
    log_weights = exponent * np.log(np.maximum(models.unexplained, _core.PERFECT_FIT))
    log_weights += log_priors[models.sizes]

    # Weights relative to the best model's cannot overflow.
    relative = (log_priors - log_weights.max()).tolist()
    walk = _Walk(problem, "sum_weighted_models", (exponent, relative))
    total, inclusion, scaled = walk.finish(allowance)
    weights = np.exp(log_weights - log_weights.max()) / total
    top = np.argsort(-log_weights, kind="stable")[: min(n_top, np.isfinite(log_weights).sum())]
    inclusion, weights = np.minimum(inclusion / total, 1), np.minimum(weights, 1)
    return Average(inclusion, problem.on_design(scaled / total), models, weights, top)


def shapley_shares(problem: SubsetProblem, allowance: Allowance) -> Floats:
    """Each candidate's mean gain in R² over all orders of entry in which included terms lead."""
    _refuse_if_hopeless(problem, allowance)
    candidates = problem.candidates
    included, n_terms = candidates.included, len(candidates.columns)
    others = set(range(n_terms)) - set(included)
    # A term that never adds anything has no share, and leaves the others' as they are.
    optional = sorted(term for term in others if problem.widths[term])
    shares = np.zeros(n_terms)
    if included:
        alone = replace(candidates, included=[]).without(others)
        shares[included] = shapley_shares(SubsetProblem(problem.summary, alone), allowance)
    if optional:
        # A term's share is the sum over subsets of chance(size - 1) R² if it is in, less
        # chance(size) R² if it is out. Adding the latter for all subsets leaves a sum over those
        # that hold the term, and shifts every share alike.
        count = len(optional)
        chance = [1 / (count * math.comb(count - 1, before)) for before in range(count)]
        factors = [0.0] * len(included) + np.add([0, *chance], [*chance, 0]).tolist()
        walk = _Walk(problem, "sum_r_squared", (factors,))
        shifted = walk.finish(allowance)[1][optional]
        to_share = 1 - problem.core.basis.rss - shares.sum()
        shares[optional] = shifted + (to_share - shifted.sum()) / count
    return np.maximum(shares, 0)


def count_by_rss(
    problem: SubsetProblem, n_bins: int, allowance: Allowance
) -> tuple[Ints, Floats, Floats]:
    """Counts by size and bin, the bins' edges, and each size's lowest and highest `unexplained`."""
    _refuse_if_hopeless(problem, allowance)
    floor = problem.core.basis.rss
    walk = _Walk(problem, "count_by_rss", (floor, n_bins), (np.add, np.minimum, np.maximum))
    counts, lowest, highest = walk.finish(allowance)
    return counts.reshape(-1, n_bins), np.linspace(floor, 1, n_bins + 1), np.c_[lowest, highest]


def _refuse_if_hopeless(problem: SubsetProblem, allowance: Allowance) -> None:
    n_terms = len(problem.widths) - len(problem.candidates.included)
    most, where = _MOST_TERMS + round(math.log2(allowance.reach)), ""
    if problem.n_columns > problem.summary.freedom:
        most, where = most - _DOUBLINGS_WHEN_WIDE, " with more columns than rows"
    if n_terms > most:
        raise ValueError(
            f"Visiting all 2^{n_terms} subsets of {n_terms} terms cannot finish: the limit{where} "
            f"is {most} terms. Settle some with include= or exclude=, or join some with terms=."
        )
