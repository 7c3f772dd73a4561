"""Estimates drawn as a density or as a forest of intervals."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..apa import format_level
from ..arrays import Floats
from . import parts
from .style import BLUE

MOST_NAMED = 60  # rows of a forest


def draw_density(axes: Axes, draws: Floats, summary: pd.Series) -> None:
    x, height = parts.smooth_density(draws, 0.0005)
    parts.shade(axes, x, height, summary["lower"], summary["upper"], color=BLUE, alpha=0.25, label="interval")
    axes.plot(x, height, color=BLUE, linewidth=1.2, label="density")
    mean = summary["estimate"]
    axes.plot([mean, mean], [0, np.interp(mean, x, height)], color=BLUE, linewidth=1.2, label="estimate")
    axes.set_ylim(0, 1.05 * height.max())
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    parts.hide_y_axis(axes)
    parts.mark_zero(axes)


def plot_quantity(name: str, table: pd.DataFrame, draws: Floats, level: float) -> Figure:
    """A density for the draws of a single quantity, or else a forest of the table's rows."""
    interval = f"{format_level(level)} credible interval"
    if draws.ndim == 1:
        with parts.panels(1, f"Posterior density, with the mean and the {interval} (shaded).") as (
            figure,
            axes,
        ):
            draw_density(axes[0], draws, table.iloc[0])
            parts.label_axes(figure, axes[0], x=name)
        return figure
    names = [", ".join(map(str, row)) if isinstance(row, tuple) else str(row) for row in table.index]
    if len(table) > MOST_NAMED:
        table = table.sort_values("estimate", ascending=False)
    note = f"Posterior means with {interval}s."
    with parts.panels(1, note, size=(5.0, forest_height(len(table)))) as (figure, axes):
        draw_forest(axes[0], table)
        parts.label_axes(figure, axes[0], x=name)
        name_rows(axes[0], names, ", ".join(str(x) for x in table.index.names if x))
    return figure


def forest_height(rows: int) -> float:
    return 0.7 + 0.14 * rows if rows <= MOST_NAMED else 3.2


def draw_forest(axes: Axes, table: pd.DataFrame) -> None:
    """A point and an interval for each row, from the top down."""
    rows, is_named = np.arange(len(table)), len(table) <= MOST_NAMED
    width = 1.1 if is_named else max(0.25, 110 / len(table))
    axes.hlines(
        rows,
        table["lower"],
        table["upper"],
        BLUE,
        linewidth=width,
        alpha=1 if is_named else 0.4,
        label="interval",
    )
    axes.plot(table["estimate"], rows, "o", color=BLUE, markersize=3.5 if is_named else 1.2, label="estimate")
    margin = max(0.7, 0.02 * len(table))
    axes.set_ylim(len(table) - 1 + margin, -margin)
    axes.set_yticks([])
    parts.mark_zero(axes)


def name_rows(axes: Axes, names: Sequence[str], title: str) -> None:
    if len(names) > MOST_NAMED:
        axes.set_ylabel(parts.fitted_to(f"{title} ({len(names):,}, in order of their estimates)", 3))
        return
    axes.set_yticks(range(len(names)), [parts.wrapped(name, 30, 1) for name in names], fontsize=8)
    axes.tick_params(axis="y", length=0)
    axes.set_ylabel(parts.fitted_to(title, max(2.2, forest_height(len(names)) - 0.5)))
