"""What is computed from the draws: the summary, predictions, marginal means and saved fits."""
