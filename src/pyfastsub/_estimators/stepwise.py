"""Forward and backward stepwise selection."""

from dataclasses import KW_ONLY
from typing import Any

from pyfastsub._estimators.declarations import estimator, setting
from pyfastsub._estimators.subsets import SubsetModel
from pyfastsub._runtime.parameters import check_flag
from pyfastsub._selection.criteria import Criteria
from pyfastsub._solvers.scoring import Scoring
from pyfastsub._solvers.stepwise import stepwise_path
from pyfastsub._solvers.subsets import SubsetProblem, Subsets


@estimator
class ForwardStepwise(SubsetModel):
    """Adds the best term at each step, stopping before the model is saturated.

    Terms compete by the criterion, as in R's `step`; with only `size` or cross-validation, by AIC.
    The path goes on to its end, and the criterion then chooses among its models.

    Parameters
    ----------
    {swaps}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> ForwardStepwise(size=3).fit(X, y).selected_
    ['bmi', 'bp', 's5']
    """

    _: KW_ONLY
    swaps: bool = setting(False, check_flag)

    def _search(
        self, problem: SubsetProblem, scoring: Scoring | None, n_searches: int, *, is_fold: bool
    ) -> Subsets:
        return _step(self, problem, scoring, forward=True)


@estimator
class BackwardStepwise(SubsetModel):
    """Starts from all the terms, which takes more rows than columns, and removes one at each step.

    Terms compete by the criterion, as in R's `step`; with only `size` or cross-validation, by AIC.
    The path goes on to its end, and the criterion then chooses among its models. A term that adds
    nothing to the others is left out of the start.

    Parameters
    ----------
    {swaps}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> BackwardStepwise("aic").fit(X, y).selected_
    ['sex', 'bmi', 'bp', 's1', 's2', 's5']
    """

    _: KW_ONLY
    swaps: bool = setting(False, check_flag)

    def _search(
        self, problem: SubsetProblem, scoring: Scoring | None, n_searches: int, *, is_fold: bool
    ) -> Subsets:
        return _step(self, problem, scoring, forward=False)


def _step(model: Any, problem: SubsetProblem, scoring: Scoring | None, *, forward: bool) -> Subsets:
    if model.criterion == "cv" or (
        model.criterion == "auto" and model._fixed_by() != "criterion='auto'"
    ):
        scoring = None
    elif scoring is None or model.size is not None or model.max_size is not None:
        # The steps may pass through sizes that the choice does not look at.
        criteria = Criteria.of(problem)
        scoring = criteria.scoring(criteria.resolve(model.criterion), problem.largest_size(None))
    return stepwise_path(problem, scoring, model.max_size, forward=forward, swaps=model.swaps)
