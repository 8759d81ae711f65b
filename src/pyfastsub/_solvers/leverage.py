"""The hat matrices of the fits that are linear in y.

Each is given by a root, with a column for each of the design's: a row of weight w has the leverage
w * |root @ (row - mean)|², and with an intercept w / sum(w) more.
"""

import numpy as np

from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._runtime.types import Floats, Ints
from pyfastsub._solvers.inference import Inference
from pyfastsub._solvers.penalised import Penalised
from pyfastsub._solvers.spectrum import Spectrum


def spectral_root(
    summary: QRSummary, unpenalised: Ints, standardize: bool, count: int | None, alpha: float
) -> Floats:
    """That of ridge on the first `count` principal components, or on all."""
    problem = Penalised(summary, unpenalised, standardize)
    spectrum = Spectrum(problem, count)
    shrunk = spectrum.eigenvalues + alpha / problem.unit / problem.unit
    axes = spectrum.axes() / np.sqrt(shrunk)[:, None] * problem.relative_scale
    free = Inference.of(summary.take(unpenalised)).whitening.T
    root = np.zeros((len(free), summary.n_columns))
    root[:, unpenalised] = free
    return np.vstack([root, problem.complete(axes, y_share=0) * summary.inverse_norm])


def leverages(root: Floats, summary: QRSummary, rows: Floats, weights: Floats | None) -> Floats:
    """Those of these rows of [X y], which are among the summary's."""
    scores = (rows - summary.moments[0] - summary.moments[1])[:, :-1] @ root.T
    each: Floats = np.einsum("ij,ij->i", scores, scores) + summary.centred / summary.total_weight
    return each if weights is None else each * weights
