import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lmmformula as lmm

from .independent import rank_log_bf

SIDES = {"two-sided": (-np.inf, np.inf), "greater": (0, np.inf), "less": (-np.inf, 0)}


def draw(seed, n, shift, digits):
    rng = np.random.default_rng(seed)
    return rng.normal(shift, 1, n).round(digits), rng.normal(0, 1, n + 3).round(digits)


CASES = [
    (1, 12, 0.6, 9, "two-sided"),
    (2, 9, 0.8, 0, "greater"),
    (3, 10, 1, 1, "less"),
    (4, 5, 9, 9, "two-sided"),
    (5, 2, 0, 9, "two-sided"),
]


@pytest.mark.parametrize(("seed", "n", "shift", "digits", "side"), CASES)
def test_mann_whitney_is_within_its_error_of_the_ranks_probability(seed, n, shift, digits, side):
    x, y = draw(seed, n, shift, digits)
    result = lmm.ttest(x, y, method="rank", alternative=side)
    sets = [(int((x == v).sum()), int((y == v).sum())) for v in np.unique([*x, *y])]
    assert result.log_bf10 == pytest.approx(
        rank_log_bf(sets, False, *SIDES[side]), abs=3 * result.log_bf10_se
    )
    assert result.log_bf10_se < 0.02
    assert result.statistics["W"] == stats.mannwhitneyu(x, y).statistic


@pytest.mark.parametrize(("seed", "n", "shift", "digits", "side"), CASES)
def test_the_signed_rank_test_is_too_and_keeps_its_zeros(seed, n, shift, digits, side):
    x = draw(seed, n, shift, digits)[0]
    result = lmm.ttest(x, method="rank", alternative=side)
    sets = [
        int((x == 0).sum()),
        *((int((x == v).sum()), int((x == -v).sum())) for v in np.unique(abs(x[x != 0]))),
    ]
    assert result.log_bf10 == pytest.approx(rank_log_bf(sets, True, *SIDES[side]), abs=3 * result.log_bf10_se)
    assert result.statistics["W"] == stats.wilcoxon(x, alternative="greater").statistic


def test_a_rank_test_ignores_any_monotone_change_and_mirrors_with_the_groups():
    x, y = draw(6, 40, 0.5, 1)
    result = lmm.ttest(x, y, method="rank")
    assert lmm.ttest(np.exp(9 * x), np.exp(9 * y), method="rank").log_bf10 == result.log_bf10
    assert lmm.ttest(y, x, method="rank").median == pytest.approx(-result.median, abs=1e-3)


@pytest.mark.parametrize("digits", [9, 0])
def test_many_normal_scores_give_about_the_t_tests_effect(digits):
    x, y = draw(7, 1500, 0.4, 9)
    plain, ranked = lmm.ttest(x, y), lmm.ttest(x.round(digits), y.round(digits), method="rank")
    assert ranked.estimate == pytest.approx(plain.estimate, abs=0.03)  # under one posterior SD


def test_differences_that_are_equal_but_for_rounding_are_ties():
    before, after = np.array([0.1, 0.3, 0.7, 0.2, 0.9, 0.4]), np.array([0.3, 0.5, 0.5, 0.6, 1.3, 0.4])
    exact = lmm.ttest([2, 2, -2, 4, 4, 0], method="rank")
    assert lmm.ttest(after, before, paired=True, method="rank").log_bf10 == exact.log_bf10


def test_signs_alone_can_be_tested():
    result = lmm.ttest([1, 1, 1, 1, -1, 1, 1], method="rank")
    assert result.log_bf10 == pytest.approx(rank_log_bf([(6, 1)], True), abs=1e-3)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([1, 1, 1], [1, 1]), {}, "every value is the same"),
        (([2, 2, 2],), {"mu": 2}, "nothing to rank"),
        (([1, 2, 3], [4]), {}, "too few"),
        (([1, 2, 3], [4, 5]), {"equal_var": False}, "no units or variances"),
    ],
)
def test_what_cannot_be_ranked_is_refused(arguments, options, message):
    with pytest.raises(lmm.Error, match=message):
        lmm.ttest(*arguments, method="rank", **options)


TABLE = pd.DataFrame(np.random.default_rng(8).normal(50, 10, (40, 2)), columns=["a", "b c"]).assign(
    g=["p", "q"] * 20
)


@pytest.mark.parametrize("left", ["a + `b c`", "cbind(a, `b c`)"])
@pytest.mark.parametrize(
    "test", [lambda x, data: lmm.ttest(x, data=data), lmm.anova, lmm.regression, lmm.describe]
)
def test_each_of_several_outcomes_gets_the_result_that_it_has_alone(left, test):
    data = TABLE.assign(a=TABLE.a.mask(TABLE.index == 3))
    both = test(f"{left} ~ g", data)
    assert list(both) == ["a", "b c"]
    assert both["b c"].to_dict() == test("`b c` ~ g", data).to_dict()
    assert both["a"].text() in both.text()
    assert len(both.tables()["outcomes"].data) == len(both.to_frame())


def test_a_dot_does_not_make_one_outcome_a_predictor_of_another():
    assert list(lmm.regression("a + `b c` ~ .", TABLE)["a"].effects.index) == ["g"]
    assert lmm.ttest("a + `b c` ~ .", data=TABLE)["a"].bf10 == lmm.ttest("a ~ g", data=TABLE).bf10


def test_a_sum_is_tested_only_when_it_is_plainly_meant():
    total = lmm.ttest("total ~ g", data=TABLE.assign(total=TABLE.a + TABLE["b c"])).log_bf10
    for left in ("I(a + `b c`)", "(a + `b c`) / 2", "log(exp(a + `b c`))"):
        assert lmm.ttest(f"{left} ~ g", data=TABLE).log_bf10 == pytest.approx(total)
    assert isinstance(lmm.ttest("a + 1 ~ g", data=TABLE), lmm.BayesFactor)
    with pytest.raises(lmm.FormulaError, match="one outcome or several"):
        lmm.ttest("a + `b c` - a ~ g", data=TABLE)
    with pytest.raises(lmm.DataError, match=r"for the outcome 'g'.*must hold numbers"):
        lmm.ttest("a + g ~ g", data=TABLE)


def test_equivalence_in_raw_units_divides_by_the_sd_about_mu():
    raw = lmm.ttest(TABLE.a, mu=50, null=(47, 54), units="raw")
    assert raw.log_bf10 == pytest.approx(
        lmm.ttest(TABLE.a, mu=50, null=np.array([-3, 4]) / TABLE.a.std()).log_bf10
    )
    assert "47 to 54 in the data's units" in raw.text()
    with pytest.raises(lmm.Error, match=r"perhaps null=\(47, 54\)"):
        lmm.ttest(TABLE.a, mu=50, null=(-3, 4), units="raw")


def test_against_the_whole_prior_the_evidence_is_the_gain_in_the_intervals_mass():
    delta = np.linspace(-5, 5, 20_001)
    weights = stats.nct.pdf(0.8, 29, delta * np.sqrt(30)) * stats.cauchy.pdf(delta, scale=2**-0.5)
    inside = abs(delta) < 0.2001
    gain = (
        np.trapezoid(weights[inside])
        / np.trapezoid(weights)
        / np.diff(stats.cauchy.cdf([-0.2, 0.2], scale=2**-0.5))
    )
    assert lmm.ttest_from_stats(0.8, 30, null=(-0.2, 0.2), against="all").bf01 == pytest.approx(
        gain.item(), rel=1e-5
    )
