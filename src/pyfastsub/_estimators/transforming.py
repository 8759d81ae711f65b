"""What lets a model that leaves terms out act as a scikit-learn feature selector."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyfastsub._estimators.declarations import fit_of, fitted
from pyfastsub._runtime.types import Bools, Ints

selected = fitted(lambda fit: [fit.design.terms[term].name for term in fit.selected()])


def get_support(self: Any, indices: bool = False) -> Bools | Ints:
    """Which columns of X the chosen terms are made from, as a mask or as positions."""
    fit = fit_of(self)
    support = np.zeros(len(fit.design.input_names), dtype=bool)
    support[[i for term in fit.selected() for i in fit.design.terms[term].inputs]] = True
    return np.flatnonzero(support) if indices else support


def transform(self: Any, X: Any) -> Any:
    """The columns of X that are used, unchanged."""
    fit_of(self).check_whole(X)
    return fit_of(self).design.select_inputs(X, self.get_support(indices=True))


def get_feature_names_out(self: Any, input_features: Any = None) -> NDArray[np.object_]:
    """The names of the columns that `transform` returns."""
    return input_names(self, input_features)[get_support(self)]


def input_names(model: Any, input_features: Any) -> NDArray[np.object_]:
    """The names of X's columns, checked against those that a pipeline passes on."""
    design = fit_of(model).design
    names = np.array(design.input_names if input_features is None else input_features, dtype=object)
    if len(names) != len(design.input_names):
        raise ValueError(
            f"input_features should have length equal to the {len(design.input_names)} columns of "
            f"X, not {len(names)}."
        )
    if design.named and tuple(names) != design.input_names:
        raise ValueError("input_features is not equal to feature_names_in_.")
    return names
