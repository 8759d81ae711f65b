"""Linear model selection on a C++ core."""

from pyfastsub._analysis.all_subsets import r2_shares, rss_spread
from pyfastsub._analysis.comparison import compare
from pyfastsub._analysis.resampling import stability
from pyfastsub._design import UnseenLevelWarning
from pyfastsub._estimators.average import ModelAverage
from pyfastsub._estimators.best_subset import BestSubset
from pyfastsub._estimators.ols import OLS
from pyfastsub._estimators.projection import PCR, PLS
from pyfastsub._estimators.shrinkage import Lasso, Ridge
from pyfastsub._estimators.stepwise import BackwardStepwise, ForwardStepwise
from pyfastsub._report.plots.bars import plot_shares
from pyfastsub._report.plots.errors import plot_comparison
from pyfastsub._solvers.span import OutsideSpanWarning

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
