"""Ordinary least squares with classical inference."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import fdtrc, stdtr, stdtrit

from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._data.sample import Sample
from pyfastsub._design import Design, pair_with_rows
from pyfastsub._estimators.base import INTERCEPT, LinearModel, term_columns
from pyfastsub._report.summary import Summary
from pyfastsub._runtime.parameters import check_option, is_number, reject
from pyfastsub._runtime.types import Floats, Ints
from pyfastsub._solvers.least_squares import LeastSquares
from pyfastsub._solvers.span import Span

# A leverage this near 1 belongs to a row that the others cannot predict.
_FULL_LEVERAGE = 1 - 1e-10


class OLS(LinearModel):
    """Least squares on all the terms, with the standard errors, tests and intervals of R's `lm`.

    A column that depends on earlier ones gets coefficient 0 and standard error NaN. A new row that
    breaks the dependency gives an `OutsideSpanWarning`.

    Parameters
    ----------
    fit_intercept, formula, missing, n_jobs, progress
        See `LinearModel`.

    Attributes
    ----------
    stderr_, intercept_stderr_
        The standard errors of `coef_` and `intercept_`.
    rss_, rse_, df_residual_
        The weighted residual sum of squares, the residual standard error and its freedom.
    r2_, adj_r2_, f_statistic_, f_pvalue_
        Against the model with only the intercept, or with nothing if there is none.
    press_ : float
        The weighted sum of squared leave-one-out errors. It is NaN if some row has leverage 1, and
        for a selected model's `ols()`, which has no rows: use `press(X, y)` there.
    aliased_ : list of str
        The columns that depend on earlier ones.
    """

    @classmethod
    def from_summary(
        cls,
        design: Design,
        summary: QRSummary,
        terms: Sequence[int],
        *,
        columns: Ints | None = None,
        n_dropped: int = 0,
        press: float = np.nan,
    ) -> Self:
        """The fit on terms that a search chose. It predicts from the same X.

        `summary` is of the whole design, or else of the sorted design `columns`.
        """
        model = cls(fit_intercept=summary.centred)
        model._adopt(design, summary.n_rows, n_dropped)
        kept = np.arange(summary.n_columns) if columns is None else columns
        sums = [kept.searchsorted(lent) for _, lent in design.borrowed_by(terms)]
        own = kept.searchsorted(term_columns(design, terms))
        places = np.append(own, len(kept) + np.arange(len(sums)))
        model._infer(summary.with_sums(sums).take(places), terms, is_selected=True)
        model.press_ = press
        return model

    def conf_int(self, level: float = 0.95) -> pd.DataFrame:
        """The `lower` and `upper` confidence limits of each coefficient, the intercept first."""
        names, estimate, stderr = self._estimates()
        margin = self._quantile(level) * stderr
        return pd.DataFrame({"lower": estimate - margin, "upper": estimate + margin}, index=names)

    def predict_interval(
        self, X: Any, kind: str = "prediction", level: float = 0.95, sample_weight: Any = None
    ) -> pd.DataFrame:
        """The `lower` and `upper` limits for each row.

        `kind="confidence"` bounds the mean response. `kind="prediction"` bounds a new observation,
        whose precision is `sample_weight` (1 by default).
        """
        check_option("kind", kind, ("prediction", "confidence"))
        _, sample_weight, _ = pair_with_rows(X, None, sample_weight, None)
        centre = self.predict(X)
        variance = self._variance(self._centred(self._matrix(X, warn=False)))
        if kind == "prediction":
            weights = np.asarray(1 if sample_weight is None else sample_weight, dtype=np.float64)
            if weights.shape not in ((), centre.shape) or not (weights > 0).all():
                raise ValueError("sample_weight must be a positive number, or one for each row.")
            variance += 1 / weights
        margin = self._quantile(level) * self.rse_ * np.sqrt(variance)
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame({"lower": centre - margin, "upper": centre + margin}, index=index)

    def press(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """PRESS, given again the rows that the model was fitted on."""
        self._check_fitted()
        y, sample_weight, _ = pair_with_rows(X, y, sample_weight, None)
        rows = np.column_stack([self._matrix(X, warn=True), y]).astype(np.float64)
        weights = None if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
        if self.missing == "drop":
            complete = ~np.isnan(rows.sum(axis=1) + (0 if weights is None else weights))
            rows, weights = rows[complete], None if weights is None else weights[complete]
        n_rows = len(rows) if weights is None else np.count_nonzero(weights)
        if n_rows != self.n_rows_:
            raise ValueError(f"PRESS needs the {self.n_rows_} training rows, not {n_rows} rows.")
        return self._press([(rows, weights)])

    def summary(self) -> Summary:
        """The classical table: estimates, standard errors, t and p, with RSE, F and PRESS."""
        names, estimate, stderr = self._estimates()
        with np.errstate(divide="ignore", invalid="ignore"):
            t = estimate / stderr
        p = 2 * stdtr(self.df_residual_, -np.abs(t))
        columns = {"coef": estimate, "stderr": stderr, "t": t, "p": p}
        facts = {
            "RSE": self.rse_,
            "df": self.df_residual_,
            "R²": self.r2_,
            "adjusted R²": self.adj_r2_,
            "F": self.f_statistic_,
            "p(F)": self.f_pvalue_,
            "PRESS": self.press_,
        }
        terms = [self._design.terms[term].name for term in self._terms] * self._is_selected
        unnamed = [term for term in terms if not any(term in name for name in names)]
        title, notes = self._summary_title(), self._summary_notes()
        return Summary(title, self._label_r2(facts), names, columns, notes, unnamed=unnamed)

    def _fit(self, design: Design, sample: Sample) -> None:
        self._infer(sample.whole, range(len(design.terms)), is_selected=False)
        self.press_ = sample.total(self._press)

    def _infer(self, summary: QRSummary, terms: Sequence[int], *, is_selected: bool) -> None:
        self._terms, self._is_selected = sorted(terms), is_selected
        self._columns = term_columns(self._design, terms)
        self.coef_names_ = [self._design.coef_names[j] for j in self._columns]
        self.coef_names_ += [name for name, _ in self._design.borrowed_by(terms)]
        fit = LeastSquares.of(summary)
        # What intervals need: the means, and a square root of the inverse cross-products.
        size, self._total_weight = summary.n_columns, summary.total_weight
        self._origin, self._offset, _ = summary.moments
        self._whitening = np.zeros((size, len(fit.columns)))
        self._whitening[fit.columns] = fit.inverse * fit.summary.inverse_norm[:, None]

        rank, free_rows = len(fit.columns), summary.n_rows - summary.centred
        self.rss_, self.df_residual_ = fit.unexplained * summary.tss, free_rows - rank
        unexplained = np.float64(fit.unexplained if summary.norm[-1] else np.nan)
        freedom = self.df_residual_ or np.nan
        self.rse_ = float(summary.norm[-1] * np.sqrt(fit.unexplained / freedom))
        self.r2_ = float(1 - unexplained)
        self.adj_r2_ = float(1 - unexplained * free_rows / freedom)
        with np.errstate(divide="ignore"):
            self.f_statistic_ = float(self.r2_ / (rank or np.nan) / unexplained * freedom)
        self.f_pvalue_ = float(fdtrc(rank, freedom, self.f_statistic_))

        coef, self.stderr_ = np.zeros(size), np.full(size, np.nan)
        coef[fit.columns], intercept = fit.summary.unscale(fit.scaled.copy())
        self.stderr_[fit.columns] = self.rse_ * np.hypot.reduce(
            self._whitening[fit.columns], axis=1, initial=0
        )
        self.coef_, self.intercept_ = coef, float(intercept)
        at_zero = self._variance(self._centred(np.zeros((1, size))))
        self.intercept_stderr_ = self.rse_ * float(np.sqrt(at_zero[0]))
        self._span = span = Span.of(summary, fit.columns)
        self.aliased_ = [] if span is None else [self.coef_names_[j] for j in span.aliased]
        if span is not None:
            probe = self._on_design(span.probe)
            aliased = self._on_design(np.isin(span.columns, span.aliased) * 1.0).nonzero()[0]
            self._span = Span(np.arange(len(probe)), aliased, probe, span.shift)

    def _design_coef(self) -> Floats:
        return self._on_design(self.coef_)

    def _on_design(self, values: Floats) -> Floats:
        coef, n_own = np.zeros(len(self._design.coef_names)), len(self._columns)
        coef[self._columns] = values[:n_own]
        for value, (_, lent) in zip(
            values[n_own:], self._design.borrowed_by(self._terms), strict=True
        ):
            coef[list(lent)] += value
        return coef

    def _matrix(self, X: Any, *, warn: bool) -> Floats:
        design = self._design
        if not design.borrowed_by(self._terms):
            return design.matrix(X, self._terms, warn=warn)
        spread = np.array([self._on_design(unit) for unit in np.eye(len(self.coef_names_))])
        lenders = [i for i, term in enumerate(design.terms) if spread[:, term.columns].any()]
        return design.matrix(X, lenders, warn=warn) @ spread[:, term_columns(design, lenders)].T

    def _centred(self, rows: Floats) -> Floats:
        """Centre rows of X, or of [X y], in place."""
        rows -= self._origin[: rows.shape[1]]
        rows -= self._offset[: rows.shape[1]]
        return rows

    def _variance(self, centred: Floats) -> Floats:
        """The variance of the fitted value at each row, in units of the error variance."""
        whitened = centred[:, : len(self._whitening)] @ self._whitening
        variance: Floats = np.einsum("ij,ij->i", whitened, whitened)
        return variance + bool(self.fit_intercept) / self._total_weight

    def _press(self, blocks: Iterable[tuple[Floats, Floats | None]]) -> float:
        total = 0.0
        for rows, given_weights in blocks:
            weights = 1.0 if given_weights is None else given_weights
            residual = self._centred(rows) @ np.append(-self.coef_, 1)
            leverage = weights * self._variance(rows)
            if leverage.max() > _FULL_LEVERAGE:
                return np.nan
            total += np.sum(weights * (residual / (1 - leverage)) ** 2)
        return float(total)

    def _estimates(self) -> tuple[list[str], Floats, Floats]:
        self._check_fitted()
        if not self.fit_intercept:
            return self.coef_names_, self.coef_, self.stderr_
        stderr = np.append(self.intercept_stderr_, self.stderr_)
        return [INTERCEPT, *self.coef_names_], np.append(self.intercept_, self.coef_), stderr

    def _quantile(self, level: float) -> float:
        if not (is_number(level) and 0 < level < 1):
            reject("level", level, "a number between 0 and 1, such as 0.95")
        return float(stdtrit(self.df_residual_, (1 + level) / 2))

    def _summary_notes(self) -> list[str]:
        notes = []
        if self.aliased_:
            notes.append(
                f"Not estimable, being constant or dependent on earlier columns: "
                f"{', '.join(self.aliased_)}."
            )
        if not self.df_residual_:
            notes.append("No degrees of freedom are left to estimate the error from.")
        if self._is_selected:
            notes.append(
                "These p-values and intervals assume that the terms were fixed beforehand. They "
                "were selected on the same rows, so the p-values are too small and the intervals "
                "too narrow."
            )
        if self._is_selected and np.isnan(self.press_):
            notes.append("PRESS needs the rows: call press(X, y).")
        return notes
