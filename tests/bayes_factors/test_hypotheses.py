import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import lmmformula as lmm


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"id": np.repeat(np.arange(8), 20), "a": ["p", "q"] * 80})
    frame = frame.assign(x=rng.normal(size=160), z=rng.normal(size=160))
    slopes = rng.normal(0.5, 0.3, 8)[frame.id]
    return frame.assign(y=slopes * frame.x + 0.4 * frame.z + rng.normal(size=160))


@pytest.fixture(scope="module")
def conjugate(data):
    priors = [lmm.prior("normal(0, 1)"), lmm.prior("constant(1)", "sigma")]
    X = data[["x", "z"]].to_numpy()
    covariance = np.linalg.inv(X.T @ X + np.eye(2))
    return lmm.fit("y ~ 0 + x + z", data, prior=priors, seed=1), covariance @ X.T @ data.y, covariance


@pytest.fixture(scope="module")
def mixed(data):
    return lmm.fit(["y ~ x + (x | id)", "sigma ~ a"], data, prior=lmm.prior("normal(0.3, 0.5)"), seed=1)


@pytest.mark.parametrize(
    ("claim", "weights", "value"),
    [
        ("x = z", [1, -1], 0),
        ("exp(x) = exp(z)", [1, -1], 0),
        ("x / z = 2", [1, -2], 0),
        ("exp(x + z) = 2", [1, 1], np.log(2)),
        ("1 / x = 4", [1, 0], 0.25),
        ("inv_logit(z) = 0.5", [0, 1], 0),
        ("2 - 4 * x = 0", [1, 0], 0.5),
    ],
)
def test_an_equality_gets_the_ratio_of_the_linear_restriction_that_it_means(conjugate, claim, weights, value):
    (fit, mean, covariance), weights = conjugate, np.array(weights)
    exact = stats.norm.logpdf(value, weights @ mean, (weights @ covariance @ weights) ** 0.5)
    exact -= stats.norm.logpdf(value, 0, np.linalg.norm(weights))
    row = fit.hypothesis(claim).iloc[0]
    assert row["Log.Evid.Ratio"] == pytest.approx(exact, abs=4 * row["Log.Error"] + 0.005)


@pytest.mark.parametrize("claim", ["x * z = 0", "x^2 = 0.25", "x * z = 0.2", "abs(x) = 0"])
def test_an_equality_with_no_linear_meaning_gets_estimates_but_no_ratio(conjugate, claim):
    row = conjugate[0].hypothesis(claim).iloc[0]
    assert row["Ratio"].startswith("none") and np.isnan(row["Evid.Ratio"]) and np.isfinite(row["Estimate"])


@pytest.mark.parametrize(
    ("claim", "sign"), [("exp(x + z) > 1.1", 1), ("1.1 > exp(x + z)", -1), ("-x - z < -log(1.1)", 1)]
)
def test_an_inequality_far_in_the_tail_points_the_way_it_is_written(conjugate, claim, sign):
    fit, mean, covariance = conjugate
    after, before = stats.norm(mean.sum(), covariance.sum() ** 0.5), stats.norm(0, 2**0.5)
    edge = np.log(1.1)
    exact = after.logsf(edge) - after.logcdf(edge) - special.logit(before.sf(edge))
    row = fit.hypothesis(claim).iloc[0]
    assert row["Log.Evid.Ratio"] == pytest.approx(sign * exact, abs=4 * row["Log.Error"])
    assert row["Star"] == "*" * (sign > 0)


def test_a_ratio_is_not_taken_for_the_difference_that_shares_its_zeros(conjugate):
    row = conjugate[0].hypothesis("x / z > 1").iloc[0]
    assert row["Prior.Prob"] == pytest.approx(stats.cauchy.sf(1), abs=0.01)


@pytest.mark.filterwarnings("ignore:.*varying slope")
def test_a_derived_row_of_the_summary_is_tested_through_its_coefficients(mixed):
    row = mixed.hypothesis({"same spread": "sigma[ap] = sigma[aq]"}).iloc[0]
    assert row["Hypothesis"] == "same spread"
    assert row["Evid.Ratio"] == pytest.approx(mixed.bayes_factor("b_sigma_aq").bf01, rel=1e-6)


def test_each_level_is_judged_by_its_own_coefficient_or_deviation(mixed):
    own = mixed.hypothesis("x > 0", scope="coef", group="id")
    deviations = mixed.hypothesis("x > 0", scope="ranef")
    population = mixed.fixef().estimate["x"]
    assert list(own["Group"]) == [str(k) for k in range(8)]
    np.testing.assert_allclose(own["Estimate"] - deviations["Estimate"], population)
    assert deviations["Prior.Prob"][0] == pytest.approx(0.5, abs=0.01)
    assert 0.52 < own["Prior.Prob"][0] < stats.norm.cdf(0.6)
    named = mixed.hypothesis("r_id[3,x] > 0").iloc[0]
    assert named["Post.Prob"] == deviations["Post.Prob"][3]
    assert mixed.hypothesis("x = 0", scope="coef")["Ratio"][0].startswith("none")


def test_sds_are_named_as_in_brms(mixed):
    short = mixed.hypothesis("x > Intercept", class_="sd", group="id").iloc[0]
    draws = mixed.idata.posterior
    assert short["Post.Prob"] == pytest.approx(
        float((draws.sd_id__x > draws.sd_id__Intercept).mean()), abs=0.002
    )
    table = mixed.hypothesis("x = 0; x > 0", class_="sd")
    assert table["Evid.Ratio"][0] == pytest.approx(mixed.bayes_factor("sd_id__x").bf01)
    assert "certain" in table["Ratio"][1] and table["Post.Prob"][1] == 1


def test_pooled_draws_give_probabilities_but_no_ratio(data):
    table = lmm.fit("y ~ x", [data, data.assign(x=data.x.where(data.index > 5, 0))], seed=1).hypothesis(
        "x > 0; x = 0"
    )
    assert table["Post.Prob"][0] > 0.99 and table["Evid.Ratio"].isna().all()


@pytest.mark.parametrize(
    ("claim", "options", "message"),
    [
        ("x", {}, "compares two sides"),
        ("xx > 0", {}, "Did you mean 'x'"),
        ("1 > 0", {}, "names none"),
        ("x = Intercept = 0", {}, "on its own"),
        ([], {}, "text such as"),
        ("x > 0", {"scope": "coeff"}, "Did you mean 'coef'"),
        ("x > 0", {"group": "id"}, "needs scope"),
        ("sigma_aq > 0", {"scope": "coef"}, "nothing here varies"),
        ("x > 0", {"alpha": 0.95}, "alpha"),
    ],
)
def test_a_claim_that_cannot_be_read_says_why(mixed, claim, options, message):
    with pytest.raises(lmm.Error, match=message):
        mixed.hypothesis(claim, **options)
