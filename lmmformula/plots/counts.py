"""Figures of counts and proportions."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..errors import Error
from . import parts
from .estimates import MOST_NAMED, draw_forest, forest_height, name_rows
from .style import ORANGE, new_figure

_MOST_COLUMNS = 20
_ROOM_FOR_A_COUNT = 0.07


def plot_table(counts: pd.DataFrame) -> Figure:
    """Draw a bar for each row, divided among the columns and labelled with their counts."""
    if len(counts) > MOST_NAMED or counts.shape[1] > _MOST_COLUMNS:
        raise Error(f"a figure holds {MOST_NAMED} rows and {_MOST_COLUMNS} columns of a table.")
    shares = counts.to_numpy() / counts.sum(axis=1).clip(lower=1).to_numpy()[:, None]
    with new_figure(size=(6, 1 + 0.36 * len(counts))) as (figure, axes):
        handles, places = {}, np.arange(len(counts))
        for k, (name, colour) in enumerate(zip(counts, parts.colours(counts.shape[1]), strict=True)):
            bars = axes.barh(
                places, shares[:, k], 0.65, shares[:, :k].sum(axis=1), color=colour, edgecolor="white"
            )
            texts = [
                f"{n:,}" * bool(x > _ROOM_FOR_A_COUNT)
                for n, x in zip(counts.iloc[:, k], shares[:, k], strict=True)
            ]
            axes.bar_label(bars, texts, label_type="center", color="white", fontsize=9)
            handles[str(name)] = bars
        axes.set_yticks(places, [parts.wrapped(name, 30, 2) for name in counts.index])
        axes.set(xlim=(0, 1), ylim=(len(counts) - 0.5, -0.5), xlabel="Proportion")
        parts.add_legend(figure, handles)
    return figure


def plot_proportions(table: pd.DataFrame) -> Figure:
    if len(table) > MOST_NAMED:
        table = table.sort_values("estimate", ascending=False)
    with new_figure(size=(5.6, 0.8 + forest_height(len(table)))) as (figure, axes):
        draw_forest(axes, table)
        axes.plot(
            table["expected"], np.arange(len(table)), "|", color=ORANGE, markersize=11, markeredgewidth=2
        )
        name_rows(axes, list(table.index), "Category")
        axes.set_xlabel("Proportion")
        parts.add_legend(
            figure, {"Posterior mean and 95% interval": axes.lines[0], "Expected": axes.lines[-1]}
        )
    return figure
