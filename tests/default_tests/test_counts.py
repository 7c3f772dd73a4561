import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, stats

import lmmformula as lmm


def test_four_of_fifteen_has_the_published_beta_posterior():
    result, beta = lmm.binomial_test(4, 15), stats.beta(5, 12)
    assert result.bf10 == pytest.approx(1.50, abs=5e-3)
    assert [result.mean, *result.interval] == pytest.approx([0.294, 0.110, 0.524], abs=5e-4)
    assert (result.mean, result.sd, result.mode) == pytest.approx((beta.mean(), beta.std(), 4 / 15), abs=1e-6)
    start = optimize.brentq(lambda p: beta.pdf(beta.ppf(p)) - beta.pdf(beta.ppf(p + 0.9)), 1e-6, 0.1 - 1e-6)
    assert result.hdi(0.9) == pytest.approx(beta.ppf([start, start + 0.9]), abs=1e-5)
    assert result.predict(10).to_numpy() == pytest.approx(stats.betabinom(10, 5, 12).pmf(range(11)))


def test_a_posterior_that_peaks_at_an_end():
    none = lmm.binomial_test(0, 12)
    assert (none.mode, *none.hdi()) == pytest.approx((0, 0, stats.beta(1, 13).ppf(0.95)), abs=1e-6)
    wrong_side = lmm.binomial_test(4, 15, alternative="greater")
    assert (wrong_side.mode, wrong_side.hdi()[0]) == pytest.approx((0.5, 0.5), abs=1e-6)
    assert wrong_side.predict(1)[1] == pytest.approx(wrong_side.mean)


def test_outcomes_are_counted_from_a_column_a_condition_or_an_array():
    table = pd.DataFrame({"answer": ["yes"] * 4 + ["no"] * 11 + [None]})
    results = [lmm.binomial_test(text, data=table, p0=0.3) for text in ("answer", "answer == 'yes'")]
    for result in [*results, lmm.binomial_test([1] * 4 + [0] * 11 + [None], p0=0.3)]:
        assert result.log_bf10 == result.sequential.log_bf10[-1] == lmm.binomial_test(4, 15, p0=0.3).log_bf10
        assert "1 was dropped" in result.text()
    assert "answer is yes" in results[0].effect


def test_a_table_from_rows_counts_or_a_labelled_frame():
    counts = pd.DataFrame({"group": list("aabb"), "answer": list("nyny"), "n": [22, 9, 11, 25]})
    expected = lmm.contingency([[22, 9], [11, 25]])
    for result in (
        lmm.contingency("n ~ group + answer", data=counts),
        lmm.contingency("~ group + answer", data=counts.loc[counts.index.repeat(counts["n"])]),
        lmm.contingency(pd.DataFrame({"group": ["a", "b"], "n": [22, 11], "y": [9, 25]})),
    ):
        assert result.log_bf10 == pytest.approx(expected.log_bf10)


def test_the_odds_ratio_follows_from_two_beta_posteriors():
    table, first, second = [[7, 2], [3, 6]], stats.beta(8, 3), stats.beta(4, 7)

    def below(log_ratio):
        return integrate.quad(
            lambda p: second.pdf(p) * first.cdf(p / (p + (1 - p) / np.exp(log_ratio))), 0, 1
        )[0]

    result = lmm.contingency(table)
    assert [below(x) for x in (result.median, *result.interval)] == pytest.approx([0.5, 0.025, 0.975])
    assert lmm.contingency(table, alternative="less").bf10 == pytest.approx(result.bf10 * 2 * below(0))


@pytest.mark.parametrize(
    ("function", "arguments", "options", "message"),
    [
        (lmm.binomial_test, (-1, 5), {}, "negative"),
        (lmm.binomial_test, (6, 5), {}, "more successes"),
        (lmm.binomial_test, (2.5, 5), {}, "whole number"),
        (lmm.binomial_test, (2, 5), {"p0": 50}, "p0"),
        (lmm.binomial_test, ([0, 1, 2],), {}, "0 or 1"),
        (lmm.binomial_test, ("a",), {"data": {"a": list("xyz")}}, "two levels"),
        (lmm.contingency, ([[1, -2], [3, 4]],), {}, "negative"),
        (lmm.contingency, ([[0, 0], [0, 0]],), {}, "every count"),
        (lmm.contingency, ({"group": [0, 1] * 10, "answer": [1] * 20},), {}, "look like observations"),
        (lmm.contingency, ([1, 2, 3],), {}, "2 rows"),
        (lmm.contingency, (np.ones((2, 3)),), {"sampling": "both"}, "2 × 2"),
        (lmm.contingency, (np.ones((2, 3)),), {"alternative": "less"}, "2 × 2"),
        (lmm.contingency, (np.ones((2, 2)),), {"prior": 0.5}, "at least 1"),
        (lmm.contingency, (pd.crosstab([0, 0, 1], [0, 1, 1], margins=True),), {}, "totals"),
    ],
)
def test_bad_input_names_its_cause(function, arguments, options, message):
    with pytest.raises(lmm.Error, match=message):
        function(*arguments, **options)
