"""The functions of a formula that learn nothing, under Python's names and R's."""

from functools import cache, partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from pyfastsub._design.wording import listing

ONLY_TREATMENT = (
    "factors always get treatment coding, and keep their labels. Choose the baseline by putting it "
    "first in C(column, levels=[...])."
)


@cache
def functions(is_training: bool) -> dict[str, Any]:
    """Training refuses a factor's levels if they do not suit the rows. New rows may hold any."""
    factor = partial(_factor, is_training)
    ufuncs = ("log10", "log2", "log1p", "exp", "exp2", "expm1", "sqrt", "abs", "sign", "floor")
    return {
        **{name: getattr(np, name) for name in (*ufuncs, "sin", "cos", "tan")},
        **dict.fromkeys(("C", "factor", "as_factor"), factor),
        **dict.fromkeys(("as_numeric", "as_double"), _as_numeric),
        "I": lambda x: x,
        "c": lambda *values: list(values),
        "ceiling": np.ceil,
        "cut": _cut,
        "exp10": lambda x: 10.0**x,
        "ifelse": np.where,
        "log": lambda x, base=np.e: np.log(_number(x)) / np.log(base),
        "pmax": lambda *values: reduce(np.maximum, values),
        "pmin": lambda *values: reduce(np.minimum, values),
        "relevel": partial(_relevel, is_training),
        "round": lambda x, digits=0: np.round(x, digits),
        "np": np,
        "pd": pd,
        "_isin": lambda x, values: pd.Series(x).isin(values if np.ndim(values) else [values]),
        "_number": _number,
    }


def _number(x: Any) -> Any:
    """Booleans as 0 and 1. NumPy would add them with `or`, and take logs in half precision."""
    return x.astype(np.float64) if getattr(getattr(x, "dtype", None), "kind", "") == "b" else x


def _as_numeric(x: Any) -> Any:
    if isinstance(x.dtype, pd.CategoricalDtype):
        raise ValueError("give each level its number, as in size.map({'small': 1, 'large': 2}).")
    return x.astype(np.float64)


def _factor(is_training: bool, x: Any, *others: Any, levels: Any = None, **options: Any) -> Any:
    if others or options:
        raise ValueError(ONLY_TREATMENT)
    factor = pd.Categorical(x)
    if levels is None:
        return factor
    unlisted = [v for v in factor.remove_unused_categories().categories.tolist() if v not in levels]
    if unlisted and is_training:
        raise ValueError(f"levels lacks {listing(map(repr, unlisted))}.")
    return factor.set_categories([*levels, *unlisted])


def _relevel(is_training: bool, x: Any, ref: Any) -> Any:
    factor = pd.Categorical(x)
    levels = factor.categories.tolist()
    first = [level for level in levels if ref in (level, str(level).removesuffix(".0"))]
    if is_training and not first:
        raise ValueError(f"{ref!r} is not among the levels {listing(map(repr, levels))}.")
    return factor.reorder_categories(first + [level for level in levels if level not in first])


def _cut(
    x: Any, breaks: Any, labels: Any = None, right: bool = True, include_lowest: bool = False
) -> Any:
    if not np.ndim(breaks):
        raise ValueError(
            "a number of bins depends on the other rows. List their edges, as in "
            "cut(a, [-Inf, 0, 10, Inf])."
        )
    edges = sorted(map(float, breaks))
    if labels is None:
        form = "({:.15g},{:.15g}]" if right else "[{:.15g},{:.15g})"
        labels = list(map(form.format, edges, edges[1:]))
    if include_lowest:  # as in R, this closes whichever end is open
        end = 0 if right else -1
        edges[end] = np.nextafter(edges[end], -np.inf if right else np.inf)
    bins = pd.cut(x, edges, right=right, labels=labels)
    return bins + 1 if labels is False else bins
