"""brms's best-known predictive checks: the density overlay, and the check of one statistic."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from ...arrays import Floats
from ...errors import Error, did_you_mean
from ...posterior.replicates import binned_counts, histogram_edges
from .. import parts
from ..style import BLUE, INK
from .check_panels import Check, draw_by_condition

_CURVES, _BINS = 50, 200
_MOST_HISTOGRAMS = 9
_STATISTICS: dict[str, Callable[[Floats], Any]] = {
    "mean": np.mean,
    "median": np.median,
    "sd": lambda x: np.std(x, ddof=min(1, len(x) - 1)),
    "min": np.min,
    "max": np.max,
}


def _values(check: Check) -> tuple[Floats, str]:
    """The data and then each simulated set, all cut off alike at any censoring point."""
    data = check.replicates
    both = np.vstack([data.observed["y"], data.simulated["y"]]).clip(*data.window)
    return both, " All values are cut off at the censoring point." * (not data.is_exact.all())


def density_overlay(check: Check) -> Figure:
    (values, remarks), groups = _values(check), check.split(check.conditions)
    values = values[: _CURVES + 1]
    ends = histogram_edges(values[0], values[1:], _BINS)[[0, -1]]
    edges = np.linspace(ends[0], ends[1], _BINS + 1)
    x, step = (edges[1:] + edges[:-1]) / 2, edges[1] - edges[0]
    note = f"Thin lines: {len(values) - 1} of {check.replicates.note}.{remarks}{check.sampled}"
    size = (2.9, 2.5) if len(groups) <= 9 else (2.1, 1.6)
    with parts.panels(len(groups), note, size=size, sharex=True) as (figure, panels):
        for axes, (title, chosen) in zip(panels, groups.items(), strict=True):
            own = values[:, chosen]
            # One bandwidth for all curves, so that they differ only as the data sets do.
            spread = min(own[0].std(), np.ptp(np.quantile(own[0], [0.25, 0.75])) / 1.34) or own[0].std()
            kernel = np.exp(-0.5 * ((x[:, None] - x) / max(step, 0.9 * spread * own.shape[1] ** -0.2)) ** 2)
            curves = (
                binned_counts(own, edges)
                @ (kernel / kernel.sum(axis=1, keepdims=True))
                / (own.shape[1] * step)
            )
            thin = LineCollection(
                [np.column_stack([x, y]) for y in curves[1:]],
                colors=BLUE,
                linewidths=0.6,
                alpha=0.25,
                label="predicted",
            )
            axes.add_collection(thin)
            (line,) = axes.plot(x, curves[0], color=INK, linewidth=1.8, label="observed")
            axes.set_ylim(0, 1.05 * curves.max())
            parts.label_axes(figure, axes, x=check.response, y="Density", title=title)
        parts.label_outer(panels)
        parts.add_legend(figure, {"Observed": line, "Predicted": thin})
    return figure


def statistic(check: Check, stat: str | Callable[[Floats], float]) -> Figure:
    if not (callable(stat) or stat in _STATISTICS):
        hint = (
            did_you_mean(str(stat), _STATISTICS)
            or f" There are {', '.join(_STATISTICS)}, or give a function."
        )
        raise Error(f"there is no statistic {stat!r}.{hint}")
    compute = stat if callable(stat) else _STATISTICS[stat]
    name = f"{getattr(stat, '__name__', stat).strip('<>').replace('lambda', 'statistic')} of {check.response}"  # type: ignore[union-attr]
    (values, remarks), conditions = _values(check), check.conditions
    codes = (
        np.zeros(values.shape[1], np.intp) if conditions is None else conditions.codes[check.replicates.rows]
    )
    order = np.argsort(codes, kind="stable")
    present, starts = np.unique(codes[order], return_index=True)
    found = np.array(
        [[compute(row) for row in own] for own in np.split(values[:, order], starts[1:], axis=1)], float
    ).T
    if conditions and len(present) > _MOST_HISTOGRAMS:
        with check.panels([""], remarks, size=(parts.width_for(len(present)), 3.0)) as (figure, (axes,)):
            draw_by_condition(figure, axes, check, conditions, present, found[0], found[1:])
            axes.set_ylabel(parts.fitted_to(name, 2.6))
        return figure
    note = f"The statistic in {check.replicates.note}. p is the share that reach the observed one.{remarks}"
    with parts.panels(len(present), note) as (figure, panels):
        for axes, code, (observed, *simulated) in zip(panels, present, found.T, strict=True):
            finite = np.array(simulated)[np.isfinite(simulated)]
            bars = axes.hist(finite, bins=25, color=BLUE, alpha=0.5, label="predicted")[2]
            line = axes.axvline(observed, color=INK, linewidth=2, label="observed")
            title = f"{conditions.titles[code]}: " if conditions else ""
            parts.label_axes(figure, axes, x=name, title=f"{title}p = {np.mean(finite >= observed):.2f}")
            parts.hide_y_axis(axes)
        parts.add_legend(figure, {"Observed": line, "Predicted": bars})
    return figure
