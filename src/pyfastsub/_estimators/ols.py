"""Ordinary least squares with classical or robust standard errors."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit
from sklearn import get_config

from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._data.sample import Blocks, Sample
from pyfastsub._design import pair_with_rows
from pyfastsub._estimators.base import LinearModel
from pyfastsub._estimators.declarations import estimator, fit_of, fitted, setting
from pyfastsub._estimators.fitted import Classical, Fit, Submodel, Training
from pyfastsub._report.coefficients import INTERCEPT
from pyfastsub._report.summary import Summary
from pyfastsub._runtime.parameters import is_number, one_of, requiring
from pyfastsub._runtime.types import Ints
from pyfastsub._solvers.inference import Inference
from pyfastsub._solvers.sandwich import check_covariance, with_sandwich

_LABELS = {
    "rse": "RSE",
    "df_residual": "df",
    "r2": "R²",
    "adj_r2": "adjusted R²",
    "f_statistic": "F",
    "f_pvalue": "p(F)",
}

check_level = requiring(
    lambda level: is_number(level) and 0 < level < 1, "a number between 0 and 1, such as 0.95"
)


def _statistic(name: str) -> fitted:
    return fitted(lambda fit: fit.details.inference.statistics[name])


def _submodel(fit: Fit) -> Submodel:
    return Submodel(fit.design, fit.selected())


def _aliased(fit: Fit) -> list[str]:
    names = _submodel(fit).names
    return [names[j] for j in np.flatnonzero(fit.details.inference.is_aliased)]


def _total(
    sample: Sample, submodel: Submodel, kept: Ints | None, add_up: Callable[[Blocks], Any]
) -> Any:
    """`Sample.total` over the submodel's columns, or those of them that are `kept`."""
    return sample.total(partial(_add_picked, submodel, kept, add_up))


def _add_picked(submodel: Submodel, kept: Ints | None, add_up: Any, blocks: Blocks) -> Any:
    columns = slice(None) if kept is None else np.append(kept, -1)
    return add_up((submodel.block(rows)[:, columns], weights) for rows, weights in blocks)


def inference_on(
    summary: QRSummary, covariance: str, sample: Sample, submodel: Submodel, kept: Ints | None
) -> Inference:
    """From the summary of the submodel's columns, or of those `kept`, in the sample's rows."""
    groups = sample.clusters() if covariance == "cluster" else None
    if groups is not None and not groups.any():
        raise ValueError(
            f"covariance='cluster' needs at least 2 groups, but the {len(groups)} rows to fit "
            "are all in one. Give more groups, or use 'hc3'."
        )
    total = partial(_total, sample, submodel, kept)
    return with_sandwich(Inference.of(summary), covariance, summary.n_rows, total, groups)


def classical_fit(
    training: Training,
    terms: Sequence[int],
    summary: QRSummary,
    sample: Sample | None,
    covariance: str,
    *,
    is_selected: bool,
) -> Fit:
    """From the summary of these terms' `Submodel`. PRESS and a sandwich need the sample too."""
    submodel = Submodel(training.design, terms)
    if sample is None:
        inference, press = Inference.of(summary), np.nan
    else:
        inference = inference_on(summary, covariance, sample, submodel, None)
        total = partial(_total, sample, submodel, None) if is_selected else sample.total
        press = total(inference.press)
    coef = submodel.on_design(inference.coef)
    span = submodel.span(summary, np.flatnonzero(~inference.is_aliased))
    details = Classical(inference, press, is_selected, covariance)
    return Fit(training, coef, inference.intercept, tuple(terms), span, details=details)


