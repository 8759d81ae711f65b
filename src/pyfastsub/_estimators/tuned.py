"""The base of the estimators with one tuning parameter: ridge, lasso, PCR and PLS."""

from typing import Any

from pyfastsub._design import Design
from pyfastsub._estimators.base import PathModel, term_columns
from pyfastsub._runtime.parameters import check_flag
from pyfastsub._runtime.types import Ints


class TunedModel(PathModel):
    """A model whose tuning parameter is fixed, or chosen by cross-validation.

    Parameters
    ----------
    standardize : bool, default True
        Divide each column by its standard deviation (divisor n; with weights, their sum) first.
        Without an intercept, by its root mean square. `coef_` is on the data's scale either way.
    include : list, optional
        Terms, by name or position, that are fitted without shrinkage.
    cv, rule, random_state
        See `PathModel`.
    """

    standardize: bool
    include: Any

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_flag("standardize", self.standardize)

    def _unpenalised_columns(self, design: Design) -> Ints:
        return term_columns(design, design.find_terms(self.include, "include"))
