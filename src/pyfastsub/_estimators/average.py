"""The average of all subset models."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pyfastsub._data.sample import Sample
from pyfastsub._data.splits import generator
from pyfastsub._design import Design
from pyfastsub._estimators import families
from pyfastsub._estimators.base import LinearModel
from pyfastsub._estimators.declarations import estimator, fit_of, fitted, setting
from pyfastsub._estimators.fitted import Averaging, Fit, Submodel, Training
from pyfastsub._report.coefficients import INTERCEPT, dependency_notes
from pyfastsub._report.plots.bars import draw_proportions
from pyfastsub._report.plots.canvas import Axes
from pyfastsub._report.plots.subsets import draw_top_map, draw_weighted_map
from pyfastsub._runtime.allowance import Allowance, TimeLimit, check_time_limit
from pyfastsub._runtime.executors import check_executor
from pyfastsub._runtime.parameters import (
    check_count,
    check_flag,
    check_seed,
    integer,
    is_number,
    one_of,
    reject,
)
from pyfastsub._runtime.progress import Progress
from pyfastsub._runtime.types import Floats
from pyfastsub._runtime.warning import warn
from pyfastsub._selection.criteria import LIKELIHOOD_CRITERIA, Criteria
from pyfastsub._selection.subset_paths import dependencies_in, subset_columns
from pyfastsub._solvers.averaging import Average, Models
from pyfastsub._solvers.candidates import check_conflicts, check_requires
from pyfastsub._solvers.glm import GlmProblem, pose
from pyfastsub._solvers.glm_models import GlmModels
from pyfastsub._solvers.linear_models import LinearModels
from pyfastsub._solvers.priors import apply_prior, check_prior
from pyfastsub._solvers.sampling import sample_models
from pyfastsub._solvers.subsets import SubsetProblem
from pyfastsub._solvers.summing import sum_models

_STDERR, _CONDITIONAL_COEF, _CONDITIONAL_STDERR = range(3)
_NEGLIGIBLE_WEIGHT = 1e-12
_OPEN_STDERR = 1e5  # the core gives 1e6 to what a separated model leaves open


def _by_term(fit: Fit, values: Floats, name: str) -> pd.Series:
    return pd.Series(values, index=[term.name for term in fit.design.terms], name=name)


def _inclusion(fit: Fit) -> pd.Series:
    return _by_term(fit, fit.details.inclusion, "inclusion")


def _inclusion_error(fit: Fit) -> pd.Series:
    error = fit.details.inclusion_error
    return _by_term(fit, 0 * fit.details.inclusion if error is None else error, "inclusion_error")


def _estimates(fit: Fit) -> Floats:
    estimates: Floats | None = fit.details.estimates
    return np.full((3, len(fit.coef) + 1), np.nan) if estimates is None else estimates


def _top_models(
    design: Design, models: LinearModels, criteria: Criteria, name: str, average: Average
) -> dict[str, list[Any]]:
    top = models.problem.fit(average.top)
    described = subset_columns(design, models.problem, top)
    value = criteria.likelihood(name, top.sizes, top.unexplained)
    log_fit = models.log_fit(top.sizes, top.unexplained)  # finite even for perfect fits
    columns = {
        **{title: described[title] for title in described if title not in ("rank", "terms")},
        "df": criteria.n_parameters(top.sizes).astype(np.intp),
        "loglik": (criteria.penalty(name, top.sizes) - value) / 2,
        name: value,
        "delta": 2 * (log_fit[0] - log_fit),
        "weight": average.weights,
        "cumulative_weight": np.minimum(average.weights.cumsum(), 1),
    }
    return {"terms": described["terms"]} | {title: own.tolist() for title, own in columns.items()}


def _left_open(design: Design, stderr: Floats, separated_share: float) -> list[str]:
    """The terms to which separated models give a huge variance. `stderr` is per spread."""
    is_open = stderr > _OPEN_STDERR * np.sqrt(separated_share)
    return [term.name for term in design.terms if is_open[list(term.columns)].any()]


@estimator
class ModelAverage(LinearModel):
    """Every model of the terms, weighted by exp(-criterion / 2) and by any prior.

    The sum is exact up to about four billion models. Past that, Markov chains sample them, and
    `inclusion_error_` says how far off the answer may be.

    A set of terms in which one adds nothing is the smaller model, and counts once. A saturated
    model has weight 0. Perfect fits share all the weight, in proportion to exp(-penalty / 2).
    `coef_` is the weighted mean over the models, with 0 where one leaves a column out. Other
    families are averaged on the link's scale, and take a fit for each model: the sum is exact up
    to about 100,000 models of 1,000 rows.

    Parameters
    ----------
    criterion : "auto", "bic", "aic", "aicc", "ebic" or "ebicc", default "auto"
        "auto" is "bic" with at least five rows per candidate column, and else "ebicc".
    {family}
    n_top : int, default 10
        The length of `top_models_`.
    max_size : int, optional
        Larger models, in columns, have no weight.
    prior_inclusion : float or dict, optional
        The prior probability of every optional term, or of some by name; by default 0.5. A model's
        weight is multiplied by the odds of its terms, also under "ebic" and "ebicc", which have a
        prior of their own. 1 is the same as `include`, and 0 as `exclude`.
    {candidates}
    time_limit : "auto", float or None, default "auto"
        "auto" is a budget of work, under which every run gives the same answer. A number is
        seconds: the sum is exact if it fits, and else sampled. None is exact to about 2^40 models.
    random_state : int, default 0
        Seeds the sample.
    {executor}

    Attributes
    ----------
    inclusion_ : Series
        Per term, the weight of the models that hold it.
    inclusion_error_ : Series
        0 where that is exact, and else at least three Monte Carlo standard errors.
    stderr_, intercept_stderr_ : array, float
        The root of the weighted mean of variance + (b - mean b)², with 0 and 0 for a column that is
        out or aliased: Burnham and Anderson's revised formula.
    conditional_coef_, conditional_stderr_ : arrays
        As `coef_` and `stderr_`, over the models that hold the column. NaN if none does.
    top_models_ : DataFrame
        terms, size, rss, r2, df, loglik, the criterion, delta (its excess over the first row's),
        weight and cumulative_weight, heaviest first. In a sample, the heaviest that were found.
    criterion_ : str
        The criterion that gave the weights.
    dependencies_ : dict
        For each design column that is a linear combination of earlier ones, their names.
    {classes}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> ModelAverage().fit(X, y).inclusion_[["age", "bmi"]].round(2).to_dict()
    {'age': 0.05, 'bmi': 1.0}
    """

    criterion: str = setting("auto", one_of("auto", *LIKELIHOOD_CRITERIA))
    _: KW_ONLY
    family: str = setting("gaussian", families.check_family)
    n_top: int = setting(10, check_count)
    max_size: int | None = setting(None, integer(0))
    prior_inclusion: Any = setting(None, check_prior)
    include: Any = None
    exclude: Any = None
    terms: Any = None
    hierarchy: bool = setting(True, check_flag)
    requires: Any = setting(None, check_requires)
    conflicts: Any = setting(None, check_conflicts)
    time_limit: TimeLimit = setting("auto", check_time_limit)
    random_state: Any = setting(0, check_seed)
    executor: Any = setting(None, check_executor)

    inclusion_ = fitted(_inclusion)
    inclusion_error_ = fitted(_inclusion_error)
    stderr_ = fitted(lambda fit: _estimates(fit)[_STDERR, :-1])
    intercept_stderr_ = fitted(lambda fit: float(_estimates(fit)[_STDERR, -1]))
    conditional_coef_ = fitted(lambda fit: _estimates(fit)[_CONDITIONAL_COEF, :-1])
    conditional_stderr_ = fitted(lambda fit: _estimates(fit)[_CONDITIONAL_STDERR, :-1])
    top_models_ = fitted(lambda fit: pd.DataFrame(fit.details.top_models))
    criterion_ = fitted(lambda fit: fit.details.criterion)
    dependencies_ = fitted(lambda fit: fit.details.dependencies)
    classes_, predict_proba = families.classes, families.predict_proba
    decision_function = families.decision_function

    def conf_int(self, level: float = 0.95, *, conditional: bool = False) -> pd.DataFrame:
        """The `lower` and `upper` limits, the intercept first: `coef_` and a normal quantile of
        `stderr_` either side, or the same for the `conditional` figures."""
        if not (is_number(level) and 0 < level < 1):
            reject("level", level, "a number between 0 and 1, such as 0.95")
        check_flag("conditional", conditional)
        fit = fit_of(self)
        stderr, *if_in = _estimates(fit)
        centre, spread = if_in if conditional else (np.append(fit.coef, fit.intercept), stderr)
        margin = ndtri((1 + level) / 2) * spread
        limits = {"lower": np.roll(centre - margin, 1), "upper": np.roll(centre + margin, 1)}
        table = pd.DataFrame(limits, index=[INTERCEPT, *fit.design.coef_names])
        return table if fit.training.has_intercept else table.iloc[1:].copy()

    def plot_inclusion(self, *, max_terms: int = 60, ax: Axes | None = None) -> Axes:
        """A bar for each of the `max_terms` terms with the highest `inclusion_`."""
        return draw_proportions(_inclusion(fit_of(self)), "Inclusion probability", max_terms, ax)

    def plot_subsets(self, *, max_terms: int = 60, ax: Axes | None = None) -> Axes:
        """Which terms are in each of `top_models_`."""
        return draw_top_map(pd.DataFrame(fit_of(self).details.top_models), max_terms, ax)

    def plot_top_models(self, *, max_terms: int = 60, ax: Axes | None = None) -> Axes:
        """The same map, with each model as wide as its weight."""
        return draw_weighted_map(pd.DataFrame(fit_of(self).details.top_models), max_terms, ax)

    def _pose(self, design: Design, sample: Sample) -> tuple[SubsetProblem, Floats]:
        """The problem, and each candidate's prior log odds."""
        rules = self.include, self.exclude, self.hierarchy, self.requires, self.conflicts
        candidates, log_odds = apply_prior(design, self.prior_inclusion, *rules)
        return pose(sample.whole, candidates), log_odds

    def _allowance(self, label: str) -> Allowance:
        bar = Progress(self.progress, label)
        return Allowance.of(self.time_limit, bar, self.n_jobs, self.executor)

    def _average(self, models: Models) -> Average:
        allowance = self._allowance("Averaging")
        with allowance.bar:
            if average := sum_models(models, self.n_top, allowance):
                return average
        allowance.bar = Progress(self.progress, "Sampling")
        with allowance.bar:
            seed = int(generator(self.random_state).random() * 2**53)
            return sample_models(models, self.n_top, allowance, seed)

    def _solve(self, training: Training, sample: Sample) -> Fit:
        design, whole, span = training.design, sample.whole, None
        problem, log_odds = self._pose(design, sample)
        if self.max_size is not None and self.max_size < problem.min_size:
            raise ValueError(
                f"max_size={self.max_size} is below the {problem.min_size} columns of include."
            )
        criteria = Criteria.of(problem)
        name = criteria.resolve(self.criterion)
        scoring = criteria.scoring(name, problem.largest_size(self.max_size))
        models = (GlmModels if isinstance(problem, GlmProblem) else LinearModels).of(
            problem, scoring, log_odds
        )
        average = self._average(models)

        coef, intercept, estimates = models.unscale(average)
        inclusion = problem.candidates.by_design_term(design, average.inclusion)
        error = average.error
        if error is not None:
            error = problem.candidates.by_design_term(design, error)
        top_models = _top_models(design, models, criteria, name, average)
        dependencies = dependencies_in(design, problem)
        separating = None
        if (share := models.separated_share(average)) > _NEGLIGIBLE_WEIGHT:
            separating = _left_open(design, estimates[_STDERR, :-1] * whole.spread, share)
            warn(families.separation_note(separating, is_average=True), families.SeparationWarning)
        details = Averaging(name, inclusion, top_models, dependencies, estimates, error, separating)
        if dependencies and not problem.core.basis.is_wide:
            submodel = Submodel(design, np.flatnonzero(inclusion).tolist())
            span = submodel.span(submodel.summary(whole))
        return Fit(training, coef, intercept, span=span, details=details)

    def _describe(self, fit: Any) -> tuple[dict[str, Any], dict[str, Floats], list[str]]:
        weights, inclusion = fit.details.top_models["weight"], np.zeros(len(fit.coef))
        for term, value in zip(fit.design.terms, fit.details.inclusion, strict=True):
            inclusion[list(term.columns)] = value
        facts = {
            "weighted by": fit.details.criterion,
            "weight of the best model": f"{weights[0]:.3g}",
            f"weight of the best {len(weights)}": f"{sum(weights):.3g}",
        }
        ratios, notes = families.describe(fit, {k: v[0] for k, v in fit.details.top_models.items()})
        notes += dependency_notes(fit.details.dependencies)
        if (error := fit.details.inclusion_error) is not None:
            facts["sampled, with inclusion to within"] = f"{error.max():.2g}"
        if (estimates := fit.details.estimates) is None:
            notes.append("This model was stored without standard errors. Fit it again for them.")
            return facts, {"inclusion": inclusion}, notes
        stderr, conditional_coef, conditional_stderr = estimates
        columns = {
            **ratios,
            "stderr": stderr,
            "inclusion": inclusion,
            "conditional_coef": conditional_coef,
            "conditional_stderr": conditional_stderr,
        }
        return facts, columns, notes
