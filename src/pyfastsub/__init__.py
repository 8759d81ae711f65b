"""Linear model selection on a C++ core."""

from pyfastsub._analysis.all_subsets import RssSpread, r2_shares, rss_spread
from pyfastsub._analysis.comparison import compare
from pyfastsub._analysis.intervals import IntervalWarning, valid_intervals
from pyfastsub._analysis.resampling import Stability, stability
from pyfastsub._design import UnseenLevelWarning
from pyfastsub._estimators import migration as _migration
from pyfastsub._estimators.average import ModelAverage
from pyfastsub._estimators.base import DroppedRowsWarning
from pyfastsub._estimators.best_subset import BestSubset
from pyfastsub._estimators.families import SeparationWarning
from pyfastsub._estimators.fitted import OutsideSpanWarning
from pyfastsub._estimators.lasso import Lasso
from pyfastsub._estimators.ols import OLS
from pyfastsub._estimators.projection import PCR, PLS
from pyfastsub._estimators.shrinkage import Ridge
from pyfastsub._estimators.stepwise import BackwardStepwise, ForwardStepwise
from pyfastsub._report.plots.bars import plot_shares
from pyfastsub._report.plots.errors import plot_comparison
from pyfastsub._report.summary import Summary

__all__ = [
    "OLS",
    "PCR",
    "PLS",
    "BackwardStepwise",
    "BestSubset",
    "DroppedRowsWarning",
    "ForwardStepwise",
    "IntervalWarning",
    "Lasso",
    "ModelAverage",
    "OutsideSpanWarning",
    "Ridge",
    "RssSpread",
    "SeparationWarning",
    "Stability",
    "Summary",
    "UnseenLevelWarning",
    "compare",
    "plot_comparison",
    "plot_shares",
    "r2_shares",
    "rss_spread",
    "stability",
    "valid_intervals",
]

# Pickles and help() then name the public path, which no reorganisation changes.
_public = {name: globals()[name] for name in __all__}
for _item in _public.values():
    _item.__module__ = __name__
_migration.register_old_modules(_public)
