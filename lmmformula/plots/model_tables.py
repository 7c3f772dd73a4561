"""Figures of several Bayes factors, such as those of the terms of an ANOVA."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..apa import format_bayes_factor
from ..results import BayesFactorLike
from .bayes_factors import draw_evidence_axis
from .parts import fitted_to
from .style import BLUE, ORANGE, new_figure


def plot_evidence(values: pd.Series, name: str) -> Figure:
    """Draw a bar for each log Bayes factor, on a log scale about 1."""
    labels = [": ".join(map(str, x)) if isinstance(x, tuple) else str(x) for x in values.index]
    with new_figure(size=(6, 1.1 + 0.38 * len(values))) as (figure, axes):
        places = np.arange(len(values))
        bars = axes.barh(places, values, height=0.55, color=np.where(values < 0, ORANGE, BLUE))
        axes.bar_label(bars, [format_bayes_factor(value) for value in values], padding=4, fontsize=9)
        axes.set_yticks(places, labels)
        axes.set_ylim(len(values) - 0.4, -0.6)
        draw_evidence_axis(axes.xaxis, values, margin=0.27)
        axes.set_xlabel(name)
    return figure


def plot_robustness_panels(tests: Mapping[str, BayesFactorLike], name: str) -> Figure:
    """Draw a titled panel for each test. `name` is what the Bayes factors are called."""
    count = len(tests)
    labels = dict.fromkeys(test.robustness.label for test in tests.values())
    columns = min(count, 3)
    rows = math.ceil(count / columns)
    with new_figure(rows, columns, size=(max(4.8, 1 + 2.3 * columns), 0.6 + 2.1 * rows), squeeze=False) as (
        figure,
        grid,
    ):
        for axes, (term, result) in zip(grid.flat, tests.items(), strict=False):
            axes.plot(result.robustness.setting, result.robustness.log_bf10, color=BLUE)
            axes.plot(result.robustness.used, result.log_bf10, "o", color=ORANGE, markeredgecolor="white")
            axes.set_title(fitted_to(term, 2.1, 2))
            draw_evidence_axis(axes.yaxis, result.robustness.log_bf10)
        for axes in grid.flat[count:]:
            axes.set_axis_off()
        figure.supxlabel(f"{' or '.join(labels)} (dot: the one used)", fontsize=10)
        figure.supylabel(name, fontsize=10)
    return figure
