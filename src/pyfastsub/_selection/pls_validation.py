"""Cross-validation of PLS on wide data, many folds at a time."""

from collections.abc import Generator

import numpy as np

from pyfastsub._data.sample import Sample
from pyfastsub._data.wide_folds import WideFolds
from pyfastsub._runtime.progress import Progress, ProgressOption
from pyfastsub._runtime.types import Floats, Ints
from pyfastsub._selection.validation import FoldErrors
from pyfastsub._solvers.penalised import Penalised
from pyfastsub._solvers.pls_folds import held_out_rss

_FOLDS_AT_ONCE = 10
_FEWEST_VALUES = 20_000  # in X. With fewer, the loop over components costs more than it saves.


def cross_validate_pls(
    sample: Sample, problem: Penalised, counts: Ints, progress: ProgressOption
) -> FoldErrors | None:
    """What `cross_validate` gives, or None where that would be quicker or more accurate."""
    splits, whole, n_models = sample.splits, sample.whole, int(counts[-1]) + 1
    is_worth_it = len(splits) > 2 and sample.is_wide and whole.root.size >= _FEWEST_VALUES
    if not is_worth_it or problem.root is not whole.root:
        return None
    starts = range(0, len(splits), _FOLDS_AT_ONCE)

    def steps() -> Generator[Floats, None, None]:
        for start in starts:
            if not (folds := WideFolds.of(sample, splits[start : start + _FOLDS_AT_ONCE])):
                return
            if not (yield from held_out_rss(problem, folds, n_models - 1)):
                return

    found = Progress(progress, "Cross-validating").collect(steps(), len(starts) * n_models)
    if len(found) < len(starts) * n_models:
        return None
    rss = np.column_stack([np.concatenate(found[k::n_models]) for k in counts]) * whole.tss
    each = np.ones(whole.n_rows) if sample.rows.weights is None else sample.rows.weights
    weights = np.array([each[split.test].sum() for split in splits])
    return FoldErrors(rss / weights[:, None], weights)
