import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import integrate, optimize, special, stats

import lmmformula as lmm

# Table 1 of Todo's article on adaptive tests.
POOL = pd.DataFrame(
    {
        "discrimination": [0.56, 1.32, 0.92, 0.98, 0.52, 0.70, 1.44, 1.13, 1.15, 0.63],
        "difficulty": [-0.98, -0.18, 0.16, -0.73, 1.30, -0.34, 1.42, -0.04, -1.04, -0.95],
    },
    index=[f"item {k}" for k in range(1, 11)],
)


def chances(pool, ability):
    a, b, c = pool.to_numpy().T
    return c + (1 - c) * special.expit(a * (ability - b))


def information(pool, ability):
    p, slope = chances(pool, ability), (chances(pool, ability + 1e-5) - chances(pool, ability - 1e-5)) / 2e-5
    return pd.Series(slope**2 / (p * (1 - p)), pool.index)


def by_integration(asked, rights, estimator):
    def density(x):
        p = chances(asked, x)
        return np.exp(-0.5 * x * x) * np.where(rights, p, 1 - p).prod()

    if estimator == "map":
        mode = optimize.minimize_scalar(lambda x: -np.log(density(x)), (-1, 1), tol=1e-10).x
        return mode, (1 + information(asked, mode).sum()) ** -0.5
    total, first, second = integrate.quad_vec(lambda x: density(x) * x ** np.arange(3), -10, 10)[0]
    return first / total, np.sqrt(second / total - (first / total) ** 2)


@pytest.mark.parametrize("estimator", ["eap", "map"])
@pytest.mark.parametrize("guess", [0.0, 0.2])
@pytest.mark.parametrize("answers", ["1111111111", "0000000000", "1011001010"])
def test_selections_and_abilities_match_direct_integration(estimator, guess, answers):
    pool = POOL.assign(guess=guess)
    test, asked, rights, ability = lmm.AdaptiveTest(pool, estimator=estimator), [], [], 0.0
    for answer in answers:
        assert test.next_item() == information(pool.drop(asked), ability).idxmax()
        asked.append(test.next_item())
        rights.append(answer == "1")
        test.answer(asked[-1], rights[-1])
        ability, se = by_integration(pool.loc[asked], rights, estimator)
        assert (test.ability, test.se) == pytest.approx((ability, se), abs=1e-6)
    assert (test.done, test.stopped_by, test.next_item()) == (True, "pool", None)
    assert test.history["item"].tolist() == asked


def finish(test):
    while not test.done:
        test.answer(test.next_item(), len(test.history) % 2)
    return test


def test_opening_items_come_first_and_each_rule_stops_the_test():
    test = finish(lmm.AdaptiveTest(POOL, opening=["item 5", "item 1"], length=3))
    assert (test.history["item"].tolist(), test.stopped_by) == (["item 5", "item 1", "item 2"], "length")
    assert test.fresh().history.empty and len(test.history) == 3
    errors = finish(lmm.AdaptiveTest(POOL, precision=0.7)).history["se"]
    assert errors.iloc[-1] <= 0.7 < errors.iloc[-2]
    ticks = iter(range(500, 1000, 10))
    test = finish(lmm.AdaptiveTest(POOL, seconds=45, clock=lambda: next(ticks)))
    assert (len(test.history), test.stopped_by) == (3, "time")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lmm.AdaptiveTest(POOL, opening=["itm 3"]), "no item 'itm 3'. Did you mean 'item 3'"),
        (lambda: lmm.AdaptiveTest(POOL.assign(guess=1.0)), "'guess' must be"),
        (lambda: lmm.AdaptiveTest(POOL.replace(1.30, np.nan)), "item 5"),
        (lambda: lmm.AdaptiveTest(POOL[["difficulty"]]), "a column 'discrimination'"),
        (lambda: lmm.AdaptiveTest(POOL, length=0), "length must be"),
        (lambda: lmm.AdaptiveTest(POOL).answer("item 1", "no"), "True or False"),
        (lambda: lmm.AdaptiveTest(POOL).answer("item 1", np.nan), "True or False"),
        (lambda: finish(lmm.AdaptiveTest(POOL)).answer("item 1", True), "answered already"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(lmm.Error, match=message):
        call()


def test_adapting_beats_a_fixed_test_and_its_errors_are_calibrated():
    pool = pd.DataFrame({"discrimination": 2.0, "difficulty": stats.norm.ppf(np.linspace(0.01, 0.99, 60))})
    comparison = lmm.AdaptiveTest(pool, length=8).simulate(600, seed=1)
    table = comparison.to_frame()
    assert table["length"].tolist() == [8, 8] and table.rmse["adaptive"] < table.rmse["fixed"]
    z = comparison.persons.eval("(ability - true_ability) / se")
    assert z.std() == pytest.approx(1, abs=4 / np.sqrt(2 * 600))
    figure = comparison.plot()
    assert [len(axes.lines) for axes in figure.axes] == [2, 2]
    pyplot.close(figure)


def test_an_adaptive_test_loads_no_compiler():
    script = (
        "import sys, lmmformula as lmm;"
        "lmm.AdaptiveTest({'discrimination': [1], 'difficulty': [0]}).answer(0, 1);"
        "assert not {'numba', 'pytensor', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
