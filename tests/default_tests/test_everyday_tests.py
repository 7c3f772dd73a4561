"""Partial correlation, multinomial and A/B tests, Cramér's V and meta-analysis."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import lmmformula as lmm

from .independent import integrate_ab

RNG = np.random.default_rng(5)
DATA = pd.DataFrame(RNG.normal(size=(30, 3)) + RNG.normal(size=(30, 1)), columns=["x", "y", "age"])
DATA = DATA.assign(site=["a", "b", "c"] * 10, age=DATA.age.mask(DATA.index == 2))


def test_a_partial_correlation_has_the_published_closed_form():
    result = lmm.correlation("x", "y", data=DATA, control=["age", "site"], prior=0.5)
    precision = np.linalg.inv(pd.get_dummies(DATA.dropna(), drop_first=True).corr())
    r, n = -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1]), 29 - 3
    ratio = special.beta(0.5, 2 + (n - 1) / 2) / special.beta(0.5, 2)
    assert [result.coefficient, result.bf10] == pytest.approx(
        [r, ratio * special.hyp2f1((n - 1) / 2, (n - 1) / 2, 2 + n / 2, r**2)]
    )
    assert result.statistics["n"] == 29
    assert np.corrcoef(*dict(result.pairs).values())[0, 1] == pytest.approx(r)
    assert lmm.correlation(DATA, control=["age", "site"], prior=0.5)["x", "y"].log_bf10 == result.log_bf10


def test_the_multinomial_test_is_the_dirichlet_multinomial_over_the_multinomial():
    counts, p, prior = [18, 31, 0], [0.25, 0.5, 0.25], [1, 2, 0.5]
    result = lmm.multinomial_test(counts, p, prior)
    assert result.log_bf10 == pytest.approx(
        stats.dirichlet_multinomial.logpmf(counts, prior, 49) - stats.multinomial.logpmf(counts, 49, p)
    )
    assert result.estimates.iloc[0][["lower", "upper"]].tolist() == pytest.approx(
        stats.beta.interval(0.95, 19, 33.5)
    )
    assert lmm.multinomial_test([4, 11]).log_bf10 == pytest.approx(lmm.binomial_test(4, 15).log_bf10)


def test_categories_are_matched_by_name_and_those_never_seen_count():
    expected = lmm.multinomial_test([10, 10, 10, 0], [1, 2, 3, 4]).log_bf10
    p = {"d": 0.4, "c": 0.3, "b": 0.2, "a": 0.1}
    assert lmm.multinomial_test("site", p, data=DATA).log_bf10 == pytest.approx(expected)
    assert lmm.multinomial_test(
        "n ~ site", p, data={"site": ["b", "a", "c"], "n": [10] * 3}
    ).log_bf10 == pytest.approx(expected)
    unused = DATA.assign(site=pd.Categorical(DATA.site, list("abcd")))
    assert lmm.multinomial_test("site", data=unused).log_bf10 == pytest.approx(
        lmm.multinomial_test([10, 10, 10, 0]).log_bf10
    )


@pytest.mark.parametrize(
    ("counts", "side", "ends"),
    [
        ((5, 25, 10, 27), "two-sided", (-9, 9)),
        ((0, 40, 0, 3), "less", (-9, 0)),
        ((30, 30, 2, 50), "greater", (0, 9)),
    ],
)
def test_the_ab_test_agrees_with_a_double_integral(counts, side, ends):
    found = lmm.ab_test(*counts, "normal(0.3, 0.8)", side)
    assert found.bf10 == pytest.approx(integrate_ab(counts, *ends, 0.3, 0.8), rel=1e-5)


def test_an_ab_test_of_trials_is_that_of_their_counts_and_large_ones_find_the_shares():
    table = pd.DataFrame({"ok": ["yes"] * 5 + ["no"] * 37 + ["yes"] * 10, "arm": ["A"] * 25 + ["B"] * 27})
    result = lmm.ab_test("ok ~ arm", data=table)
    assert result.log_bf10 == lmm.ab_test(5, 25, 10, 27).log_bf10 == result.sequential.log_bf10[-1]
    large = lmm.ab_test(200_000, 1_000_000, 600_000, 2_000_000)
    assert large.proportions.estimate.tolist() == pytest.approx([0.2, 0.3], abs=1e-5)
    assert large.median == pytest.approx(special.logit(0.3) - special.logit(0.2), abs=1e-4)


def test_cramers_v_agrees_with_scipy_on_draws_of_the_cells():
    counts = np.array([[20, 9, 4], [11, 25, 8]])
    found = lmm.contingency(counts, sampling="total").cramers_v
    draws = RNG.multinomial(10**9, RNG.dirichlet(counts.ravel() + 1, 1500)).reshape(-1, 2, 3)
    values = [stats.contingency.association(table) for table in draws]
    assert found["sample"] == pytest.approx(stats.contingency.association(counts))
    assert found["median"] == pytest.approx(np.median(values), abs=4 * 1.25 * np.std(values) / np.sqrt(1500))


@pytest.mark.parametrize(
    ("side", "on_tau"),
    [("two-sided", stats.invgamma(1, scale=0.15)), ("greater", stats.halfcauchy(scale=0.3))],
)
def test_a_meta_analysis_agrees_with_a_grid(side, on_tau):
    y, se = np.array([0.1, 0.55, -0.2, 0.42, 0.3]), np.array([0.1, 0.2, 0.25, 0.15, 0.3])
    spelt = {"two-sided": "inv_gamma(1, 0.15)", "greater": "cauchy(0, 0.3)"}[side]
    result = lmm.meta_analysis(y, se, alternative=side, heterogeneity_prior=spelt)
    mu, log_tau = np.arange(-8, 8, 0.004) + 0.002, np.arange(-16, 5, 0.1)
    tau = np.exp(log_tau)

    def likelihood(mu, tau):
        return stats.norm.pdf(
            y, np.asarray(mu)[..., None], np.sqrt(se**2 + np.asarray(tau)[..., None] ** 2)
        ).prod(axis=-1)

    prior, weights = stats.cauchy.pdf(mu, scale=2**-0.5) * 0.004, on_tau.pdf(tau) * tau * 0.1
    fixed, random = likelihood(mu, 0) * prior, likelihood(mu[:, None], tau) * prior[:, None] * weights
    allowed = 2 * (mu > 0) if side == "greater" else np.ones(len(mu))
    marginals = np.array(
        [likelihood(0, 0), fixed @ allowed, likelihood(0, tau) @ weights, allowed @ random.sum(axis=1)]
    )
    assert result.models.probability.tolist() == pytest.approx(marginals / marginals.sum(), rel=1e-4)
    odds = [marginals[1::2].sum() / marginals[::2].sum(), marginals[2:].sum() / marginals[:2].sum()]
    assert result.effects.bf10.tolist() == pytest.approx(odds, rel=1e-4)
    means = [np.average(mu, weights=fixed + random.sum(axis=1)), np.average(tau, weights=random.sum(axis=0))]
    assert result.estimates.estimate[["effect", "heterogeneity"]].tolist() == pytest.approx(means, rel=1e-4)


def test_many_studies_recover_the_mean_and_the_spread():
    se = RNG.uniform(0.05, 0.3, 5000)
    found = lmm.meta_analysis(RNG.normal(0.4, np.hypot(se, 0.2)), se).estimates.loc[
        ["effect", "heterogeneity"]
    ]
    assert (abs(found.estimate - [0.4, 0.2]) < 4 * found.est_error).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lmm.correlation("x", "y", data=DATA, control="x"), "follows from the controls"),
        (lambda: lmm.correlation("x", "y", data=DATA, control="age", method="kendall"), "Pearson"),
        (lambda: lmm.correlation(DATA.x, DATA.y, control="age"), "needs data="),
        (lambda: lmm.correlation("x", "y", data=DATA.head(5), control=["age", "site"]), "too few"),
        (lambda: lmm.multinomial_test([3, 4, 5], [0.2, 0.2, 0.2]), "add up to 1"),
        (lambda: lmm.multinomial_test([3, 4, 5], [0.5, 0.5]), "one number for each"),
        (lambda: lmm.multinomial_test("site", {"a": 0.5, "B": 0.3, "c": 0.2}, data=DATA), "each of a, b, c"),
        (lambda: lmm.multinomial_test([3, 4.5]), "whole number"),
        (lambda: lmm.multinomial_test([[3, 4], [5, 6]]), "use contingency"),
        (lambda: lmm.multinomial_test(DATA.site), "data="),
        (lambda: lmm.multinomial_test(pd.Series([1, 2, 3] * 20)), "look like observations"),
        (lambda: lmm.ab_test(25, 5, 27, 10), "k1, n1, k2, n2"),
        (lambda: lmm.ab_test("x > 0 ~ site", data=DATA), "two groups"),
        (lambda: lmm.meta_analysis([0.1, 0.2], [-0.3, 0.2]), "must be positive, unlike those of Study 1"),
        (lambda: lmm.meta_analysis([35, 52, 41], [9, 12, 8]), "standardised effects"),
        (lambda: lmm.meta_analysis([0.1, np.nan], [0.3, 0.2]), "at least 2"),
        (lambda: lmm.meta_analysis([0.1, 0.2], [0.3]), "each study needs"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(lmm.Error, match=message):
        call()
