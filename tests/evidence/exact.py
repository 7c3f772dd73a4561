"""Marginal likelihoods of small normal models by closed form and quadrature, to test against."""

import numpy as np
from scipy import special, stats


def log_evidence(y, X, covariance, sigmas, sigma_logpdf, extra=0.0):
    """Of y ~ N(X b, sigma^2 I + extra) with b ~ N(0, covariance), over an even grid of sigma."""
    values, axes = np.linalg.eigh(X @ covariance @ X.T + extra)
    variances = values.clip(0) + sigmas[:, None] ** 2
    logp = stats.norm.logpdf(axes.T @ y, scale=np.sqrt(variances)).sum(axis=1)
    step = sigmas[1] - sigmas[0] if len(sigmas) > 1 else 1.0
    return special.logsumexp(logp + sigma_logpdf(sigmas)) + np.log(step)
