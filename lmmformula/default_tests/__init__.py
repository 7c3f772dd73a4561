"""t-tests, correlations, counts, ANOVA and regression, by quadrature and closed forms."""
