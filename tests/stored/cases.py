"""The models to store, and all that a user can get from one. This runs under every release."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.model_selection import GroupKFold, KFold
from sklearn.pipeline import make_pipeline

import pyfastsub as fs

ATTRIBUTES = """
    coef_ intercept_ coef_names_ n_rows_ n_dropped_ n_features_in_ feature_names_in_ path_
    coef_path_ intercept_path_ chosen_row_ selected_ criterion_ optimal_ dependencies_ alpha_
    n_iter_ n_components_ weights_ loadings_ explained_variance_ratio_ vip_ inclusion_ top_models_
    stderr_ intercept_stderr_ rss_ rse_ df_residual_ r2_ adj_r2_ f_statistic_ f_pvalue_ press_
    aliased_ frequency models choices selected description table counts edges facts notes title
    classes_ gap_ inclusion_error_ conditional_coef_ conditional_stderr_ l1_ratio_ gamma_
""".split()  # noqa: SIM905
USERS_OWN = ("label", "seen_", "version")
PLOTS = ("plot", "plot_path", "plot_cv", "plot_criteria", "plot_subsets", "plot_inclusion")


class Labelled(fs.Ridge):
    """A user's subclass, with a parameter and a fitted attribute of its own."""

    def __init__(self, alpha=None, label="none", cv=3, rule="min", n_alphas=100):
        super().__init__(alpha, cv=cv, rule=rule, n_alphas=n_alphas)
        self.label = label

    def fit(self, X, y, sample_weight=None):
        super().fit(X, y, sample_weight)
        self.seen_ = len(y)
        return self


def table(n=40):
    row = np.arange(n)
    X = pd.DataFrame({"a": np.sin(row), "b": np.cos(row**2), "c": row / 9, "d": row % 2 == 0})
    X["kind"] = np.array(["p", "q", "r"])[row % 3]
    return X, 3 * X.a + X.c**2 + (X.kind == "q") + np.sin(row**3)


