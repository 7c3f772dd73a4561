"""The forest plot of a meta-analysis."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .. import apa
from . import parts
from .estimates import MOST_NAMED
from .style import BLUE, GREY, INK, ORANGE, new_figure


def plot_forest(studies: pd.DataFrame, pooled: pd.DataFrame, measure: str) -> Figure:
    """Draw a square for each study, sized by its precision, and a diamond for each pooled estimate."""
    is_named = len(studies) <= MOST_NAMED
    if not is_named:
        studies = studies.sort_values("estimate")
    height = min(len(studies), MOST_NAMED if is_named else MOST_NAMED // 3)
    rows, below = np.linspace(0, height - 1, len(studies)), height + 0.5 + np.arange(len(pooled))
    with new_figure(size=(6.4, 0.9 + 0.21 * below[-1])) as (figure, axes):
        axes.axvline(0, color=GREY, linewidth=0.8, linestyle=":")
        axes.hlines(
            rows,
            studies["lower"],
            studies["upper"],
            INK,
            linewidth=0.9 if is_named else 0.2,
            rasterized=not is_named,
        )
        areas = 6 + 54 * (studies["se"].min() / studies["se"]) ** 2 if is_named else 2
        axes.scatter(studies["estimate"], rows, areas, BLUE, marker="s", zorder=3, rasterized=not is_named)
        for place, x in zip(below, pooled.to_dict("records"), strict=True):
            corners = [x["lower"], x["estimate"], x["upper"], x["estimate"]]
            axes.fill(
                corners, place + np.array([0, 0.35, 0, -0.35]), color=ORANGE if place == below[-1] else GREY
            )
        shown = pd.concat([studies, pooled]) if is_named else pooled
        places = np.append(rows, below)[-len(shown) :]
        axes.set_yticks(places, [parts.wrapped(name, 32, 1) for name in shown.index], fontsize=8)
        decimals = apa.decimals_for(pooled["est_error"].iloc[-1])
        numbers = [
            f"{apa.format_number(x['estimate'], decimals)} "
            f"{apa.format_interval(x['lower'], x['upper'], decimals)}"
            for x in shown.to_dict("records")
        ]
        for place, text in zip(places, numbers, strict=True):
            axes.text(1.02, place, text, transform=axes.get_yaxis_transform(), va="center", fontsize=8)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.set(
            ylim=(below[-1] + 0.8, -0.8),
            xlabel=parts.fitted_to(measure[:1].upper() + measure[1:] if " " in measure else measure, 3.5),
        )
        axes.set_ylabel("" if is_named else f"{len(studies):,} studies, in order of size")
    return figure
