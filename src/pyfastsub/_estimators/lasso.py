"""The lasso and its relatives."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from pyfastsub._data.sample import Sample
from pyfastsub._data.sparse_summary import SparseSample
from pyfastsub._design import Design, Rows
from pyfastsub._estimators import paths, transforming
from pyfastsub._estimators.declarations import estimator, fit_of, fitted, setting
from pyfastsub._estimators.fitted import Descent, Fit, Training, span_of_path
from pyfastsub._estimators.penalty_factors import check_factors, column_factors
from pyfastsub._estimators.shrinkage import Shrinkage, falling, rows_at
from pyfastsub._report.plots.canvas import Axes
from pyfastsub._runtime.parameters import check_flag, integer, is_number, number, one_or_several
from pyfastsub._runtime.types import Floats
from pyfastsub._runtime.warning import warn
from pyfastsub._selection.grids import search_penalties
from pyfastsub._selection.path import Path, choose
from pyfastsub._selection.validation import FoldErrors, cross_validate, row_by_rule
from pyfastsub._solvers.lasso import LassoProblem, LassoSettings
from pyfastsub._solvers.term_basis import TermLayout

_GAMMAS = (1, 0.75, 0.5, 0.25, 0)
# A sparse X is made dense if that gives no more values than this, or if it is so narrow that the
# cross-products cost less than the sweeps: so many for each entry, with and without folds.
_FEW_VALUES = 2**19
_NARROW = 1000
_PRODUCTS_PER_ENTRY = {True: 20_000, False: 500}
# With more rows and columns than this, the overfitted end of a sparse path and the last digits of
# its folds would take nearly all the time. Their errors are far more exact than their duality gap.
_LARGE = 2000
_FOLD_TOLERANCE = 1e-6

_check_shares = partial(
    one_or_several, lambda share: is_number(share) and 0 <= share <= 1, "a number from 0 to 1"
)


@estimator
class Lasso(TransformerMixin, Shrinkage):
    """The lasso and the elastic net, which minimise, on standardised columns,

        RSS / 2n + alpha * (l1_ratio * sum(abs(b)) + (1 - l1_ratio) / 2 * sum(b^2)).

    With weights, n is their sum. The grid starts at the smallest penalty that leaves no column in.
    Coordinate descent finds the nonzero coefficients, and an exact solve settles them. A sparse X
    stays sparse, but for `terms`, an alpha of 0, missing="fill" or a formula that computes columns.

    Parameters
    ----------
    l1_ratio : float from 0 to 1, or list of them, default 1
        1 is the lasso. Cross-validation chooses from a list, on the same folds as alpha.
    penalty_factor : list or dict, optional
        Multiplies each term's penalty: one per term, or by name with 1 for the rest. 0 leaves a
        term unpenalised, and infinity leaves it out. As in glmnet, they are scaled to average 1.
    positive : bool, default False
        No coefficient but the intercept may be negative.
    relax : bool, default False
        Blend each fit with the unpenalised fit on the columns that it uses.
    gamma : float from 0 to 1, or list of them, optional
        With `relax`, the penalised fit's share of the blend. A number fixes it. Otherwise
        cross-validation chooses it with alpha, by default from 0, 0.25, 0.5, 0.75 and 1.
    whole_terms : bool, default False
        The group lasso: a term enters whole, and a factor's baseline makes no difference. The
        penalty is the spread of each term's part of the fit, times the root of its rank.
    terms : dict, optional
        With `whole_terms`, {"name": [columns]}: further columns that move together.
    tol : float, default 1e-12
        It stops once the duality gap is under this share of the objective.
    max_iter : int, default 1000
        The most rounds at each penalty. Running out of them gives a ConvergenceWarning.

    Attributes
    ----------
    selected_ : list of str
        The terms with a nonzero coefficient. Without `whole_terms`, each dummy of a factor is
        penalised on its own.
    l1_ratio_, gamma_ : float
        Those of the model in `coef_`. Without `relax`, `gamma_` is 1.
    n_iter_ : int
        The most rounds that any penalty of the path took.
    path_ : DataFrame
        A row per candidate: alpha, size (the number of nonzero coefficients), rss and r2; l1_ratio
        if that is a list, and gamma with `relax`; and after cross-validation cv_mse and cv_se. The
        rows go by falling l1_ratio, then alpha, then gamma.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> Lasso(rule="1se").fit(X, y).selected_
    ['sex', 'bmi', 'bp', 's3', 's5']
    """

    l1_ratio: Any = setting(1.0, _check_shares(optional=False))
    _: KW_ONLY
    penalty_factor: Any = setting(None, check_factors)
    positive: bool = setting(False, check_flag)
    relax: bool = setting(False, check_flag)
    gamma: Any = setting(None, _check_shares())
    whole_terms: bool = setting(False, check_flag)
    terms: Any = None
    tol: float = setting(1e-12, number(0, 1))
    max_iter: int = setting(1000, integer(1))

    n_iter_ = fitted(lambda fit: fit.details.n_iter)
    l1_ratio_ = fitted(
        lambda fit: float(fit.path.chosen("l1_ratio").get("l1_ratio", fit.details.l1_ratio))
    )
    gamma_ = fitted(lambda fit: float(fit.path.chosen("gamma").get("gamma", 1)))
    selected_, get_support = transforming.selected, transforming.get_support
    transform, get_feature_names_out = transforming.transform, transforming.get_feature_names_out

    def at(
        self,
        *,
        alpha: float | None = None,
        l1_ratio: float | None = None,
        gamma: float | None = None,
        rule: str | None = None,
    ) -> Self:
        """The fitted model for another row of `path_`: by its values, or by a `rule`.

        What is left out stays as it is or, if no such row is on the path, is chosen again.
        """
        path = paths.path_of(self)
        wanted = {"l1_ratio": l1_ratio, "gamma": gamma, "alpha": alpha}
        given = {name: value for name, value in wanted.items() if value is not None}
        paths.check_one_choice(**{"alpha, l1_ratio and gamma": given or None}, rule=rule)
        if rule is not None:
            return self._at_row(path.row_by(rule))
        rows = np.arange(len(path.coef))
        chosen = {name: getattr(self, f"{name}_") for name in wanted}
        grids = {name: path.columns.get(name, np.full(len(rows), chosen[name])) for name in wanted}
        for name, value in given.items():
            rows = rows[rows_at(self, name, value, grids[name][rows])]
        for name, grid in grids.items():
            if (is_same := grid[rows] == chosen[name]).any():
                rows = rows[is_same]
        row = int(rows[0])
        if len(rows) > 1:
            mse, se = path.columns["cv_mse"][rows], path.columns["cv_se"][rows]
            row = int(rows[row_by_rule(mse, se, self.rule, grids["l1_ratio"][rows])])
        return self._at_row(row)

    def plot_path(
        self, *, standardize: bool = True, max_labels: int = 20, ax: Axes | None = None
    ) -> Axes:
        """Each coefficient along alpha, times its column's standard deviation by default.

        l1_ratio and gamma are the chosen ones. The `max_labels` largest coefficients in the chosen
        model are named, and the others are grey.
        """
        along_alpha = self._with(_fit=replace(fit_of(self), path=paths.path_of(self).curve()))
        return paths.plot_path(along_alpha, standardize=standardize, max_labels=max_labels, ax=ax)

    def _solve(self, training: Training, sample: Sample) -> Fit:
        design = training.design
        factors = column_factors(design, self.penalty_factor, self.include)
        stopping = self.tol, self.max_iter
        layout = _layout(design) if self.whole_terms else None
        settings = LassoSettings(factors, layout, self.standardize, self.positive, *stopping)
        problem = LassoProblem(sample.whole, settings)
        gammas = falling(_GAMMAS if self.gamma is None else self.gamma) if self.relax else None
        fixed_ratio = float(self.l1_ratio) if is_number(self.l1_ratio) else None
        blocks, errors, rounds = [], [], 1
        for ratio in falling(self.l1_ratio).tolist() if fixed_ratio is None else [fixed_ratio]:
            alphas, found = self._tune(sample, problem, settings, ratio, gammas)
            scaled, taken = self._run(problem, alphas, ratio, gammas)
            labels = {"alpha": alphas if gammas is None else alphas.repeat(len(gammas))}
            if fixed_ratio is None:
                labels["l1_ratio"] = np.full(len(scaled), ratio)
            if gammas is not None:
                labels["gamma"] = np.tile(gammas, len(alphas))
            labels["size"] = (scaled != 0).sum(axis=1)
            blocks.append(Path.from_scaled(sample.whole, scaled, labels))
            errors += [found] if found else []
            rounds = max(rounds, taken)
        joined = FoldErrors.join(errors) if errors else None
        path = choose(Path.join(blocks), 0 if self._fixed_by() else None, joined, self.rule)
        span = (
            None if isinstance(sample, SparseSample) else span_of_path(design, sample.whole, path)
        )
        return Fit.chosen(training, path, Descent(rounds, fixed_ratio), span=span)

    def _tune(
        self,
        sample: Sample,
        problem: LassoProblem,
        settings: LassoSettings,
        l1_ratio: float,
        gammas: Floats | None,
    ) -> tuple[Floats, FoldErrors | None]:
        """The penalties for one l1_ratio, and any held-out errors of their candidates."""
        tried = np.empty(0)
        is_costly = isinstance(sample, SparseSample) and min(problem.root.shape) > _LARGE
        if is_costly:
            settings = settings._replace(tolerance=max(self.tol, _FOLD_TOLERANCE))

        def validate(alphas: Floats) -> Any:
            nonlocal tried
            n_earlier = 0
            if gammas is not None:  # a blend may take the refit of an earlier penalty
                tried = falling(np.append(tried, alphas))
                n_earlier = int(np.count_nonzero(tried > alphas[0]))
                alphas = np.append(tried[:n_earlier], alphas)
                n_earlier *= len(gammas)

            def solve(rows: Any) -> Floats:
                scaled, _ = self._run(LassoProblem(rows, settings), alphas, l1_ratio, gammas)
                return scaled[n_earlier:]

            return cross_validate(sample, solve, self.progress)

        if self.alpha is not None:
            alphas = falling(self.alpha)
            return alphas, validate(alphas)
        ends, solvable = problem.alpha_range(l1_ratio), partial(problem.solvable, l1_ratio=l1_ratio)
        return search_penalties(ends, self.n_alphas, validate, solvable, is_costly)

    def _run(
        self, problem: LassoProblem, alphas: Floats, l1_ratio: float, gammas: Floats | None
    ) -> tuple[Floats, int]:
        scaled, rounds = problem.path(alphas, l1_ratio, gammas)
        if rounds > self.max_iter:
            message = (
                f"The lasso did not converge: max_iter={self.max_iter} is too few rounds, or the "
                "smallest alpha is too small for columns so nearly dependent. Raise it."
            )
            warn(message, ConvergenceWarning)
        return scaled, min(rounds, self.max_iter)

    def _keeps_sparse(self) -> bool:
        is_penalised = self.alpha is None or all(np.asarray(self.alpha).flat)
        return is_penalised and self.terms is None and self.missing != "fill"

    def _fit_sample(self, design: Design, sample: Sample) -> Fit:
        rows = sample.rows
        if isinstance(rows, Rows) and rows.sparse is not None and self._keeps_sparse():
            height, width = rows.n_rows, rows.n_columns
            budget = _PRODUCTS_PER_ENTRY[self._validates()] * rows.sparse.nnz / rows.sparse.shape[0]
            is_narrow = width <= min(height, _NARROW) and width**2 <= budget
            if height * width > _FEW_VALUES and not is_narrow:
                sample = SparseSample(sample)
        return super()._fit_sample(design, sample)

    def _fixed_by(self) -> str | None:
        is_tuned = not is_number(self.l1_ratio) or (self.relax and not is_number(self.gamma))
        return None if is_tuned else super()._fixed_by()

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.gamma is not None and not self.relax:
            raise ValueError("gamma has no effect without relax=True. Add that, or leave it out.")
        if self.positive and self.whole_terms:
            raise ValueError(
                "positive=True has no meaning with whole_terms=True: the signs of a term's "
                "coefficients depend on how it is coded. Leave one out."
            )

    def _idle_settings(self) -> Iterator[tuple[str, str]]:
        yield from super()._idle_settings()
        if self.whole_terms:
            yield "standardize", "whole_terms=True, which makes each term orthonormal"
        else:
            yield "terms", "whole_terms=False, which penalises each column on its own"
        for name in ("l1_ratio", "alpha"):
            if is_number(value := getattr(self, name)) and value == 0 and not self.positive:
                yield "tol", f"{name}=0, which is solved directly"
                yield "max_iter", f"{name}=0, which is solved directly"


def _layout(design: Design) -> TermLayout | None:
    """None if every term is a column alone, which makes the group lasso the plain one."""
    terms = [(term.columns, [columns for _, columns in term.borrowed]) for term in design.terms]
    return TermLayout(terms) if any(len(own) > 1 or sums for own, sums in terms) else None