def data(name):
    """The arguments of `fit`, and rows to predict."""
    X, y = table()
    row = np.arange(len(y))
    if name == "levels":
        X["band"] = pd.cut(X.b, [-2, -0.5, 0.5, 2])
        X["day"] = pd.Categorical(pd.to_datetime(row // 7 % 3 * 40, unit="D"))
    if name == "labels":
        y = pd.Series(np.where(y + 9 * np.cos(row**3) > 7, "high", "low"))
    if name == "counts":
        X, y = X.assign(count=(y.abs() * (X.kind != "r") / 2).round()), None
    if name == "holes":
        X = X.assign(b=X.b.mask(row % 7 == 3), kind=X.kind.mask(row % 9 == 4), y=y)
        return (X,), X[2:8]
    if name == "sparse":
        X = sparse.csr_array(np.maximum(np.sin(np.outer(row**2, row[1:9] ** 1.5)) - 0.3, 0))
        return (X, y.to_numpy()), X[:4].toarray()
    if name == "dependent":
        X = X.assign(total=X.a + X.b, one=1.0)
    if name == "wide":
        X, y = np.sin(np.outer(row[1:10] ** 2, row[1:13] ** 1.5)), y[:9].to_numpy()
        return (X, y), X[:4]
    new = X[2:8].copy() if name == "dependent" else X[2:8].assign(a=1.5 * X.a, b=1.2 * X.b)
    if name == "gaps":
        return (X.assign(b=X.b.mask(row % 11 == 0)), y, row % 4 / 2), new
    return (X, y, None, row // 5) if name == "clusters" else (X, y), new


def unfitted():
    """By name, an estimator and its data."""
    splines = "a * kind + poly(c, 2) + bs(b, df=4) + log(c + 1)"
    learners = "cr(a, df=3) + cc(b, df=3) + scale(c):d + C(kind, levels=['r', 'p', 'q'])"
    drop = {"missing": "drop"}
    return {
        "best": (fs.BestSubset(), "plain"),
        "splines": (fs.BestSubset("aic", formula=splines, max_size=7), "plain"),
        "runners-up": (fs.BestSubset("cv", n_best=2, cv=4, rule="1se", **drop), "gaps"),
        "exhaustive": (fs.BestSubset(method="exhaustive", include=["b"], exclude="d"), "plain"),
        "dependent": (fs.BestSubset("bic", fit_intercept=False), "dependent"),
        "wide": (fs.BestSubset(size=2, max_size=3), "wide"),
        "grouped": (fs.ForwardStepwise("aic", terms={"ab": ["a", "b"]}, swaps=True), "levels"),
        "backward": (fs.BackwardStepwise("cv", cv=KFold(4)), "plain"),
        "average": (fs.ModelAverage(n_top=3), "plain"),
        "ols": (fs.OLS(formula=learners, **drop), "gaps"),
        "aliased": (fs.OLS(), "dependent"),
        "origin": (fs.OLS(formula="0 + band + I(day.dt.month)", fit_intercept=False), "levels"),
        "ridge": (fs.Ridge([0.1, 1, 10], cv="loo", include=["a"]), "plain"),
        "lasso": (fs.Lasso(l1_ratio=0.5, n_alphas=5, rule="1se"), "levels"),
        "pcr": (fs.PCR(cv=0.25, standardize=False), "plain"),
        "pls": (fs.PLS(2).set_output(transform="pandas"), "wide"),
        "tied knots": (fs.Ridge(1.0, formula="bs(np.maximum(a, 0), df=6)"), "plain"),
        "subclass": (Labelled([1, 5], "mine"), "plain"),
        "pipeline": (make_pipeline(fs.Lasso(0.1), fs.OLS()), "wide"),
    }


def since_format_2():
    """As `unfitted`, with what earlier releases lack."""
    rules = {"requires": {"a": "b", "b": "a"}, "conflicts": [["d", "kind"]]}
    counts = {"family": "poisson", "formula": "count ~ a + b + d + offset(log(c + 1))"}
    filled = {"formula": "y ~ a + bs(b, df=4) + kind + offset(c)", "missing": "fill"}
    prior = {"prior_inclusion": {"b": 0.2}, "max_size": 4}
    return {
        "rules": (fs.BestSubset("aic", **rules), "plain"),
        "logistic": (fs.BestSubset("aic", family="binomial", cv=3), "labels"),
        "poisson": (fs.ForwardStepwise(**counts), "counts"),
        "poisson average": (fs.ModelAverage(**counts), "counts"),
        "prior": (fs.ModelAverage(**prior), "plain"),
        "filled": (fs.OLS(**filled, covariance="hc3"), "holes"),
        "clustered": (fs.OLS(covariance="cluster"), "clusters"),
        "sparse ridge": (fs.BestSubset(alpha=[1, 10], max_size=3, cv=3), "wide"),
        "relaxed": (fs.Lasso(l1_ratio=[0.5, 1], n_alphas=4, relax=True, cv=3), "plain"),
        "whole terms": (fs.Lasso(0.3, whole_terms=True, formula="a * kind"), "plain"),
        "positive": (fs.Lasso(0.1, positive=True, penalty_factor={"x0": 2}), "sparse"),
    }


def with_ignored_settings():
    """Models that 0.1.0 took, ignoring a setting that is now used or refused."""
    return {
        "ignored cv": (fs.BestSubset(cv=3, rule="1se"), "levels"),
        "ignored many folds": (fs.PLS(2, cv=100, rule="1se"), "plain"),
        "ignored splitter": (fs.Ridge(1.0, cv=GroupKFold(3), n_alphas=5), "plain"),
        "ignored beside all_sizes": (fs.BestSubset("cv", size=2, all_sizes=False), "plain"),
        "ignored criterion": (fs.ForwardStepwise("cp", size=2), "wide"),
        "ignored tol": (fs.Lasso(0.1, 0, tol=0.1), "plain"),
    }


def stored(*more):
    """By name, something to store and its data. `more` are further items of `unfitted`."""
    cases = {}
    for name, (model, source) in [*unfitted().items(), *more]:
        cases[name] = model.fit(*data(source)[0]), source
    cases["best"][0].version = "the user's own"
    X, y = table()
    return cases | {
        "at size": (cases["runners-up"][0].at(size=2, rank=2), "gaps"),
        "at alpha": (cases["ridge"][0].at(alpha=10), "plain"),
        "selected ols": (cases["splines"][0].ols(), "plain"),
        "stability": (fs.stability(fs.BestSubset(), X, y, 8), "plain"),
        "unfitted": (fs.Lasso([0.1, 1], cv=4, rule="1se"), "plain"),
        "spread": (fs.rss_spread(X, y, n_bins=6), "plain"),
        "summary": (cases["ols"][0].summary(), "plain"),
    }


def observe(item, X, *, deep=True):
    """By name, all that can be read from a model or a result, as built-in values."""
    if hasattr(item, "fit") and not hasattr(item, "n_features_in_"):
        return {}
    seen = {name: getattr(item, name) for name in ATTRIBUTES if hasattr(item, name)}
    if deep:
        seen |= {name: getattr(item, name) for name in USERS_OWN if hasattr(item, name)}
    methods = {
        "predict": [X],
        "predict_proba": [X],
        "transform": [X],
        "predict_interval": [X],
        "conf_int": [],
    }
    for name, arguments in (methods | {"get_support": []}).items():
        if hasattr(item, name):
            seen[name] = getattr(item, name)(*arguments)
    if hasattr(item, "summary"):
        summary = item.summary()
        facts = {label.removeprefix("uncentred "): fact for label, fact in summary.facts.items()}
        seen["summary"] = {"title": summary.title, "facts": facts, "table": summary.table}
    if deep and hasattr(item, "ols") and "deviance" not in item.path_:
        seen["ols"] = observe(item.ols(), X)
    if deep and hasattr(item, "at"):
        knob = item.path_.columns[0]
        other = item.at(**{knob: item.path_[knob].tolist()[-1]})
        seen["at"] = observe(other, X, deep=False)
    return plain(seen)


def pictures(item):
    names = [name for name in PLOTS if hasattr(item, name)]
    if "plot_cv" in names and "cv_se" not in item.path_:
        names.remove("plot_cv")
    return plain({name: drawn(getattr(item, name)(ax=Figure().subplots())) for name in names})


def drawn(ax):
    return {
        "lines": [line.get_xydata() for line in ax.lines],
        "bars": [bar.get_width() for bars in ax.containers for bar in getattr(bars, "patches", [])],
        "cells": [np.ma.filled(image.get_array(), 0) for image in ax.images],
    }


def plain(value):
    if isinstance(value, pd.Series):
        value = value.to_frame()
    if isinstance(value, pd.DataFrame):
        value = {"index": value.index.tolist(), **value.to_dict("list")}
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return list(map(plain, value)) if isinstance(value, list | tuple) else value


def differences(actual, expected, rtol=1e-9, where=""):
    """Where `actual` lacks or changes something. It may have further entries by name."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key, item in expected.items():
            yield from differences(actual.get(key, "nothing"), item, rtol, f"{where}/{key}")
    elif isinstance(expected, list) and isinstance(actual, list) and len(actual) == len(expected):
        for place, pair in enumerate(zip(actual, expected, strict=True)):
            yield from differences(*pair, rtol, f"{where}[{place}]")
    elif actual != expected and not (
        isinstance(expected, float)
        and isinstance(actual, float)
        and np.isclose(actual, expected, rtol, atol=rtol / 10, equal_nan=True)
    ):
        yield f"{where}: {actual!r:.80} is not {expected!r:.80}"
