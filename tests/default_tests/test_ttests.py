import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import lmmformula as lmm

RNG = np.random.default_rng(7)
BEFORE = RNG.normal(10, 2, 12)
AFTER = BEFORE + RNG.normal(1, 1, 12)
LONG = pd.DataFrame({"id": [*range(12)] * 2, "time": ["pre"] * 12 + ["post"] * 12, "y": [*BEFORE, *AFTER]})


def test_published_values(shared):
    options = {"data": shared("data/fetched/kitchen_rolls.csv"), "alternative": "greater"}
    # JASP's default scale is 0.707, and BayesFactor's is the root of 1/2.
    assert lmm.ttest("mean_NEO ~ Rotation", prior=0.707, **options).bf01 == pytest.approx(7.749, abs=5e-4)
    rolls = lmm.ttest("mean_NEO ~ Rotation", **options)
    assert rolls.bf01 == pytest.approx(7.74993753)
    assert "clock minus counter" in rolls.text()
    sleep = lmm.ttest("extra ~ group", data=shared("data/packaged/sleep.csv"), paired="ID")
    assert (sleep.log_bf10, sleep.median) == pytest.approx((2.84832681, -1.08379414))
    assert "group 1 minus group 2" in sleep.effect


def test_one_sided_values_are_not_doubled_two_sided_ones():
    sides = [lmm.ttest_from_stats(0.5, 20, alternative=side).bf10 for side in ("greater", "less")]
    assert sides == pytest.approx([0.3535, 0.1665], abs=5e-5)


def test_a_huge_bayes_factor_keeps_its_log_and_makes_strict_json():
    result = lmm.ttest_from_stats(50, 2000)
    assert result.log_bf10 == pytest.approx(806.28, abs=5e-3)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["bf10"] is None
    assert " × 10³⁵⁰" in result.text()


def test_long_wide_and_array_forms_agree_however_the_rows_are_shuffled():
    expected = lmm.ttest(AFTER, BEFORE, paired=True)
    assert expected.statistics["t"] == pytest.approx(stats.ttest_rel(AFTER, BEFORE).statistic)
    wide = {"pre": BEFORE, "post": AFTER}
    for result in (
        lmm.ttest("y ~ time", data=LONG.sample(frac=1, random_state=1), paired="id"),
        lmm.ttest("post", "pre", data=wide, paired=True),
        lmm.ttest("post - pre", data=wide),
    ):
        assert (result.log_bf10, result.median) == pytest.approx((expected.log_bf10, expected.median))


def test_incomplete_pairs_are_dropped_whole_and_counted():
    data = LONG.drop(index=0).assign(y=lambda table: table["y"].mask(table.index == 13))
    result = lmm.ttest("y ~ time", data=data, paired="id")
    assert result.log_bf10 == pytest.approx(lmm.ttest(AFTER[2:], BEFORE[2:], paired=True).log_bf10)
    assert "2 of 12 (id 1, 0)" in result.text()


def test_missing_values_of_every_kind_are_dropped_and_counted():
    for values in (
        [1, None, 2, 4],
        pd.Series([1, pd.NA, 2, 4], dtype="Int64"),
        [1, pd.NA, 2, 4],
        np.ma.array([1, 99, 2, 4], mask=[0, 1, 0, 0]),
    ):
        result = lmm.ttest(values)
        assert result.log_bf10 == lmm.ttest([1, 2, 4]).log_bf10
        assert "Of 4 values, 1 was dropped" in result.text()


@pytest.mark.parametrize(("how", "shift"), [("mean", 1), ("median", 0)])
def test_trials_are_aggregated_only_when_asked(how, shift):
    trials = pd.concat([LONG, LONG, LONG.assign(y=LONG["y"] + 3 * (LONG["time"] == "post"))])
    with pytest.raises(lmm.DataError, match="aggregate="):
        lmm.ttest("y ~ time", data=trials, paired="id")
    result = lmm.ttest("y ~ time", data=trials, paired="id", aggregate=how)
    assert result.log_bf10 == pytest.approx(lmm.ttest(AFTER + shift, BEFORE, paired=True).log_bf10)


def test_exclusions_are_applied_and_reported():
    result = lmm.ttest("y ~ time", data=LONG, paired="id", exclude={"pilots": "id < 3"})
    assert result.log_bf10 == pytest.approx(lmm.ttest(AFTER[3:], BEFORE[3:], paired=True).log_bf10)
    assert "6 (pilots)" in result.text()


@pytest.mark.parametrize("unit", [1e-200, 1000, 1e200])
def test_units_do_not_matter(unit):
    expected = lmm.ttest(AFTER, BEFORE, mu=0.5).log_bf10
    assert lmm.ttest(AFTER * unit, BEFORE * unit, mu=0.5 * unit).log_bf10 == pytest.approx(expected)


