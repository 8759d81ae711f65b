"""The base of the estimators with one tuning parameter: ridge, lasso, PCR and PLS."""

from typing import Any

from pyfastsub._types import Ints
from pyfastsub.cross_validation import check_cv_parameters
from pyfastsub.design import Design
from pyfastsub.estimators.base import PathModel, term_columns
from pyfastsub.parameters import check_flag


class TunedModel(PathModel):
    """A model whose tuning parameter is fixed, or chosen by cross-validation.

    Parameters
    ----------
    standardize : bool, default True
        Divide each column by its standard deviation (divisor n; with weights, their sum) first.
        Without an intercept, by its root mean square. `coef_` is on the data's scale either way.
    include : list, optional
        Terms, by name or position, that are fitted without shrinkage.
    cv : int, "loo", float, splitter or list of splits, default 10
        A number of folds, leave-one-out, the fraction in one validation set, or as in scikit-learn.
    rule : "min" or "1se", default "min"
        Choose the least error, or the simplest model within one standard error of it.
    random_state : int, default 0
        Shuffles the rows for a number of folds or a fraction.
    """

    standardize: bool
    include: Any
    cv: Any
    rule: str
    random_state: Any

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_flag("standardize", self.standardize)
        check_cv_parameters(self.cv, self.rule, self.random_state)

    def _unpenalised_columns(self, design: Design) -> Ints:
        return term_columns(design, design.find_terms(self.include, "include"))
