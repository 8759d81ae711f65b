"""Ridge, and what the lasso shares with it."""

from collections.abc import Iterator
from dataclasses import KW_ONLY
from functools import partial
from typing import Any, Self

import numpy as np

from pyfastsub._data.sample import Sample
from pyfastsub._estimators import paths
from pyfastsub._estimators.base import LinearModel
from pyfastsub._estimators.declarations import estimator, fitted, setting
from pyfastsub._estimators.fitted import Fit, Training, span_of_path, term_columns
from pyfastsub._runtime.parameters import (
    check_flag,
    check_seed,
    integer,
    is_number,
    number,
    one_or_several,
)
from pyfastsub._runtime.types import Floats, Ints
from pyfastsub._selection.grids import search_penalties
from pyfastsub._selection.path import FURTHER_AXES, Path, choose
from pyfastsub._selection.validation import cross_validate
from pyfastsub._solvers.leverage import spectral_root
from pyfastsub._solvers.penalised import Penalised
from pyfastsub._solvers.ridge import ridge_path, ridge_range

# How near `at` must come to a value of the grid: enough for one copied from a printed table.
_MATCH = 1e-4

_check_alpha = one_or_several(
    lambda alpha: is_number(alpha) and 0 <= alpha < np.inf, "a finite number of at least 0"
)


def falling(values: Any) -> Floats:
    """The distinct values of a number or a list, largest first."""
    listed = [values] if is_number(values) else np.ravel(values)
    return np.array(sorted(set(map(float, listed)), reverse=True))


def rows_at(model: Any, name: str, value: float, grid: Floats) -> Ints:
    """Where a column of the path has this value."""
    number(0)(name, value)
    nearest = grid[np.abs(grid - value).argmin()]
    if abs(nearest - value) > _MATCH * nearest:
        raise ValueError(
            f"{name}={value!r} is not on the path; the nearest value is {nearest:.6g}. Take one "
            f"from path_, or fit {type(model).__name__}({name}={value!r})."
        )
    return np.flatnonzero(grid == nearest)


@estimator
class Shrinkage(LinearModel):
    """A model with a penalty `alpha`. Its path runs from the largest penalty to the smallest.

    Parameters
    ----------
    alpha : float, list of floats or None, default None
        A number fixes the penalty. Otherwise cross-validation chooses it from the list, or from a
        grid made from the data, which grows if the best value is at its edge.
    n_alphas : int, default 100
        The length of that grid.
    {shrinking}
    {validation}

    Attributes
    ----------
    alpha_ : float
        The penalty of the model in `coef_` and `intercept_`.
    {path}
    """

    alpha: Any = setting(None, _check_alpha)
    _: KW_ONLY
    n_alphas: int = setting(100, integer(2))
    standardize: bool = setting(True, check_flag)
    include: Any = None
    cv: Any = setting(None, paths.check_folds)
    rule: str | None = setting(None, paths.check_rule)
    random_state: Any = setting(0, check_seed)

    alpha_ = fitted(lambda fit: float(fit.path.columns["alpha"][fit.path.row]))
    path_, coef_path_, intercept_path_, chosen_row_ = paths.ATTRIBUTES
    plot_path, plot_cv = paths.plot_path, paths.plot_cv

    def _at_row(self, row: int) -> Self:
        columns = paths.path_of(self).columns
        fixed = {
            name: float(columns[name][row]) for name in ("alpha", *FURTHER_AXES) if name in columns
        }
        return paths.at_row(self, row, **fixed)

    def _fixed_by(self) -> str | None:
        return f"alpha={self.alpha}" if self.alpha is not None and is_number(self.alpha) else None

    def _idle_settings(self) -> Iterator[tuple[str, str]]:
        yield from super()._idle_settings()
        if self.alpha is not None:
            yield "n_alphas", "a given alpha"

    def _describe(self, fit: Any) -> tuple[dict[str, Any], dict[str, Floats], list[str]]:
        return fit.path.chosen(*fit.path.columns), {}, []


@estimator
class Ridge(Shrinkage):
    """Ridge regression, which minimises RSS + alpha * sum(b^2) on standardised columns.

    Attributes
    ----------
    path_ : DataFrame
        A row per penalty, largest first: alpha, df (the trace of the hat matrix, without the
        intercept), rss and r2; and after cross-validation cv_mse and cv_se.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> Ridge([1, 100, 10_000]).fit(X, y).alpha_
    1.0
    """

    def at(self, *, alpha: float | None = None, rule: str | None = None) -> Self:
        """The fitted model for another `alpha` of `path_`, or the one that a `rule` chooses."""
        path = paths.path_of(self)
        paths.check_one_choice(alpha=alpha, rule=rule)
        if alpha is None:
            return self._at_row(path.row_by(str(rule)))
        return self._at_row(int(rows_at(self, "alpha", alpha, path.columns["alpha"])[0]))

    def _solve(self, training: Training, sample: Sample) -> Fit:
        design = training.design
        unpenalised = term_columns(design, design.find_terms(self.include, "include"))
        pose = partial(Penalised, unpenalised=unpenalised, standardize=self.standardize)
        problem = pose(sample.whole)

        def validate(grid: Floats) -> Any:
            return cross_validate(
                sample, lambda rows: ridge_path(pose(rows), grid)[0], self.progress
            )

        if self.alpha is None:
            alphas, errors = search_penalties(ridge_range(problem), self.n_alphas, validate)
        else:
            errors = validate(alphas := falling(self.alpha))
        scaled, freedom = ridge_path(problem, alphas)
        path = Path.from_scaled(sample.whole, scaled, {"alpha": alphas, "df": freedom})
        path = choose(path, 0 if self._fixed_by() else None, errors, self.rule)
        return Fit.chosen(training, path, None, span=span_of_path(design, sample.whole, path))

    def _hat_root(self, fit: Fit, sample: Sample) -> Floats:
        free = term_columns(fit.design, fit.design.find_terms(self.include, "include"))
        return spectral_root(sample.whole, free, self.standardize, None, self.alpha_)
