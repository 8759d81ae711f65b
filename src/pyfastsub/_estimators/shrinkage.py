"""Ridge and lasso."""

import math
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._data.sample import Sample
from pyfastsub._design import Design
from pyfastsub._estimators.base import Idle
from pyfastsub._estimators.selector import Selector
from pyfastsub._estimators.tuned import TunedModel
from pyfastsub._runtime.parameters import check_integer, check_number, is_number, reject
from pyfastsub._runtime.progress import ProgressOption
from pyfastsub._runtime.types import Floats
from pyfastsub._selection.cross_validation import FoldErrors, cross_validate
from pyfastsub._selection.path import Path
from pyfastsub._solvers.lasso import lasso_path, lasso_range
from pyfastsub._solvers.penalised import Penalised
from pyfastsub._solvers.ridge import ridge_path, ridge_range

# A grid whose best value is at an edge grows by a quarter, unless the error has levelled off there.
_MOST_EXTENSIONS = 8
_LEVEL = 1e-7
# Nor does the lasso's grow to where coefficients this large, on the unit-norm scale, cancel out.
_MOST_CANCELLATION = 1e4
# How near `at` must come to a value of the grid: enough for one copied from a printed table.
_ALPHA_MATCH = 1e-4
_N_ALPHAS, _TOL, _MAX_ITER = 100, 1e-12, 1000


class Shrinkage(TunedModel):
    """A model with a penalty `alpha`. Its path runs from the largest penalty to the smallest."""

    _along = "alpha"
    alpha: Any
    n_alphas: int

    def at(self, *, alpha: float) -> Self:
        """The fitted model for another `alpha` of `path_`."""
        self._check_fitted()
        check_number("alpha", alpha, 0)
        grid = self._path.columns["alpha"]
        row = int(np.abs(grid - alpha).argmin())
        if abs(grid[row] - alpha) > _ALPHA_MATCH * grid[row]:
            raise ValueError(
                f"alpha={alpha!r} is not on the path; the nearest value is {grid[row]:.6g}. Take "
                f"one from path_['alpha'], or fit {type(self).__name__}(alpha={alpha!r})."
            )
        return self._at_row(row, alpha=float(grid[row]))

    def _solve(self, problem: Penalised, alphas: Floats) -> Floats:
        """The coefficients on the unit-norm scale."""
        return self._solve_whole(problem, alphas)[0]

    def _solve_whole(self, problem: Penalised, alphas: Floats) -> tuple[Floats, dict[str, Any]]:
        """For the fit on all the rows: those coefficients, and further columns for `path_`."""
        raise NotImplementedError

    def _alpha_range(self, problem: Penalised) -> tuple[float, float]:
        """The ends of the automatic grid, the larger first."""
        raise NotImplementedError

    def _solvable(self, problem: Penalised, alphas: Floats) -> Floats:
        """Those of these falling penalties that the grid may grow to."""
        return alphas

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_alphas", self.n_alphas, 2)

    def _fixed_by(self) -> str | None:
        return f"alpha={self.alpha}" if self.alpha is not None and is_number(self.alpha) else None

    def _idle_parameters(self) -> Iterator[Idle]:
        yield from super()._idle_parameters()
        if self.alpha is not None:
            yield "n_alphas", _N_ALPHAS, "a given alpha"

    def _fit(self, design: Design, sample: Sample) -> None:
        alphas = self._given_alphas()
        unpenalised = self._unpenalised_columns(design)

        def pose(summary: QRSummary) -> Penalised:
            return Penalised(summary, unpenalised, self.standardize)

        def validate(grid: Floats) -> FoldErrors:
            return cross_validate(sample, lambda f: self._solve(pose(f), grid), self.progress)

        self._split(sample)
        errors = None
        if alphas is None:
            problem = pose(sample.whole)
            top, bottom = self._alpha_range(problem)
            alphas = np.exp(np.linspace(math.log(top), math.log(bottom), self.n_alphas))
            alphas[0] = top  # a rounding below it would let a column into the lasso
            alphas, errors = _search_grid(alphas, validate, partial(self._solvable, problem))
        elif sample.splits:
            errors = validate(alphas)
        scaled, columns = self._solve_whole(pose(sample.whole), alphas)
        path = Path.from_scaled(sample.whole, scaled, {"alpha": alphas, **columns})
        self._set_path(path, 0 if self._fixed_by() else None, errors)

    def _given_alphas(self) -> Floats | None:
        if self.alpha is None:
            return None
        alphas = np.array(self.alpha, dtype=object, ndmin=1).tolist()
        if not (alphas and all(is_number(a) and 0 <= a < np.inf for a in alphas)):
            reject("alpha", self.alpha, "None, a finite number of at least 0, or a list of those")
        return np.array(sorted(set(map(float, alphas)), reverse=True))

    def _choose(self, row: int) -> None:
        super()._choose(row)
        self.alpha_ = float(self._path.columns["alpha"][row])

    def _summary_facts(self) -> dict[str, Any]:
        return self._chosen_facts("alpha", "df", "size", "rss", "r2", "cv_mse", "cv_se")


