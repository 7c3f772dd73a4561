import json

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import lmmformula as lmm

QUICK = {"chains": 2, "draws": 400, "seed": 1, "cores": 1, "progress": False}
pytestmark = pytest.mark.filterwarnings("ignore::lmmformula.AnalysisWarning")


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    table = pd.MultiIndex.from_product([range(12), ["a", "b"], range(15)], names=["id", "cond", "item"])
    table = table.to_frame(index=False).assign(x=lambda t: rng.normal(size=len(t)))
    person = rng.normal(size=(3, 12))[:, table.id]
    effect = (0.5 + 0.6 * person[1]) * (table.cond == "b") + (1 + 0.4 * person[2]) * table.x
    return table.assign(y=5 + 2 * person[0] + effect + rng.normal(0, 0.7, len(table)))


@pytest.fixture(scope="module")
def fit(data):
    return lmm.fit(["y ~ cond * x + (cond + x | id)", "sigma ~ 1 + (1 | id)"], data, **QUICK)


def draws(fit, name):
    return fit.idata.posterior[name].values.ravel()


def test_an_expression_is_computed_in_each_draw(fit):
    expected = 1000 / draws(fit, "b_x") + np.exp(draws(fit, "b_sigma_Intercept"))
    found = fit.derive("1000 / x + exp(b_sigma_Intercept)", level=0.8)
    assert found.draws == pytest.approx(expected)
    assert (found.estimate, found.median) == pytest.approx((expected.mean(), np.median(expected)))
    assert (found.lower, found.upper) == pytest.approx(np.quantile(expected, [0.1, 0.9]))
    assert "l-80% CI" in str(found)


def test_every_name_of_the_summary_gives_its_row(fit):
    summary = fit.summary().to_frame()
    assert fit.derive(list(summary.index)).to_frame().values == pytest.approx(summary.iloc[:, :4].values)


@pytest.mark.parametrize("text", ["condb:x", "x:condb", "b_x:condb", "`b_condb:x`"])
def test_an_interaction_is_found_in_any_spelling(fit, text):
    assert fit.derive(text).draws == pytest.approx(draws(fit, "b_condb:x"))


def test_each_person_has_their_own_coefficients(fit):
    own = fit.coef()["id"].xs("x", level="coefficient")
    assert fit.derive("x + 0 * condb", by="id").to_frame().values == pytest.approx(own.values)
    averaged = own.estimate + fit.fixef().estimate["condb:x"] / 2
    assert fit.derive("x", by="id").estimate.values == pytest.approx(averaged.values)
    assert fit.derive("x + r_id[3,x]").estimate == pytest.approx(own.estimate["3"])
    both = fit.derive({"slope": "x", "twice": "2 * x"}, by="id").estimate
    assert both["7", "twice"] == pytest.approx(2 * averaged["7"])


def test_a_parameter_on_its_natural_scale_is_each_persons_own(fit):
    natural = fit.derive("sigma", by="id").draws
    assert natural == pytest.approx(np.exp(fit.derive("sigma_Intercept", by="id").draws))
    assert natural.mean(axis=0).std() > 0


@pytest.mark.parametrize(
    ("formula", "difference"),
    [
        ("y ~ cond + x + (0 + cond | id)", "condb"),
        ("y ~ 0 + cond + x + (cond | id)", "condb - conda"),
        ("y ~ 0 + cond + x + (0 + cond | id)", "condb - conda"),
    ],
)
def test_a_persons_effect_is_their_predicted_difference_however_the_terms_are_coded(
    data, formula, difference
):
    fit = lmm.fit(formula, data, **QUICK)
    a, b = (fit.predict(pd.DataFrame({"id": range(12), "cond": c, "x": 0.0})).estimate for c in "ab")
    assert fit.derive(difference, by="id").estimate.values == pytest.approx((b - a).values)


def test_prevalence_is_the_normal_share_above_the_cut(fit, data):
    mean, sd = draws(fit, "b_condb") + data.x.mean() * draws(fit, "b_condb:x"), draws(fit, "sd_id__condb")
    assert fit.prevalence("condb").draws == pytest.approx(stats.norm.sf(0, mean, sd))
    assert fit.prevalence("b_condb", above=0.3).draws == pytest.approx(stats.norm.sf(0.3, mean, sd))
    assert fit.prevalence("-condb").estimate == pytest.approx(1 - fit.prevalence("condb").estimate)


def test_prevalence_of_a_difference_uses_the_correlation(fit):
    a, b, r = (draws(fit, name) for name in ("sd_id__x", "sd_id__condb", "cor_id__condb__x"))
    expected = stats.norm.sf(
        0, draws(fit, "b_x") - draws(fit, "b_condb"), np.sqrt(a**2 + b**2 - 2 * r * a * b)
    )
    assert fit.prevalence("x - condb").draws == pytest.approx(expected)


