# Writes formulas.json: R's lm under left sides and offsets, with its diagnostics.
# Run it in this folder.
data <- with(mtcars, data.frame(mpg, wt, hp, qsec, cyl = paste0("c", cyl), twice = 2 * wt))
w <- 0.5 + (seq_len(nrow(data)) - 1) %% 5 / 2
formulas <- c(
  "log(mpg) ~ . - twice",
  "mpg ~ . - twice + offset(sqrt(qsec))",
  "100 / mpg - wt ~ . - twice",
  "mpg ~ wt + twice + cyl + offset(-hp / 20) + offset(log(qsec))",
  "mpg > 20 ~ wt * cyl",
  "sqrt(mpg) ~ 0 + wt + hp + offset(qsec)"
)
answer <- function(formula, weighted) {
  fit <- lm(as.formula(formula), data, weights = if (weighted) w)
  new <- predict(fit, transform(data[1:3, ], hp = hp + 7, qsec = qsec / 2), interval = "confidence")
  list(
    formula = formula, weighted = weighted, coef = unname(coef(fit)), rss = deviance(fit),
    aic = AIC(fit), new = unname(new), fitted = unname(fitted(fit)),
    rstandard = unname(rstandard(fit)), hat = unname(hatvalues(fit)),
    cook = unname(cooks.distance(fit)), press = sum(rstandard(fit, type = "predictive")^2)
  )
}
cases <- unname(c(lapply(formulas, answer, FALSE), lapply(formulas, answer, TRUE)))
jsonlite::write_json(
  list(data = data, cases = cases), "formulas.json",
  digits = 13, auto_unbox = TRUE, na = "null"
)
