# The method of Dannemann and Holzmann (2008): nlm on a scaled forward pass.
# Arguments: a table with a series of angles in each row, and one with a start in each row.
# Prints, for each series, the best log-likelihood and the CPU seconds.

loss <- function(theta, y) {
  leaving <- plogis(theta[1:2])
  kappa <- exp(pmin(theta[4:5], 9))
  moves <- matrix(c(1 - leaving[1], leaving[2], leaving[1], 1 - leaving[2]), 2)
  density <- exp(outer(kappa, cos(y - theta[3]) - 1)) / (2 * pi * besselI(kappa, 0, TRUE))
  law <- rev(leaving) / sum(leaving)
  total <- 0
  for (t in seq_along(y)) {
    law <- law * density[, t]
    scale <- sum(law)
    total <- total + log(scale)
    law <- (law / scale) %*% moves
  }
  if (is.finite(total)) -total else 1e10
}

tables <- lapply(commandArgs(TRUE), function(path) unname(as.matrix(read.table(path))))
series <- tables[[1]]
starts <- tables[[2]]
invisible(nlm(loss, starts[1, ], y = series[1, ])) # byte-compiles the loss, off the clock
for (i in seq_len(nrow(series))) {
  spent <- system.time(
    ends <- apply(starts, 1, function(start) nlm(loss, start, y = series[i, ])$minimum)
  )
  cat(sprintf("%.10f %.4f\n", -min(ends), spent[["user.self"]] + spent[["sys.self"]]))
}
