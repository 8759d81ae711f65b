"""Turns the `cv` parameter into the rows of each fold."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from pyfastsub._types import Ints
from pyfastsub.parameters import is_integer, is_number, reject

# Seeding a generator takes as long as a small fit, so short shuffles are remembered.
_LONGEST_CACHED_SHUFFLE = 10_000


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
        is_valid = hasattr(cv, "split") or isinstance(cv, Iterable)
    if not is_valid:
        allowed = (
            "a number of folds (2 or more), 'loo', a fraction between 0 and 1 to hold out, "
            "a scikit-learn splitter or a list of (train, test) splits"
        )
        reject("cv", cv, allowed)


def make_splits(
    cv: Any, random_state: Any, n_given: int, kept: Ints | None, given: tuple[Any, Any, Any]
) -> list[Split]:
    """The folds that `cv` describes.

    `given` is the user's (X, y, groups), of `n_given` rows, and `kept` those of them that count. A
    fold count gives the folds of a shuffled `KFold`, and a fraction the split of `ShuffleSplit`.
    """
    X, y, groups = given
    if isinstance(cv, str) or is_number(cv):
        if groups is not None:
            raise ValueError(
                f"cv={cv!r} would split the groups. Pass a grouped splitter, such as "
                "cv=GroupKFold(5), or leave out groups."
            )
        return _own_splits(cv, random_state, n_given if kept is None else len(kept))
    position = np.arange(n_given)
    if kept is not None:
        position = np.full(n_given, -1)
        position[kept] = np.arange(len(kept))
    pairs = cv.split(X, y, groups) if hasattr(cv, "split") else cv
    splits = [split for pair in pairs if len((split := _read_split(pair, position)).test)]
    if not splits:
        raise ValueError(
            "cv gave no split with a row to test on. A generator of splits is used up by one fit: "
            "pass a list or a splitter."
        )
    return splits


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
    if not isinstance(random_state, np.random.Generator):
        random_state = check_random_state(random_state)
    order = random_state.permutation(n_rows)
    tests = np.array_split(order, int(cv)) if cv > 1 else [order[: math.ceil(cv * n_rows)]]
    return [np.sort(test) for test in tests]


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
