"""Figures of the draws themselves: densities, traces and forests."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..errors import Error
from ..families.family import Array
from ..posterior.derivation import Expressions, labelled
from ..posterior.intervals import describe_draws
from ..posterior.own_coefficients import Scope
from ..posterior.quantity import Quantity
from ..posterior.record import Posterior
from . import parts
from .parts import Floats
from .style import BLUE, INK, new_figure

MOST_NAMED = 60  # rows of a forest
_MOST_BY_DEFAULT, _MOST_PARAMETERS = 24, 72
_TRACE_POINTS = 500


def plot_draws(posterior: Posterior, parameters: Expressions | None, level: float) -> Figure:
    """A density and a trace for each parameter."""
    scope, omitted = Scope(posterior), ""
    if parameters is None:
        names = sampled_names(posterior)
        draws = {name: posterior.draws[name] for name in names[:_MOST_BY_DEFAULT]}
        if len(names) > len(draws):
            omitted = f" The first {len(draws)} of {len(names)} parameters; name others with parameters=."
    else:
        texts = labelled(parameters)
        if len(texts) > _MOST_PARAMETERS:
            raise Error(f"a figure holds {_MOST_PARAMETERS} parameters, not {len(texts)}. Ask for fewer.")
        shape = posterior.statistics["diverging"].shape
        draws = {label: scope.compute(text).reshape(shape) for label, text in texts.items()}
    table = describe_draws(np.column_stack([x.ravel() for x in draws.values()]), level)
    diverging = np.flatnonzero(posterior.statistics["diverging"].any(axis=0))
    note = (
        f"Posterior densities with means and {parts.percent(level)} credible intervals (shaded), and each "
        f"chain's draws in order.{' Black ticks mark divergences.' * bool(len(diverging))}{omitted}"
    )
    columns = 1 if len(draws) <= 5 else 2 if len(draws) <= _MOST_BY_DEFAULT else 3
    rows, pair = math.ceil(len(draws) / columns), 6.0 if columns == 1 else 4.6
    titles = [parts.fitted_to(label, pair - 0.4, 2) for label in draws]
    note = parts.wrapped(note, 15 * pair * columns, 4)
    above = 0.1 + 0.17 * max(title.count("\n") + 1 for title in titles)
    row, foot = above + 1.0, 0.15 + 0.14 * len(note.splitlines())
    size = np.array([pair * columns, row * rows + foot])
    with new_figure(size=tuple(size)) as (figure, spare):
        # Placing dozens of panels by hand takes half the time of the layout engine.
        spare.remove()
        figure.set_layout_engine("none")
        for k, (chains, title) in enumerate(zip(draws.values(), titles, strict=True)):
            left, bottom = pair * (k % columns) + 0.3, size[1] - row * (k // columns + 1) + 0.28
            width = (pair - 0.8) / 2
            density, trace = (
                figure.add_axes(tuple(np.array([x, bottom, width, 0.72]) / np.tile(size, 2)))
                for x in (left, left + width + 0.25)
            )
            draw_density(density, chains.ravel(), table.iloc[k])
            density.set_title(title, loc="left", y=1.0, pad=4)
            _draw_trace(trace, chains, diverging, is_last=k >= len(draws) - columns)
        figure.text(0.5, 0.08 / size[1], note, fontsize=8, ha="center", va="bottom")
    return figure


def sampled_names(posterior: Posterior) -> list[str]:
    """The summary's parameters without the derived and the fixed; correlations, which can be many, last."""
    constants = {parameter.name for parameter in posterior.specification.structure.constants}
    names = [
        name
        for name, draws in posterior.draws.items()
        if (name in constants or name.startswith(("b_", "bsp_", "simo_", "sd_", "cor_")))
        and np.ptp(draws) > 0
    ]
    return sorted(names, key=lambda name: name.startswith("cor_"))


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


def _draw_trace(axes: Axes, chains: Floats, diverging: Array, *, is_last: bool) -> None:
    kept = np.arange(0, chains.shape[1], math.ceil(chains.shape[1] / _TRACE_POINTS))
    lines = [np.column_stack([kept + 1, chain[kept]]) for chain in chains]
    colours = parts.colours(len(chains))
    axes.add_collection(LineCollection(lines, colors=colours, linewidths=0.4, alpha=0.7, label="chains"))
    if len(diverging):
        place = axes.get_xaxis_transform()
        axes.plot(diverging + 1, np.full(len(diverging), 0.04), "|", color=INK, transform=place)
    axes.autoscale_view()
    axes.set_xlim(0, chains.shape[1])
    axes.set_xticks([0, chains.shape[1]])
    axes.xaxis.set_visible(is_last)
    parts.hide_y_axis(axes)


def plot_quantity(quantity: Quantity) -> Figure:
    table, interval = quantity.to_frame(), f"{parts.percent(quantity.level)} credible interval"
    if quantity.index is None:
        with parts.panels(1, f"Posterior density, with the mean and the {interval} (shaded).") as (
            figure,
            axes,
        ):
            draw_density(axes[0], quantity.draws, table.iloc[0])
            parts.label_axes(figure, axes[0], x=quantity.name)
        return figure
    names = [", ".join(map(str, row)) if isinstance(row, tuple) else str(row) for row in table.index]
    if len(table) > MOST_NAMED:
        table = table.sort_values("estimate", ascending=False)
    note = f"Posterior means with {interval}s."
    with parts.panels(1, note, size=(5.0, forest_height(len(table)))) as (figure, axes):
        draw_forest(axes[0], table)
        parts.label_axes(figure, axes[0], x=quantity.name)
        name_rows(axes[0], names, ", ".join(str(name) for name in table.index.names if name))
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
