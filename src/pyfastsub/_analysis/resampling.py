"""How often each term and each model is chosen when the selection is repeated on resampled rows."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from pyfastsub._analysis.refitting import check_takes_weights, make_refitter
from pyfastsub._data.splits import generator, number_groups
from pyfastsub._design import pair_with_rows
from pyfastsub._estimators import storage
from pyfastsub._estimators.base import LinearModel
from pyfastsub._report.plots.bars import draw_proportions
from pyfastsub._report.plots.canvas import Axes
from pyfastsub._report.summary import Summary
from pyfastsub._runtime.parameters import (
    check_n_jobs,
    check_progress,
    check_seed,
    integer,
    is_number,
    one_of,
    reject,
)
from pyfastsub._runtime.progress import Progress, ProgressOption
from pyfastsub._runtime.threads import resolve_n_jobs, thread_map
from pyfastsub._runtime.types import Bools, Ints

_MOST_PRINTED_TERMS = 30


@dataclass(frozen=True, repr=False, eq=False)
class Stability:
    """What `stability` returns. Print it, or call `plot`.

    Attributes
    ----------
    frequency : Series
        Per term, the share of the resamples that chose it.
    models : DataFrame
        terms and frequency of each model that was chosen, the commonest first.
    choices : DataFrame
        True or False, with a row per resample and a column per term.
    selected : list of str
        The terms chosen on all the rows.
    description : str
        The selector and the resamples, in words.
    terms, is_chosen : list of str, array
        The columns and the values of `choices`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> stability(BestSubset(), *load_diabetes(return_X_y=True), 20).choices.shape
    (20, 10)
    """

    terms: list[str]
    is_chosen: Bools
    selected: list[str]
    description: str

    __getstate__ = storage.to_state
    __setstate__ = storage.from_state

    @property
    def choices(self) -> pd.DataFrame:
        return pd.DataFrame(self.is_chosen, columns=self.terms).rename_axis(index="resample")

    @property
    def frequency(self) -> pd.Series:
        return self.choices.mean().rename("frequency")

    @property
    def models(self) -> pd.DataFrame:
        counts = Counter(tuple(compress(self.terms, row)) for row in self.is_chosen).most_common()
        rows = [(terms, count / len(self.is_chosen)) for terms, count in counts]
        return pd.DataFrame(rows, columns=["terms", "frequency"])

    def summary(self) -> Summary:
        """The terms, the commonest first. Its text has the first few, and all of `selected`."""
        frequency, models = self.frequency.sort_values(ascending=False, kind="stable"), self.models
        on_all_rows = frequency.index.isin(self.selected)
        is_selected = self.choices.columns.isin(self.selected)
        facts = {
            "different models": len(models),
            "same model as on all rows": f"{(self.choices == is_selected).all(axis=1).mean():.1%}",
            "mean number of terms": f"{frequency.sum():.1f}",
        }
        columns = {
            "chosen": [f"{value:.1%}" for value in frequency],
            "on all rows": ["yes" if is_in else "" for is_in in on_all_rows],
        }
        terms, share = models.iloc[0]
        notes = [f"The commonest model ({share:.1%}): {', '.join(terms) or 'no terms'}."]
        is_printed = (on_all_rows | (np.arange(len(frequency)) < _MOST_PRINTED_TERMS)).tolist()
        return Summary(self.description, facts, list(frequency.index), columns, notes, is_printed)

    def plot(self, *, max_terms: int = 60, ax: Axes | None = None) -> Axes:
        """A bar for each of the `max_terms` terms that were chosen most often."""
        label = f"Share of {len(self.choices)} resamples that chose the term"
        return draw_proportions(self.frequency, label, max_terms, ax, self.selected)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


class _Choice(NamedTuple):
    offered: list[str]
    chosen: list[str]


def stability(
    estimator: Any,
    X: Any,
    y: Any = None,
    n_resamples: int = 200,
    *,
    scheme: str = "subsample",
    fraction: float | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: ProgressOption = "auto",
) -> Stability:
    """Repeat the whole selection, tuning included, on resampled rows.

    Parameters
    ----------
    estimator
        `BestSubset`, a stepwise method or `Lasso`; a scikit-learn selector; or a pipeline, whose
        last selector counts. It is cloned, not changed. If criterion="auto" means BIC on all the
        rows, it does on the resamples too.
    X, y
        A table or array in memory, and the response unless the formula has a left side.
    n_resamples : int, default 200
    scheme : "subsample" or "bootstrap", default "subsample"
        A subsample is drawn without replacement, so it is a true sample and criteria keep their
        meaning. Being smaller, it finds weak terms less often. A bootstrap sample is drawn with
        replacement, and lets in more noise terms. A row drawn k times enters once with k times its
        weight, so its copies cannot fall on both sides of an inner fold, and a criterion's n is the
        number of distinct rows. The estimator must take `sample_weight`.
    fraction : float, optional
        The number of draws as a share of the rows: by default 0.5, or 1 for the bootstrap.
    sample_weight
        Goes with its rows. Rows of weight 0, and those that missing="drop" drops, are never drawn.
    groups
        A label per row. Whole groups are drawn, and our estimators' folds keep them whole.
    random_state
        Seeds the draws. The result does not depend on `n_jobs`.
    n_jobs, progress
        Threads, by default all the cores; and whether to show a bar, by default after a second.

    Returns
    -------
    Stability
        With the `frequency` of each term, the `models` chosen, and `plot()`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> stability(BestSubset(), X, y, 20).frequency[["age", "bmi"]].to_dict()
    {'age': 0.0, 'bmi': 1.0}
    """
    integer(1)("n_resamples", n_resamples)
    one_of("subsample", "bootstrap")("scheme", scheme)
    check_seed("random_state", random_state)
    check_n_jobs("n_jobs", n_jobs)
    check_progress("progress", progress)
    _check_selector(estimator)
    y, sample_weight, groups = pair_with_rows(X, y, sample_weight, groups)
    is_own = isinstance(estimator, LinearModel)
    refitter = make_refitter(estimator, X, y, sample_weight, groups)
    if sample_weight is not None or scheme == "bootstrap":
        check_takes_weights(_last_selector(estimator)[1])
    units = np.arange(len(refitter.usable))  # what is drawn: a row, or its group
    if groups is not None:
        units = number_groups(groups, refitter.n_given, refitter.usable)
    n_units = int(units.max()) + 1
    n_draws = _count_draws(scheme, fraction, n_units)
    draw = _drawer(n_units, n_draws, scheme == "bootstrap", random_state)
    read = _own_choice if is_own else _foreign_choice

    whole = refitter.fit(refitter.usable)
    if is_own and getattr(whole, "criterion_", None) == "bic":
        refitter.estimator.set_params(criterion="bic")  # on fewer rows, "auto" could mean EBIC

    def choose(number: int) -> _Choice:
        counts = draw(number)[units]
        rows = refitter.usable[counts > 0]
        try:
            return read(refitter.fit(rows, counts[counts > 0] if scheme == "bootstrap" else None))
        except (ValueError, TypeError) as error:
            cure = "scheme='subsample' needs no weights" if scheme == "bootstrap" else None
            error.add_note(
                f"stability: the estimator fits all {len(units)} rows, but not the {len(rows)} of "
                f"resample {number}. {cure or 'A larger fraction= keeps more rows'}."
            )
            raise

    results = thread_map(choose, range(n_resamples), resolve_n_jobs(n_jobs))
    choices = Progress(progress, "Resampling").collect(results, n_resamples)
    description = (
        f"{type(estimator).__name__} on {n_resamples} "
        f"{'subsamples' if scheme == 'subsample' else 'bootstrap samples'} of {n_draws} from "
        f"{n_units} {'rows' if groups is None else 'groups'}"
    )
    return Stability(*_tabulate(read(whole).offered, choices), read(whole).chosen, description)


def _check_selector(estimator: Any) -> None:
    steps = [step for _, step in estimator.steps] if isinstance(estimator, Pipeline) else []
    if isinstance(estimator, type) or not any(map(_selects, [estimator, *steps])):
        allowed = (
            "a selector, such as BestSubset(), Lasso() or scikit-learn's SelectFromModel(...), or "
            "a pipeline that holds one"
        )
        reject("estimator", estimator, allowed)


def _selects(estimator: Any) -> bool:
    return hasattr(estimator, "get_support")


def _last_selector(model: Any) -> tuple[int, Any]:
    """Its place among a pipeline's steps, and the selector."""
    steps = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
    return [(place, step) for place, step in enumerate(steps) if _selects(step)][-1]


