"""Principal components regression and partial least squares."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin

from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._data.sample import Sample
from pyfastsub._design.response import read_response
from pyfastsub._design.tables import as_table
from pyfastsub._estimators import paths
from pyfastsub._estimators.base import LinearModel
from pyfastsub._estimators.declarations import estimator, fit_of, fitted, setting
from pyfastsub._estimators.diagnostics import row_names
from pyfastsub._estimators.fitted import Fit, Training, span_of_path, term_columns
from pyfastsub._estimators.transforming import input_names
from pyfastsub._report.plots.canvas import Axes
from pyfastsub._report.plots.components import draw_loadings, draw_scores
from pyfastsub._runtime.parameters import (
    check_flag,
    check_seed,
    integer,
    is_integer,
    one_or_several,
    reject,
)
from pyfastsub._runtime.types import Floats, Ints
from pyfastsub._selection.grids import component_counts
from pyfastsub._selection.path import Path, choose
from pyfastsub._selection.pls_validation import cross_validate_pls
from pyfastsub._selection.validation import FoldErrors, cross_validate
from pyfastsub._solvers.components import Components, Loadings, pls_components, principal_components
from pyfastsub._solvers.leverage import spectral_root
from pyfastsub._solvers.penalised import Penalised

_check_counts = one_or_several(lambda n: is_integer(n) and n >= 0, "an integer of at least 0")


def _count(fit: Any) -> int:
    return int(fit.path.columns["n_components"][fit.path.row])


def _find_components(fit: Fit, components: Any) -> tuple[Ints, list[str]]:
    """Their rows among the loadings, and their titles."""
    shares = fit.details.x_shares
    allowed = f"a number from 1 to {len(shares)}, where the path ends (max_components= sets that)"
    one_or_several(lambda k: is_integer(k) and 1 <= k <= len(shares), allowed)(
        "components", components
    )
    shown = np.ravel(components) - 1
    return shown, [f"Component {k + 1} ({shares[k]:.1%} of X's variance)" for k in shown]


def _importance(fit: Fit) -> Floats:
    count = _count(fit)
    squares: Floats = fit.details.y_shares[:count] @ fit.details.weights[:count] ** 2
    return np.sqrt(squares / (squares.mean() or 1))


@estimator
class Projection(TransformerMixin, LinearModel):
    """Least squares on the first few components. A subclass implements `_extract`.

    Parameters
    ----------
    n_components : int, list of ints or None, default None
        A number fixes the model. Otherwise cross-validation chooses from the list, or from 0 up.
        Components stop at the rank, and a larger number means the rank.
    max_components : int, optional
        The end of the path. By default it is the rank. For large, wide data it is 20 or more, and
        doubles while the best value is in the last quarter.
    {shrinking}
    {validation}

    Attributes
    ----------
    n_components_ : int
        The number in the model that `coef_` and `intercept_` describe.
    weights_, loadings_ : arrays of shape (len(coef_), n_components_)
        Each component's direction among the standardised columns, of length 1; and the slope of
        each standardised column on its score. `transform` gives the scores.
    explained_variance_ratio_ : array of shape (n_components_,)
        The share of the variance of the standardised columns that each component explains.
    path_ : DataFrame
        A row per model: n_components, x_variance (the cumulative share), rss and r2; and after
        cross-validation cv_mse and cv_se.
    {path}
    """

    n_components: Any = setting(None, _check_counts)
    _: KW_ONLY
    max_components: int | None = setting(None, integer(0))
    standardize: bool = setting(True, check_flag)
    include: Any = None
    cv: Any = setting(None, paths.check_folds)
    rule: str | None = setting(None, paths.check_rule)
    random_state: Any = setting(0, check_seed)

    n_components_ = fitted(_count)
    weights_ = fitted(lambda fit: fit.details.weights[: _count(fit)].T)
    loadings_ = fitted(lambda fit: fit.details.loadings[: _count(fit)].T)
    explained_variance_ratio_ = fitted(lambda fit: fit.details.x_shares[: _count(fit)])
    path_, coef_path_, intercept_path_, chosen_row_ = paths.ATTRIBUTES
    plot_path, plot_cv = paths.plot_path, paths.plot_cv

    def at(self, *, n_components: int | None = None, rule: str | None = None) -> Self:
        """The fitted model for another `n_components` of `path_`, or for another `rule`."""
        paths.check_one_choice(n_components=n_components, rule=rule)
        counts = paths.path_of(self).columns["n_components"].tolist()
        n_components = counts[paths.path_of(self).row_by(rule)] if rule else n_components
        if not (is_integer(n_components) and n_components in counts):
            allowed = f"one of those in path_, which runs from {counts[0]} to {counts[-1]}"
            reject("n_components", n_components, allowed)
        return paths.at_row(self, counts.index(n_components), n_components=n_components)

    def transform(self, X: Any) -> Any:
        """The scores of each row on the `n_components_` components."""
        fit = fit_of(self)
        return (fit.design.matrix(X) - fit.details.mean) @ fit.details.rotations[: _count(fit)].T

    def plot_scores(
        self,
        X: Any,
        y: Any = None,
        *,
        components: Sequence[int] = (1, 2),
        max_labels: int = 3,
        ax: Axes | None = None,
    ) -> Axes:
        """The rows of X on two components of the path, counted from 1, and coloured by any y.

        A formula's left side is that y, if X has its columns. The `max_labels` rows farthest from
        the centre are named.
        """
        fit = fit_of(self)
        integer(0)("max_labels", max_labels)
        shown, titles = _find_components(fit, components)
        if len(shown) != 2:
            reject("components", components, "two numbers, such as (1, 2)")
        scores = (fit.design.matrix(X) - fit.details.mean) @ fit.details.rotations[shown].T
        if not (kept := np.isfinite(scores).all(axis=1)).any():
            raise ValueError("No row of X is complete, so there is nothing to draw.")
        table = as_table(X)
        if y is not None or fit.design.has_response_in(table):
            y = read_response(fit.design.y_for(X, y), table)[0][kept]
        return draw_scores(scores[kept], titles, y, row_names(X, len(kept))[kept], max_labels, ax)

    def plot_loadings(
        self,
        components: int | Sequence[int] | None = None,
        *,
        max_terms: int = 60,
        ax: Axes | None = None,
    ) -> Axes:
        """Each column's loading on these components of the path: by default the first two.

        They are bars or, with over `max_terms` columns, curves in the columns' order.
        """
        fit = fit_of(self)
        integer(1)("max_terms", max_terms)
        if components is None:
            components = (1, 2) if len(fit.details.loadings) > 1 else 1
        shown, titles = _find_components(fit, components)
        return draw_loadings(
            fit.details.loadings[shown], titles, fit.design.coef_names, max_terms, ax
        )

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the scores, such as "pls0"."""
        input_names(self, input_features)
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{k}" for k in range(_count(fit_of(self)))], dtype=object)

    def _solve(self, training: Training, sample: Sample) -> Fit:
        design, most, is_fixed = training.design, self.max_components, bool(self._fixed_by())
        counts = None if self.n_components is None else sorted(np.ravel(self.n_components).tolist())
        if counts and most is not None and counts[-1] > most:
            reject("n_components", self.n_components, f"at most max_components={most}")
        if counts and most is None:
            most = counts[-1]
        unpenalised = term_columns(design, design.find_terms(self.include, "include"))
        pose = partial(Penalised, unpenalised=unpenalised, standardize=self.standardize)
        problem = pose(sample.whole)

        def on_fold(train: QRSummary) -> Floats:
            fold = pose(train)
            return self._extract(fold, grid[-1]).path(fold, grid)

        for wanted in component_counts(problem, most):
            components = self._extract(problem, wanted)
            end = components.count_within_rank(problem, wanted)
            is_whole = counts is None or is_fixed
            grid = np.arange(end + 1) if is_whole else np.unique(np.minimum(counts or 0, end))
            errors = self._validate_together(sample, problem, grid)
            errors = errors or cross_validate(sample, on_fold, self.progress)
            if errors is None or end < wanted or 4 * errors.choose("min") <= 3 * end:
                break
        loadings = Loadings.of(problem, components, end)
        labels = {
            "n_components": grid,
            "x_variance": np.concatenate([[0], loadings.x_shares]).cumsum()[grid],
        }
        path = Path.from_scaled(problem.summary, components.path(problem, grid), labels)
        row = min(int(self.n_components), end) if is_fixed else None
        span = span_of_path(design, sample.whole, path)
        return Fit.chosen(training, choose(path, row, errors, self.rule), loadings, span=span)

    def _extract(self, problem: Penalised, count: int) -> Components:
        raise NotImplementedError

    def _validate_together(
        self, sample: Sample, problem: Penalised, grid: Ints
    ) -> FoldErrors | None:
        """The errors of all the folds, where there is a quicker way than one fold at a time."""
        return None

    def _fixed_by(self) -> str | None:
        return f"n_components={self.n_components}" if is_integer(self.n_components) else None

    def _idle_settings(self) -> Iterator[tuple[str, str]]:
        yield from super()._idle_settings()
        if isinstance(self.n_components, Iterable):
            yield "max_components", "a list for n_components"

    def _describe(self, fit: Any) -> tuple[dict[str, Any], dict[str, Floats], list[str]]:
        return fit.path.chosen("n_components", "x_variance", "rss", "r2", "cv_mse", "cv_se"), {}, []


