"""Opens what was stored in earlier forms. Nothing else knows 0.1.0's modules and private fields.

Its private classes come back as inert `_Relic`s, from which today's records are built.
"""

import sys
from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np

from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._estimators.declarations import fitted
from pyfastsub._estimators.fitted import Averaging, Classical, Descent, Fit, Selection, Training
from pyfastsub._estimators.migration.designs import design_from_0_1_0
from pyfastsub._estimators.migration.settings import settings_from_0_1_0
from pyfastsub._selection.path import Path
from pyfastsub._solvers.components import Loadings
from pyfastsub._solvers.inference import Inference

_OLD_MODULES = {
    "all_subsets": ["RssSpread", "r2_shares", "rss_spread"],
    "comparison": ["compare"],
    "design": [],
    "design.coding": ["Coding", "Part", "Product"],
    "design.design": ["Design"],
    "design.expressions": ["Expression"],
    "design.terms": ["Term"],
    "estimators": [],
    "estimators.average": ["ModelAverage"],
    "estimators.base": ["DroppedRowsWarning"],
    "estimators.best_subset": ["BestSubset"],
    "estimators.ols": ["OLS"],
    "estimators.projection": ["PCR", "PLS"],
    "estimators.shrinkage": ["Lasso", "Ridge"],
    "estimators.stepwise": ["BackwardStepwise", "ForwardStepwise"],
    "factor": ["Factor"],
    "path": ["Path"],
    "stability": ["Stability", "stability"],
    "summary": ["Summary"],
}
_PRIVATE_FIELDS = {
    *("_design", "_path", "_factor", "_factor_columns", "_inclusion", "_top_models"),
    *("_is_complete", "_is_proven", "_has_all_sizes"),
    *("_terms", "_is_selected", "_columns", "_total_weight", "_origin", "_offset", "_whitening"),
    *("_variance_ratio", "_y_shares", "_weights", "_loadings", "_rotations", "_mean"),
}
_STATISTICS = ("rss", "rse", "df_residual", "r2", "adj_r2", "f_statistic", "f_pvalue")


class _Relic:
    """Holds an old object's fields."""


def register_old_modules(public: dict[str, Any]) -> None:
    """Let pickle find each old class: today's `public` one of that name, or else a relic."""
    for path, names in _OLD_MODULES.items():
        module = sys.modules[f"pyfastsub.{path}"] = ModuleType(f"pyfastsub.{path}")
        vars(module).update({name: public.get(name) or type(name, (_Relic,), {}) for name in names})


def is_from_0_1_0(state: dict[str, Any]) -> bool:
    """A user may have given an old model an attribute called `version`."""
    return "version" not in state or "fit_intercept" in state


def restore_0_1_0(new: Any, old: dict[str, Any]) -> None:
    """Fill in `new`, which so far has its defaults, from the state of its old self."""
    if hasattr(new, "fit"):
        _restore_estimator(new, old)
    elif "choices" in old:
        choices = old.pop("choices")
        vars(new).update(old, terms=list(choices.columns), is_chosen=choices.to_numpy(bool))
    elif "edges" in old:
        table, bins = old["table"], old["counts"].to_numpy()
        extremes = table[["lowest", "highest"]].to_numpy()
        vars(new).update(sizes=table.index.to_numpy(), extremes=extremes, bins=bins)
        vars(new).update(edges=old["edges"])
    else:
        vars(new).update(old)


def complete_format_1(model: Any) -> None:
    """A lasso's details were its rounds alone, and an average had no limit since it never sampled.

    All else that format 2 has added takes its default.
    """
    if hasattr(model, "n_top") and model.time_limit is None:
        model.time_limit = "auto"
    fit = vars(model).get("_fit")
    if fit and hasattr(model, "l1_ratio") and isinstance(fit.details, int):
        model._fit = replace(fit, details=Descent(fit.details, model.l1_ratio))


def _restore_estimator(model: Any, old: dict[str, Any]) -> None:
    defaults = dict(vars(model))
    for name, value in old.items():  # the parameters, and whatever the user added
        is_fitted = name == "coef_" or isinstance(getattr(type(model), name, None), fitted)
        if not (is_fitted or name in _PRIVATE_FIELDS):
            vars(model)[name] = value
    vars(model).update(settings_from_0_1_0(old))
    # These had no effect then either, but now they are refused.
    vars(model).update({name: defaults[name] for name, _ in model._idle_settings()})
    if "coef_" in old:
        model._fit = _fit(old)


def _fit(old: dict[str, Any]) -> Fit:
    design = design_from_0_1_0(old["_design"], old["missing"])
    coef, intercept = old["coef_"], old["intercept_"]
    # `fit_intercept` may have been switched off since.
    has_intercept = bool(intercept or old["fit_intercept"])
    training = Training(design, old["n_rows_"], old["n_dropped_"], has_intercept)
    if "_whitening" in old:
        on_design = np.zeros(len(design.coef_names))
        on_design[old["_columns"]] = coef
        details: Any = _classical(old, has_intercept)
        return Fit(training, on_design, intercept, tuple(old["_terms"]), details=details)
    if "_inclusion" in old:
        top = old["_top_models"]
        details = Averaging(list(top)[-2], old["_inclusion"], top, old["dependencies_"])
        return Fit(training, coef, intercept, details=details)
    stored = old["_path"]
    path = Path(
        stored.coef, stored.intercept, stored.spread, stored.columns, row=old["chosen_row_"]
    )
    if "_factor" in old:
        terms = design.find_terms(path.columns["terms"][path.row], "terms")
        return Fit(training, coef, intercept, terms, path=path, details=_selection(old))
    if "_rotations" in old:
        names = "_weights", "_loadings", "_rotations", "_variance_ratio", "_y_shares", "_mean"
        return Fit(
            training, coef, intercept, path=path, details=Loadings(*(old[name] for name in names))
        )
    return Fit(training, coef, intercept, path=path, details=old.get("n_iter_", 1))


def _classical(old: dict[str, Any], has_intercept: bool) -> Classical:
    inference = Inference(
        old["coef_"],
        old["intercept_"],
        {name: old[f"{name}_"] for name in _STATISTICS},
        np.array([old["_origin"], old["_offset"]]),
        old["_whitening"],
        has_intercept / old["_total_weight"],
    )
    return Classical(inference, old["press_"], old["_is_selected"])


def _selection(old: dict[str, Any]) -> Selection:
    is_optimal, is_exact = old["optimal_"], "_is_complete" in old
    why_no_size = "A size counts columns, and terms enter whole."
    if is_exact and not (old["_is_complete"] and old["_has_all_sizes"]):
        why_no_size = "The search did not prove every size; all_sizes=True finds all that exist."
    gap, summary = 0.0 if is_optimal else np.nan, QRSummary(**vars(old["_factor"]))
    found = old["dependencies_"], summary, old["_factor_columns"]
    return Selection(old["criterion_"], is_optimal, gap, why_no_size, *found)
