"""Ridge and lasso."""

from collections.abc import Iterator
from dataclasses import KW_ONLY
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from pyfastsub._data.sample import Sample
from pyfastsub._estimators import paths, transforming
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
from pyfastsub._runtime.types import Floats
from pyfastsub._runtime.warning import warn
from pyfastsub._selection.grids import search_penalties
from pyfastsub._selection.path import Path, choose
from pyfastsub._selection.validation import cross_validate
from pyfastsub._solvers.lasso import lasso_path, lasso_range
from pyfastsub._solvers.leverage import spectral_root
from pyfastsub._solvers.penalised import Penalised
from pyfastsub._solvers.ridge import ridge_path, ridge_range

# The lasso's grid does not grow to where coefficients this large, on the unit-norm scale, cancel.
_MOST_CANCELLATION = 1e4
# How near `at` must come to a value of the grid: enough for one copied from a printed table.
_ALPHA_MATCH = 1e-4

_check_alpha = one_or_several(
    lambda alpha: is_number(alpha) and 0 <= alpha < np.inf, "a finite number of at least 0"
)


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

    def at(self, *, alpha: float) -> Self:
        """The fitted model for another `alpha` of `path_`."""
        grid = paths.path_of(self).columns["alpha"]
        number(0)("alpha", alpha)
        row = int(np.abs(grid - alpha).argmin())
        if abs(grid[row] - alpha) > _ALPHA_MATCH * grid[row]:
            raise ValueError(
                f"alpha={alpha!r} is not on the path; the nearest value is {grid[row]:.6g}. Take "
                f"one from path_['alpha'], or fit {type(self).__name__}(alpha={alpha!r})."
            )
        return paths.at_row(self, row, alpha=float(grid[row]))

    def _solve(self, training: Training, sample: Sample) -> Fit:
        design = training.design
        unpenalised = term_columns(design, design.find_terms(self.include, "include"))
        pose = partial(Penalised, unpenalised=unpenalised, standardize=self.standardize)
        problem = pose(sample.whole)

        def validate(grid: Floats) -> Any:
            return cross_validate(
                sample, lambda rows: self._run(pose(rows), grid)[0], self.progress
            )

        if self.alpha is None:
            ends, solvable = self._alpha_range(problem), partial(self._solvable, problem)
            alphas, errors = search_penalties(ends, self.n_alphas, validate, solvable)
        else:
            alphas = np.array(sorted(set(map(float, np.ravel(self.alpha))), reverse=True))
            errors = validate(alphas)
        scaled, extent, n_rounds = self._run(problem, alphas)
        path = Path.from_scaled(sample.whole, scaled, {"alpha": alphas, **extent})
        path = choose(path, 0 if self._fixed_by() else None, errors, self.rule)
        return Fit.chosen(training, path, n_rounds, span=span_of_path(design, sample.whole, path))

    def _run(self, problem: Penalised, alphas: Floats) -> tuple[Floats, dict[str, Any], int]:
        """Coefficients on the unit-norm scale, a column for `path_`, and the most rounds taken."""
        raise NotImplementedError

    def _alpha_range(self, problem: Penalised) -> tuple[float, float]:
        """The ends of the automatic grid, the larger first."""
        raise NotImplementedError

    def _solvable(self, problem: Penalised, alphas: Floats) -> Floats:
        """Those of these falling penalties that the grid may grow to."""
        return alphas

    def _fixed_by(self) -> str | None:
        return f"alpha={self.alpha}" if self.alpha is not None and is_number(self.alpha) else None

    def _idle_settings(self) -> Iterator[tuple[str, str]]:
        yield from super()._idle_settings()
        if self.alpha is not None:
            yield "n_alphas", "a given alpha"

    def _describe(self, fit: Any) -> tuple[dict[str, Any], dict[str, Floats], list[str]]:
        return fit.path.chosen("alpha", "df", "size", "rss", "r2", "cv_mse", "cv_se"), {}, []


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

    def _run(self, problem: Penalised, alphas: Floats) -> tuple[Floats, dict[str, Any], int]:
        scaled, freedom = ridge_path(problem, alphas)
        return scaled, {"df": freedom}, 1

    def _alpha_range(self, problem: Penalised) -> tuple[float, float]:
        return ridge_range(problem)

    def _hat_root(self, fit: Fit, sample: Sample) -> Floats:
        free = term_columns(fit.design, fit.design.find_terms(self.include, "include"))
        return spectral_root(sample.whole, free, self.standardize, None, self.alpha_)


@estimator
class Lasso(TransformerMixin, Shrinkage):
    """The lasso and the elastic net, which minimise, on standardised columns,

        RSS / 2n + alpha * (l1_ratio * sum(abs(b)) + (1 - l1_ratio) / 2 * sum(b^2)).

    With weights, n is their sum. The grid starts at the smallest penalty that leaves no column in.
    Coordinate descent finds the nonzero coefficients, and an exact solve settles them.

    Parameters
    ----------
    l1_ratio : float from 0 to 1, default 1
        1 is the lasso.
    tol : float, default 1e-12
        It stops once the duality gap is under this share of the objective.
    max_iter : int, default 1000
        The most rounds at each penalty. Running out of them gives a ConvergenceWarning.

    Attributes
    ----------
    selected_ : list of str
        The terms with a nonzero coefficient. Each dummy of a factor is penalised on its own.
    n_iter_ : int
        The most rounds that any penalty of the path took.
    path_ : DataFrame
        A row per penalty, largest first: alpha, size (the number of nonzero coefficients), rss and
        r2; and after cross-validation cv_mse and cv_se.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> Lasso(rule="1se").fit(X, y).selected_
    ['sex', 'bmi', 'bp', 's3', 's5']
    """

    l1_ratio: float = setting(1.0, number(0, 1))
    _: KW_ONLY
    tol: float = setting(1e-12, number(0, 1))
    max_iter: int = setting(1000, integer(1))

    n_iter_ = fitted(lambda fit: fit.details)
    selected_, get_support = transforming.selected, transforming.get_support
    transform, get_feature_names_out = transforming.transform, transforming.get_feature_names_out

    def _run(self, problem: Penalised, alphas: Floats) -> tuple[Floats, dict[str, Any], int]:
        scaled, rounds = lasso_path(problem, alphas, self.l1_ratio, self.tol, self.max_iter)
        if rounds > self.max_iter:
            message = (
                f"The lasso did not converge: max_iter={self.max_iter} is too few rounds, or the "
                "smallest alpha is too small for columns so nearly dependent. Raise it."
            )
            warn(message, ConvergenceWarning)
        return scaled, {"size": (scaled != 0).sum(axis=1)}, min(rounds, self.max_iter)

    def _alpha_range(self, problem: Penalised) -> tuple[float, float]:
        return lasso_range(problem, self.l1_ratio)

    def _solvable(self, problem: Penalised, alphas: Floats) -> Floats:
        scaled, _ = lasso_path(problem, alphas, self.l1_ratio, self.tol, self.max_iter)
        return alphas.compress(np.abs(scaled[:, problem.columns]).sum(axis=1) < _MOST_CANCELLATION)

    def _idle_settings(self) -> Iterator[tuple[str, str]]:
        yield from super()._idle_settings()
        for name in ("l1_ratio", "alpha"):
            if is_number(value := getattr(self, name)) and value == 0:
                yield "tol", f"{name}=0, which is solved directly"
                yield "max_iter", f"{name}=0, which is solved directly"
