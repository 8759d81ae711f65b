source("peers/serve.R")
require_peer("lmSubsets")

named <- function(X) `colnames<-`(X, paste0("x", seq_len(ncol(X))))

serve(
  every_size = function(X, y) {
    rss <- lmSubsets(named(X), y)$submodel$RSS
    rss[!is.na(rss)]
  },
  bic = function(X, y) deviance(lmSelect(named(X), y, penalty = "BIC"))
)
