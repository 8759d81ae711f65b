"""Confidence intervals for a selected model's coefficients that allow for the selection."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri, stdtrit
from sklearn.base import clone

from pyfastsub._analysis.refitting import family_of, make_refitter
from pyfastsub._analysis.resampling import _check_selector, _last_selector
from pyfastsub._data.observations import Observations
from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._data.sample import Sample, WorkingSample
from pyfastsub._data.splits import generator, make_splits, number_groups
from pyfastsub._design import Design, pair_with_rows
from pyfastsub._design.wording import listing
from pyfastsub._estimators.base import LinearModel
from pyfastsub._estimators.families import refuse_unless_gaussian
from pyfastsub._estimators.fitted import Submodel
from pyfastsub._estimators.ols import check_level, inference_on
from pyfastsub._estimators.stepwise import ForwardStepwise
from pyfastsub._estimators.subsets import SubsetModel
from pyfastsub._runtime.parameters import check_seed, integer, is_number, one_of, reject
from pyfastsub._runtime.progress import Progress
from pyfastsub._runtime.threads import blas_threads_for
from pyfastsub._runtime.types import Floats, Ints
from pyfastsub._runtime.warning import warn
from pyfastsub._solvers.candidates import Candidates
from pyfastsub._solvers.glm import GlmProblem
from pyfastsub._solvers.inference import Inference, determined_columns, independent_columns
from pyfastsub._solvers.posi import ModelSpace
from pyfastsub._solvers.sandwich import check_covariance

_N_DRAWS, _TEST_FRACTION = 1000, 0.5
_SEPARATED = 1e-7  # the deviance of a row that a separated model fits exactly


class IntervalWarning(UserWarning):
    """`valid_intervals` took an upper bound for its constant, or has no interval for a column.

    Examples
    --------
    >>> import warnings
    >>> warnings.simplefilter("ignore", IntervalWarning)  # the table's attrs say the same
    """


class _Estimates(NamedTuple):
    """`coef` is NaN where the rows do not determine it. `quantile` multiplies `stderr`."""

    coef: Floats
    stderr: Floats
    quantile: float


def valid_intervals(
    estimator: Any,
    X: Any,
    y: Any = None,
    method: str = "posi",
    level: float = 0.95,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    covariance: str = "classical",
    n_draws: int = _N_DRAWS,
    test_fraction: float = _TEST_FRACTION,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Select a model, and give intervals for its unpenalised coefficients that hold all the same.

    The target of each is the coefficient in the selected model, which need not be the true one.

    Parameters
    ----------
    estimator
        `BestSubset`, a stepwise method or `Lasso`. For "split" also a scikit-learn selector, a
        pipeline, whose last selector counts, or a grid search over one. It is cloned, not changed,
        and its `n_jobs` and `progress` apply.
    X, y
        As for `fit`. For "split", X must be in memory.
    method : "posi" or "split", default "posi"
        "posi" uses all the rows, and widens the intervals until they hold at once for every
        coefficient of every model that the estimator's rules and sizes allow. It assumes
        independent normal errors of equal variance, which the full model estimates. Where those
        models are too many, as past 26 columns, it takes an upper bound and warns.
        "split" selects on some rows, and gives the usual intervals on the others, each at `level`.
        It serves every `family`, on the link's scale.
    level : float, default 0.95
    sample_weight, groups
        As for `fit`. "split" keeps each group on one side.
    covariance : str, default "classical"
        For "split": that of `OLS`.
    n_draws : int, default 1000
        For "posi": the number of simulated responses.
    test_fraction : float, default 0.5
        For "split": the share of the rows that is kept from the selection.
    random_state
        Seeds the draws or the split. The result does not depend on the threads.

    Returns
    -------
    DataFrame
        coef, stderr, lower and upper for each column of the selected terms, without the intercept.
        Its `attrs` have the `selected` terms, the `constant` that multiplies stderr, and under
        `not_estimable` the reason for each row with NaN. For "posi" they also have the Monte Carlo
        `constant_error`, and `is_bound`. For "split" they have the positions of the `test_rows`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> valid_intervals(BestSubset(max_size=2), X, y).round()
         coef  stderr  lower  upper
    bmi   7.0     1.0    5.0    9.0
    s5   56.0     6.0   39.0   73.0
    """
    one_of("posi", "split")("method", method)
    check_level("level", level)
    check_covariance("covariance", covariance)
    integer(100, 10_000_000)("n_draws", n_draws)
    if not (is_number(test_fraction) and 0 < test_fraction < 1):
        reject("test_fraction", test_fraction, "a number between 0 and 1")
    check_seed("random_state", random_state)
    _check_selector(estimator.estimator if _is_search(estimator) else estimator)
    if getattr(estimator, "size", None) is not None and getattr(estimator, "criterion_", None):
        raise ValueError(
            f"size={estimator.size} was chosen from the data by {estimator.criterion_!r}, which "
            "the intervals must allow for. Pass an estimator with that criterion and no size."
        )
    for name, value, default, owner in [
        ("covariance", covariance, "classical", "split"),
        ("test_fraction", test_fraction, _TEST_FRACTION, "split"),
        ("n_draws", n_draws, _N_DRAWS, "posi"),
    ]:
        if value != default and method != owner:
            raise ValueError(f"{name}={value!r} is for method={owner!r}. Choose that, or omit it.")
    data = X, *pair_with_rows(X, y, sample_weight, groups)
    if method == "posi":
        table = _simultaneous(estimator, data, level, n_draws, random_state)
    else:
        table = _split(estimator, data, level, covariance, test_fraction, random_state)
    if lacking := table.attrs["not_estimable"]:
        first, reason = next(iter(lacking.items()))
        message = (
            f"There is no interval for {listing(map(repr, lacking))}. For {first!r}, {reason}. "
            "attrs['not_estimable'] has each reason."
        )
        warn(message, IntervalWarning)
    return table


