"""What PCR and PLS both produce."""

from dataclasses import dataclass

import numpy as np

from pyfastsub._runtime.types import Floats, Ints
from pyfastsub._solvers.least_squares import independent_columns
from pyfastsub._solvers.penalised import Penalised


@dataclass(frozen=True, eq=False)
class Components:
    """Orthogonal combinations of the penalised columns, one per row.

    Attributes
    ----------
    weights
        Orthonormal directions among the objective's columns.
    rotations
        The coefficients on the unit-norm scale that give each score, with a norm of 1.
    gains
        The product of each of those scores with y.
    """

    weights: Floats
    rotations: Floats
    gains: Floats

    def path(self, problem: Penalised, counts: Ints) -> Floats:
        """Least squares on the first few components for each count, or on all if they are fewer."""
        gains = (counts[:, None] > np.arange(len(self.gains))) * self.gains
        return problem.complete(gains @ self.rotations)

    def count_within_rank(self, problem: Penalised, wanted: int) -> int:
        """`wanted`, or the rank if that is less. PLS can run out of components before either."""
        found = len(self.gains)
        if found == wanted:
            return wanted
        rank = len(independent_columns(problem.summary)) - problem.n_unpenalised
        return max(found, min(wanted, rank))
