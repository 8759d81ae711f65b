"""What best subset and stepwise selection share: the path of sizes, and the choice among them."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, replace
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin

from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._data.sample import Sample
from pyfastsub._design import Design, pair_with_rows
from pyfastsub._design.wording import listing
from pyfastsub._estimators import families, paths, transforming
from pyfastsub._estimators.base import LinearModel
from pyfastsub._estimators.declarations import estimator, fit_of, fitted, setting
from pyfastsub._estimators.fitted import Fit, Selection, Submodel, Training
from pyfastsub._estimators.ols import OLS, classical_fit
from pyfastsub._report.coefficients import dependency_notes
from pyfastsub._report.plots.canvas import Axes
from pyfastsub._report.plots.criteria import draw_criteria
from pyfastsub._report.plots.subsets import draw_path_map
from pyfastsub._runtime.parameters import check_flag, check_seed, integer, one_of
from pyfastsub._runtime.types import Floats, Ints
from pyfastsub._runtime.warning import warn
from pyfastsub._selection import subset_paths
from pyfastsub._selection.criteria import CRITERIA, Criteria
from pyfastsub._selection.path import Path, choose
from pyfastsub._selection.validation import cross_validate
from pyfastsub._solvers.candidates import Candidates, check_conflicts, check_requires
from pyfastsub._solvers.glm import GlmProblem, pose
from pyfastsub._solvers.proof import Proof
from pyfastsub._solvers.scoring import Scoring
from pyfastsub._solvers.subsets import SubsetProblem, Subsets


@estimator
class SubsetModel(TransformerMixin, LinearModel):
    """A model on a subset of the terms. A subclass implements `_search`.

    Parameters
    ----------
    criterion : str, default "auto"
        "aic", "bic", "aicc", "ebic", "ebicc", "cp", "adj_r2", "cp_isl", "aic_isl", "bic_isl" or
        "cv". "auto" is "cv" if `cv` or `rule` is given; else "bic" with at least five rows per
        candidate column; else "ebicc".
    {family}
    size : int, optional
        Take the model of this size: the rank that its terms add to the intercept.
    max_size : int, optional
        The largest size searched.
    {candidates}
    {validation}

    Attributes
    ----------
    selected_ : list of str
        The chosen terms, in column order.
    criterion_ : str or None
        The criterion that chose them, or None if the size was given.
    optimal_ : bool
        Whether the choice is proven. Never so for the stepwise methods.
    dependencies_ : dict
        For each design column that is a linear combination of earlier ones, their names; none for a
        constant. In a model that holds them all, that column has coefficient 0.
    path_ : DataFrame
        A row per model, smallest first: size, rank, terms, rss, r2 and the criteria; and after
        cross-validation, cv_mse and cv_se. Another family has deviance, d2, separated and
        cv_deviance in place of rss, r2 and cv_mse, and for counts their dispersion.
    {path}
    {classes}
    """

    criterion: str = setting("auto", one_of("auto", *CRITERIA, "cv"))
    _: KW_ONLY
    family: str = setting("gaussian", families.check_family)
    size: int | None = setting(None, integer(0))
    max_size: int | None = setting(None, integer(0))
    include: Any = None
    exclude: Any = None
    terms: Any = None
    hierarchy: bool = setting(True, check_flag)
    requires: Any = setting(None, check_requires)
    conflicts: Any = setting(None, check_conflicts)
    cv: Any = setting(None, paths.check_folds)
    rule: str | None = setting(None, paths.check_rule)
    random_state: Any = setting(0, check_seed)

    criterion_ = fitted(lambda fit: fit.details.criterion)
    optimal_ = fitted(lambda fit: fit.details.is_optimal)
    dependencies_ = fitted(lambda fit: fit.details.dependencies)
    path_, coef_path_, intercept_path_, chosen_row_ = paths.ATTRIBUTES
    plot_path, plot_cv = paths.plot_path, paths.plot_cv
    classes_, predict_proba = families.classes, families.predict_proba
    decision_function = families.decision_function
    selected_, get_support = transforming.selected, transforming.get_support
    transform, get_feature_names_out = transforming.transform, transforming.get_feature_names_out

    def at(
        self,
        size: int | None = None,
        rank: int = 1,
        *,
        criterion: str | None = None,
        rule: str | None = None,
    ) -> Self:
        """The fitted model for another row of `path_`, with no new search.

        Give its `size`, which defaults to this model's, and `rank`; or a `criterion`, or a `rule`
        of cross-validation, to choose it. `optimal_` says whether the path proves that choice.
        """
        fit, path = fit_of(self), paths.path_of(self)
        if criterion == "cv":
            criterion, rule = None, rule or "min"
        if criterion is None and rule is None:
            size = int(path.columns["size"][path.row]) if size is None else size
        paths.check_one_choice(size=size if rank == 1 else rank, criterion=criterion, rule=rule)
        stepped_by = (fit.details.criterion or self.criterion).replace("cv", "aic")
        scoring, proof = None, (fit.details.floor, fit.details.are_folds_proven)
        if size is not None:
            integer(0)("size", size)
            integer(1)("rank", rank)
            row = subset_paths.find_row(path.columns["size"], size, rank, fit.details.why_no_size)
            proof = None, True
        elif criterion is None:
            row, criterion = path.row_by(str(rule)), "cv"
        else:
            one_of("auto", *CRITERIA, "cv")("criterion", criterion)
            criterion, scoring = subset_paths.scoring_on(path, criterion, fit.details.floor)
            row = scoring.winner(path.columns["size"], path.unexplained)
            if "df" in path.columns:
                row, scoring = subset_paths.row_by_criterion(path, criterion), None
        path = replace(path, row=row)
        is_optimal, gap = subset_paths.verdict(path, scoring, *proof)
        details = replace(fit.details, criterion=criterion, is_optimal=is_optimal, gap=gap)
        if row != paths.path_of(self).row:  # Without the rows, any of its terms may be to blame.
            is_separated = path.chosen("separated").get("separated")
            details = replace(
                details, separating=list(path.columns["terms"][row]) if is_separated else None
            )
        moved = chosen_fit(fit.training, path, details)
        fixed = {n: path.columns[n][row].item() for n in ("size", "alpha") if n in path.columns}
        return paths.with_fit(self, moved, criterion=stepped_by, **fixed)

    def ols(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        covariance: str = "classical",
    ) -> OLS:
        """An `OLS` on the chosen terms. Its tests assume that they were fixed in advance.

        A model keeps no rows, so PRESS and a robust `covariance` need the training data again.
        """
        fit, sample = fit_of(self), None
        families.refuse_unless_gaussian(self, "ols()", 'Use valid_intervals(method="split").')
        model = OLS(
            fit_intercept=fit.training.has_intercept,
            missing=fit.design.missing,
            covariance=covariance,
        )
        model._check_settings()
        if groups is not None:
            model._check_groups()
        submodel = Submodel(fit.design, terms := fit.selected())
        summary = submodel.summary(fit.details.summary, fit.details.held)
        if X is not None:
            design, sample = self._read(X, *pair_with_rows(X, y, sample_weight, groups))
            is_same = design.coef_names == fit.design.coef_names
            if not (is_same and _agree(submodel.summary(sample.whole), summary)):
                raise ValueError(
                    f"These are not the {summary.n_rows} rows that the model was fitted on. Pass "
                    "the X, y and sample_weight that fit had, or fit an OLS to other rows."
                )
        elif covariance != "classical" or y is not None or sample_weight is not None:
            raise ValueError(
                f"A fitted model keeps no rows. Pass the training data again, as in "
                f"ols(X, y, covariance={covariance!r})."
            )
        model._fit = classical_fit(
            fit.training, terms, summary, sample, covariance, is_selected=True
        )
        return model

    def plot_criteria(
        self, criteria: str | Sequence[str] | None = None, *, ax: Axes | None = None
    ) -> Axes:
        """Criteria against size, with each one's choice: by default ours, BIC, Cp and adjusted R².

        One criterion is drawn in its own units, and several each from its best to its worst.
        """
        fit, path = fit_of(self), paths.path_of(self)
        name = fit.details.criterion
        own = {name: path.columns["size"][path.row]} if name in CRITERIA else {}
        return draw_criteria(path.best_rows(), criteria, own, fit.training.has_intercept, ax)

    def plot_subsets(self, *, max_terms: int = 60, ax: Axes | None = None) -> Axes:
        """Which terms are in each model of `path_`, with the chosen model marked."""
        path = paths.path_of(self)
        return draw_path_map(path.table(), path.row, max_terms, ax)

    def _solve(self, training: Training, sample: Sample) -> Fit:
        design, n_searches = training.design, 1 + len(sample.splits)
        candidates = self._candidates(design)
        problem = self._pose(sample.whole, candidates)
        criteria = Criteria.of(problem)
        criterion, scoring = self._scoring(problem, criteria)
        found = self._search(problem, scoring, n_searches, is_fold=False)
        searches = [found]

        def on_fold(train: QRSummary) -> Floats:
            best = self._search(self._pose(train, candidates), None, n_searches, is_fold=True)
            searches.append(best)
            return subset_paths.in_place_of(found, best)

        row, why_no_size = None, self._why_no_size(found)
        if self.size is not None:
            row = subset_paths.find_row(found.sizes, self.size, 1, why_no_size)
        elif scoring is not None:
            row = scoring.winner(found.sizes, found.unexplained)
        errors = cross_validate(sample, on_fold, self.progress)
        path = choose(
            subset_paths.subset_path(design, problem, found, criteria), row, errors, self.rule
        )
        floor = found.floor if isinstance(found, Proof) else None
        proof = floor, len(searches) > 1 and all(map(subset_paths.is_proven, searches))
        is_optimal, gap = subset_paths.verdict(path, scoring, *proof)
        dependencies, kept = (
            subset_paths.dependencies_in(design, problem),
            kept_for_ols(design, path, sample.whole.without_rows()),
        )
        details = Selection(criterion, is_optimal, gap, why_no_size, dependencies, *kept, *proof)
        if isinstance(problem, GlmProblem) and path.columns["separated"][path.row]:
            blamed = candidates.design_terms(problem.to_blame(found.terms[path.row]))
            details = replace(details, separating=[design.terms[term].name for term in blamed])
        self._warn_if_stopped(searches, details)
        return chosen_fit(training, path, details)

    def _candidates(self, design: Design) -> Candidates:
        rules = self.include, self.exclude, self.hierarchy, self.requires, self.conflicts
        return Candidates.of(design, *rules)

    def _pose(self, summary: QRSummary, candidates: Candidates) -> SubsetProblem:
        return pose(summary, candidates)

    def _search(
        self, problem: SubsetProblem, scoring: Scoring | None, n_searches: int, *, is_fold: bool
    ) -> Subsets:
        """The candidates, of which `scoring` will choose one. There are `n_searches` in the fit."""
        raise NotImplementedError

    def _why_no_size(self, found: Subsets) -> str:
        return "A size counts independent columns, and each step moves a whole term."

    def _warn_if_stopped(self, searches: Sequence[Subsets], details: Selection) -> None:
        """Only an exact search can be."""

    def _scoring(self, problem: SubsetProblem, criteria: Criteria) -> tuple[Any, Scoring | None]:
        """The criterion's name, and how it ranks models unless it is cross-validation."""
        size, smallest, largest = self.size, problem.min_size, problem.largest_size(self.max_size)
        for name, value in {"max_size": self.max_size, "size": size}.items():
            if value is not None and value < smallest:
                raise ValueError(f"{name}={value} is below the {smallest} columns of include.")
        if self._fixed_by() is None:
            return "cv", None
        if size is None:
            name = criteria.resolve(self.criterion)
            return name, criteria.scoring(name, largest)
        if self.max_size is not None and size > self.max_size:
            raise ValueError(f"size={size} is above max_size={self.max_size}. Raise max_size.")
        if size > largest:
            raise ValueError(
                f"size={size} is too large: with {problem.summary.n_rows} rows and "
                f"{problem.n_columns} usable columns, no model has more than {largest}."
            )
        return None, Scoring.of_size(size, largest, criteria.tss)

    def _fixed_by(self) -> str | None:
        if self.size is not None:
            return f"size={self.size}"
        asks_for_folds = self.cv is not None or self.rule is not None
        if self.criterion == "cv" or (self.criterion == "auto" and asks_for_folds):
            return None
        return f"criterion={self.criterion!r}"

    def _validates(self) -> bool:
        return self.criterion == "cv" or super()._validates()

    def _describe(self, fit: Any) -> tuple[dict[str, Any], dict[str, Floats], list[str]]:
        criterion, is_runner_up = fit.details.criterion, bool(fit.path.chosen("rank")["rank"] > 1)
        measures = "alpha", "df", "objective", "rss", "r2", "deviance", "d2", "dispersion"
        errors = criterion or "bic", "cv_mse", "cv_deviance", "cv_se"
        shown = "size", *["rank"] * is_runner_up, *measures, *errors
        facts = {"chosen by": criterion or "size", **fit.path.chosen(*shown)}
        columns, notes = families.describe(fit, facts)
        note = "Selection invalidates p-values, so none are shown. valid_intervals allows for it"
        note += ", and ols() gives the classical ones." if fit.design.family.is_gaussian else "."
        notes += dependency_notes(fit.details.dependencies)
        borrowed = [name for name, _ in fit.design.borrowed_by(fit.terms)]
        if borrowed and not facts.get("alpha"):
            notes.append(
                f"The chosen terms also span {listing(map(repr, borrowed))}. That is coded in the "
                "columns of terms that were not chosen, which predict therefore reads."
            )
        return facts, columns, [*notes, note]


