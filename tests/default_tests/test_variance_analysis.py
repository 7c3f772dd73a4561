import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import lmmformula as lmm
from lmmformula.default_tests.linear.linear_model import GroupColumns, LinearModel

# Five times the integrator's target error.
NOISE = 0.015


def simulate(people=12, trials=1, seed=0):
    rng = np.random.default_rng(seed)
    cells = itertools.product(range(people), ["a1", "a2"], ["b1", "b2", "b3"], range(trials))
    table = pd.DataFrame(cells, columns=["id", "A", "B", "trial"])
    table["group"] = table["id"] % 2
    table["x"] = rng.normal(size=len(table))
    table["y"] = rng.normal(size=len(table)) + rng.normal(size=people)[table["id"]] + (table["A"] == "a1")
    return table


def by_terms(result):
    return result.models.set_index("terms")["log_bf10"].to_dict()


@pytest.mark.parametrize("share_kept", [1, 0.93, 0.6])
def test_eliminating_people_matches_the_full_covariance_matrix(share_kept):
    rng = np.random.default_rng(1)
    table = simulate(people=6, trials=2).sample(frac=share_kept, random_state=0)
    n, y, people = len(table), table["y"].to_numpy(), table["id"].to_numpy()
    contrast, ones = np.where(table[["A"]] == "a1", 0.5, -0.5), np.ones((n, 1))
    nested = pd.factorize(table["id"].astype(str) + table["B"])[0]
    groups = [
        GroupColumns("id", ones, people),
        GroupColumns("A:id", contrast, people),
        GroupColumns("item", ones, rng.integers(0, 4, n)),
        *([GroupColumns("id:B", ones, nested)] if share_kept < 0.9 else []),
    ]
    covariates = rng.normal(size=(n, 2))
    covariates -= covariates.mean(axis=0)
    kernels = [(g.values @ g.values.T) * (g.codes[:, None] == g.codes) for g in groups]
    kernels += [contrast @ contrast.T, n * covariates @ np.linalg.pinv(covariates)]
    log_g = rng.normal(0, 2, (5, len(kernels)))

    def log_marginal(covariance):
        precision = np.linalg.inv(covariance)
        squares = y @ precision @ y - (precision @ y).sum() ** 2 / precision.sum()
        return -(np.linalg.slogdet(covariance)[1] + np.log(precision.sum()) + (n - 1) * np.log(squares)) / 2

    expected = [
        log_marginal(np.eye(n) + np.tensordot(g, kernels, 1)) - log_marginal(np.eye(n)) for g in np.exp(log_g)
    ]
    model = LinearModel(y, np.hstack([contrast, covariates]), groups)
    assert model.submodel([np.array([0])], np.array([1, 2]))(log_g) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("people", "effect", "spread"), [(30, 0.5, 0.5), (10, 30, 0.5), (4, 40, 8), (3, 300, 30)]
)
def test_a_varying_slope_matches_a_grid_even_where_there_are_two_modes(people, effect, spread):
    rng = np.random.default_rng(people)
    table = simulate(people)
    table["y"] += (effect + spread * rng.normal(size=people))[table["id"]] * (table["A"] == "a1")
    means = table.groupby(["id", "A"])["y"].mean().unstack().to_numpy()
    slopes, n = means[:, 0] - means[:, 1], len(table)
    error = ((table["y"] - table.groupby(["id", "A"])["y"].transform("mean")) ** 2).sum()

    # In a balanced design each sum of squares has its own variance.
    grid = np.arange(-7, 26, 0.3)
    of_id, of_slope, of_effect = np.ix_(grid, grid, grid)

    def log_marginal(g_effect):
        slope_variance = 1 + 3 * np.exp(of_slope)
        strata = [
            (people - 1, 6 * people * means.mean(axis=1).var(), 1 + 6 * np.exp(of_id)),
            (people - 1, 1.5 * people * slopes.var(), slope_variance),
            (1, 1.5 * people * slopes.mean() ** 2, slope_variance + 3 * people * g_effect),
        ]
        logs = -sum(df * np.log(v) for df, _, v in strata) / 2
        logs = logs - (n - 1) / 2 * np.log(error + sum(squares / v for _, squares, v in strata))
        return special.logsumexp(logs - sum(u + np.exp(-u) for u in (of_id, of_slope, of_effect)) / 2)

    expected = log_marginal(0.25 * np.exp(of_effect)) - log_marginal(0)
    assert by_terms(lmm.anova("y ~ A + (A | id)", table, aggregate=False))["A",] == pytest.approx(
        expected, abs=NOISE
    )


def test_two_groups_give_the_t_test():
    table = simulate()
    expected = lmm.ttest("y ~ A", data=table).log_bf10
    assert by_terms(lmm.anova("y ~ A", table))["A",] == pytest.approx(expected, abs=1e-3)


def test_covariates_alone_give_the_regression():
    table = simulate(trials=3)
    expected = by_terms(lmm.regression("y ~ x * trial", table))
    assert by_terms(lmm.anova("y ~ x * trial", table, covariates=["x", "trial"])) == pytest.approx(
        expected, abs=NOISE
    )


