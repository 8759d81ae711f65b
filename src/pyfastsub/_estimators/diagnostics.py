"""The residuals and leverages of a fitted model, from its training rows given again."""

from typing import Any, cast

import numpy as np
import pandas as pd

from pyfastsub._data.observations import Observations
from pyfastsub._data.sample import Sample, WorkingSample, blocks_of
from pyfastsub._estimators.declarations import fit_of
from pyfastsub._estimators.fitted import Fit, Submodel
from pyfastsub._report.plots.canvas import Axes
from pyfastsub._report.plots.diagnostics import draw_diagnostics
from pyfastsub._runtime.parameters import integer
from pyfastsub._runtime.types import Floats
from pyfastsub._solvers.inference import Inference
from pyfastsub._solvers.leverage import leverages

_SAME_RSS = 1e-6
_ROUNDING = 1e-14  # of a residual, as a share of y


def plot_diagnostics(
    self: Any,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    max_labels: int = 3,
    ax: Axes | None = None,
) -> Axes:
    """Residuals against fitted values, their normal quantiles, and leverage with Cook's distance.

    X, y and the weights are those of `fit`. Each panel names its `max_labels` worst rows. The
    lasso, PLS and model averages are not linear in y, so they have no leverage and only two
    panels. `ax` has an Axes for each panel, and so has the result. A logistic or Poisson model
    has Pearson residuals, against its linear predictor.
    """
    integer(0)("max_labels", max_labels)
    fit = fit_of(self)
    rows = fit.design.training_rows(X, y, sample_weight)
    if rows.n_rows != fit.training.n_rows:
        raise _other_rows(f"it had {fit.training.n_rows} rows that count, not {rows.n_rows}")
    sample = Sample(rows, fit.training.has_intercept, 1, (None, None, None))
    names = row_names(X, rows.n_given)[slice(None) if rows.kept is None else rows.kept]
    if not fit.design.family.is_gaussian:
        predictor, residuals, leverage = _on_the_link(self, sample)
        return draw_diagnostics(
            predictor, residuals, leverage, 1, names, max_labels, ax, "Pearson residual"
        )
    line = np.append(-fit.coef, 1)
    if rows.sparse is None:
        errors = np.concatenate([block @ line for block, _ in blocks_of(rows)]) - fit.intercept
    else:
        every = np.arange(rows.n_rows)
        errors = rows.y(every) - rows.offset(every) - rows.times(every, fit.coef) - fit.intercept
    if not np.isfinite(errors).all():
        rows.explain_non_finite()
    response, scales = rows.y(slice(None)), 1 if rows.weights is None else np.sqrt(rows.weights)
    residuals = errors * scales
    norm, rounding = np.hypot.reduce(residuals), _ROUNDING * np.hypot.reduce(response * scales)
    rss = getattr(self, "rss_", None) if fit.path is None else fit.path.chosen("rss")["rss"]
    if rss is not None and not np.isclose(norm, rss**0.5, _SAME_RSS, 1e3 * rounding):
        raise _other_rows(f"its residual sum of squares was {rss:.7g}, not {norm**2:.7g}")
    leverage, freedom = None, float(rows.n_rows)
    if (root := self._hat_root(fit, sample)) is not None:
        leverage = np.concatenate([leverages(root, sample.whole, *b) for b in blocks_of(rows)])
        freedom -= leverage.sum()
    if norm <= rounding or freedom < _SAME_RSS:
        raise ValueError("The model fits these rows exactly, so it has no residuals to draw.")
    return draw_diagnostics(
        response - errors,
        residuals,
        leverage,
        norm / freedom**0.5,
        names,
        max_labels,
        ax,
        "Residual" if rows.weights is None else "Weighted residual",
    )


def row_names(X: Any, n_rows: int) -> Any:
    """The labels of a pandas table, or else the positions."""
    return X.index.to_numpy(object) if isinstance(X, pd.DataFrame) else np.arange(n_rows)


def _on_the_link(model: Any, sample: Sample) -> tuple[Floats, Floats, Floats | None]:
    """The linear predictors, Pearson residuals and leverages of a logistic or Poisson model."""
    fit, data = fit_of(model), cast(Observations, sample.whole)
    predictor = data.predictors(np.append(fit.coef, fit.intercept))
    deviance = data.weights @ data.family.deviance(data.y, predictor)
    known = deviance if fit.path is None else fit.path.chosen("deviance")["deviance"]
    if not np.isclose(deviance, known, _SAME_RSS, _SAME_RSS):
        raise _other_rows(f"its deviance was {known:.7g}, not {deviance:.7g}")
    working = WorkingSample(sample, data, predictor)
    residuals = (working.block[:, -1] - predictor + data.offset) * np.sqrt(working.weights)
    if (root := model._hat_root(fit, working)) is None:
        return predictor, residuals, None
    return predictor, residuals, leverages(root, working.whole, working.block, working.weights)


def least_squares_root(fit: Fit, sample: Sample) -> Floats:
    """The root of the hat matrix of the fit's terms."""
    submodel = Submodel(fit.design, fit.selected())
    whitening = Inference.of(submodel.summary(sample.whole)).whitening
    return np.reshape([submodel.on_design(each) for each in whitening.T], (-1, len(fit.coef)))


def _other_rows(cause: str) -> ValueError:
    return ValueError(f"Pass the X, y and sample_weight that the model was fitted on: {cause}.")
