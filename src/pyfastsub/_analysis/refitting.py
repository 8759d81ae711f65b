"""Fits an estimator again and again on chosen rows of one data set."""

from inspect import Parameter, signature
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context, get_config
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import get_routing_for_object

from pyfastsub._data.sample import Sample
from pyfastsub._data.splits import reads_groups
from pyfastsub._design import Family, Rows
from pyfastsub._design.formula import inputs_of, parse_response, split_sides
from pyfastsub._design.response import check_one_response, left_side
from pyfastsub._design.tables import as_array, as_table
from pyfastsub._design.variables import VariableReader
from pyfastsub._estimators.base import LinearModel
from pyfastsub._runtime.threads import resolve_n_jobs
from pyfastsub._runtime.types import Floats, Ints


def make_refitter(
    estimator: Any, X: Any, y: Any, weights: Any, groups: Any, family: str | None = None
) -> "OwnRefitter | ForeignRefitter":
    """`family` is that by which to judge an estimator that has none."""
    if isinstance(estimator, LinearModel):
        return OwnRefitter(estimator, X, y, weights, groups)
    family = family_of(estimator) or family or "gaussian"
    return ForeignRefitter(estimator, X, y, weights, groups, Family(family))


def family_of(estimator: Any) -> str | None:
    """That of ours, or of ours within a wrapper. A foreign regressor may predict any mean."""
    if hasattr(estimator, "__sklearn_tags__") and is_classifier(estimator):
        return "binomial"
    predicting = _own_parts(final_step(estimator))
    return getattr(predicting[-1], "family", "gaussian") if predicting else None


def _own_parts(estimator: Any) -> list[LinearModel]:
    inner = estimator.get_params().values() if hasattr(estimator, "get_params") else []
    return [part for part in (estimator, *inner) if isinstance(part, LinearModel)]


def formula_of(estimator: Any) -> str | None:
    """That of ours, or of ours within a pipeline or a search, if it has a left side."""
    formulas = [part.formula for part in _own_parts(estimator)]
    return next((formula for formula in reversed(formulas) if split_sides(formula)[0]), None)


class OwnRefitter:
    """For our estimators. X is checked and coded once, from all its rows.

    So a level that a training set lacks is a constant column there, not an error at prediction.
    Transforms that learn from the rows are still learned from each training set alone.

    Attributes
    ----------
    usable
        The rows of X that count. Every row passed to a method must be among them.
    y, given_y
        The response in every row of X: as numbers, and as it came, for a splitter.
    uses_groups
        Whether the estimator has folds of its own that follow the groups.
    """

    def __init__(self, estimator: LinearModel, X: Any, y: Any, weights: Any, groups: Any) -> None:
        estimator._check_settings()
        self.estimator = clone(estimator).set_params(progress=False)
        self._design, sample = estimator._read(X, y, weights, None)
        self._rows = sample.rows
        if not isinstance(self._rows, Rows):
            raise TypeError("X must be in memory here. Call X.compute(), on a sample if need be.")
        self.y, self.given_y = self._rows.target.y, np.asarray(self._rows.target.given)
        self.uses_groups = groups is not None and estimator._uses_groups()
        self._groups = np.asarray(groups) if self.uses_groups else None
        self.n_given = self._rows.n_given
        self.usable: Ints = np.arange(self.n_given) if self._rows.kept is None else self._rows.kept

    def fit(self, train: Ints, counts: Ints | None = None) -> Any:
        """The model fitted on the rows `train` of X, with their weights multiplied by `counts`."""
        return self._fit(train, counts)[0]

    def errors(self, train: Ints, test: Ints) -> tuple[Any, Floats]:
        """The model fitted on the rows `train` of X, and the deviance of each row of `test`."""
        model, rows = self._fit(train, None)
        index = self.usable.searchsorted(test)
        predictor = rows.times(index, model.coef_) + model.intercept_ + rows.offset(index)
        return model, rows.target.family.held_out_deviance(rows.y(index), predictor)

    def _fit(self, train: Ints, counts: Ints | None) -> tuple[Any, Rows]:
        """The model, and all the rows as coded by what `train` taught."""
        index = self.usable.searchsorted(train)
        rows = self._rows.relearn(index, counts)
        subset = rows.take(index, counts)
        groups = None if self._groups is None else self._groups[train]
        given = (
            np.empty((len(train), 0)),
            pd.Series(self.given_y[train].ravel()).infer_objects().to_numpy(),
            groups,
        )
        model = clone(self.estimator)
        n_threads = resolve_n_jobs(model.n_jobs)
        sample = Sample(subset, bool(model.fit_intercept), n_threads, given)
        model._fit = model._fit_sample(self._design, sample)
        return model, rows


