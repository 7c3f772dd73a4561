# Fit cases of calls.json with brms, at its defaults on one core: Rscript fit.R CASE...
suppressMessages({library(brms); library(jsonlite)})
Sys.setenv(R_MAKEVARS_USER = tempfile())
writeLines("CXX17FLAGS += -O3 -march=native -DTBB_INTERFACE_NEW", Sys.getenv("R_MAKEVARS_USER"))
cpu <- function() sum(proc.time()[c(1, 2, 4, 5)])
data <- read.csv("data.csv")
A <- as.matrix(read.csv("kinship.csv", row.names = 1))
for (name in commandArgs(TRUE)) {
  call <- lapply(read_json("calls.json")[[name]], function(text) eval(str2lang(text)))
  start <- cpu()
  fit <- brm(call$formula, data, call$family, call$prior, data2 = list(A = A), seed = 1, refresh = 0)
  seconds <- cpu() - start
  names <- grep("^(Intercept|r_|s_|lp|Ymi|Yl|Xme|disc$|bias$)", variables(fit), value = TRUE, invert = TRUE)
  table <- posterior::summarise_draws(as_draws_array(fit, names), "mean", "sd", mcse = "mcse_mean", "rhat")
  found <- list(version = as.character(packageVersion("brms")), cpu_total = seconds,
                divergences = rstan::get_num_divergent(fit$fit), summary = as.data.frame(table[table$sd > 0, ]))
  if (any(grepl("^sds_", names))) {
    curve <- posterior::as_draws_matrix(posterior_epred(fit, data[1:25, ]))
    found$curve <- as.data.frame(posterior::summarise_draws(curve, "mean", "sd", mcse = "mcse_mean"))[-1]
  }
  write_json(found, paste0(name, ".json"), auto_unbox = TRUE, digits = I(5))
}
