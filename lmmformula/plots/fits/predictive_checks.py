"""Posterior predictive checks: the data against data sets that the fit simulates."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ...arguments import check_level
from ...errors import Error, did_you_mean
from ...model.structure import Structure
from ...posterior import response_labels
from ...posterior.conditional_coefficients import main_grouping
from ...posterior.conditions import (
    Conditions,
    conditions_of,
    design_conditions,
    names_of,
    read_variable,
    response_of,
    stimulus_of,
    variables_of,
)
from ...posterior.draws import Posterior
from ...posterior.replicates import Replicates, histogram_edges, replicate
from .. import parts
from ..style import LIGHT_GREY
from . import response_times
from .check_panels import Check, draw_by_condition, draw_histogram, draw_pairs, draw_quantiles
from .summary_checks import density_overlay, statistic

_MOST_BARS = 30
_POINTS = 12  # along a number


def pp_check(
    posterior: Posterior,
    kind: str | None,
    by: str | Sequence[str] | None,
    draws: int,
    level: float,
    stat: Any = None,
) -> Figure:
    check_level(level)
    structure = posterior.structure
    offered = kinds_for(structure)
    if (
        response_of(structure).ndim == 1
        and structure.outcome.sets is None
        and not response_labels.has_categories(structure)
    ):
        offered |= {"dens_overlay": density_overlay, "stat": partial(statistic, stat=stat or "mean")}
    kind = (
        kind.removesuffix("_grouped") if isinstance(kind, str) else "stat" if stat and kind is None else kind
    )
    if stat is not None and kind != "stat":
        raise Error('stat= belongs to pp_check("stat").')
    if kind is not None and kind not in offered:
        raise Error(
            f"this fit has no check {kind!r}.{did_you_mean(str(kind), offered)} It has {', '.join(offered)}."
        )
    variables = [read_variable(structure, name) for name in ([] if by is None else names_of(by))]
    conditions = conditions_of(variables, structure.matrices.rows, _POINTS) if variables else None
    return offered[kind or next(iter(offered))](Check(replicate(posterior, draws), conditions, level))


def kinds_for(structure: Structure) -> dict[str, Callable[[Check], Figure]]:
    """The checks that suit a family, the default first."""
    outcome = structure.outcome
    if "dec" in outcome.columns:
        return {
            "responses": response_times.plot_all,
            "histogram": response_times.plot_histograms,
            "quantiles": response_times.plot_quantiles,
        }
    if outcome.sets is not None:
        return {"choices": _means}
    if response_of(structure).ndim > 1:
        return {"means": _components}
    if response_labels.is_proportion(structure):
        return {"proportions": _means, "bars": _bars}
    if outcome.labels or outcome.is_ordinal:
        return {"bars": _bars}
    if structure.family.discrete:
        both = {"bars": _bars, "histogram": _histogram}
        is_wide = np.nanquantile(outcome.columns["y"], 0.9) > _MOST_BARS
        return dict(sorted(both.items(), reverse=bool(is_wide))) | {"means": _means}
    return {"histogram": _histogram, "quantiles": _quantiles, "means": _means}


def _histogram(check: Check) -> Figure:
    data = check.replicates
    groups = check.split(check.conditions)
    bins = int(np.clip(2 * (len(data.rows) / len(groups)) ** 0.42, 8, 60))
    edges = histogram_edges(data.low[data.is_exact], data.simulated["y"], bins)
    # Beyond the last exact value, nothing tells how the censored ones are spread.
    if np.isposinf(data.high).any():
        edges = edges[: max(2, np.searchsorted(edges, data.low.max(), "right"))]
    if np.isneginf(data.low).any():
        edges = edges[min(len(edges) - 2, np.searchsorted(edges, data.high.min())) :]
    is_outside = data.is_exact & ((data.low < edges[0]) | (data.low > edges[-1]))
    remarks = f" {is_outside.sum():,} of {len(data.rows):,} values lie beyond the axis." * bool(
        is_outside.any()
    )
    with check.panels(groups, remarks + _censoring(data), sharex=True, sharey=True) as (figure, panels):
        for axes, (title, chosen) in zip(panels, groups.items(), strict=True):
            observed, simulated = (x / np.diff(edges) for x in data.shares(edges, chosen))
            handles = draw_histogram(axes, edges, observed, simulated, check.level)
            parts.label_axes(figure, axes, x=check.response, y="Density", title=title)
        panels[0].set_ylim(bottom=0)
        parts.label_outer(panels)
        parts.add_legend(figure, handles)
    return figure


def _bars(check: Check) -> Figure:
    data, labels = check.replicates, list(check.replicates.structure.outcome.labels)
    values, first, is_open = np.append(data.low[data.is_exact], data.simulated["y"][0]), 0, False
    if not labels:
        first = int(values.min()) if values.min() > 3 else 0
        last = int(min(max(np.quantile(values, 0.99), first + 1), first + _MOST_BARS))
        last = int(min(last, math.ceil(data.window[1]))) if np.isposinf(data.high).any() else last
        labels = [str(value) for value in range(first, last + 1)]
        is_open = bool(max(data.high.max(), data.simulated["y"].max()) > last)
        labels[-1] += "+" * is_open
    edges, groups = (
        np.arange(len(labels) + 1, dtype=np.float64) + (first - 0.5),
        check.split(check.conditions),
    )
    with check.panels(groups, _censoring(data), sharex=True, sharey=True) as (figure, panels):
        for axes, (title, chosen) in zip(panels, groups.items(), strict=True):
            observed, simulated = data.shares(edges, chosen)
            if is_open:
                below, simulated_below = data.shares(np.array([-0.5, edges[-2]]), chosen)
                observed[-1], simulated[:, -1] = 1 - below[0], 1 - simulated_below[:, 0]
            x = np.arange(len(labels))
            bars = axes.bar(x, observed, color=LIGHT_GREY, label="observed")
            handles = {"Observed": bars} | draw_pairs(axes, x, None, simulated, check.level)
            parts.label_axes(figure, axes, x=check.response, y="Proportion", title=title)
            inches = parts.panel_size(figure, axes)[0]
            if data.structure.outcome.labels:
                parts.name_ticks(axes, labels, inches)
            else:
                ticks = x[:: -math.ceil(len(x) / (2.5 * inches))]
                axes.set_xticks(ticks, [labels[tick] for tick in ticks])
        parts.label_outer(panels)
        parts.add_legend(figure, handles)
    return figure


def _means(check: Check) -> Figure:
    """Means or proportions along the stimulus or a number if there is one, and otherwise by condition."""
    data, structure = check.replicates, check.replicates.structure
    low, high = data.window
    observed, simulated = np.clip(data.observed["y"], low, high), np.clip(data.simulated["y"], low, high)
    trials = data.observed.get("trials", np.ones(len(observed)))
    remarks = " All values are cut off at the censoring point." * (not data.is_exact.all())
    name = response_labels.mean_label(structure)

    def means(chosen: Any, codes: Any) -> tuple[Any, Any, Any]:
        present, cells = np.unique(codes[chosen & (trials > 0)], return_inverse=True)
        both = np.vstack([observed, simulated])[:, chosen & (trials > 0)]
        sums = np.array([np.bincount(cells, row) for row in both])
        shares = sums / np.bincount(cells, trials[chosen & (trials > 0)])
        return present, shares[0], shares[1:]

    numbers = (x for x in variables_of(structure) if x.levels is None and len(x.distinct) > 2)
    along = stimulus_of(structure) or (None if check.conditions else next(numbers, None))
    if along is None:
        conditions = check.conditions or _some_conditions(structure)
        present, *pair = means(np.ones(len(observed), bool), conditions.codes[data.rows])
        with check.panels([""], remarks, size=(parts.width_for(len(present)), 3.0)) as (figure, (axes,)):
            draw_by_condition(figure, axes, check, conditions, present, *pair)
            axes.set_ylabel(parts.fitted_to(name, 2.6))
        return figure
    groups = check.split(check.conditions or design_conditions(structure, 9, without=[along.name]))
    with check.panels(groups, remarks, sharex=True, sharey=True) as (figure, panels):
        for axes, (title, chosen) in zip(panels, groups.items(), strict=True):
            codes = np.zeros(len(chosen), np.intp)
            codes[chosen], centres = along.within(data.rows[chosen]).binned(_POINTS)
            present, *pair = means(chosen, codes)
            handles = draw_pairs(axes, centres[present], pair[0], pair[1], check.level)
            parts.tick_at_values(axes, along.distinct)
            parts.label_axes(figure, axes, x=along.name, y=name, title=title)
        parts.label_outer(panels)
        parts.add_legend(figure, handles)
    return figure


def _some_conditions(structure: Structure) -> Conditions:
    conditions = design_conditions(structure, 16)
    if len(conditions.labels) > 1:
        return conditions
    variables = variables_of(structure)[:1]
    if not variables and structure.groupings:
        variables = [read_variable(structure, main_grouping(structure).name)]
    return conditions_of(variables, structure.matrices.rows)


def _quantiles(check: Check) -> Figure:
    data = check.replicates
    conditions = check.conditions or _some_conditions(data.structure)
    groups = check.split(conditions, parts.MOST_TICKS)
    low, high = data.window
    observed, simulated = np.clip(data.observed["y"], low, high), np.clip(data.simulated["y"], low, high)
    remarks = " Quantiles: 10, 30, 50, 70 and 90%."
    remarks += " All values are cut off at the censoring point." * (not data.is_exact.all())
    with check.panels([""], remarks, size=(parts.width_for(len(groups)), 3.2)) as (figure, (axes,)):
        handles = draw_quantiles(axes, observed, simulated, list(groups.values()), check.level)
        parts.name_ticks(axes, check.names(conditions), parts.panel_size(figure, axes)[0])
        parts.label_axes(figure, axes, x=conditions.title, y=check.response)
        parts.add_legend(figure, handles)
    return figure


def _components(check: Check) -> Figure:
    """The mean of each column of a response that has several."""
    data, groups = check.replicates, check.split(check.conditions)
    labels = data.structure.outcome.labels
    with check.panels(groups, sharex=True, sharey=True) as (figure, panels):
        for axes, (title, chosen) in zip(panels, groups.items(), strict=True):
            observed, simulated = data.observed["y"][chosen], data.simulated["y"][:, chosen]
            x = np.arange(len(labels))
            handles = draw_pairs(axes, x, observed.mean(axis=0), simulated.mean(axis=1), check.level)
            parts.name_ticks(axes, labels, parts.panel_size(figure, axes)[0])
            parts.label_axes(figure, axes, y="Mean", title=title)
        parts.label_outer(panels)
        parts.add_legend(figure, handles)
    return figure


def _censoring(data: Replicates) -> str:
    count = int((~data.is_exact).sum())
    return f" {count:,} censored values are shared among the bins in which they may lie." * bool(count)