class Ridge(Shrinkage):
    """Ridge regression, which minimises RSS + alpha * sum(b^2) on standardised columns.

    Parameters
    ----------
    alpha : float, list of floats or None, default None
        A number fixes the penalty. Otherwise cross-validation chooses it from the list, or from a
        grid made from the data, which grows if the best value is at its edge.
    n_alphas : int, default 100
        The length of that grid.
    standardize, include, cv, rule, random_state
        See `TunedModel`.
    fit_intercept, formula, missing, n_jobs, progress
        See `LinearModel`.

    Attributes
    ----------
    alpha_ : float
        The penalty of the model in `coef_` and `intercept_`.
    path_ : DataFrame
        alpha, df (the trace of the hat matrix, without the intercept), rss and r2; and after
        cross-validation cv_mse and cv_se. `coef_path_` and `intercept_path_` have the models.
    """

    def __init__(
        self,
        alpha: Any = None,
        *,
        n_alphas: int = _N_ALPHAS,
        standardize: bool = True,
        include: Any = None,
        cv: Any = None,
        rule: str | None = None,
        random_state: Any = 0,
        fit_intercept: bool = True,
        formula: str | None = None,
        missing: str = "raise",
        n_jobs: int | None = None,
        progress: ProgressOption = "auto",
    ) -> None:
        self._keep_parameters(locals())

    def _solve_whole(self, problem: Penalised, alphas: Floats) -> tuple[Floats, dict[str, Any]]:
        scaled, freedom = ridge_path(problem, alphas)
        return scaled, {"df": freedom}

    def _alpha_range(self, problem: Penalised) -> tuple[float, float]:
        return ridge_range(problem)


