"""The components of PCR and PLS. The algorithm of PLS is in src/cpp/pls."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pyfastsub import _core
from pyfastsub._runtime.threads import keep_alive
from pyfastsub._runtime.types import Floats, Ints
from pyfastsub._solvers.inference import independent_columns
from pyfastsub._solvers.penalised import Penalised
from pyfastsub._solvers.spectrum import Spectrum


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


@dataclass(frozen=True, eq=False)
class Loadings:
    """What describes components to a user, one per row, on all the design's columns.

    A row's scores are (row - `mean`) @ `rotations`.T. The shares are of the variance of X and of y.
    """

    weights: Floats
    loadings: Floats
    rotations: Floats
    x_shares: Floats
    y_shares: Floats
    mean: Floats

    @classmethod
    def of(cls, problem: Penalised, components: Components, count: int) -> Self:
        """For `count` components. Those that add nothing to the fit are zero."""
        summary, found = problem.summary, len(components.gains)
        weights, loadings, rotations = np.zeros((3, count, summary.n_columns))
        x_shares, y_shares = np.zeros((2, count))
        X = problem.root[:, :-1]
        slopes = components.rotations @ X.T @ X * problem.relative_scale  # on scores of norm 1
        total = (norms := problem.column_norms / problem.unit) @ norms
        x_shares[:found] = np.einsum("ij,ij->i", slopes, slopes) / total
        y_shares[:found] = components.gains**2
        # Scores take their usual norms, those that weights of length 1 give.
        norms = np.einsum("ij,ij->i", slopes, components.weights)[:, None]
        weights[:found, problem.columns] = components.weights
        loadings[:found, problem.columns] = slopes / norms
        rotations[:found] = problem.complete(components.rotations * norms, y_share=0)
        rotations *= problem.unit * summary.inverse_norm
        return cls(weights, loadings, rotations, x_shares, y_shares, summary.mean[:-1])


def principal_components(problem: Penalised, count: int) -> Components:
    """The `count` directions of greatest variance, or as many as the rank allows."""
    spectrum = Spectrum(problem, count)
    gains = spectrum.gains()
    # An axis has no sign of its own, so each score is made to rise with y.
    axes = spectrum.axes() * np.copysign(1, gains)[:, None]
    rotations = axes / np.sqrt(spectrum.eigenvalues)[:, None]
    if not problem.standardize:
        rotations *= problem.relative_scale
    return Components(axes, rotations, np.abs(gains))


def pls_components(problem: Penalised, count: int) -> Components:
    """The first `count` components, or as many as it takes to reach the least-squares fit.

    Any root of the cross-products has the same components as the rows, so tall data costs no more
    than its triangle.
    """
    count = min(count, problem.max_rank)
    found, weights, rotations, gains = _core.pls_components(
        problem.root, problem.relative_scale, count, _core.RANK_TOLERANCE, keep_alive
    )
    return Components(weights[:found], rotations[:found], gains[:found])
