"""Principal components regression."""

import numpy as np

from pyfastsub.solvers.components import Components
from pyfastsub.solvers.penalised import Penalised
from pyfastsub.solvers.spectrum import Spectrum


def principal_components(problem: Penalised, count: int) -> Components:
    """The `count` directions of greatest variance, or as many as the rank allows."""
    spectrum = Spectrum(problem, count)
    axes = spectrum.axes()
    # An axis has no sign of its own, so each score is made to rise with y.
    axes *= np.copysign(1, spectrum.gains)[:, None]
    rotations = axes / np.sqrt(spectrum.eigenvalues)[:, None]
    rotations *= problem.relative_scale
    return Components(axes, rotations, np.abs(spectrum.gains))
