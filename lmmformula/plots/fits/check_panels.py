"""How the predictive checks draw the data against simulations."""

import warnings
from collections.abc import Sequence, Sized
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ...apa import format_level
from ...arrays import Floats
from ...errors import Error
from ...families.base.family import Array
from ...posterior.conditions import Conditions, plain_text
from ...posterior.replicates import Replicates, quantiles_of
from .. import parts
from ..style import BLUE, GREY, INK, LIGHT_GREY

QUANTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
LEAST_FOR_QUANTILES = 10
_CHARACTERS_PER_INCH = 12.5  # of a tick's label


@dataclass(frozen=True)
class Check:
    replicates: Replicates
    conditions: Conditions | None  # those that the user asked for
    level: float

    @property
    def response(self) -> str:
        return plain_text(self.replicates.structure.design.outcome.columns[0])

    def names(self, conditions: Conditions) -> list[str]:
        """The labels of the conditions that the checked rows have."""
        return [conditions.labels[k] for k in np.unique(conditions.codes[self.replicates.rows])]

    @property
    def sampled(self) -> str:
        """A sentence for panels that show only some of the user's conditions."""
        count = len(self.names(self.conditions)) if self.conditions else 0
        return f" The panels show {parts.MOST_PANELS} of {count:,}, evenly spaced." * (
            count > parts.MOST_PANELS
        )

    def split(self, conditions: Conditions | None, most: int | None = None) -> dict[str, Array]:
        """Which of the checked rows each condition has, by a title. More than `most` are an error."""
        if conditions is None or not conditions.title:
            return {"": np.ones(len(self.replicates.rows), bool)}
        if most and len(conditions.labels) > most:
            raise Error(
                f"'{conditions.title}' makes {len(conditions.labels)} conditions, and this figure holds "
                f"{most}. Split by a column with fewer values."
            )
        codes = conditions.codes[self.replicates.rows]
        present = np.unique(codes)
        shown = (
            np.linspace(0, len(present) - 1, min(len(present), most or parts.MOST_PANELS)).round().astype(int)
        )
        return {conditions.titles[k]: codes == k for k in present[shown]}

    def note(self, remarks: str = "") -> str:
        return (
            f"Predicted: the mean and the {format_level(self.level)} predictive interval of "
            f"{self.replicates.note}.{remarks}"
        )

    def panels(
        self, groups: Sized, remarks: str = "", **options: Any
    ) -> AbstractContextManager[tuple[Figure, list[Axes]]]:
        options.setdefault("size", (2.9, 2.5) if len(groups) <= 9 else (2.1, 1.6))
        return parts.panels(len(groups), self.note(remarks + self.sampled * (len(groups) > 1)), **options)


def spread_of(simulated: Floats, level: float) -> Floats:
    """The mean and the interval's ends over the simulated sets. They are NaN if most sets give no value."""
    is_defined = np.isfinite(simulated).mean(axis=0) >= 0.5
    ends = quantiles_of(simulated.T, np.array([1 - level, 1 + level]) / 2, 1).T
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.where(is_defined, [np.nanmean(simulated, axis=0), *ends], np.nan)


def draw_histogram(
    axes: Axes, edges: Floats, observed: Floats, simulated: Floats, level: float, colour: str = BLUE
) -> dict[str, Any]:
    """Grey bars for the data, and a line with a band for the simulations."""
    centres, (mean, lower, upper) = (edges[1:] + edges[:-1]) / 2, spread_of(simulated, level)
    bars = axes.stairs(observed, edges, fill=True, color=LIGHT_GREY, label="observed")
    axes.stairs(observed, edges, color=GREY, linewidth=0.6)
    band = axes.fill_between(centres, lower, upper, color=colour, alpha=0.3, linewidth=0, label="interval")
    (line,) = axes.plot(centres, mean, color=colour, linewidth=1.4, label="predicted")
    return {"Observed": bars, "Predicted": (band, line)}


def draw_pairs(
    axes: Axes, x: Array, observed: Floats | None, simulated: Floats, level: float, colour: str = BLUE
) -> dict[str, Any]:
    """Crosses for the data, and points with bars for the simulations."""
    mean, lower, upper = spread_of(simulated, level)
    size = 1.0 if len(x) <= 60 else max(0.25, (60 / len(x)) ** 0.5)
    axes.vlines(x, lower, upper, colour, linewidth=3 * size**2, alpha=0.4, label="interval")
    axes.plot(x, mean, "o", color=colour, markersize=4 * size, label="predicted")
    points = Line2D([], [], marker="o", linestyle="", color=colour, markersize=4)
    if observed is None:
        return {"Predicted": points}
    style: dict[str, Any] = {"markersize": 6 * size, "markeredgewidth": 1.1 * size}
    axes.plot(x, observed, "x", color=INK, label="observed", **style)
    return {"Observed": Line2D([], [], marker="x", linestyle="", color=INK), "Predicted": points}


def draw_quantiles(
    axes: Axes, observed: Floats, simulated: Floats, groups: Sequence[Array], level: float, colour: str = BLUE
) -> dict[str, Any]:
    """Five quantiles in each group of rows. Values that are NaN belong elsewhere."""
    both = np.vstack([observed, simulated])
    found = np.stack([quantiles_of(both[:, rows], QUANTILES, LEAST_FOR_QUANTILES) for rows in groups], axis=1)
    if np.isnan(found[0]).all():
        axes.text(0.5, 0.5, "Too few trials", color=GREY, ha="center", transform=axes.transAxes)
    # A slant keeps the intervals of neighbouring quantiles apart.
    x = np.arange(len(groups))[:, None] + 0.5 * (QUANTILES - 0.5)
    predicted = found[1:].reshape(len(simulated), -1)
    return draw_pairs(axes, x.ravel(), found[0].ravel(), predicted, level, colour)


def draw_by_condition(
    figure: Figure,
    axes: Axes,
    check: Check,
    conditions: Conditions,
    present: Any,
    observed: Any,
    simulated: Any,
) -> None:
    is_named = len(present) <= parts.MOST_TICKS
    # Sorting by the data would show regression to the mean as misfit.
    order = np.arange(len(present)) if is_named else np.argsort(simulated.mean(axis=0))
    handles = draw_pairs(axes, np.arange(len(present)), observed[order], simulated[:, order], check.level)
    if is_named:
        inches = parts.panel_size(figure, axes)[0]
        parts.name_ticks(axes, [conditions.labels[k] for k in present], inches)
        _part_labels(axes, inches)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    parts.label_axes(figure, axes, x=conditions.title + ", in order of the prediction" * (not is_named))
    parts.add_legend(figure, handles)


def _part_labels(axes: Axes, inches: float) -> None:
    """Stand upright a row of labels, such as forty of "p01", that fit but would run together."""
    labels = axes.get_xticklabels()
    widest = max(parts.text_width(line) for label in labels for line in label.get_text().split("\n"))
    if not labels[0].get_rotation() and (widest + 1) * len(labels) > _CHARACTERS_PER_INCH * inches:
        axes.tick_params(axis="x", labelrotation=90)
