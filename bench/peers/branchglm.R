source("peers/serve.R")
require_peer("BranchGLM")

least_bic <- function(family, link) {
  function(X, y) {
    found <- VariableSelection(
      y ~ ., data.frame(X, y), family, link,
      type = "switch branch and bound", metric = "BIC", showprogress = FALSE
    )
    found$bestmetrics[1]
  }
}

serve(binomial = least_bic("binomial", "logit"), poisson = least_bic("poisson", "log"))
