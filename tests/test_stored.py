"""Stored models open whole: those of 0.1.0, of each format since, and of today."""

import copy
import gzip
import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold
from stored import cases
from stored.cases import data, differences, observe, pictures, plain, table

import pyfastsub as fs
from pyfastsub._estimators import storage

STORED = Path(__file__).parent / "stored"
ENTRIES = {
    (file.stem, name): entry
    for file in sorted(STORED.glob("*.cases"))
    for name, entry in pickle.loads(gzip.decompress(file.read_bytes())).items()
}
MODELS = [key for key, entry in ENTRIES.items() if "refitted" in entry]
NAMES = [name for stem, name in ENTRIES if stem == "0.1.0" and not name.startswith("ignored")]
# What is left of the settings that 0.1.0 ignored.
NEW_REPRS = {
    "at size": "BestSubset(criterion='cv', cv=4, missing='drop', n_best=2, size=2)",
    "ignored cv": "BestSubset()",
    "ignored many folds": "PLS(n_components=2)",
    "ignored splitter": "Ridge(alpha=1.0)",
    "ignored beside all_sizes": "BestSubset(all_sizes=False, size=2)",
    "ignored criterion": "ForwardStepwise(size=2)",
    "ignored tol": "Lasso(alpha=0.1, l1_ratio=0)",
}


@pytest.fixture(scope="module")
def today():
    return cases.stored()


def opened(*key):
    return pickle.loads(ENTRIES[key]["pickle"])


def restored(cls, state):
    item = cls.__new__(cls)
    item.__setstate__(state)
    return item


def assert_same(item, original, X):
    assert not list(differences(observe(item, X), observe(original, X), rtol=1e-13))
    assert repr(item) == repr(original)


def foreign_names(item):
    """The classes and functions in its pickle, but for NumPy's and our public ones."""
    steps = pickletools.genops(pickle.dumps(item, 3))  # which spells each name out
    names = {argument for opcode, argument, _ in steps if opcode.name == "GLOBAL"}
    public = {f"pyfastsub {name}" for name in fs.__all__}
    return {name for name in names - public if not name.startswith("numpy")}


# What earlier releases stored


@pytest.mark.parametrize("key", ENTRIES, ids=" ".join)
def test_a_stored_item_gives_what_its_release_read_from_it(key):
    item, (_, X) = opened(*key), data(ENTRIES[key]["data"])
    for each in (item, pickle.loads(pickle.dumps(item))):
        assert not list(differences(observe(each, X), ENTRIES[key]["seen"]))


@pytest.mark.parametrize("key", MODELS, ids=" ".join)
def test_a_stored_model_keeps_its_settings_and_refits(key):
    model, entry = opened(*key), ENTRIES[key]
    expected = NEW_REPRS.get(key[1], entry["repr"]) if key[0] == "0.1.0" else entry["repr"]
    if key[1] not in ("backward", "pipeline", "subclass"):  # scikit-learn's text, or a new default
        assert repr(model).split() == repr(clone(model)).split() == expected.split()
    training, X = data(entry["data"])
    prediction = clone(model).fit(*training).predict(X)
    if key != ("0.1.0", "tied knots"):  # those are placed apart now
        assert not list(differences(plain(prediction), plain(entry["refitted"]), rtol=1e-7))


@pytest.mark.parametrize("name", ["backward", "average", "ridge", "pcr", "stability", "spread"])
def test_what_0_1_0_stored_is_drawn_like_a_new_fit(name, today):
    drawn = pictures(opened("0.1.0", name))
    assert drawn
    assert not list(differences(drawn, pictures(today[name][0]), rtol=1e-7))


@pytest.mark.parametrize("mmap_mode", [None, "r"])
@pytest.mark.parametrize("file", sorted(STORED.glob("*.joblib")), ids=lambda file: file.stem)
def test_joblib_opens_stored_models(file, mmap_mode):
    for name, model in joblib.load(file, mmap_mode).items():
        entry = ENTRIES[file.stem, name]
        assert not list(differences(observe(model, data(entry["data"])[1]), entry["seen"]))
        assert type(model.coef_) is np.ndarray


@pytest.mark.parametrize("name", ["splines", "stability"])
def test_a_program_need_not_import_pyfastsub_first(name):
    program = "import pickle, sys; print(type(pickle.load(sys.stdin.buffer)))"
    stored = ENTRIES["0.1.0", name]["pickle"]
    printed = subprocess.check_output([sys.executable, "-c", program], input=stored)
    assert printed.decode().strip() == str(type(opened("0.1.0", name)))


