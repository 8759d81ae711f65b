"""Summaries of all the subsets that are not models: shares of R², and the spread of RSS."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from pyfastsub._data.sample import Sample
from pyfastsub._design import Design
from pyfastsub._estimators.searching import ExactModel
from pyfastsub._report.plots.canvas import Axes
from pyfastsub._report.plots.spread import draw_spread
from pyfastsub._runtime.allowance import Allowance
from pyfastsub._runtime.parameters import check_count
from pyfastsub._runtime.progress import ProgressOption
from pyfastsub._runtime.types import Floats
from pyfastsub._solvers.all_subsets import count_by_rss, shapley_shares
from pyfastsub._solvers.subsets import SubsetProblem

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class RssSpread:
    """How RSS is spread over all the subsets of each size.

    Attributes
    ----------
    table : DataFrame
        By size: n_models, and the lowest and highest RSS.
    counts : DataFrame
        By size, the number of models in each bin of RSS.
    edges : array
        The bins' edges, evenly spaced from the full model's RSS to the TSS.
    """

    table: pd.DataFrame
    counts: pd.DataFrame
    edges: Floats

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """The cloud of all the subsets, with the best of each size joined along its lower edge."""
        return draw_spread(self.table, self.counts, self.edges, ax)

    def __repr__(self) -> str:
        return repr(self.table)


def r2_shares(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    include: Any = None,
    exclude: Any = None,
    terms: Any = None,
    time_limit: float | None = None,
    executor: Any = None,
    fit_intercept: bool = True,
    formula: str | None = None,
    missing: str = "raise",
    n_jobs: int | None = None,
    progress: ProgressOption = "auto",
) -> pd.Series:
    """The Shapley (LMG) split of the full model's R² among the terms.

    A term's share is what it adds to R², averaged over all orders of entry. Terms in `include`
    enter before all others; an interaction may enter before its parts. The other parameters are
    those of `ModelAverage`.
    """
    options = dict(locals(), hierarchy=False)

    def summarise(design: Design, problem: SubsetProblem, allowance: Allowance) -> pd.Series:
        shares = problem.candidates.by_design_term(design, shapley_shares(problem, allowance))
        return pd.Series(shares, index=[term.name for term in design.terms], name="r2_share")

    return _Summariser(summarise).apply(**options)


def rss_spread(
    X: Any, y: Any, sample_weight: Any = None, *, n_bins: int = 200, **options: Any
) -> RssSpread:
    """Count every subset by size and RSS. `options` are those of `r2_shares`, and `hierarchy`."""
    check_count("n_bins", n_bins)

    def summarise(_: Design, problem: SubsetProblem, allowance: Allowance) -> RssSpread:
        counts, edges, lowest, highest = count_by_rss(problem, n_bins, allowance)
        sizes = pd.Index(np.flatnonzero(counts.any(axis=1)), name="size")
        tss = problem.summary.tss
        table = {
            "n_models": counts[sizes].sum(axis=1),
            "lowest": lowest[sizes] * tss,
            "highest": highest[sizes] * tss,
        }
        return RssSpread(
            pd.DataFrame(table, sizes), pd.DataFrame(counts[sizes], sizes), edges * tss
        )

    return _Summariser(summarise).apply(X, y, sample_weight, **options)


class _Summariser(ExactModel, Generic[Result]):
    """Takes a summary down the estimators' road from a table to a posed problem."""

    def __init__(self, summarise: Callable[[Design, SubsetProblem, Allowance], Result]) -> None:
        super().__init__()
        self.include = self.exclude = self.terms = self.time_limit = self.executor = None
        self.hierarchy = True
        self._summarise = summarise

    def apply(self, X: Any, y: Any, sample_weight: Any, **options: Any) -> Result:
        if unknown := options.keys() - vars(self).keys():
            raise TypeError(f"Unknown parameters: {', '.join(sorted(unknown))}.")
        self.__dict__.update(options)
        return self.fit(X, y, sample_weight)._result

    def _fit(self, design: Design, sample: Sample) -> None:
        problem = self._pose(sample.whole, self._candidates(design))
        self._result = self._summarise(design, problem, self._allowance())
