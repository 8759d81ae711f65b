"""The parameters under which a refit does what it did in 0.1.0."""

from typing import Any

from pyfastsub._runtime.parameters import is_integer, is_number


def settings_from_0_1_0(old: dict[str, Any]) -> dict[str, Any]:
    """Old defaults become the new ones, and a setting that was ignored goes if it now matters."""
    new: dict[str, Any] = {}
    if ("all_sizes" in old or "n_top" in old) and old["time_limit"] is None:
        new["time_limit"] = "auto"
    if "_inclusion" in old and old["criterion"] == "bic" and _rows_per_column(old) >= 5:
        new["criterion"] = "auto"  # which means the same here
    if "rule" not in old:
        return new
    is_validated = _was_validated(old)
    if (is_integer(old["cv"]) and old["cv"] == 10) or not (is_validated or _are_harmless(old)):
        new["cv"] = None
    if old["rule"] == "min" or not is_validated:
        new["rule"] = None
    if "size" in old and old["size"] is not None and _would_read_criterion(old):
        new["criterion"] = "auto"
    return new


def _was_validated(old: dict[str, Any]) -> bool:
    if "size" in old:
        return old["size"] is None and bool(old["criterion"] == "cv")
    return not is_number(old["alpha"] if "alpha" in old else old["n_components"])


def _are_harmless(old: dict[str, Any]) -> bool:
    """Whether folds that were ignored can neither change a refit's choice nor make it fail."""
    if old.get("criterion") == "auto" and old["size"] is None:
        return False
    if not (old.get("all_sizes", True) and old.get("_has_all_sizes", True)):
        return False
    if "coef_" not in old:
        return is_number(old["cv"])
    if "cv_mse" in getattr(old.get("_path"), "columns", ()):  # a copy made by `at`
        return True
    return is_number(old["cv"]) and old["cv"] <= old["n_rows_"] and _rows_per_column(old) > 2


def _would_read_criterion(old: dict[str, Any]) -> bool:
    """Beside `size`, "cv" now runs folds, and the others rank steps, which went by AIC."""
    if old["criterion"] == "cv":
        return not _are_harmless(old)
    ranks_alike = (
        "coef_" in old
        and len(old["_design"].terms) == len(old["coef_"])
        and _rows_per_column(old) > 2  # or it may be undefined
    )
    return not (ranks_alike or old["criterion"] == "aic")


def _rows_per_column(old: dict[str, Any]) -> float:
    return float(old["n_rows_"] / len(old["coef_"]))