def _simultaneous(
    estimator: Any, data: tuple[Any, Any, Any, Any], level: float, n_draws: int, random_state: Any
) -> pd.DataFrame:
    if not isinstance(estimator, LinearModel):
        raise ValueError(
            "method='posi' must know which models can be chosen, so it takes BestSubset, a "
            f"stepwise method or Lasso. Use method='split' for a {type(estimator).__name__}."
        )
    model, groups = clone(estimator), data[-1]
    model._check_settings()
    refuse_unless_gaussian(model, "method='posi'", "Use method='split'.")
    if groups is not None and not model._uses_groups():
        raise ValueError(
            "groups would not be used: method='posi' takes the rows to be independent. Leave them "
            "out, or use method='split' with covariance='cluster'."
        )
    design, sample = model._read(*data)
    with blas_threads_for(sample.rows.n_rows, sample.rows.n_columns, sample.n_threads):
        space = _model_space(model, design, sample)
        if space.freedom < 1:
            raise ValueError(
                f"method='posi' estimates the error from the full model, but that fits all "
                f"{sample.whole.n_rows} rows exactly. Use method='split'."
            )
        terms = model._fit_sample(design, sample).selected()
        with Progress(model.progress, "Simulating") as progress:
            draws = n_draws, generator(random_state)
            constant = space.constant(level, *draws, sample.n_threads, progress)
        submodel = Submodel(design, terms)
        kept = submodel.positions_of([j for columns in space.columns for j in columns])
        summary = submodel.summary(sample.whole).take(kept)
        inference, is_determined = Inference.of(summary), determined_columns(summary)
    if constant.is_bound:
        message = (
            "The allowed models are too many to visit, so the constant is a proven upper bound, "
            f"{constant.value:.3g}, and the intervals are wider than they need be. Give a max_size "
            "or fewer terms, or use method='split'."
        )
        warn(message, IntervalWarning)
    coef = np.where(is_determined, inference.coef, np.nan)
    estimates = _Estimates(coef, space.rse * inference.unit_stderr, constant.value)
    table = _table(design, terms, kept, estimates, "the selected model")
    table.attrs.update(constant_error=constant.error, is_bound=constant.is_bound)
    return table


