"""A test of one fit equals the ratio of the marginal likelihoods of two separately written models."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import lmmformula as lmm
from tests.bayes_factors.exact import agrees, agrees_with_evidence

pytestmark = pytest.mark.filterwarnings("ignore:.*varying slope")


@pytest.fixture(scope="module")
def data():
    rng, rows = np.random.default_rng(1), 180
    frame = pd.DataFrame({"id": np.repeat(np.arange(12), 15), "item": np.tile(np.arange(15), 12)})
    frame = frame.assign(x=rng.normal(size=rows), z=rng.normal(size=rows), a=rng.choice(["p", "q"], rows))
    frame = frame.assign(size=rng.uniform(0.5, 2, rows), step=rng.integers(1, 5, rows))
    y = 0.2 * frame.x + 0.3 * (frame.a == "q") + rng.normal(0, 0.4, 12)[frame.id] + rng.normal(size=rows)
    rating = np.digitize(y, [-0.3, 0.8]) + 1
    return frame.assign(
        y=y,
        rating=rating,
        label=np.array(list("ABC"))[rating - 1],
        count=rng.poisson(frame["size"] * np.exp(y / 2)),
        rt=0.25 + np.exp(0.3 * y - 1),
        yes=2 * frame.z > y,
        gaps=frame.x.where(rng.random(rows) > 0.1),
    )


@pytest.mark.parametrize(
    ("family", "formulas", "term", "dpar"),
    [
        ("psychometric", ["yes | stim(z) ~ 1 {} + (1 | id)"], "a", None),
        ("psychometric", ["yes | stim(z) ~ 1", "noise ~ 1 {}"], "a", "noise"),
        ("wiener", ["rt | dec(yes) ~ 1", "bs ~ 1 {}"], "x", "bs"),
        ("wiener", ["rt | dec(yes) ~ 1", "bias ~ 1 {}"], "z", "bias"),
        ("cumulative", ["rating ~ 1 {} + (1 | id)"], "x", None),
        ("poisson", ["count ~ 1 {} + offset(log(size)) + (1 | id/a)"], "x", None),
        ("lognormal", ["rt ~ 1 {} + (1 | id) + (1 | item)"], "poly(x, 2)", None),
        ("student", ["y ~ 1 {}"], "bs(x, df = 4)", None),
        ("gaussian", ["y | se(size) ~ 1 {} + (1 | item)"], "a", None),
        ("gaussian", ["y ~ 1 {}"], "mo(step)", None),
    ],
)
def test_a_term_with_the_users_prior(data, family, formulas, term, dpar):
    prior = lmm.prior("normal(0, 0.5)", dpar=dpar)
    full = lmm.fit([x.format(f"+ {term}") for x in formulas], data, family, prior=prior, seed=1)
    null = lmm.fit([x.format("") for x in formulas], data, family, seed=1)
    agrees_with_evidence(full.bayes_factor(f"{dpar}_{term}" if dpar else term), full, null)


def test_a_predictor_with_missing_values(data):
    full, null = (
        lmm.fit(["y ~ mi(gaps)", "gaps | mi() ~ 1"], data, prior=lmm.prior(prior), seed=1)
        for prior in ("normal(0, 0.5)", "constant(0)")
    )
    agrees_with_evidence(full.bayes_factor("mi(gaps)"), full, null)


def test_two_non_linear_parameters_can_be_compared(data):
    def fit(right, names, sd):
        priors = [lmm.prior(f"normal(0, {sd})", nlpar=name) for name in names]
        return lmm.fit([f"y ~ {right}", f"{' + '.join(names)} ~ 1", "nl = TRUE"], data, prior=priors, seed=1)

    full, null = fit("p * x + q * z", "pq", 1), fit("p * (x + z)", "p", 0.5**0.5)
    agrees_with_evidence(full.bayes_factor("p_Intercept - q_Intercept"), full, null)
    with pytest.raises(lmm.PriorError, match="no natural unit"):
        full.bayes_factor("p_Intercept", prior=0.5)


def test_a_categorical_term_is_tested_in_all_categories_whatever_the_reference(data):
    priors = [lmm.prior("normal(0, 0.5)", dpar=name) for name in ("muB", "muC")]
    full = lmm.fit("label ~ x", data, "categorical", prior=priors, seed=1)
    agrees_with_evidence(full.bayes_factor("x"), full, lmm.fit("label ~ 1", data, "categorical", seed=1))
    first, second = (
        lmm.fit("label ~ x + a", frame, "categorical", seed=1)
        for frame in (data, data.replace({"label": {"A": "D"}}))
    )
    assert list(first.tests().index[:3]) == ["x", "a", "muB_x"]
    for one, other in [("x", "x"), ("a", "a"), ("muC_x - muB_x", "muC_x")]:
        result = second.bayes_factor(other)
        agrees(first.bayes_factor(one), result.log_bf10, slack=4 * result.log_bf10_se + 0.02)


@pytest.mark.parametrize("which", [1, 2])
def test_a_threshold_matches_quadrature(data, which):
    fit = lmm.fit("rating ~ 1", data, "cumulative", link="probit", seed=1)
    counts, null = np.bincount(data.rating)[1:], [-0.3, 0.4][which - 1]
    tested, step = np.meshgrid(null + np.arange(-400, 401) * 0.002, np.arange(0.3, 2, 0.004))
    first = tested - step * (which - 1)
    below = stats.norm.cdf([first, first + step])
    logp = np.tensordot(counts, np.log([below[0], below[1] - below[0], 1 - below[1]]), 1)
    logp += stats.t.logpdf(step, 3, scale=3.5)
    prior = stats.cauchy.logpdf(tested, null, 2**-0.5)
    exact = special.logsumexp(logp + prior, b=0.002) - special.logsumexp(logp[:, 400])
    agrees(fit.bayes_factor(f"Intercept[{which}]", null=null), exact)


def test_a_threshold_is_the_printed_one_at_the_predictors_zero(data):
    fit = lmm.fit("rating ~ x", data.assign(x=data.x + 3), "cumulative", seed=1)
    result = fit.bayes_factor("b_Intercept[2]", prior="normal(0, 10)")
    row = fit.summary().to_frame().loc["b_Intercept[2]"]
    assert result.median == pytest.approx(row.estimate, abs=0.2 * row.est_error)


def test_a_correlation_among_three_effects_matches_the_posterior_density(data):
    fit = lmm.fit("y ~ x + z + (x + z | id)", data, prior=lmm.prior("lkj(2)", "cor"), seed=1, draws=2500)
    share = float((abs(fit.idata.posterior["cor_id__x__z"]) < 0.15).mean())
    prior = stats.beta(2.5, 2.5, -1, 2)
    result = fit.bayes_factor("cor_id__z__x")
    agrees(result, np.log((prior.cdf(0.15) - prior.cdf(-0.15)) / share), slack=4 * (share * 5000) ** -0.5)
    wider = fit.bayes_factor("cor_id__x__z", prior=0.8)
    agrees(wider, np.interp(0.8, result.robustness.setting, result.robustness.log_bf10), slack=0.05)


def test_a_missing_slope_is_noticed_only_where_one_could_be(data):
    frame = data.assign(age=data.id * 2.0)

    def notes(formula, term):
        return " ".join(lmm.fit(formula, frame, seed=1, draws=500).bayes_factor(term).notes)

    assert "(a | id)" in notes("y ~ a + (1 | id)", "a")
    assert "overstates" not in notes("y ~ a + (1 | id) + (1 | id:a)", "a")
    assert "overstates" not in notes("y ~ a * age + (a | id)", "a:age")
    frame = data[data["item"] < 4].assign(a=list("ppqq") * 12, b=list("rs") * 24)
    assert "overstates" not in notes("y ~ a * b + (1 | id)", "a:b")


@pytest.mark.parametrize("rows", [12, 60])
def test_perfect_separation_counts_the_cauchy_priors_far_tail(rows):
    x = np.tile([-1.0, 1.0], rows // 2)
    prior = lmm.prior("constant(0)", "Intercept")
    fit = lmm.fit("y ~ x", pd.DataFrame({"x": x, "y": x > 0}), "bernoulli", prior=prior, seed=1)
    slopes = stats.cauchy.ppf((np.arange(200_000) + 0.5) / 200_000, scale=2**0.5 / 4 * np.pi / 3**0.5)
    exact = special.logsumexp(rows * special.log_expit(slopes), b=1 / len(slopes)) + rows * np.log(2)
    agrees(fit.bayes_factor("x", unit="residual"), exact)


def test_a_term_can_be_tested_beside_an_sd_that_the_family_pins():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"trip": np.repeat(np.arange(120), 2), "x": rng.normal(size=240)})
    utility = (0.3 * frame.x + rng.gumbel(size=240)).groupby(frame.trip)
    frame = frame.assign(id=frame.trip // 10, chosen=utility.rank() == 2)
    pinned, plain = (
        lmm.fit(f"chosen | set(trip) ~ x + ({term} | id)", frame, "multinomial_logit", seed=1).bayes_factor(
            "x"
        )
        for term in ("x", "0 + x")
    )
    agrees(pinned, plain.log_bf10, slack=4 * plain.log_bf10_se)
