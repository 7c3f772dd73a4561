import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import signal

from lmmformula.sampling.diagnostics import effective_size, measure_mixing


@pytest.mark.parametrize("shape", [(4, 1000), (2, 101), (3, 10), (1, 203)])
@pytest.mark.parametrize("memory", [-0.6, 0.0, 0.7, 0.999])
@pytest.mark.parametrize("change", [lambda x: x, np.round, lambda x: x + np.arange(len(x))[:, None]])
def test_rhat_and_effective_sizes_are_arvizs(shape, memory, change):
    draws = change(signal.lfilter([1], [1, -memory], np.random.default_rng(1).normal(size=shape)))
    chains = draws if len(draws) > 1 else draws[0, :202].reshape(2, -1)
    expected = [
        array_stats.rhat(chains),
        array_stats.ess(draws, method="bulk"),
        array_stats.ess(draws, method="tail", prob=(0.05, 0.95)),
    ]
    np.testing.assert_allclose(measure_mixing(draws), expected, rtol=1e-9)
    for unit in (1, 1e-30):
        assert effective_size(draws * unit) == pytest.approx(array_stats.ess(draws, method="mean"), rel=1e-9)


def test_chains_that_are_stuck_apart_have_not_mixed():
    rhat, bulk, _ = measure_mixing(np.repeat([[0.0], [1.0], [3.0]], 100, axis=1))
    assert rhat > 10 and bulk < 10
