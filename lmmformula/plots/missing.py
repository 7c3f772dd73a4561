"""The grid of missing-data patterns."""

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from .style import LIGHT_GREY, ORANGE, new_figure

_MOST_COLUMNS = 60


def plot_patterns(patterns: pd.DataFrame, missing: pd.Series, most: int) -> Figure:
    shown = patterns.iloc[:most, -_MOST_COLUMNS:]
    rows, columns = shown.shape
    size = (max(4.0, 1.5 + 0.25 * columns), 2.2 + 0.22 * rows)
    with new_figure(size=size) as (figure, axes):
        colours = ListedColormap([LIGHT_GREY, ORANGE])
        axes.pcolormesh(shown.to_numpy(float), cmap=colours, vmin=0, vmax=1, edgecolors="white", linewidth=1)
        labels = [f"{name} ({missing[name]})" for name in shown.columns]
        axes.set_xticks(np.arange(columns) + 0.5, labels, rotation=90 if columns > 4 else 0)
        axes.set_yticks(np.arange(rows) + 0.5, map(str, shown.index))
        axes.set(xlabel="Column (missing values)", ylabel="Rows", ylim=(rows, 0))
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        if shown.shape != patterns.shape:
            count, names = patterns.shape
            axes.set_title(f"{rows} of {count} patterns, {columns} of {names} columns")
        keys = [Patch(color=LIGHT_GREY, label="Observed"), Patch(color=ORANGE, label="Missing")]
        figure.legend(handles=keys, loc="outside upper right", ncols=2)
    return figure
