"""Figures of plans and calibrations."""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from ..plots.style import BLUE, GREY, INK, LIGHT_GREY, MARKERS, ORANGE, new_figure

_COLOURS = {"strong": BLUE, "weak": GREY, "misleading": ORANGE, "failed": INK}
_TITLES = {"effect": "If there is an effect", "null": "If there is none"}
_MOST_MARKED = 15
_COLUMNS = 4
_BINS = 8


def plot_chances(table: pd.DataFrame, threshold: float, sequential: bool) -> Figure:
    """A column of panels for each truth, and a row for each combination of the sizes other than `n`."""
    truths, others = list(table.index.unique("truth")), table.index.names[1:-1]
    rows = list(dict.fromkeys(key[1:-1] for key in table.index))
    shown = [name for name in _COLOURS if name != "failed" or table["failed"].any()]
    size = (1.4 + 3.3 * len(truths), 0.9 + 2.4 * len(rows))
    with new_figure(len(rows), len(truths), size=size, sharex=True, sharey=True, squeeze=False) as (
        figure,
        grid,
    ):
        for (row, column), axes in np.ndenumerate(grid):
            own = table.loc[(truths[column], *rows[row])]
            for name, marker in zip(shown, MARKERS, strict=False):
                chance, margin, colour = own[name], 2 * own[f"{name}_se"], _COLOURS[name]
                low, high = (chance - margin).clip(0, 1), (chance + margin).clip(0, 1)
                if len(own) > _MOST_MARKED:
                    axes.plot(own.index, chance, color=colour, label=name)
                    axes.fill_between(own.index, low, high, color=colour, alpha=0.2, linewidth=0)
                else:
                    axes.plot(own.index, chance, color=colour, marker=marker, markersize=4, label=name)
                    axes.vlines(own.index, low, high, color=colour, linewidth=1)
            sizes = [f"{name} = {count}" for name, count in zip(others, rows[row], strict=True)]
            axes.set(title=", ".join([_TITLES[truths[column]], *sizes]), ylim=(-0.02, 1.02))
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        figure.supxlabel("Largest n" if sequential else "n", fontsize=10)
        figure.supylabel("Chance, ± 2 Monte Carlo errors", fontsize=10)
        handles, labels = grid[0, 0].get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside right upper", title=f"Evidence\n(BF ≥ {threshold:g})")
    return figure


def plot_ranks(curves: pd.DataFrame, low: NDArray[np.float64], high: NDArray[np.float64]) -> Figure:
    columns = min(_COLUMNS, curves.shape[1])
    rows = math.ceil(curves.shape[1] / columns)
    size = (0.8 + 2.4 * columns, 0.6 + 1.8 * rows)
    with new_figure(rows, columns, size=size, sharey=True, squeeze=False) as (figure, grid):
        for axes, (name, curve) in zip(grid.flat, curves.items(), strict=False):
            axes.fill_between(curves.index, low, high, color=LIGHT_GREY, linewidth=0)
            axes.plot(curve, color=ORANGE if ((curve < low) | (curve > high)).any() else BLUE)
            axes.set(xlim=(0, 1), xticks=[0, 0.5, 1])
            axes.set_title(str(name), fontsize=min(9, 260 / len(str(name))))
        for axes in grid.flat[curves.shape[1] :]:
            axes.remove()
        figure.supxlabel("Rank of the true value, as a share (grey: 95% of uniform sets)", fontsize=10)
        figure.supylabel("Cumulative share less uniform", fontsize=10)
    return figure


def plot_reliability(studies: pd.DataFrame) -> Figure:
    bins = studies.groupby(np.minimum(studies["probability"] * _BINS // 1, _BINS - 1))
    given, found, count = bins["probability"].mean(), bins["has_effect"].mean(), bins.size()
    with new_figure(size=(4.2, 4.0)) as (figure, axes):
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=1)
        margin = 2 * np.sqrt(given * (1 - given) / count)
        axes.vlines(given, given - margin, given + margin, color=LIGHT_GREY, linewidth=5, label="± 2 errors")
        axes.plot(given, found, "o", color=BLUE, label="simulations")
        axes.set(xlabel="Posterior probability of the effect", ylabel="Share that had the effect")
        axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
        axes.legend(loc="upper left")
    return figure
