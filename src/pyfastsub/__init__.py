"""Linear model selection on a C++ core."""

from pyfastsub.estimators.ols import OLS
from pyfastsub.estimators.shrinkage import Ridge

__all__ = [
    "OLS",
    "Ridge",
]
