source("peers/serve.R")
require_peer("BAS")

# Inclusion probabilities by BIC, from every model.
inclusion <- function(X, y) {
  fit <- bas.lm(
    y ~ ., data.frame(X, y),
    prior = "BIC", modelprior = uniform(), method = "deterministic", n.models = 2^ncol(X)
  )
  fit$probne0[-1]
}

serve(inclusion = inclusion)
