from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import stats

import lmmformula as lmm
from lmmformula.families.registry import MODULES, find_family
from lmmformula.planning import refits
from lmmformula.planning.calibration_results import BayesFactorCalibration, uniformity
from lmmformula.planning.frozen import with_data
from lmmformula.planning.truths import hypothesis_of, with_effect
from lmmformula.posterior.simulation import prior_scalars
from lmmformula.sampling import repair, run
from tests.planning.models import STRUCTURES, family_model, model_with_default_test, trials

QUICK = {"draws": 250, "seed": 1, "cores": 1}


def test_a_right_model_passes_and_one_whose_simulator_disagrees_with_its_density_does_not():
    right = lmm.calibrate(family_model("gaussian"), simulations=30, **QUICK)
    assert right.passed
    assert {"sigma", "sd_id__Intercept", "r_id[0,Intercept]", "log likelihood"} < set(right.ranks)
    assert len(right.plot().axes) == right.ranks.shape[1]
    pyplot.close("all")
    wrong = replace(find_family("gaussian"), simulate=lambda rng, v: {"y": rng.normal(v.mu, 1.4 * v.sigma)})
    result = lmm.calibrate(lmm.Model("y ~ x", trials(), wrong), simulations=15, **QUICK)
    assert not result.passed
    assert result.to_frame().loc["sigma", "mean_rank"] < 0.1
    assert "MISCALIBRATED" in str(result)


def test_the_test_of_uniformity_holds_its_level_and_finds_intervals_that_are_too_narrow():
    rng = np.random.default_rng(0)
    alarms = (uniformity(pd.DataFrame(rng.integers(100, size=(200, 2000)))) < 0.05).mean()
    assert alarms == pytest.approx(0.05, abs=4 * np.sqrt(0.05 * 0.95 / 2000))
    narrow = (100 * stats.norm.cdf(1.5 * rng.standard_normal((200, 20)))).astype(int).clip(0, 99)
    assert uniformity(pd.DataFrame(narrow)).max() < 0.01


def test_frozen_priors_and_test_priors_ignore_the_new_data():
    model = lmm.Model("y ~ x + (x | id)", trials(), "gamma")._specification
    frozen = with_data(model, trials().assign(y=lambda t: 100 * t["y"] ** 3))
    pd.testing.assert_frame_equal(frozen.priors.to_frame(), model.priors.to_frame())
    values = prior_scalars(model, np.random.default_rng(0), 1)
    before, after = (hypothesis_of(x, values, refits.Test("x")) for x in (model, frozen))
    assert str(after.prior) == str(before.prior)
    assert [row.distribution for row in after.nuisance] == [row.distribution for row in before.nuisance]


@pytest.mark.parametrize("factor", [0.5, 2])
def test_ndt_keeps_its_frozen_prior_below_the_new_fastest_response(factor):
    table = trials()
    model = lmm.Model(["y ~ x", "contaminant = 0"], table, "shifted_lognormal")._specification
    row = with_data(model, table.assign(y=factor * table["y"])).priors["ndt"]
    assert row.distribution.spelling == model.priors["ndt"].distribution.spelling
    assert row.distribution.upper == pytest.approx(min(factor, 1) * table["y"].min())
    assert 0 < row.parameter.start < row.distribution.upper


def test_the_times_of_guesses_stay_those_of_the_models_own_data():
    table = trials()
    model = lmm.Model("y ~ x", table, "shifted_lognormal")._specification
    frozen = with_data(model, table.assign(y=2 * table["y"]))
    assert frozen.structure.outcome.settings["guess_unit"] == table["y"].median()


@pytest.mark.parametrize("alternative", ["two-sided", "less"])
def test_effects_are_drawn_from_the_jzs_prior(alternative):
    model, rng = model_with_default_test("gaussian")._specification, np.random.default_rng(0)
    test = refits.Test("x", alternative=alternative)
    hypothesis = hypothesis_of(model, prior_scalars(model, rng, 1), test)
    drawn = [with_effect(hypothesis, test, prior_scalars(model, rng, 1), rng) for _ in range(300)]
    deltas = np.array([x["b_xb"][0] / x["sigma"][0] for x in drawn])
    expected = stats.cauchy if alternative == "two-sided" else stats.halfcauchy
    assert stats.kstest(-deltas, expected(0, 2**-0.5).cdf).pvalue > 0.01


@pytest.mark.parametrize(("bias", "passes"), [(0, True), (0.5, False)])
def test_the_average_probability_finds_a_biased_bayes_factor(bias, passes):
    has_effect = np.arange(1000) % 2 == 0
    x = np.random.default_rng(0).normal(0, np.where(has_effect, 3, 1))
    exact = stats.norm.logpdf(x, 0, 3) - stats.norm.logpdf(x)
    results = [
        {"has_effect": h, "log_bf10": value + bias} for h, value in zip(has_effect, exact, strict=True)
    ]
    # Failures that depend on the data alone change what is expected, and not the verdict.
    results = [{"failed": "extreme"} if abs(seen) > 4 else r for seen, r in zip(x, results, strict=True)]
    result = BayesFactorCalibration(results, None, 1, "x")
    assert result.passed == passes
    assert result.expected < 0.47


