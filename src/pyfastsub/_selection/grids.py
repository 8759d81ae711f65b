"""Grids of candidates that grow while cross-validation prefers their edge."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from pyfastsub._runtime.types import Floats
from pyfastsub._selection.validation import FoldErrors
from pyfastsub._solvers.penalised import Penalised

# A grid of penalties grows by a quarter each time, unless the error has levelled off at its edge.
_MOST_EXTENSIONS = 8
_LEVEL = 1e-7
# A costly grid is tried in this many pieces, until the error is so many SEs above its least.
_PIECES = 6
_CLEAR_RISE = 2
# All the components of wide data would take several times its memory, so its path starts short.
_MOST_PATH_VALUES = 100_000
_FEWEST_COMPONENTS = 20


def search_penalties(
    ends: tuple[float, float],
    count: int,
    validate: Callable[[Floats], FoldErrors],
    solvable: Callable[[Floats], Floats] = np.asarray,
    is_costly: bool = False,
) -> tuple[Floats, FoldErrors]:
    """Cross-validate a falling geometric grid, continuing it while the error falls at an edge.

    `validate` may give several candidates for each penalty, and `solvable` says which further
    penalties are worth trying. A costly grid ends once the error has clearly turned upwards.
    """
    alphas = np.exp(np.linspace(math.log(ends[0]), math.log(ends[1]), count))
    alphas[0] = ends[0]  # a rounding below it would let a column into the lasso
    alphas, errors = _until_risen(alphas, validate) if is_costly else (alphas, validate(alphas))
    for _ in range(_MOST_EXTENSIONS):
        mse = errors.mse.reshape(len(alphas), -1)
        best, blend = divmod(errors.choose("min"), mse.shape[1])
        if (
            0 < best < len(mse) - 1
            or mse[best, blend] >= (1 - _LEVEL) * mse[-2 if best else 1, blend]
        ):
            break
        steps = (alphas[1] / alphas[0]) ** np.arange(1, 2 + len(alphas) // 4)
        more = solvable(alphas[-1] * steps) if best else alphas[0] / steps[::-1]
        if not len(more):
            break
        alphas = np.concatenate([alphas, more] if best else [more, alphas])
        errors = FoldErrors.join([errors, validate(more)] if best else [validate(more), errors])
    return alphas, errors


def _until_risen(
    alphas: Floats, validate: Callable[[Floats], FoldErrors]
) -> tuple[Floats, FoldErrors]:
    step = max(len(alphas) // _PIECES, 2)
    errors = validate(alphas[:step])
    for end in range(step, len(alphas), step):
        mse = errors.mse.reshape(end, -1)
        best = errors.choose("min")
        # One validation set has no standard error, so a hundredth of its error stands in.
        se = np.nan_to_num(errors.se[best], nan=errors.mse[best] / 100)
        if (mse[-1] > mse.min(axis=0) + _CLEAR_RISE * se).all():
            return alphas[:end], errors
        errors = FoldErrors.join([errors, validate(alphas[end : end + step])])
    return alphas, errors


def component_counts(problem: Penalised, most: int | None) -> Iterator[int]:
    """Where a path of components ends, and where next if the best value is near that end."""
    if most is None and problem.is_wide:
        end = max(_FEWEST_COMPONENTS, _MOST_PATH_VALUES // problem.summary.n_columns)
        while end < problem.max_rank:
            yield end
            end *= 2
    yield problem.max_rank if most is None else min(problem.max_rank, most)