def test_prevalence_of_a_curved_expression_is_integrated(fit, data):
    at_mean = draws(fit, "b_condb") + data.x.mean() * draws(fit, "b_condb:x")
    effect = stats.norm(at_mean, draws(fit, "sd_id__condb"))
    # 2,048 independent points would have a standard error of 0.011 in a draw.
    assert fit.prevalence("abs(condb)", above=0.4).draws == pytest.approx(
        effect.sf(0.4) + effect.cdf(-0.4), abs=0.011
    )


def test_prevalence_is_of_participants_unless_the_groups_are_alike(data):
    fit = lmm.fit("y ~ x + (x || id) + (x || item)", data, **QUICK)
    for group, found in {"id": fit.prevalence("x"), "item": fit.prevalence("x", "item")}.items():
        assert found.draws == pytest.approx(special.ndtr(draws(fit, "b_x") / draws(fit, f"sd_{group}__x")))
    unnamed = lmm.fit("y ~ x + (x || g) + (x || item)", data.rename(columns={"id": "g"}), **QUICK)
    with pytest.raises(lmm.Error, match="varies by g and item"):
        unnamed.prevalence("x")


def test_a_predictor_named_like_a_parameter_is_not_guessed(data):
    fit = lmm.fit("y ~ sigma", data.rename(columns={"x": "sigma"}), **QUICK)
    with pytest.raises(lmm.FormulaError, match="Write b_sigma"):
        fit.derive("2 * sigma")


def test_a_ratio_with_a_denominator_near_zero_warns(fit):
    with pytest.warns(lmm.AnalysisWarning, match="median"):
        fit.derive("1 / (condb:x)^3")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.derive("1 + cond_b"), r"(?s)Did you mean 'condb'.*\^{6}"),
        (lambda fit: fit.derive("log(-x)"), "undefined in 800 of 800 draws"),
        (lambda fit: fit.derive("open(x)"), "no function 'open'"),
        (lambda fit: fit.derive("x", by="ID"), "Did you mean 'id'"),
        (lambda fit: fit.derive([]), "at least one"),
        (lambda fit: fit.derive(3), "must be a string"),
        (lambda fit: fit.derive("x", level=95), "between 0 and 1"),
        (lambda fit: fit.prevalence("condb:x"), "does not vary by id"),
        (lambda fit: fit.prevalence("z"), "no parameter 'z'"),
        (lambda fit: fit.threshold(0.75), "psychometric"),
    ],
)
def test_bad_requests_are_explained(fit, call, message):
    with pytest.raises(lmm.Error, match=message):
        call(fit)


def test_a_quantity_exports_as_text_and_strict_json(fit):
    found = fit.derive({"<b>": "x", "c": "condb"}, by="id")
    assert "&lt;b&gt;" in found._repr_html_()
    row = json.loads(json.dumps(found.to_dict(), allow_nan=False))["rows"][1]
    assert (row["row"], row["estimate"]) == (["0", "c"], found.estimate["0", "c"])


@pytest.fixture(scope="module")
def curves():
    rng = np.random.default_rng(2)
    cells = pd.MultiIndex.from_product(
        [range(6), ["a", "b"], np.linspace(-3, 4, 8)], names=["id", "cond", "size"]
    )
    table = cells.to_frame(index=False).assign(n=30, age=lambda t: np.where(t.id < 3, "old", "young"))
    pse = rng.normal(0, 0.4, 6)[table.id] + (table.cond == "b")
    table["k"] = rng.binomial(30, 0.5 + 0.45 * special.ndtr(table["size"] - pse))
    formulas = ["k | trials(n) + stim(size) ~ cond + age + (1 | id)", "guess = 0.5", "lapse ~ 1"]
    return lmm.fit(formulas, table, family="psychometric", **QUICK)


def test_a_threshold_inverts_the_curve_with_its_guesses_and_lapses(curves):
    pse = draws(curves, "b_Intercept") + draws(curves, "b_condb")
    expected = pse + draws(curves, "noise") * special.ndtri(0.25 / (0.5 - draws(curves, "lapse")))
    found = curves.threshold(0.75)
    assert found.draws[:, found.index.get_loc(("b", "old"))] == pytest.approx(expected)
    assert curves.threshold(0.75, at={"cond": "b", "age": "old"}).draws[:, 0] == pytest.approx(expected)
    assert curves.derive("guess").estimate == 0.5


def test_people_have_thresholds_only_in_their_own_conditions(curves):
    found = curves.threshold([0.6, 0.75], by="id").estimate
    assert len(found) == 6 * 2 * 2
    typical = curves.threshold(0.75).estimate["b", "young"]
    deviation = curves.ranef()["id"].estimate["4", "Intercept"]
    assert found["4", "b", "young", 0.75] == pytest.approx(typical + deviation)


@pytest.mark.parametrize(
    ("performance", "message"),
    [(0.5, "never reaches 0.5"), (0.99, "never reaches 0.99"), (75, "between 0 and 1"), ("x", "between")],
)
def test_a_performance_that_the_curve_does_not_reach_is_an_error(curves, performance, message):
    with pytest.raises(lmm.Error, match=message):
        curves.threshold(performance)
