"""mo() and mi(): their posteriors, their use after the fit, and what they refuse."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import lmmformula as lmm

QUICK = {"chains": 2, "draws": 1000, "cores": 1, "seed": 1}
IMPUTING = ["y ~ mi(gappy)", "gappy | mi() ~ 1"]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(4)
    table = pd.DataFrame(
        {"x": rng.normal(size=400), "level": rng.integers(1, 5, 400), "id": np.arange(400) % 5}
    )
    table["y"] = table.x + rng.normal(size=400)
    table["rising"] = rng.normal(np.array([0, 2, 2.5, 3])[table.level - 1], 0.5)
    table["word"] = np.array(["low", "middle", "high", "top"])[table.level - 1]
    table["gappy"] = table.x.mask(rng.random(400) < special.expit(2 * table.y - 1))
    return table


@pytest.fixture(scope="module")
def monotonic(data):
    return lmm.fit('rising ~ mo(ordered(word, levels = c("low", "middle", "high", "top")))', data, **QUICK)


@pytest.fixture(scope="module")
def imputing(data):
    return lmm.fit(IMPUTING, data, **QUICK)


def test_well_separated_levels_are_predicted_at_their_own_means(data, monotonic):
    predicted = monotonic.predict(pd.DataFrame({"word": ["top", "low", "middle"]}))
    means = data.groupby("word").rising.mean()[["top", "low", "middle"]]
    assert predicted.estimate.to_numpy() == pytest.approx(means, abs=0.01)
    with pytest.raises(lmm.DataError, match=r"not fitted|lack"):
        monotonic.predict(pd.DataFrame({"word": ["other"]}))


def test_without_an_effect_the_shares_keep_their_dirichlet_prior(data):
    priors = [lmm.prior("dirichlet(c(4, 1, 2))", "simo", coef="molevel1"), lmm.prior("constant(0)", "b")]
    table = lmm.fit("y ~ mo(level)", data, prior=priors, **QUICK).summary().to_frame()
    shares, exact = table.filter(like="simo_", axis=0), stats.dirichlet([4, 1, 2])
    assert (abs(shares.estimate - exact.mean()) < 4 * shares.est_error / np.sqrt(shares.ess_bulk)).all()
    assert shares.est_error.to_numpy() == pytest.approx(np.sqrt(exact.var()), rel=0.1)


def test_an_id_joins_simplexes(data):
    priors = lmm.Model('y ~ mo(level, id = "a") * x', data).priors.to_frame()
    assert priors[priors["class"] == "simo"].coef.nunique() == 1


def test_imputation_inside_the_model_finds_the_maximum_likelihood_slope(data, imputing):
    # With y complete, the likelihood factors into that of y and that of x given y (Anderson, 1957).
    seen = data.dropna()
    slope, intercept = np.polyfit(seen.y, seen.x, 1)
    variance = np.var(seen.x - intercept - slope * seen.y) + slope**2 * np.var(data.y)
    row = imputing.summary().to_frame().loc["bsp_migappy"]
    assert abs(row.estimate - slope * np.var(data.y) / variance) < 0.2 * row.est_error
    assert abs(row.estimate - np.polyfit(seen.x, seen.y, 1)[0]) > 2 * row.est_error


def test_rows_with_a_missing_predictor_are_predicted_less_surely(data, imputing):
    predicted = imputing.predict()
    assert predicted.est_error[data.gappy.isna()].min() > predicted.est_error[data.gappy.notna()].max()
    with pytest.raises(lmm.DataError, match="new data lack"):
        imputing.predict(data)


@pytest.mark.parametrize("name", ["monotonic", "imputing"])
def test_a_saved_fit_predicts_the_same(name, request, tmp_path):
    fit = request.getfixturevalue(name)
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(lmm.load(tmp_path / "fit.nc").predict(), fit.predict())


def test_the_spelling_of_brms_works(data):
    model = lmm.Model("bf(y | mi() ~ mi(gappy)) + bf(gappy | mi() ~ level) + set_rescor(FALSE)", data)
    assert {"bsp_migappy", "b_gappy_level", "sigma_gappy"} <= set(model.priors)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ mo(x)", "whole numbers or an ordered factor"),
        ("y ~ mo(word)", "whole numbers or an ordered factor"),
        ("y ~ mo(level * 100)", "from 2 to 51 levels"),
        ("y ~ mo(0 * level)", "from 2 to 51 levels"),
        ("y ~ I(mo(level)^2)", "only be a term"),
        ("y ~ (1 | mo(level))", "only be a term"),
        ("y ~ (mo(level) | id)", "also a population term"),
        (["y ~ a * mo(level)", "a ~ 1", "nl = TRUE"], "no function 'mo' here"),
        ("y ~ mi(gappy)", "needs a model"),
        (["y ~ mi(log(gappy))", "gappy | mi() ~ 1"], "name of a column"),
        (["y ~ mi(gappy) + I(gappy^2)", "gappy | mi() ~ 1"], "only be read as"),
        (["y ~ level", "gappy | mi() ~ 1"], "no formula has the term"),
        (["y ~ mi(gappy)", "gappy | mi() ~ y"], "is the response"),
        (["y ~ mi(word)", "word | mi() ~ 1"], "lmm.impute"),
        (["y ~ mi(empty)", "empty | mi() ~ 1"], "'empty' is missing in every row"),
        (["y ~ mi(id) + (1 | person)", "id | mi() ~ 1"], "constant within each level of 'person'"),
        (["rising ~ mi(y)", "y | mi() ~ 1"], "Rename the column"),
        (["y ~ x", "gappy | cens(id) ~ 1"], "only the first formula has a response"),
    ],
)
def test_misuse_is_refused(data, formula, message):
    with pytest.raises(lmm.Error, match=message):
        lmm.Model(formula, data.assign(empty=np.nan, person=data.id))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("dirichlet(1, 2)", "simo"), "has 3 steps"),
        (("normal(0, 1)", "simo"), "takes dirichlet"),
        (("dirichlet(1)", "b"), "not a distribution of one number"),
    ],
)
def test_a_prior_that_does_not_suit_a_simplex_is_refused(data, arguments, message):
    with pytest.raises(lmm.PriorError, match=message):
        lmm.Model("y ~ mo(level)", data, prior=lmm.prior(*arguments))


def test_a_design_refuses_an_unknown_family(data):
    with pytest.raises(lmm.FormulaError, match="Did you mean 'gaussian'"):
        lmm.design("y ~ x", data, "gausian")


def test_a_varying_slope_far_from_zero_gets_a_warning(data):
    with pytest.warns(lmm.AnalysisWarning, match=r"write I\(year - 2012\)"):
        lmm.Model("y ~ year + (year || id)", data.assign(year=2010 + np.arange(400) // 80))


@pytest.mark.parametrize("test", [lmm.anova, lmm.regression])
def test_a_test_without_sampling_does_not_take_a_special_term_for_a_slope(test):
    with pytest.raises(lmm.Error, match=r"cannot estimate a mo\(\) term"):
        test("y ~ mo(x)", {"y": [1.0, 3, 2, 5, 4, 7], "x": [1, 2, 3] * 2})
