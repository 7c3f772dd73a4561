"""The model on arrays of draws: prior draws, linear predictors and simulated responses."""
