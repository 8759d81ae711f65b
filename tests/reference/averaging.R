# Writes averaging.json, from MuMIn's dredge and model.avg on its copy of Hald's cement data.
library(MuMIn)
data(Cement)
options(na.action = "na.fail")
average <- function(rank) {
  models <- dredge(lm(y ~ X1 + X2 + X3 + X4, Cement), rank = rank)
  fit <- model.avg(models, revised.var = TRUE)
  names <- c("(Intercept)", paste0("X", 1:4))
  table <- function(full) unname(coefTable(fit, full = full, adjust.se = FALSE)[names, 1:2])
  list(
    df = models$df, loglik = models$logLik, criterion = models[[match("delta", names(models)) - 1]], delta = models$delta,
    weight = as.numeric(models$weight), inclusion = as.numeric(sw(fit)[names[-1]]),
    full = table(TRUE), conditional = table(FALSE)
  )
}
answers <- list(
  version = as.character(packageVersion("MuMIn")), data = Cement,
  aicc = average("AICc"), aic = average("AIC"), bic = average("BIC")
)
writeLines(jsonlite::toJSON(answers, digits = NA, auto_unbox = TRUE), "averaging.json")
