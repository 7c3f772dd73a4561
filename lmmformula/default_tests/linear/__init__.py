"""ANOVA and regression: the comparison of linear models, and estimates averaged over them."""
