# bayesm's hierarchical logit of the margarine panel: Rscript margarine_bayesm.R [ITERATIONS]
# It prints the CPU time, and the lowest bulk ESS among the tastes' means, SDs and correlations.
library(bayesm)
data(margarine)
iterations <- as.integer(c(commandArgs(TRUE), 20000)[1])
households <- lapply(split(margarine$choicePrice, margarine$choicePrice$hhid), function(own) {
  list(y = own$choice, X = createX(10, 1, NULL, as.matrix(own[, 3:12]), NULL, INT = TRUE, base = 1))
})
set.seed(1)
invisible(capture.output(fit <- rhierMnlRwMixture(
  list(p = 10, lgtdata = households), list(ncomp = 1), list(R = iterations, keep = iterations / 4000, nprint = 0)
)))
draws <- t(sapply(tail(fit$nmix$compdraw, 3200), function(draw) {
  covariance <- crossprod(solve(draw[[1]]$rooti))
  c(draw[[1]]$mu, sqrt(diag(covariance)), cov2cor(covariance)[lower.tri(covariance)])
}))
cat(sum(proc.time()[1:2]), "CPU s, lowest ESS", min(apply(draws, 2, posterior::ess_bulk)), "\n")
