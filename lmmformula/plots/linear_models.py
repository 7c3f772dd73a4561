"""The data, coefficients and residuals of an ANOVA or a regression."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import special

from ..arrays import Floats
from . import parts
from .correlations import draw_points
from .descriptives import draw_raincloud
from .estimates import draw_forest
from .style import BLUE, GREY, INK, new_figure

_MOST_DOTS = 3000
_MOST_NAMED = 24  # coefficients of one term


def plot_predictors(response: pd.Series, predictors: pd.DataFrame) -> Figure:
    """Draw a scatter plot for each number, and rainclouds for each factor."""
    with parts.panels(predictors.shape[1], "", size=(2.3, 2.1), sharey=True) as (figure, grid):
        for axes, (name, values) in zip(grid, predictors.items(), strict=True):
            if isinstance(values.dtype, pd.CategoricalDtype):
                groups = dict(list(response.groupby(values, observed=True)))
                for place, own in enumerate(groups.values()):
                    draw_raincloud(axes, own.to_numpy(), place, 1, BLUE)
                axes.plot([own.mean() for own in groups.values()], "o", color=INK, markersize=4)
                parts.name_ticks(axes, list(groups), parts.panel_size(figure, axes)[0])
            else:
                draw_points(axes, values.to_numpy(), response.to_numpy(), size=9)
            parts.label_axes(figure, axes, x=str(name), y=str(response.name))
    return figure


def plot_coefficients(table: pd.DataFrame, response: str) -> Figure:
    """Draw a panel for each term, as their units differ. The index holds the terms and the rows' names."""
    terms = dict(list(table.groupby(level=0, sort=False)))
    note = f"Posterior means with 95% credible intervals, in units of {response}."
    heights = [min(len(rows), _MOST_NAMED) + 0.6 for rows in terms.values()]
    size = (6.0, 0.5 + 0.3 * len(terms) + 0.16 * sum(heights))
    with new_figure(len(terms), size=size, squeeze=False, height_ratios=heights) as (figure, grid):
        grid[-1, 0].set_xlabel(parts.fitted_to(note, 4))
        for axes, rows in zip(grid.flat, terms.values(), strict=True):
            axes.axvline(0, color=GREY, linewidth=0.8, linestyle=":")
            draw_forest(axes, rows)
            axes.locator_params(axis="x", nbins=5)
            names = [parts.wrapped(name, 44, 1) for name in rows.index.get_level_values(1)]
            step = -(-len(names) // _MOST_NAMED)
            axes.set_yticks(range(0, len(names), step), names[::step], fontsize=8)
    return figure


def plot_residuals(fitted: Floats, residuals: Floats, response: str) -> Figure:
    order = np.argsort(residuals)
    # Evenly spaced ranks, with all of the tails, where departures show.
    ranks = np.arange(len(order))
    ranks = ranks[(ranks % -(-len(order) // _MOST_DOTS) == 0) | (np.minimum(ranks, ranks[::-1]) < 100)]
    style: dict[str, Any] = {
        "s": 10,
        "color": BLUE,
        "linewidths": 0,
        "alpha": float(np.clip(8 / np.sqrt(len(ranks)), 0.2, 0.8)),
    }
    with parts.panels(2, "", size=(3.0, 2.6)) as (figure, (scatter, quantiles)):
        scatter.scatter(fitted[order[ranks]], residuals[order[ranks]], **style)
        scatter.axhline(0, color=INK, linewidth=1)
        parts.label_axes(figure, scatter, x=f"Fitted {response}", y="Residual")
        expected = special.ndtri((ranks + 0.625) / (len(order) + 0.25))
        quantiles.scatter(expected, (residuals[order[ranks]] - residuals.mean()) / residuals.std(), **style)
        quantiles.axline((0, 0), slope=1, color=INK, linewidth=1)
        parts.label_axes(figure, quantiles, x="Normal quantile", y="Standardised residual")
    return figure
