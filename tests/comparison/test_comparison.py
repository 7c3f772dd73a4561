import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import special, stats

import lmmformula as lmm


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    x = rng.normal(size=80)
    return pd.DataFrame({"x": x, "z": rng.normal(size=80), "y": 8 + 0.6 * x + rng.standard_t(5, 80)})


@pytest.fixture(scope="module")
def fit(data):
    return lmm.fit("y ~ x", data, seed=1)


@pytest.fixture(scope="module")
def loglik(fit, data):
    a, b, sigma = (fit.idata.posterior[name].to_numpy() for name in ("b_Intercept", "b_x", "sigma"))
    x, y = (data[name].to_numpy()[:, None, None] for name in "xy")
    return stats.norm.logpdf(y, a + b * x, sigma)


@pytest.mark.filterwarnings("ignore:leave-one-out is unreliable")
def test_loo_matches_arviz_observation_by_observation(fit, loglik):
    relative = array_stats.ess(np.exp(loglik), method="mean", relative=True)
    tails = np.ceil(3 * np.sqrt(4000 / relative))  # R rounds the tail's length up, and ArviZ down
    rows = zip(loglik, 4000 / ((tails + 0.5) / 3) ** 2, strict=True)
    elpd, k, p = np.transpose([array_stats.loo(row, r_eff=r_eff) for row, r_eff in rows])
    result = fit.loo(refit=False)
    np.testing.assert_allclose(result.elpd_i, elpd, atol=1e-6)
    np.testing.assert_allclose(result.pareto_k, k, atol=1e-6)
    assert (result.elpd, result.p) == pytest.approx((elpd.sum(), p.sum()), abs=1e-4)
    assert "elpd_loo" in str(result)


@pytest.mark.filterwarnings("ignore:WAIC is unreliable")
def test_waic_follows_its_definition(fit, loglik):
    flat = loglik.reshape(80, -1)
    expected = special.logsumexp(flat, axis=1, b=1 / 4000) - flat.var(axis=1, ddof=1)
    assert fit.waic().elpd == pytest.approx(expected.sum())
    assert "elpd_waic" in str(fit.waic())


def test_the_model_that_made_the_data_ranks_first(fit, data):
    table = lmm.compare({"none": lmm.fit("y ~ 1", data, seed=1), "slope": fit})
    assert list(table.index) == ["slope", "none"]
    assert table.elpd_diff["none"] == pytest.approx(table.elpd["none"] - fit.loo().elpd)


@pytest.mark.parametrize(
    ("formula", "options", "by", "message"),
    [
        ("log(y) ~ x", {}, "loo", "different responses"),
        ("y ~ x", {"exclude": {"high": "z > 1"}}, "waic", "different rows"),
        ("y | weights(abs(z)) ~ x", {}, "loo", "weigh"),
        ("y ~ 1", {}, "evidence", "b_x.*bayes_factor"),
        ("y ~ x", {"family": "lognormal"}, "evidence", "explicit prior"),
    ],
)
def test_a_comparison_without_meaning_is_refused(fit, data, formula, options, by, message):
    with pytest.raises(lmm.Error, match=message):
        lmm.compare(fit, lmm.fit(formula, data, seed=1, **options), by=by)


def test_power_scaling_flags_only_a_prior_that_fights_the_data(fit, data):
    fought = lmm.fit("y ~ x", data, prior=lmm.prior("normal(-0.3, 0.15)"), seed=1)
    assert fit.prior_sensitivity().prior["b_x"] < 0.05 < fought.prior_sensitivity().prior["b_x"]


def test_repeated_rows_each_get_their_own_score():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"x": rng.integers(3, size=200), "id": rng.integers(5, size=200)})
    frame = frame.assign(y=rng.poisson(1 + frame.x), w=rng.choice([0.5, 1.0], 200))
    fit = lmm.fit("y | weights(w) ~ x + (1 | id)", frame, "poisson", seed=1)
    loglik = fit.idata.log_likelihood["y"].to_numpy().reshape(4000, 200)
    expected = special.logsumexp(loglik, axis=0, b=1 / 4000) - loglik.var(axis=0, ddof=1)
    np.testing.assert_allclose(fit.waic().elpd_i, expected)
