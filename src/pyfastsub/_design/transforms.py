"""The functions of a formula that learn from the training rows.

Each fills in an empty `state` and replays a full one. The number of columns never depends on the
rows: one that the training rows cannot support is all zeros.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyfastsub._design.limits import check_basis
from pyfastsub._runtime.types import Floats

Learned = dict[str, Any]

_ROUNDING = 1e-14  # a spread under this share of the values is no spread
_SHORT_PIECE = 8  # a piece of a spline is short if the next one is this many times longer
_SLIVER = 50  # and it is a sliver if the whole range is this many times longer


def scale(state: Learned, x: Any, center: Any = True, scale: Any = True, ddof: int = 1) -> Any:
    x = np.asarray(x, np.float64)
    if not state:
        middle = x.mean(axis=0) if center is True else np.asarray(center, np.float64)
        spread = np.sqrt(np.sum((x - middle) ** 2, axis=0) / max(len(x) - ddof, 1))
        divisor = spread if scale is True else 1.0 if scale is False else scale
        is_flat = (center is True or scale is True) & (spread <= _ROUNDING * np.abs(x).max(axis=0))
        state.update(center=middle.tolist(), scale=np.where(is_flat, np.inf, divisor).tolist())
    x = (x - state["center"]) / state["scale"]
    return pd.Series(x) if x.ndim == 1 else x


def center(state: Learned, x: Any) -> Any:
    return scale(state, x, scale=False)


def standardize(
    state: Learned, x: Any, center: Any = True, rescale: Any = True, ddof: int = 0
) -> Any:
    return scale(state, x, center, rescale, ddof)


def poly(state: Learned, x: Any, degree: int = 1, raw: bool = False) -> Floats:
    """Orthonormal polynomials, by their three-term recurrence."""
    x = _vector(x)
    check_basis("degree", degree, len(x))
    if raw:
        return np.column_stack([x**power for power in range(1, degree + 1)])
    is_learning = not state
    alpha, norms2 = state.setdefault("alpha", {}), state.setdefault("norms2", {0: float(len(x))})
    most = min(degree, len(pd.unique(x)) - 1) if is_learning else len(alpha)
    basis = np.zeros((len(x), degree), order="F")
    before, last = np.zeros(len(x)), np.ones(len(x))
    for k in range(most):
        shift = float(np.sum(x * last**2) / norms2[k]) if is_learning else alpha[k]
        before, last = last, (x - shift) * last - (norms2[k] / norms2[k - 1] if k else 0) * before
        if is_learning:
            norm2 = float(np.sum(last**2))
            if not np.isfinite(norm2):
                raise ValueError("its powers are out of float64's range. Rescale the column.")
            if np.sqrt(norm2 / norms2[k]) <= _ROUNDING * np.abs(x).max():
                break
            alpha[k], norms2[k + 1] = shift, norm2
        basis[:, k] = last / np.sqrt(norms2[k + 1])
    return basis


def bs(
    state: Learned,
    x: Any,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: str = "extend",
) -> Floats:
    """B-splines, with knots at quantiles. Beyond the bounds the outermost pieces go on."""
    from scipy.interpolate import BSpline

    x = _vector(x)
    if not state:
        check_basis("degree", degree, len(x), least=0)
        low, high = _learn_bounds(state, x, lower_bound, upper_bound)
        n_inner = _count_knots(df, knots, degree + include_intercept, len(x))
        if knots is None:
            inner = _spaced_knots(x, min(n_inner, len(pd.unique(x)) - degree - 1), low, high)
            repeats = np.arange(len(inner)) - inner.searchsorted(inner)
            knots = inner[repeats < max(degree, 1)]  # more would break the curve
        kept = sorted(float(knot) for knot in np.ravel(knots) if low < knot < high)
        # Each knot that is left over goes on the upper bound, where it makes a column of zeros.
        state["knots"] = [low] * (degree + 1) + kept + [high] * (n_inner - len(kept) + degree + 1)
        state["reach"] = _reach([low, *kept, high])
    t = np.array(state["knots"], np.float64)
    basis = np.zeros((len(x), len(t) - degree - 1))
    x, multiplier = _bounded(state, x, extrapolation)
    x = x.clip(*state.get("reach", (-np.inf, np.inf)))
    if not _is_flat(state):
        start = t.searchsorted(t[0], "right") - degree - 1
        t = t[start : t.searchsorted(t[-1]) + degree + 1]
        width = len(t) - degree - 1
        basis[:, start : start + width] = BSpline(t, np.eye(width), degree)(x) * multiplier
    return basis if include_intercept else basis[:, 1:]


def ns(
    state: Learned,
    x: Any,
    df: int | None = None,
    knots: Any = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
) -> Floats:
    """Natural cubic splines with the knots and the span of R's: each is 0 at the lower bound."""
    x = _vector(x)
    n_inner = _count_knots(df, knots, 1, len(x))
    if not state:
        low, high = _learn_bounds(state, x, lower_bound, upper_bound)
        if knots is None:
            inside = x[(low <= x) & (x <= high)]
            knots = _spaced_knots(inside, min(n_inner, len(pd.unique(inside)) - 2), low, high)
        _learn_distinct_knots(state, knots)
    return _padded(_cardinal(state, x, cyclic=False)[:, 1:], n_inner + 1)


