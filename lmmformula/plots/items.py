"""Figures of calibrated items and of adaptive tests."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .style import BLUE, GREY, INK, MARKERS, PALETTE, new_figure

_STYLES = ("-", "--", ":")
_COLOURS = PALETTE[:7]
_MOST_LABELLED = len(_STYLES) * len(_COLOURS)
_BINS = 10


def plot_calibration(curves: pd.DataFrame, information: pd.DataFrame, persons: pd.DataFrame) -> Figure:
    with new_figure(2, 2, size=(8.5, 6.0), sharex=True) as (figure, ((chances, items), (test, people))):
        is_labelled = curves.shape[1] <= _MOST_LABELLED
        for axes, table in ((chances, curves), (items, information)):
            for k, name in enumerate(table.columns):
                look = {"color": BLUE, "alpha": 0.4, "linewidth": 1.0}
                if is_labelled:
                    look = {"color": _COLOURS[k % len(_COLOURS)], "linestyle": _STYLES[k // len(_COLOURS)]}
                axes.plot(table.index, table[name], **look)
        if is_labelled:
            figure.legend(
                chances.lines, [str(x) for x in curves.columns], loc="outside right upper", title="Item"
            )
        chances.set(title="Characteristic curves", ylabel="P(correct)", ylim=(0, 1))
        items.set(title="Item information", ylabel="Information", ylim=(0, None))
        test.plot(information.index, information.sum(axis=1), color=INK)
        test.set(title="Test information", xlabel="Ability", ylabel="Information", ylim=(0, None))
        people.scatter(persons["ability"], persons["se"], s=12, color=BLUE, alpha=0.4, linewidths=0)
        people.set(
            title="People", xlabel="Ability", ylabel="Posterior SD", ylim=(0, 1.1 * persons["se"].max())
        )
    return figure


def plot_comparison(persons: pd.DataFrame) -> Figure:
    truth = persons["true_ability"]
    bins = truth if truth.nunique() <= 2 * _BINS else pd.qcut(truth, _BINS, duplicates="drop")
    squared = persons.assign(error=(persons["ability"] - truth) ** 2)
    means = squared.groupby(["test", bins.rename("bin")])[["true_ability", "error", "length"]].mean()
    with new_figure(1, 2, size=(8.0, 3.4)) as (figure, (errors, lengths)):
        for name, colour, marker in zip(("adaptive", "fixed"), (BLUE, GREY), MARKERS, strict=False):
            own = means.loc[name]
            errors.plot(own["true_ability"], np.sqrt(own["error"]), color=colour, marker=marker, label=name)
            lengths.plot(own["true_ability"], own["length"], color=colour, marker=marker)
        errors.set(xlabel="True ability", ylabel="Root mean squared error", ylim=(0, None))
        lengths.set(
            xlabel="True ability", ylabel="Mean number of items", ylim=(0, 1.1 * means["length"].max())
        )
        errors.legend(title="Test")
    return figure
