"""A criterion in the form that the searches work with."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from pyfastsub._runtime.types import Floats, Ints

_TIE = 1e-11


@dataclass(frozen=True, eq=False)
class Scoring:
    """Per size, a slope and an offset: the lowest slope * unexplained + offset wins.

    A size whose offset is infinite cannot be chosen. The criterion itself is, but for a constant,
    `unit` times that score or, with `is_logarithmic`, times its logarithm.
    """

    slope: Floats
    offset: Floats
    unit: float
    is_logarithmic: bool = False

    @classmethod
    def of_size(cls, size: int, max_size: int, tss: float) -> Self:
        """The RSS, among models of one size."""
        offset = np.where(np.arange(max_size + 1) == size, 0, np.inf)
        return cls(np.ones(max_size + 1), offset, tss)

    @property
    def arrays(self) -> tuple[Floats, Floats]:
        return self.slope, self.offset

    def scores(self, sizes: Ints, unexplained: Floats) -> Floats:
        return self.slope[sizes] * unexplained + self.offset[sizes]

    def winner(self, sizes: Ints, unexplained: Floats) -> int:
        """The position of the best of these models, the first of any that tie to rounding."""
        scores = self.scores(sizes, unexplained)
        return int((scores <= scores[scores.argmin()] * (1 + _TIE)).argmax())

    def gap(self, score: float, floor: Floats) -> float:
        """How far the criterion could beat this score, if no size can do better than its floor."""
        least = float((self.slope * floor + self.offset).min())
        if least >= score:
            return 0.0
        if self.is_logarithmic:
            return self.unit * math.log(score / least) if least else math.inf
        return self.unit * (score - least)
