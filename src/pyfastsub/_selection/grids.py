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
# All the components of wide data would take several times its memory, so its path starts short.
_MOST_PATH_VALUES = 100_000
_FEWEST_COMPONENTS = 20


def search_penalties(
    ends: tuple[float, float],
    count: int,
    validate: Callable[[Floats], FoldErrors],
    solvable: Callable[[Floats], Floats],
) -> tuple[Floats, FoldErrors]:
    """Cross-validate a falling geometric grid, continuing it while the error falls at an edge."""
    alphas = np.exp(np.linspace(math.log(ends[0]), math.log(ends[1]), count))
    alphas[0] = ends[0]  # a rounding below it would let a column into the lasso
    errors = validate(alphas)
    for _ in range(_MOST_EXTENSIONS):
        best, mse = errors.choose("min"), errors.mse
        if 0 < best < len(mse) - 1 or mse[best] >= (1 - _LEVEL) * mse[-2 if best else 1]:
            break
        steps = (alphas[1] / alphas[0]) ** np.arange(1, 2 + len(alphas) // 4)
        more = solvable(alphas[-1] * steps) if best else alphas[0] / steps[::-1]
        if not len(more):
            break
        alphas = np.concatenate([alphas, more] if best else [more, alphas])
        blocks = [errors.errors, validate(more).errors]
        errors = FoldErrors(np.hstack(blocks if best else blocks[::-1]), errors.weights)
    return alphas, errors


def component_counts(problem: Penalised, most: int | None) -> Iterator[int]:
    """Where a path of components ends, and where next if the best value is near that end."""
    if most is None and problem.is_wide:
        end = max(_FEWEST_COMPONENTS, _MOST_PATH_VALUES // problem.summary.n_columns)
        while end < problem.max_rank:
            yield end
            end *= 2
    yield problem.max_rank if most is None else min(problem.max_rank, most)
