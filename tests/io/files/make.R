# Writes classes.RData, the columns of R's classes that the tests read.
library(bit64)
library(haven)
known <- data.frame(
  long = as.integer64(c("9007199254740993", "9007199254740992", NA)),
  short = as.integer64(c(-5, NA, 1700000000123)),
  day = as.Date(c("2024-02-29", NA, "1969-12-31")),
  moment = as.POSIXct(c("2024-02-29 12:00:00", NA, "2024-07-01 12:00:00"), tz = "Europe/Berlin"),
  wait = as.difftime(c(1.5, NA, 3), units = "mins"),
  truth = c(TRUE, NA, FALSE),
  count = 1:3
)
known$ranged <- labelled_spss(c(20, 998, 35), c(refused = 998), na_range = c(990, Inf))
known$coded <- labelled_spss(c("m", "x", "f"), c(male = "m", female = "f"), na_values = "x")
known$tagged <- labelled(c(1, tagged_na("a"), 2), c(yes = 1, no = 2, absent = tagged_na("a")))
known$z <- scale(c(1, 2, 3))
known$pair <- cbind(1:3, 4:6)
known$named <- factor(c("a", "b", "c"))
contrasts(known$named) <- "contr.helmert"
odd_class <- data.frame(x = 1:2)
odd_class$money <- structure(c(1, 2), class = "currency")
odd_attribute <- data.frame(x = structure(c(1, 2), scale_factor = 1000))
nested <- data.frame(x = I(list(1, 2:3)))
model <- lm(mpg ~ wt, mtcars[1:3, ], model = FALSE)
save(known, odd_class, odd_attribute, nested, model, file = "classes.RData")
