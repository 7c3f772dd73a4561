import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lmmformula as lmm

RNG = np.random.default_rng(3)
TABLE = pd.DataFrame(RNG.normal(size=(30, 3)) + RNG.normal(size=(30, 1)), columns=["a", "b", "c d"])


def test_published_values():
    assert lmm.correlation_from_stats(0.496, 12).bf10 == pytest.approx(1.19, abs=5e-3)
    assert lmm.correlation_from_stats(0.8, 200, alternative="less").bf10 == pytest.approx(0.00628, abs=5e-6)


@pytest.mark.parametrize("n", [25, 400])
def test_kendalls_tau_allows_for_ties(n):
    x = RNG.integers(1, 6, n)
    y = x + RNG.integers(1, 8, n)
    assert lmm.correlation(x, y, method="kendall").coefficient == pytest.approx(
        stats.kendalltau(x, y).statistic
    )


def test_a_matrix_deletes_pairwise_and_gives_each_n():
    table = TABLE.assign(a=TABLE["a"].mask(TABLE.index < 4), name="text")
    matrix = lmm.correlation(table)
    pd.testing.assert_frame_equal(matrix.r, table.corr(numeric_only=True))
    assert (matrix.n.loc["a", "b"], matrix.n.loc["b", "c d"]) == (26, 30)
    single = lmm.correlation("a", "c d", data=table)
    assert matrix.log_bf10.loc["c d", "a"] == matrix["c d", "a"].log_bf10 == single.log_bf10
    assert "4 were dropped" in single.text()
    assert "left out: name" in matrix.text()


def test_a_constant_column_costs_only_its_own_pairs():
    with pytest.warns(lmm.AnalysisWarning, match="'k' has zero variance"):
        matrix = lmm.correlation(TABLE.assign(k=1))
    assert len(matrix.to_frame()) == 3


@pytest.mark.parametrize("options", [{}, {"alternative": "greater"}, {"method": "kendall"}])
def test_arrays_give_the_separate_tests(options):
    values = [-0.99, 0.1, 0.6]
    expected = [lmm.correlation_from_stats(r, 50, **options).log_bf10 for r in values]
    assert lmm.correlation_from_stats(values, 50, **options).log_bf10 == pytest.approx(expected)


def test_the_sequential_analysis_tests_the_first_rows():
    path = lmm.correlation("b ~ a", data=TABLE, prior=0.5).sequential
    assert path.n[0] == 3
    assert path.log_bf10[7] == pytest.approx(
        lmm.correlation(TABLE["a"][:10], TABLE["b"][:10], prior=0.5).log_bf10
    )


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (lmm.correlation, ([1, 2], [2, 1]), "too few"),
        (lmm.correlation, ([1, 2, 3], [5, 5, 5]), "zero variance"),
        (lmm.correlation, (TABLE["a"], 0.3 - 7 * TABLE["a"]), "perfectly correlated"),
        (lmm.correlation, ([1, 2, 3],), "needs y"),
        (lmm.correlation_from_stats, (-1, 20), "perfect"),
        (lmm.correlation_from_stats, ([0.2, 1.2], 20), "position 1"),
        (lmm.correlation_from_stats, (0.2, 20.5), "whole number"),
        (lmm.correlation_from_stats, ([0.2, 0.3], [10, 20, 30]), "shape"),
    ],
)
def test_bad_input_names_its_cause(function, arguments, message):
    with pytest.raises(lmm.DataError, match=message):
        function(*arguments)
