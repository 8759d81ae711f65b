"""A fitted model is a value: nothing that a user does afterwards changes what it gives."""

import contextlib

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from stored.cases import ATTRIBUTES, data, differences, observe, pictures, unfitted

import pyfastsub as fs

MODELS = {name: case for name, case in unfitted().items() if name not in ("pipeline", "subclass")}
# Two valid values of each parameter, so that one differs from any model's own.
OTHER_VALUES = {
    "covariance": ["hc3"],
    **dict.fromkeys(("fit_intercept", "hierarchy", "standardize", "swaps"), (False, True)),
    **dict.fromkeys(("all_sizes", "progress"), (False, True)),
    **dict.fromkeys(("size", "max_size", "n_components", "max_components", "n_best"), (1, 3)),
    **dict.fromkeys(("n_top", "n_alphas", "n_jobs", "max_iter", "cv", "random_state"), (2, 7)),
    **dict.fromkeys(("alpha", "l1_ratio", "tol", "tolerance", "time_limit"), (0.25, 0.75)),
    **dict.fromkeys(("include", "exclude"), ([0], [2])),
    **dict.fromkeys(("positive", "relax", "whole_terms"), (False, True)),
    "gamma": (0.5,),
    "penalty_factor": ({0: 2},),
    "criterion": ("aic", "bic"),
    "prior_inclusion": (0.25, 0.75),
    "family": ("binomial", "poisson"),
    "requires": ({0: [1]}, {1: [0]}),
    "conflicts": ([[0, 1]], [[1, 2]]),
    "executor": (object(),),
    "formula": ("c",),
    "method": ("bound",),
    "missing": ("drop", "raise"),
    "rule": ("1se", "min"),
    "terms": ({"both": [0, 2]},),
}

every_model = pytest.mark.parametrize("name", MODELS)


def fit(name):
    model, source = MODELS[name]
    training, X = data(source)
    return clone(model).fit(*training), X


def spoil(value):
    """Overwrite in place all that can be."""
    if isinstance(value, np.ndarray):
        value[...] = 0
    elif isinstance(value, pd.Series):
        value.iloc[:] = 0
    elif isinstance(value, pd.DataFrame):  # but for the first column, which `observe` gives to `at`
        value[value.columns[1:]] = 0
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            spoil(item)
        value.clear()


def spoil_model(model):
    for name in ATTRIBUTES:
        spoil(getattr(model, name, None))
    spoil(list(vars(model.summary()).values()))
    spoil(model.get_params())


def results(model, X):
    """What its methods give. An attribute is the user's own copy, and shows their changes."""
    return {name: seen for name, seen in observe(model, X).items() if name not in ATTRIBUTES}


def outcome_of_a_gap(model, X):
    with contextlib.suppress(ValueError):
        return np.isnan(model.predict(pd.DataFrame(X).mask(np.ones(X.shape, bool)))).all()
    return "refused"


@every_model
def test_changing_attributes_and_parameters_in_place_changes_no_result(name):
    model, X = fit(name)
    before = results(model, X)
    spoil_model(model)
    assert not model.coef_.any()
    assert not list(differences(results(model, X), before, rtol=0))


@pytest.mark.parametrize("name", [name for name in MODELS if hasattr(MODELS[name][0], "at")])
@pytest.mark.parametrize("spoilt", [0, 1], ids=["original", "copy"])
def test_a_copy_by_at_shares_nothing_that_can_change(name, spoilt):
    def pair():
        model, _ = fit(name)
        knob = model.path_.columns[0]
        return model, model.at(**{knob: model.path_[knob].tolist()[-1]})

    models, expected, X = pair(), pair()[1 - spoilt], data(MODELS[name][1])[1]
    spoil_model(models[spoilt])
    assert not list(differences(observe(models[1 - spoilt], X), observe(expected, X), rtol=0))
    assert repr(models[1 - spoilt]) == repr(expected)


@every_model
def test_set_params_after_fit_changes_nothing(name):
    model, X = fit(name)
    before, gap = observe(model, X), outcome_of_a_gap(model, X)
    model, _ = fit(name)  # whose attributes have not been read yet
    for parameter, value in model.get_params().items():
        model.set_params(**{parameter: next(v for v in OTHER_VALUES[parameter] if v != value)})
    assert not list(differences(observe(model, X), before, rtol=0))
    assert outcome_of_a_gap(model, X) == gap


@pytest.mark.parametrize("name", ["runners-up", "average", "lasso", "pcr"])
def test_no_picture_depends_on_later_changes(name):
    model, _ = fit(name)
    before = pictures(model)
    model.set_params(**{key: OTHER_VALUES[key][0] for key in model.get_params()})
    for attribute in ATTRIBUTES:
        spoil(getattr(model, attribute, None))
    assert not list(differences(pictures(model), before, rtol=0))


def test_changing_the_training_data_changes_nothing():
    (X, y), new = data("wide")
    y, new = y.copy(), new.copy()
    models = [model.fit(X, y) for model in (fs.BestSubset(size=2), fs.PLS(2), fs.Ridge(1.0))]
    before = [observe(model, new) for model in models]
    spoil([X, y])
    assert not list(differences([observe(model, new) for model in models], before, rtol=0))


class Narrow(fs.Ridge):
    """A user's subclass that offers one parameter and fixes another."""

    def __init__(self, alpha=None):
        super().__init__(alpha, n_alphas=4)


def test_a_subclass_with_fewer_parameters_has_at_and_refits():
    training, X = data("plain")
    model = Narrow().fit(*training)
    model.notes_ = ["mine"]
    other = model.at(alpha=model.path_["alpha"][0])
    assert other.notes_ == model.notes_
    assert other.notes_ is not model.notes_
    assert clone(other).fit(*training).predict(X) == pytest.approx(other.predict(X))
