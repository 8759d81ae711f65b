# Writes families.json: what R's glm says of some public tables. Run it from this folder.
library(sandwich)

describe <- function(fit) {
  fit <- update(fit, control = glm.control(1e-14, 100))
  # Once more, so that the weights behind the standard errors are those of the estimates.
  fit <- update(fit, start = coef(fit))
  list(
    coef = unname(coef(fit)), deviance = deviance(fit), aic = AIC(fit), bic = BIC(fit),
    stderr = unname(sqrt(diag(vcov(fit)))), hc3 = unname(sqrt(diag(vcovHC(fit, "HC3")))),
    dispersion = sum(residuals(fit, "pearson")^2) / df.residual(fit),
    leverage = unname(hatvalues(fit)), fitted = unname(fitted(fit))
  )
}

insurance <- transform(MASS::Insurance, Group = as.character(Group), Age = as.character(Age))
insurance$Group <- factor(insurance$Group, sort(unique(insurance$Group), method = "radix"))
insurance$Age <- factor(insurance$Age, sort(unique(insurance$Age), method = "radix"))
births <- glm(low ~ age + lwt + factor(race) + smoke + ptl + ht + ui + ftv, binomial, MASS::birthwt)
answers <- list(
  birthwt = describe(births),
  birthwt_step = attr(terms(step(births, trace = 0)), "term.labels"),
  menarche = describe(glm(Menarche / Total ~ Age, binomial, MASS::menarche, weights = Total)),
  insurance = describe(glm(Claims ~ Group + Age + offset(log(Holders)), poisson, insurance)),
  quine = describe(glm(Days ~ Eth + Sex + Age + Lrn, poisson, MASS::quine))
)
jsonlite::write_json(answers, "families.json", digits = NA, auto_unbox = TRUE)
