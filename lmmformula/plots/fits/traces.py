"""Figures of the draws themselves: ArviZ's densities and traces."""

import math
from typing import Any

import arviz_plots
import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from ...apa import format_level
from ...errors import Error
from ...posterior.conditional_coefficients import DrawScope
from ...posterior.derivation import Expressions, labelled
from ...posterior.draws import Posterior
from ...posterior.intervals import describe_draws
from .. import parts
from ..style import INK, new_figure
from .catalogue import sampled_names

_MOST_BY_DEFAULT, _MOST_PARAMETERS = 24, 72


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
    diverging = posterior.statistics["diverging"]
    note = (
        f"Posterior densities with means and {format_level(level)} credible intervals (shaded), and each "
        f"chain's draws in order.{' Black ticks mark divergences.' * bool(diverging.any())}{omitted}"
    )
    axes = ("chain", "draw")
    chains = xr.Dataset({f"p{k}": (axes, x) for k, x in enumerate(draws.values())})
    tree = xr.DataTree.from_dict(
        {"posterior": chains, "sample_stats": xr.Dataset({"diverging": (axes, diverging)})}
    )
    columns = 1 if len(draws) <= 5 else 2 if len(draws) <= _MOST_BY_DEFAULT else 3
    rows, pair = math.ceil(len(draws) / columns), 6.0 if columns == 1 else 4.8
    titles = [parts.fitted_to(label, pair - 0.4, 2) for label in draws]
    note = parts.wrapped(note, 15 * pair * columns, 4)
    row, foot = (
        1.1 + 0.17 * max(title.count("\n") + 1 for title in titles),
        0.4 + 0.14 * len(note.splitlines()),
    )
    height = row * rows + foot
    # Margins by hand take half the time of the layout engine.
    margins = {
        "left": 0.04,
        "right": 0.97,
        "wspace": 0.2,
        "bottom": foot / height,
        "top": 1 - (row - 0.95) / height,
        "hspace": (row - 0.72) / 0.72,
    }
    with new_figure(rows, 2 * columns, size=(pair * columns, height), gridspec_kw=margins) as (figure, every):
        grid, spare = np.split(every.reshape(-1, 2), [len(draws)])
        for unused in spare.ravel():
            unused.remove()
        figure.set_layout_engine("none")
        panels = xr.Dataset(
            {name: ("column", own) for name, own in zip(chains, grid, strict=True)},
            {"column": ["dist", "trace"]},
        )
        layout = xr.DataTree.from_dict(
            {"/": xr.Dataset({"figure": np.array(figure, object)}), "plot": panels}
        )
        colours: Any = {"aes": {"color": ["chain"]}, "color": parts.colours(len(diverging))}
        arviz_plots.plot_trace_dist(
            tree,
            aes=colours["aes"],
            combined=True,
            compact=False,
            kind="kde",
            plot_collection=arviz_plots.PlotCollection(chains, layout, backend="matplotlib", **colours),
            visuals={
                "dist": {"color": INK},
                "trace": {"linewidth": 0.4, "alpha": 0.7},
                "label": False,
                "xlabel_trace": False,
                "ticklabels": False,
            },
        )
        for (density, trace), title, (_, summary) in zip(grid, titles, table.iterrows(), strict=True):
            density.axvspan(summary["lower"], summary["upper"], color=INK, alpha=0.12, linewidth=0)
            density.axvline(summary["estimate"], color=INK, linewidth=1, label="estimate")
            density.set_title(title, loc="left", y=1.0, pad=4)
            density.locator_params(axis="x", nbins=4)
            parts.hide_y_axis(density)
            parts.hide_y_axis(trace)
        figure.text(0.5, 0.08 / height, note, fontsize=8, ha="center", va="bottom")
    return figure
