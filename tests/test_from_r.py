"""Each row of docs/from-r.md, and each conversion of a penalty, against R's own numbers."""

import json
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.model_selection import KFold, PredefinedSplit

from pyfastsub import (
    OLS,
    PCR,
    PLS,
    BackwardStepwise,
    BestSubset,
    ForwardStepwise,
    Lasso,
    ModelAverage,
    Ridge,
    valid_intervals,
)

HERE = Path(__file__).parent
REFERENCE = json.loads((HERE / "reference" / "from_r.json").read_text())
R, GRID = REFERENCE["page"], np.array(REFERENCE["grid"])
X = pd.DataFrame(REFERENCE["data"])
y = X.pop("y")
n, p = X.shape
WEIGHTS = 0.5 + np.arange(n) % 5 / 2
FOLDS = PredefinedSplit(np.arange(n) % 7 + 1)
NEW = X[:3]
CHECKS = {}


def row(*cells):
    """Registers a check for the rows of the page that have these first cells."""

    def register(check):
        CHECKS.update(dict.fromkeys(cells, check))
        return check

    return register


def rows_of_the_page():
    page = (HERE.parent / "docs" / "from-r.md").read_text(encoding="utf-8")
    return [cell for cell in re.findall(r"(?m)^\| (.+?) \|", page) if cell != "R"]


@pytest.mark.parametrize("cell", sorted({*rows_of_the_page()}))
def test_row(cell):
    plt.switch_backend("Agg")
    CHECKS[cell]()
    plt.close("all")


def test_no_check_outlives_its_row():
    assert sorted(CHECKS) == sorted(rows_of_the_page())


def same(ours, theirs):
    assert_allclose(ours, theirs, rtol=1e-6, atol=1e-8)


def rss(model, **options):
    return model.fit(X, y, **options).path_.query("size > 0")["rss"]


def coefficients(model):
    return np.append(model.intercept_, model.coef_)


def path(model):
    return np.column_stack([model.fit(X, y).intercept_path_, model.coef_path_])


@row("`fit <- regsubsets(y ~ ., data, nvmax = 19)`, `lmSubsets(y ~ ., data)`")
def _():
    for theirs in R["regsubsets"]:
        same(rss(BestSubset(all_sizes=True)), theirs)


@row('`lmSelect(y ~ ., data, penalty = "BIC")`')
def _():
    same(coefficients(BestSubset("bic", all_sizes=False).fit(X, y)), R["lmSelect"])


@row("`nvmax = 3`, `nmax = 4`")
def _():
    for theirs in R["nvmax"]:
        same(rss(BestSubset(max_size=3)), theirs)


@row("`nbest`")
def _():
    same(rss(BestSubset(n_best=2)), R["nbest"])


@row("`force.in`, `force.out`")
def _():
    same(rss(BestSubset(include=["g"], exclude=["a"]))[1:], R["force"])


@row("`weights = w`")
def _():
    same(rss(BestSubset(), sample_weight=WEIGHTS), R["weights"])


@row("`intercept = FALSE`")
def _():
    same(rss(BestSubset(fit_intercept=False)), R["intercept"])


@row("`y ~ (a + b + c)^2`")
def _():
    same(rss(BestSubset(formula="(a + b + c)**2", hierarchy=False)), R["interactions"])


@row('`method = "forward"`, `"backward"`, `"seqrep"`')
def _():
    forward, backward, replacing = R["method"]
    same(rss(ForwardStepwise()), forward)
    same(rss(BackwardStepwise()), backward)
    assert (rss(ForwardStepwise(swaps=True)) <= np.multiply(replacing, 1 + 1e-9)).all()


@row("`summary(fit)`")
def _():
    table = BestSubset().fit(X, y).path_[1:]
    same(table[["rss", "r2", "adj_r2", "cp"]].T, list(R["summary"].values()))


@row("`coef(fit, 6)`")
def _():
    same(coefficients(BestSubset().fit(X, y).at(size=6)), R["coef"])


@row("`plot(fit)`")
def _():
    ax = BestSubset().fit(X, y).plot_subsets()
    names = [label.get_text() for label in ax.get_yticklabels()]
    cells = [cell.vertices[:4].mean(axis=0) for c in ax.collections for cell in c.get_paths()]
    drawn = {(round(size), names[round(place)]) for size, place in cells}
    assert drawn == {(i + 1, X.columns[j]) for i, j in np.argwhere(R["which"])}


@row("`refit(fit, size = 7)`")
def _():
    same(BestSubset().fit(X, y).at(size=6).ols().summary().table, R["refit"])


@row("A loop over folds")
def _():
    same(BestSubset("cv", cv=FOLDS).fit(X, y).path_["cv_mse"][1:], R["loop"])


@row("`summary(lm(y ~ ., data))`")
def _():
    same(OLS().fit(X, y).summary().table, R["lm"])


