"""Bayes factors, marginal likelihoods and model comparison."""
