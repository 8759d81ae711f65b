"""The average of all subset models."""

from typing import Any

import numpy as np
import pandas as pd

from pyfastsub._data.sample import Sample
from pyfastsub._design import Design
from pyfastsub._estimators.searching import ExactModel
from pyfastsub._estimators.subsets import subset_columns
from pyfastsub._report.plots.bars import draw_proportions
from pyfastsub._report.plots.canvas import Axes
from pyfastsub._report.plots.subsets import draw_top_map
from pyfastsub._runtime.parameters import check_count, check_option
from pyfastsub._runtime.progress import ProgressOption
from pyfastsub._runtime.types import Floats
from pyfastsub._selection.criteria import LIKELIHOOD_CRITERIA, Criteria
from pyfastsub._solvers.all_subsets import average_models


class ModelAverage(ExactModel):
    """Every subset of the terms, weighted by exp(-criterion / 2). Exact: nothing is sampled.

    A subset with an idle term, or with no residual freedom, has weight 0. Perfect fits share
    all the weight, in proportion to exp(-penalty / 2).

    Parameters
    ----------
    criterion : "auto", "bic", "aic", "aicc", "ebic" or "ebicc", default "auto"
    n_top : int, default 10
        The length of `top_models_`.
    time_limit, executor
        See `ExactModel`. Running out of time raises TimeoutError.
    include, exclude, terms, hierarchy
        See `TermModel`.
    fit_intercept, formula, missing, n_jobs, progress
        See `LinearModel`.

    Attributes
    ----------
    coef_, intercept_
        Weighted means over the models, counting 0 where a model leaves a column out.
    inclusion_ : Series
        Per term, the weight of the models that hold it.
    top_models_ : DataFrame
        terms, size, rss, r2, the criterion and weight, heaviest first.
    """

    criterion: str
    n_top: int

    def __init__(
        self,
        criterion: str = "auto",
        *,
        n_top: int = 10,
        include: Any = None,
        exclude: Any = None,
        terms: Any = None,
        hierarchy: bool = True,
        time_limit: float | None = None,
        executor: Any = None,
        fit_intercept: bool = True,
        formula: str | None = None,
        missing: str = "raise",
        n_jobs: int | None = None,
        progress: ProgressOption = "auto",
    ) -> None:
        self._keep_parameters(locals())

    @property
    def inclusion_(self) -> pd.Series:
        self._check_fitted()
        names = [term.name for term in self._design.terms]
        return pd.Series(self._inclusion, index=names, name="inclusion")

    @property
    def top_models_(self) -> pd.DataFrame:
        self._check_fitted()
        return pd.DataFrame(self._top_models)

    def plot_inclusion(self, *, max_terms: int = 60, ax: Axes | None = None) -> Axes:
        """A bar for each of the `max_terms` terms with the highest `inclusion_`."""
        return draw_proportions(self.inclusion_, "Inclusion probability", max_terms, ax)

    def plot_subsets(self, *, max_terms: int = 60, ax: Axes | None = None) -> Axes:
        """Which terms are in each of `top_models_`."""
        return draw_top_map(self.top_models_, max_terms, ax)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_option("criterion", self.criterion, ("auto", *LIKELIHOOD_CRITERIA))
        check_count("n_top", self.n_top)

    def _fit(self, design: Design, sample: Sample) -> None:
        problem = self._pose(sample.whole, self._candidates(design))
        criteria = Criteria.of(problem)
        self.criterion_ = criteria.resolve(self.criterion)
        scoring = criteria.scoring(self.criterion_, problem.largest_size(None))
        average = average_models(problem, scoring, self.n_top, self._allowance())
        coef, intercept = sample.whole.unscale(average.scaled)
        self.coef_, self.intercept_ = coef, float(intercept)
        self._inclusion = problem.candidates.by_design_term(design, average.inclusion)

        columns = subset_columns(design, problem, average.models) | {"weight": average.weights}
        columns |= criteria.table(average.models.sizes, average.models.unexplained)
        self._top_models = {
            name: [columns[name][row] for row in average.top]
            for name in ("terms", "size", "rss", "r2", self.criterion_, "weight")
        }

    def _summary_facts(self) -> dict[str, Any]:
        weights = self._top_models["weight"]
        return {
            "weighted by": list(self._top_models)[-2],
            "weight of the best model": f"{weights[0]:.3g}",
            f"weight of the best {len(weights)}": f"{sum(weights):.3g}",
        }

    def _summary_columns(self) -> dict[str, Floats]:
        inclusion = np.zeros(len(self.coef_))
        for term, value in zip(self._design.terms, self._inclusion, strict=True):
            inclusion[list(term.columns)] = value
        return {"inclusion": inclusion}
