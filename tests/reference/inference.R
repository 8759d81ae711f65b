# Writes inference.json: the numbers of R's sandwich and PoSI. Run it in this folder.
library(sandwich)
library(PoSI)

data <- with(mtcars, data.frame(wt, hp, cyl = paste0("c", cyl), twice = 2 * wt, qsec, mpg))
w <- 0.5 + (seq_len(nrow(data)) - 1) %% 5 / 2
groups <- paste0("g", mtcars$carb)
new <- data[c(1, 15, 20), ]

answers <- function(fit) {
  kinds <- list(hc0 = "HC0", hc1 = "HC1", hc2 = "HC2", hc3 = "HC3", cluster = NA)
  kept <- !is.na(coef(fit))
  b <- coef(fit)[kept]
  slopes <- names(b) != "(Intercept)"
  rows <- model.matrix(fit)[rownames(new), kept]
  lapply(kinds, function(kind) {
    v <- if (is.na(kind)) vcovCL(fit, cluster = groups) else vcovHC(fit, type = kind)
    wald <- tryCatch(sum(b[slopes] * solve(v[slopes, slopes], b[slopes])), error = function(e) NA)
    list(
      stderr = unname(sqrt(diag(v))), f = wald / sum(slopes), df = df.residual(fit),
      fit_stderr = unname(sqrt(diag(rows %*% v %*% t(rows))))
    )
  })
}

x <- as.matrix(mtcars[, c("wt", "hp", "qsec", "disp", "drat", "cyl", "gear")])
constant <- function(sizes) {
  set.seed(1)
  found <- PoSI(x, modelSZ = sizes, Nsim = 200000, verbose = 0)
  summary(found, confidence = c(0.95, 0.99), df.err = nrow(x) - ncol(x) - 1, digits = 5)[, 1]
}

jsonlite::write_json(list(
  versions = sapply(c("base", "sandwich", "PoSI"), function(p) format(packageVersion(p)), simplify = FALSE),
  sandwich = list(
    plain = answers(lm(mpg ~ ., data)),
    weighted = answers(lm(mpg ~ ., data, weights = w)),
    no_intercept = answers(lm(mpg ~ 0 + ., data, weights = w))
  ),
  posi = list(all = constant(1:7), up_to_2 = constant(1:2), just_6 = constant(6))
), "inference.json", auto_unbox = TRUE, digits = NA)
