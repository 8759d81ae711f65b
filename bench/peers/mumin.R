source("peers/serve.R")
require_peer("MuMIn")
options(na.action = "na.fail")

# The standard errors of the full average by BIC.
average <- function(X, y) {
  table <- data.frame(X, y)
  models <- suppressMessages(dredge(lm(y ~ ., table), rank = "BIC"))
  coefTable(model.avg(models), full = TRUE, adjust.se = FALSE)[names(table)[seq_len(ncol(X))], 2]
}

# Each model's weight alone, as dredge gives it with no average.
weights <- function(X, y) {
  table <- data.frame(X, y)
  suppressMessages(dredge(lm(y ~ ., table), rank = "BIC"))$weight[1:10]
}

serve(stderr = average, weights = weights)
