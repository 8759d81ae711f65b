"""All that least squares needs to know about a set of rows, in a form that merges."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.linalg import lapack

from pyfastsub import _core
from pyfastsub._runtime.caching import cached_property
from pyfastsub._runtime.types import Bools, Floats, Ints

# Columns are dependent if one lies within this share of its own norm from the span of the others.
RANK_TOLERANCE = 1e-12

# Up to this many rows times columns squared, Householder QR is as quick as cross-products.
_SMALL_WORK = 500_000
# Up to this width, the core's QR is quicker than LAPACK's.
_NARROW = 80
# Rounding the cross-products changes any RSS by about 1e-16 times the norm of their inverse.
_LARGEST_INVERSE_GRAM = 1e4
# A column is constant if its standard deviation is under this share of its mean: a few roundings.
_ROUNDING = 8 * 2.0**-52
_FLOAT32_ROUNDING = 2 * 2.0**-23


@dataclass(eq=False)  # never changed once made, but freezing it would slow down a small fit
class QRSummary:
    """The weighted means, norms and cross-products of the columns [X y].

    Solvers work on the *unit-norm scale*, where every column, y included, is weighted, centred and
    divided by its norm. Coefficients on that scale are called `scaled`.

    Attributes
    ----------
    n_rows, total_weight, log_weight
        The number of rows, the sum of their weights, and that of the weights' logarithms.
    centred
        Whether models have an intercept. If not, `mean` is 0.
    moments
        Three rows: origin, offset and `norm`. The mean is kept as origin + offset, so that the
        difference of two means keeps its digits when both are large.
    root
        A C-ordered matrix with unit-norm or zero columns whose cross-products are the data's. It is
        upper triangular if square. Wide data has fewer rows than columns here: its own rows.
    exact
        Where columns that vary by rounding alone were made constant, the summary before that.
        Merges start from it, so the verdict on some rows does not depend on how they were divided.
    lowest_bit
        For the columns that barely vary, the largest power of two that divides all their values.
        None if every column clearly varies, or is 0.
    """

    n_rows: int
    total_weight: float
    centred: bool
    moments: Floats
    root: Floats
    log_weight: float
    exact: "QRSummary | None" = None
    lowest_bit: Floats | None = None

    @classmethod
    def from_rows(cls, rows: Floats, weights: Floats | None = None, centred: bool = True) -> Self:
        """Summarises [X y], which is overwritten. Raises FloatingPointError if it is not finite."""
        rows = np.ascontiguousarray(rows)
        total_weight = float(len(rows) if weights is None else weights.sum())
        moments = _core.normalise_rows(rows, weights, total_weight, centred)
        if moments is None:
            raise FloatingPointError("the rows hold NaN or infinity")
        gram = rows.T @ rows if _suits_cross_products(*rows.shape) else None
        root = _trusted_cholesky(gram)
        if root is None:
            root = _compress(rows)
        log_weight = 0.0 if weights is None else float(np.log(weights).sum())

        def lowest_bit(columns: Ints) -> Floats:
            origin, offset, norm = moments[:, columns]
            steps = rows[:, columns] * norm / (1 if weights is None else np.sqrt(weights)[:, None])
            return np.asarray(lowest_bits(origin + (offset + steps)).min(axis=0))

        summary = cls(len(rows), total_weight, centred, moments, root, log_weight)
        return summary._knowing(gram)._without_rounding(lowest_bit)

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        """The summary of all the parts' rows together."""
        if len(parts) == 1:
            return parts[0]
        exact, weights, all_moments, roots = [], [], [], []
        n_rows, log_weight, barely_varies = 0, 0.0, False
        for given in parts:  # one loop, since this is much of a small cross-validation's time
            exact.append(part := given.exact or given)
            weights.append(part.total_weight)
            all_moments.append(part.moments)
            roots.append(part.root)
            n_rows += part.n_rows
            log_weight += part.log_weight
            barely_varies |= part.lowest_bit is not None
        moments, ratios, shifts = _core.pool_moments(all_moments, weights)
        gram = None
        if _suits_cross_products(sum(map(len, roots)), moments.shape[1]):
            gram = _merged_gram(exact, ratios, shifts)
        root = _trusted_cholesky(gram)
        if root is None:
            root = _compress(_core.stack_roots(roots, ratios, shifts))

        def lowest_bit(columns: Ints) -> Floats:
            return np.asarray(np.min([part._known_lowest_bit()[columns] for part in exact], axis=0))

        summary = cls(n_rows, sum(weights), parts[0].centred, moments, root, log_weight)
        summary._knowing(gram)
        # A column that clearly varies in every part does so in the whole.
        return summary._without_rounding(lowest_bit) if barely_varies else summary

    @property
    def n_columns(self) -> int:
        """The number of columns of X."""
        return int(self.root.shape[1] - 1)

    @property
    def freedom(self) -> int:
        """The rank at which a model fits any y."""
        return self.n_rows - self.centred

    @property
    def is_triangular(self) -> bool:
        return bool(self.root.shape[0] == self.root.shape[1])

    @property
    def mean(self) -> Floats:
        """The weighted mean of each column, y last."""
        return self.moments[0, :] + self.moments[1, :]

    @property
    def norm(self) -> Floats:
        """The norm of each weighted, centred column, y last. Exactly 0 for a constant."""
        return self.moments[2, :]

    @property
    def spread(self) -> Floats:
        """Each X column's standard deviation; without an intercept, its root mean square."""
        return self.norm[:-1] / float(np.sqrt(self.total_weight))

    @property
    def tss(self) -> float:
        """The RSS of the model with no columns."""
        norm = float(self.norm[-1])
        if norm and not 1e-150 < norm < 1e150:
            raise ValueError(
                f"y varies by about {norm:.0e}, so its squares are out of float64's range. "
                "Rescale y."
            )
        return norm**2

    @cached_property
    def inverse_norm(self) -> Floats:
        """1 / norm for the columns of X, and 0 for a constant."""
        norm = self.norm[:-1]
        return 1 / np.where(norm > 0, norm, np.inf)

    @cached_property
    def gram(self) -> Floats:
        """The cross-products on the unit-norm scale. Not for wide data: it is p + 1 square."""
        return self.root.T @ self.root

    def take(self, columns: Sequence[int] | Ints) -> Self:
        """The summary of these columns of X, in this order, and y."""
        kept = np.append(np.asarray(columns, dtype=np.intp), self.n_columns)
        moments, root = self.moments.take(kept, axis=1), _compress(self.root.take(kept, axis=1))
        exact = self.exact and self.exact.take(columns)
        lowest_bit = None if self.lowest_bit is None else self.lowest_bit[kept]
        return replace(self, moments=moments, root=root, exact=exact, lowest_bit=lowest_bit)

    def without(self, columns: Bools) -> Self:
        """With these of the columns [X y] made constant."""
        moments = self.moments.copy()
        moments[2, columns] = 0
        return replace(self, moments=moments, root=_compress(self.root * ~columns))

    def with_sums(self, sums: Sequence[Sequence[int] | Ints]) -> Self:
        """With a further column of X for each of these sums. The root gains no rows."""
        root, moments = np.zeros((len(self.root), len(sums))), np.zeros((3, len(sums)))
        for place, columns in enumerate(map(list, sums)):
            vector = self.root[:, columns] @ self.norm[columns]
            moments[:2, place] = self.moments[:2, columns].sum(axis=1)
            if (norm := np.hypot.reduce(vector)) > RANK_TOLERANCE * self.norm[columns].sum():
                root[:, place], moments[2, place] = vector / norm, norm
        root = np.ascontiguousarray(np.insert(self.root, [self.n_columns], root, axis=1))
        moments = np.ascontiguousarray(np.insert(self.moments, [self.n_columns], moments, axis=1))
        return replace(self, moments=moments, root=root, exact=None, lowest_bit=None)

    def without_rows(self) -> "QRSummary":
        """What may be stored."""
        return self

    def unscale(self, scaled: Floats) -> tuple[Floats, Floats]:
        """Coefficients and intercepts on the data's scale, for the model in each row.

        `scaled` is overwritten, since a path for wide data is as large as the data.
        """
        coef = np.ascontiguousarray(scaled)
        return coef, _core.unscale(self.moments, coef)

    def rss(self, scaled: Floats) -> Floats:
        """The RSS on these rows of the model in each row of `scaled`."""
        return _row_squares((scaled @ self.root[:, :-1].T - self.root[:, -1]) * self.norm[-1])

    def held_out_mse(self, scaled: Floats, test: Self) -> Floats:
        """The weighted mean squared error on `test` of models that were fitted on this summary."""
        rows = _core.held_out_rows(self.moments, test.moments, test.total_weight, test.root)
        return _row_squares(scaled @ rows[:, :-1].T * self.norm[-1] - rows[:, -1])

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is cached."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Arrays that come over a network may be unaligned, which the core cannot read."""
        arrays = {name: np.require(state[name], requirements="A") for name in ("moments", "root")}
        self.__dict__.update(state | arrays)

    def _without_rounding(self, find_lowest_bit: Callable[[Ints], Floats]) -> Self:
        """With the columns, y included, that vary by their own rounding alone made constant."""
        norm, root_weight = self.moments[2], math.sqrt(self.total_weight)
        size = np.abs(self.moments[0])
        is_flat = norm < size * (_FLOAT32_ROUNDING * root_weight)
        if not np.count_nonzero(is_flat):
            return self
        lowest_bit = self.lowest_bit = np.full(len(norm), np.inf)
        if not np.count_nonzero(is_flat := is_flat & (norm > 0)):
            return self
        lowest_bit[is_flat] = find_lowest_bit(np.flatnonzero(is_flat))
        # Fractions that end at their 24th bit were rounded to float32, whatever holds them now.
        is_float32 = (
            (lowest_bit < 1) & (size * 2.0**-25 <= lowest_bit) & (lowest_bit <= size * 2.0**-22)
        )
        is_noise = (norm > 0) & (is_float32 | (norm < size * (_ROUNDING * root_weight)))
        return replace(self.without(is_noise), exact=self) if is_noise.any() else self

    def _known_lowest_bit(self) -> Floats:
        """`lowest_bit`, with that of the constants. Infinite where it was not looked for."""
        lowest_bit = np.inf if self.lowest_bit is None else self.lowest_bit
        return np.where(self.norm == 0, lowest_bits(self.mean), lowest_bit)

    def _knowing(self, gram: Floats | None) -> Self:
        if gram is not None:
            self.__dict__["gram"] = gram
        return self


