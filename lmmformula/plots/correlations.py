"""Scatter plots for one correlation and for a matrix of them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..apa import format_bayes_factor
from ..errors import Error
from ..results import CorrelationLike, CorrelationMatrixLike
from .bayes_factors import draw_densities
from .style import BLUE, GREY, INK, LIGHT_GREY, new_figure

_MOST_VARIABLES = 10


def plot_scatter(result: CorrelationLike) -> Figure:
    """Draw the second variable against the first."""
    (x_name, x), (y_name, y) = result.pairs
    with new_figure(size=(4.5, 4.2)) as (figure, axes):
        draw_points(axes, x, y, size=18)
        axes.set(xlabel=x_name, ylabel=y_name, title=_caption(result, ", "))
    return figure


def plot_scatter_matrix(matrix: CorrelationMatrixLike) -> Figure:
    """Draw histograms on the diagonal, scatter plots below it and posteriors above it."""
    names = list(matrix.values.columns)
    count = len(names)
    if count > _MOST_VARIABLES:
        raise Error(
            f"a scatter matrix shows at most {_MOST_VARIABLES} variables, not {count}. Test fewer columns."
        )
    with new_figure(count, count, size=(1.9 * count + 0.6, 1.8 * count + 0.4)) as (figure, grid):
        for (row, column), axes in np.ndenumerate(grid):
            axes.tick_params(labelsize=7)
            axes.locator_params(nbins=4)
            test = matrix.tests.get((names[min(row, column)], names[max(row, column)]))
            if row == column:
                _draw_histogram(axes, matrix.values[names[row]].dropna().to_numpy())
                axes.set_title(names[row], fontweight="bold", fontsize=9)
                axes.set_yticks([])
            elif test is None:
                axes.set(xticks=[], yticks=[])
                axes.text(0.5, 0.5, "not tested", ha="center", color=GREY, transform=axes.transAxes)
            elif row > column:
                draw_points(axes, test.pairs[0][1], test.pairs[1][1], size=7)
            else:
                draw_densities(axes, test.curves)
                axes.set(xlim=(-1, 1), xticks=[-1, 0, 1], yticks=[])
                axes.set_title(_caption(test, "\n"), fontsize=8)
                axes.set_xlabel(test.symbol, fontsize=8, labelpad=0)
            axes.spines["left"].set_visible(row > column)
        for name, left, bottom in zip(names[1:], grid[1:, 0], grid[-1, 1:], strict=True):
            left.set_ylabel(name)
            bottom.set_xlabel(name)
        grid[-1, 0].set_xlabel(names[0])
    return figure


def _caption(result: CorrelationLike, separator: str) -> str:
    return f"{result.sample}{separator}{result.names[0]} = {format_bayes_factor(result.log_bf10)}"


def _draw_histogram(axes: Axes, values: Any) -> None:
    is_rating = len(values) and np.ptp(values) <= 12 and (values == np.round(values)).all()
    bins: Any = np.arange(values.min() - 0.5, values.max() + 1) if is_rating else "sturges"
    axes.hist(values, bins, color=LIGHT_GREY, edgecolor=GREY, linewidth=0.5)


def draw_points(axes: Axes, x: Any, y: Any, size: float) -> None:
    # Tied points, as ratings give, share one dot whose area shows their number.
    points, ties = np.unique(np.column_stack([x, y]), axis=0, return_counts=True)
    areas = size * ties / max(1, ties.max() / 12)
    opacity = float(np.clip(8 / np.sqrt(len(ties)), 0.05, 0.8))
    axes.scatter(
        points[:, 0],
        points[:, 1],
        s=areas,
        color=BLUE,
        alpha=opacity,
        linewidths=0,
        rasterized=len(ties) > 2000,
    )
    line = np.polynomial.Polynomial.fit(x, y, 1)
    axes.plot(*line.linspace(2), color=INK, linewidth=1)