def _model_space(model: Any, design: Design, sample: Sample) -> ModelSpace:
    if not isinstance(model, SubsetModel):  # the lasso may keep any terms
        candidates = Candidates.of(design, model.include, None, hierarchy=False)
        return ModelSpace(sample.whole, candidates, 0, None)
    sizes = (0, model.max_size) if model.size is None else (model.size, model.size)
    if np.any(getattr(model, "alpha", 0)):  # Its sizes count columns, whose rank may be less.
        sizes = 0, sizes[1]
    return ModelSpace(sample.whole, model._candidates(design), *sizes)


def _split(
    estimator: Any,
    data: tuple[Any, Any, Any, Any],
    level: float,
    covariance: str,
    fraction: float,
    random_state: Any,
) -> pd.DataFrame:
    X, y, weights, groups = data
    refitter = make_refitter(estimator, *data)
    usable = refitter.usable
    numbers = None if groups is None else number_groups(groups, refitter.n_given, usable)
    n_units = len(usable) if numbers is None else numbers.max() + 1
    if n_units < 2 or (numbers is None and np.ceil(fraction * n_units) >= n_units):
        raise ValueError(
            f"test_fraction={fraction} of {n_units} {'rows' if groups is None else 'groups'} "
            "leaves none to select on. Lower it, or give more."
        )
    (split,) = make_splits(fraction, random_state, len(usable), None, (None, None, numbers))
    train, test = np.delete(usable, split.test), usable[split.test]
    try:
        model = refitter.fit(train)
    except ValueError as error:
        error.add_note(f"valid_intervals: the selection had {len(train)} of {len(usable)} rows.")
        raise
    design, sample, terms = _selected_terms(model, X, y, weights)
    submodel, rows = Submodel(design, terms), sample.rows
    test = test if rows.kept is None else np.intersect1d(test, rows.kept)
    tested = rows.take(test if rows.kept is None else rows.kept.searchsorted(test))
    labels = None if groups is None else np.asarray(groups)[test]
    with blas_threads_for(rows.n_rows, rows.n_columns, sample.n_threads):
        # All the rows say what the coefficients mean, so that the split cannot move a baseline.
        kept = independent_columns(submodel.summary(sample.whole))
        sample = Sample(tested, sample.centred, sample.n_threads, (None, None, labels))
        estimates = _refit(sample, submodel, kept, covariance, level)
    which = "the test rows" + " that are not separated" * (not design.family.is_gaussian)
    table = _table(design, terms, kept, estimates, which)
    table.attrs["test_rows"] = test.tolist()
    return table


def _refit(
    sample: Sample, submodel: Submodel, kept: Ints, covariance: str, level: float
) -> _Estimates:
    """These columns of the submodel, fitted to rows that had no part in choosing them."""
    if isinstance(sample.whole, Observations):
        return _refit_by_likelihood(sample, sample.whole, submodel, kept, covariance, level)
    summary = submodel.summary(sample.whole).take(kept)
    inference = inference_on(summary, covariance, sample, submodel, kept)
    if (freedom := inference.statistics["df_residual"]) < 1:
        raise ValueError(
            f"The {len(kept)} selected columns fit the {summary.n_rows} test rows exactly. Raise "
            "test_fraction, or select fewer."
        )
    coef = np.where(determined_columns(summary), inference.coef, np.nan)
    return _Estimates(coef, inference.stderr, float(stdtrit(freedom, (1 + level) / 2)))