def _agree(one: QRSummary, other: QRSummary) -> bool:
    """Whether two summaries are of the same rows, in any order."""
    slack = 1e-9 * one.norm / np.sqrt(one.total_weight) + 1e-14 * np.abs(one.mean)
    return bool(
        one.n_rows == other.n_rows
        and np.allclose(one.norm, other.norm, rtol=1e-9, atol=0)
        and (np.abs(one.mean - other.mean) <= slack).all()
        and np.allclose(one.gram, other.gram, rtol=0, atol=1e-9)
    )


def kept_for_ols(design: Design, path: Path, whole: QRSummary) -> tuple[QRSummary, Ints | None]:
    """The summary of wide data is as large as X, so only the columns in use are kept."""
    if whole.is_triangular:
        return whole, None
    used = {name for terms in path.columns["terms"] for name in terms}
    held = Submodel(design, design.find_terms(used, "terms")).columns
    return whole.take(held), held


def chosen_fit(training: Training, path: Path, details: Selection) -> Fit:
    names, span = set(path.columns["terms"][path.row]), None
    terms = tuple(i for i, term in enumerate(training.design.terms) if term.name in names)
    if details.dependencies:
        submodel = Submodel(training.design, terms)
        if len(submodel.names) > path.columns["size"][path.row]:
            span = submodel.span(submodel.summary(details.summary, details.held))
    if details.separating is not None:
        warn(families.separation_note(details.separating), families.SeparationWarning)
    return Fit.chosen(training, path, details, terms=terms, span=span)