def test_the_first_pickle_opens_whole():
    X = table()[0]
    for model, expected in pickle.loads((STORED / "0.1.0.pickle").read_bytes()):
        parts = [model.predict(X), model.coef_]
        if hasattr(model, "path_"):
            parts += [model.path_.select_dtypes("number"), model.coef_path_]
        if hasattr(model, "transform"):
            parts.append(pd.DataFrame(model.transform(X)).select_dtypes("number"))
        if hasattr(model, "ols"):
            parts.append(model.at(size=model.path_["size"].max()).ols().predict_interval(X))
        parts.append(model.stderr_ if isinstance(model, fs.OLS) else 0)
        parts += [getattr(model, name, 0) for name in ("inclusion_", "vip_")]
        assert_allclose(np.concatenate(list(map(np.ravel, parts))), expected, 1e-9, 1e-12)


@pytest.mark.parametrize("release", ["0.1.0", "format-1"])
def test_an_earlier_average_says_that_it_lacks_standard_errors(release):
    model = opened(release, "average")
    assert np.isnan([*model.stderr_, *model.conditional_coef_, model.intercept_stderr_]).all()
    assert model.conf_int().isna().all(axis=None)
    assert not model.inclusion_error_.any()
    assert "Fit it again" in repr(model.summary())


# Today's format


def test_the_current_format_has_stored_cases():
    assert (f"format-{storage.VERSION}", "best") in ENTRIES


@pytest.mark.parametrize("name", NAMES)
def test_a_round_trip_is_whole(name, today, tmp_path):
    item, source = today[name]
    joblib.dump(item, tmp_path / "plain")
    joblib.dump(item, tmp_path / "small", compress=3)
    copies = [joblib.load(tmp_path / "plain", "r"), joblib.load(tmp_path / "small")]
    copies += [copy.deepcopy(item), *(pickle.loads(pickle.dumps(item, p)) for p in (0, 5))]
    for other in copies:
        assert_same(other, item, data(source)[1])


@pytest.mark.parametrize("name", NAMES)
def test_a_pickle_names_only_public_classes_and_what_the_user_gave(name, today):
    given = {
        "backward": {f"{KFold.__module__} KFold"},
        "pipeline": {"sklearn.pipeline Pipeline"},
        "subclass": {"stored.cases Labelled"},
    }
    item, source = today[name]
    observe(item, data(source)[1])  # which makes DataFrames that the model keeps
    assert foreign_names(item) == foreign_names(opened("0.1.0", name)) == given.get(name, set())


@pytest.mark.parametrize(
    "model", [fs.BestSubset("cv"), fs.OLS(formula="I(a**2) * band + day"), fs.PLS()], ids=repr
)
def test_a_model_of_a_dask_table_keeps_nothing_of_dask(model):
    (X, y), new = data("levels")
    model = clone(model).fit(dd.from_pandas(X, 2), dd.from_pandas(y, 2))
    assert not foreign_names(model)
    assert_same(pickle.loads(pickle.dumps(model)), model, new)


@pytest.mark.parametrize("name", ["best", "unfitted", "stability", "spread"])
def test_a_later_format_is_refused(name, today):
    item, later = today[name][0], storage.VERSION + 1
    with pytest.raises(ValueError, match=f"format {later}.*Upgrade pyfastsub"):
        restored(type(item), item.__getstate__() | {"version": later})


@pytest.mark.parametrize("name", ["best", "grouped", "average", "aliased", "lasso", "pcr"])
def test_a_parameter_that_was_not_stored_takes_its_default(name, today):
    model, source = today[name]
    other = restored(type(model), model.__getstate__() | {"parameters": {}})
    assert repr(other) == repr(clone(other)) == f"{type(model).__name__}()"
    assert other.get_params() == type(model)().get_params()
    assert_allclose(other.predict(data(source)[1]), model.predict(data(source)[1]))


def test_requests_for_metadata_are_kept():
    with config_context(enable_metadata_routing=True):
        model = fs.Ridge().set_fit_request(sample_weight="w", groups=False)
        model.set_score_request(sample_weight=True)
        routing = pickle.loads(pickle.dumps(model)).get_metadata_routing()
    assert routing.fit.requests == {"sample_weight": "w", "groups": False}
    assert routing.score.requests == {"sample_weight": True}
    assert not foreign_names(model)


def test_a_search_leaves_nothing_of_its_own_in_the_best_model():
    X, y = table()
    search = GridSearchCV(fs.BestSubset(), {"size": [1, 3]}, cv=2).fit(X, y)
    assert not foreign_names(search.best_estimator_)
    assert_same(pickle.loads(pickle.dumps(search)).best_estimator_, search.best_estimator_, X)


def test_a_warning_about_the_span_is_kept(today):
    model, (_, X) = pickle.loads(pickle.dumps(today["aliased"][0])), data("dependent")
    with pytest.warns(fs.OutsideSpanWarning, match="'total'"):
        model.predict(X.assign(total=9.0))
