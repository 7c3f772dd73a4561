"""Marginal likelihoods of small normal models by closed form and quadrature, to test against."""

import numpy as np
import pytest
from scipy import special, stats


def log_evidence(y, X, covariance, sigmas, sigma_logpdf, extra=0.0):
    """Of y ~ N(X b, sigma^2 I + extra) with b ~ N(0, covariance), over an even grid of sigma."""
    values, axes = np.linalg.eigh(X @ covariance @ X.T + extra)
    variances = values.clip(0) + sigmas[:, None] ** 2
    logp = stats.norm.logpdf(axes.T @ y, scale=np.sqrt(variances)).sum(axis=1)
    step = sigmas[1] - sigmas[0] if len(sigmas) > 1 else 1.0
    return special.logsumexp(logp + sigma_logpdf(sigmas)) + np.log(step)


def agrees(result, exact, slack=0.005):
    """Within four of the reported errors; the slack is for the exact value's own grid."""
    assert result.log_bf10_se < 0.08
    assert result.log_bf10 == pytest.approx(exact, abs=4 * result.log_bf10_se + slack)


def agrees_with_evidence(result, full, null):
    """With the ratio of two separately written fits' marginal likelihoods."""
    ratio = full.log_marginal_likelihood() - null.log_marginal_likelihood()
    agrees(result, ratio.value, slack=4 * ratio.se)
