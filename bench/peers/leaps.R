source("peers/serve.R")
require_peer("leaps")

# The RSS of sizes 1 to `largest`. On wide data leaps warns of dependencies.
task <- function(method) {
  function(X, y, largest = ncol(X)) {
    fit <- suppressWarnings(regsubsets(X, y, nvmax = largest, method = method, really.big = TRUE))
    fit$ress[1 + seq_len(largest)]
  }
}

serve(every_size = task("exhaustive"), forward = task("forward"), backward = task("backward"))