@estimator
class OLS(LinearModel):
    """Least squares on all the terms, with the standard errors, tests and intervals of R's `lm`.

    Parameters
    ----------
    covariance : str, default "classical"
        "hc0" to "hc3" allow each row its own error variance, and "cluster" also lets the errors
        within each of `fit`'s groups depend on each other, as R's `vcovHC` and `vcovCL` do. The
        standard errors, tests and intervals all follow it, on `df_residual_` degrees of freedom.

    Attributes
    ----------
    stderr_, intercept_stderr_ : array, float
        The standard errors of `coef_` and `intercept_`.
    rss_, rse_, df_residual_ : float, float, int
        The weighted residual sum of squares, the residual standard error and its freedom.
    r2_, adj_r2_, f_statistic_, f_pvalue_ : float
        Against the model with only the intercept, or with nothing if there is none. F is Wald's
        under a robust covariance, and NaN if that is singular.
    press_ : float
        The weighted sum of squared leave-one-out errors. It is NaN if some row has leverage 1, and
        for a selected model's `ols()` that was given no rows.
    aliased_ : list of str
        The columns that depend on earlier ones. They get coefficient 0 and standard error NaN.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    >>> OLS(formula="bmi + bp").fit(X, y).conf_int().round(1)
                 lower  upper
    (Intercept) -247.3 -159.9
    bmi            7.1    9.9
    bp             0.9    1.8
    """

    _: KW_ONLY
    covariance: str = setting("classical", check_covariance)

    coef_names_ = fitted(lambda fit: _submodel(fit).names)
    _coef_ = fitted(lambda fit: fit.details.inference.coef)
    stderr_ = fitted(lambda fit: fit.details.inference.stderr)
    intercept_stderr_ = fitted(lambda fit: fit.details.inference.intercept_stderr)
    press_ = fitted(lambda fit: fit.details.press)
    aliased_ = fitted(_aliased)
    rss_ = _statistic("rss")
    rse_ = _statistic("rse")
    df_residual_ = _statistic("df_residual")
    r2_ = _statistic("r2")
    adj_r2_ = _statistic("adj_r2")
    f_statistic_ = _statistic("f_statistic")
    f_pvalue_ = _statistic("f_pvalue")

    def conf_int(self, level: float = 0.95) -> pd.DataFrame:
        """The `lower` and `upper` confidence limits of each coefficient, the intercept first."""
        table = self._estimates()
        margin = self._quantile(level) * table["stderr"]
        return pd.DataFrame({"lower": table["coef"] - margin, "upper": table["coef"] + margin})

    def predict_interval(
        self, X: Any, kind: str = "prediction", level: float = 0.95, sample_weight: Any = None
    ) -> pd.DataFrame:
        """The `lower` and `upper` limits for each row.

        `kind="confidence"` bounds the mean response. `kind="prediction"` bounds a new observation,
        whose precision is `sample_weight` (1 by default).
        """
        one_of("prediction", "confidence")("kind", kind)
        _, sample_weight, _ = pair_with_rows(X, None, sample_weight, None)
        fit = fit_of(self)
        centre, inference = fit.predict(X), fit.details.inference
        variance = inference.variance(_submodel(fit).matrix(X, warn=False))
        if kind == "prediction":
            weights = np.asarray(1 if sample_weight is None else sample_weight, dtype=np.float64)
            if weights.shape not in ((), centre.shape) or not (weights > 0).all():
                raise ValueError("sample_weight must be a positive number, or one for each row.")
            variance += 1 / weights
        margin = self._quantile(level) * inference.statistics["rse"] * np.sqrt(variance)
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame({"lower": centre - margin, "upper": centre + margin}, index=index)

    def press(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """PRESS, given again the rows that the model was fitted on."""
        fit = fit_of(self)
        y, sample_weight, _ = pair_with_rows(X, fit.design.y_for(X, y), sample_weight, None)
        matrix = _submodel(fit).matrix(X, warn=True)
        weights = np.ones(len(matrix)) if sample_weight is None else sample_weight
        rows = np.column_stack([matrix, y, weights]).astype(np.float64)
        rows[:, -2] -= fit.design.offset(X)
        rows = rows[(rows[:, -1] > 0) & ~np.isnan(rows).any(axis=1)]
        if len(rows) != (n_rows := fit.training.n_rows):
            raise ValueError(f"PRESS needs the {n_rows} training rows, not {len(rows)} rows.")
        return float(fit.details.inference.press([(rows[:, :-1], rows[:, -1])]))

    def summary(self) -> Summary:
        """The classical table: estimates, standard errors, t and p, with RSE, F and PRESS."""
        fit, table = fit_of(self), self._estimates()
        statistics, is_selected = fit.details.inference.statistics, fit.details.is_selected
        table["t"] = table["coef"] / table["stderr"]
        table["p"] = 2 * stdtr(statistics["df_residual"], -table["t"].abs())
        facts = {label: statistics[name] for name, label in _LABELS.items()}
        notes = []
        if (covariance := fit.details.covariance) != "classical":
            facts["covariance"] = covariance
            kind = "clustered by group" if covariance == "cluster" else covariance.upper()
            notes.append(
                f"The standard errors are robust ({kind}), and F is the Wald test on them."
            )
        if statistics["df_residual"] and table["stderr"].isna().sum() > len(_aliased(fit)):
            notes.append(
                f"An estimate that rests on a row of leverage 1 has no {covariance.upper()} error."
            )
        if aliased := _aliased(fit):
            cause = "being constant or dependent on earlier columns"
            notes.append(f"Not estimable, {cause}: {', '.join(aliased)}.")
        if not statistics["df_residual"]:
            notes.append("No degrees of freedom are left to estimate the error from.")
        if is_selected:
            notes.append(
                "These p-values and intervals assume that the terms were fixed beforehand. They "
                "were selected on the same rows, so the p-values are too small and the intervals "
                "too narrow."
            )
        if is_selected and np.isnan(fit.details.press) and covariance == "classical":
            notes.append("PRESS needs the rows: call press(X, y).")
        names, terms = list(table.index), [fit.design.terms[i].name for i in fit.selected()]
        return replace(
            self._heading(facts | {"PRESS": fit.details.press}, notes),
            names=names,
            columns=table.to_dict("list"),
            unnamed=[t for t in terms if is_selected and not any(t in name for name in names)],
        )

    def _solve(self, training: Training, sample: Sample) -> Fit:
        terms = range(len(training.design.terms))
        return classical_fit(
            training, terms, sample.whole, sample, self.covariance, is_selected=False
        )

    def _uses_groups(self) -> bool:
        return self.covariance == "cluster"

    def _check_groups(self) -> None:
        if not (self._uses_groups() or get_config()["enable_metadata_routing"]):
            raise ValueError(
                f"groups would not be used with covariance={self.covariance!r}. Leave out groups, "
                "choose covariance='cluster', or give them to compare."
            )

    def _estimates(self) -> pd.DataFrame:
        fit = fit_of(self)
        inference, first = fit.details.inference, 0 if fit.training.has_intercept else 1
        columns = {
            "coef": np.append(fit.intercept, inference.coef),
            "stderr": np.append(inference.intercept_stderr, inference.stderr),
        }
        return pd.DataFrame(columns, index=[INTERCEPT, *_submodel(fit).names]).iloc[first:].copy()

    def _quantile(self, level: float) -> float:
        check_level("level", level)
        return float(stdtrit(self.df_residual_, (1 + level) / 2))