def _count_draws(scheme: str, fraction: float | None, n_units: int) -> int:
    if fraction is None:
        fraction = 0.5 if scheme == "subsample" else 1
    if not (is_number(fraction) and 0 < fraction <= 1):
        reject("fraction", fraction, "None, or a number above 0 and up to 1")
    n_draws = int(fraction * n_units + 0.5)
    if n_draws < 2 or (scheme == "subsample" and n_draws == n_units):
        raise ValueError(
            f"fraction={fraction} draws {n_draws} of {n_units}. A resample needs at least 2, and a "
            "subsample must leave some out: change fraction."
        )
    return n_draws


def _drawer(n_units: int, n_draws: int, replace: bool, random_state: Any) -> Callable[[int], Ints]:
    """How often resample `number` draws each unit. Each has its own stream, whatever the thread."""
    seed = int.from_bytes(generator(random_state).bytes(16))

    def draw(number: int) -> Ints:
        drawn = np.random.default_rng([seed, number]).choice(n_units, n_draws, replace=replace)
        return np.bincount(drawn, minlength=n_units)

    return draw


def _own_choice(model: Any) -> _Choice:
    return _Choice([term.name for term in model._fit.design.terms], model.selected_)


def _foreign_choice(model: Any) -> _Choice:
    last, selector = _last_selector(model)
    names = getattr(selector, "feature_names_in_", None)
    if last:
        names = model[:last].get_feature_names_out()
    support = selector.get_support()
    offered = [f"x{j}" for j in range(len(support))] if names is None else list(names)
    return _Choice(offered, [name for name, is_in in zip(offered, support, strict=True) if is_in])


def _tabulate(offered: list[str], choices: list[_Choice]) -> tuple[list[str], Bools]:
    """A pipeline may make other columns on a resample than on all the rows, so names are pooled."""
    names = list(dict.fromkeys(chain(offered, *(choice.offered for choice in choices))))
    chosen = [set(choice.chosen) for choice in choices]
    return names, np.array([[name in terms for name in names] for terms in chosen], bool)
