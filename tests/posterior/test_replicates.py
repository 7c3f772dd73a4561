import numpy as np
import pytest
from scipy import stats

from lmmformula.posterior.replicates import Replicates, binned_counts, histogram_edges, quantiles_of


@pytest.mark.parametrize("seed", range(5))
def test_counts_and_quantiles_agree_with_numpy_and_skip_nan(seed):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((7, 90)) < 0.2, np.nan, rng.standard_t(2, (7, 90)))
    edges, probabilities = np.linspace(-2, 3, 12), rng.random(4)
    assert binned_counts(values, edges).tolist() == [np.histogram(x, edges)[0].tolist() for x in values]
    assert quantiles_of(values, probabilities, 1) == pytest.approx(np.nanquantile(values, probabilities, 1).T)
    assert np.isnan(quantiles_of(values, probabilities, 91)).all()


@pytest.mark.parametrize("step", [1, 0.1, 1 / 60])
def test_rounded_data_get_the_same_number_of_possible_values_in_each_bin(step):
    rng = np.random.default_rng(0)
    edges = histogram_edges(
        rng.normal(40, 15, 3000).round() * step, rng.normal(40, 15, (20, 3000)) * step, 37
    )
    assert len(set(np.histogram(np.arange(-100, 200) * step, edges)[0])) == 1


def test_censored_values_are_spread_as_kaplan_and_meier_spread_them():
    rng = np.random.default_rng(0)
    times, stops = rng.integers(1, 9, 500).astype(float), rng.integers(1, 14, 500) + 0.5
    low, is_censored = np.minimum(times, stops), times > stops
    high = np.where(is_censored, np.inf, low)
    data = Replicates(None, np.arange(500), {}, {"y": times[None]}, low, high, "")
    edges = np.arange(9) + 0.5
    expected = stats.ecdf(stats.CensoredData.right_censored(low, is_censored)).cdf.evaluate(edges)
    assert data.shares(edges, np.ones(500, bool))[0] == pytest.approx(np.diff(expected), abs=1e-6)