@estimator
class PCR(Projection):
    """Principal components regression: least squares on the directions of greatest variance.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> PCR(2).fit(X, y).explained_variance_ratio_.round(2)
    array([0.4 , 0.15])
    """

    def _extract(self, problem: Penalised, count: int) -> Components:
        return principal_components(problem, count)

    def _hat_root(self, fit: Fit, sample: Sample) -> Floats:
        free = term_columns(fit.design, fit.design.find_terms(self.include, "include"))
        return spectral_root(sample.whole, free, self.standardize, _count(fit), 0)


@estimator
class PLS(Projection):
    """Partial least squares: least squares on the directions of greatest covariance with y.

    Once the components give the least-squares fit, to rounding, any further ones are zero.

    Attributes
    ----------
    vip_ : array of shape (len(coef_),)
        Each column's importance in the projection. The squares average 1.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> PLS(rule="1se").fit(X, y).n_components_
    2
    """

    vip_ = fitted(_importance)

    def _extract(self, problem: Penalised, count: int) -> Components:
        return pls_components(problem, count)

    def _validate_together(
        self, sample: Sample, problem: Penalised, grid: Ints
    ) -> FoldErrors | None:
        return cross_validate_pls(sample, problem, grid, self.progress)

    def _describe(self, fit: Any) -> tuple[dict[str, Any], dict[str, Floats], list[str]]:
        return super()._describe(fit)[0], {"vip": _importance(fit)}, []
