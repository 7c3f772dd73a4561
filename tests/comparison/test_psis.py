import numpy as np
import pytest
from scipy import signal

from lmmformula.comparison.psis import leave_one_out, relative_efficiency

# From R's loo 2.9, with relative_eff() for each row, on the values of `log_likelihoods`.
FROM_R = {
    "r_eff": [3.102146988, 1.013715808, 0.979908322, 0.421717025, 0.053911948, 0.031779009],
    "elpd": [-0.805630301, -0.207045948, -16.290205722, -2.962662193, -6.027105503, -24.698389754],
    "k": [0.492729701, 0.303240653, 1.14767472, 0.688768961, 0.538637173, 2.556105596],
}


def log_likelihoods():
    """Shaped (row, chain, draw): from antithetic to sticky chains, and from mild to outlying rows."""
    rng = np.random.default_rng(1)
    rows = []
    for correlation, y in [(-0.5, 1), (0, 0.3), (0, 5), (0.5, 2), (0.9, 3), (0.98, 6)]:
        noise = rng.normal(0, 0.5 * np.sqrt(1 - correlation**2), (4, 701))
        rows.append(-0.5 * (y - signal.lfilter([1], [1, -correlation], noise)[:, 200:]) ** 2)
    return np.array(rows)


def test_each_row_has_the_efficiency_elpd_and_k_of_rs_loo():
    values = log_likelihoods()
    assert relative_efficiency(np.exp(values)) == pytest.approx(FROM_R["r_eff"], rel=1e-7)
    elpd, k = leave_one_out(values.reshape(len(values), -1), chains=4)
    assert elpd == pytest.approx(FROM_R["elpd"], abs=1e-7)
    assert k == pytest.approx(FROM_R["k"], abs=1e-7)


def test_a_constant_likelihood_is_its_own_elpd():
    elpd, k = leave_one_out(np.full((2, 400), -1.5), chains=2)
    assert elpd == pytest.approx([-1.5, -1.5]) and (k == 0).all()
