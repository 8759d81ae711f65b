# The R side of a peer's process. serve.py describes the files and the output.

require_peer <- function(package) {
  if (!suppressMessages(suppressWarnings(require(package, character.only = TRUE)))) quit(status = 3)
}

read_input <- function(path) {
  values <- readBin(path, "double", file.size(path) / 8)
  data <- values[-seq_len(1 + values[1])]
  if (values[1] == 2) matrix(data, values[2], byrow = TRUE) else data
}

# R's clock ticks in milliseconds, so quick tasks are timed in batches.
best_time <- function(work, budget) {
  clock <- function() sum(proc.time()[1:2])
  best <- Inf
  end <- clock() + budget
  while (is.infinite(best) || clock() < end) {
    start <- clock()
    runs <- 0
    while (clock() - start < 0.05) {
      answer <- work()
      runs <- runs + 1
    }
    best <- min(best, (clock() - start) / runs)
  }
  c(best, answer)
}

serve <- function(...) {
  arguments <- commandArgs(trailingOnly = TRUE)
  names <- list.files(arguments[2])
  inputs <- setNames(lapply(file.path(arguments[2], names), read_input), names)
  task <- list(...)[[arguments[1]]]
  result <- best_time(function() do.call(task, inputs), as.numeric(arguments[3]))
  cat("\n[", paste(sprintf("%.17g", result), collapse = ","), "]\n", sep = "")
}
