"""What every estimator shares: the road from a table to a fitted model, and prediction."""

import inspect
from collections.abc import Iterator
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import ClassifierTags, check_consistent_length

from pyfastsub._data.partitions import PartitionedSample
from pyfastsub._data.sample import Sample
from pyfastsub._data.splits import DEFAULT_FOLDS, reads_groups
from pyfastsub._design import Design, Family, PartitionedRows, pair_with_rows, read_training_data
from pyfastsub._design.formula import split_sides
from pyfastsub._design.lazy import compute_beside
from pyfastsub._design.tables import as_array, is_lazy
from pyfastsub._estimators import diagnostics, families, storage
from pyfastsub._estimators.declarations import estimator, fit_of, fitted, setting, settings_of
from pyfastsub._estimators.fitted import Fit, Training
from pyfastsub._report.coefficients import coefficient_summary
from pyfastsub._report.summary import Summary
from pyfastsub._runtime.parameters import check_flag, check_n_jobs, check_progress, one_of
from pyfastsub._runtime.progress import ProgressOption
from pyfastsub._runtime.threads import blas_threads_for, resolve_n_jobs
from pyfastsub._runtime.types import Floats
from pyfastsub._runtime.warning import warn


class DroppedRowsWarning(UserWarning):
    """Most of the rows were left out as incomplete.

    Examples
    --------
    >>> import warnings
    >>> warnings.simplefilter("ignore", DroppedRowsWarning)  # where that is expected
    """


def _feature_names(fit: Fit) -> Any:
    if not fit.design.named:
        raise AttributeError("X had no column names.")
    return np.array(fit.design.input_names, dtype=object)


