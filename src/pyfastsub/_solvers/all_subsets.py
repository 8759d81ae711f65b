"""Exact sums over every subset: Shapley shares and the spread of RSS."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pyfastsub import _core
from pyfastsub._runtime.allowance import Allowance
from pyfastsub._runtime.executors import Parts, Turn
from pyfastsub._runtime.types import Floats, Ints, Listener
from pyfastsub._solvers.subsets import SubsetProblem

_MOST_TERMS = 40
# Where columns outnumber rows nearly every subset needs a QR of its own, which is this much slower.
_DOUBLINGS_WHEN_WIDE = 13


@dataclass(frozen=True, eq=False)
class _Walk:
    """One of the core's sums, whose `totals` merge entry by entry through `merges`."""

    problem: SubsetProblem
    function: str
    arguments: tuple[Any, ...]
    merges: tuple[Callable[[Any, Any], Any], ...] = (np.add,)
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
        shifted = walk.finish(allowance)[0][optional]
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