@pytest.mark.parametrize("alternative", ["two-sided", "less"])
def test_unequal_variances_match_integration_over_both_sds(alternative):
    x, y = RNG.normal(2, 3, 9), RNG.normal(0, 0.5, 14)
    sd1, sd2 = (sample.std() * np.exp(np.linspace(-1.5, 2.5, 60)) for sample in (x, y))
    sd1, sd2 = sd1[:, None, None], sd2[:, None]
    spreads = sum(
        -(len(v) - 1) * np.log(sd) - len(v) * v.var() / (2 * sd**2) for v, sd in ((x, sd1), (y, sd2))
    )

    def log_likelihood(effect):
        centre, width = effect * np.sqrt((sd1**2 + sd2**2) / 2), np.sqrt(sd1**2 / 9 + sd2**2 / 14)
        return special.logsumexp(spreads + stats.norm.logpdf(x.mean() - y.mean(), centre, width), axis=(0, 1))

    # Evenly spaced in the prior's quantiles, so that the Bayes factor is a plain mean.
    effects = stats.cauchy.ppf((np.arange(1000) + 0.5) / 1000, scale=2**-0.5)
    effects = effects[effects < 0] if alternative == "less" else effects
    ratios = np.exp(log_likelihood(effects) - log_likelihood(np.zeros(1)))
    result = lmm.ttest(x, y, equal_var=False, alternative=alternative)
    assert result.bf10 == pytest.approx(ratios.mean(), rel=1e-4)
    assert result.median == pytest.approx(
        np.interp(0.5, (ratios.cumsum() - ratios / 2) / ratios.sum(), effects), abs=1e-4
    )
    assert result.statistics["df"] == pytest.approx(stats.ttest_ind(x, y, equal_var=False).df)


@pytest.mark.parametrize("options", [{}, {"alternative": "less"}, {"prior": "normal(0.3, 0.2)"}])
def test_arrays_give_the_separate_tests(options):
    t, n = np.array([[-3, 0, 60], [1, 2, 3]]), np.array([10, 40, 10**6])
    many = lmm.ttest_from_stats(t, n, **options)
    singles = [lmm.ttest_from_stats(t[i, j], n[j], **options) for i, j in np.ndindex(2, 3)]
    assert many.log_bf10.ravel() == pytest.approx([single.log_bf10 for single in singles])
    assert many.median.ravel() == pytest.approx([single.median for single in singles])
    assert many[1][2].text() == singles[-1].text()


def test_curves_reuse_every_setting():
    options = {"alternative": "greater", "mu": 0.2, "paired": True}
    result = lmm.ttest(AFTER, BEFORE, prior="normal(0.3, 0.4)", **options)
    other = lmm.ttest(AFTER, BEFORE, prior=f"normal(0.3, {result.robustness.setting[9]})", **options)
    assert result.robustness.log_bf10[9] == pytest.approx(other.log_bf10)
    early = lmm.ttest(AFTER[:5], BEFORE[:5], prior="normal(0.3, 0.4)", **options)
    assert dict(zip(result.sequential.n, result.sequential.log_bf10, strict=True))[5] == pytest.approx(
        early.log_bf10
    )
    curves = result.curves
    at_null = np.interp(0, curves.effect, curves.prior) / np.interp(0, curves.effect, curves.posterior)
    assert at_null == pytest.approx(result.bf10)


def test_a_result_can_be_sent_to_another_process():
    result = lmm.ttest(AFTER, BEFORE)
    assert pickle.loads(pickle.dumps(result)).sequential.log_bf10[-1] == pytest.approx(result.log_bf10)


def test_a_group_column_as_the_second_sample_is_warned_of():
    with pytest.warns(lmm.AnalysisWarning, match="group column"):
        lmm.ttest(BEFORE, [0, 1] * 6)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([[1]], {}, "too few"),
        ([[1, 2], []], {}, "too few"),
        ([[0.1] * 3], {}, "zero variance"),
        ([[2, 2], [3, 3]], {}, "zero variance"),
        ([BEFORE + 0.1, BEFORE], {"paired": True}, "zero variance"),
        ([[1, np.inf, 2]], {}, "position 1"),
        ([[1, 2, 3], [1, 2]], {"paired": True}, "x has 3 values"),
        ([pd.Series(AFTER), pd.Series(BEFORE)[::-1]], {"paired": True}, "different orders"),
        ([np.ones((3, 2))], {}, "one column"),
        (["y ~ time"], {}, "needs data="),
        ([BEFORE], {"exclude": {"a": "x > 1"}}, "needs data="),
        ([BEFORE], {"alternative": "grater"}, "Did you mean 'greater'"),
        ([BEFORE], {"prior": -1}, "positive"),
        ([BEFORE], {"prior": "beta(1, 1)"}, "cauchy"),
        ([BEFORE], {"prior": "normal(0, 0)"}, "positive"),
        ([BEFORE], {"null": (0.1, -0.1)}, "interval"),
        (["y ~ id"], {"data": LONG[LONG["id"] < 3]}, "has 3: 0, 1, 2"),
        (["y ~ time"], {"data": LONG, "paired": True}, "paired='id'"),
        (["y ~ time"], {"data": LONG, "id": "id"}, "not independent"),
        (["y ~ time + (1 | id)"], {"data": LONG}, "paired="),
        (["y ~ tme"], {"data": LONG}, "Did you mean 'time'"),
        (["y", "time"], {"data": LONG}, "y ~ time"),
    ],
)
def test_bad_input_names_its_cause(arguments, options, message):
    with pytest.raises(lmm.Error, match=message):
        lmm.ttest(*arguments, **options)


@pytest.mark.parametrize("prior", [1, "normal(0, 1)"])
def test_a_test_on_arrays_loads_no_slow_library(prior):
    script = "import sys, lmmformula as lmm; print(lmm.ttest([1, 2, 4], prior={!r}).text(), *sys.modules)"
    script = script.format(prior)
    output = subprocess.run(
        [sys.executable, "-X", "utf8", "-c", script], capture_output=True, check=True
    ).stdout
    assert not {b"pandas", b"scipy", b"matplotlib", b"numba", b"pymc"} & set(output.split())