@estimator
class LinearModel(RegressorMixin, BaseEstimator):
    """The base of every estimator. A subclass declares its parameters and implements `_solve`.

    Parameters
    ----------
    fit_intercept : bool, default True
        The intercept is never penalised, selected or counted in a size.
    formula : str, optional
        Over X's columns, such as "(a + b + c)**2 + poly(d, 3) + offset(e)". With a left side, as
        in "log(price) ~ .", no y is passed, and predictions are on that side's scale.
    missing : "raise", "drop" or "fill", default "raise"
        "drop" leaves out incomplete rows at `fit`, and predicts them as NaN. "fill" makes a
        factor's gaps a level, and gives a number's gaps the training mean and an indicator in the
        same term. It leaves out only the rows that lack y, a weight or an offset.
    n_jobs : int, optional
        Threads. By default, all the cores that this process may use.
    progress : "auto" or bool, default "auto"
        "auto" shows a bar on a terminal or in a notebook once a fit has run for a second.

    Attributes
    ----------
    coef_, intercept_ : array, float
        On the data's own scale: one coefficient per design column, 0 where it is left out.
    coef_names_ : list of str
        The names of the design columns, such as "Hits" and "Division[W]".
    n_rows_, n_dropped_ : int
        The rows used, and those left out as incomplete.
    n_features_in_, feature_names_in_ : int, array
        The number of X's columns and, if it had them, their names.
    """

    _: KW_ONLY
    fit_intercept: bool = setting(True, check_flag)
    formula: str | None = None
    missing: str = setting("raise", one_of("raise", "drop", "fill"))
    n_jobs: int | None = setting(None, check_n_jobs)
    progress: ProgressOption = setting("auto", check_progress)

    intercept_ = fitted(lambda fit: fit.intercept)
    coef_names_ = fitted(lambda fit: list(fit.design.coef_names))
    n_rows_ = fitted(lambda fit: fit.training.n_rows)
    n_dropped_ = fitted(lambda fit: fit.training.n_dropped)
    n_features_in_ = fitted(lambda fit: len(fit.design.input_names))
    feature_names_in_ = fitted(_feature_names)
    _coef_ = fitted(lambda fit: fit.coef)

    @property
    def coef_(self) -> Floats:
        coef: Floats = self._coef_
        # scikit-learn's selectors read coef_ as one value per column of X, and offer no hook by
        # which to say otherwise. Only the caller tells their reading from anyone else's.
        caller = getattr(inspect.currentframe(), "f_back", None)
        if caller and caller.f_globals.get("__name__", "").startswith("sklearn.feature_selection"):
            inputs = [
                term.inputs for term in fit_of(self).design.coding.terms for _ in term.columns
            ]
            if len(coef) != len(inputs) or inputs != [(j,) for j in range(self.n_features_in_)]:
                raise ValueError(
                    "SelectFromModel and RFE need one coefficient per column of X, but with a "
                    "formula or factors coef_ has one per design column (coef_names_). Use "
                    "BestSubset or Lasso itself as the selector, or expand the columns beforehand."
                )
        return coef

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to an array or a table. y is left out if the formula has a left side.

        `sample_weight` holds precision weights, as in R's `lm`; rows of weight 0 do not exist for
        any purpose. `groups` labels the rows that cross-validation must keep together.
        """
        self._forget()  # so that a fit which fails leaves no earlier one behind
        self._check_settings()
        if groups is not None:
            self._check_groups()
        fit = self._fit_sample(*self._read(X, *pair_with_rows(X, y, sample_weight, groups)))
        if (n_dropped := fit.training.n_dropped) > fit.training.n_rows:
            n_given = n_dropped + fit.training.n_rows
            message = f"missing={self.missing!r} left out {n_dropped} of {n_given} rows. "
            cure = "They lack y, a weight or an offset, and those are never filled."
            if self.missing == "drop":
                cure = "Dropping the columns with the most gaps, or missing='fill', may keep more."
            warn(message + cure, DroppedRowsWarning)
        self._fit = fit
        return self

    def predict(self, X: Any) -> Any:
        """The mean of each row or, for a binomial, its class. Columns are matched by name."""
        fit = fit_of(self)
        return families.predicted(fit.design.family, fit.predict(X))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R² on these rows, about y's mean even without an intercept, as in scikit-learn.

        For a binomial model it is the accuracy, and for a Poisson one the share of the deviance.
        y and the weights are paired with the rows, and incomplete rows are left out, as at `fit`.
        """
        fit = fit_of(self)
        y, prediction, family = fit.design.y_for(X, y), fit.predict(X), fit.design.family
        offset = fit.design.offset(X) if family.name == "poisson" else None
        if is_lazy(X):
            prediction, y, sample_weight, offset = compute_beside(
                prediction, y=y, sample_weight=sample_weight, offset=offset
            )
            X = prediction.to_frame() if isinstance(prediction, pd.Series) else prediction
        y, sample_weight, _ = pair_with_rows(X, y, sample_weight, None)
        offset = np.zeros(len(prediction)) if offset is None else offset
        if not family.is_gaussian:
            y = family.read(as_array(y).ravel(), "y")[0]
            check_consistent_length(y, prediction, sample_weight)
        if fit.design.missing != "raise":
            weights = np.ones(len(prediction)) if sample_weight is None else sample_weight
            check_consistent_length(y, prediction, weights)
            complete = pd.DataFrame(np.column_stack([y, prediction, weights, offset])).dropna()
            if complete.empty:
                raise ValueError("No row is complete, so there is nothing to score.")
            y, prediction, sample_weight, offset = complete.to_numpy(np.float64).T
        if not family.is_gaussian:
            return families.score(family, y, prediction, sample_weight, offset)
        return float(r2_score(y, prediction, sample_weight=sample_weight))

    def summary(self) -> Summary:
        """The fitted model, readable in a terminal and in a notebook."""
        fit = fit_of(self)
        facts, columns, notes = self._describe(fit)
        terms = {(term := fit.design.terms[i]).name: term.columns for i in fit.selected()}
        heading = self._heading(facts, notes)
        intercept = fit.intercept if fit.training.has_intercept else None
        coefficients = fit.design.coef_names, {"coef": fit.coef, **columns}, intercept
        selects = hasattr(type(self), "selected_")
        return coefficient_summary(heading, terms, *coefficients, names_terms=selects)

    def get_metadata_routing(self) -> Any:
        """Unless `set_fit_request` says otherwise, `groups` is requested if it would be used."""
        routing = super().get_metadata_routing()
        if routing.fit.requests.get("groups", False) is None:
            routing.fit.add_request(param="groups", alias=self._uses_groups())
        return routing

    plot_diagnostics = diagnostics.plot_diagnostics
    __getstate__ = storage.to_state
    __setstate__ = storage.from_state

    def __sklearn_clone__(self) -> Self:
        """Clones share an executor, which cannot be copied."""
        shared = {"executor": vars(self)["executor"]} if "executor" in vars(self) else {}
        other: Self = BaseEstimator.__sklearn_clone__(self._with(**dict.fromkeys(shared)))
        other.__dict__.update(shared)
        return other

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = not split_sides(self.formula)[0]
        if (family := families.family_name(self)) == "binomial":
            tags.estimator_type, tags.regressor_tags = "classifier", None
            tags.classifier_tags = ClassifierTags(multi_class=False)
        tags.target_tags.positive_only = family == "poisson"
        tags.input_tags.allow_nan = self.missing != "raise"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_fit" in vars(self)

    # What a subclass supplies

    def _solve(self, training: Training, sample: Sample) -> Fit:
        """The fit, which must keep nothing that refers to the sample."""
        raise NotImplementedError

    def _describe(self, fit: Any) -> tuple[dict[str, Any], dict[str, Floats], list[str]]:
        """For the summary: single figures, further columns beside `coef_`, and notes."""
        raise NotImplementedError

    def _hat_root(self, fit: Fit, sample: Sample) -> Floats | None:
        """As in `_solvers.leverage`, or None if the fit is not linear in y."""
        return None if fit.terms is None else diagnostics.least_squares_root(fit, sample)

    def _fixed_by(self) -> str | None:
        """What makes the choice, in words, or None if cross-validation makes it."""
        return type(self).__name__

    def _idle_settings(self) -> Iterator[tuple[str, str]]:
        """Those that would have no effect, and why. `fit` refuses them, and `at` resets them."""
        if hasattr(self, "rule") and (fixed_by := self._fixed_by()):
            yield "rule", fixed_by

    def _validates(self) -> bool:
        return getattr(self, "cv", None) is not None or self._fixed_by() is None

    def _keeps_sparse(self) -> bool:
        """Whether a sparse X that is too large to be made dense can be fitted."""
        return False

    # The steps of a fit

    def _forget(self) -> None:
        for name in vars(self).keys() - settings_of(self).keys():
            if name.endswith("_") or name == "_fit":
                del self.__dict__[name]

    def _check_settings(self) -> None:
        settings, given = settings_of(self), vars(self)
        for name, (default, check) in settings.items():
            if given[name] is not default and check:
                check(name, given[name])
        for name, reason in self._idle_settings():
            value = getattr(self, name)
            if value != settings[name][0] and name in self.get_params(deep=False):
                raise ValueError(f"{name}={value!r} has no effect with {reason}. Leave one out.")

    def _uses_groups(self) -> bool:
        return self._validates() and reads_groups(self.cv)

    def _check_groups(self) -> None:
        # A search routes groups by its template's request, also to candidates that it has fixed.
        is_routed = hasattr(self, "cv") and get_config()["enable_metadata_routing"]
        if not (self._validates() or is_routed):
            raise ValueError(
                f"groups would not be used: with {self._fixed_by()}, nothing is cross-validated. "
                f"Leave out groups, or give {'cv' if hasattr(self, 'cv') else 'them to compare'}."
            )
        if not reads_groups(self.cv):
            raise ValueError(
                "groups would not be used: the splits of cv ignore them. Leave out groups, or make "
                "cv a number of folds or a grouped splitter, such as GroupKFold(5)."
            )

    def _read(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> tuple[Design, Sample]:
        n_threads, centred = resolve_n_jobs(self.n_jobs), bool(self.fit_intercept)
        design, rows = read_training_data(
            X,
            y,
            sample_weight,
            formula=self.formula,
            terms=getattr(self, "terms", None),
            missing=self.missing,
            fit_intercept=centred,
            n_threads=n_threads,
            family=Family(getattr(self, "family", "gaussian")),
            keeps_sparse=self._keeps_sparse(),
        )
        if isinstance(rows, PartitionedRows):
            return design, PartitionedSample(rows, centred, n_threads, groups)
        return design, Sample(rows, centred, n_threads, (X, rows.target.given, groups))

    def _fit_sample(self, design: Design, sample: Sample) -> Fit:
        rows = sample.rows
        with blas_threads_for(rows.n_rows, rows.n_columns, sample.n_threads):
            if self._validates():
                sample.split(DEFAULT_FOLDS if self.cv is None else self.cv, self.random_state)
            check_y_varies(sample)
            return self._solve(
                Training(design, rows.n_rows, rows.n_dropped, sample.centred), sample
            )

    def _heading(self, facts: dict[str, Any], notes: list[str]) -> Summary:
        """A summary that has no table yet."""
        training = fit_of(self).training
        dropped = f" ({training.n_dropped} incomplete rows dropped)" if training.n_dropped else ""
        if not training.has_intercept:  # R² is then taken about 0, and is not the usual one
            facts = {
                "uncentred " * label.endswith(("r2", "R²")) + label: facts[label] for label in facts
            }
        family = training.design.family
        kind = "" if family.is_gaussian else f" ({family.name})"
        title = f"{type(self).__name__}{kind} on {training.n_rows} rows{dropped}"
        return Summary(title, facts, (), {}, notes)

    def _with(self, **changes: Any) -> Self:
        """A shallow copy, made without the constructor."""
        other = object.__new__(type(self))
        other.__dict__.update(vars(self), **changes)
        return other


def check_y_varies(sample: Sample) -> None:
    if (whole := sample.whole).exact and whole.exact.norm[-1] > whole.norm[-1]:
        raise ValueError(
            f"y is constant: it is {whole.mean[-1]:g} but for rounding, so there is nothing to "
            "explain. Check that it is the right column."
        )
