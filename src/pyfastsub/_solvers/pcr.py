"""Principal components regression."""

import numpy as np

from pyfastsub._solvers.components import Components
from pyfastsub._solvers.penalised import Penalised
from pyfastsub._solvers.spectrum import Spectrum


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
