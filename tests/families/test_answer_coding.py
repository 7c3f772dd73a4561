import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lmmformula as lmm
from lmmformula.families.wiener.passage_times import draw_passages

pytestmark = pytest.mark.filterwarnings("error::lmmformula.AnalysisWarning")


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    who, side, step, _ = np.indices((6, 2, 5, 10)).reshape(4, -1)
    rt, up = draw_passages(rng, 1.5 * (2 * side - 1), 1.4, 0.3, 0.55)
    return pd.DataFrame(
        {
            "id": who,
            "side": side,
            "rt": rt,
            "up": up,
            "o": 1 * (up == side),
            "correct": 1 * (up == side),
            "flipped": np.where(who == 4, 1 - up, up),
            "key": np.where(rt > 1.2, "none", np.where(up, "m", "z")),
            "in_time": np.where(rt > 1.2, np.nan, up),
            "mixed": np.where(who == 4, 1000 * rt, rt),
            "hasty": np.where((who == 2) & (step < 2), 0.05, rt),
            "level": step,
            "yes": rng.binomial(1, stats.norm.cdf(step - 2)),
            "acc": rng.binomial(1, 0.5 + 0.5 * stats.norm.cdf(step - 2)),
        }
    )


def check(formulas, data):
    lmm.Model(formulas, data, "psychometric" if "stim(" in formulas[0] else "wiener")


@pytest.mark.parametrize(
    ("formulas", "message"),
    [
        (["rt | dec(o) ~ side"], "lean towards being right"),
        (["rt | dec(1 - o) ~ level"], "lean towards being right"),
        (["rt | dec(o) + target(side) ~ 1"], "as if it held accuracy"),
        (["rt | dec(up == 1) + target(side == 0) ~ 1"], "agrees with target"),
        (["rt | dec(flipped) + target(side) ~ (1 | id)"], "below chance for id 4,"),
        (["rt | dec(key == 'm') ~ side"], r"3 values \(m, none, z\)"),
        (["rt | dec(in_time) ~ side"], r"cens\(rt >= 1.2"),
        (["mixed | dec(up) ~ side"], "If those are milliseconds"),
        (["acc | stim(level) ~ 1"], "Give the chance level"),
        (["yes | stim(level) ~ 1", "guess = 0.5"], "guess is fixed at 0.5"),
    ],
)
def test_a_slip_that_would_fit_well_gets_a_warning(data, formulas, message):
    with pytest.warns(lmm.AnalysisWarning, match=message):
        check(formulas, data)


@pytest.mark.parametrize(
    ("formulas", "message"),
    [
        (["rt | dec(correct) + target(side) ~ 1"], "holds accuracy"),
        (["rt / 1000 | dec(up) ~ side"], "do not divide"),
        (["level / 4 | stim(rt) ~ 1"], "holds proportions"),
    ],
)
def test_an_unmistakable_slip_is_refused(data, formulas, message):
    with pytest.raises(lmm.DataError, match=message):
        check(formulas, data)


@pytest.mark.parametrize(
    "formulas",
    [
        ["rt | dec(o) ~ side", "bias = 0.5"],
        ["rt | dec(up) + target(side) ~ (1 | id)"],
        ["rt | dec(key == 'm') + cens(rt > 1.2) ~ side"],
        ["acc | stim(level) ~ 1", "guess = 0.5"],
        ["acc | stim(level) ~ 1", "guess ~ 1"],
        ["yes | stim(level) ~ 1"],
    ],
)
def test_sound_codings_get_no_warning(data, formulas):
    check(formulas, data)


def test_a_common_stimulus_is_not_taken_for_accuracy(data):
    check(["rt | dec(up) ~ side"], data[(data.side == 1) | (data.level == 0)])
