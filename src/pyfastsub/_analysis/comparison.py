"""The held-out error of several methods, side by side."""

from collections.abc import Iterable, Mapping
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from pyfastsub._analysis.refitting import family_of, formula_of, make_refitter
from pyfastsub._data.splits import DEFAULT_FOLDS, check_cv, make_splits, reads_groups
from pyfastsub._design import pair_with_rows
from pyfastsub._design.formula import split_sides
from pyfastsub._design.wording import listing
from pyfastsub._runtime.parameters import check_n_jobs, check_progress, check_seed, reject
from pyfastsub._runtime.progress import Progress, ProgressOption
from pyfastsub._runtime.threads import resolve_n_jobs, thread_map
from pyfastsub._runtime.types import Floats
from pyfastsub._selection.validation import FoldErrors


def compare(
    estimators: Iterable[Any] | Mapping[str, Any],
    X: Any,
    y: Any = None,
    cv: Any = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: ProgressOption = "auto",
) -> pd.DataFrame:
    """Nested cross-validation of each estimator, on the same outer folds.

    Whatever an estimator tunes or selects is redone inside each training set, so the errors are
    not flattered by the choice. A row that any estimator drops is left out for all of them.

    Parameters
    ----------
    estimators : list, or dict by name
        Ours, or any scikit-learn regressors or binary classifiers. They are cloned, not changed.
    X, y
        A table or array in memory, and the response. y is left out if every estimator has a
        formula with the same left side.
    cv : int, "loo", float, splitter or list of splits, optional
        The outer folds: by default ten.
    random_state : int, default 0
        Shuffles the rows, or the groups, for those folds.
    sample_weight
        Weights the errors and the fits: in a pipeline, that of every step that takes weights.
    groups
        A label per row. The outer folds and our estimators' inner ones keep each group whole.
    n_jobs, progress
        Threads, by default all the cores; and whether to show a bar, by default after a second.

    Returns
    -------
    DataFrame
        A row per estimator, in the order given. `cv_mse` is the mean of the folds' errors, each by
        its weight, and `cv_se` its standard error. `excess` is the distance to the best `cv_mse`,
        and `excess_se` its standard error fold by fold, the one by which to judge a difference.
        `size` is the mean number of nonzero coefficients. With classifiers or Poisson models, the
        error is the mean deviance, and `cv_deviance` stands for `cv_mse`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> compare([OLS(), BestSubset(size=2)], X, y)["size"].to_dict()
    {'OLS': 10.0, 'BestSubset': 2.0}
    """
    named = _by_name(estimators)
    check_cv(cv)
    check_seed("random_state", random_state)
    check_n_jobs("n_jobs", n_jobs)
    check_progress("progress", progress)
    y, sample_weight, groups = pair_with_rows(X, y, sample_weight, groups)
    sides = {name: split_sides(formula_of(each))[0] for name, each in named.items()}
    if any(sides.values()) and not all(sides.values()):
        raise _different_responses(sides)
    family = _shared_family(named)
    refitters = [
        make_refitter(each, X, y, sample_weight, groups, family) for each in named.values()
    ]
    if groups is not None and not reads_groups(cv):
        if not any(refitter.uses_groups for refitter in refitters):
            raise ValueError(
                "groups would not be used: the splits of cv ignore them, and so does every "
                "estimator. Leave out groups, or make cv a number of folds or a grouped splitter."
            )
        groups = None
    cv = DEFAULT_FOLDS if cv is None else cv
    usable = reduce(np.intersect1d, [refitter.usable for refitter in refitters])
    first = refitters[0]
    if y is None and not all(
        np.allclose(each.y[usable], first.y[usable], rtol=1e-12, atol=0, equal_nan=True)
        for each in refitters
    ):
        raise _different_responses(sides)
    splits = make_splits(cv, random_state, first.n_given, usable, (X, first.given_y, groups))
    weights = np.ones(first.n_given)
    if sample_weight is not None:
        weights = np.asarray(sample_weight, dtype=np.float64)

    def score(task: tuple[int, int]) -> tuple[Any, Any]:
        split, refitter = splits[task[0]], refitters[task[1]]
        test = usable[split.test]
        model, errors = refitter.errors(usable[split.training_rows(len(usable))], test)
        error = np.average(errors, weights=weights[test])
        return error, np.count_nonzero(model.coef_) if hasattr(model, "coef_") else np.nan

    tasks = list(product(range(len(splits)), range(len(named))))
    results = thread_map(score, tasks, resolve_n_jobs(n_jobs))
    scores = Progress(progress, "Comparing").collect(results, len(tasks))
    errors, sizes = np.array(scores).T.reshape(2, len(splits), len(named))
    fold_weights = np.array([weights[usable[split.test]].sum() for split in splits])
    return _tabulate(list(named), FoldErrors(errors, fold_weights), sizes, family)


def _shared_family(named: dict[str, Any]) -> str:
    families = {name: family for name, each in named.items() if (family := family_of(each))}
    if len(set(families.values())) > 1:
        each = listing(f"{name} is {family}" for name, family in families.items())
        raise ValueError(f"The errors of different families cannot be compared: {each}.")
    for name, estimator in named.items():
        if families.get(name) == "binomial" and not hasattr(estimator, "predict_proba"):
            raise ValueError(
                f"{name} has no predict_proba, so its deviance is unknown. Leave it out."
            )
    return next(iter(families.values()), "gaussian")


def _different_responses(sides: dict[str, str]) -> ValueError:
    each = listing(f"{name} has {repr(side) if side else 'none'}" for name, side in sides.items())
    return ValueError(
        f"The estimators' left sides differ, so their errors cannot be compared: {each}. Give all "
        "the same left side, or give none one and pass the response as y."
    )


def _tabulate(names: list[str], folds: FoldErrors, sizes: Floats, family: str) -> pd.DataFrame:
    excess = FoldErrors(folds.errors - folds.errors[:, [folds.choose("min")]], folds.weights)
    gaps = folds.mse - folds.mse.min()
    columns = {"excess": gaps, "excess_se": excess.se, "size": sizes.mean(axis=0)}
    return pd.DataFrame(
        folds.columns(family != "gaussian") | columns, index=pd.Index(names, name="estimator")
    )


def _by_name(estimators: Any) -> dict[str, Any]:
    """Each is named for its class; where two share one, for their parameters too."""
    listed = []
    if isinstance(estimators, Iterable) and not hasattr(estimators, "fit"):
        listed = list(estimators.values() if isinstance(estimators, Mapping) else estimators)
    if not listed or not all(hasattr(e, "predict") and not isinstance(e, type) for e in listed):
        reject("estimators", estimators, "a list or dict of regressors, such as [Ridge(), PLS()]")
    if isinstance(estimators, Mapping):
        return dict(estimators)
    classes = [type(estimator).__name__ for estimator in listed]
    named: dict[str, Any] = {}
    for place, (name, estimator) in enumerate(zip(classes, listed, strict=True)):
        if classes.count(name) > 1:
            name = " ".join(repr(estimator).split())
        named[f"{name} #{place}" if name in named else name] = estimator
    return named
