"""Hold one sampler's posterior to another's, within their Monte Carlo errors."""

from unittest import mock

import numpy as np

from lmmformula.sampling.diagnostics import effective_size


def without_integration():
    return mock.patch("lmmformula.posterior.sampled.read_normal_model", return_value=None)


def assert_share(is_true, expected, name=""):
    """`is_true` is shaped (chain, draw). Weighing the modes adds an error of about 0.01."""
    error = np.hypot(np.sqrt(expected * (1 - expected) / effective_size(1.0 * is_true)), 0.01)
    assert abs(is_true.mean() - expected) < 4 * error, name


def assert_same_quantiles(first, second, name=""):
    for share in (0.05, 0.5, 0.95):
        below = [1.0 * (x <= np.quantile([first, second], share)) for x in (first, second)]
        error = np.sqrt(share * (1 - share) * sum(1 / effective_size(x) for x in below))
        assert abs(below[0].mean() - below[1].mean()) < 4.5 * error, (name, share)


def assert_same_posterior(first, second):
    """In the summary's rows, the effects of two levels, and the marginal likelihood."""
    assert first.convergence.converged and second.convergence.converged
    one, other = first._posterior, second._posterior
    for name in (name for name, x in one.draws.items() if np.ptp(x) > 0):
        assert_same_quantiles(one.draws[name], other.draws[name], name)
    for name, effects in one.effects.items():
        for at in ((k, level) for k in range(effects.shape[2]) for level in (0, -1)):
            if np.ptp(effects[..., *at]) > 0:
                assert_same_quantiles(effects[..., *at], other.effects[name][..., *at], (name, at))
    gap = first.log_marginal_likelihood() - second.log_marginal_likelihood()
    assert abs(gap.value) < 4 * gap.se + 0.01
