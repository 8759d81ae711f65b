source("peers/serve.R")
require_peer("lmSubsets")

named <- function(X) `colnames<-`(X, paste0("x", seq_len(ncol(X))))

serve(
  every_size = function(X, y) {
    rss <- lmSubsets(named(X), y)$submodel$RSS
    rss[!is.na(rss)]
  },
  bic = function(X, y) {
    fit <- lmSelect(named(X), y, penalty = "BIC")
    # lmSelect never offers the model with the intercept alone.
    tss <- sum((y - mean(y))^2)
    penalty <- length(y)^((length(variable.names(fit)) - 1) / length(y))
    min(deviance(fit) * penalty, tss)
  }
)
