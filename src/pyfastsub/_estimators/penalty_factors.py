"""Turns the lasso's `penalty_factor` and `include` into a factor for each design column."""

from typing import Any

import numpy as np

from pyfastsub._design import Design
from pyfastsub._runtime.parameters import is_number, reject
from pyfastsub._runtime.types import Floats


def check_factors(name: str, given: Any) -> None:
    values = list(dict(given).values()) if hasattr(given, "keys") else given
    values = np.array(values, dtype=object)
    if values.ndim != 1:
        reject(name, given, "None, a list with a number for each term, or a dict of them by name")
    for value in values:
        if not (is_number(value) and value >= 0):
            reject(f"Each {name}", value, "a number from 0 to infinity")


def column_factors(design: Design, given: Any, include: Any) -> Floats | None:
    """Scaled as glmnet does: to average 1 over the columns, with infinity counted as 1.

    The terms in `include` get 0, and take no part in that average. None stands for all ones.
    """
    included = list(design.find_terms(include, "include"))
    if given is None and not included:
        return None
    factors = _by_term(design, given)
    for term in included:
        if np.isinf(factors[term]):
            raise ValueError(
                f"{design.terms[term].name!r} is in include, but its penalty_factor is infinite, "
                "which leaves it out. Change one."
            )
    widths = np.array([len(term.columns) for term in design.terms])
    counts = widths.copy()
    factors[included] = counts[included] = 0
    if total := counts @ np.where(np.isinf(factors), 1, factors):
        factors *= counts.sum() / total
    by_column = np.empty(len(design.coef_names))
    by_column[[j for term in design.terms for j in term.columns]] = factors.repeat(widths)
    return by_column


def _by_term(design: Design, given: Any) -> Floats:
    factors = np.ones(len(design.terms))
    if hasattr(given, "keys"):
        places = {term.name: i for i, term in enumerate(design.terms)}
        for key, value in dict(given).items():
            place = places[key] if key in places else design.find_terms([key], "penalty_factor")[0]
            factors[place] = value
    elif given is not None:
        if len(given) != len(factors):
            raise ValueError(
                f"penalty_factor has {len(given)} values, but there are {len(factors)} terms, of "
                "which a factor is one. Give one for each term, or a dict by name."
            )
        factors[:] = given
    return factors
