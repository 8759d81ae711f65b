"""What the exact sum and the sample both take and give. Neither knows the loss."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from pyfastsub import _core
from pyfastsub._runtime.allowance import Allowance
from pyfastsub._runtime.executors import Parts
from pyfastsub._runtime.types import Floats

# A share of the weight that is this near 1 differs from it by rounding alone.
_ALL_BUT_ROUNDING = 1 - 1e-12


class Models(Protocol):
    """The models to average, in a form that can be pickled."""

    @property
    def work_per_flip(self) -> float:
        """Roughly, for a chain."""

    def core(self) -> _core.Averaging: ...

    def whole(self) -> Parts:
        """All of them, as a list of parts."""

    def blank(self, n_top: int) -> _core.Totals:
        """The totals of none."""

    def good_models(self, n_top: int, allowance: Allowance) -> list[tuple[float, list[int]]]:
        """Any that a short search finds, heaviest first, each after its log weight."""


@dataclass(frozen=True, eq=False)
class Average:
    """Weighted means over the models.

    Attributes
    ----------
    inclusion, error
        Per candidate. `error` is None where the sum is exact.
    full, conditional
        A row of means and one of standard errors, for the coefficients and then the intercept: over
        all models, with 0 and 0 where a column is out; and over those that hold it, or else NaN.
    top, weights
        The candidates in the heaviest models, in order, and those models' shares of the weight.
    """

    inclusion: Floats
    error: Floats | None
    full: Floats
    conditional: Floats
    top: list[list[int]]
    weights: Floats

    @classmethod
    def of(
        cls,
        totals: _core.Totals,
        log_total: float,
        inclusion: Floats,
        error: Floats | None,
        estimates: Floats,
        conditional: Floats,
    ) -> Self:
        """`estimates` is as in `Totals`, and `conditional` like its last two rows."""
        log_weights, top = zip(*totals.leaders, strict=True)
        # Ties are in the order of their terms, whatever rounding favours.
        weights = np.exp(np.minimum.accumulate(np.minimum(np.array(log_weights) - log_total, 0)))
        share, mean, variance = np.where(estimates[0] > 0, estimates, 0)
        share[share > _ALL_BUT_ROUNDING] = 1
        full = np.array([share * mean, np.sqrt(share * (variance + (1 - share) * mean**2))])
        conditional = np.array([conditional[0], np.sqrt(conditional[1])])
        return cls(np.minimum(inclusion, 1), error, full, conditional, list(top), weights)
