import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import lmmformula as lmm
from tests.bayes_factors.exact import agrees, log_evidence

SIGMAS = np.linspace(0.3, 6, 1500)
HALF_NORMAL = stats.halfnorm(scale=2).logpdf
PRIORS = [
    lmm.prior("normal(0, 3)", "Intercept"),
    lmm.prior("normal(0, 2)"),
    lmm.prior("normal(0, 2)", "sigma"),
]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {"x": rng.normal(5, 1, 120), "a": ["p", "q"] * 60, "c": np.repeat(["u", "v", "w"], 40)}
    )
    return frame.assign(
        y=0.2 * frame.x + 0.45 * (frame.a == "q") + 0.3 * (frame.c == "w") + rng.normal(size=120)
    )


@pytest.fixture(scope="module")
def slope(data):
    return lmm.fit("y ~ x", data, prior=PRIORS, seed=1)


def exact_slope(data, null):
    X = np.column_stack([np.ones(120), data.x - data.x.mean()])
    full = log_evidence(data.y, X, np.diag([9.0, 4.0]), SIGMAS, HALF_NORMAL)
    return full, log_evidence(data.y - null * X[:, 1], X, np.diag([9.0, 0.0]), SIGMAS, HALF_NORMAL)


def test_the_marginal_likelihood_matches_quadrature(slope, data):
    found = slope.log_marginal_likelihood()
    assert found.value == pytest.approx(exact_slope(data, 0)[0], abs=4 * found.se + 0.002)


@pytest.mark.parametrize("distance", [0, 1, 2, 3, 4, 6, 10, 20])
def test_a_null_any_number_of_posterior_sds_away_matches_the_closed_form(slope, data, distance):
    row = slope.fixef().loc["x"]
    null = row.estimate - distance * row.est_error
    full, restricted = exact_slope(data, null)
    agrees(slope.bayes_factor("x", null=null), full - restricted)


def test_an_averaged_main_effect_uses_the_joint_prior(data):
    fit = lmm.fit("y ~ a * x", data, prior=PRIORS, seed=1)
    X = lmm.design("y ~ a * x", data).X.to_numpy()
    X = X - X.mean(axis=0) * [0, 1, 1, 1]
    prior, contrast = np.diag([9.0, 4, 4, 4]), np.array([0, 1, 0, data.x.mean()])
    given_null = prior - np.outer(prior @ contrast, prior @ contrast) / (contrast @ prior @ contrast)
    exact = [log_evidence(data.y, X, covariance, SIGMAS, HALF_NORMAL) for covariance in (prior, given_null)]
    agrees(fit.bayes_factor("a"), exact[0] - exact[1])
    agrees(fit.bayes_factor(f"b_aq + {data.x.mean()} * x:aq"), exact[0] - exact[1])


@pytest.fixture(scope="module")
def two_groups(data):
    return lmm.fit("y ~ a", data, seed=1)


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
@pytest.mark.parametrize("scale", [0.5, 0.05])
def test_the_default_for_two_groups_is_the_jzs_t_test(two_groups, data, alternative, scale):
    samples = data.y[data.a == "q"], data.y[data.a == "p"]
    exact = lmm.ttest(*samples, alternative=alternative, prior=scale * 2**0.5)
    # The t-test's prior on sigma is 1 / sigma and ours is nearly flat, which moves it by about t^2 / 2n.
    agrees(two_groups.bayes_factor("a", alternative=alternative, prior=scale), exact.log_bf10, slack=0.06)


def test_a_mean_is_tested_like_a_one_sample_t_test(data):
    result = lmm.fit("y ~ 1", data, seed=1).bayes_factor("Intercept", null=1.2)
    agrees(result, lmm.ttest(data.y, mu=1.2).log_bf10, slack=0.03)


def test_an_interval_null_is_a_ratio_of_odds(data):
    known = [lmm.prior("normal(0, 1)"), lmm.prior("constant(1)", "sigma")]
    fit = lmm.fit("y ~ 0 + x", data, prior=known, seed=1)
    precision = 1 + np.sum(data.x**2)
    posterior = stats.norm(np.sum(data.x * data.y) / precision, precision**-0.5)
    for low, high in [(posterior.mean() - 0.01, posterior.mean() + 0.02), (-0.05, 0.05)]:
        inside = posterior.logcdf(high) + np.log1p(-np.exp(posterior.logcdf(low) - posterior.logcdf(high)))
        exact = special.logit(stats.norm.cdf(high) - stats.norm.cdf(low)) - inside + np.log1p(-np.exp(inside))
        agrees(fit.bayes_factor("x", null=(low, high)), exact)
    agrees(fit.bayes_factor("x"), stats.norm.logpdf(0) - posterior.logpdf(0))
    table = fit.hypothesis("x < 0").iloc[0]
    assert table["Log.Evid.Ratio"] == pytest.approx(posterior.logcdf(0), abs=4 * table["Log.Error"])


