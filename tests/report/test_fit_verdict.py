"""The numerical predictive check. Its rates over many studies are in tests/benchmarks/predictive_check.py."""

import numpy as np
import pytest

import lmmformula as lmm
from lmmformula.posterior.misfit import check_predictions
from tests.benchmarks import predictive_check as studies

pytestmark = pytest.mark.filterwarnings("ignore::lmmformula.AnalysisWarning")
QUICK = {"chains": 2, "draws": 400, "seed": 1, "cores": 1, "progress": False}


@pytest.fixture(scope="module")
def data():
    return studies.simulate(np.random.default_rng(0), 30, 60)


def misfit_of(formula, data, family="gaussian"):
    return check_predictions(lmm.fit(formula, data, family, **QUICK)._posterior).misfit


@pytest.mark.parametrize(
    ("formula", "family"),
    [("rounded ~ x", "gaussian"), ("limited | cens(late) ~ x", "lognormal"), ("poisson ~ x", "poisson")],
)
def test_a_true_model_passes_despite_rounding_or_censoring(data, formula, family):
    assert misfit_of(f"{formula} + (1 | id)", data, family) is None


@pytest.mark.parametrize("formula", ["rt ~ x", "log(rt) ~ x"])
def test_times_that_follow_a_screens_refresh_are_no_misfit(formula):
    rng = np.random.default_rng(4)
    frames = np.round(rng.lognormal(6, 0.15, 4000) / (1000 / 60))
    table = {"rt": frames * 1000 / 60 + rng.normal(0, 0.3, 4000), "x": rng.normal(size=4000)}
    assert misfit_of(formula, table, "lognormal" if formula == "rt ~ x" else "gaussian") is None


def test_a_lognormal_that_misses_the_peak_changes_the_verdict(data, tmp_path, read_page):
    fit = lmm.fit("shifted ~ x + (1 | id)", data, "lognormal", **QUICK)
    found = check_predictions(fit._posterior).misfit
    is_inside = data["shifted"].between(*found.ends, inclusive="left")
    simulated = fit.predict(kind="response", summary=False, draws=200)
    assert is_inside[data["shifted"].sub(400).abs().idxmin()]  # the peak
    assert found.observed == pytest.approx(is_inside.mean())
    assert found.predicted == pytest.approx(
        np.mean((simulated >= found.ends[0]) & (simulated < found.ends[1])), abs=0.01
    )
    page = read_page(fit.report(tmp_path / "out.html", bayes_factors=False))
    assert ("section", {"id": "verdict", "class": "unsound"}) in page.tags
    for part in ("verdict", "text"):
        assert f"{found.observed:.0%} of the observations had shifted between" in page.sections[part]
        assert "ex-Gaussian or shifted lognormal family" in page.sections[part]


def test_overdispersion_is_found_where_people_differ_too_widely_for_a_histogram_to_show_it():
    rng, person = np.random.default_rng(1), np.repeat(np.arange(30), 20)
    counts = rng.poisson(np.exp(3 + 1.5 * rng.normal(size=30))[person] * rng.gamma(20, 1 / 20, 600))
    fit = lmm.fit("y ~ 1 + (1 | id)", {"y": counts, "id": person}, "poisson", **QUICK)
    text = fit.text(bayes_factors=False)
    assert "outside their own 90% predictive intervals" in text and "negative binomial" in text


def test_a_missing_curve_is_placed_on_its_predictor(data):
    found = misfit_of("curved ~ z", data, "bernoulli")
    assert list(found.predictors) == ["z"] and found.size > 0.1


def test_a_real_misfit_that_is_too_small_to_see_passes():
    y = np.random.default_rng(2).standard_t(12, 100_000)
    check = check_predictions(lmm.fit("y ~ 1", {"y": y}, **QUICK)._posterior)
    assert check.misfit is None and check.rows == 20_000 and 0.015 < check.largest.size < 0.05


def test_fractional_weights_are_said_to_be_unchecked(data):
    fit = lmm.fit("normal | weights(0.5 + x) ~ 1", data, **QUICK)
    assert "No posterior predictive check of normal was made" in fit.text(bayes_factors=False)


@pytest.mark.slow
def test_true_models_are_rarely_flagged_and_wrong_ones_mostly():
    def rate(models, size):
        return np.mean([studies.is_flagged(*model, size, seed) for model in models for seed in range(5)])

    assert max(rate(studies.TRUE, size) for size in studies.SIZES) <= 0.05
    assert rate(studies.WRONG, studies.SIZES[1]) >= 0.9
