"""Linear model selection on a C++ core."""

from pyfastsub.all_subsets import r2_shares, rss_spread
from pyfastsub.comparison import compare
from pyfastsub.design import UnseenLevelWarning
from pyfastsub.estimators.average import ModelAverage
from pyfastsub.estimators.best_subset import BestSubset
from pyfastsub.estimators.ols import OLS
from pyfastsub.estimators.projection import PCR, PLS
from pyfastsub.estimators.shrinkage import Lasso, Ridge
from pyfastsub.estimators.stepwise import BackwardStepwise, ForwardStepwise
from pyfastsub.plots.bars import plot_shares
from pyfastsub.plots.errors import plot_comparison
from pyfastsub.span import OutsideSpanWarning
from pyfastsub.stability import stability

__all__ = [
    "OLS",
    "PCR",
    "PLS",
    "BackwardStepwise",
    "BestSubset",
    "ForwardStepwise",
    "Lasso",
    "ModelAverage",
    "OutsideSpanWarning",
    "Ridge",
    "UnseenLevelWarning",
    "compare",
    "plot_comparison",
    "plot_shares",
    "r2_shares",
    "rss_spread",
    "stability",
]