def _refit_by_likelihood(
    sample: Sample,
    data: Observations,
    submodel: Submodel,
    kept: Ints,
    covariance: str,
    level: float,
) -> _Estimates:
    """Wald's intervals. Rows that the model separates determine no coefficient."""
    columns = submodel.block(np.column_stack([data.X, data.y]))[:, kept]
    own = data.with_columns(submodel.summary(data.without_rows()).take(kept), columns)
    problem = GlmProblem(own, Candidates([(0,)], [tuple(range(len(kept)))], [()], [()], [0], []))
    working = WorkingSample(sample, data, predictor := problem.predictor([0]))
    summary = submodel.summary(working.whole).take(kept)
    is_determined = determined_columns(own)
    if problem.is_separated([0]):
        inside = (data.family.deviance(data.y, predictor) > _SEPARATED) | (data.y % 1 > 0)
        inside |= (data.y > 0) & (data.family.name == "poisson")
        rows = np.column_stack([columns, data.y])[inside]
        is_determined &= inside.any() and determined_columns(
            QRSummary.from_rows(rows, None, data.centred)
        )
    inference = inference_on(summary, covariance, working, submodel, kept)
    stderr = inference.unit_stderr if covariance == "classical" else inference.stderr
    coef = np.where(is_determined, problem.fit([[0]]).scaled[0, :-1], np.nan)
    return _Estimates(coef, stderr, float(ndtri((1 + level) / 2)))


def _is_search(estimator: Any) -> bool:
    return bool(getattr(estimator, "refit", False)) and hasattr(estimator, "estimator")


def _selected_terms(
    model: Any, X: Any, y: Any, weights: Any
) -> tuple[Design, Sample, Sequence[int]]:
    """All the rows as a fitted model's last selector sees them, and the terms that it chose."""
    model = model.best_estimator_ if _is_search(model) else model
    place, selector = _last_selector(model)
    seen = model[:place].transform(X) if place else X
    is_own = isinstance(selector, LinearModel)
    if (
        place
        and not hasattr(seen, "columns")
        and not (is_own and (selector.formula or getattr(selector, "terms", None)))
    ):
        with suppress(AttributeError):  # a step that cannot name its columns
            names = model[:place].get_feature_names_out()
            seen = pd.DataFrame(seen.toarray() if sparse.issparse(seen) else seen, columns=names)
    if place:  # the rows are paired already, and a step may have lost their labels
        y, weights = (None if each is None else np.asarray(each) for each in (y, weights))
    reader = selector if is_own else ForwardStepwise(family=family_of(model) or "gaussian")
    design, sample = reader._read(seen, y, weights, None)
    if is_own and selector._fit.design.input_names == design.input_names:
        return design, sample, design.find_terms(selector.selected_, "selected_")
    return design, sample, selector.get_support(indices=True).tolist()


def _table(
    design: Design, terms: Sequence[int], kept: Ints, estimates: _Estimates, rows: str
) -> pd.DataFrame:
    """`estimates` are of the `kept` among the columns of these terms' `Submodel`."""
    names = pd.Index(Submodel(design, terms).names, dtype=object)
    coef, stderr = np.full((2, len(names)), np.nan)
    coef[kept] = estimates.coef
    stderr[kept] = np.where(np.isnan(estimates.coef), np.nan, estimates.stderr)
    margin = estimates.quantile * stderr
    columns = {"coef": coef, "stderr": stderr, "lower": coef - margin, "upper": coef + margin}
    table, reasons = pd.DataFrame(columns, index=names), {}
    for j in np.flatnonzero(np.isnan(stderr)):
        if j not in kept:
            reasons[names[j]] = "the column is constant or follows from others"
        elif np.isnan(coef[j]):
            reasons[names[j]] = f"the column is constant or confounded with others in {rows}"
        else:
            reasons[names[j]] = "the estimate rests on a row of leverage 1"
    selected = [design.terms[term].name for term in terms]
    table.attrs.update(selected=selected, constant=estimates.quantile, not_estimable=reasons)
    return table