class Lasso(Selector, Shrinkage):
    """The lasso and the elastic net, which minimise, on standardised columns,

        RSS / 2n + alpha * (l1_ratio * sum(abs(b)) + (1 - l1_ratio) / 2 * sum(b^2)).

    With weights, n is their sum. Coordinate descent finds the nonzero coefficients and an exact
    solve settles them, until the duality gap is under `tol` times the objective.

    Parameters
    ----------
    alpha, n_alphas
        As for `Ridge`. The grid starts at the smallest penalty that leaves no column in.
    l1_ratio : float from 0 to 1, default 1
        1 is the lasso.
    tol : float, default 1e-12
    max_iter : int, default 1000
        The most rounds at each penalty. Running out of them gives a ConvergenceWarning.
    standardize, include, cv, rule, random_state
        See `TunedModel`.
    fit_intercept, formula, missing, n_jobs, progress
        See `LinearModel`.

    Attributes
    ----------
    alpha_ : float
        The penalty of the model in `coef_` and `intercept_`.
    selected_ : list of str
        The terms with a nonzero coefficient. Each dummy of a categorical is penalised on its own.
    n_iter_ : int
        The most rounds that any penalty of the path took.
    path_ : DataFrame
        alpha, size (the number of nonzero coefficients), rss and r2; and after cross-validation
        cv_mse and cv_se. `coef_path_` and `intercept_path_` have the models.
    """

    l1_ratio: float
    tol: float
    max_iter: int

    def __init__(
        self,
        alpha: Any = None,
        l1_ratio: float = 1.0,
        *,
        n_alphas: int = _N_ALPHAS,
        tol: float = _TOL,
        max_iter: int = _MAX_ITER,
        standardize: bool = True,
        include: Any = None,
        cv: Any = None,
        rule: str | None = None,
        random_state: Any = 0,
        fit_intercept: bool = True,
        formula: str | None = None,
        missing: str = "raise",
        n_jobs: int | None = None,
        progress: ProgressOption = "auto",
    ) -> None:
        self._keep_parameters(locals())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("l1_ratio", self.l1_ratio, 0, 1)
        check_number("tol", self.tol, 0, 1)
        check_integer("max_iter", self.max_iter, 1)

    def _idle_parameters(self) -> Iterator[Idle]:
        yield from super()._idle_parameters()
        for name in ("l1_ratio", "alpha"):
            if is_number(value := getattr(self, name)) and value == 0:
                yield "tol", _TOL, f"{name}=0, which is solved directly"
                yield "max_iter", _MAX_ITER, f"{name}=0, which is solved directly"

    def _solve(self, problem: Penalised, alphas: Floats) -> Floats:
        return self._run(problem, alphas)[0]

    def _solve_whole(self, problem: Penalised, alphas: Floats) -> tuple[Floats, dict[str, Any]]:
        scaled, self.n_iter_ = self._run(problem, alphas)
        return scaled, {"size": np.count_nonzero(scaled, axis=1)}

    def _alpha_range(self, problem: Penalised) -> tuple[float, float]:
        return lasso_range(problem, self.l1_ratio)

    def _solvable(self, problem: Penalised, alphas: Floats) -> Floats:
        scaled, _ = lasso_path(problem, alphas, self.l1_ratio, self.tol, self.max_iter)
        return alphas.compress(np.abs(scaled[:, problem.columns]).sum(axis=1) < _MOST_CANCELLATION)

    def _run(self, problem: Penalised, alphas: Floats) -> tuple[Floats, int]:
        scaled, rounds = lasso_path(problem, alphas, self.l1_ratio, self.tol, self.max_iter)
        if rounds > self.max_iter:
            message = (
                f"The lasso did not converge: max_iter={self.max_iter} is too few rounds, or the "
                "smallest alpha is too small for columns so nearly dependent. Raise it."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return scaled, min(rounds, self.max_iter)


def _search_grid(
    alphas: Floats, validate: Callable[[Floats], FoldErrors], solvable: Callable[[Floats], Floats]
) -> tuple[Floats, FoldErrors]:
    """Cross-validate a falling geometric grid, continuing it while the error falls at an edge."""
    errors = validate(alphas)
    for _ in range(_MOST_EXTENSIONS):
        best, mse = errors.choose("min"), errors.mse
        if 0 < best < len(mse) - 1 or mse[best] >= (1 - _LEVEL) * mse[-2 if best else 1]:
            break
        steps = (alphas[1] / alphas[0]) ** np.arange(1, 2 + len(alphas) // 4)
        more = solvable(alphas[-1] * steps) if best else alphas[0] / steps[::-1]
        if not len(more):
            break
        alphas = np.concatenate([alphas, more] if best else [more, alphas])
        blocks = [errors.errors, validate(more).errors]
        errors = FoldErrors(np.hstack(blocks if best else blocks[::-1]), errors.weights)
    return alphas, errors
