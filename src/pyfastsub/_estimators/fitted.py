"""What a fit leaves: one immutable value, from which every fitted attribute is read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import assert_all_finite

from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._design import Design
from pyfastsub._design.lazy import map_rows
from pyfastsub._design.tables import is_lazy
from pyfastsub._design.wording import listing
from pyfastsub._runtime.types import Floats, Ints
from pyfastsub._runtime.warning import warn
from pyfastsub._selection.path import Path
from pyfastsub._solvers.inference import Inference, independent_columns
from pyfastsub._solvers.span import span_probe

Dependencies = dict[str, list[str]]


class OutsideSpanWarning(UserWarning):
    """A new row breaks a dependency among the training columns, so its prediction is arbitrary.

    Examples
    --------
    >>> import warnings
    >>> warnings.simplefilter("error", OutsideSpanWarning)  # refuse to predict such rows
    """


def term_columns(design: Design, terms: Iterable[int]) -> Ints:
    """The design columns of these terms, sorted."""
    return np.array(sorted(j for term in terms for j in design.terms[term].columns), dtype=np.intp)


@dataclass(frozen=True, eq=False)
class Span:
    """`probe` and `shift` are those of `span_probe`, on the design's columns."""

    aliased: list[str]
    probe: Floats
    shift: float


class Submodel:
    """The columns of a formula of just some terms: their own, then the sums that they borrow."""

    def __init__(self, design: Design, terms: Sequence[int]) -> None:
        self._design, self._terms = design, terms
        self._own, borrowed = term_columns(design, terms), design.borrowed_by(terms)
        self._sums = [list(columns) for _, columns in borrowed]
        self.names = [design.coef_names[j] for j in self._own] + [name for name, _ in borrowed]

    @property
    def columns(self) -> Ints:
        """Those of the design that it is made from."""
        return np.unique(np.concatenate([self._own, *self._sums]))

    def summary(self, whole: QRSummary, held: Ints | None = None) -> QRSummary:
        """From the summary of the whole design, or of the sorted columns `held`."""
        held = np.arange(whole.n_columns) if held is None else held
        if self._sums:
            whole = whole.with_sums([held.searchsorted(columns).tolist() for columns in self._sums])
        further = np.arange(len(held), whole.n_columns)
        return whole.take(np.append(held.searchsorted(self._own), further))

    def block(self, whole: Floats) -> Floats:
        """From a block of [design y]."""
        sums = [whole[:, columns].sum(axis=1) for columns in self._sums]
        return np.column_stack([whole[:, self._own], *sums, whole[:, -1]])

    def positions_of(self, columns: Sequence[int]) -> Ints:
        """Where those of its own columns are that are among these, and then all its sums."""
        return np.flatnonzero(np.append(np.isin(self._own, columns), np.ones(len(self._sums))))

    def on_design(self, values: Floats) -> Floats:
        """The same linear function, with a coefficient for each column of the design."""
        coef = np.zeros(len(self._design.coef_names))
        coef[self._own] = values[: len(self._own)]
        for value, columns in zip(values[len(self._own) :], self._sums, strict=True):
            coef[columns] += value
        return coef

    def matrix(self, X: Any, *, warn: bool) -> Floats:
        design, used = self._design, set(self.columns.tolist())
        terms = [i for i, term in enumerate(design.terms) if not used.isdisjoint(term.columns)]
        matrix, held = design.matrix(X, terms, warn=warn), term_columns(design, terms)
        sums = [matrix[:, held.searchsorted(columns)].sum(axis=1) for columns in self._sums]
        return np.column_stack([matrix[:, held.searchsorted(self._own)], *sums]) if sums else matrix

    def span(self, summary: QRSummary, independent: Ints | None = None) -> Span | None:
        """From its own summary. None if no column is aliased."""
        independent = independent_columns(summary) if independent is None else independent
        if len(independent) == len(self.names):
            return None
        aliased = np.delete(np.arange(len(self.names)), independent)
        probe, shift = span_probe(summary, independent, aliased)
        return Span([self.names[j] for j in aliased], self.on_design(probe), shift)


def span_of_path(design: Design, whole: QRSummary, path: Path) -> Span | None:
    """That of the columns which all the path's models share, the null model aside.

    Wide data has none: every new row is outside its span, and shrinkage is meant for that.
    """
    if whole.n_columns > whole.freedom or len(independent_columns(whole)) == whole.n_columns:
        return None
    shared = np.flatnonzero(path.coef[path.coef.any(axis=1)].all(axis=0) & path.coef.any())
    summary, probe = whole.take(shared), np.zeros(whole.n_columns)
    independent = independent_columns(summary)
    if not len(aliased := np.delete(np.arange(len(shared)), independent)):
        return None
    probe[shared], shift = span_probe(summary, independent, aliased)
    return Span([design.coef_names[j] for j in shared[aliased]], probe, shift)