def test_results_repeat_exactly_and_ignore_labels_order_and_units():
    table, formula = simulate().drop(index=[3, 20]), "y ~ A * B + x + (A + B | id)"
    first = lmm.anova(formula, table, covariates="x")
    pd.testing.assert_frame_equal(
        first.models, lmm.anova(formula, table, covariates="x").models, check_exact=True
    )
    changed = table.assign(
        y=1e6 + 1000 * table["y"], x=1e-9 * table["x"], B=table["B"].map({"b1": 9, "b2": 1, "b3": 4})
    )
    second = lmm.anova(formula, changed.sample(frac=1, random_state=0), covariates="x")
    assert by_terms(second) == pytest.approx(by_terms(first), abs=1e-3)
    assert first.models["log_bf10_se"].max() < 0.01


def test_inclusion_compares_matched_models():
    result = lmm.anova("y ~ A * group + (A | id)", simulate(trials=2))
    bf = {terms: np.exp(value) for terms, value in by_terms(result).items()}
    assert len(bf) == 5
    assert result.effects.loc["A", "bf10"] == pytest.approx(
        (bf["A",] + bf["A", "group"]) / (1 + bf["group",])
    )
    interaction = bf["A", "group", "A:group"] / bf["A", "group"]
    assert result.bayes_factor("group:A").bf10 == pytest.approx(interaction)


def test_the_robustness_curve_is_the_analysis_under_other_priors():
    curve = lmm.anova("y ~ A + B", simulate()).bayes_factor("A").robustness
    other = lmm.anova("y ~ A + B", simulate(), prior=curve.setting[1])
    assert curve.log_bf10[1] == pytest.approx(other.effects.loc["A", "log_bf10"])


@pytest.mark.parametrize(("trials", "slopes"), [(1, "(A + B | id)"), (2, "(A + B + A:B | id)")])
def test_missing_slopes_are_warned_of_with_a_formula_that_has_them(trials, slopes):
    table = simulate(trials=trials)
    with pytest.warns(lmm.AnalysisWarning, match="overstated") as caught:
        lmm.anova("y ~ A * B + group + (1 | id)", table, aggregate=False)
    formula = str(caught[0].message).partition("use: ")[2]
    assert formula.endswith(slopes)
    with warnings.catch_warnings(action="error"):
        lmm.anova(formula, table, aggregate=False)


def test_post_hoc_pairs_use_each_persons_mean_and_westfalls_odds():
    table = simulate(trials=2)
    result = lmm.anova("y ~ B + group + (B | id)", table)
    within = result.pairs("B").iloc[0]
    paired = lmm.ttest("y ~ B", data=table, paired="id", aggregate="mean", exclude="B == 'b3'")
    assert (within["first"], within["second"], within["log_bf10"]) == (
        "b1",
        "b2",
        pytest.approx(paired.log_bf10),
    )
    assert within["prior_odds"] == pytest.approx(0.587, abs=5e-4)
    between = result.pairs("group", by="B").iloc[2]
    unpaired = lmm.ttest("y ~ group", data=table, id="id", aggregate="mean", exclude="B != 'b3'")
    assert (between["by"], between["log_bf10"]) == ("b3", pytest.approx(unpaired.log_bf10))


def test_a_regression_takes_a_factor_whole_and_one_set_of_rows():
    table = simulate().assign(x=lambda rows: rows["x"].mask(rows.index < 5))
    result, complete = lmm.regression("y ~ x + B", table), table[5:]
    r2 = complete.groupby("B")["y"].transform("mean").var() / complete["y"].var()
    assert by_terms(result)["B",] == pytest.approx(lmm.regression_from_stats(r2, len(complete), 2).log_bf10)
    assert "5 were dropped" in result.text()


@pytest.mark.parametrize(
    ("function", "formula", "options", "message"),
    [
        (lmm.anova, "y ~ A + x", {}, "covariates="),
        (lmm.anova, "y ~ exp(x)", {}, "covariates="),
        (lmm.anova, "y ~ A", {"covariates": ["x"]}, "not a predictor"),
        (lmm.anova, "y ~ A", {"covariates": ["A"]}, "labels"),
        (lmm.anova, "y ~ A + (1 | id:A:B)", {}, "one row for each level"),
        (lmm.anova, "y ~ A * B", {"exclude": "A == 'a1' & B == 'b2'"}, "empty cell"),
        (lmm.anova, "y ~ 1", {}, "no term"),
        (lmm.anova, "A ~ B", {}, "must hold numbers"),
        (lmm.anova, "trial ~ A", {}, "zero variance"),
        (lmm.anova, "I(A == 'a1') ~ A", {}, "zero variance"),
        (lmm.anova, "group ~ A + (1 | id)", {}, "zero variance"),
        (lmm.regression, "y ~ x + I(2 * x)", {}, "collinear"),
        (lmm.regression, "I(3 * x) ~ x", {}, "perfectly"),
        (lmm.regression, "y ~ 0 + x", {}, "intercept"),
        (lmm.regression, "y ~ x + (1 | id)", {}, "no group terms"),
        (lmm.regression, "y ~ " + " + ".join(f"sin({k} * x)" for k in range(1, 18)), {}, "65,536 models"),
    ],
)
def test_bad_input_names_its_cause(function, formula, options, message):
    with pytest.raises(lmm.Error, match=message):
        function(formula, simulate(), **options)


