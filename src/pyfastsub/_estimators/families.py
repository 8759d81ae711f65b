"""What the estimators that take a `family` have for logistic and Poisson models."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import chdtrc
from sklearn.utils.metaestimators import available_if

from pyfastsub._design import Family
from pyfastsub._design.families import FAMILIES
from pyfastsub._design.wording import listing
from pyfastsub._estimators.declarations import fit_of, fitted
from pyfastsub._estimators.fitted import Fit
from pyfastsub._runtime.parameters import one_of
from pyfastsub._runtime.types import Floats

# Overdispersion is clear if it is both this large and this unlikely.
_CLEAR_DISPERSION, _CLEAR_P_VALUE = 1.25, 0.001


class SeparationWarning(UserWarning):
    """The chosen model fits some rows exactly, so its likelihood has no maximum.

    Examples
    --------
    >>> import warnings
    >>> warnings.simplefilter("ignore", SeparationWarning)  # where only the choice matters
    """


check_family = one_of(*FAMILIES)


def family_name(model: Any) -> str:
    """That of the fit, if there is one, and else the parameter."""
    if "_fit" in vars(model):
        return fit_of(model).design.family.name
    return str(getattr(model, "family", "gaussian"))


def _is_binomial(model: Any) -> bool:
    if family_name(model) != "binomial":
        raise AttributeError('Only a model with family="binomial" has this.')
    return True


def _classes(fit: Fit) -> Any:
    if fit.design.family.classes is None:
        raise AttributeError('Only a model with family="binomial" has classes_.')
    return fit.design.family.classes


classes = fitted(_classes)


@available_if(_is_binomial)  # type: ignore[untyped-decorator]
def decision_function(self: Any, X: Any) -> Any:
    """The log odds of `classes_[1]` in each row."""
    return fit_of(self).predict(X)


@available_if(_is_binomial)  # type: ignore[untyped-decorator]
def predict_proba(self: Any, X: Any) -> Floats:
    """The probability of each of `classes_`, in columns."""
    fit = fit_of(self)
    log_odds = in_memory(fit.predict(X))
    return fit.design.family.mean(np.column_stack([-log_odds, log_odds]))


def predicted(family: Family, predictor: Any) -> Any:
    """Means or, for the binomial, the likelier class: None where the predictor is NaN."""
    if family.classes is None:
        return family.mean(predictor)
    labels = family.classes[(in_memory(predictor) > 0).astype(np.intp)]
    return np.where(gaps, None, labels) if (gaps := np.isnan(predictor)).any() else labels  # type: ignore[call-overload]


def in_memory(predictor: Any) -> Floats:
    if not isinstance(predictor, np.ndarray):
        raise TypeError("Classes need X in memory. For a Dask collection, use decision_function.")
    return predictor


def score(
    family: Family, y: Floats, predictor: Floats, weights: Floats | None, offset: Floats
) -> float:
    """The accuracy of a binomial model, and the share of a Poisson deviance that is explained."""
    if family.name == "binomial":
        return float(np.average(np.where(predictor > 0, y, 1 - y), weights=weights))
    null = (
        offset
        + family.link(np.full(len(y), np.average(y, weights=weights)))
        - np.log(np.average(np.exp(offset), weights=weights))
    )
    own, total = (
        np.average(family.deviance(y, each), weights=weights) for each in (predictor, null)
    )
    return float(1 - own / total) if total else float(own == 0)


def refuse_unless_gaussian(model: Any, what: str, cure: str) -> None:
    if (name := family_name(model)) != "gaussian":
        raise ValueError(f"{what} is for least squares, not for family={name!r}. {cure}")


def separation_note(terms: Sequence[str], *, is_average: bool = False) -> str:
    cause = listing(map(repr, terms)) if terms else "the intercept"
    who = "Some models that have weight are" if is_average else "The chosen model is"
    return (
        f"{who} separated: with {cause}, some rows are fitted ever better as coefficients grow "
        "without end. Models are still ranked rightly, by the limit of their deviance, but those "
        "coefficients mean nothing. Join rare levels, or exclude such terms."
    )


def describe(fit: Fit, figures: Mapping[str, Any]) -> tuple[dict[str, Floats], list[str]]:
    """For a summary: the ratios beside `coef_`, and notes. `figures` are the best model's."""
    family, notes = fit.design.family, []
    if family.is_gaussian:
        return {}, []
    if family.classes is not None:
        other, event = family.classes.tolist()
        notes.append(f"The coefficients are log odds of {event!r} against {other!r}.")
    if fit.details.separating is not None:
        notes.append(separation_note(fit.details.separating, is_average=fit.path is None))
    dispersion = figures.get("dispersion", 0)
    freedom = fit.training.n_rows - fit.training.has_intercept - figures["size"]
    if dispersion > _CLEAR_DISPERSION and chdtrc(freedom, dispersion * freedom) < _CLEAR_P_VALUE:
        notes.append(
            f"There is clear overdispersion: the variance is {dispersion:.3g} times what the "
            f"{family.name} family assumes. The criteria then favour too many terms, and standard "
            "errors are too small. Cross-validation does not assume that variance."
        )
    with np.errstate(over="ignore"):
        return {
            "odds ratio" if family.name == "binomial" else "rate ratio": np.exp(fit.coef)
        }, notes
