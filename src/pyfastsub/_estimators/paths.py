"""The attributes and methods of the estimators that choose among candidates."""

import copy
from dataclasses import replace
from typing import Any, TypeVar

from pyfastsub._data.splits import check_cv
from pyfastsub._estimators.base import LinearModel
from pyfastsub._estimators.declarations import fit_of, fitted, settings_of
from pyfastsub._estimators.fitted import Fit
from pyfastsub._report.plots.canvas import Axes
from pyfastsub._report.plots.errors import draw_cv
from pyfastsub._report.plots.paths import draw_path
from pyfastsub._runtime.parameters import check_flag, one_of
from pyfastsub._selection.path import Path

Model = TypeVar("Model", bound=LinearModel)

check_rule = one_of("min", "1se")

# path_, coef_path_, intercept_path_ and chosen_row_
ATTRIBUTES = (
    fitted(lambda fit: fit.path.table()),
    fitted(lambda fit: fit.path.coef),
    fitted(lambda fit: fit.path.intercept),
    fitted(lambda fit: fit.path.row),
)


def check_folds(_name: str, cv: Any) -> None:
    check_cv(cv)


def path_of(model: Any) -> Path:
    path: Any = fit_of(model).path
    return path  # type: ignore[no-any-return]


def plot_path(
    self: Any, *, standardize: bool = True, max_labels: int = 20, ax: Axes | None = None
) -> Axes:
    """Each coefficient along the path, times its column's standard deviation by default.

    The `max_labels` largest in the chosen model are named, and the others are grey.
    """
    check_flag("standardize", standardize)
    path, names = path_of(self), fit_of(self).design.coef_names
    x, best = path.columns[path.along], path.best_rows().index
    coef = path.coef * (path.spread if standardize else 1)
    chosen = x[path.row], coef[path.row]
    ax = draw_path(path.along, x[best], coef[best], names, chosen, max_labels, ax)
    ax.set_ylabel("Coefficient per standard deviation" if standardize else "Coefficient")
    return ax


def plot_cv(self: Any, *, ax: Axes | None = None) -> Axes:
    """The cross-validated error and its standard error, with the choices of both rules."""
    path = path_of(self)
    if "cv_se" not in path.columns:
        raise ValueError("This model was not cross-validated. Fit it with cv=10.")
    return draw_cv(path.best_rows(), path.along, ax)


def check_one_choice(**choices: Any) -> None:
    """For `at`, whose arguments are None unless given."""
    if sum(value is not None for value in choices.values()) != 1:
        raise ValueError(f"at takes one of {', '.join(f'{name}=' for name in choices)}.")
    if choices.get("rule") is not None:
        check_rule("rule", choices["rule"])


def at_row(model: Model, row: int, **settings: Any) -> Model:
    fit = fit_of(model)
    moved = Fit.chosen(fit.training, replace(path_of(model), row=row), fit.details, span=fit.span)
    return with_fit(model, moved, **settings)


def with_fit(model: Model, fit: Fit, **settings: Any) -> Model:
    """A copy that has this fit, and settings under which a clone of it would find the same."""
    # Not by `clone` and `set_params`: a subclass may offer fewer parameters, or add attributes.
    bare: Any = model._with(cv=None, _fit=None, **settings)
    other, defaults = copy.deepcopy(bare), settings_of(model)
    vars(other).update({name: defaults[name][0] for name, _ in other._idle_settings()}, _fit=fit)
    if "executor" in defaults:
        vars(other)["executor"] = vars(model)["executor"]
    return other  # type: ignore[no-any-return]