def test_a_wide_table_gives_the_analysis_of_the_long_one():
    table, formula = simulate(), "y ~ A * B + group + (A + B | id)"
    wide = table.pivot(index=["id", "group"], columns=["A", "B"], values="y")
    cells = ["_".join(levels) for levels in wide.columns]
    wide = wide.set_axis(cells, axis=1).reset_index().drop(columns="id")
    long = lmm.from_wide(wide, cells, within=["A", "B"], response="y")
    assert by_terms(lmm.anova(formula, long)) == pytest.approx(by_terms(lmm.anova(formula, table)))
    renamed = lmm.from_wide(wide, {"a2_b1": "late", "a1_b1": "early"})
    assert list(renamed["condition"].cat.categories) == ["late", "early"]
    assert renamed["value"][:2].tolist() == wide.loc[0, ["a2_b1", "a1_b1"]].tolist()


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["pre", "pots"], {}, "Did you mean 'post'"),
        (["pre", "post"], {"within": ["a", "b"]}, "needs one for each"),
        (["pre", "post"], {"response": "age"}, "used twice"),
        (["pre", "post"], {"id": "age"}, "repeated"),
        ({"pre": "a", "post": "a"}, {}, "same levels"),
    ],
)
def test_an_unclear_wide_table_is_refused(cells, options, message):
    with pytest.raises(lmm.DataError, match=message):
        lmm.from_wide({"pre": [1, 2], "post": [3, 5], "age": [20, 20]}, cells, **options)


def test_descriptives_have_ordinary_intervals_without_id():
    table = simulate()
    row, y = (
        lmm.describe("y ~ A * B", table).table.loc["a2", "b1"],
        table.query("A == 'a2' and B == 'b1'")["y"],
    )
    expected = [12, y.mean(), y.std(), *stats.ttest_1samp(y, 0).confidence_interval()]
    assert row[["n", "mean", "sd", "lower", "upper"]].tolist() == pytest.approx(expected)
    assert f"M = {table['y'].mean():.2f}" in lmm.describe("y", table).text()


def test_two_within_person_errors_follow_from_the_paired_differences():
    table = simulate(trials=2).query("not (id == 0 and A == 'a1')")
    result = lmm.describe("y ~ A * group", table, id="id")
    means = table.query("group == 0").groupby(["id", "A"])["y"].mean().unstack().dropna()
    row = result.table.loc["a2", "0"]
    assert row[["n", "mean"]].tolist() == pytest.approx([5, means["a2"].mean()])
    assert row["se"] == pytest.approx((means["a1"] - means["a2"]).sem() / np.sqrt(2))
    assert "one participant who lacked a condition (id 0)" in result.text()


@pytest.mark.parametrize(("people", "levels", "spread"), [(3, 2, 1), (23, 3, 1), (40, 2, 1), (100, 2, 3)])
def test_a_saturated_slope_is_integrated_within_its_reported_error(people, levels, spread):
    rng = np.random.default_rng(people)
    y = rng.normal(size=(people, levels)) + spread * rng.normal(size=(people, 1)) + 0.5 * np.arange(levels)
    who, level = np.indices(y.shape).reshape(2, -1)
    models = lmm.anova("y ~ A + (A | id)", pd.DataFrame({"id": who, "A": level, "y": y.ravel()})).models

    grid, within = np.arange(-6, 18, 0.2), y - y.mean(axis=1, keepdims=True)
    of_id, of_slope, of_effect = np.ix_(grid, grid, grid[::2])

    def log_marginal(g_effect):
        strata = [
            (people - 1, levels * people * y.mean(axis=1).var(), 1 + levels * np.exp(of_id)),
            ((people - 1) * (levels - 1), people * within.var(axis=0).sum(), 1 + np.exp(of_slope)),
            (levels - 1, people * (within.mean(axis=0) ** 2).sum(), 1 + np.exp(of_slope) + people * g_effect),
        ]
        logs = -sum(df * np.log(v) for df, _, v in strata) / 2
        logs = logs - (y.size - 1) / 2 * np.log(sum(squares / v for _, squares, v in strata))
        return special.logsumexp(logs - sum(u + np.exp(-u) for u in (of_id, of_slope, of_effect)) / 2)

    found = models[models["terms"].map(len) == 1].iloc[0]
    expected = log_marginal(0.25 * np.exp(of_effect)) - log_marginal(0)
    assert found["log_bf10_se"] < 0.005
    assert found["log_bf10"] == pytest.approx(expected, abs=4 * found["log_bf10_se"])
