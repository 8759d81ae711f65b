"""All that least squares needs to know about a set of rows, in a form that merges."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.linalg import lapack

from pyfastsub import _core
from pyfastsub._caching import cached_property
from pyfastsub._types import Floats, Ints

# Columns are dependent if one lies within this share of its own norm from the span of the others.
RANK_TOLERANCE = 1e-12

# Up to this many rows times columns squared, Householder QR is as quick as cross-products.
_SMALL_WORK = 500_000
# Up to this width, the core's QR is quicker than LAPACK's.
_NARROW = 80
# Rounding the cross-products changes any RSS by about 1e-16 times the norm of their inverse.
_LARGEST_INVERSE_GRAM = 1e4


@dataclass(frozen=True, eq=False)
class Factor:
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
    """

    n_rows: int
    total_weight: float
    centred: bool
    moments: Floats
    root: Floats
    log_weight: float

    @classmethod
    def from_rows(cls, rows: Floats, weights: Floats | None = None, centred: bool = True) -> Self:
        """Factor [X y], which is overwritten. Raises FloatingPointError if it is not finite."""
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
        return cls(len(rows), total_weight, centred, moments, root, log_weight)._knowing(gram)

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        """The factor of all the parts' rows together."""
        if len(parts) == 1:
            return parts[0]
        weights = [part.total_weight for part in parts]
        moments, ratios, shifts = _core.pool_moments([part.moments for part in parts], weights)
        roots = [part.root for part in parts]
        gram = None
        if _suits_cross_products(sum(map(len, roots)), moments.shape[1]):
            gram = _merged_gram(parts, ratios, shifts)
        root = _trusted_cholesky(gram)
        if root is None:
            root = _compress(_core.stack_roots(roots, ratios, shifts))
        n_rows = sum(part.n_rows for part in parts)
        log_weight = sum(part.log_weight for part in parts)
        return cls(n_rows, sum(weights), parts[0].centred, moments, root, log_weight)._knowing(gram)

    @property
    def n_columns(self) -> int:
        """The number of columns of X."""
        return int(self.root.shape[1] - 1)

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
        """The factor of these columns of X, in this order, and y."""
        kept = np.append(np.asarray(columns, dtype=np.intp), self.n_columns)
        moments, root = self.moments.take(kept, axis=1), _compress(self.root.take(kept, axis=1))
        return replace(self, moments=moments, root=root)

    def unscale(self, scaled: Floats) -> tuple[Floats, Floats]:
        """Coefficients and intercepts on the data's scale, for one model or one in each row.

        `scaled` is overwritten, since a path for wide data is as large as the data.
        """
        coef = np.multiply(scaled, self.norm[-1], out=scaled)
        coef *= self.inverse_norm
        origin, offset, _ = self.moments
        return coef, (origin[-1] - coef @ origin[:-1]) + (offset[-1] - coef @ offset[:-1])

    def rss(self, scaled: Floats) -> Floats:
        """The RSS on these rows of the model in each row of `scaled`."""
        return _row_squares((scaled @ self.root[:, :-1].T - self.root[:, -1]) * self.norm[-1])

    def held_out_mse(self, scaled: Floats, test: Self) -> Floats:
        """The weighted mean squared error on `test` of models that were fitted on this factor."""
        rows = _core.held_out_rows(self.moments, test.moments, test.total_weight, test.root)
        return _row_squares(scaled @ rows[:, :-1].T * self.norm[-1] - rows[:, -1])

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is cached."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Arrays that come over a network may be unaligned, which the core cannot read."""
        arrays = {name: np.require(state[name], requirements="A") for name in ("moments", "root")}
        self.__dict__.update(state | arrays)

    def _knowing(self, gram: Floats | None) -> Self:
        if gram is not None:
            self.__dict__["gram"] = gram
        return self


def _row_squares(matrix: Floats) -> Floats:
    squares: Floats = np.einsum("...j,...j->...", matrix, matrix)
    return squares


def _suits_cross_products(height: int, width: int) -> bool:
    return height >= width and height * width**2 > _SMALL_WORK


def _merged_gram(parts: Sequence[Factor], ratios: Floats, shifts: Floats) -> Floats:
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
