source("peers/serve.R")
require_peer("PoSI")

serve(constant = function(X) {
  found <- PoSI(X, Nsim = 1000, verbose = 0)
  summary(found, confidence = 0.95, df.err = nrow(X) - ncol(X) - 1)[1, 1]
})
