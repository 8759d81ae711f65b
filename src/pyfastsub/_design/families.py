"""What kind of response y is: how its values become numbers, and how a mean is judged."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, gammaln, xlogy

from pyfastsub._design.labels import Labels, built_in, is_number
from pyfastsub._design.wording import listing
from pyfastsub._runtime.types import Floats

_SUREST = 23.0  # log odds of about 1e10
AS_PROPORTIONS = (
    "For successes out of trials, give their proportion as y and the trials as sample_weight."
)
FAMILIES = ("gaussian", "binomial", "poisson")


@dataclass(frozen=True, eq=False)
class Family:
    """With its canonical link. A binomial y is the share of trials that gave `classes[1]`."""

    name: str = "gaussian"
    classes: NDArray[Any] | None = None

    @property
    def is_gaussian(self) -> bool:
        return self.name == "gaussian"

    def read(self, array: Any, name: str) -> tuple[Floats, Self]:
        """y as numbers, NaN where it is missing, and this family with the classes that y has."""
        if self.name == "binomial":
            return self._read_binomial(array, name)
        if array.dtype.kind in "biuf":
            y = np.asarray(array, dtype=np.float64)
        else:
            labels = Labels.of(array, name)
            if len(kinds := set(labels.values) - {None}) == 2 and not any(map(_has_digit, kinds)):
                raise ValueError(
                    f"{name} must hold numbers, but it has the two labels "
                    f"{listing(sorted(map(repr, kinds)))}. For a yes/no response, give "
                    'family="binomial" to BestSubset, a stepwise method or ModelAverage.'
                )
            y = labels.as_numbers(name, None)
        if self.name == "poisson" and (n_negative := np.count_nonzero(y < 0)):
            raise ValueError(
                f'family="poisson" is for counts, but {name} is negative in {n_negative} rows. '
                'Correct those, or use family="gaussian".'
            )
        return y, self

    def mean(self, predictor: Floats) -> Floats:
        if self.is_gaussian:
            return predictor
        with np.errstate(over="ignore"):
            return expit(predictor) if self.name == "binomial" else np.exp(predictor)

    def link(self, mean: Floats) -> Floats:
        if self.is_gaussian:
            return mean
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(mean / (1 - mean) if self.name == "binomial" else mean)

    def variance(self, predictor: Floats) -> Floats:
        """That of one trial or count, which is also the slope of its mean."""
        return self.mean(predictor) * (self.mean(-predictor) if self.name == "binomial" else 1)

    def deviance(self, y: Floats, predictor: Floats) -> Floats:
        """That of each row, at weight 1."""
        if self.is_gaussian:
            return (y - predictor) ** 2
        with np.errstate(invalid="ignore"):  # for a mean of exactly 0 or 1
            if self.name == "poisson":
                half = xlogy(y, y) - y + self.mean(predictor) - np.where(y > 0, y * predictor, 0)
            else:
                sides = (y, predictor), (1 - y, -predictor)
                half = sum(
                    xlogy(s, s) + np.where(s > 0, s * np.logaddexp(0, -p), 0) for s, p in sides
                )
        return 2 * np.maximum(half, 0)  # type: ignore[no-any-return]

    def held_out_deviance(self, y: Floats, predictor: Floats) -> Floats:
        """The same, but finite where a separated model is sure of the wrong thing."""
        if self.is_gaussian:
            return self.deviance(y, predictor)
        # A count's deviance grows with its mean, not with the logarithm.
        highest = _SUREST if self.name == "binomial" else np.log(1e3 * (y.max(initial=0) + 1))
        return self.deviance(y, np.clip(predictor, -_SUREST, highest))

    def saturated_loglik(self, y: Floats, weights: Floats) -> float:
        """The log-likelihood at a deviance of 0."""
        if self.name == "poisson":
            return float(weights @ (xlogy(y, y) - y - gammaln(y + 1)))
        counts = weights * y, weights * (1 - y)
        each = gammaln(weights + 1) + sum(xlogy(c, c / weights) - gammaln(c + 1) for c in counts)
        return float(each.sum())

    def _read_binomial(self, array: Any, name: str) -> tuple[Floats, Self]:
        if array.dtype.kind not in "biuf":
            labels = Labels.of(array, name)
            if all(map(is_number, labels.values[1:])):  # held as objects, perhaps beside gaps
                array = pd.Series(array).infer_objects().to_numpy()
                array = labels.floats(np.nan) if array.dtype == object else array
        classes = self.classes
        if array.dtype.kind in "biuf":
            y = array.astype(np.float64)
            are_shares = not ((y < 0) | (y > 1)).any()
            if are_shares and classes is None:
                classes = np.array([0, 1], int if (y % 1 > 0).any() else array.dtype)
            if np.isinf(y).any() or (are_shares and np.array_equal(np.asarray(classes), [0, 1])):
                return y, replace(self, classes=classes)
        labels = Labels.of(array, name)
        spellings = [built_in(value) for value in labels.values]
        classes = _two_classes(array, labels, spellings, name) if classes is None else classes
        known = [built_in(value) for value in Labels.of(classes, name).values[1:]]
        if unknown := [kind for kind in spellings if kind is not None and kind not in known]:
            raise ValueError(f"{name} holds {unknown[0]!r}, but the classes are {known}.")
        coded = [np.nan if kind is None else known.index(kind) for kind in spellings]
        return np.array(coded, np.float64)[labels.codes], replace(self, classes=classes)


GAUSSIAN = Family()


def _has_digit(value: Any) -> bool:
    """Then it may be a number that was read as text."""
    return is_number(value) or any(map(str.isdigit, str(value)))


def _two_classes(array: Any, labels: Labels, spellings: list[Any], name: str) -> NDArray[Any]:
    """As y spells them, and sorted, as scikit-learn's metrics take them to be."""
    kinds = [kind for kind in dict.fromkeys(spellings) if kind is not None]
    if any(isinstance(kind, float) and kind % 1 for kind in kinds):
        raise ValueError(
            f'Unknown label type: {name} is continuous, and family="binomial" needs two labels, '
            'or proportions from 0 to 1. For a measurement, use family="gaussian".'
        )
    if len(kinds) != 2:
        cure = "Check that it is the right column."
        if len(kinds) > 2:
            cure = f"Only binary classification is supported. Join some of them. {AS_PROPORTIONS}"
        count = f"{len(kinds)} class{'es' * (len(kinds) != 1)}"
        raise ValueError(f"{name} has {count}: {listing(map(repr, kinds))}. {cure}")
    given = [array[(labels.codes == spellings.index(kind)).argmax()] for kind in kinds]
    ordered = sorted(given, key=None if len(set(map(type, kinds))) == 1 else str)
    return np.asarray(pd.Series(ordered, dtype=object).infer_objects())
