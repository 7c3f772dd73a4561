"""Default Bayes factors ask what a t-test on people's means asks, in the model that their term needs."""

import numpy as np
import pandas as pd
import pytest

import lmmformula as lmm
from tests.benchmarks.agreement import FAMILIES, log_ratios
from tests.studies import FORMULAS, study, t_test

NEAR = np.log(1.5)


def agree(first, second):
    error = np.hypot(first.log_bf10_se, second.log_bf10_se)
    assert first.log_bf10 == pytest.approx(second.log_bf10, abs=4 * error)


@pytest.fixture(scope="module")
def within():
    return study(np.random.default_rng(1), people=30, trials=40, effect=0.4, slope_sd=1.5)


@pytest.mark.parametrize("design", FORMULAS)
def test_the_unit_is_the_sd_of_peoples_observed_effects_and_every_route_gives_the_t_test(design):
    data = study(np.random.default_rng(2), design=design, people=30, trials=40, effect=0.3, slope_sd=1.5)
    means = data.groupby(["id", "x"]).y.mean().unstack()
    unit = (means.b - means.a).std() if design == "within" else np.sqrt(means.var().mean())
    fit, expected = lmm.fit(FORMULAS[design], data, seed=1), t_test(data, design).log_bf10
    result = fit.bayes_factor("x")
    assert result.statistics["unit"] == pytest.approx(unit, rel=0.1)
    assert f"{result.statistics['unit']:.3g}" in result.prior
    found = [
        result.log_bf10,
        fit.pairs("x").log_bf10.item(),
        lmm.anova(FORMULAS[design], data).effects.log_bf10.item(),
    ]
    assert found == pytest.approx([expected] * 3, abs=NEAR)
    assert fit.bayes_factor("x", unit="residual").prior.endswith("in units of sigma")


def test_each_term_of_a_mixed_design_has_the_t_test_of_its_own_contrast():
    rng = np.random.default_rng(3)
    who, a, step, _ = np.indices((40, 2, 4, 5)).reshape(4, -1)
    own = rng.normal([0, 0.2, 0.05, 0], [1, 0.6, 0.3, 0.3], (40, 4))[who].T
    data = pd.DataFrame(
        {"id": who, "g": np.where(who < 14, "p", "q"), "a": np.where(a, "v", "u"), "t": 2000.0 + step}
    )
    data["y"] = own[0] + own[1] * a + (own[2] + own[3] * (a - 0.5)) * (step - 1.5) + rng.normal(size=len(who))
    table = lmm.fit("y ~ g * a + a * t + (a * t | id)", data, seed=1).tests()
    cells = data.groupby(["id", "a"])
    means, slopes = cells.y.mean().unstack(), cells.apply(lambda x: np.polyfit(x.t, x.y, 1)[0]).unstack()
    levels, effects = means.mean(axis=1), means.v - means.u
    expected = {
        "g": lmm.ttest(levels[:14], levels[14:]),
        "g:a": lmm.ttest(effects[:14], effects[14:]),
        "t": lmm.ttest(slopes.mean(axis=1)),
        "a:t": lmm.ttest(slopes.v - slopes.u),
    }
    assert table.log_bf10[list(expected)].values == pytest.approx(
        [x.log_bf10 for x in expected.values()], abs=NEAR
    )
    assert table.estimate["t"] == pytest.approx(slopes.mean(axis=None), abs=0.01)


def test_items_without_variance_leave_the_test_as_it_was_and_anova_gives_the_fits(within):
    data = within.assign(item=np.arange(len(within)) % 40)
    formula = "y ~ x + (x | id) + (1 | item)"
    plain, crossed = (lmm.fit(f, data, seed=1).bayes_factor("x") for f in (FORMULAS["within"], formula))
    assert crossed.log_bf10 == pytest.approx(plain.log_bf10, abs=np.log(1.25))
    result = lmm.anova(formula, data)
    agree(result.bayes_factor("x"), crossed)
    assert result.pairs("x").log_bf10.item() == pytest.approx(crossed.log_bf10, abs=0.1)
    assert "mixed model" in result.text()


def test_the_variance_of_shared_items_is_no_part_of_the_unit(within):
    item = np.arange(len(within)) % 80
    data = within.assign(item=item, y=within.y + np.random.default_rng(4).normal(0, 300, 80)[item])
    means = data.groupby(["id", "x"]).y.mean().unstack()
    result = lmm.fit("y ~ x + (x | id) + (1 | item)", data, seed=1).bayes_factor("x")
    assert result.statistics["unit"] == pytest.approx((means.b - means.a).std(), rel=0.1)


def test_the_users_own_prior_does_not_narrow_the_unit(within):
    fits = (lmm.fit(FORMULAS["within"], within, prior=x, seed=1) for x in ([], lmm.prior("normal(0, 3)")))
    first, second = (fit.bayes_factor("x", prior=0.5).statistics["unit"] for fit in fits)
    assert second == pytest.approx(first, rel=0.06)


