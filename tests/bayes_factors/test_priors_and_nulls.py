"""Awkward priors and far nulls, against closed forms and quadrature."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import lmmformula as lmm
from tests.bayes_factors.exact import agrees, log_evidence

KNOWN_SIGMA = lmm.prior("constant(1)", "sigma")
ONE = np.ones(1)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(2)
    frame = pd.DataFrame({"a": ["p", "q"] * 60, "c": np.repeat(list("uvw"), 40), "x": rng.normal(size=120)})
    frame["y"] = 0.35 * (frame.a == "q") + 0.3 * (frame.c == "w") + rng.normal(size=120)
    return frame


def with_slope(data, distance):
    """Data whose slope through the origin lies that many standard errors above zero, and that error."""
    error = np.sum(data.x**2) ** -0.5
    return data.assign(y=data.y + (distance * error - data.x @ data.y * error**2) * data.x), error


def log_average_likelihood(prior, distance, error, low=-np.inf, high=np.inf):
    """Over the prior within a range, relative to the likelihood of zero."""
    steps = error * np.geomspace(1e-7, 60, 40_000)
    grid = np.unique(np.r_[-steps, steps].clip(low, high))
    logp = prior.logpdf(grid) + distance * grid / error - (grid / error) ** 2 / 2
    mass = prior.cdf(high) - prior.cdf(low)
    return np.log(np.trapezoid(np.exp(logp - logp.max()), grid) / mass) + logp.max()


@pytest.mark.parametrize(("distance", "scale"), [(4.2, 1e-3), (3.3, 1e-2), (7.0, 1e-3)])
def test_a_narrow_cauchy_priors_spike_counts_though_no_draw_reaches_it(data, distance, scale):
    frame, error = with_slope(data, distance)
    fit = lmm.fit("y ~ 0 + x", frame, prior=KNOWN_SIGMA, seed=1)
    exact = log_average_likelihood(stats.cauchy(0, scale), distance, error)
    agrees(fit.bayes_factor("x", prior=f"cauchy(0, {scale})"), exact)


def test_a_test_prior_wider_than_the_fits_is_not_held_back_by_it(data):
    frame, error = with_slope(data, 5)
    fit = lmm.fit("y ~ 0 + x", frame, prior=[KNOWN_SIGMA, lmm.prior("normal(0, 0.12)")], seed=1)
    agrees(fit.bayes_factor("x", prior="normal(0, 1)"), log_average_likelihood(stats.norm(), 5, error))


@pytest.mark.parametrize("distance", [3, 15])
def test_one_sided_and_interval_hypotheses_hold_far_on_the_wrong_side(data, distance):
    frame, error = with_slope(data, distance)
    fit, prior = lmm.fit("y ~ 0 + x", frame, prior=KNOWN_SIGMA, seed=1), stats.cauchy(0, 0.4)

    def exact(low, high):
        return log_average_likelihood(prior, distance, error, low, high)

    options = {"prior": "cauchy(0, 0.4)", "alternative": "less"}
    result = fit.bayes_factor("x", **options)
    agrees(result, exact(-np.inf, 0))
    assert result.interval[1] < 0
    agrees(fit.bayes_factor("x", null=(-0.1, 0.1), **options), exact(-np.inf, -0.1) - exact(-0.1, 0.1))


def test_a_bounded_prior_in_the_fit_gives_the_one_sided_test(data):
    frame, error = with_slope(data, 1.5)
    fit = lmm.fit("y ~ 0 + x", frame, prior=[KNOWN_SIGMA, lmm.prior("normal(0, 0.5)", lb=0)], seed=1)
    result = fit.bayes_factor("x")
    agrees(result, log_average_likelihood(stats.norm(0, 0.5), 1.5, error, 0))
    assert result.h1 == "x > 0"
    agrees(
        fit.bayes_factor("x", prior="normal(0, 0.5)"), log_average_likelihood(stats.norm(0, 0.5), 1.5, error)
    )


def test_each_column_of_a_term_keeps_its_own_bounds(data):
    priors = [KNOWN_SIGMA, lmm.prior("constant(0)", "Intercept"), lmm.prior("normal(0, 1)", coef="cw")]
    priors += [lmm.prior("normal(0, 1)", coef="cv", lb=0)]
    frame = data.assign(y=data.y - 1.0 * (data.c == "w") + 0.6 * (data.c == "v"))
    X = lmm.design("y ~ c", frame).X.to_numpy()[:, 1:]
    X = X - X.mean(axis=0)
    covariance = np.linalg.inv(X.T @ X + np.eye(2))
    mean = covariance @ X.T @ frame.y
    free = stats.multivariate_normal(np.zeros(2)).logpdf(0) - stats.multivariate_normal(
        mean, covariance
    ).logpdf(0)
    exact = free + stats.norm.logcdf(mean[0] / covariance[0, 0] ** 0.5) + np.log(2)
    fit = lmm.fit("y ~ c", frame, prior=priors, seed=1)
    agrees(fit.bayes_factor("c"), exact)
    # Another prior on the same term makes both models be sampled.
    agrees(fit.bayes_factor("c", prior="normal(0, 1)"), free)


@pytest.mark.parametrize("shift", [0.0, 1.0])
def test_heavy_tailed_priors_on_cell_means_imply_the_right_prior_for_their_difference(data, shift):
    frame, prior = data.assign(y=data.y + shift * (data.a == "q")), stats.cauchy(0, 0.5)
    fit = lmm.fit("y ~ 0 + a", frame, prior=[KNOWN_SIGMA, lmm.prior("cauchy(0, 0.5)")], seed=1)
    grid = np.linspace(-3, 4, 7001)
    p, q = (prior.pdf(grid) * stats.norm.pdf(x, grid, 60**-0.5) for x in frame.groupby("a").y.mean())
    at_zero = np.trapezoid(p * q, grid) / np.trapezoid(p, grid) / np.trapezoid(q, grid)
    result = fit.bayes_factor("a")
    agrees(result, stats.cauchy(0, 1).logpdf(0) - np.log(at_zero))
    assert "a q minus p" in result.effect
    assert result.robustness.log_bf10[-1] < result.log_bf10


@pytest.mark.parametrize("factor", ["a", "c"])
def test_the_robustness_of_an_implied_prior_widens_only_the_effect(data, factor):
    fit = lmm.fit(f"y ~ 0 + {factor}", data, prior=[KNOWN_SIGMA, lmm.prior("normal(0, 0.4)")], seed=1)
    X, curve = lmm.design(f"y ~ 0 + {factor}", data).X.to_numpy(), fit.bayes_factor(factor).robustness
    common = np.full((X.shape[1],) * 2, 1 / X.shape[1])

    def evidence(stretch):
        covariance = 0.16 * (common + stretch**2 * (np.eye(len(common)) - common))
        return log_evidence(data.y, X, covariance, ONE, np.zeros_like)

    for stretch in (0.5, 1.0, 2.0):
        found = np.interp(stretch, curve.setting, curve.log_bf10)
        assert found == pytest.approx(evidence(stretch) - evidence(0), abs=0.1)


def test_a_test_prior_never_displaces_the_users_prior_on_an_interaction(data):
    frame = data.assign(x=data.x * 0.5 + 3)
    priors = [KNOWN_SIGMA, lmm.prior("normal(0, 3)", "Intercept"), lmm.prior("normal(0, 1)")]
    fit = lmm.fit("y ~ a * x", frame, prior=[*priors, lmm.prior("normal(0, 0.05)", coef="aq:x")], seed=1)
    is_q = 1.0 * (frame.a == "q")
    X = np.column_stack([is_q, frame.x, is_q * (frame.x - frame.x.mean())])
    X = np.column_stack([np.ones(120), X - X.mean(axis=0)])
    full, null = (
        log_evidence(frame.y, X, np.diag([9, variance, 1, 0.05**2]), ONE, np.zeros_like)
        for variance in (0.25, 0)
    )
    agrees(fit.bayes_factor("a", prior="normal(0, 0.5)"), full - null)


def test_a_fixed_term_is_named_and_does_not_hide_the_others(data):
    fit = lmm.fit("y ~ a * x", data, prior=lmm.prior("constant(0.1)", coef="x"), seed=1)
    with pytest.warns(lmm.AnalysisWarning, match="'x' is fixed"):
        table = fit.tests()
    assert list(table.log_bf10.isna()) == [False, True, False]
    assert "Cauchy(0, 0.5)" in str(table)


def test_a_number_keeps_a_slopes_prior_beside_a_factor_made_from_it(data):
    frame = data.assign(x=np.tile([1.0, 2, 3, 4, 5], 24))
    first, second = (
        lmm.fit("y ~ x + factor(x > 0)", frame.assign(x=unit * (frame.x - 2.5)), seed=1).bayes_factor("x")
        for unit in (1, 1000)
    )
    agrees(first, second.log_bf10, slack=4 * second.log_bf10_se)
    assert "per SD" in lmm.fit("y ~ mo(x)", frame, seed=1).bayes_factor("mo(x)").prior


def test_the_default_test_of_an_sd_matches_quadrature():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"id": np.repeat(np.arange(20), 6)})
    frame["y"] = 2 * (rng.normal(0, 0.4, 20)[frame.id] + rng.normal(size=120))
    priors = [lmm.prior("constant(2)", "sigma"), lmm.prior("constant(0)", "Intercept")]
    means = frame.groupby("id").y.mean()

    def loglik(sd):
        return stats.norm.logpdf(means, 0, np.hypot(sd, 2 / 6**0.5)).sum()

    prior = stats.halfcauchy(scale=2 * 2**0.5 / 4)
    exact = np.log(integrate.quad(lambda sd: np.exp(loglik(sd) - loglik(0)) * prior.pdf(sd), 0, 20)[0])
    result = lmm.fit("y ~ (1 | id)", frame, prior=priors, seed=1).bayes_factor("sd_id__Intercept")
    agrees(result, exact)
    assert result.h1 == "sd_id__Intercept > 0"


def test_thousands_of_group_effects_leave_the_evidence_exact():
    rng, people = np.random.default_rng(1), 1500
    frame = pd.DataFrame({"id": np.repeat(np.arange(people), 2)})
    frame["y"] = 0.15 + rng.normal(0, 0.8, people)[frame.id] + rng.normal(size=2 * people)
    priors = [KNOWN_SIGMA, lmm.prior("normal(0, 1)", "Intercept"), lmm.prior("normal(0, 1)", "sd")]
    fit = lmm.fit("y ~ (1 | id)", frame, prior=priors, seed=1, draws=500)
    means = frame.groupby("id").y.mean().to_numpy()
    sds, intercepts = np.arange(0.6, 1.1, 0.002), np.arange(0, 0.4, 0.002)
    variances, squares = sds[:, None] ** 2 + 0.5, people * (means.var() + (means.mean() - intercepts) ** 2)
    logp = stats.halfnorm.logpdf(sds)[:, None] - people / 2 * np.log(variances) - squares / (2 * variances)
    exact = special.logsumexp(logp + stats.norm.logpdf(intercepts), b=0.002) - special.logsumexp(logp[:, 0])
    agrees(fit.bayes_factor("Intercept"), exact)


def test_a_null_model_with_two_modes_counts_both():
    """Denied its mean slope, the model explains it by a correlation of either sign with the intercept."""
    rng, people = np.random.default_rng(4), 25
    person, x = np.repeat(np.arange(people), 40), np.tile([-1.0, 1.0], 20 * people)
    own = rng.normal([0, 1.0], [1.0, 0.15], (people, 2))
    frame = pd.DataFrame(
        {"id": person, "x": x, "y": own[person, 0] + own[person, 1] * x + rng.normal(size=len(x))}
    )
    priors = [KNOWN_SIGMA, lmm.prior("normal(0, 10)", "Intercept"), lmm.prior("normal(0, 1)")]
    priors += [lmm.prior("constant(5)", "sd", coef="Intercept", group="id")]
    priors += [lmm.prior("constant(0.8)", "sd", coef="x", group="id")]
    estimates = frame.assign(slope=frame.y * x).groupby("id")[["y", "slope"]].mean().to_numpy()

    def evidence(slope_variance):
        angles, prior = (
            np.linspace(-5, 5, 801),
            np.kron(np.ones((people, people)), np.diag([100, slope_variance])),
        )
        logp = [
            stats.multivariate_normal.logpdf(
                estimates.ravel(),
                cov=prior + np.kron(np.eye(people), [[25.025, 4 * r], [4 * r, 0.665]]),
            )
            for r in np.tanh(angles)
        ]
        return special.logsumexp(logp, b=np.cosh(angles) ** -2.0)

    agrees(
        lmm.fit("y ~ x + (x | id)", frame, prior=priors, seed=1).bayes_factor("x"), evidence(1) - evidence(0)
    )


def test_a_loaded_fit_gives_the_same_evidence(data, tmp_path):
    fit = lmm.fit("y ~ a + x", data, seed=1)
    fit.save(tmp_path / "fit.nc")
    loaded = lmm.load(tmp_path / "fit.nc")
    assert loaded.tests().equals(fit.tests())
    assert loaded.bayes_factor("x", null=2).log_bf10 == fit.bayes_factor("x", null=2).log_bf10


def test_a_loaded_fit_whose_draws_cannot_be_repeated_is_tested_on_one_set_of_draws(data):
    fit, elsewhere = (lmm.fit("y ~ a + x", data, seed=seed) for seed in (1, 2))
    moved = replace(fit._posterior, get_sampled=elsewhere._posterior.get_sampled, cache={})
    assert lmm.Fit(moved).bayes_factor("a").log_bf10 == elsewhere.bayes_factor("a").log_bf10
