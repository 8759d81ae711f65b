"""Exact best-subset selection."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from pyfastsub._data.sample import Sample
from pyfastsub._estimators.declarations import estimator, fitted, setting
from pyfastsub._estimators.fitted import Fit, Selection, Training
from pyfastsub._estimators.sparse_ridge import RidgeSelection
from pyfastsub._estimators.subsets import SubsetModel
from pyfastsub._runtime.allowance import Allowance, TimeLimit, check_time_limit
from pyfastsub._runtime.executors import check_executor
from pyfastsub._runtime.parameters import check_count, is_number, number, one_of, reject
from pyfastsub._runtime.progress import Progress
from pyfastsub._runtime.types import Floats
from pyfastsub._runtime.warning import warn
from pyfastsub._solvers.best_subset import best_subsets
from pyfastsub._solvers.feasibility import is_quick
from pyfastsub._solvers.proof import Goal, Proof
from pyfastsub._solvers.scoring import Scoring
from pyfastsub._solvers.subsets import SubsetProblem

# Of the allowance, for proving every size where only the choice was asked for.
_SHARE_FOR_ALL_SIZES = 0.4


def _check_alpha(name: str, alpha: Any) -> None:
    values = np.array(alpha, dtype=object, ndmin=1).tolist()
    if not (values and all(is_number(value) and 0 <= value < math.inf for value in values)):
        reject(name, alpha, "a finite number of at least 0, or a list of those")


@estimator
class BestSubset(SubsetModel):
    """The terms with the least RSS or deviance at each size, proven, and the best by a criterion.

    A model is the span of its terms. Among models whose RSS agree to eleven digits, the one with
    the earliest terms wins. The answer does not depend on the method, the threads or the executor.

    Parameters
    ----------
    alpha : float or list of floats, default 0
        Minimise RSS + alpha * sum(b^2) instead, on standardised columns as in `Ridge`, which makes
        proofs possible with far more columns than rows. `include` is not penalised. A list is tuned
        by cross-validation, with the size. Criteria use the effective degrees of freedom.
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
        "auto" is a budget of work worth about 30 s on one core, under which every run chooses the
        same model. A number is seconds, and None runs to the proof. Folds share the limit. A search
        that is stopped returns the best found, with `gap_`, and gives a ConvergenceWarning.
    {executor}

    Attributes
    ----------
    gap_ : float
        No model's criterion beats the chosen one's by more than this; 0 when `optimal_`. With
        `size` or cross-validation, the same for the RSS at the chosen size. `path_` has each row's
        `optimal` flag, and `rss_bound`, a proven lower bound on its RSS. With `alpha`, the gap is
        always in the objective at the chosen size.
    alpha_ : float
        The penalty of the models in `path_`. With one, that gains alpha, df and objective, and has
        objective_bound in place of rss_bound.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = BestSubset().fit(X, y)
    >>> model.selected_, model.optimal_
    (['sex', 'bmi', 'bp', 's3', 's5'], True)
    >>> model.at(size=2).selected_
    ['bmi', 's5']
    """

    _: KW_ONLY
    alpha: Any = setting(0.0, _check_alpha)
    n_best: int = setting(1, check_count)
    method: str = setting("auto", one_of("auto", "bound", "exhaustive"))
    all_sizes: bool | str = setting("auto", one_of("auto", True, False))
    tolerance: float = setting(0.0, number(0, 1e6))
    time_limit: TimeLimit = setting("auto", check_time_limit)
    executor: Any = setting(None, check_executor)

    gap_ = fitted(lambda fit: fit.details.gap)
    alpha_ = fitted(lambda fit: float(fit.path.chosen("alpha").get("alpha", 0)))

    def _solve(self, training: Training, sample: Sample) -> Fit:
        if self._tunes_alpha or self.alpha:
            return RidgeSelection(self, training, sample).fit()
        return super()._solve(training, sample)

    @property
    def _tunes_alpha(self) -> bool:
        return not is_number(self.alpha)

    def _fixed_by(self) -> str | None:
        return None if self.size is None and self._tunes_alpha else super()._fixed_by()

    def _validates(self) -> bool:
        return self._tunes_alpha or super()._validates()

    def _search(
        self, problem: SubsetProblem, scoring: Scoring | None, n_searches: int, *, is_fold: bool
    ) -> Proof:
        bar = Progress(not is_fold and self.progress, "Searching")
        allowance = Allowance.of(self.time_limit, bar, self.n_jobs, self.executor, n_searches)
        largest, n_best = problem.largest_size(self.max_size), 1 if is_fold else self.n_best
        goal = Goal(largest, n_best, scoring, True, self.method == "exhaustive", self.tolerance)
        if n_searches > 1 or (self.all_sizes and self.all_sizes != "auto"):
            return best_subsets(problem, goal, allowance)
        if self.all_sizes and is_quick(problem, goal):
            if goal.exhaustive:  # which takes as long for the choice alone
                return best_subsets(problem, goal, allowance)
            proof = best_subsets(problem, goal, allowance.set_aside(_SHARE_FOR_ALL_SIZES))
            if proof.is_complete:
                return proof
        return best_subsets(problem, replace(goal, all_sizes=False), allowance)

    def _idle_settings(self) -> Iterator[tuple[str, str]]:
        yield from super()._idle_settings()
        if self.size is not None and self.criterion != "cv":
            yield "criterion", f"size={self.size}"
        if self._tunes_alpha and self.criterion != "cv":
            yield "criterion", "a list of alphas, which cross-validation chooses from"
        if not self.all_sizes and self._validates():
            yield "all_sizes", "cross-validation, which compares the best model of every size"

    def _why_no_size(self, found: Any) -> str:
        if not found.is_complete:
            return "time_limit may have stopped the search before it found one."
        if not found.has_all_sizes:
            return "The search proved only its choice; all_sizes=True finds every size that exists."
        return "A size counts independent columns, terms enter whole, and rules may bar some."

    def _warn_if_stopped(self, searches: Sequence[Any], details: Selection) -> None:
        if all(search.is_complete for search in searches):
            return
        loss = "RSS" if self.family == "gaussian" else "deviance"
        measure = f"{loss} at that size" if details.criterion in (None, "cv") else details.criterion
        if details.is_optimal:
            state = "is proven, but not every row of path_ is"
        elif details.gap < math.inf:
            state = (
                f"is not proven: another's {measure} could be better by {details.gap:.3g} (gap_)"
            )
        else:
            state = "is not proven, and nothing bounds how much better another could be"
        message = (
            f"time_limit={self.time_limit!r} stopped the search. The chosen model {state}. To go "
            "further give time_limit in seconds, or narrow the search with max_size, include or "
            "exclude."
        )
        warn(message, ConvergenceWarning)

    def _describe(self, fit: Any) -> tuple[dict[str, Any], dict[str, Floats], list[str]]:
        facts, columns, notes = super()._describe(fit)
        facts["proven optimal"] = "yes" if fit.details.is_optimal else "no"
        is_best_of_size = "alpha" in facts and fit.path.columns["optimal"][fit.path.row]
        if is_best_of_size and not fit.details.is_optimal:
            facts["proven optimal"] = "for its size"
        elif not (fit.details.is_optimal or math.isnan(fit.details.gap)):
            facts["gap"] = fit.details.gap
        return facts, columns, notes
