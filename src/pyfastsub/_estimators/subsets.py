"""What best subset and stepwise selection share: the path of sizes, and the choice among them."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._data.sample import Sample
from pyfastsub._design import Design
from pyfastsub._estimators.base import PathModel, term_columns
from pyfastsub._estimators.ols import OLS
from pyfastsub._estimators.searching import TermModel
from pyfastsub._estimators.selector import Selector
from pyfastsub._report.plots.canvas import Axes
from pyfastsub._report.plots.criteria import draw_criteria
from pyfastsub._report.plots.subsets import draw_path_map
from pyfastsub._runtime.parameters import check_integer, check_option
from pyfastsub._runtime.types import Floats, Ints
from pyfastsub._selection.criteria import CRITERIA, Criteria
from pyfastsub._selection.cross_validation import cross_validate
from pyfastsub._selection.path import Path
from pyfastsub._solvers.scoring import Scoring
from pyfastsub._solvers.subsets import SubsetProblem, Subsets


class SubsetModel(Selector, PathModel, TermModel):
    """Least squares on a subset of the terms. A model's size is the rank of its columns.

    Parameters
    ----------
    criterion : str, default "auto"
        "aic", "bic", "aicc", "ebic", "ebicc", "cp", "adj_r2", "cp_isl", "aic_isl", "bic_isl" or "cv". "auto"
        is "bic" with at least five rows per column, and else "ebicc".
    size : int, optional
        Take the model of this size, and apply no criterion.
    max_size : int, optional
        The largest size searched.
    cv, rule, random_state
        See `PathModel`. With criterion="auto" and no size, `cv` or `rule` means criterion="cv".

    Attributes
    ----------
    criterion_ : str or None
        The criterion that chose the model.
    optimal_ : bool
        Whether the choice is proven.
    path_ : DataFrame
        size, rank, terms, rss, r2 and the criteria; after cross-validation, cv_mse and cv_se.
    """

    _along = "size"
    criterion: str
    size: int | None
    max_size: int | None

    def at(self, size: int | None = None, rank: int = 1) -> Self:
        """The fitted model for another row of `path_`. `size` defaults to this model's."""
        self._check_fitted()
        check_integer("size", size, 0, optional=True)
        check_integer("rank", rank, 1)
        sizes = self._path.columns["size"]
        size = int(sizes[self.chosen_row_]) if size is None else size
        row, criterion = self._find_row(sizes, size, rank), self.criterion.replace("cv", "auto")
        other = self._at_row(row, size=size, criterion=criterion, criterion_=None)
        other.optimal_ = bool(other._chosen_facts("optimal").get("optimal", False))
        return other

    def ols(self) -> OLS:
        """The classical table for the chosen terms. It assumes that they were fixed in advance."""
        self._check_fitted()
        model: OLS = OLS.from_summary(
            self._design,
            self._factor,
            self._selected_terms(),
            columns=self._factor_columns,
            n_dropped=self.n_dropped_,
        ).set_params(missing=self.missing)
        return model

    def plot_criteria(
        self, criteria: str | Sequence[str] | None = None, *, ax: Axes | None = None
    ) -> Axes:
        """Criteria against size, with each one's choice: by default ours, BIC, Cp and adjusted R².

        One criterion is drawn in its own units, and several each from its best to its worst.
        """
        size = self.path_["size"][self.chosen_row_]
        own = {self.criterion_: size} if self.criterion_ and self.criterion_ != "cv" else {}
        return draw_criteria(self._best_rows(), criteria, own, ax)

    def plot_subsets(self, *, max_terms: int = 60, ax: Axes | None = None) -> Axes:
        """Which terms are in each model of `path_`, with the chosen model marked."""
        return draw_path_map(self.path_, self.chosen_row_, max_terms, ax)

    def _search(
        self, problem: SubsetProblem, scoring: Scoring | None, n_searches: int
    ) -> tuple[Subsets, dict[str, Any]]:
        """The candidates on all the rows, and further columns for `path_`."""
        raise NotImplementedError

    def _search_fold(self, problem: SubsetProblem, n_searches: int) -> Subsets:
        raise NotImplementedError

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_option("criterion", self.criterion, ("auto", *CRITERIA, "cv"))
        check_integer("size", self.size, 0, optional=True)
        check_integer("max_size", self.max_size, 0, optional=True)
        if self.size is not None and self.max_size is not None and self.size > self.max_size:
            raise ValueError(f"size={self.size} is above max_size={self.max_size}. Raise max_size.")

    def _fixed_by(self) -> str | None:
        if self.size is not None:
            return f"size={self.size}"
        asks_for_folds = self.cv is not None or self.rule is not None
        if self.criterion == "cv" or (self.criterion == "auto" and asks_for_folds):
            return None
        return f"criterion={self.criterion!r}"

    def _validates(self) -> bool:
        return self.criterion == "cv" or super()._validates()

    def _fit(self, design: Design, sample: Sample) -> None:
        candidates = self._candidates(design)
        self.criterion_: str | None = None if self._fixed_by() else "cv"
        self._split(sample)
        n_searches = 1 + len(sample.splits)
        problem = self._pose(sample.whole, candidates)
        scoring = self._scoring(problem)
        self.optimal_ = False
        subsets, further = self._search(problem, scoring, n_searches)
        path = _make_path(design, problem, subsets).with_columns(further)

        def solve(train: QRSummary) -> Floats:
            on_fold = SubsetProblem(train, candidates)
            scaled = self._search_fold(on_fold, n_searches).best_within(subsets.sizes)
            scaled[subsets.ranks > 1] = np.nan
            return scaled

        row = None
        if self.size is not None:
            row = self._find_row(subsets.sizes, self.size, 1)
        elif scoring is not None:
            row = scoring.winner(subsets.sizes, subsets.unexplained)
        errors = cross_validate(sample, solve, self.progress) if sample.splits else None
        self._path = path
        self._keep_factor(design, sample.whole)
        self._set_path(path, row, errors)

    def _choose(self, row: int) -> None:
        super()._choose(row)
        self._span = None
        if self.dependencies_:
            columns = term_columns(self._design, self._selected_terms())
            if len(columns) > np.count_nonzero(self.coef_[columns]):
                self._span = self.ols()._span

    def _scoring(self, problem: SubsetProblem) -> Scoring | None:
        """How the choice will be made, or None for cross-validation. Settles `criterion_`."""
        smallest, largest = problem.min_size, problem.largest_size(self.max_size)
        for name, value in {"max_size": self.max_size, "size": self.size}.items():
            if value is not None and value < smallest:
                raise ValueError(f"{name}={value} is below the {smallest} columns of include.")
        if self.size is not None:
            if self.size > largest:
                raise ValueError(
                    f"size={self.size} is too large: with {problem.summary.n_rows} rows and "
                    f"{problem.n_columns} usable columns, no model has more than {largest}."
                )
            return Scoring.of_size(self.size, largest, problem.summary.tss)
        if self.criterion_ == "cv":
            return None
        criteria = Criteria.of(problem)
        self.criterion_ = criteria.resolve(self.criterion)
        return criteria.scoring(self.criterion_, largest)

    def _find_row(self, sizes: Ints, size: int, rank: int) -> int:
        rows = np.flatnonzero(sizes == size)
        if not len(rows):
            nearest = sizes[np.abs(sizes - size).argmin()]
            raise ValueError(
                f"The path has no model of size={size}; the nearest has {nearest}. "
                + self._why_no_size()
            )
        if rank > len(rows):
            raise ValueError(
                f"rank={rank} is not on the path, which has {len(rows)} of size {size}. "
                "BestSubset(n_best=...) keeps more."
            )
        return int(rows[rank - 1])

    def _why_no_size(self) -> str:
        return "A size counts independent columns, and terms enter whole."

    def _keep_factor(self, design: Design, summary: QRSummary) -> None:
        """For `ols`. The summary of wide data is as large as X, so only used columns are kept."""
        self._factor, self._factor_columns = summary, None
        if not summary.is_triangular:
            used = {name for terms in self._path.columns["terms"] for name in terms}
            terms = design.find_terms(used, "terms")
            lent = [j for _, columns in design.borrowed_by(terms) for j in columns]
            self._factor_columns = np.union1d(term_columns(design, terms), np.array(lent, np.intp))
            self._factor = summary.take(self._factor_columns)

    def _selected_terms(self) -> Sequence[int]:
        return self._design.find_terms(self._path.columns["terms"][self.chosen_row_], "terms")

    def _summary_facts(self) -> dict[str, Any]:
        is_runner_up = bool(self._path.columns["rank"][self.chosen_row_] > 1)
        shown = (self.criterion_ or "bic", "cv_mse", "cv_se")
        return {
            "chosen by": self.criterion_ or "size",
            **self._chosen_facts("size", *["rank"] * is_runner_up, "rss", "r2", *shown),
        }

    def _summary_notes(self) -> list[str]:
        note = "Selection invalidates p-values, so none are shown. ols() gives the classical ones."
        return [*super()._summary_notes(), note]


def subset_columns(design: Design, problem: SubsetProblem, subsets: Subsets) -> dict[str, Any]:
    """The columns that describe subsets in a table."""
    name_of = [design.terms[term].name for term in problem.candidates.positions].__getitem__
    return {
        "size": subsets.sizes,
        "rank": subsets.ranks,
        "terms": [tuple(map(name_of, terms)) for terms in subsets.terms],
        "rss": subsets.unexplained * problem.summary.tss,
        "r2": 1 - subsets.unexplained,
    }


def _make_path(design: Design, problem: SubsetProblem, subsets: Subsets) -> Path:
    columns = subset_columns(design, problem, subsets)
    coef, intercept = problem.summary.unscale(subsets.scaled)
    criteria = partial(Criteria.of(problem).table, subsets.sizes, subsets.unexplained)
    return Path(coef, intercept, columns["rss"], problem.summary.spread, columns, criteria)
