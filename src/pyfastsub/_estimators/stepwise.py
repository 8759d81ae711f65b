"""Forward and backward stepwise selection."""

from typing import Any, ClassVar

from pyfastsub._estimators.subsets import SubsetModel
from pyfastsub._runtime.parameters import check_flag
from pyfastsub._runtime.progress import ProgressOption
from pyfastsub._selection.criteria import Criteria
from pyfastsub._solvers.scoring import Scoring
from pyfastsub._solvers.stepwise import stepwise_path
from pyfastsub._solvers.subsets import SubsetProblem, Subsets


class Stepwise(SubsetModel):
    """A greedy path of models, one term apart. Terms of different widths compete by the criterion.

    Parameters
    ----------
    swaps : bool, default False
        After each step, exchange terms of equal width for as long as that lowers the RSS.
    criterion, size, max_size, cv, rule, random_state
        See `SubsetModel`.
    include, exclude, terms, hierarchy
        See `TermModel`.
    fit_intercept, formula, missing, n_jobs, progress
        See `LinearModel`.
    """

    _forward: ClassVar[bool]
    swaps: bool

    def __init__(
        self,
        criterion: str = "auto",
        *,
        size: int | None = None,
        max_size: int | None = None,
        swaps: bool = False,
        include: Any = None,
        exclude: Any = None,
        terms: Any = None,
        hierarchy: bool = True,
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

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_flag("swaps", self.swaps)

    def _search(
        self, problem: SubsetProblem, scoring: Scoring | None, n_searches: int
    ) -> tuple[Subsets, dict[str, Any]]:
        steps_by = None
        if self.criterion != "cv" and not (
            self.criterion == "auto" and self.criterion_ in (None, "cv")
        ):
            criteria = Criteria.of(problem)
            steps_by = criteria.scoring(
                criteria.resolve(self.criterion), problem.largest_size(None)
            )
        return stepwise_path(
            problem, steps_by, self.max_size, forward=self._forward, swaps=self.swaps
        ), {}

    def _search_fold(self, problem: SubsetProblem, n_searches: int) -> Subsets:
        return self._search(problem, None, n_searches)[0]

    def _why_no_size(self) -> str:
        return "A size counts columns, and each step moves a whole term."


class ForwardStepwise(Stepwise):
    """Adds the best term at each step, stopping before the model is saturated. See `Stepwise`."""

    _forward = True


class BackwardStepwise(Stepwise):
    """Starts from all terms and removes the least useful at each step. See `Stepwise`.

    A term that adds nothing to the others is left out of the start.
    """

    _forward = False
