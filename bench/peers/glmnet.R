source("peers/serve.R")
require_peer("glmnet")
glmnet.control(fdev = 0, devmax = 1)  # fit every penalty

# `fit(X, y)` on all the rows and on each training set. cv.glmnet would interpolate penalties.
cross_validate <- function(fit, X, y, folds) {
  fit(X, y)
  rowSums(sapply(unique(folds), function(fold) {
    test <- folds == fold
    colSums((predict(fit(X[!test, ], y[!test]), X[test, ]) - y[test])^2)
  })) / length(y)
}

serve(
  lasso = function(X, y, folds, grid) {
    cross_validate(function(X, y) glmnet(X, y, lambda = grid), X, y, folds)
  },
  # The cross-validated errors or, if there is one penalty, its RSS.
  sparse_lasso = function(data, rows, starts, y, folds, grid, is_tight) {
    X <- new("dgCMatrix",
      x = data, i = as.integer(rows), p = as.integer(starts), Dim = c(length(y), length(starts) - 1L)
    )
    fit <- function(X, y) glmnet(X, y, lambda = grid, thresh = if (is_tight) 1e-13 else 1e-7)
    if (length(grid) > 1) cross_validate(fit, X, y, folds) else sum((predict(fit(X, y), X) - y)^2)
  },
  ridge = function(X, y, folds, grid) {
    fit <- function(X, y) {
      glmnet(X, y, alpha = 0, lambda = grid * sqrt(mean((y - mean(y))^2)) / length(y))
    }
    cross_validate(fit, X, y, folds)
  }
)
