"""The data under a figure of effects: single values, each person's means, or proportions."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ...arrays import Floats
from ...families.base.family import Array
from ...model.groups import Grouping
from ...posterior import response_labels
from ...posterior.conditions import response_of
from ...posterior.effect_curves import ConditionalEffect
from ...responses.observations import censoring_codes

_MOST_POINTS = 5000
_BINS, _STIMULUS_BINS = 10, 25
_MOST_JITTERED = 30  # distinct values of a number


class DataLayer:
    def __init__(
        self, effect: ConditionalEffect, grouping: Grouping | None, rng: np.random.Generator
    ) -> None:
        self._effect, self._rng, structure = effect, rng, effect.structure
        columns, response = structure.outcome.columns, structure.design.outcome
        self._y, self._weights = response_of(structure), structure.row_weights
        self._trials = columns.get("trials", np.ones(len(self._y)))
        is_known = ~np.isnan([columns["y"], *(x.values for x in effect.variables)]).any(axis=0)
        self._rows: Array = effect.covers & is_known & (self._weights * self._trials > 0)
        self._has_categories = response_labels.has_categories(structure)
        self._is_pooled = self._has_categories or response_labels.is_proportion(structure)
        has_means = not (effect.is_line or self._is_pooled or structure.family.name == "von_mises")
        self._people = grouping.codes if grouping and has_means else None
        is_censored = "cens" in response.terms and censoring_codes(response) != 0
        if np.any(is_censored):
            self._people, self._rows = None, self._rows & ~is_censored
        if self._is_pooled:
            self.note = " Open symbols: observed proportions."
        elif grouping and self._people is not None:
            self.note = f" Dots beside bars: the observed mean of each {grouping.name}."
        else:
            self.note = f" Dots: {self._thin()}." + " Censored values are not drawn." * bool(
                np.any(is_censored)
            )

    @property
    def span(self) -> tuple[float, float] | None:
        """Of the single observations, if those are what is drawn."""
        if self._is_pooled or self._people is not None or not self._rows.any():
            return None
        return float(self._y[self._rows].min()), float(self._y[self._rows].max())

    def draw(self, axes: Axes, place: tuple[int, ...], shift: float, colour: Any, marker: str) -> None:
        """`place` is a position among the values of each variable after the first, and then a category."""
        effect, rows, y = self._effect, self._rows, self._y
        for own, wanted in zip(effect.places[1:], place, strict=False):
            rows = rows & (own == wanted)
        if not rows.any():
            return
        if self._has_categories:
            y = y[:, place[-1]] if y.ndim > 1 else y == place[-1]
        along = effect.variables[0]
        x = along.values if effect.is_line else effect.places[0] + shift
        if self._is_pooled:
            bins = along.within(rows).binned(_STIMULUS_BINS if effect.is_curve else _BINS)[0]
            x, y, sizes = self._means(bins, x[rows], y, rows)
            # A staircase leaves some levels with a handful of trials, which must not catch the eye.
            areas = 6 + 22 * sizes / sizes.max(initial=1)
            style: dict[str, Any] = {"facecolors": "white", "edgecolors": [colour], "linewidths": 1.0}
            axes.scatter(x, y, areas, marker=marker, zorder=4.5 + effect.is_line, label="data", **style)
            return
        if self._people is not None:
            cells = self._people[rows] * len(effect.values[0]) + effect.places[0][rows]
            x, y, _ = self._means(cells, x[rows], y, rows)
        else:
            x, y = x[rows], y[rows]
        if not effect.is_line or len(along.distinct) <= _MOST_JITTERED:
            gap = 2 * np.diff(along.distinct).min() if effect.is_line else 1.0
            x = x + gap * self._rng.uniform(-0.03, 0.03, len(x))
        alpha = float(np.clip(4 / np.sqrt(max(1, len(x))), 0.12, 0.5))
        size = 4.0 if len(x) < 300 else 2.8
        axes.plot(
            x,
            y,
            "o",
            color=colour,
            ms=size,
            mew=0,
            alpha=alpha,
            zorder=1,
            label="data",
            rasterized=len(x) > 500,
        )

    def _means(self, cells: Array, x: Floats, y: Floats, rows: Array) -> tuple[Floats, Floats, Floats]:
        cells, weights = np.unique(cells, return_inverse=True)[1], self._weights[rows]
        counts = weights * self._trials[rows]
        sizes = np.bincount(cells, counts)
        return np.bincount(cells, counts * x) / sizes, np.bincount(cells, weights * y[rows]) / sizes, sizes

    def _thin(self) -> str:
        """Keep a figure light, and its lines visible beside a few extreme values. Says what is kept."""
        values, far = self._y[self._rows], 0
        if len(values) >= 1000:
            low, first, third, high = np.quantile(values, [0.005, 0.25, 0.75, 0.995])
            reach = 3 * (third - first)
            self._rows &= (self._y >= min(low, first - reach)) & (self._y <= max(high, third + reach))
            far = len(values) - int(self._rows.sum())
        kept = np.flatnonzero(self._rows)
        self._rows[self._rng.permutation(kept)[_MOST_POINTS:]] = False
        some = f"a random {_MOST_POINTS:,} of " * (len(kept) > _MOST_POINTS)
        return f"{some}the observations" + f", without the {far:,} most extreme" * bool(far)