class ForeignRefitter:
    """For any other scikit-learn regressor, such as a pipeline.

    Weights and groups go to every step that takes them. With metadata routing on, they go where
    they are requested instead, unless no step has requested the weights.
    """

    def __init__(
        self, estimator: Any, X: Any, y: Any, weights: Any, groups: Any, family: Family
    ) -> None:
        self.estimator, self._X = estimator, X
        self._groups = None if groups is None else np.asarray(groups)
        self.uses_groups = groups is not None and bool(self._plan(weights is not None)[1]["groups"])
        self._weights = None if weights is None else np.asarray(weights, dtype=np.float64)
        self._passes_y = (formula := formula_of(estimator)) is None
        if formula is None:
            check_one_response(y, None, ())
        self.given_y = y if formula is None else _left_side(formula, X, y)
        self.y, self._family = family.read(as_array(self.given_y).ravel(), "y")
        self.n_given = len(self.y)
        self.usable: Ints = np.arange(self.n_given)
        if self._weights is not None:
            self.usable = np.flatnonzero(self._weights)

    def fit(self, train: Ints, counts: Ints | None = None) -> Any:
        weights = _times(None if self._weights is None else self._weights[train], counts)
        if weights is not None:
            check_takes_weights(final_step(self.estimator))
        given = {"sample_weight": weights}
        given["groups"] = None if self._groups is None else self._groups[train]
        is_routed, keywords = self._plan(weights is not None)
        options = {
            keyword: values
            for name, values in given.items()
            if values is not None
            for keyword in keywords[name]
        }
        X, y = _safe_indexing(self._X, train), self.y[train] if self._passes_y else None
        with config_context(enable_metadata_routing=is_routed):
            return clone(self.estimator).fit(X, y, **options)

    def errors(self, train: Ints, test: Ints) -> tuple[Any, Floats]:
        model = self.fit(train)
        X = _safe_indexing(self._X, test)
        mean = (
            model.predict_proba(X)[:, 1]
            if family_of(model) == "binomial"
            else np.ravel(model.predict(X))
        )
        errors = self._family.held_out_deviance(self.y[test], self._family.link(mean))
        if np.isnan(errors).any():
            raise ValueError(
                f"{type(model).__name__} has NaN for the error of some held-out rows. Drop the "
                "incomplete rows of X and y first, and check that its means are in y's range."
            )
        if not self._passes_y and isinstance(model, Pipeline):
            _check_response_is_kept(model, X, self.y[test], self._family)
        return model, errors

    def _plan(self, is_weighted: bool) -> tuple[bool, dict[str, list[str]]]:
        """Whether to fit under metadata routing, and `fit`'s keywords for weights and groups."""
        names = ("sample_weight", "groups")
        is_routed = get_config()["enable_metadata_routing"]
        if is_routed and not is_weighted and self._groups is None:
            return True, {}
        if is_routed:
            requested = get_routing_for_object(self.estimator).consumes("fit", names)
            if "sample_weight" in requested or not is_weighted:
                return True, {name: [name] * (name in requested) for name in names}
        return False, {name: _keywords(self.estimator, name) for name in names}


def _left_side(formula: str, X: Any, y: Any) -> Any:
    table = as_table(X)
    response = parse_response(formula, table.names)
    check_one_response(y, response, table.names)
    assert response is not None
    reader = VariableReader(table, table.names)
    reader.keep_complete(inputs_of([response]))
    return left_side(reader, response)


def _check_response_is_kept(pipeline: Any, X: Any, y: Floats, family: Family) -> None:
    """An earlier step may have scaled its column along with the others."""
    if len(pipeline) > 1 and (formula := formula_of(pipeline[-1])):
        seen = family.read(as_array(_left_side(formula, pipeline[:-1].transform(X), None)), "y")[0]
        if not np.allclose(seen, y, rtol=1e-6, atol=0):
            raise ValueError(
                f"A step of the pipeline changes the response before {formula!r} reads it, so the "
                "errors have no common scale. Let that column pass through, or give it as y."
            )


def final_step(estimator: Any) -> Any:
    return final_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def check_takes_weights(estimator: Any) -> None:
    if hasattr(estimator, "fit") and not _keywords(estimator, "sample_weight"):
        raise ValueError(
            f"{type(estimator).__name__}.fit takes no sample_weight, which weighted rows and "
            "scheme='bootstrap' need. Do without those, or use another estimator."
        )


def _keywords(estimator: Any, name: str) -> list[str]:
    """The keywords of `fit` by which `name` reaches whatever uses it, without metadata routing."""
    if isinstance(estimator, Pipeline):
        return [f"{step}__{key}" for step, part in estimator.steps for key in _keywords(part, name)]
    if isinstance(estimator, LinearModel):
        return [name] * (name != "groups" or estimator._uses_groups())
    parameters = signature(estimator.fit).parameters if hasattr(estimator, "fit") else {}
    if name in parameters:
        return [name]
    if not any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters.values()):
        return []
    # A wrapper passes its keywords on, except that a search keeps the groups for its splitter.
    inner = getattr(estimator, "estimator", getattr(estimator, "regressor", None))
    if inner is None:
        return [name] * (name != "groups" and hasattr(estimator, "predict"))
    if name == "groups" and hasattr(estimator, "cv"):
        return [name] * (hasattr(estimator.cv, "split") and reads_groups(estimator.cv))
    return _keywords(inner, name)


def _times(weights: Floats | None, counts: Ints | None) -> Floats | None:
    if counts is None:
        return weights
    return counts.astype(np.float64) * (1 if weights is None else weights)
