"""Far beyond usual data, against mpmath and formulas that the package does not use."""

import mpmath as mp
import numpy as np
import pytest

import lmmformula as lmm
from lmmformula.default_tests.t_models import log_noncentral_ratio


@pytest.fixture(autouse=True)
def _precision():
    with mp.workdps(30):
        yield


def close(value):
    return pytest.approx(float(value), rel=1e-7, abs=1e-7)


def log_integral(log_function, cuts):
    top = max(log_function(mp.mpf(cut)) for cut in cuts[1:-1])
    return top + mp.log(mp.quad(lambda x: mp.exp(log_function(x) - top), cuts, method="gauss-legendre"))


def zellner_siow(r2, n, p, scale):
    def log_integrand(u):
        g = n * mp.mpf(scale) ** 2 * mp.exp(u)
        fit = (n - 1 - p) * mp.log1p(g) - (n - 1) * mp.log1p(g * (1 - r2))
        return (fit - u - mp.exp(-u) - mp.log(2 * mp.pi)) / 2

    return log_integral(log_integrand, [*np.arange(-10, 2, 0.5), *range(2, 120, 3)])


@pytest.mark.parametrize(
    ("t", "n", "scale"),
    [(1e8, 2, 0.707), (1e6, 5, 1e-4), (3, 10**10, 0.707), (3e4, 10**9, 1e3), (6, 40, 1e-6)],
)
def test_jzs_t_test(t, n, scale):
    r2 = mp.mpf(t) ** 2 / (mp.mpf(t) ** 2 + n - 1)
    expected = zellner_siow(r2, n + 1, 1, scale * mp.sqrt(mp.mpf(n) / (n + 1)))  # no intercept uses up a row
    assert lmm.ttest_from_stats(t, n, prior=scale).log_bf10 == close(expected)
    # Student's t with a hair over 1 df takes the other route, over the effect size.
    informed = lmm.ttest_from_stats(t, n, prior=f"student_t(1.000000000001, 0, {scale})")
    assert informed.log_bf10 == close(expected)


@pytest.mark.parametrize(
    ("r2", "n", "p"), [(1 - 1e-12, 12, 10), (0.5, 10**8, 300), (1e-9, 502, 500), (0.9, 3, 1)]
)
def test_regression(r2, n, p):
    expected = zellner_siow(mp.mpf(r2), n, p, 2**0.5 / 4)
    assert lmm.regression_from_stats(r2, n, p).log_bf10 == close(expected)


@pytest.mark.parametrize(("t", "df"), [(0.3, 1), (1e5, 1), (-40, 3), (12, 400)])
@pytest.mark.parametrize("shift", [-25.0, -1.0, 0.5, 30.0])
def test_noncentral_t_matches_its_hypergeometric_form(t, df, shift):
    with mp.workdps(500):
        a = shift * t / mp.sqrt(df + mp.mpf(t) ** 2)
        odd = (
            mp.sqrt(2)
            * a
            * mp.gamma(df / 2 + 1)
            / mp.gamma((df + 1) / 2)
            * mp.hyp1f1(df / 2 + 1, 1.5, a**2 / 2)
        )
        expected = mp.log(mp.hyp1f1((df + 1) / 2, 0.5, a**2 / 2) + odd) - mp.mpf(shift) ** 2 / 2
    assert log_noncentral_ratio(t, df, np.array(shift)) == close(expected)


@pytest.mark.parametrize(
    ("r", "n", "width"),
    [(1 - 1e-12, 5, 1), (-0.999999, 39, 2), (0.95, 40, 0.001), (1e-4, 10**9, 1), (0.93, 3, 100)],
)
def test_pearson(r, n, width):
    shape, half = 1 / mp.mpf(width), mp.mpf(n - 1) / 2
    areas = mp.beta(0.5, shape + half) / mp.beta(0.5, shape)
    expected = mp.log(areas * mp.hyp2f1(half, half, shape + half + 0.5, mp.mpf(r) ** 2, maxterms=10**6))
    sides = [
        lmm.correlation_from_stats(r, n, prior=width, alternative=a).log_bf10 for a in ("less", "greater")
    ]
    assert lmm.correlation_from_stats(r, n, prior=width).log_bf10 == close(expected)
    assert np.logaddexp(*sides) - np.log(2) == close(expected)


@pytest.mark.parametrize(
    ("k", "n", "p0", "a"), [(0, 10**5, 0.9, 1), (3, 3, 1e-6, 0.01), (900, 1000, 0.2, 50)]
)
@pytest.mark.parametrize("alternative", ["less", "greater"])
def test_one_sided_binomial(k, n, p0, a, alternative):
    def area(first, second):
        ends = (first, second, 0, p0) if alternative == "less" else (second, first, 0, 1 - mp.mpf(p0))
        return mp.betainc(*ends)

    expected = mp.log(area(mp.mpf(a) + k, mp.mpf(a) + n - k) / area(a, a)) - k * mp.log(p0)
    result = lmm.binomial_test(k, n, p0=p0, prior=a, alternative=alternative)
    assert result.log_bf10 == close(expected - (n - k) * mp.log(1 - mp.mpf(p0)))


def test_the_two_sides_average_to_the_two_sided_test_and_both_routes_agree():
    rng = np.random.default_rng(1)
    for _ in range(60):
        t, n, scale = (
            rng.normal() * 10 ** rng.uniform(-1, 3),
            int(2 * 10 ** rng.uniform(0, 7)),
            10 ** rng.uniform(-3, 2),
        )
        both, less, greater = (
            lmm.ttest_from_stats(t, n, prior=scale, alternative=side).log_bf10
            for side in ("two-sided", "less", "greater")
        )
        assert np.logaddexp(less, greater) - np.log(2) == close(both)
        over_effect = lmm.ttest_from_stats(t, n, prior=f"cauchy(1e-300, {scale})", alternative="less")
        assert over_effect.log_bf10 == close(less)


@pytest.mark.parametrize(
    ("t", "n", "mean", "sd"), [(-300, 10**6, 0.8, 0.001), (40, 10, 0, 0.01), (2, 2, 50, 0.1)]
)
def test_a_normal_prior_in_conflict_with_the_data(t, n, mean, sd):
    # Under a normal prior, t is a scaled noncentral t.
    scale = np.sqrt(1 + n * sd**2)
    central = -n / 2 * (np.log1p((t / scale) ** 2 / (n - 1)) - np.log1p(t**2 / (n - 1))) - np.log(scale)
    expected = central + log_noncentral_ratio(t / scale, n - 1, np.array(mean * np.sqrt(n) / scale))
    assert lmm.ttest_from_stats(t, n, prior=f"normal({mean}, {sd})").log_bf10 == close(expected)