@dataclass(frozen=True, eq=False)
class Training:
    """What was learned about X, and how many of its rows counted."""

    design: Design
    n_rows: int
    n_dropped: int
    has_intercept: bool


@dataclass(frozen=True, eq=False)
class Fit:
    """A linear function of the design's columns.

    Attributes
    ----------
    terms
        The positions of the model's terms, or None for those with a nonzero coefficient.
    span
        Set where those terms hold aliased columns.
    path
        The candidates, where this model is one of several.
    details
        What is particular to the estimator: one of the classes below, or None.
    """

    training: Training
    coef: Floats
    intercept: float
    terms: tuple[int, ...] | None = None
    span: Span | None = None
    path: Path | None = None
    details: Any = None

    @classmethod
    def chosen(cls, training: Training, path: Path, details: Any, **more: Any) -> Self:
        coef, intercept = path.coef[path.row], float(path.intercept[path.row])
        return cls(training, coef, intercept, path=path, details=details, **more)

    @property
    def design(self) -> Design:
        return self.training.design

    def selected(self) -> Sequence[int]:
        if self.terms is not None:
            return self.terms
        nonzero = set(np.flatnonzero(self.coef).tolist())
        return [i for i, term in enumerate(self.design.terms) if nonzero & set(term.columns)]

    def check_whole(self, X: Any) -> None:
        """scikit-learn asks a classifier to refuse a bare array with a gap, even where unused."""
        is_strict = self.design.family.classes is not None and self.design.missing == "raise"
        if is_strict and isinstance(X, np.ndarray) and X.dtype.kind == "f":
            assert_all_finite(X, input_name="X")

    def predict(self, X: Any) -> Any:
        """The linear predictor."""
        self.check_whole(X)
        if self.span is None or not self.coef.any():
            return self.design.predict(X, self.coef, self.intercept)
        # Rows with an unseen level get NaN here, and their own warning below.
        departure = self.design.predict(
            X, self.span.probe, self.span.shift, guess=False, offset=False
        )
        if is_lazy(X):  # that checked the header; each partition will check its rows
            return map_rows(self.predict, X)
        prediction = self.design.predict(X, self.coef, self.intercept)
        if n_outside := np.count_nonzero((np.abs(departure) > 1) & ~np.isnan(prediction)):
            message = (
                f"{n_outside} of {len(departure)} rows are outside the span of the training rows, "
                "where these columns were constant or followed from others: "
                f"{listing(map(repr, self.span.aliased))}. The data do not determine those "
                "predictions. Train on such rows, or drop the columns."
            )
            warn(message, OutsideSpanWarning)
        return prediction


@dataclass(frozen=True, eq=False)
class Selection:
    """How a subset was chosen.

    Attributes
    ----------
    criterion
        None where the size was given.
    gap
        NaN where the method proves nothing.
    why_no_size
        A sentence on why the path may lack a size.
    summary, held
        For `ols`: the summary of the design or, if that is as large as X, of the columns `held`.
    floor, are_folds_proven
        For `at`: the floor of any proof, and whether the folds have theirs.
    separating
        If the model is separated, the terms to blame.
    """

    criterion: str | None
    is_optimal: bool
    gap: float
    why_no_size: str
    dependencies: Dependencies
    summary: QRSummary
    held: Ints | None
    floor: Floats | None = None
    are_folds_proven: bool = False
    separating: list[str] | None = None


@dataclass(frozen=True, eq=False)
class Descent:
    """The most rounds that a penalty of the lasso took, and its l1_ratio unless the path has it."""

    n_iter: int
    l1_ratio: float | None


@dataclass(frozen=True, eq=False)
class Averaging:
    """`inclusion` and its error are per term of the design. `estimates` has a column for each of
    the design's and then the intercept, and three rows: the standard error, and the conditional
    coefficient and standard error. A model that was stored without them has None."""

    criterion: str
    inclusion: Floats
    top_models: dict[str, list[Any]]
    dependencies: Dependencies
    estimates: Floats | None = None
    inclusion_error: Floats | None = None  # None where the sum is exact
    separating: list[str] | None = None  # the terms to blame, if separated models have weight


@dataclass(frozen=True, eq=False)
class Classical:
    """`inference` is on the columns of the terms' `Submodel`."""

    inference: Inference
    press: float
    is_selected: bool
    covariance: str = "classical"
