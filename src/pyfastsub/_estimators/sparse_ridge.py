"""How `BestSubset` chooses a size, and a penalty, when it has one.

The search ranks models by their objective, and the criteria by their RSS and effective degrees of
freedom. So no criterion can prune, and a choice is proven only along with every size.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._data.sample import Sample
from pyfastsub._estimators import families
from pyfastsub._estimators.fitted import Fit, Selection, Training
from pyfastsub._estimators.subsets import chosen_fit, kept_for_ols
from pyfastsub._runtime.allowance import Allowance
from pyfastsub._runtime.caching import cached_property
from pyfastsub._runtime.progress import Progress
from pyfastsub._runtime.types import Floats
from pyfastsub._runtime.warning import warn
from pyfastsub._selection import subset_paths
from pyfastsub._selection.criteria import Criteria
from pyfastsub._selection.path import Path, choose
from pyfastsub._selection.validation import FoldErrors, cross_validate
from pyfastsub._solvers import ridge_proofs
from pyfastsub._solvers.feasibility import is_quick
from pyfastsub._solvers.proof import Goal, Proof
from pyfastsub._solvers.ridge_subsets import RidgeSubsets

# With more columns than this, or than rows, the path starts short and doubles while the choice is
# in the last part of it.
_MOST_FOR_WHOLE_PATH = 200
_SHORTEST_PATH = 20
_LAST_PART = 0.4
_WHY_NO_SIZE = (
    "A size counts columns that vary, terms enter whole, and rules may bar some. max_size sets the "
    "path's end, and time_limit may cut it short."
)

# From a problem, a goal and an allowance to the best models that they reach.
Prover = Callable[[RidgeSubsets, Goal, Allowance], Proof]


class RidgeSelection:
    """One fit of the `BestSubset` that is given as `model`."""

    def __init__(self, model: Any, training: Training, sample: Sample) -> None:
        self.model, self.training, self.sample = model, training, sample
        families.refuse_unless_gaussian(model, "alpha", "Leave it out.")
        self.candidates = model._candidates(training.design)
        self.alphas = sorted(set(map(float, np.ravel(model.alpha))), reverse=True)
        self.ridge = self._pose(sample.whole, self.alphas[0], model.n_best)
        self.criteria = _criteria(self.ridge)
        self.criterion, _ = model._scoring(self.ridge, self.criteria)
        # The limit is shared by the folds, the path and the chosen size.
        self.n_shares = len(sample.splits) * len(self.alphas) + 2
        self.end = self._find_end()

    def fit(self) -> Fit:
        model, design = self.model, self.training.design
        prove, is_needed = self._prover()
        errors, folds = self._validate(prove, self.end, self.n_shares)
        goal, found = self._goal(self.ridge, self.end), None
        if prove is not ridge_proofs.good_subsets or model.size is None:
            found = prove(self.ridge, goal, self._allowance(self.n_shares, has_bar=True))
        needed = [*folds, found] if is_needed else folds * (model.size is not None)
        # Where little has been spent, the chosen size may have the whole limit.
        allowance = self._allowance(self.n_shares if needed else 1, has_bar=True)
        found, path = self._prove_choice(found, goal, errors, allowance)

        are_all_proven = self._is_whole and all(map(ridge_proofs.is_proven, [*folds, found]))
        is_settled = are_all_proven
        if model.size is not None:
            tuning = folds if len(self.alphas) > 1 else []
            is_settled = all(ridge_proofs.is_proven(fold, model.size) for fold in tuning)
        is_optimal, gap = subset_paths.verdict(path, None, None, is_settled)
        dependencies = {} if self.ridge.alpha else subset_paths.dependencies_in(design, self.ridge)
        kept = kept_for_ols(design, path, self.sample.whole)
        details = Selection(
            self.criterion, is_optimal, gap, _WHY_NO_SIZE, dependencies, *kept, None, are_all_proven
        )
        if any(search and not search.is_complete for search in [*needed, found]):
            self._warn(path, gap)
        return chosen_fit(self.training, path, details)

    def _prove_choice(
        self, found: Proof | None, goal: Goal, errors: FoldErrors | None, allowance: Allowance
    ) -> tuple[Proof, Path]:
        """Proves the chosen size, and the next if a better model of that size moves the choice."""
        size, tried = self.model.size, set()
        if found is not None and size is None:
            size = int(found.sizes[self._path(found, errors).row])
        while True:
            tried.add(size)
            found = ridge_proofs.prove_size(self.ridge, goal, size, allowance, found)
            path = self._path(found, errors)
            size = int(found.sizes[path.row])
            if size in tried or not found.is_complete:
                return found, path

    @property
    def _is_whole(self) -> bool:
        """Whether the path reaches the largest size that the settings allow."""
        return self.end >= self.ridge.largest_size(self.model.max_size)

    def _prover(self) -> tuple[Prover, bool]:
        """What searches every size, and whether the fit is left wanting if that is stopped."""
        model, is_whole = self.model, self._is_whole
        if model.all_sizes and model.all_sizes != "auto":
            if not (is_whole or model.size is not None or model.time_limit is not None):
                raise ValueError(
                    "This search cannot finish: all_sizes=True, with alpha and so many columns, "
                    "needs a max_size or a time_limit."
                )
            return ridge_proofs.prove_every_size, True
        if not model.all_sizes:
            return ridge_proofs.good_subsets, False
        if model.size is not None:
            return ridge_proofs.glance if self._is_quick else ridge_proofs.good_subsets, False
        if is_whole and (model.max_size is not None or self.sample.splits or self._is_quick):
            return ridge_proofs.prove_every_size, True
        return ridge_proofs.glance, False

    @cached_property
    def _is_quick(self) -> bool:
        ridge = self.ridge
        if ridge.is_stacked:
            return is_quick(ridge.posed(), self._goal(ridge, self.end))
        return ridge_proofs.is_small(ridge)

    def _find_end(self) -> int:
        """The largest size on the path. Models that are not proven suffice to place it."""
        *trials, last = self._ends()
        for end in trials:
            n_shares = 4 * self.n_shares
            errors, _ = self._validate(ridge_proofs.good_subsets, end, n_shares)
            goal, allowance = self._goal(self.ridge, end), self._allowance(n_shares)
            found = ridge_proofs.good_subsets(self.ridge, goal, allowance)
            size = found.sizes[self._path(found, errors, rule="min").row]
            if end - size >= _LAST_PART * (end - self.ridge.min_size):
                return end
        return last

    def _ends(self) -> Iterator[int]:
        model, ridge = self.model, self.ridge
        is_narrow = ridge.is_stacked and ridge.n_optional <= _MOST_FOR_WHOLE_PATH
        if model.max_size is not None or is_narrow:
            yield ridge.largest_size(model.max_size)
        elif model.size is not None:
            yield model.size
        else:
            # The widest term must have room to enter.
            length = max(_SHORTEST_PATH, 2 * max(map(len, ridge.places)))
            last = min(ridge.n_columns, max(ridge.summary.freedom, ridge.min_size + _SHORTEST_PATH))
            while ridge.min_size + length < last:
                yield ridge.min_size + length
                length *= 2
            yield last

    def _validate(
        self, prove: Prover, end: int, n_shares: int
    ) -> tuple[FoldErrors | None, list[Proof]]:
        """The errors by size under the best alpha, which it adopts, and the folds' searches."""
        size, searches = self.model.size, []

        def on_fold(train: QRSummary) -> Floats:
            paths = []
            for alpha in self.alphas:
                ridge, allowance = self._pose(train, alpha, 1), self._allowance(n_shares)
                goal = self._goal(ridge, end)
                found = prove(ridge, goal, allowance)
                if size is not None:
                    is_complete = found.is_complete or prove is not ridge_proofs.prove_every_size
                    found = ridge_proofs.prove_size(ridge, goal, size, allowance, found)
                    found = replace(found, is_complete=is_complete and found.is_complete)
                nearest = found.sizes.searchsorted(np.arange(end + 1), side="right") - 1
                paths.append(found.scaled[np.maximum(nearest, 0)])
                searches.append(replace(found, scaled=np.empty(0)))
            return np.concatenate(paths)

        errors = cross_validate(self.sample, on_fold, self.model.progress)
        if errors is None:
            return None, []
        mse = errors.mse.reshape(len(self.alphas), -1)
        best = int((mse.min(axis=1) if size is None else mse[:, size]).argmin())
        if self.alphas[best] != self.ridge.alpha:
            self.ridge = self._pose(self.sample.whole, self.alphas[best], self.model.n_best)
        own = errors.errors.reshape(-1, *mse.shape)[:, best]
        return replace(errors, errors=own), searches

    def _path(self, found: Proof, errors: FoldErrors | None, rule: str | None = None) -> Path:
        # The coefficients are overwritten there.
        found, model, row = replace(found, scaled=found.scaled.copy()), self.model, None
        path = subset_paths.subset_path(self.training.design, self.ridge, found, self.criteria)
        if model.size is not None:
            row = subset_paths.find_row(found.sizes, model.size, 1, _WHY_NO_SIZE)
        elif self.criterion != "cv":
            row = subset_paths.row_by_criterion(path, self.criterion)
        if errors is not None:
            by_row = np.where(found.ranks > 1, np.nan, errors.errors[:, found.sizes])
            errors = replace(errors, errors=by_row)
        return choose(path, row, errors, rule or model.rule)

    def _pose(self, summary: QRSummary, alpha: float, n_best: int) -> RidgeSubsets:
        exhaustive = self.model.method == "exhaustive"
        return RidgeSubsets(summary, self.candidates, alpha, exhaustive, n_best)

    def _goal(self, ridge: RidgeSubsets, end: int) -> Goal:
        largest = ridge.posed().largest_size(end)
        return Goal(largest, ridge.n_best, None, True, ridge.exhaustive, self.model.tolerance)

    def _allowance(self, n_shares: int, *, has_bar: bool = False) -> Allowance:
        model = self.model
        bar = Progress(has_bar and model.progress, "Searching")
        return Allowance.of(model.time_limit, bar, model.n_jobs, model.executor, n_shares)

    def _warn(self, path: Path, gap: float) -> None:
        state = f"is not proven: another of its size could have an objective {gap:.3g} lower (gap_)"
        if path.columns["optimal"][path.row]:
            state = "is proven for its size, but not all the other sizes or folds are"
        message = (
            f"time_limit={self.model.time_limit!r} stopped the search. The chosen model {state}. "
            "To go further give time_limit in seconds, raise alpha, or narrow the search with "
            "max_size, include or exclude."
        )
        warn(message, ConvergenceWarning)


def _criteria(ridge: RidgeSubsets) -> Criteria:
    """With as many columns as rows the full model is taken to be perfect, and is not fitted."""
    summary = ridge.summary
    if ridge.n_columns < summary.freedom:
        return Criteria.of(ridge)
    data = summary.n_rows, summary.centred, summary.tss, summary.log_weight
    return Criteria(*data, ridge.min_size, ridge.n_optional, summary.freedom, 0)
