"""The average of all subset models."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np
import pandas as pd

from pyfastsub._data.sample import Sample
from pyfastsub._design import Design
from pyfastsub._estimators.base import LinearModel
from pyfastsub._estimators.declarations import estimator, fit_of, fitted, setting
from pyfastsub._estimators.fitted import Averaging, Fit, Submodel, Training
from pyfastsub._report.coefficients import dependency_notes
from pyfastsub._report.plots.bars import draw_proportions
from pyfastsub._report.plots.canvas import Axes
from pyfastsub._report.plots.subsets import draw_top_map
from pyfastsub._runtime.allowance import Allowance
from pyfastsub._runtime.executors import check_executor
from pyfastsub._runtime.parameters import check_count, check_flag, number, one_of
from pyfastsub._runtime.progress import Progress
from pyfastsub._runtime.types import Floats
from pyfastsub._selection.criteria import LIKELIHOOD_CRITERIA, Criteria
from pyfastsub._selection.subset_paths import dependencies_in, subset_columns
from pyfastsub._solvers.all_subsets import average_models
from pyfastsub._solvers.candidates import Candidates, check_conflicts, check_requires
from pyfastsub._solvers.subsets import SubsetProblem


def _inclusion(fit: Fit) -> pd.Series:
    names = [term.name for term in fit.design.terms]
    return pd.Series(fit.details.inclusion, index=names, name="inclusion")


@estimator
class ModelAverage(LinearModel):
    """Every model of the terms, weighted by exp(-criterion / 2). Exact: nothing is sampled.

    A set of terms in which one adds nothing is the smaller model, and counts once. A saturated
    model has weight 0. Perfect fits share all the weight, in proportion to exp(-penalty / 2).
    `coef_` is the weighted mean over the models, with 0 where one leaves a column out.

    Parameters
    ----------
    criterion : "auto", "bic", "aic", "aicc", "ebic" or "ebicc", default "auto"
        "auto" is "bic" with at least five rows per candidate column, and else "ebicc".
    n_top : int, default 10
        The length of `top_models_`.
    {candidates}
    time_limit : float, optional
        Seconds. Running out of them raises TimeoutError.
    {executor}

    Attributes
    ----------
    inclusion_ : Series
        Per term, the weight of the models that hold it.
    top_models_ : DataFrame
        terms, size, rss, r2, the criterion and weight, heaviest first.
    criterion_ : str
        The criterion that gave the weights.
    dependencies_ : dict
        For each design column that is a linear combination of earlier ones, their names.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> ModelAverage().fit(X, y).inclusion_[["age", "bmi"]].round(2).to_dict()
    {'age': 0.05, 'bmi': 1.0}
    """

    criterion: str = setting("auto", one_of("auto", *LIKELIHOOD_CRITERIA))
    _: KW_ONLY
    n_top: int = setting(10, check_count)
    include: Any = None
    exclude: Any = None
    terms: Any = None
    hierarchy: bool = setting(True, check_flag)
    requires: Any = setting(None, check_requires)
    conflicts: Any = setting(None, check_conflicts)
    time_limit: float | None = setting(None, number(0))
    executor: Any = setting(None, check_executor)

    inclusion_ = fitted(_inclusion)
    top_models_ = fitted(lambda fit: pd.DataFrame(fit.details.top_models))
    criterion_ = fitted(lambda fit: fit.details.criterion)
    dependencies_ = fitted(lambda fit: fit.details.dependencies)

    def plot_inclusion(self, *, max_terms: int = 60, ax: Axes | None = None) -> Axes:
        """A bar for each of the `max_terms` terms with the highest `inclusion_`."""
        return draw_proportions(_inclusion(fit_of(self)), "Inclusion probability", max_terms, ax)

    def plot_subsets(self, *, max_terms: int = 60, ax: Axes | None = None) -> Axes:
        """Which terms are in each of `top_models_`."""
        return draw_top_map(pd.DataFrame(fit_of(self).details.top_models), max_terms, ax)

    def _pose(self, design: Design, sample: Sample, label: str) -> tuple[SubsetProblem, Allowance]:
        rules = self.include, self.exclude, self.hierarchy, self.requires, self.conflicts
        candidates = Candidates.of(design, *rules)
        problem, bar = SubsetProblem(sample.whole, candidates), Progress(self.progress, label)
        return problem, Allowance.of(self.time_limit, bar, self.n_jobs, self.executor)

    def _solve(self, training: Training, sample: Sample) -> Fit:
        design, span = training.design, None
        problem, allowance = self._pose(design, sample, "Averaging")
        criteria = Criteria.of(problem)
        name = criteria.resolve(self.criterion)
        scoring = criteria.scoring(name, problem.largest_size(None))
        average = average_models(problem, scoring, self.n_top, allowance)

        columns = subset_columns(design, problem, average.models) | {"weight": average.weights}
        columns[name] = criteria.likelihood(name, average.models.sizes, average.models.unexplained)
        shown = "terms", "size", "rss", "r2", name, "weight"
        top_models = {title: [columns[title][row] for row in average.top] for title in shown}
        inclusion = problem.candidates.by_design_term(design, average.inclusion)
        details = Averaging(name, inclusion, top_models, dependencies_in(design, problem))
        if details.dependencies and not problem.core.basis.is_wide:
            submodel = Submodel(design, np.flatnonzero(inclusion).tolist())
            span = submodel.span(submodel.summary(sample.whole))
        (coef,), (intercept,) = sample.whole.unscale(average.scaled[None])
        return Fit(training, coef, float(intercept), span=span, details=details)

    def _describe(self, fit: Any) -> tuple[dict[str, Any], dict[str, Floats], list[str]]:
        weights, inclusion = fit.details.top_models["weight"], np.zeros(len(fit.coef))
        for term, value in zip(fit.design.terms, fit.details.inclusion, strict=True):
            inclusion[list(term.columns)] = value
        facts = {
            "weighted by": fit.details.criterion,
            "weight of the best model": f"{weights[0]:.3g}",
            f"weight of the best {len(weights)}": f"{sum(weights):.3g}",
        }
        return facts, {"inclusion": inclusion}, dependency_notes(fit.details.dependencies)