def test_defaults_do_not_depend_on_units_reference_levels_or_coding(data):
    changed = data.assign(
        y=1000 * data.y + 50, x=data.x / 60 + 2000, c=data.c.map({"u": "z", "v": "v", "w": "a"})
    )
    tables = [
        lmm.fit("y ~ c * x + a", data, seed=1).tests(),
        lmm.fit("y ~ c * x + a", changed, contrasts={"a": "sum"}, seed=2).tests(),
        lmm.fit("y ~ 0 + c * x + a", data, seed=3).tests(),
    ]
    assert list(tables[0].index) == ["c", "x", "a", "c:x"]
    for other in tables[1:]:
        errors = np.hypot(tables[0].log_bf10_se, other.log_bf10_se)
        assert ((tables[0].log_bf10 - other.log_bf10).abs() < 4 * errors + 0.003).all()


def test_a_factor_of_three_levels_matches_the_jzs_anova(data):
    models = lmm.anova("y ~ c", data).models
    exact = models.log_bf10[models.terms == ("c",)].item()
    agrees(lmm.fit("y ~ c", data, seed=1).bayes_factor("c"), exact, slack=0.04)


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"id": np.repeat(np.arange(15), 8), "x": np.tile([-1.0, 1.0], 60)})
    effects = rng.normal(0, [0.5, 0.25], (15, 2))[frame.id]
    return frame.assign(y=0.2 * frame.x + effects[:, 0] + effects[:, 1] * frame.x + rng.normal(size=120))


def test_an_sd_at_its_boundary_matches_quadrature(people):
    fit = lmm.fit(
        "y ~ 1 + (1 | id)", people, prior=[PRIORS[0], PRIORS[2], lmm.prior("normal(0, 1)", "sd")], seed=1
    )
    same, sds, X = np.equal.outer(*[people.id.to_numpy()] * 2), np.arange(0.01, 3, 0.02), np.ones((120, 1))
    given = [log_evidence(people.y, X, np.eye(1) * 9, SIGMAS, HALF_NORMAL, sd**2 * same) for sd in (0, *sds)]
    exact = special.logsumexp(given[1:] + stats.halfnorm.logpdf(sds), b=0.02) - given[0]
    agrees(fit.bayes_factor("sd_id__Intercept"), exact)


def test_a_correlation_and_a_dropped_slope_match_the_ratio_of_marginal_likelihoods(people):
    priors = [*PRIORS, lmm.prior("normal(0, 1)", "sd")]
    full, *others = (
        lmm.fit(f"y ~ x + {term}", people, prior=priors, seed=1)
        for term in ("(x | id)", "(x || id)", "(1 | id)")
    )
    for what, other in zip(["cor_id__Intercept__x", "sd_id__x"], others, strict=True):
        ratio = full.log_marginal_likelihood() - other.log_marginal_likelihood()
        agrees(full.bayes_factor(what), ratio.value, slack=4 * ratio.se)
    table = lmm.compare(full, others[0], by="evidence")
    assert table.probability.sum() == pytest.approx(1)
    assert table.log_bf.min() == pytest.approx(
        -abs(full.bayes_factor("cor_id__Intercept__x").log_bf10), abs=0.1
    )


@pytest.mark.parametrize("family", ["bernoulli", "exgaussian", "wiener"])
def test_the_density_ratio_equals_the_ratio_of_marginal_likelihoods(people, family):
    rng = np.random.default_rng(5)
    frame = people.assign(yes=people.y > 0, rt=0.3 + rng.gamma(3, 0.12, 120) * (1 + 0.1 * people.x))
    left = {"bernoulli": "yes", "exgaussian": "rt", "wiener": "rt | dec(yes)"}[family]
    options = {"family": family, "link": "probit" if family == "bernoulli" else None, "seed": 1}
    one_tail = ["beta ~ 1"] * (family == "exgaussian")
    full = lmm.fit([f"{left} ~ x + (1 | id)", *one_tail], frame, prior=lmm.prior("normal(0, 0.3)"), **options)
    ratio = (
        full.log_marginal_likelihood()
        - lmm.fit([f"{left} ~ (1 | id)", *one_tail], frame, **options).log_marginal_likelihood()
    )
    with pytest.warns(lmm.AnalysisWarning, match=r"overstates.*\(x \| id\)"):
        result = full.bayes_factor("x")
    assert "Savage-Dickey" in result.method
    assert result.log_bf10 == pytest.approx(ratio.value, abs=4 * np.hypot(ratio.se, result.log_bf10_se))


