"""Prior probabilities that terms are in the model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import logit

from pyfastsub._design import Design
from pyfastsub._runtime.parameters import is_number, requiring
from pyfastsub._runtime.types import Floats
from pyfastsub._solvers.candidates import Candidates

check_prior = requiring(
    lambda prior: all(
        is_number(value) and 0 <= value <= 1
        for value in (prior.values() if isinstance(prior, Mapping) else [prior])
    ),
    "None, a probability from 0 to 1, or a dict of those by term",
)


def apply_prior(
    design: Design, prior: Any, include: Any, exclude: Any, *rules: Any
) -> tuple[Candidates, Floats]:
    """The candidates, and the log odds of each. A probability of 1 includes, and 0 excludes."""
    candidates = Candidates.of(design, include, exclude, *rules)
    if prior is None:
        return candidates, np.zeros(len(candidates.members))
    chances = np.full(len(design.terms), 0.5)
    if isinstance(prior, Mapping):
        for name, chance in prior.items():
            chances[list(design.find_terms([name], "prior_inclusion"))] = chance
    else:
        optional = set(range(len(candidates.members))) - set(candidates.included)
        chances[candidates.design_terms(optional)] = prior
    if (is_sure := (chances == 0) | (chances == 1)).any():
        include = [*design.find_terms(include, "include"), *np.flatnonzero(chances == 1).tolist()]
        exclude = [*design.find_terms(exclude, "exclude"), *np.flatnonzero(chances == 0).tolist()]
        try:
            candidates = Candidates.of(design, include, exclude, *rules)
        except ValueError as error:
            message = f"A prior_inclusion of 1 counts as include, and 0 as exclude. So {error}"
            raise ValueError(message) from None
    log_odds = logit(np.where(is_sure, 0.5, chances)).tolist()
    return candidates, np.array([sum(log_odds[t] for t in own) for own in candidates.members])
