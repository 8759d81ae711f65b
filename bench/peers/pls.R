source("peers/serve.R")
require_peer("pls")

task <- function(method) {
  function(X, y, folds, grid) {
    segments <- split(seq_along(y), folds)
    fit <- mvr(y ~ X, ncomp = max(grid), method = method, scale = TRUE, validation = "CV",
               segments = segments)
    squares <- (fit$validation$pred[, 1, ] - y)^2
    colMeans(squares)
  }
}

# Row by row, the spectrum and then the octane number.
gasoline_table <- function() t(cbind(unclass(pls::gasoline$NIR), pls::gasoline$octane))

serve(pls = task("kernelpls"), pcr = task("svdpc"), gasoline = gasoline_table)
