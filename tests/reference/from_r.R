# Writes from_r.json: what R gives for the rows of docs/from-r.md, and for the conversions of
# penalties in docs/definitions.md. Run it in this folder.
library(leaps)
library(lmSubsets)
library(glmnet)
library(pls)
library(MuMIn)
library(BAS)
library(sandwich)
library(PoSI)

data <- with(data.frame(state.x77), data.frame(
  a = Illiteracy, b = Life.Exp, c = HS.Grad, d = Frost, e = Income, f = Population / 100,
  g = Area / 1000, h = state.center$x, y = Murder
))
x <- as.matrix(data[, 1:8])
y <- data$y
n <- nrow(x)
w <- 0.5 + (seq_len(n) - 1) %% 5 / 2
id <- (seq_len(n) - 1) %% 7 + 1
new <- data[1:3, ]
grid <- c(4, 2, 1, 0.5, 0.2, 0.1, 0.03, 0.01)

rss <- function(...) summary(regsubsets(..., data = data))$rss
padded <- function(b) unname(replace(setNames(numeric(9), c("(Intercept)", colnames(x))), names(b), b))
net <- function(...) unname(t(as.matrix(coef(glmnet(..., thresh = 1e-22, maxit = 1e7)))))
validated <- function(...) cv.glmnet(x, y, lambda = grid, thresh = 1e-22, maxit = 1e7, ...)
subsets <- regsubsets(y ~ ., data, nvmax = 19)
ols <- lm(y ~ ., data)
cv <- validated(foldid = id)
set.seed(1)
five <- validated(nfolds = 5, keep = TRUE)
segments <- unname(split(seq_len(n), id))
pc <- pcr(y ~ ., data = data, scale = TRUE, validation = "CV", segments = segments)
pl <- plsr(y ~ ., data = data, scale = TRUE, ncomp = 5)
msep <- drop(MSEP(pc, estimate = "CV")$val)
fold_errors <- sapply(1:7, function(k) {
  fit <- regsubsets(y ~ ., data[id != k, ])
  sapply(1:8, function(d) sum((y - cbind(1, x) %*% padded(coef(fit, d)))[id == k]^2))
})

whole <- lm(y ~ ., data, na.action = na.fail)
models <- dredge(whole)
averaged <- function(full) unname(coefTable(model.avg(models), full = full, adjust.se = FALSE)[colnames(x), 1:2])
ruled <- dredge(whole, fixed = "a", subset = (b | !c) & !(d & e), m.lim = c(0, 4))
relaxed <- glmnet(x, y, lambda = grid, relax = TRUE, thresh = 1e-22, maxit = 1e7)
exact <- glm.control(1e-14)

page <- list(
  regsubsets = list(summary(subsets)$rss, deviance(lmSubsets(y ~ ., data), size = 2:9)),
  lmSelect = padded(coef(lmSelect(y ~ ., data, penalty = "BIC"))),
  nvmax = list(rss(y ~ ., nvmax = 3), deviance(lmSubsets(y ~ ., data, nmax = 4))),
  nbest = rss(y ~ ., nbest = 2),
  force = summary(regsubsets(x[, c(7, 2:6, 8, 1)], y, force.in = 1, force.out = 8))$rss,
  weights = summary(regsubsets(x, y, weights = w))$rss,
  intercept = summary(regsubsets(x, y, intercept = FALSE))$rss,
  interactions = rss(y ~ (a + b + c)^2),
  method = lapply(c("forward", "backward", "seqrep"), function(m) rss(y ~ ., method = m)),
  summary = summary(subsets)[c("rss", "rsq", "adjr2", "cp")],
  coef = padded(coef(subsets, 6)),
  which = unname(summary(subsets)$which[, -1]),
  refit = unname(coef(summary(refit(lmSubsets(y ~ ., data), size = 7)))),
  loop = rowSums(fold_errors) / n,
  lm = unname(coef(summary(ols))),
  confint = unname(confint(ols)),
  predict = unname(predict(ols, new, interval = "prediction")),
  step = padded(coef(step(ols, direction = "backward", trace = 0))),
  offset = unname(coef(lm(log(y) ~ . + offset(b), data))),
  hatvalues = unname(hatvalues(ols)),
  glm = list(
    step = padded(coef(step(glm(y > 7 ~ a + c + d + e, binomial, data, control = exact), trace = 0))),
    trials = unname(coef(glm(cbind(round(y), 20 - round(y)) ~ ., binomial, data, control = exact))),
    counts = unname(coef(glm(round(y) ~ a + offset(log(f)), poisson, data, control = exact)))
  ),
  dredge = list(
    delta = models$delta[1:100], ruled = ruled$delta, full = averaged(TRUE), conditional = averaged(FALSE),
    sw = as.numeric(sw(models)[colnames(x)])
  ),
  bas = bas.lm(y ~ ., data, prior = "BIC", modelprior = Bernoulli(0.2))$probne0[-1],
  sandwich = lapply(c("HC0", "HC1", "HC2", "HC3"), function(type) unname(sqrt(diag(vcovHC(ols, type))))),
  clustered = unname(sqrt(diag(vcovCL(ols, cluster = id)))),
  posi = summary(PoSI(x, modelSZ = 1:3, Nsim = 20000, verbose = 0), df.err = n - ncol(x) - 1)[1, 1],
  positive = net(x, y, lambda = grid, lower.limits = 0),
  relaxed = unname(drop(as.matrix(coef(relaxed, s = grid[4], gamma = 0.25)))),
  cv = list(cvm = cv$cvm, cvsd = cv$cvsd, min = cv$lambda.min, one_se = cv$lambda.1se),
  five = list(id = five$foldid, cvm = five$cvm),
  lasso = net(x, y, lambda = grid),
  elastic = net(x, y, alpha = 0.5, lambda = grid),
  ridge = net(x, y, alpha = 0, lambda = grid),
  unpenalised = net(x, y, lambda = grid, penalty.factor = c(1, 1, 0, 1, 1, 1, 0, 1)),
  pcr = list(
    fitted = unname(drop(predict(pc, new))), scores = unname(unclass(scores(pc))[1:3, ]),
    loadings = unname(unclass(loadings(pc))[, ]), explvar = unname(explvar(pc)), msep = unname(msep)
  ),
  plsr = list(
    fitted = unname(drop(predict(pl, new))), scores = unname(unclass(scores(pl))[1:3, ]),
    loadings = unname(unclass(loadings(pl))[, ]), explvar = unname(explvar(pl))
  ),
  unscaled = unname(drop(predict(pcr(y ~ ., data = data, scale = FALSE), new)))
)

settings <- expand.grid(
  alpha = c(0, 0.4, 1), intercept = c(TRUE, FALSE), standardize = c(TRUE, FALSE),
  weighted = c(TRUE, FALSE)
)
penalties <- lapply(seq_len(nrow(settings)), function(i) {
  s <- settings[i, ]
  coef <- net(x, y,
    alpha = s$alpha, lambda = 0.5, intercept = s$intercept, standardize = s$standardize,
    weights = if (s$weighted) w else rep(1, n)
  )
  c(as.list(s), lambda = 0.5, coef = list(drop(coef)))
})

versions <- sapply(c("base", "leaps", "lmSubsets", "glmnet", "pls", "MuMIn", "BAS", "sandwich", "PoSI"), packageDescription, fields = "Version")
jsonlite::write_json(
  list(versions = as.list(versions), data = as.list(data), grid = grid, page = page, penalties = penalties),
  "from_r.json",
  auto_unbox = TRUE, digits = I(15)
)
