import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import lmmformula as lmm
from lmmformula.backends.compiled.backend import prior_kernel
from lmmformula.priors.distribution import truncated
from lmmformula.priors.syntax import parse_distribution

STAN = {
    "normal(1, 2)": stats.norm(1, 2),
    "std_normal()": stats.norm(),
    "student_t(4, 1, 2)": stats.t(4, 1, 2),
    "cauchy(0, sqrt(2) / 2)": stats.cauchy(0, 0.5**0.5),
    "logistic(1, 2)": stats.logistic(1, 2),
    "double_exponential(1, 2)": stats.laplace(1, 2),
    "lognormal(1, 0.5)": stats.lognorm(0.5, scale=np.e),
    "exponential(3)": stats.expon(scale=1 / 3),
    "gamma(2, 4)": stats.gamma(2, scale=0.25),
    "gamma(0.01, 0.01)": stats.gamma(0.01, scale=100),
    "inv_gamma(3, 2)": stats.invgamma(3, scale=2),
    "chi_square(3)": stats.chi2(3),
    "weibull(2, 3)": stats.weibull_min(2, scale=3),
    "beta(2, 5)": stats.beta(2, 5),
    "uniform(-1, 3)": stats.uniform(-1, 4),
}


@pytest.mark.parametrize("text", STAN)
def test_each_compiled_prior_has_stans_meaning(text):
    x = np.array([0.01, 0.3, 0.9])
    row = truncated(parse_distribution(text)).kernel_data | {"x": x}
    np.testing.assert_allclose(prior_kernel()(row), STAN[text].logpdf(x), atol=1e-10)
    slopes = (STAN[text].logpdf(x + 1e-7) - STAN[text].logpdf(x - 1e-7)) / 2e-7
    np.testing.assert_allclose(prior_kernel().gradient(row)["x"], slopes, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("text", "low", "high"), [("normal(1, 2)", 0, 9e9), ("normal(-9, 1)", 0, 3), ("gamma(2, 1)", 1, 2)]
)
def test_a_truncated_prior_integrates_to_one(text, low, high):
    row = truncated(parse_distribution(text), low, high).kernel_data
    total = integrate.quad(lambda x: np.exp(prior_kernel()(row | {"x": x})), low, min(high, 40))[0]
    assert total == pytest.approx(1, abs=1e-7)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": np.repeat(np.arange(8), 12), "x": rng.normal(size=96), "a": ["p", "q"] * 48})
    return frame.assign(y=3 + frame.x + rng.normal(size=96))


def changed(data, *priors, formula="y ~ x * a + (x | id)"):
    table = lmm.Model(formula, data, prior=priors).priors.to_frame()
    return table.prior[table.source == "user"].to_dict()


def test_a_prior_touches_only_what_it_names(data):
    assert list(changed(data, lmm.prior("normal(0, 1)"))) == ["b_x", "b_aq", "b_x:aq"]
    assert list(changed(data, lmm.prior("normal(0, 1)", "sd", coef="x", group="id"))) == ["sd_id__x"]
    assert list(changed(data, lmm.prior("normal(0, 1)", coef="aq:x"))) == ["b_x:aq"]
    assert list(changed(data, lmm.prior("normal(0, 1)"), formula="y ~ 0 + Intercept + x")) == [
        "b_Intercept",
        "b_x",
    ]
    narrow = changed(data, lmm.prior("normal(0, 2)", coef="x"), lmm.prior("normal(0, 1)"))
    assert (narrow["b_x"], narrow["b_aq"]) == ("normal(0, 2)", "normal(0, 1)")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"coef": "xx"}, r"Did you mean 'x'\? This model has:[\s\S]*coef='x:aq'"),
        ({"class_": "sd", "group": "ID"}, "Did you mean 'id'"),
        ({"dpar": "sigma"}, "matches no parameter"),
        ({"class_": "cor"}, "takes lkj"),
        ({"distribution": "nromal(0, 1)"}, "Did you mean 'normal'"),
        ({"distribution": "normal(0, -1)"}, "positive"),
        ({"distribution": "normal(0)"}, r"write normal\(mu, sigma\)"),
        ({"distribution": "normal(0, __import__('os'))"}, r"\^"),
        ({"distribution": "uniform(-2, -1)", "class_": "sigma"}, "no mass"),
        ({"distribution": "constant(0)", "class_": "sigma"}, "range"),
        ({"distribution": ""}, "Flat priors"),
    ],
)
def test_a_prior_that_cannot_be_used_is_refused(data, arguments, message):
    with pytest.raises(lmm.PriorError, match=message):
        changed(data, lmm.prior(**{"distribution": "normal(0, 1)"} | arguments))


def test_default_priors_follow_the_units(data):
    seconds, other = (
        lmm.Model("y ~ x * a + (x | id)", frame).priors
        for frame in (data, data.assign(y=1000 * data.y, x=data.x / 10))
    )
    for name in seconds:
        factor = 1 if name.startswith("cor") else 10_000 if "x" in name else 1000
        assert other[name].distribution.quartiles == pytest.approx(
            factor * np.array(seconds[name].distribution.quartiles)
        )


def test_default_priors_leave_least_squares_alone_even_far_from_zero(data):
    frame = data.assign(x=data.x + 2000, y=data.y + 2 * data.x * (data.a == "q"))
    for formula in ("y ~ x * a", "y ~ 0 + a + x"):
        expected = np.linalg.lstsq(lmm.design(formula, frame).X, frame.y)[0]
        found = lmm.fit(formula, frame, seed=1).fixef()
        assert (np.abs(found.estimate - expected) < 0.1 * found.est_error).all()


def test_the_printed_prior_is_the_sampled_one(data):
    priors = [
        lmm.prior("gamma(3, 2)", coef="x"),
        lmm.prior("constant(1e6)", "sigma"),
        lmm.prior("constant(0.5)", coef="aq"),
    ]
    fit = lmm.fit("y ~ x + a + (1 | id)", data, prior=priors, seed=1)  # so noisy that the data say nothing
    table = fit.summary().to_frame()
    assert table.estimate["b_x"] == pytest.approx(
        1.5, abs=4 * table.est_error["b_x"] / table.ess_bulk["b_x"] ** 0.5
    )
    assert (table.estimate["b_aq"], table.est_error["b_aq"]) == (0.5, 0)
    below = np.mean(
        fit.idata.posterior["sd_id__Intercept"] < fit.priors["sd_id__Intercept"].distribution.quartiles[1]
    )
    assert below == pytest.approx(0.5, abs=2 / table.ess_bulk["sd_id__Intercept"] ** 0.5)
