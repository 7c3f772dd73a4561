"""Figures of the draws themselves: densities and traces."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from ...apa import format_level
from ...arrays import Floats
from ...errors import Error
from ...families.base.family import Array
from ...posterior.conditional_coefficients import DrawScope
from ...posterior.derivation import Expressions, labelled
from ...posterior.draws import Posterior
from ...posterior.intervals import describe_draws
from .. import parts
from ..estimates import draw_density
from ..style import INK, new_figure

_MOST_BY_DEFAULT, _MOST_PARAMETERS = 24, 72
_TRACE_POINTS = 500


def plot_draws(posterior: Posterior, parameters: Expressions | None, level: float) -> Figure:
    """A density and a trace for each parameter."""
    scope, omitted = DrawScope(posterior), ""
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
        f"Posterior densities with means and {format_level(level)} credible intervals (shaded), and each "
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
    structure = posterior.structure
    names = [
        name for name, draws in posterior.draws.items() if name in structure.parameters and np.ptp(draws) > 0
    ]
    return sorted(names, key=lambda name: structure.class_of(name) == "cor")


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
