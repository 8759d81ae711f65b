"""Summaries of all the subsets that are not models: shares of R², and the spread of RSS."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyfastsub._design import Design, pair_with_rows
from pyfastsub._estimators import storage
from pyfastsub._estimators.average import ModelAverage
from pyfastsub._estimators.base import check_y_varies
from pyfastsub._report.plots.canvas import Axes
from pyfastsub._report.plots.spread import draw_spread
from pyfastsub._runtime.allowance import Allowance
from pyfastsub._runtime.parameters import check_count
from pyfastsub._runtime.progress import ProgressOption
from pyfastsub._runtime.threads import blas_threads_for
from pyfastsub._runtime.types import Floats, Ints
from pyfastsub._solvers.all_subsets import count_by_rss, shapley_shares
from pyfastsub._solvers.subsets import SubsetProblem

_ONLY_FOR_AVERAGES = {"family", "criterion", "n_top", "max_size", "prior_inclusion", "random_state"}


@dataclass(frozen=True, eq=False, repr=False)
class RssSpread:
    """What `rss_spread` returns: how RSS is spread over all the models of each size.

    Attributes
    ----------
    table : DataFrame
        By size: n_models, and the lowest and highest RSS.
    counts : DataFrame
        By size, the number of models in each bin of RSS.
    edges : array
        The bins' edges, evenly spaced from the full model's RSS to the TSS.
    sizes, extremes, bins : arrays
        The index of those tables, the lowest and highest RSS, and the counts.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> rss_spread(*load_diabetes(return_X_y=True), n_bins=50).counts.shape
    (11, 50)
    """

    sizes: Ints
    extremes: Floats
    bins: Ints
    edges: Floats

    @property
    def counts(self) -> pd.DataFrame:
        return pd.DataFrame(self.bins, pd.Index(self.sizes, name="size"))

    @property
    def table(self) -> pd.DataFrame:
        lowest, highest = self.extremes.T
        return self.counts.sum(axis=1).to_frame("n_models").assign(lowest=lowest, highest=highest)

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """The cloud of all the subsets, with the best of each size joined along its lower edge."""
        return draw_spread(self.table, self.counts, self.edges, ax)

    def __repr__(self) -> str:
        return repr(self.table)

    __getstate__ = storage.to_state
    __setstate__ = storage.from_state


def r2_shares(
    X: Any,
    y: Any = None,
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

    A term's share is what it adds to R², averaged over all orders of entry. An interaction may
    enter before its parts, and then spans what a formula of it alone would.

    Parameters
    ----------
    X, y, sample_weight
        A table or array, the response, and precision weights.
    include, exclude : list, optional
        Terms, by name or position, that enter before all others, or never.
    terms : dict, optional
        {"name": [columns]}: further columns that enter together.
    time_limit : float, optional
        Seconds. Running out of them raises TimeoutError.
    executor : concurrent.futures.Executor or Dask client, optional
        Spreads the work over its workers.
    fit_intercept : bool, default True
        Without an intercept, R² is uncentred.
    formula : str, optional
        Over X's columns. With a left side, y is left out.
    missing : "raise", "drop" or "fill", default "raise"
        "drop" leaves out incomplete rows, and "fill" fills the gaps in X as the estimators do.
    n_jobs, progress
        Threads, by default all the cores; and whether to show a bar, by default after a second.

    Returns
    -------
    Series
        The share of each term.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> shares = r2_shares(*load_diabetes(return_X_y=True, as_frame=True))
    >>> shares.nlargest(2).round(2).to_dict()
    {'bmi': 0.15, 's5': 0.12}
    """
    design, problem, allowance = _pose("Sharing R²", **locals(), hierarchy=False)
    values = problem.candidates.by_design_term(design, shapley_shares(problem, allowance))
    name = "r2_share" if fit_intercept else "uncentred_r2_share"
    return pd.Series(values, index=[term.name for term in design.terms], name=name)


def rss_spread(
    X: Any, y: Any = None, sample_weight: Any = None, *, n_bins: int = 200, **options: Any
) -> RssSpread:
    """Count every model of the terms by its size and RSS.

    Parameters
    ----------
    X, y, sample_weight
        A table or array, the response, and precision weights.
    n_bins : int, default 200
        The number of equal bins of RSS.
    **options
        `include`, `exclude`, `terms` and `hierarchy`, which say what the models are;
        `fit_intercept`, `formula` and `missing`, which say how X is read; and `time_limit`,
        `executor`, `n_jobs` and `progress`. All are as on `ModelAverage`, but that running out of
        `time_limit`, which is in seconds, raises TimeoutError.

    Returns
    -------
    RssSpread
        With a `table` by size, the `counts` between `edges`, and `plot()`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> rss_spread(*load_diabetes(return_X_y=True)).table["n_models"].tolist()
    [1, 10, 45, 120, 210, 252, 210, 120, 45, 10, 1]
    """
    check_count("n_bins", n_bins)
    if unknown := options.keys() - (ModelAverage().get_params().keys() - _ONLY_FOR_AVERAGES):
        raise TypeError(f"Unknown parameters: {', '.join(sorted(unknown))}.")
    _, problem, allowance = _pose("Scoring all subsets", X, y, sample_weight, **options)
    counts, edges, extremes = count_by_rss(problem, n_bins, allowance)
    sizes, tss = np.flatnonzero(counts.any(axis=1)), problem.summary.tss
    return RssSpread(sizes, extremes[sizes] * tss, counts[sizes], edges * tss)


def _pose(
    label: str, X: Any, y: Any, sample_weight: Any, **options: Any
) -> tuple[Design, SubsetProblem, Allowance]:
    """The problem that `ModelAverage` would sum over."""
    options.setdefault("time_limit", None)
    settings = ModelAverage(**options)
    settings._check_settings()
    design, sample = settings._read(X, *pair_with_rows(X, y, sample_weight, None))
    with blas_threads_for(sample.rows.n_rows, sample.rows.n_columns, sample.n_threads):
        check_y_varies(sample)
    return design, settings._pose(design, sample)[0], settings._allowance(label)
