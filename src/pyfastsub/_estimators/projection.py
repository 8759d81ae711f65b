"""Principal components regression and partial least squares."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._data.sample import Sample
from pyfastsub._design import Design
from pyfastsub._estimators.base import Idle
from pyfastsub._estimators.selector import Transformer
from pyfastsub._estimators.tuned import TunedModel
from pyfastsub._runtime.parameters import check_integer, is_integer, reject
from pyfastsub._runtime.progress import ProgressOption
from pyfastsub._runtime.types import Floats, Ints
from pyfastsub._selection.cross_validation import cross_validate
from pyfastsub._selection.path import Path
from pyfastsub._solvers.components import Components
from pyfastsub._solvers.pcr import principal_components
from pyfastsub._solvers.penalised import Penalised
from pyfastsub._solvers.pls import pls_components

# All the components of wide data would take several times its memory, so its path starts short.
_MOST_PATH_VALUES = 100_000
_FEWEST_COMPONENTS = 20


class Projection(Transformer, TunedModel):
    """Least squares on the first few components. `transform` gives their scores.

    Parameters
    ----------
    n_components : int, list of ints or None, default None
        A number fixes the model. Otherwise cross-validation chooses from the list, or from 0 up.
        Components stop at the rank, and a larger number means the rank.
    max_components : int, optional
        The end of the path. By default it is the rank. For large, wide data it is 20 or more, and
        doubles while the best value is in the last quarter.
    standardize, include, cv, rule, random_state
        See `TunedModel`. Included terms are regressed out before components are formed.
    fit_intercept, formula, missing, n_jobs, progress
        See `LinearModel`.

    Attributes
    ----------
    n_components_ : int
        The number in the model that `coef_` and `intercept_` describe.
    weights_, loadings_ : arrays of shape (len(coef_), n_components_)
        Each component's direction among the standardised columns, of length 1; and the slope of
        each standardised column on its score.
    explained_variance_ratio_ : array of shape (n_components_,)
        The share of the variance of the standardised columns that each component explains.
    path_ : DataFrame
        n_components, x_variance (the cumulative share), rss and r2; and after cross-validation
        cv_mse and cv_se. `coef_path_` and `intercept_path_` have the models.
    """

    _along = "n_components"
    n_components: Any
    max_components: int | None

    def __init__(
        self,
        n_components: Any = None,
        *,
        max_components: int | None = None,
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

    @property
    def weights_(self) -> Floats:
        return self._weights[: self.n_components_].T

    @property
    def loadings_(self) -> Floats:
        return self._loadings[: self.n_components_].T

    @property
    def explained_variance_ratio_(self) -> Floats:
        return self._variance_ratio[: self.n_components_]

    def at(self, *, n_components: int) -> Self:
        """The fitted model for another `n_components` of `path_`."""
        self._check_fitted()
        counts = self._path.columns["n_components"].tolist()
        if not (is_integer(n_components) and n_components in counts):
            allowed = f"one of those in path_, which runs from {counts[0]} to {counts[-1]}"
            reject("n_components", n_components, allowed)
        return self._at_row(counts.index(n_components), n_components=n_components)

    def transform(self, X: Any) -> Any:
        """The scores of each row on the `n_components_` components."""
        self._check_fitted()
        return (self._design.matrix(X) - self._mean) @ self._rotations[: self.n_components_].T

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the scores, such as "pls0"."""
        self._input_names(input_features)
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{k}" for k in range(self.n_components_)], dtype=object)

    def _extract(self, problem: Penalised, count: int) -> Components:
        raise NotImplementedError

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("max_components", self.max_components, 0, optional=True)

    def _fixed_by(self) -> str | None:
        return f"n_components={self.n_components}" if is_integer(self.n_components) else None

    def _idle_parameters(self) -> Iterator[Idle]:
        yield from super()._idle_parameters()
        if isinstance(self.n_components, Iterable):
            yield "max_components", None, "a list for n_components"

    def _fit(self, design: Design, sample: Sample) -> None:
        counts = self._given_counts()
        unpenalised = self._unpenalised_columns(design)
        is_fixed = is_integer(self.n_components)
        self._split(sample)
        problem = Penalised(sample.whole, unpenalised, self.standardize)

        def solve(train: QRSummary) -> Floats:
            fold = Penalised(train, unpenalised, self.standardize)
            return self._extract(fold, grid[-1]).path(fold, grid)

        for wanted in self._path_ends(problem, counts):
            components = self._extract(problem, wanted)
            end = components.count_within_rank(problem, wanted)
            grid = np.arange(end + 1)
            if counts is not None and not is_fixed:
                grid = np.unique(np.minimum(counts, end))
            errors = cross_validate(sample, solve, self.progress) if sample.splits else None
            if errors is None or end < wanted or 4 * errors.choose("min") <= 3 * end:
                break

        self._describe(problem, components, end)
        x_variance = np.append(0, self._variance_ratio).cumsum()[grid]
        labels = {"n_components": grid, "x_variance": x_variance}
        path = Path.from_scaled(problem.summary, components.path(problem, grid), labels)
        self._set_path(path, min(int(self.n_components), end) if is_fixed else None, errors)

    def _path_ends(self, problem: Penalised, counts: Ints | None) -> Iterator[int]:
        """Where the path ends, and where next if the best value is near that end."""
        limit = problem.max_rank
        if self.max_components is not None:
            limit = min(limit, self.max_components)
        elif counts is not None:
            limit = min(limit, int(counts[-1]))
        elif problem.is_wide:
            end = max(_FEWEST_COMPONENTS, _MOST_PATH_VALUES // problem.summary.n_columns)
            while end < limit:
                yield end
                end *= 2
        yield limit

    def _given_counts(self) -> Ints | None:
        if self.n_components is None:
            return None
        counts = np.array(self.n_components, dtype=object, ndmin=1).tolist()
        if not (counts and all(is_integer(count) and count >= 0 for count in counts)):
            allowed = "None, an integer of at least 0, or a list of those"
            reject("n_components", self.n_components, allowed)
        if self.max_components is not None and max(counts) > self.max_components:
            reject(
                "n_components", self.n_components, f"at most max_components={self.max_components}"
            )
        return np.array(sorted(set(counts)), np.intp)

    def _describe(self, problem: Penalised, components: Components, count: int) -> None:
        """Keep what describes `count` components. Those that add nothing to the fit are zero."""
        summary, found = problem.summary, len(components.gains)
        X, scale = problem.root[:, :-1], problem.relative_scale
        loadings = components.rotations @ X.T @ X * scale  # on scores of norm 1
        total = np.sum((problem.column_norms / problem.unit) ** 2)
        self._variance_ratio, self._y_shares = np.zeros((2, count))
        self._variance_ratio[:found] = np.einsum("ij,ij->i", loadings, loadings) / total
        self._y_shares[:found] = components.gains**2
        # Scores take their usual norms, those that weights of length 1 give.
        norms = np.einsum("ij,ij->i", loadings, components.weights)[:, None]
        self._weights, self._loadings, self._rotations = np.zeros((3, count, summary.n_columns))
        self._weights[:found, problem.columns] = components.weights
        self._loadings[:found, problem.columns] = loadings / norms
        self._rotations[:found] = problem.complete(components.rotations * norms, y_share=0)
        self._rotations *= problem.unit * summary.inverse_norm
        self._mean = summary.mean[:-1]

    def _choose(self, row: int) -> None:
        super()._choose(row)
        self.n_components_ = int(self._path.columns["n_components"][row])

    def _summary_facts(self) -> dict[str, Any]:
        return self._chosen_facts("n_components", "x_variance", "rss", "r2", "cv_mse", "cv_se")


class PCR(Projection):
    """Principal components regression: least squares on the directions of greatest variance.

    See `Projection` for the parameters and attributes.
    """

    def _extract(self, problem: Penalised, count: int) -> Components:
        return principal_components(problem, count)


class PLS(Projection):
    """Partial least squares: least squares on the directions of greatest covariance with y.

    Once the components give the least-squares fit, to rounding, any further ones are zero. See
    `Projection` for the parameters and the other attributes.

    Attributes
    ----------
    vip_ : array of shape (len(coef_),)
        Each column's importance in the projection. The squares average 1.
    """

    @property
    def vip_(self) -> Floats:
        squares = self.weights_**2 @ self._y_shares[: self.n_components_]
        return np.sqrt(squares / (squares.mean() or 1))

    def _extract(self, problem: Penalised, count: int) -> Components:
        return pls_components(problem, count)

    def _summary_columns(self) -> dict[str, Floats]:
        return {"vip": self.vip_}