@row("`confint(fit)`")
def _():
    same(OLS().fit(X, y).conf_int(), R["confint"])


@row('`predict(fit, new, interval = "prediction")`')
def _():
    model = OLS().fit(X, y)
    same(np.column_stack([model.predict(NEW), model.predict_interval(NEW)]), R["predict"])


@row('`step(full, direction = "backward")`')
def _():
    same(coefficients(BackwardStepwise("aic").fit(X, y)), R["step"])


@row("`cv.glmnet(x, y)`")
def _():
    table = Lasso(GRID, cv=FOLDS).fit(X, y).path_
    same(table[["cv_mse", "cv_se"]].T, [R["cv"]["cvm"], R["cv"]["cvsd"]])


@row("`lambda = grid`")
def _():
    same(path(Lasso(alpha=GRID)), R["lasso"])


@row("`alpha = 0, lambda = grid`")
def _():
    same(path(Ridge(alpha=GRID * n / np.std(y))), R["ridge"])


@row("`alpha = 0.5, lambda = grid`")
def _():
    k = 0.5 + (1 - 0.5) / np.std(y)
    same(path(Lasso(alpha=GRID * k, l1_ratio=0.5 / k)), R["elastic"])


@row("`lambda.min`, `lambda.1se`")
def _():
    chosen = [Lasso(GRID, cv=FOLDS, rule=rule).fit(X, y).alpha_ for rule in ("min", "1se")]
    same(chosen, [R["cv"]["min"], R["cv"]["one_se"]])


@row("`nfolds = 5`, `foldid = id`")
def _():
    def errors(cv):
        return Lasso(GRID, cv=cv).fit(X, y).path_["cv_mse"]

    same(errors(PredefinedSplit(R["five"]["id"])), R["five"]["cvm"])
    same(errors(5), errors(KFold(5, shuffle=True, random_state=0)))


@row("`penalty.factor = f`")
def _():
    same(path(Lasso(GRID, penalty_factor=[1, 1, 0, 1, 1, 1, 0, 1])), R["unpenalised"])
    same(path(Lasso(GRID * p / (p - 2), include=["c", "g"])), R["unpenalised"])


@row("`lower.limits = 0`")
def _():
    same(path(Lasso(GRID, positive=True)), R["positive"])


@row("`relax = TRUE`, `gamma = g`")
def _():
    same(coefficients(Lasso(GRID[3], relax=True, gamma=0.25).fit(X, y)), R["relaxed"])


@row("`lm(log(y) ~ . + offset(b), data)`")
def _():
    same(coefficients(OLS(formula="log(y) ~ . + offset(b)").fit(X.assign(y=y))), R["offset"])


@row("`plot(fit)`, `hatvalues(fit)`")
def _():
    axes = OLS().fit(X, y).plot_diagnostics(X, y)
    same(axes[2].collections[0].get_offsets()[:, 0], R["hatvalues"])


@row("`scoreplot(fit)`, `loadingplot(fit)`")
def _():
    model = PCR(2).fit(X, y)
    points = model.plot_scores(X).collections[0].get_offsets()[:3] * ((n - 1) / n) ** 0.5
    same(np.abs(points), np.abs(R["pcr"]["scores"])[:, :2])
    assert np.ravel(model.plot_loadings())[0].has_data()


@row("`step(glm(y ~ ., binomial, data))`")
def _():
    model = BackwardStepwise("aic", family="binomial", exclude=list("bfgh"))
    same(coefficients(model.fit(X, y > 7).at(size=3)), R["glm"]["step"])


@row("`glm(cbind(s, n - s) ~ ., binomial)`")
def _():
    model = BestSubset(family="binomial", size=p).fit(X, y.round() / 20, np.full(n, 20))
    same(coefficients(model), R["glm"]["trials"])


@row("`glm(y ~ a + offset(log(t)), poisson)`")
def _():
    model = BestSubset(family="poisson", formula="a + offset(log(f))", size=1)
    same(coefficients(model.fit(X, y.round())), R["glm"]["counts"])


@row("`dredge(fit)`", "`model.avg(models)`: full; conditional", "`sw(models)`")
def _():
    model, theirs = ModelAverage("aicc", n_top=100).fit(X, y), R["dredge"]
    same(model.top_models_.delta, theirs["delta"])
    same(np.c_[model.coef_, model.stderr_], theirs["full"])
    same(np.c_[model.conditional_coef_, model.conditional_stderr_], theirs["conditional"])
    same(model.inclusion_, theirs["sw"])


@row("`fixed`, `subset`, `m.lim`")
def _():
    rules = {"include": "a", "requires": {"c": "b"}, "conflicts": [["d", "e"]], "max_size": 4}
    same(ModelAverage("aicc", n_top=100, **rules).fit(X, y).top_models_.delta, R["dredge"]["ruled"])


