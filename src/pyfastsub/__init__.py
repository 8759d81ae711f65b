"""Linear model selection on a C++ core."""

from pyfastsub.estimators.ols import OLS
from pyfastsub.estimators.projection import PCR, PLS
from pyfastsub.estimators.shrinkage import Lasso, Ridge

__all__ = [
    "OLS",
    "PCR",
    "PLS",
    "Lasso",
    "Ridge",
]
