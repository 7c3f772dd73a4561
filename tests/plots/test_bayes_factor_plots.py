import io
import logging

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.text import Text

import lmmformula as lmm

# Mathtext would fail on the first, Matplotlib hides the second from legends, and its font lacks the third.
NAMES = ["$x_{1$", "_base", "反応時間"]
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(36, 3)), columns=NAMES).assign(a=NAMES * 12, b=np.repeat(NAMES, 12))
T_TEST = lmm.ttest(NAMES[0], NAMES[2], data=TABLE, paired=True, alternative="less")
ANOVA = lmm.anova(f"`{NAMES[0]}` ~ a + {NAMES[2]}", TABLE, covariates=NAMES[2])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("draw", "expected"),
    [
        (T_TEST.plot, [NAMES[0], NAMES[2], "BF₋₀"]),
        (T_TEST.plot_robustness, ["Cauchy prior scale", "anecdotal"]),
        (T_TEST.plot_sequential, ["Number of pairs", "H₋: δ < 0"]),
        (lmm.ttest_from_stats(50, 2000, null=(-0.1, 0.1)).plot, ["Null interval", "× 10"]),
        (lmm.binomial_test(0, 12, prior=0.01).plot, ["Posterior"]),
        (lmm.contingency([[9, 2, 1], [3, 8, 5]]).plot_robustness, ["concentration"]),
        (lmm.correlation(TABLE).plot, NAMES),
        (lmm.correlation(*NAMES[:2], data=TABLE).plot_scatter, NAMES[:2]),
        (ANOVA.plot, [NAMES[2]]),
        (ANOVA.plot_robustness, [NAMES[2]]),
        (lmm.describe(f"{NAMES[2]} ~ a * b", TABLE).plot, NAMES),
        (lmm.describe(NAMES[0], TABLE).plot, [NAMES[0]]),
    ],
)
def test_figures_show_their_text_as_typed_and_change_no_setting(draw, expected, caplog):
    before = dict(matplotlib.rcParams)
    with caplog.at_level(logging.WARNING):
        figure = draw()
        figure.savefig(io.BytesIO(), format="png", dpi=40)
    shown = " ".join(text.get_text() for text in figure.findobj(Text))
    pyplot.close(figure)
    assert [part for part in expected if part not in shown] == []
    assert not caplog.records
    assert dict(matplotlib.rcParams) == before


def test_the_wheel_gives_the_alternative_its_share():
    figure = lmm.binomial_test(4, 15).plot()
    wedge = figure.axes[0].child_axes[0].patches[0]
    pyplot.close(figure)
    assert (wedge.theta2 - wedge.theta1) / 360 == pytest.approx(1.5 / 2.5, abs=1e-3)
