"""Figures of a questionnaire scale."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..apa import format_level
from ..arrays import Floats
from . import parts
from .descriptives import draw_raincloud
from .estimates import draw_density, forest_height, name_rows
from .style import BLUE, GREY, INK, ORANGE


def plot_coefficients(table: pd.DataFrame, draws: Sequence[Floats], level: float) -> Figure:
    note = (
        f"Posterior densities, with the mean and the {format_level(level)} highest-density interval (shaded)."
    )
    with parts.panels(len(table), note, size=(2.8, 2.0), sharex=True) as (figure, grid):
        for axes, (name, row), own in zip(grid, table.iterrows(), draws, strict=True):
            draw_density(axes, own, row)
            parts.label_axes(figure, axes, x=str(name))
    return figure


def plot_scores_and_items(scores: Floats, with_rest: pd.Series) -> Figure:
    with parts.panels(2, "", size=(2.9, forest_height(len(with_rest))), width_ratios=(2, 3)) as (
        figure,
        (left, right),
    ):
        draw_raincloud(left, scores, 0, 1, BLUE)
        left.plot(0, scores.mean(), "o", color=INK, markersize=4)
        left.set(xticks=[], xlim=(-0.5, 0.5), ylabel="Score")
        right.barh(np.arange(len(with_rest)), with_rest, 0.6, color=np.where(with_rest < 0, ORANGE, BLUE))
        right.axvline(0, color=GREY, linewidth=0.8)
        right.set(xlabel="Item–rest correlation", ylim=(len(with_rest) - 0.4, -0.6), yticks=[])
        name_rows(right, list(with_rest.index), "")
    return figure
