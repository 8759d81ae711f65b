source("peers/serve.R")
require_peer("pls")

task <- function(method) {
  function(X, y, folds, grid) {
    segments <- split(seq_along(y), folds)
    fit <- mvr(y ~ X, ncomp = max(grid), method = method, scale = TRUE, validation = "CV",
               segments = segments)
    squares <- (fit$validation$pred[, 1, ] - y)^2
    rowMeans(sapply(segments, function(test) colMeans(squares[test, ])))
  }
}

serve(pls = task("kernelpls"), pcr = task("svdpc"))
