# depmixS4's EM for normal emissions, from given values.
# Arguments: a table (id, value, next_x), the starting values (a row for each state: its mean, its
# sd and its transitions), the formula of the transitions, and the gain at which EM stops.
# Prints the log-likelihood, and the CPU seconds of the faster of two fits.

suppressPackageStartupMessages(library(depmixS4))

arguments <- commandArgs(TRUE)
rows <- read.csv(arguments[1])
start <- unname(as.matrix(read.table(arguments[2])))
formula <- as.formula(arguments[3])
states <- nrow(start)
moves <- start[, -(1:2)]
if (length(all.vars(formula))) moves <- cbind(moves, 0 * moves) # slopes of zero
control <- em.control(
  maxit = 100, tol = as.numeric(arguments[4]), crit = "absolute", random.start = FALSE
)

fitted <- function() {
  model <- depmix(
    value ~ 1, rows, states, formula,
    ntimes = rle(rows$id)$lengths, respstart = c(t(start[, 1:2])), trstart = c(t(moves))
  )
  capture.output(found <- fit(model, emcontrol = control))
  stopifnot(grepl("converged", found@message))
  found
}

seconds <- Inf
for (attempt in 1:2) {
  spent <- system.time(found <- fitted())
  seconds <- min(seconds, spent[["user.self"]] + spent[["sys.self"]])
}
cat(sprintf("%.10f %.4f\n", logLik(found), seconds))
