"""Conditional effects: the population's lines and each person's, over the data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from ...apa import format_level
from ...arguments import check_level
from ...arrays import Floats
from ...backends.numpy.parameters import Parameters
from ...errors import Error
from ...families.base.family import Array
from ...model.groups import Grouping
from ...model.structure import Structure
from ...posterior import response_labels
from ...posterior.conditional_coefficients import find_grouping, main_grouping
from ...posterior.conditions import plain_text, variables_of
from ...posterior.draws import Posterior
from ...posterior.effect_curves import MOST_AVERAGED, MOST_PEOPLE, ConditionalEffect, choose_effects
from ...posterior.grid import At
from .. import parts
from ..style import GREY, MARKERS
from .data_layer import DataLayer

_MOST_BY_DEFAULT = 12
_MOST_SERIES = 24
_LEAST_SHARE = 0.3  # of an axis, for the estimates


@dataclass(frozen=True)
class _Panel:
    effect: ConditionalEffect
    place: tuple[int, ...]  # among the values of the variables that make panels
    title: str
    legend: str  # the title of the series
    series: list[str]
    population: Floats  # shaped (3, x, series)
    people: Floats | None  # shaped (person, x, series)


def plot_effects(
    posterior: Posterior,
    effects: str | Sequence[str] | None,
    dpar: str | None,
    by: str | None,
    data: bool,
    at: At,
    level: float,
    most: int = _MOST_BY_DEFAULT,
    split: str | None = None,
) -> Figure:
    """Without `effects`, no further term is begun once there are `most` panels."""
    check_level(level)
    structure, parameters = posterior.structure, posterior.parameters
    chosen = choose_effects(structure, effects, dpar, at)
    if not chosen:
        raise Error("there is no effect to draw: no predictor is named, or the formula has none. Try plot().")
    grouping = None if by is None or (by == "auto" and not structure.groupings) else _grouping(structure, by)
    panels: list[_Panel] = []
    notes, titles = [], [""] * len(chosen)
    if split is not None:
        titles, chosen, omitted = _split(chosen, split)
        grouping = None if chosen[0].person else grouping
        notes.append(omitted)
    for done, effect in enumerate(chosen):
        if effects is None and split is None and len(panels) >= most:
            notes.append(f" The first {done} of {len(chosen)} terms; name others with effects=.")
            break
        own, note = _panels_of(effect, parameters, grouping, level)
        panels += [replace(x, title=", ".join(filter(None, [titles[done], x.title]))) for x in own]
        notes.append(note)
    is_single = split is not None or len({id(panel.effect) for panel in panels}) == 1
    if not is_single:
        notes = [_others(structure) * any(notes[: len(chosen)]), *(x for x in notes if "effects=" in x)]
        notes += [f" At the given {', '.join(at)}." if at else ""]
    layers = {
        id(p.effect): DataLayer(p.effect, grouping, posterior.rng("jitter"))
        for p in panels
        if data and p.effect.parameter is None
    }
    who = "Population estimates (random effects at zero)" if structure.groupings else "Estimates"
    who = f"Each {split}'s own estimates" if chosen[0].person else who
    note = f"{who} with {format_level(level)} credible intervals."
    if grouping and any(panel.people is not None for panel in panels):
        count = len(grouping.levels)
        some = f" ({MOST_PEOPLE} of {count:,})" * (count > MOST_PEOPLE)
        note += f" Thin lines: each {grouping.name}{some}."
    note += "".join(dict.fromkeys([*(layer.note for layer in layers.values()), *notes]))
    limits = [_limits([x for x in panels if is_single or x is panel], layers) for panel in panels]
    note += " The axis follows the estimates, and leaves out some dots." * any(limits)
    ticks = max(len(panel.effect.values[0]) * (not panel.effect.is_line) for panel in panels)
    width = max(3.1, 0.22 * min(ticks, parts.MOST_TICKS))
    size = (max(width, 5.0), 3.4) if len(panels) == 1 else (width, 2.8)
    shared = {"sharey": is_single, "sharex": is_single}
    with parts.panels(len(panels), note, size=size, columns=3 if width < 5 else 1, **shared) as (
        figure,
        grid,
    ):
        is_common = len({(panel.legend, *panel.series) for panel in panels}) == 1
        for axes, panel, ends in zip(grid, panels, limits, strict=True):
            handles = _draw_panel(figure, axes, panel, layers.get(id(panel.effect)))
            if ends:
                axes.set_ylim(*ends)
            if panel.legend and not is_common and not any(panel.place):
                _legend_above(axes, panel, handles)
        if is_common and panels[0].legend:
            parts.add_legend(figure, handles, panels[0].legend)
        if is_single:
            parts.label_outer(grid)
    return figure


def _split(chosen: list[ConditionalEffect], name: str) -> tuple[list[str], list[ConditionalEffect], str]:
    if len(chosen) > 1:
        raise Error(f"with panels=, name the one effect to draw, such as {chosen[0].variables[0].name!r}.")
    each = list(chosen[0].split_by(name).items())
    shown = [
        each[k] for k in np.linspace(0, len(each) - 1, min(len(each), parts.MOST_PANELS)).round().astype(int)
    ]
    omitted = f" The panels show {len(shown)} of {len(each):,}, evenly spaced." * (len(shown) < len(each))
    return [title for title, _ in shown], [effect for _, effect in shown], omitted


def _limits(panels: list[_Panel], layers: dict[int, DataLayer]) -> tuple[float, float] | None:
    """Where the dots would flatten the estimates, an axis on which those take their share of the height."""
    spans = [span for x in panels if id(x.effect) in layers and (span := layers[id(x.effect)].span)]
    drawn = np.concatenate(
        [own.ravel() for x in panels for own in (x.population, x.people) if own is not None]
    )
    if not spans or not np.isfinite(drawn).any():
        return None
    (low, high), (least, most) = (np.nanmin(drawn), np.nanmax(drawn)), (np.min(spans), np.max(spans))
    if not 0 < high - low < _LEAST_SHARE * (most - least):
        return None
    room = (high - low) * (1 / _LEAST_SHARE - 1) / 2
    return max(low - room, min(least, low) - room / 8), min(high + room, max(most, high) + room / 8)


def _others(structure: Structure) -> str:
    cells = math.prod(len(variable.levels or [0]) for variable in variables_of(structure))
    rest = f" or, beyond {MOST_AVERAGED} combinations, held at their first level" * (cells > MOST_AVERAGED)
    return f" Other numbers are at their means, and other factors are averaged over{rest}."


def _legend_above(axes: Axes, panel: _Panel, handles: dict[str, Any]) -> None:
    labels = [parts.wrapped(label, 28, 1) for label in handles]
    axes.legend(
        handles.values(),
        labels,
        title=parts.wrapped(panel.legend, 32, 1),
        loc="lower center",
        bbox_to_anchor=(0.5, 1 + 0.1 * len(axes.get_title().splitlines())),
        ncols=max(1, 38 // (6 + max(map(parts.text_width, labels)))),
        fontsize=8,
        columnspacing=1.0,
        borderaxespad=0,
    )


def _grouping(structure: Structure, by: str) -> Grouping:
    is_auto = by == "auto" and by not in [grouping.name for grouping in structure.groupings]
    return main_grouping(structure) if is_auto else find_grouping(structure, by)


def _panels_of(
    effect: ConditionalEffect, parameters: Parameters, grouping: Grouping | None, level: float
) -> tuple[list[_Panel], str]:
    """The categories are the series if there are any, and otherwise the second variable is."""
    population, note = effect.population(parameters, level)
    outcome, others = effect.structure.outcome, list(zip(effect.variables, effect.values, strict=True))[1:]
    people = None
    if population.ndim > 1 + len(effect.variables):
        population = np.moveaxis(population, -1, 2)
        columns = effect.structure.design.outcome.columns
        legend, series = plain_text(columns[0]) if len(columns) == 1 else "Component", list(outcome.labels)
    else:
        if grouping and effect.parameter in (
            None,
            *effect.structure.family.derived,
            *_varying(effect, grouping),
        ):
            people = effect.people(parameters, grouping)
        if others:
            (variable, values), *others = others
            legend, series = variable.name, [variable.label(value) for value in values]
        else:
            legend, series = "", [""]
            population, people = population[..., None], None if people is None else people[..., None]
    if len(series) > _MOST_SERIES or math.prod(population.shape[3:]) > parts.MOST_PANELS:
        raise Error(
            f"a figure holds {_MOST_SERIES} lines in each of {parts.MOST_PANELS} panels, too few for "
            f"'{':'.join(x.name for x in effect.variables)}'. Choose some levels with at=."
        )
    panels = []
    for place in np.ndindex(population.shape[3:]):
        title = ", ".join(x.titled(x.label(v[k])) for (x, v), k in zip(others, place, strict=True))
        own = None if people is None else people[:, :, :, *place]
        panels.append(_Panel(effect, place, title, legend, series, population[:, :, :, *place], own))
    return panels, note


def _varying(effect: ConditionalEffect, grouping: Grouping) -> list[str]:
    return [*(x.parameter for x in grouping.effects), *effect.structure.wiring.nonlinear]


def _draw_panel(figure: Figure, axes: Axes, panel: _Panel, layer: DataLayer | None) -> dict[str, Any]:
    effect, count = panel.effect, len(panel.series)
    along, structure = effect.variables[0], effect.structure
    has_categories = effect.parameter is None and response_labels.has_categories(structure)
    is_ordered = (
        structure.outcome.is_ordinal if has_categories else count > 1 and not effect.variables[1].levels
    )
    handles, gap = {}, min(0.2, 0.75 / count)
    styles = zip(enumerate(panel.series), parts.colours(count, ordered=is_ordered), cycle(MARKERS))
    for (k, name), colour, marker in styles:
        dodge = (k - (count - 1) / 2) * gap
        x = effect.values[0] if effect.is_line else np.arange(len(effect.values[0])) + dodge
        # With nothing to tell apart, grey lets the estimate stand out.
        backdrop = GREY if count == 1 else colour
        if layer:
            place = (*panel.place, k) if has_categories else (k, *panel.place)
            layer.draw(axes, place, dodge + 0.4 * gap, backdrop, marker)
        if panel.people is not None:
            _draw_people(axes, x, panel.people[:, :, k], backdrop, count)
        mean, lower, upper = panel.population[:, :, k]
        style = {"color": colour, "zorder": 4, "label": "interval"}
        if effect.is_line:
            axes.fill_between(x, lower, upper, alpha=0.3, linewidth=0, **style)
            (handles[name],) = axes.plot(x, mean, color=colour, linewidth=2.2, zorder=5, label="estimate")
        else:
            axes.vlines(x, lower, upper, linewidth=2.2, **style)
            joined = "-" if len(x) <= 12 and not has_categories else ""
            (handles[name],) = axes.plot(
                x, mean, marker + joined, color=colour, ms=6, zorder=5, label="estimate"
            )
    if effect.is_line:
        parts.tick_at_values(axes, effect.at.get(along.name, along.distinct))
    else:
        parts.name_ticks(axes, [along.label(x) for x in effect.values[0]], parts.panel_size(figure, axes)[0])
    if effect.is_curve:
        axes.set_ylim(-0.03, 1.03)
    parts.label_axes(figure, axes, x=along.name, y=_measure_label(effect), title=panel.title)
    return handles


def _draw_people(axes: Axes, x: Array, means: Floats, colour: Any, series: int) -> None:
    lines = [np.column_stack([x, own]) for own in means if not np.isnan(own).all()]
    alpha = float(np.clip(2.4 / math.sqrt(max(1, len(lines)) * series), 0.15, 0.6))
    axes.add_collection(LineCollection(lines, colors=colour, linewidths=0.6, alpha=alpha, label="people"))


def _measure_label(effect: ConditionalEffect) -> str:
    structure = effect.structure
    if effect.parameter is None:
        if response_labels.has_categories(structure):
            return "Probability" if len(structure.design.outcome.columns) == 1 else "Mean share"
        return response_labels.mean_label(structure)
    family, name = structure.family, effect.parameter
    if name == "mu" and not family.meaning:
        return name  # as the user asked for it
    words = family.word_for(name)
    return words[0].upper() + words[1:] + " (s)" * (name == "ndt" and "dec" in structure.outcome.columns)