def test_a_bayes_factor_is_calibrated_from_both_hypotheses_in_equal_shares():
    result = lmm.calibrate(model_with_default_test("gaussian"), "x", simulations=20, **QUICK)
    assert list(result.to_frame()["simulations"]) == [10, 10, 20]
    assert result.passed
    assert result.plot().axes[0].get_xlabel() == "Posterior probability of the effect"
    pyplot.close("all")


def test_what_cannot_be_calibrated_is_refused():
    with pytest.raises(lmm.Error, match="weights"):
        lmm.calibrate(lmm.Model("y | weights(n) ~ x", trials()))
    with pytest.raises(lmm.Error, match="the data bound 'ndt'"):
        lmm.calibrate(
            lmm.Model(["y ~ x", "contaminant = 0"], trials(), "shifted_lognormal"),
            "ndt",
            null=0.1,
            prior="normal(0, 1)",
        )
    with pytest.raises(lmm.Error, match="tied to other parameters"):
        lmm.calibrate(lmm.Model("rating ~ x", trials(), "cumulative"), "b_Intercept[1]")
    with pytest.raises(lmm.Error, match="belong to a test"):
        lmm.calibrate(lmm.Model("y ~ x", trials()), prior=1)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gaussian", "bernoulli"])
def test_the_default_bayes_factors_posterior_probability_averages_one_half(name):
    result = lmm.calibrate(model_with_default_test(name), "x", simulations=600, seed=3)
    print(result)
    assert abs(result.mean - 0.5) < 3 * result.se
    assert result.failures.sum() < 0.05 * result.simulations


@pytest.mark.slow
@pytest.mark.parametrize("name", [*MODULES, *STRUCTURES])
def test_every_familys_ranks_are_uniform(name):
    result = lmm.calibrate(family_model(name), simulations=100, draws=250, seed=1)
    print(result)
    assert result.p_value > 0.05 / (len(MODULES) + len(STRUCTURES))
    assert result.failures.sum() <= 0.1 * result.simulations


@pytest.mark.slow
def test_a_long_run_shows_no_small_bias_in_what_all_families_share():
    result = lmm.calibrate(family_model("gaussian"), simulations=1500, draws=250, seed=2)
    print(result)
    assert result.passed


def sampler_model(name, monkeypatch):
    """A model that takes one of the samplers' paths, which a small one may have to be pushed onto."""
    prior, spreads = (
        lmm.prior,
        [lmm.prior("normal(0, 0.5)", "sd"), lmm.prior("lognormal(-0.7, 0.3)", "sigma")],
    )
    if name == "anchored":
        monkeypatch.setattr("lmmformula.sampling.integrated_target._COSTLIEST_SYSTEM", 0)
    if name in ("integrated", "anchored"):
        priors = [prior("student_t(4, 0, 1)"), prior("normal(0, 1)", "Intercept"), *spreads]
        return lmm.Model("y ~ x + level + (level | id) + (1 | item)", trials(12, 10), prior=priors)
    if name == "several modes":
        priors = [prior("normal(0.3, 1)", nlpar="w"), prior("normal(0, 1)", nlpar="m"), spreads[1]]
        priors.append(prior("normal(0, 0.5)", "sd", nlpar="m"))
        return lmm.Model(
            ["y ~ m + (w * level)^2", "m ~ (1 | id)", "w ~ 1", "nl = TRUE"], trials(), prior=priors
        )
    if name == "slices":
        real = run.run_nuts
        monkeypatch.setattr(run, "run_nuts", lambda *x, **options: real(*x, **options | {"depth": 1}))
        monkeypatch.setattr(repair, "needs_slices", lambda _: True)
        return family_model("exgaussian")
    priors = [prior("normal(0, 0.5)"), prior("normal(1, 0.5)", "Intercept"), spreads[0]]
    priors += [
        prior("lognormal(0.3, 0.2)", "bs"),
        prior("uniform(0.15, 0.3)", "ndt"),
        prior("beta(2, 40)", "contaminant"),
    ]
    return lmm.Model(["y | dec(yes) ~ x + (1 | id)", "bias = 0.5"], trials(4, 400), "wiener", prior=priors)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["integrated", "anchored", "quadrature", "several modes", "slices"])
def test_every_samplers_ranks_are_uniform(name, monkeypatch):
    result = lmm.calibrate(sampler_model(name, monkeypatch), simulations=300, draws=250, seed=1, cores=1)
    print(result)
    assert result.passed and result.failures.sum() <= 0.05 * result.simulations
