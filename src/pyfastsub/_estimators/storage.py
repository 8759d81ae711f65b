"""The stored form of models and results: a version number, built-in types and arrays.

A pickle names only the public class. A record is stored under its tag here, with its fields by
name. To change either, raise `VERSION` and teach `migration` to bring the older form up to date.
"""

import dataclasses
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from pyfastsub._data.qr_summary import QRSummary
from pyfastsub._design import Design, Family, Term
from pyfastsub._design.coding import Coding, Part, Product
from pyfastsub._design.expressions import Expression
from pyfastsub._estimators import declarations, fitted, migration
from pyfastsub._selection.criteria import Criteria, DevianceCriteria
from pyfastsub._selection.path import Path
from pyfastsub._solvers.components import Loadings
from pyfastsub._solvers.inference import Inference

VERSION = 2

_RECORDS: dict[str, Any] = {
    "averaging": fitted.Averaging,
    "classical": fitted.Classical,
    "coding": Coding,
    "criteria": Criteria,
    "descent": fitted.Descent,
    "design": Design,
    "deviance_criteria": DevianceCriteria,
    "expression": Expression,
    "family": Family,
    "fit": fitted.Fit,
    "inference": Inference,
    "loadings": Loadings,
    "part": Part,
    "path": Path,
    "product": Product,
    "qr_summary": QRSummary,
    "selection": fitted.Selection,
    "span": fitted.Span,
    "term": Term,
    "training": fitted.Training,
}
_TAGS = {record: tag for tag, record in _RECORDS.items()}


def to_state(self: Any) -> dict[str, Any]:
    """Parameters, and attributes that the user added, are stored as given, but for an executor."""
    if not isinstance(self, BaseEstimator):
        return {"version": VERSION, "contents": _encode(_fields(self))}
    given = {
        name: value
        for name, value in vars(self).items()
        if not isinstance(getattr(type(self), name, None), declarations.fitted)
    }
    given.pop("executor", None)
    contents = {"_fit": given.pop("_fit")} if "_fit" in given else {}
    state = {"version": VERSION, "parameters": given, "contents": _encode(contents)}
    if routing := given.pop("_metadata_request", None):
        asked = {method: getattr(each, "requests", {}) for method, each in vars(routing).items()}
        state["requests"] = {method: dict(names) for method, names in asked.items() if names}
    return state


def from_state(self: Any, state: dict[str, Any]) -> None:
    """A parameter that is not stored takes its default, which must keep what came before it."""
    fields = dataclasses.fields(self)
    vars(self).update({f.name: f.default for f in fields if f.default is not dataclasses.MISSING})
    if migration.is_from_0_1_0(state):
        migration.restore_0_1_0(self, state)
        migration.complete_format_1(self)
        state = to_state(self)  # so that its arrays are read as any others
    if state["version"] > VERSION:
        raise ValueError(
            f"This {type(self).__name__} was stored in format {state['version']}, by a later "
            f"pyfastsub than this one, which reads formats up to {VERSION}. Upgrade pyfastsub."
        )
    vars(self).update(state.get("parameters", {}) | _decode(state["contents"]))
    if state["version"] < 2:
        migration.complete_format_1(self)
    for method, requests in state.get("requests", {}).items():
        routing = self._metadata_request = BaseEstimator.get_metadata_routing(self)
        for parameter, alias in requests.items():
            getattr(routing, method).add_request(param=parameter, alias=alias)


def _fields(record: Any) -> dict[str, Any]:
    return {f.name: getattr(record, f.name) for f in dataclasses.fields(record) if f.init}


def _encode(value: Any) -> Any:
    """Every dict in the result is a tag and a list of items, since a key may be a record."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str | int | float | bytes | np.ndarray | None):
        return value
    if isinstance(value, tuple | list):
        return (tuple if isinstance(value, tuple) else list)(map(_encode, value))
    if isinstance(value, dict):
        return {"tag": "dict", "items": _encode(list(value.items()))}
    items = [(name, _encode(field)) for name, field in _fields(value).items()]
    return {"tag": _TAGS[type(value)], "items": items}


def _decode(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return type(value)(map(_decode, value))
    if isinstance(value, np.ndarray):
        # The core cannot read the unaligned arrays that may come over a network or from a file.
        return np.require(value, requirements=["ALIGNED", "ENSUREARRAY"])
    if not isinstance(value, dict):
        return value
    items = dict(_decode(value["items"]))
    return items if value["tag"] == "dict" else _RECORDS[value["tag"]](**items)
