"""Turns the `cv` parameter into the rows of each fold."""

import heapq
import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from sklearn.utils.metadata_routing import get_routing_for_object

from pyfastsub._runtime.parameters import is_integer, is_number, reject
from pyfastsub._runtime.types import Ints

# Seeding a generator takes as long as a small fit, so short shuffles are remembered.
_LONGEST_CACHED_SHUFFLE = 10_000


class _AtMost(int):
    """A number of folds that gives way to a smaller number of groups."""


DEFAULT_FOLDS = _AtMost(10)


class Split(NamedTuple):
    """Positions among the rows that count. `train` is None where it is all but `test`."""

    train: Ints | None
    test: Ints

    def training_rows(self, n_rows: int) -> Ints:
        return np.delete(np.arange(n_rows), self.test) if self.train is None else self.train


def check_cv(cv: Any) -> None:
    if isinstance(cv, str):
        is_valid = cv == "loo"
    elif is_number(cv):
        is_valid = cv >= 2 if is_integer(cv) else 0 < cv < 1
    else:
        is_valid = cv is None or hasattr(cv, "split") or isinstance(cv, Iterable)
    if not is_valid:
        allowed = (
            "None, a number of folds (2 or more), 'loo', a fraction between 0 and 1 to hold out, "
            "a scikit-learn splitter or a list of (train, test) splits"
        )
        reject("cv", cv, allowed)


def reads_groups(cv: Any) -> bool:
    """Whether these folds follow `groups`. Only scikit-learn's splitters declare that."""
    if cv is None or isinstance(cv, str) or is_number(cv):
        return True
    if type(cv).__module__.startswith("sklearn."):
        return bool(get_routing_for_object(cv).consumes("split", ["groups"]))
    return hasattr(cv, "split")


def number_groups(groups: Any, n_given: int, kept: Ints | None) -> Ints:
    """For each row that counts, the number of its group."""
    labels = np.asarray(groups)
    if labels.shape in ((n_given,), (n_given, 1)):
        numbers: Ints = pd.factorize(labels.ravel()[slice(None) if kept is None else kept])[0]
        if numbers.min() >= 0:
            return numbers
    raise ValueError(f"groups must have a label for each of the {n_given} rows of X.")


def make_splits(
    cv: Any, random_state: Any, n_given: int, kept: Ints | None, given: tuple[Any, Any, Any]
) -> list[Split]:
    """The folds that `cv` describes.

    `given` is the user's (X, y, groups), of `n_given` rows, and `kept` those of them that count.
    Without groups, a fold count gives the folds of a shuffled `KFold`, and a fraction the split of
    `ShuffleSplit`.
    """
    X, y, groups = given
    if isinstance(cv, str) or is_number(cv):
        if groups is not None:
            return _grouped_splits(cv, random_state, number_groups(groups, n_given, kept))
        return _own_splits(cv, random_state, n_given if kept is None else len(kept))
    position = np.arange(n_given)
    if kept is not None:
        position = np.full(n_given, -1)
        position[kept] = np.arange(len(kept))
    pairs = cv.split(X, _without_gaps(y, kept), groups) if hasattr(cv, "split") else cv
    splits = [split for pair in pairs if len((split := _read_split(pair, position)).test)]
    if not splits:
        raise ValueError(
            "cv gave no split with a row to test on. A generator of splits is used up by one fit: "
            "pass a list or a splitter."
        )
    return splits


def _without_gaps(y: Any, kept: Ints | None) -> Any:
    """A stratified splitter refuses a gap in y, even in a row that does not count."""
    if y is None or kept is None or not (gaps := pd.isna(values := np.ravel(y))).any():
        return y
    return pd.Series(np.where(gaps, values[kept[0]], values)).infer_objects().to_numpy()


def _own_splits(cv: Any, random_state: Any, n_rows: int) -> list[Split]:
    if cv == "loo" and n_rows > 1:
        return [Split(None, row) for row in np.arange(n_rows)[:, None]]
    if cv == "loo" or n_rows < (cv if is_integer(cv) else math.ceil(cv * n_rows) + 1):
        raise ValueError(
            f"Too few rows for cv={cv!r}: n_samples={n_rows}. Use fewer folds or cv='loo', or fix "
            "the model so that nothing is left to cross-validate."
        )
    is_repeatable = is_integer(random_state) and n_rows <= _LONGEST_CACHED_SHUFFLE
    shuffle = _shuffled_tests if is_repeatable else _shuffled_tests.__wrapped__
    return [Split(None, test) for test in shuffle(cv, random_state, n_rows)]


@lru_cache(maxsize=16)
def _shuffled_tests(cv: float, random_state: Any, n_rows: int) -> list[Ints]:
    order = generator(random_state).permutation(n_rows)
    tests = np.array_split(order, int(cv)) if cv > 1 else [order[: math.ceil(cv * n_rows)]]
    return [np.sort(test) for test in tests]


def generator(random_state: Any) -> Any:
    is_new_style = isinstance(random_state, np.random.Generator)
    return random_state if is_new_style else check_random_state(random_state)


def _grouped_splits(cv: Any, random_state: Any, groups: Ints) -> list[Split]:
    sizes = np.bincount(groups)
    n_groups = len(sizes)
    if cv == "loo" or isinstance(cv, _AtMost):
        cv = n_groups if cv == "loo" else min(int(cv), n_groups)
    if n_groups < max(cv, 2):
        raise ValueError(
            f"Too few groups to cross-validate: {n_groups}. There must be at least 2, and no fewer "
            "than the folds of cv. Leave out cv, or use more groups."
        )
    order = generator(random_state).permutation(n_groups)
    if cv < 1:
        held_out = np.abs(sizes[order].cumsum()[:-1] - cv * len(groups)).argmin() + 1
        return [Split(None, np.flatnonzero(np.isin(groups, order[:held_out])))]
    # Each group joins the smallest fold. Large ones go first, for balance, but sizes are compared
    # only to a power of two, so that the shuffle still counts.
    order = order[np.argsort(-np.frexp(sizes[order])[1], kind="stable")]
    smallest, fold_of = [(0, fold) for fold in range(cv)], np.empty(n_groups, np.intp)
    for group, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        filled, fold = smallest[0]
        heapq.heapreplace(smallest, (filled + size, fold))
        fold_of[group] = fold
    folds = fold_of[groups]
    tests = np.split(folds.argsort(kind="stable"), np.bincount(folds).cumsum()[:-1])
    return [Split(None, test) for test in tests]


def _read_split(pair: Any, position: Ints) -> Split:
    try:
        train, test = (position[np.asarray(rows)] if len(rows) else position[:0] for rows in pair)
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            f"Each split in cv must be a pair (train, test) of positions among the {len(position)} "
            f"rows of X: {error}"
        ) from error
    train, test = train[train >= 0], test[test >= 0]
    if not len(train):
        raise ValueError("A split in cv has no complete row of positive weight to train on.")
    uses = np.bincount(np.concatenate([train, test]), minlength=position.max() + 1)
    return Split(None if (uses == 1).all() else train, test)
