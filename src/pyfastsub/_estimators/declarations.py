"""How an estimator declares its parameters, its fitted attributes and their documentation."""

import copy
import dataclasses
import inspect
import re
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, dataclass_transform

from sklearn.exceptions import NotFittedError

from pyfastsub._estimators.fitted import Fit
from pyfastsub._runtime.parameters import Check

Class = TypeVar("Class", bound=type)

_INHERITED_SECTIONS = ("Parameters", "Attributes")


def setting(default: Any, check: Check) -> Any:
    """A parameter. `fit` checks any value but the default."""
    return dataclasses.field(default=default, metadata={"check": check})


def settings_of(model: Any) -> dict[str, tuple[Any, Check | None]]:
    """The default and the check of each parameter."""
    return _settings_of_class(type(model))  # type: ignore[arg-type]


@cache
def _settings_of_class(cls: type) -> dict[str, tuple[Any, Check | None]]:
    return {f.name: (f.default, f.metadata.get("check")) for f in dataclasses.fields(cls)}


@dataclass_transform(eq_default=False)
def estimator(cls: Class) -> Class:
    """Write the constructor, and complete the docstring from the parent's, so it stands alone."""
    own = _sections(cls)
    inherited = _sections(cls.__bases__[-1]) if dataclasses.is_dataclass(cls) else {}
    parts = [own.pop("", "")]
    for title in dict.fromkeys([*_INHERITED_SECTIONS, *own]):
        more = inherited.get(title, "") if title in _INHERITED_SECTIONS else ""
        parts.append(f"{title}\n{'-' * len(title)}\n" + f"{own.get(title, '')}\n{more}".strip())
    text = "\n\n".join(parts)
    cls.__doc__ = re.sub(r"(?m)^\{(\w+)\}$", lambda found: _shared_entries()[found[1]], text)
    dataclasses.dataclass(eq=False, repr=False)(cls)
    return cls


@cache
def _shared_entries() -> dict[str, str]:
    return _sections(_SharedEntries)


class _SharedEntries:
    """Entries that several docstrings have. A line such as {swaps} stands for its section here.

    validation
    ----------
    cv : int, "loo", float, splitter or list of splits, optional
        A number of folds, leave-one-out, the fraction in one validation set, or as in scikit-learn.
        The first three keep `fit`'s groups whole. By default there are ten folds, or one for each
        of fewer groups. Where another parameter makes the choice, `cv` adds its errors to `path_`.
    rule : "min" or "1se", optional
        Choose the least error, the default, or the simplest model within one standard error of it.
    random_state : int, default 0
        Shuffles the rows, or the groups, for a number of folds or a fraction.

    candidates
    ----------
    include, exclude : list, optional
        Terms, by name or position, that are in every model or in none.
    terms : dict, optional
        {"name": [columns]}: further columns that move together.
    hierarchy : bool, default True
        A formula's interaction or power enters only with the terms that it contains.
    requires : dict, optional
        {"a": ["b", "c"]}: term a enters only with b and c.
    conflicts : list of lists, optional
        [["a", "b", "c"]]: at most one term of each list enters.

    family
    ------
    family : "gaussian", "binomial" or "poisson", default "gaussian"
        Least squares, logistic regression or a log-linear model of counts. A binomial y has two
        labels or, with `sample_weight` as the trials, proportions; the model is then a classifier,
        with `classes_`, `predict_proba` and `decision_function`. `coef_` is on the link's scale.

    classes
    -------
    classes_ : array
        For the binomial family, y's two labels, sorted. The model is of the second.

    shrinking
    ---------
    standardize : bool, default True
        Divide each column by its standard deviation (divisor n; with weights, their sum) first.
        Without an intercept, by its root mean square. `coef_` is on the data's scale either way.
    include : list, optional
        Terms, by name or position, that are fitted without shrinkage.

    executor
    --------
    executor : concurrent.futures.Executor or Dask client, optional
        Spreads the search over its workers. Clones share it, and pickles leave it out.

    swaps
    -----
    swaps : bool, default False
        After each step, exchange terms of equal width for as long as that lowers the RSS.

    path
    ----
    coef_path_, intercept_path_ : arrays
        The coefficients and intercepts of the models in `path_`, row for row.
    chosen_row_ : int
        The row of the model that predicts. `at` gives the fitted model for another.
    """


def _sections(cls: type) -> dict[str, str]:
    parts = ["", *re.split(r"\n\n(\w+)\n-+\n", inspect.cleandoc(cls.__doc__ or ""))]
    return dict(zip(parts[::2], parts[1::2], strict=True))


def fit_of(model: Any) -> Fit:
    try:
        fit: Fit = vars(model)["_fit"]
    except KeyError:
        message = f"This {type(model).__name__} is not fitted yet. Call fit first."
        raise NotFittedError(message) from None
    return fit


class fitted:
    """A fitted attribute. Each estimator gets a copy on first use, so the fit cannot change."""

    def __init__(self, read: Callable[[Any], Any]) -> None:
        self._read, self.__doc__ = read, None

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        if model is None:
            return self
        if self._name not in vars(model):
            vars(model)[self._name] = copy.deepcopy(self._read(fit_of(model)))
        return vars(model)[self._name]

    def __set__(self, model: Any, value: Any) -> None:
        raise AttributeError(f"{self._name} comes from the fit and cannot be set. Copy it instead.")