def lowest_bits(values: Floats) -> Floats:
    fraction, exponent = np.frexp(values)
    digits = np.ldexp(fraction, 53).astype(np.int64)
    bit: Floats = np.ldexp(digits & -digits, exponent - 53)
    return bit


def _row_squares(matrix: Floats) -> Floats:
    squares: Floats = np.einsum("...j,...j->...", matrix, matrix)
    return squares


def _suits_cross_products(height: int, width: int) -> bool:
    return height >= width and height * width**2 > _SMALL_WORK


def _merged_gram(parts: Sequence[QRSummary], ratios: Floats, shifts: Floats) -> Floats:
    # A part of a few rows is cheaper to multiply out again than to keep as a square.
    is_thin = [8 * len(part.root) < part.n_columns for part in parts]
    thin = [part.root * ratios[i] for i, part in enumerate(parts) if is_thin[i]]
    rows = np.concatenate([shifts, *thin])
    gram: Floats = rows.T @ rows
    for i, part in enumerate(parts):
        if not is_thin[i]:
            _core.add_scaled_gram(part.gram, ratios[i], gram)
    return gram


def _trusted_cholesky(gram: Floats | None) -> Floats | None:
    """The Cholesky factor, if there are cross-products and they have lost nothing that matters."""
    if gram is None:
        return None
    constant = np.flatnonzero(gram.diagonal() == 0)
    padded = gram.copy()
    padded[constant, constant] = 1
    lower, failed = lapack.dpotrf(padded.T, lower=True, overwrite_a=True)
    if failed or lapack.dpocon(lower, 1.0, uplo="L")[0] * _LARGEST_INVERSE_GRAM < 1:
        return None
    lower[constant, constant] = 0
    return np.ascontiguousarray(lower.T)


def _compress(rows: Floats) -> Floats:
    """The triangle of a Householder QR, or the rows themselves if they are fewer."""
    height, width = rows.shape
    if height < width:
        return rows
    if width <= _NARROW:
        return _core.triangulate(rows)
    return np.ascontiguousarray(np.triu(lapack.dgeqrt(32, rows)[0][:width]))
