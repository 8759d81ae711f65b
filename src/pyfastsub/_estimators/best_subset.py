"""Exact best-subset selection."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from pyfastsub._data.sample import Sample
from pyfastsub._design import Design
from pyfastsub._estimators.base import Idle
from pyfastsub._estimators.searching import ExactModel
from pyfastsub._estimators.subsets import SubsetModel
from pyfastsub._runtime.allowance import TimeLimit
from pyfastsub._runtime.parameters import check_count, check_number, check_option
from pyfastsub._runtime.progress import ProgressOption
from pyfastsub._solvers.best_subset import best_subsets
from pyfastsub._solvers.feasibility import is_quick
from pyfastsub._solvers.proof import Goal, Proof
from pyfastsub._solvers.scoring import Scoring
from pyfastsub._solvers.subsets import SubsetProblem, Subsets


class BestSubset(SubsetModel, ExactModel):
    """The subset of terms with the least RSS at each size, proven, and the best by a criterion.

    Among models whose RSS agree to eleven digits, the one with the earliest columns wins. The
    answer does not depend on the method, the threads or the executor.

    Parameters
    ----------
    n_best : int, default 1
        Models kept per size.
    method : "auto", "bound" or "exhaustive", default "auto"
        Branch and bound, which "auto" means, or Gray-code enumeration of every subset.
    all_sizes : "auto" or bool, default "auto"
        True proves the best of every size. False proves only the choice, which reaches far more
        columns; the other rows hold good models. "auto" is True while that is quick.
    tolerance : float, default 0
        Accept an RSS within this relative distance of the optimum.
    time_limit : "auto", float or None, default "auto"
        A budget of work, or seconds; then return the best found, with bounds, and warn.
    executor
        See `ExactModel`.
    criterion, size, max_size, cv, rule, random_state
        See `SubsetModel`.
    include, exclude, terms, hierarchy
        See `TermModel`.
    fit_intercept, formula, missing, n_jobs, progress
        See `LinearModel`.

    Attributes
    ----------
    selected_ : list of str
        The chosen terms.
    optimal_ : bool
        Whether the choice is proven.
    path_ : DataFrame
        As in `SubsetModel`, with each row's `optimal` flag and `rss_bound`, a proven lower bound.
    """

    def __init__(
        self,
        criterion: str = "auto",
        *,
        size: int | None = None,
        max_size: int | None = None,
        n_best: int = 1,
        include: Any = None,
        exclude: Any = None,
        terms: Any = None,
        hierarchy: bool = True,
        method: str = "auto",
        all_sizes: bool | str = "auto",
        tolerance: float = 0.0,
        time_limit: TimeLimit = "auto",
        executor: Any = None,
        cv: Any = None,
        rule: str | None = None,
        random_state: Any = 0,
        fit_intercept: bool = True,
        formula: str | None = None,
        missing: str = "raise",
        n_jobs: int | None = None,
        progress: ProgressOption = "auto",
    ) -> None:
        self._keep_parameters(locals())

    n_best: int
    method: str
    all_sizes: bool | str
    tolerance: float

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_count("n_best", self.n_best)
        check_option("method", self.method, ("auto", "bound", "exhaustive"))
        check_option("all_sizes", self.all_sizes, ("auto", True, False))
        check_number("tolerance", self.tolerance, 0, 1e6)
        if not self.all_sizes and self._validates():
            raise ValueError(
                "Cross-validation compares the best model of every size, so all_sizes cannot be "
                "False. Use max_size to shorten the search."
            )

    def _idle_parameters(self) -> Iterator[Idle]:
        yield from super()._idle_parameters()
        if self.size is not None and self.criterion != "cv":
            yield "criterion", "auto", f"size={self.size}"

    def _fit(self, design: Design, sample: Sample) -> None:
        self._is_complete = self._is_proven = True
        self.gap_ = 0.0
        super()._fit(design, sample)
        self.optimal_ = self._is_proven
        if not self._is_complete:
            proven = "is proven, but not every row of path_" if self.optimal_ else "is not proven"
            message = (
                f"time_limit={self.time_limit} stopped the search. The chosen model {proven}: see "
                "the columns optimal and rss_bound of path_."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _search(
        self, problem: SubsetProblem, scoring: Scoring | None, n_searches: int
    ) -> tuple[Subsets, dict[str, Any]]:
        goal = self._goal(problem, self.n_best)
        wanted = is_quick(problem, goal) if self.all_sizes == "auto" else self.all_sizes
        self._has_all_sizes = bool(wanted) or scoring is None
        goal = replace(goal, scoring=scoring, all_sizes=self._has_all_sizes)
        proof = best_subsets(problem, goal, self._allowance(n_searches))
        self._record(proof, scoring)
        further = {"optimal": proof.optimal, "rss_bound": proof.bounds * problem.summary.tss}
        return proof.subsets, further

    def _search_fold(self, problem: SubsetProblem, n_searches: int) -> Subsets:
        allowance = self._allowance(n_searches, is_shown=False)
        proof = best_subsets(problem, self._goal(problem, 1), allowance)
        self._record(proof, None)
        return proof.subsets

    def _goal(self, problem: SubsetProblem, n_best: int) -> Goal:
        largest = problem.largest_size(self.max_size)
        return Goal(largest, n_best, None, True, self.method == "exhaustive", self.tolerance)

    def _record(self, proof: Proof, scoring: Scoring | None) -> None:
        """Note whether this search leaves the choice in doubt."""
        if not proof.is_complete:
            self._is_complete = False
        if proof.is_complete and not self.tolerance:
            return
        if scoring is None:
            in_doubt = not proof.optimal[proof.subsets.ranks == 1].all()
        else:
            row = scoring.winner(proof.subsets.sizes, proof.subsets.unexplained)
            self.gap_, is_proven = proof.gap(scoring, row)
            in_doubt = not is_proven
        if in_doubt:
            self._is_proven = False

    def _why_no_size(self) -> str:
        if not self._is_complete:
            return "time_limit may have stopped the search before it found one."
        if not self._has_all_sizes:
            return "The search proved only its choice; all_sizes=True finds every size that exists."
        return super()._why_no_size()

    def _summary_facts(self) -> dict[str, Any]:
        return {**super()._summary_facts(), "proven optimal": "yes" if self.optimal_ else "no"}
