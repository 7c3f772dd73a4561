"""The figure of condition means with their intervals, over rainclouds of the observations."""

import math
import textwrap
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..errors import Error
from ..results import DescriptivesLike
from .parts import smooth_density
from .style import MARKERS, PALETTE, new_figure

_MOST_PANELS = 36
_MOST_DOTS, _FEWEST_FOR_DENSITY = 400, 5  # in one condition


def plot_means(descriptives: DescriptivesLike, with_data: bool) -> Figure:
    """Draw the first factor along the axis, the second as lines, and any others as panels."""
    table, factors = descriptives.table, descriptives.factors
    panels = list(table.groupby(level=list(factors[2:]), observed=True)) if factors[2:] else [((), table)]
    if len(panels) > _MOST_PANELS:
        raise Error(f"these factors need {len(panels)} panels, and a figure holds {_MOST_PANELS}. Use fewer.")
    columns = min(len(panels), 3)
    rows = math.ceil(len(panels) / columns)
    width = np.clip(0.7 * len(table) / len(panels), 2.6, 5.2 if columns == 1 else 2.6) if with_data else 2.6
    size = (2.4 + width * columns, 0.8 + 2.8 * rows)
    with new_figure(rows, columns, size=size, sharey=True, squeeze=False) as (figure, grid):
        lines: dict[str, Any] = {}
        for axes, (levels, cells) in zip(grid.flat, panels, strict=False):
            observed = descriptives.observations
            for position, level in enumerate(levels, 2):
                observed = observed[observed[position] == level]
            lines |= _draw_panel(axes, cells, descriptives, observed if with_data else None)
            axes.set_title(
                ", ".join(f"{name} = {level}" for name, level in zip(factors[2:], levels, strict=True))
            )
        for axes in grid.flat[len(panels) :]:
            axes.set_axis_off()
        for axes in grid[:, 0]:
            axes.set_ylabel(textwrap.fill(descriptives.response, 28))
        if len(factors) > 1:
            figure.legend(list(lines.values()), list(lines), title=factors[1], loc="outside right center")
        figure.suptitle(f"Means with {descriptives.interval_name}", fontsize=9)
    return figure


def _draw_panel(
    axes: Axes, cells: pd.DataFrame, descriptives: DescriptivesLike, observed: pd.DataFrame | None
) -> dict[str, Any]:
    factors = descriptives.factors
    along, series = (_levels(descriptives.table, position) for position in (0, 1))
    lines = {}
    styles = zip(range(len(series)), series, cycle(PALETTE), cycle(MARKERS))
    for position, level, colour, marker in styles:
        chosen = cells[cells.index.get_level_values(1) == level] if len(factors) > 1 else cells
        x = along.get_indexer(chosen.index.get_level_values(0)) if factors else np.zeros(1)
        room = min(0.08, 0.4 / len(series)) if observed is None else 0.84 / len(series)
        dodge = (position - (len(series) - 1) / 2) * room
        if observed is not None:
            own = observed[observed[1] == level] if len(factors) > 1 else observed
            for place, (_, values) in zip(x, own.groupby(0, observed=True)["y"], strict=True):
                draw_raincloud(axes, values.to_numpy(), place + dodge, room, colour)
        spread = chosen["upper"] - chosen["mean"]
        lines[str(level)] = axes.errorbar(
            x + dodge,
            chosen["mean"],
            spread,
            color=colour,
            marker=marker,
            capsize=3,
            markeredgecolor="white",
            zorder=4,
        )
    if factors:
        is_crowded = sum(len(str(level)) + 2 for level in along) > 36
        slant: dict[str, Any] = (
            {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
        )
        axes.set_xticks(range(len(along)), [str(level) for level in along], **slant)
        axes.set(xlabel=factors[0], xlim=(-0.5, len(along) - 0.5))
    else:
        axes.set(xticks=[], xlim=(-0.8, 0.8))
    return lines


def draw_raincloud(axes: Axes, values: np.ndarray, place: float, room: float, colour: str) -> None:
    """Draw the values as dots to the left of `place`, and their density to its right."""
    rng = np.random.default_rng(0)
    # Evenly spaced order statistics keep the extremes, which a random sample would lose.
    shown = np.sort(values)[np.linspace(0, len(values) - 1, min(len(values), _MOST_DOTS)).round().astype(int)]
    opacity = float(np.clip(4 / np.sqrt(len(shown)), 0.15, 0.7))
    x = place - room * rng.uniform(0.12, 0.4, len(shown))
    axes.scatter(x, shown, s=9, color=colour, alpha=opacity, linewidths=0, gid="observations")
    if len(values) >= _FEWEST_FOR_DENSITY and np.ptp(values):
        y, density = smooth_density(values)
        edge = place + 0.08 * room
        axes.fill_betweenx(
            y, edge, edge + 0.34 * room * density / density.max(), color=colour, alpha=0.3, lw=0
        )


def _levels(table: pd.DataFrame, position: int) -> pd.Index:
    if position >= table.index.nlevels:
        return pd.Index([""])
    return table.index.get_level_values(position).unique().sort_values()
