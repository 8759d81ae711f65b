"""The bases of the estimators that search among terms."""

import copy
from typing import Any, Self

from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._design import Design
from pyfastsub._estimators.base import LinearModel
from pyfastsub._runtime.allowance import Allowance, TimeLimit
from pyfastsub._runtime.executors import check_executor
from pyfastsub._runtime.parameters import check_flag, check_number
from pyfastsub._runtime.progress import Progress
from pyfastsub._solvers.subsets import Candidates, SubsetProblem

_MOST_DEPENDENCIES_SHOWN = 5


class TermModel(LinearModel):
    """A model in which terms enter or leave whole.

    Parameters
    ----------
    include, exclude : list, optional
        Terms, by name or position, that are in every model or in none.
    terms : dict, optional
        {"name": [columns]}: further columns that move together.
    hierarchy : bool, default True
        A formula's interaction enters only with the terms that it contains.

    Attributes
    ----------
    dependencies_ : dict
        For each design column that is a linear combination of earlier ones, their names; none for
        a constant. In a model that holds a whole dependency, the later column has coefficient 0.
    """

    include: Any
    exclude: Any
    terms: Any
    hierarchy: bool

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_flag("hierarchy", self.hierarchy)

    def _candidates(self, design: Design) -> Candidates:
        return Candidates.of(design, self.include, self.exclude, self.hierarchy)

    def _pose(self, summary: QRSummary, candidates: Candidates) -> SubsetProblem:
        """The problem on all the rows. Sets `dependencies_`."""
        problem, names = SubsetProblem(summary, candidates), self.coef_names_
        self.dependencies_ = {
            names[found.column]: [names[j] for j in found.on]
            for found in problem.core.given_basis.dependencies
            if found.column < len(names)
        }
        return problem

    def _summary_notes(self) -> list[str]:
        notes = [
            f"{column} is a linear combination of {', '.join(others)}."
            if others
            else f"{column} is constant."
            for column, others in self.dependencies_.items()
        ]
        if len(notes) > _MOST_DEPENDENCIES_SHOWN:
            notes[_MOST_DEPENDENCIES_SHOWN:] = [f"dependencies_ lists all {len(notes)}."]
        return notes


class ExactModel(TermModel):
    """A model whose search can be long.

    Parameters
    ----------
    time_limit : float, optional
        Seconds for the search.
    executor : concurrent.futures.Executor or Dask client, optional
        Spreads the search over its workers. Clones share it, and pickles leave it out.
    """

    time_limit: TimeLimit
    executor: Any

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not (self.time_limit == "auto" and hasattr(self, "all_sizes")):
            check_number("time_limit", self.time_limit, 0, optional=True)
        check_executor(self.executor)

    def _allowance(self, n_searches: int = 1, *, is_shown: bool = True) -> Allowance:
        bar = Progress(is_shown and self.progress, "Searching")
        return Allowance.of(self.time_limit, bar, self.n_jobs, self.executor, n_searches)

    def __sklearn_clone__(self) -> Self:
        # The copy has no executor. scikit-learn's clone of it keeps requests and output settings.
        other: Self = LinearModel.__sklearn_clone__(copy.copy(self))
        other.executor = self.executor
        return other

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "executor": None}
