# Writes lasso.json: glmnet's answers under penalty factors, bounds, relaxation and mixtures, alone
# and together. Run it in this folder.
library(glmnet)
glmnet.control(fdev = 0, devmax = 1)
set.seed(1)

draw <- function(n, p) {
  x <- matrix(rnorm(n * p), n) + rnorm(n) / 2
  y <- x[, 1:6] %*% c(2, -1.5, 1, -1, 0.7, 0.5) + rnorm(n)
  list(
    x = round(sweep(x + 0.3, 2, runif(p, 0.5, 3), "*"), 2), y = round(drop(y) + 1, 2),
    w = round(runif(n, 0.2, 3), 1), fold = rep_len(1:4, n),
    factors = c(0.5, 0, 2, Inf, 0, round(runif(p - 5, 0.3, 3), 1))
  )
}
tables <- list(tall = draw(40, 8), wide = draw(20, 30))
grid <- c(8, 4, 1, 0.3, 0.1, 0.02)

flags <- c("factors", "positive", "relax", "mixed", "weighted", "standardize", "intercept")
settings <- expand.grid(setNames(rep(list(c(FALSE, TRUE)), 7), flags))
# A quarter of the combinations, in which any three flags still take all their values together.
settings <- settings[rowSums(settings[c(1, 2, 3, 5)]) %% 2 == 0 & rowSums(settings[c(1, 2, 4, 6, 7)]) %% 2 == 0, ]

answer <- function(name, s) {
  d <- tables[[name]]
  # glmnet scales y, and without an intercept scales columns by their deviations about the mean.
  # docs/lasso.md has both conversions, which are made here for each training set.
  fit <- function(rows) {
    x <- d$x[rows, ]
    y <- d$y[rows]
    w <- if (s$weighted) d$w[rows] else rep(1, sum(rows))
    spread <- function(v) sqrt(weighted.mean((v - s$intercept * weighted.mean(v, w))^2, w))
    units <- if (s$standardize && !s$intercept) apply(x, 2, spread) else rep(1, ncol(x))
    ratio <- if (s$mixed) 0.6 else 1
    c <- ratio + (1 - ratio) * spread(y)
    model <- do.call(glmnet, list(
      x = sweep(x, 2, units, "/"), y = y, weights = w, alpha = ratio / c, lambda = grid * c,
      penalty.factor = if (s$factors) d$factors else rep(1, ncol(x)), relax = s$relax,
      lower.limits = if (s$positive) 0 else -Inf, upper.limits = Inf, intercept = s$intercept,
      standardize = s$standardize && s$intercept, thresh = 1e-24, maxit = 1e8
    ))
    blends <- lapply(if (s$relax) c(1, 0.5) else 1, function(g) as.matrix(coef(model, gamma = g)))
    order <- order(rep(seq_along(grid), length(blends)))
    unname(t(do.call(cbind, blends)[, order] / c(1, units)))
  }
  w <- if (s$weighted) d$w else rep(1, length(d$y))
  squares <- sapply(1:4, function(k) {
    colSums((w * (d$y - cbind(1, d$x) %*% t(fit(d$fold != k)))^2)[d$fold == k, ])
  })
  c(list(table = name), as.list(s), list(coef = fit(d$fold > 0), cvm = rowSums(squares) / sum(w)))
}

validated <- function(d) {
  lambda <- 3 * 0.8^(0:24)
  cv <- cv.glmnet(d$x, d$y,
    weights = d$w, lambda = lambda, foldid = d$fold, relax = TRUE, thresh = 1e-24, maxit = 1e8
  )$relaxed
  by_row <- function(name) c(t(sapply(rev(cv$statlist), `[[`, name)))
  list(
    lambda = lambda, cvm = by_row("cvm"), cvsd = by_row("cvsd"),
    min = c(cv$lambda.min, cv$gamma.min), `1se` = c(cv$lambda.1se, cv$gamma.1se)
  )
}

cases <- lapply(names(tables), function(name) {
  lapply(seq_len(nrow(settings)), function(i) answer(name, settings[i, ]))
})
tops <- lapply(tables, function(d) glmnet(d$x, d$y, penalty.factor = d$factors, thresh = 1e-24)$lambda[1])
jsonlite::write_json(
  list(
    glmnet = packageDescription("glmnet")$Version, tables = tables, grid = grid, tops = tops,
    cases = unlist(cases, recursive = FALSE), validated = lapply(tables, validated)
  ),
  "lasso.json",
  auto_unbox = TRUE, digits = I(10)
)
