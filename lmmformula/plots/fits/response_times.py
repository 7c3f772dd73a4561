"""Predictive checks of a choice together with its time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from ...arrays import Floats
from ...families.base.family import Array
from ...model.structure import Structure
from ...posterior.conditions import Conditions, design_conditions, plain_text
from ...posterior.replicates import binned_counts, histogram_edges
from .. import parts
from ..style import BLUE, INK, ORANGE
from .check_panels import LEAST_FOR_QUANTILES, Check, draw_histogram, draw_pairs, draw_quantiles

_MOST_HISTOGRAMS, _MOST_CONDITIONS = 6, 12
_COLOURS = (BLUE, ORANGE)


@dataclass(frozen=True)
class _Answers:
    """The upper answer and then the lower. Row 0 of each array is the data, and the rest are simulated."""

    names: tuple[str, str]
    times: tuple[Floats, Floats]  # NaN in the trials with the other answer, or with none in time
    remarks: str


def answer_names(structure: Structure) -> tuple[str, str]:
    """The upper and the lower answer. With target(), the upper is the correct one."""
    if structure.outcome.sets is not None:
        return "won", "lost"
    if "target" in structure.design.outcome.terms:
        return "correct", "error"
    column, (lower, upper) = plain_text(structure.design.outcome.terms["dec"]["x"]), structure.outcome.labels
    return f"{column}: {upper}", f"{column}: {lower}"


def _answers(check: Check) -> _Answers:
    data = check.replicates
    low, high = data.window
    times = np.vstack([np.where(data.is_exact, data.observed["y"], np.nan), data.simulated["y"]])
    times = np.where((times >= low) & (times <= high), times, np.nan)
    is_upper = np.vstack([data.observed["dec"], data.simulated["dec"]]) == data.observed.get("target", 1)
    remarks = " Only answers outside the censored range count." * (not data.is_exact.all())
    remarks += " Each accumulator counts under its own predictors." * (
        data.structure.outcome.sets is not None
    )
    pair = np.where(is_upper, times, np.nan), np.where(is_upper, np.nan, times)
    return _Answers(answer_names(data.structure), pair, remarks)


def plot_all(check: Check) -> Figure:
    """Mirrored histograms above; accuracy and each answer's quantiles below."""
    answers, structure = _answers(check), check.replicates.structure
    conditions = check.conditions or design_conditions(structure, _MOST_CONDITIONS)
    few = conditions if len(conditions.labels) <= _MOST_HISTOGRAMS else None
    groups = check.split(few if few or check.conditions else design_conditions(structure, _MOST_HISTOGRAMS))
    columns = len(groups) if len(groups) <= 4 else 3
    rows = -(-len(groups) // columns)
    width = max(9.0, 2.2 * parts.width_for(len(conditions.labels)) - 2)
    lower = 2.8 if len(conditions.labels) <= 4 else 3.8
    note = check.note(_HISTOGRAMS.format(*answers.names) + _QUANTILES + answers.remarks)
    with parts.panels(1, note, size=(min(width, 14), 2.3 * rows + lower)) as (figure, (spare,)):
        spare.remove()
        outer = figure.add_gridspec(2, 1, height_ratios=[2.2 * rows, lower])
        above, below = outer[0].subgridspec(rows, columns), outer[1].subgridspec(1, 3)
        panels = [figure.add_subplot(above[k]) for k in range(len(groups))]
        for axes in panels[1:]:
            axes.sharex(panels[0])
            axes.sharey(panels[0])
        legend = _draw_histograms(figure, panels, check, answers, groups)
        panels = [figure.add_subplot(below[k]) for k in range(3)]
        crosses = _draw_summaries(figure, panels, check, answers, conditions)["Observed"]
        parts.add_legend(figure, legend | {"Observed": (legend["Observed"], crosses)})
    return figure


def plot_histograms(check: Check) -> Figure:
    answers = _answers(check)
    groups = check.split(check.conditions or design_conditions(check.replicates.structure, _MOST_HISTOGRAMS))
    remarks = _HISTOGRAMS.format(*answers.names) + answers.remarks
    with check.panels(groups, remarks, sharex=True, sharey=True) as (figure, panels):
        parts.add_legend(figure, _draw_histograms(figure, panels, check, answers, groups))
    return figure


def plot_quantiles(check: Check) -> Figure:
    answers = _answers(check)
    conditions = check.conditions or design_conditions(check.replicates.structure, _MOST_CONDITIONS)
    count = len(conditions.labels)
    size = (2.9, 3.0) if count <= 6 else (parts.width_for(count), 2.6)
    options = {"size": size, "columns": 3 if count <= 6 else 1}
    with check.panels(range(3), _QUANTILES + answers.remarks, **options) as (figure, panels):
        parts.add_legend(figure, _draw_summaries(figure, panels, check, answers, conditions))
    return figure


_HISTOGRAMS = " Histograms: {} upwards and {} downwards; each area is that answer's share."
_QUANTILES = f" Quantiles: 10, 30, 50, 70 and 90%, given at least {LEAST_FOR_QUANTILES} trials."


def _draw_histograms(
    figure: Figure, panels: list[Axes], check: Check, answers: _Answers, groups: dict[str, Array]
) -> dict[str, Any]:
    times = np.fmax(*answers.times)
    bins = int(np.clip(2 * (times.shape[1] / len(groups)) ** 0.42, 8, 50))
    edges = histogram_edges(times[0], times[1:], bins)
    legend: dict[str, Any] = {}
    for axes, (title, chosen) in zip(panels, groups.items(), strict=True):
        for name, own, sign, colour in zip(answers.names, answers.times, (1, -1), _COLOURS, strict=True):
            density = sign * binned_counts(own[:, chosen], edges) / (chosen.sum() * np.diff(edges))
            handles = draw_histogram(axes, edges, density[0], density[1:], check.level, colour)
            legend |= {"Observed": handles["Observed"], f"Predicted, {name}": handles["Predicted"]}
        axes.axhline(0, color=INK, linewidth=0.6)
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{abs(value):g}"))
        parts.label_axes(figure, axes, x=check.response, y="Density", title=title)
    parts.label_outer(panels)
    return legend


def _draw_summaries(
    figure: Figure, panels: list[Axes], check: Check, answers: _Answers, conditions: Conditions
) -> dict[str, Any]:
    groups = list(check.split(conditions, parts.MOST_TICKS).values())
    upper, lower = (
        np.column_stack([np.isfinite(x[:, g]).sum(axis=1) for g in groups]) for x in answers.times
    )
    with np.errstate(invalid="ignore"):
        shares = upper / (upper + lower)
    handles = draw_pairs(panels[0], np.arange(len(groups)), shares[0], shares[1:], check.level)
    titles = [f"Proportion {answers.names[0]}", *(f"Quantiles, {name}" for name in answers.names)]
    for axes, times, colour in zip(panels[1:], answers.times, _COLOURS, strict=True):
        draw_quantiles(axes, times[0], times[1:], groups, check.level, colour)
    panels[2].sharey(panels[1])
    panels[1].autoscale(axis="y")
    for axes, title, y in zip(panels, titles, ("Proportion", check.response, check.response), strict=True):
        parts.name_ticks(axes, check.names(conditions), parts.panel_size(figure, axes)[0])
        parts.label_axes(figure, axes, x=conditions.title, y=y, title=title)
    return handles