def cr(
    state: Learned,
    x: Any,
    df: int | None = None,
    knots: Any = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    constraints: Any = "center",
    cyclic: bool = False,
    extrapolation: str = "extend",
) -> Floats:
    """Natural or cyclic cubic splines, with knots at quantiles of the distinct values.

    Unless centred they sum to 1, which an intercept already spans.
    """
    x = _vector(x)
    if df is None and knots is None:
        raise ValueError("give df= or knots=.")
    if isinstance(constraints, str) and constraints != "center":
        raise ValueError(f"constraints must be 'center', None or a matrix, not {constraints!r}.")
    fewest = 2 - cyclic - (0 if constraints is None else len(np.atleast_2d(constraints)))
    n_inner = _count_knots(df, knots, fewest, len(x))
    if not state:
        low, high = _learn_bounds(state, x, lower_bound, upper_bound)
        if knots is None:
            distinct = pd.unique(x[(low <= x) & (x <= high)])
            knots = _quantiles(distinct, min(n_inner, len(distinct) - 2))
        _learn_distinct_knots(state, knots)
    x, multiplier = _bounded(state, x, extrapolation)
    basis = _cardinal(state, x, cyclic)
    if "constraints" not in state:
        is_centred = isinstance(constraints, str)
        state["constraints"] = np.asarray(
            [basis.mean(axis=0)] if is_centred else constraints
        ).tolist()
    if state["constraints"] is not None:
        held = np.atleast_2d(state["constraints"])
        basis = basis @ np.linalg.qr(held.T, mode="complete")[0][:, len(held) :]
    return _padded(basis * multiplier, n_inner + fewest)


LEARNERS: dict[str, Callable[..., Any]] = {
    f.__name__: f for f in (scale, center, standardize, poly, bs, ns, cr)
}
LEARNERS |= {"cs": cr, "cc": partial(cr, cyclic=True)}


def _vector(x: Any) -> Floats:
    values = np.asarray(x, np.float64)
    return values.reshape(len(values))


def _count_knots(df: int | None, knots: Any, fewest_columns: int, n_rows: int) -> int:
    """The number of inner knots, each of which adds a column."""
    if df is None:
        return 0 if knots is None else int(np.size(knots))
    if knots is not None:
        raise ValueError("give df= or knots=, not both.")
    check_basis("df", df, n_rows, least=max(fewest_columns, 1))
    return df - fewest_columns


def _quantiles(x: Floats, count: int) -> Floats:
    return np.quantile(x, np.linspace(0, 1, count + 2)[1:-1]) if count > 0 else np.empty(0)


def _spaced_knots(x: Floats, count: int, low: float, high: float) -> Floats:
    """Quantiles, but none in or just beside a heap of ties at a bound.

    The short piece there would bend sharply to fit the heap, and go on so beyond the bound.
    """
    knots = _quantiles(x, count)
    knots = knots[(low < knots) & (knots < high)]
    for bound in (low, high):
        distances = np.abs(knots - bound)
        if len(knots):
            nearest, second = np.unique(np.append(distances, [high - low, np.inf]))[:2]
            is_heap = 2 * np.sum(x == bound) > np.sum(np.abs(x - bound) <= nearest)
            if is_heap and _SHORT_PIECE * nearest < second - nearest:
                knots = knots[distances > nearest]
    return knots


def _reach(knots: list[float]) -> list[float]:
    """How far the end pieces go on. A sliver's polynomial is wild beyond its own length."""
    first, last, whole = knots[1] - knots[0], knots[-1] - knots[-2], knots[-1] - knots[0]
    below, above = (piece if _SLIVER * piece < whole else np.inf for piece in (first, last))
    return [knots[0] - below, knots[-1] + above]


def _learn_bounds(state: Learned, x: Floats, low: Any, high: Any) -> tuple[float, float]:
    if low is not None and high is not None and low >= high:
        raise ValueError("lower_bound must be below upper_bound.")
    low, high = float(x.min() if low is None else low), float(x.max() if high is None else high)
    state.update(lower_bound=low, upper_bound=high)
    return low, high


def _learn_distinct_knots(state: Learned, inner: Any) -> None:
    low, high = state["lower_bound"], state["upper_bound"]
    state["knots"] = [low, *sorted({float(k) for k in np.ravel(inner) if low < k < high}), high]


def _is_flat(state: Learned) -> bool:
    return bool(
        state["upper_bound"] - state["lower_bound"] <= _ROUNDING * abs(state["upper_bound"])
    )


def _bounded(state: Learned, x: Floats, extrapolation: str) -> tuple[Floats, Any]:
    """Where to evaluate a spline, and what to multiply each row by."""
    beyond = {"extend": 1, "clip": 1, "zero": 0, "na": np.nan, "raise": np.nan}
    if extrapolation not in beyond:
        raise ValueError(f"extrapolation must be one of {list(beyond)}, not {extrapolation!r}.")
    if extrapolation == "extend":
        return x, 1
    clipped = x.clip(state["lower_bound"], state["upper_bound"])
    return clipped, np.where(clipped == x, 1, beyond[extrapolation])[:, None]


def _cardinal(state: Learned, x: Floats, cyclic: bool) -> Floats:
    """For each knot, the cubic spline that is 1 there and 0 at the others."""
    from scipy.interpolate import CubicSpline

    knots = state["knots"]
    values = np.eye(len(knots))
    if _is_flat(state):
        return np.zeros((len(x), 1))
    if cyclic:
        values[-1, 0] = 1
        return np.asarray(CubicSpline(knots, values[:, :-1], bc_type="periodic")(x))
    spline, inside = CubicSpline(knots, values, bc_type="natural"), x.clip(knots[0], knots[-1])
    return np.asarray(spline(inside) + spline(inside, 1) * (x - inside)[:, None])


def _padded(basis: Floats, width: int) -> Floats:
    return np.pad(basis, [(0, 0), (0, width - basis.shape[1])])
