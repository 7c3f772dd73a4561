import subprocess
import sys

import numpy as np
import pytest
from matplotlib import pyplot
from scipy import optimize, stats

import lmmformula as lmm
from lmmformula.planning.plans import Arm, Goal, Plan
from lmmformula.planning.simple_tests import through_curve


@pytest.mark.parametrize("paired", [True, False])
def test_a_t_tests_chances_are_those_of_the_noncentral_t(paired):
    table = lmm.plan("ttest", effect=0.4, n=[30, 90], paired=paired, threshold=3, seed=1).to_frame()
    for (truth, n), row in table.iterrows():
        counts, df, size = ([n], n - 1, n) if paired else ([n, n], 2 * n - 2, n / 2)

        def gap(t, bf, counts=counts):
            return lmm.ttest_from_stats(t, *counts).log_bf10 - np.log(bf)

        low, high = (optimize.brentq(gap, 0, 10, bf) for bf in (1 / 3, 3))
        t = stats.nct(df, 0.4 * np.sqrt(size) * (truth == "effect"))
        chances = [t.sf(high) + t.cdf(-high), t.cdf(low) - t.cdf(-low)]
        for name, chance in zip(
            ("strong", "misleading"), chances[:: 1 if truth == "effect" else -1], strict=True
        ):
            assert row[name] == pytest.approx(chance, abs=4 * row[f"{name}_se"])


@pytest.mark.parametrize("name", ["ttest", "correlation"])
def test_a_sequential_plan_agrees_with_studies_of_raw_observations(name):
    looks, count, rng = [8, 9, 15, 40], 4000, np.random.default_rng(2)
    x, error = rng.standard_normal((2, count, 40))
    ended, size = np.zeros(count), np.zeros(count)
    for n in looks:
        if name == "ttest":
            test = lmm.ttest_from_stats(stats.ttest_ind(x[:, :n] + 0.4, error[:, :n], axis=1).statistic, n, n)
        else:
            r = stats.pearsonr(x[:, :n], (0.4 * x + 0.84**0.5 * error)[:, :n], axis=1).statistic
            test = lmm.correlation_from_stats(r, n)
        goes_on = np.abs(ended) < np.log(3)
        ended[goes_on], size[goes_on] = test.log_bf10[goes_on], n
    plan = lmm.plan(name, effect=0.4, n=looks, sequential=True, threshold=3, studies=count, seed=3)
    row = plan.to_frame().loc[("effect", 40)]
    found = {"strong": ended >= np.log(3), "misleading": ended <= -np.log(3), "mean_n": size}
    for column, values in found.items():
        assert row[column] == pytest.approx(values.mean(), abs=4 * 2**0.5 * row[f"{column}_se"])


@pytest.mark.parametrize(
    ("test", "reach"),
    [
        (lambda x: lmm.ttest_from_stats(np.sinh(x), 50, 50), 4),
        (lambda x: lmm.ttest_from_stats(np.sinh(x), 20, prior="normal(0.3, 0.1)", alternative="greater"), 3),
        (lambda x: lmm.correlation_from_stats(np.tanh(x), 200, alternative="less"), 1),
    ],
)
def test_the_curve_of_bayes_factors_is_the_tests_own(test, reach):
    statistics = np.random.default_rng(0).uniform(-reach, reach, 40)
    assert through_curve(test, statistics) == pytest.approx(test(statistics).log_bf10, abs=1e-3)


def test_when_effects_come_from_the_prior_misleading_evidence_obeys_its_bound_at_any_number_of_looks():
    effects = stats.cauchy(0, 2**-0.5).ppf(np.linspace(0.001, 0.999, 2000))
    table = lmm.plan(
        "ttest", effect=effects, n=range(5, 200, 5), sequential=True, threshold=6, seed=1
    ).to_frame()
    assert 0.02 < table["misleading"].max() < 1 / 6


def test_failed_studies_are_counted_and_a_failed_look_does_not_end_one():
    paths = np.array([[3, np.nan], [np.nan, -3], [0, 1], [0, np.nan]])
    with pytest.warns(lmm.AnalysisWarning, match="25%"):
        plan = Plan(
            [Arm("effect", (10, 20), {}, paths)],
            Goal(10, True, ("effect",), 4),
            "",
            1,
            ["in 3 rows", "in 5 rows"],
        )
    assert list(plan.studies["outcome"]) == ["strong", "misleading", "weak", "failed"]
    assert list(plan.to_frame()["mean_n"]) == [10, 17.5]
    assert "2 failed: in 3 rows" in str(plan)
    assert len(plan.plot().axes[0].lines) == 4
    pyplot.close("all")


def test_needed_is_the_first_size_that_is_enough():
    plan = lmm.plan("ttest", effect=0.5, n=[20, 150, 300], seed=1)
    assert plan.needed(0.8)["effect"] == 150
    assert plan.needed(0.8).isna()["null"]


def test_a_t_tests_plan_loads_no_compiler():
    code = "import sys, lmmformula as m; m.plan('ttest', effect=1, n=9); assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"study": "t-test"}, "Did you mean 'ttest'"),
        ({"effect": None}, "effect=0.4"),
        ({"effect": 0}, "differ from zero"),
        ({"effect": np.nan}, "must lie between"),
        ({"study": "correlation", "effect": 1}, "between -1 and 1"),
        ({"n": [1, 20]}, "at least 2"),
        ({"n": 20.5}, "whole numbers"),
        ({"n": []}, "whole numbers"),
        ({"threshold": 0.1}, "above 1"),
        ({"trials": 10}, "trials= is for models"),
        ({"under": "H0"}, "under must be"),
        ({"alternative": "more"}, "alternative must be"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(lmm.Error, match=message):
        lmm.plan(**{"study": "ttest", "effect": 0.5, "n": 20} | change)