def test_a_missing_slope_is_added_to_the_test_and_named_in_the_summary(within):
    fit, whole = (lmm.fit(f"y ~ x + ({term} | id)", within, seed=1) for term in "1x")
    assert "lacks the varying slope (x | id)" in str(fit) and "lacks" not in str(whole)
    assert "sd_id__xb" not in fit.summary().to_frame().index
    agree(fit.bayes_factor("x"), whole.bayes_factor("x"))
    assert "the model that was tested is y ~ x + (x | id)" in fit.bayes_factor("x").text()
    assert fit.pairs("x").log_bf10.item() == pytest.approx(whole.bayes_factor("x").log_bf10, abs=0.1)
    assert fit.hypothesis("xb = 0")["Log.Evid.Ratio"].item() == pytest.approx(
        -whole.bayes_factor("x").log_bf10, abs=0.1
    )
    with pytest.warns(lmm.AnalysisWarning, match="overstates"):
        assert fit.bayes_factor("x", as_written=True).log_bf10 > fit.bayes_factor("x").log_bf10 + 2


@pytest.mark.parametrize(
    ("formula", "term", "expected"),
    [
        ("y ~ a * g + (1 | id)", "a:g", "y ~ a * g + (a | id)"),
        ("y ~ a * g + (1 | id)", "g", None),
        ("y ~ a * b + (a | id)", "a:b", "y ~ a * b + (a + b + a:b | id)"),
        ("y ~ a + (0 + a | id)", "a", None),
        ("y ~ a + (1 | id) + (1 | id:a)", "a", None),
        ("y ~ g + (1 | id) + (1 | item)", "g", "y ~ g + (1 | id) + (g | item)"),
        ("y ~ many + (1 | id)", "many", "y ~ many + (1 | id) + (1 | id:many)"),
        ("y ~ a + z + (1 | id) + (0 + z | id)", "a", "y ~ a + z + (a | id) + (0 + z | id)"),
        (["y ~ (1 | id)", "sigma ~ g"], "sigma_g", "y ~ (1 | id); sigma ~ g + (1 | id)"),
    ],
)
def test_a_term_gets_the_slopes_of_its_parts_that_vary_within_a_group(formula, term, expected):
    from lmmformula.model.varying_slopes import needed_formula

    rng, (who, item) = np.random.default_rng(5), np.indices((8, 40)).reshape(2, -1)
    factors = {"a": item % 2, "b": item // 2 % 2, "g": who % 2, "many": item % 10}
    data = (
        pd.DataFrame(factors)
        .astype("category")
        .assign(id=who, item=item, y=rng.normal(size=320), z=rng.normal(size=320))
    )
    parameter, _, label = term.rpartition("_")
    texts, added = needed_formula(lmm.Model(formula, data)._specification, [(parameter or "mu", label)])
    assert ("; ".join(texts) if added else None) == expected


def test_a_factor_of_a_wide_table_is_within_people_in_every_test(tmp_path):
    pre = np.arange(10.0, 101, 10)
    wide = pd.DataFrame({"pre": pre, "post": pre + np.array([2, 1, 3, 2, 1, 3, 2, 2, 3, 1])})
    long = lmm.from_wide(wide, ["pre", "post"], within="time", response="score").query("score > 0")
    assert lmm.anova("score ~ time", long).effects.equals(lmm.anova("score ~ time + (1 | id)", long).effects)
    assert lmm.ttest("score ~ time", data=long).bf10 == pytest.approx(
        lmm.ttest(wide.pre, wide.post, paired=True).bf10
    )
    lmm.fit("score ~ time", long, seed=1, file=tmp_path / "fit.nc")
    agree(
        lmm.load(tmp_path / "fit.nc").bayes_factor("time"),
        lmm.fit("score ~ time + (1 | id)", long, seed=1).bayes_factor("time"),
    )
    names = {}
    exec(lmm.anova("score ~ time", long).script(), names)
    assert names["result"].effects.bf10.item() > 100


def test_an_anova_of_trials_is_that_of_cell_means_with_jasps_slopes():
    rng, (who, a, b, _) = np.random.default_rng(6), np.indices((12, 2, 3, 5)).reshape(4, -1)
    data = pd.DataFrame({"id": who, "a": a, "b": b, "g": who % 2, "y": rng.lognormal(size=len(who))}).sample(
        frac=0.9, random_state=1
    )
    means = data.assign(y=np.log(data.y)).groupby(["id", "a", "b", "g"], as_index=False).y.mean()
    result, expected = (
        lmm.anova("log(y) ~ a * b + g + (1 | id)", data),
        lmm.anova("y ~ a * b + g + (a + b | id)", means),
    )
    assert result.effects.log_bf10.values == pytest.approx(expected.effects.log_bf10.values, abs=0.02)
    assert "reduced to each participant's cell means" in result.text()


def test_shifting_a_predictor_changes_neither_its_slopes_sd_nor_their_tests():
    rng, (who, step) = np.random.default_rng(7), np.indices((40, 5)).reshape(2, -1)
    own = rng.normal([0, 0.1], [0.7, 0.25], (40, 2))[who].T
    data = pd.DataFrame({"id": who, "y": own[0] + own[1] * (step - 2) + rng.normal(0, 0.5, 200)})
    near, far = (lmm.fit("y ~ age + (age | id)", data.assign(age=step + x), seed=1) for x in (-2.0, 1998.0))
    first, second = (fit.summary().to_frame().loc["sd_id__age"] for fit in (near, far))
    assert second.estimate == pytest.approx(first.estimate, abs=6 * first.est_error / first.ess_bulk**0.5)
    for what in ("age", "sd_id__age"):
        agree(near.bayes_factor(what), far.bayes_factor(what))
    assert far.predict().estimate.values == pytest.approx(near.predict().estimate.values, abs=0.05)
    intercepts = far.ranef()["id"].estimate.unstack()
    assert np.polyfit(intercepts.age, intercepts.Intercept, 1)[0] == pytest.approx(-2000, abs=3)


def test_a_correlation_with_an_uncentred_intercept_is_tested_as_it_is_written(within):
    data = within.assign(x=(within.x == "b") * 1.0)
    written = lmm.fit(FORMULAS["within"], data, prior=lmm.prior("lkj(1)", "cor"), seed=1)
    name = "cor_id__Intercept__x"
    agree(lmm.fit(FORMULAS["within"], data, seed=1).bayes_factor(name), written.bayes_factor(name))


def test_what_is_reported_beside_a_test_is_the_tested_effect():
    rng, (who, hard, _) = np.random.default_rng(8), np.indices((40, 2, 20)).reshape(3, -1)
    age = rng.uniform(20, 70, 40)
    own = -70 + 2.6 * age + rng.normal(0, 25, 40)
    rt = 500 + rng.normal(0, 50, 40)[who] + own[who] * hard + rng.normal(0, 60, len(who))
    data = pd.DataFrame({"id": who, "task": np.where(hard, "hard", "easy"), "age": age[who], "rt": rt})
    observed = data.groupby(["id", "task"]).rt.mean().unstack().diff(axis=1).hard
    fit = lmm.fit("rt ~ task * age + (task | id)", data, seed=1)
    assert fit.fixef().estimate["taskhard"] < 0
    assert fit.tests().estimate["task"] == pytest.approx(observed.mean(), abs=0.5)
    assert fit.bayes_factor("task").describe_estimate() in fit.text()
    assert fit.bayes_factor("task", alternative="less").estimate == fit.bayes_factor("task").estimate
    share = fit.prevalence("taskhard")
    assert share.estimate == pytest.approx(np.mean(own > 0), abs=2 * share.draws.std())
    effects = fit.derive("taskhard", by="id").estimate.values
    assert np.corrcoef(effects, observed)[0, 1] > 0.95 and effects.mean() == pytest.approx(
        observed.mean(), abs=1
    )


def test_a_one_sided_or_interval_t_test_reports_the_unrestricted_estimate():
    plain = lmm.ttest_from_stats(0.15, 20)
    for options in ({"alternative": "greater"}, {"null": (-0.2, 0.2)}):
        result = lmm.ttest_from_stats(0.15, 20, **options)
        assert result.estimate == pytest.approx((plain.median, *plain.interval))
        assert plain.describe_estimate() in result.text() and plain.describe_estimate() in repr(result)


@pytest.mark.slow
@pytest.mark.parametrize("design", FORMULAS)
@pytest.mark.parametrize("family", FAMILIES)
def test_one_question_has_one_answer(family, design):
    ratios = log_ratios(family, design, 40, seed=2)[["tests", "pairs", "anova"]]
    assert np.exp(ratios.median()).between(0.67, 1.5).all()
    assert ((ratios.abs() < np.log(2.5)).mean() >= 0.8).all()


@pytest.mark.slow
def test_schads_check_holds_where_the_effect_is_drawn_in_its_true_unit():
    rng, found = np.random.default_rng(9), []
    for index in range(600):
        effect = index % 2 * 2**-0.5 * rng.standard_cauchy()
        data = study(rng, people=20, trials=10, effect=effect, slope_sd=rng.uniform(0, 2))
        fit = lmm.fit(FORMULAS["within"], data, seed=index, chains=2, draws=500, cores=1)
        found.append(1 / (1 + fit.bayes_factor("x").bf01) - index % 2)
    print(f"mean posterior probability {0.5 + np.mean(found):.3f}, SE {np.std(found) / 600**0.5:.3f}")
    assert abs(np.mean(found)) < 3 * np.std(found) / 600**0.5