@row('`bas.lm(y ~ ., data, prior = "BIC", modelprior = Bernoulli(q))$probne0`')
def _():
    same(ModelAverage("bic", prior_inclusion=0.2).fit(X, y).inclusion_, R["bas"])


@row('`coeftest(fit, vcov = vcovHC(fit, "HC3"))`')
def _():
    for number, theirs in enumerate(R["sandwich"]):
        same(OLS(covariance=f"hc{number}").fit(X, y).summary().table.stderr, theirs)


@row("`vcovCL(fit, cluster = g)`")
def _():
    model = OLS(covariance="cluster").fit(X, y, groups=FOLDS.test_fold)
    same(model.stderr_, R["clustered"][1:])


@row("`summary(PoSI(x, modelSZ = 1:3), df.err = n - p - 1)`")
def _():
    table = valid_intervals(BestSubset(max_size=3), X, y)
    assert table.attrs["constant"] == pytest.approx(R["posi"], rel=0.02)


@row("`coef(fit, s = a)`")
def _():
    for model in (Lasso(GRID).fit(X, y).at(alpha=GRID[3]), Lasso(alpha=GRID[3]).fit(X, y)):
        same(coefficients(model), R["lasso"][3])


@row('`plot(fit, xvar = "lambda")`, `plot(cv)`')
def _():
    model = Lasso(GRID, cv=FOLDS).fit(X, y)
    ends = {label.get_text(): label.xy[1] for label in model.plot_path(standardize=False).texts}
    same([ends.get(name, 0) for name in X], R["lasso"][-1][1:])
    same(model.plot_cv().lines[0].get_ydata().astype(float), R["cv"]["cvm"])


def predictions(model):
    counts = model.fit(X, y).path_["n_components"][1:]
    return np.transpose([model.at(n_components=k).predict(NEW) for k in counts])


@row('`pcr(y ~ ., data = data, scale = TRUE, validation = "CV")`', "`predict(fit, new, ncomp = 3)`")
def _():
    same(predictions(PCR()), R["pcr"]["fitted"])


@row("`plsr(...)`, `ncomp = 5`")
def _():
    same(predictions(PLS(max_components=5)), R["plsr"]["fitted"])


@row("`scale = FALSE`")
def _():
    same(predictions(PCR(standardize=False)), R["unscaled"])


@row("`scores(fit)`", "`loadings(fit)`, `explvar(fit)`")
def _():
    for model, theirs in [(PCR(p), R["pcr"]), (PLS(5), R["plsr"])]:
        signs = np.sign(np.sum(model.fit(X, y).loadings_ * theirs["loadings"], axis=0))
        same(signs * model.transform(NEW) * np.sqrt((n - 1) / n), theirs["scores"])
        same(signs * model.loadings_, theirs["loadings"])
        same(100 * model.explained_variance_ratio_, theirs["explvar"])


@row('`validationplot(fit, val.type = "MSEP")`')
def _():
    drawn = PCR(cv=FOLDS).fit(X, y).plot_cv().lines[0].get_ydata().astype(float)
    same(drawn[1:], R["pcr"]["msep"][1:])
    same(np.var(y) * (n / (n - 1)) ** 2, R["pcr"]["msep"][0])


def spread(values, weights, centred):
    mean = np.average(values, axis=0, weights=weights) if centred else 0
    return np.sqrt(np.average((values - mean) ** 2, axis=0, weights=weights))


@pytest.mark.parametrize(
    "case", REFERENCE["penalties"], ids=lambda case: "-".join(map(str, list(case.values())[:4]))
)
def test_conversion_of_penalties(case):
    weights, centred = WEIGHTS if case["weighted"] else np.ones(n), case["intercept"]
    columns, sy = X.to_numpy(), spread(y.to_numpy(), weights, centred)
    k = case["alpha"] + (1 - case["alpha"]) / sy
    a, r = case["lambda"] * k, case["alpha"] / k
    c = r + (1 - r) * sy
    same([r / c, a * c], [case["alpha"], case["lambda"]])
    if r:
        ours = Lasso(a, r)
        theirs = linear_model.ElasticNet(a, l1_ratio=r, tol=1e-14, max_iter=10**6)
    else:
        ours, theirs = Ridge(a * weights.sum()), linear_model.Ridge(a * weights.sum())
    ours.set_params(fit_intercept=centred, standardize=case["standardize"])
    scale = spread(columns, weights, centred) if case["standardize"] else 1
    theirs.set_params(fit_intercept=centred).fit(columns / scale, y, weights)
    same(ours.fit(X, y, weights).coef_, theirs.coef_ / scale)
    if case["standardize"] and not centred:  # glmnet still scales about the means
        scale = spread(columns, weights, True)
        ours.set_params(standardize=False).fit(columns / scale, y, weights)
        same([ours.intercept_, *ours.coef_ / scale], case["coef"])
    else:
        same(coefficients(ours), case["coef"])