def test_a_term_of_another_formula_can_be_tested(data):
    prior = lmm.prior("normal(0, 0.3)", dpar="sigma")
    full = lmm.fit(["y ~ x", "sigma ~ a"], data, prior=prior, seed=1)
    ratio = (
        full.log_marginal_likelihood()
        - lmm.fit(["y ~ x", "sigma ~ 1"], data, seed=1).log_marginal_likelihood()
    )
    agrees(full.bayes_factor("sigma_a"), ratio.value, slack=4 * ratio.se)
    assert list(full.tests().index) == ["x", "sigma_a"]


def test_the_robustness_curve_and_ordinates_agree_with_the_tests_themselves(two_groups):
    result = two_groups.bayes_factor("a")
    curve, curves = result.robustness, result.curves
    agrees(two_groups.bayes_factor("a", prior=1.0), np.interp(1.0, curve.setting, curve.log_bf10), slack=0.02)
    at_null = np.searchsorted(curves.effect, 0)
    assert curves.prior[at_null] / curves.posterior[at_null] == pytest.approx(result.bf10)
    assert np.trapezoid(curves.posterior, curves.effect) == pytest.approx(1, abs=0.02)
    assert result.interval[0] < result.median < two_groups.fixef().estimate["aq"]
    assert result.plot().axes and result.plot_robustness().axes


def test_order_restrictions_are_divided_by_their_prior_odds(data):
    fit = lmm.fit("y ~ 0 + c", data, prior=lmm.prior("normal(1, 1)"), seed=1)
    table = fit.hypothesis(["cu < cv < cw", "exp(cw) > exp(cu)", "cu = cv", "exp(cu) = 3", "cu / cv = cw"])
    draws = fit.idata.posterior
    share = float(((draws.b_cu < draws.b_cv) & (draws.b_cv < draws.b_cw)).mean())
    assert table["Evid.Ratio"][0] == pytest.approx(share / (1 - share) * 5, rel=0.06)
    assert table["Prior.Prob"][1] == pytest.approx(0.5, abs=0.01)
    assert table["Evid.Ratio"][2] == pytest.approx(fit.bayes_factor("b_cu - b_cv").bf01)
    assert table["Evid.Ratio"][3] == pytest.approx(fit.bayes_factor("b_cu", null=np.log(3)).bf01, rel=1e-6)
    assert table["Ratio"][4].startswith("none")
    assert list(table["CI.Level"][1:3]) == [0.9, 0.95]


def test_the_same_seed_gives_the_same_bayes_factor(data):
    results = [
        lmm.fit("y ~ x", data, seed=4, cores=cores).bayes_factor("x", null=2).log_bf10 for cores in (1, 2)
    ]
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("what", "options", "message"),
    [
        ("xx", {}, "Did you mean 'x'"),
        ("exp(x)", {}, "hypothesis"),
        ("x", {"null": (1, 0)}, "null must be"),
        ("x", {"alternative": "bigger"}, "two-sided"),
        ("x", {"prior": -1}, "positive"),
        ("x", {"prior": "gamma(2, 1)", "alternative": "less"}, "no room"),
    ],
)
def test_a_test_that_cannot_be_made_says_why(slope, what, options, message):
    with pytest.raises(lmm.Error, match=message):
        slope.bayes_factor(what, **options)


def test_a_fit_that_has_not_converged_gives_no_bayes_factor(data):
    priors = [lmm.prior("normal(0, 50)", nlpar=name) for name in "pq"]
    with pytest.warns(lmm.AnalysisWarning):
        fit = lmm.fit(
            ["y ~ p * q", "p + q ~ 1", "nl = TRUE"],
            data.assign(y=data.y * 1e-3 + 5),
            prior=priors,
            draws=30,
            seed=1,
        )
    with pytest.raises(lmm.Error, match="has not converged"):
        fit.bayes_factor("b_p_Intercept")


@pytest.mark.parametrize(("levels", "effect"), [(2, 0.2), (2, 1.0), (3, 0.15), (3, 0.8)])
def test_defaults_do_not_depend_on_how_varying_slopes_are_coded(levels, effect):
    rng = np.random.default_rng(1)
    person, level, _ = np.indices((20, levels, 10)).reshape(3, -1)
    own = rng.normal(0, 0.7, (20, 1)) + rng.normal(0, 0.3, (20, levels)) * np.linspace(0.3, 1.5, levels)
    y = effect * level + own[person, level] + rng.normal(size=len(person))
    frame = pd.DataFrame({"id": person, "a": np.array(list("pqr"))[level], "y": y})
    first, *others = (
        lmm.fit(formula, table, seed=1).bayes_factor("a")
        for formula, table in [
            ("y ~ a + (a | id)", frame),
            ("y ~ a + (a | id)", frame.replace({"a": {"p": "z"}})),
            ("y ~ 0 + a + (0 + a | id)", frame),
        ]
    )
    for other in others:
        agrees(other, first.log_bf10, slack=4 * first.log_bf10_se)
