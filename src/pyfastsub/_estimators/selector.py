"""Lets a model that leaves terms out act as a scikit-learn feature selector."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin

from pyfastsub._estimators.base import LinearModel
from pyfastsub._runtime.types import Bools, Ints


class Transformer(TransformerMixin, LinearModel):
    """A model with a `transform`."""

    def _input_names(self, input_features: Any) -> NDArray[np.object_]:
        """The names of X's columns, checked against those that a pipeline passes on."""
        self._check_fitted()
        if input_features is None:
            return np.array(self._design.input_names, dtype=object)
        names = np.array(input_features, dtype=object)
        if len(names) != self.n_features_in_:
            raise ValueError(
                f"input_features should have length equal to the {self.n_features_in_} columns of "
                f"X, not {len(names)}."
            )
        if self._design.named and tuple(names) != self._design.input_names:
            raise ValueError("input_features is not equal to feature_names_in_.")
        return names


class Selector(Transformer):
    """Selects the columns of X that the chosen terms are made from.

    Attributes
    ----------
    selected_ : list of str
        The chosen terms, in column order.
    """

    @property
    def selected_(self) -> list[str]:
        self._check_fitted()
        return [self._design.terms[term].name for term in self._selected_terms()]

    def get_support(self, indices: bool = False) -> Bools | Ints:
        """Which columns of X are used, as a mask or as positions."""
        self._check_fitted()
        terms = self._design.terms
        support = np.zeros(self.n_features_in_, dtype=bool)
        support[[i for term in self._selected_terms() for i in terms[term].inputs]] = True
        return np.flatnonzero(support) if indices else support

    def transform(self, X: Any) -> Any:
        """The columns of X that are used, unchanged."""
        inputs = np.flatnonzero(self.get_support())
        return self._design.select_inputs(X, inputs)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The names of the columns that `transform` returns."""
        return self._input_names(input_features)[self.get_support()]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
